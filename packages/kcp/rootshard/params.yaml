parameters:
  - $use: shardParameters
  - $use: certificates
  - $use: external
    deprecated: set spec.url of the FrontProxy
    description: The address of the front proxy, not of this shard.
  - name: cache
    type: object
    description: The installation's cache server.
    properties:
      ref: {$use: nameRef, description: "A CacheServer. Without one, the root shard serves the cache."}
      embedded:
        type: object
        description: Has no effect, as ref alone decides.
        properties:
          enabled: {type: boolean}
  - name: trustOldCA
    enum: [FrontProxies, Everywhere, Nowhere]
    description: >-
      Which servers trust kcp-operator's front-proxy CA after a migration; FrontProxies if absent. With Everywhere,
      groups that only the proxy filtered, such as system:masters, take effect at the shards.
  - name: proxy
    type: object
    description: The internal proxy, through which Davit writes in kcp.
    properties:
      url: {$use: url, description: Where Davit reaches it; its Service if absent.}
      image: {$use: image}
      replicas: {$use: replicas}
      resources: {$use: resources}
      logging: {$use: logging}
      extraArgs: {$use: extraArgs}
      extraVolumes: {$use: extraVolumes}
      extraVolumeMounts: {$use: extraVolumeMounts}
      serviceTemplate: {$use: serviceTemplate}
      deploymentTemplate: {$use: deploymentTemplate}
      certificateTemplates: {$use: certificateTemplates}
