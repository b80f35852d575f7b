parameters:
  - name: target
    type: object
    required: true
    description: The server that the kubeconfig names. Its certificate works at all servers of the installation.
    properties:
      rootShardRef: {$use: nameRef, description: A RootShard.}
      shardRef: {$use: nameRef, description: A Shard.}
      frontProxyRef: {$use: nameRef, description: A FrontProxy.}
    rules:
      - rule: >-
          has(self.rootShardRef) ? !has(self.shardRef) && !has(self.frontProxyRef) : has(self.shardRef) != has(self.frontProxyRef)
        message: give one of rootShardRef, shardRef and frontProxyRef
  - {name: username, required: true, minLength: 1, description: The user that it authenticates.}
  - name: groups
    $use: texts
    description: The user's groups, beside kubeconfig:NAME. For a front proxy, none may be one that it filters.
  - {name: validity, type: duration, required: true, description: How long a certificate lasts. It is renewed after two thirds.}
  - {name: secretRef, $use: nameRef, required: true, description: "The Secret to write, under the key kubeconfig."}
  - {name: certificateTemplate, $use: certificateTemplate, description: Changes to the certificate.}
  - name: authorization
    type: object
    description: Permissions in kcp for the group kubeconfig:NAME.
    properties:
      clusterRoleBindings:
        type: object
        required: true
        description: Bindings in one workspace.
        properties:
          cluster: {required: true, pattern: '^[a-z0-9][a-z0-9:.-]*$', description: "Its path, such as root:team, or its logical cluster."}
          clusterRoles: {$use: texts, required: true, description: The ClusterRoles to bind.}
