apiVersion: davit.dev/v1
name: kcp
description: Runs kcp, and takes over the installations of kcp-operator.
packages: [cacheserver, rootshard, shard, virtualworkspace, frontproxy, kubeconfig]

definitions:
  # ---------------------------------------------------------------- The API

  package:
    apiVersion: davit.dev/v1
    operatorVersion: 1.0.0
    appVersion: v0.30.3
    url: https://kcp.io

  api: {group: operator.kcp.io, version: v1alpha1, adopt: true}
  phaseColumn: {name: Phase, jsonPath: .status.phase}
  urlColumn: {name: URL, jsonPath: .status.outputs.url}
  rootShardColumn: {name: RootShard, jsonPath: .spec.rootShard.ref.name}

  service: {apiVersion: v1, kind: Service, name: '{{ objectName .Kind "server" .Name }}'}
  urlOutput:
    description: The address at which it is reached.
    object: {$use: service}
    value: object.metadata.annotations['operator.kcp.io/url']

  migrationField:
    description: Pending or Done if it was kcp-operator's, and otherwise NotNeeded.
    value: "!references.legacy.found ? 'NotNeeded' : state.deployed ? 'Done' : 'Pending'"
  serverFields:
    phase:
      description: Provisioning, Running or Deleting.
      value: "state.deleting ? 'Deleting' : state.ready ? 'Running' : 'Provisioning'"
    migration: {$use: migrationField}

  available: {type: Available, holds: state.ready, reason: state.reason, message: state.message}
  rootFound:
    holds: dyn(references).?root.orValue(null) != null
    reason: "dyn(references).?root.orValue(null) != null ? 'Valid' : 'ReferenceNotFound'"
  urlConflict:
    type: URLConflict
    holds: size(references.disagreements) > 0
    reason: "size(references.disagreements) > 0 ? 'DeprecatedFieldDisagrees' : 'NoConflict'"
    message: references.disagreements.join('; ')

  # ---------------------------------------------------------------- Types

  texts: {type: array, items: {type: string}}
  textMap: {type: map, values: {type: string}}
  objects: {type: array, items: {type: object}}
  port: {type: integer, minimum: 0, maximum: 65535}
  host: {pattern: '^[\]\[A-Za-z0-9.:-]*$'}
  # kcp-operator's CRDs store an omitted name as an empty one.
  nameRef:
    type: object
    properties:
      name: {description: Its name in this namespace.}
  metadata:
    type: object
    properties:
      labels: {$use: textMap, description: More labels. The operator's own win.}
      annotations: {$use: textMap, description: More annotations. The operator's own win.}

  url:
    maxLength: 270
    pattern: '^https://([A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?(\.[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?)*|\[[0-9A-Fa-f.]*:[0-9A-Fa-f:.]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$'

  external:
    name: external
    type: object
    deprecated: set spec.url
    description: Its address, as a host and a port.
    properties:
      hostname: {$use: host, description: The public host.}
      port: {$use: port, description: The public port; 6443 if absent.}
      privateHostname: {$use: host, description: "Another host that is served. On a RootShard, where shards dial the front proxy."}
      privatePort: {$use: port, description: The port at privateHostname; the public one if absent.}

  issuerRef:
    type: object
    properties:
      name: {required: true, description: The issuer's name.}
      kind: {description: "Issuer or ClusterIssuer, or an external issuer's kind."}
      group: {description: The API group of that kind.}

  certificateTemplate:
    type: object
    properties:
      metadata: {$use: metadata, description: Marks for the certificate's Secret and for a cert-manager Certificate.}
      spec:
        type: object
        description: Additions to the certificate.
        properties:
          issuerRef: {$use: issuerRef, description: Leaves the certificate to this cert-manager issuer.}
          dnsNames: {$use: texts, description: More names. Beside issuerRef they replace the operator's.}
          ipAddresses: {$use: texts, description: More addresses.}
          duration: {type: duration, description: How long it is valid.}
          renewBefore: {type: duration, description: How long before its end it is renewed.}
          secretTemplate: {$use: metadata, description: The same as metadata.}
          privateKey:
            type: object
            description: The kind of key. CAs and service-account keys keep the one that they have.
            properties:
              algorithm: {enum: [RSA, ECDSA, Ed25519], description: "ECDSA if absent, or RSA for a size from 1024 and for a leaf with issuerRef."}
              size: {type: integer, description: In bits; 256 for ECDSA and 4096 for RSA if absent.}
              encoding: {enum: [PKCS1, PKCS8], description: The format of tls.key.}
              rotationPolicy: {enum: [Never, Always], description: Whether a renewal makes a new key.}
          subject:
            type: object
            description: More parts of the subject.
            properties:
              organizations: {$use: texts, description: In a client certificate these are groups.}
              organizationalUnits: {$use: texts}
              countries: {$use: texts}
              localities: {$use: texts}
              provinces: {$use: texts}
              streetAddresses: {$use: texts}
              postalCodes: {$use: texts}
              serialNumber: {type: string}

  certificateTemplates:
    type: map
    values: {$use: certificateTemplate}
    description: >-
      Changes to certificates, by role: server, client, service-account, logical-cluster-admin,
      external-logical-cluster-admin, mounts-proxy, kcp-operator, kubeconfig, requestheader, root-ca, server-ca,
      client-ca, requestheader-client-ca and service-account-ca.

  certificates:
    name: certificates
    type: object
    description: Where the root CA comes from. If this is empty, Davit makes a self-signed one.
    properties:
      issuerRef: {$use: issuerRef, description: The cert-manager issuer that signs the root CA.}
      caSecretRef: {$use: nameRef, description: A Secret with the root CA in tls.crt and tls.key. It wins over issuerRef.}

  image:
    type: object
    description: The kcp image.
    properties:
      repository: {description: ghcr.io/kcp-dev/kcp if absent.}
      tag: {description: "If absent, v0.30.3 or the tag that kcp-operator ran."}
      imagePullSecrets: {type: array, items: {$use: nameRef}, description: Secrets for pulling it.}

  replicas:
    type: integer
    minimum: 0
    description: How many pods run. If absent, two at first, and then the Deployment may be scaled by others.

  resources:
    type: object
    description: The container's resources, laid over the defaults.
    properties:
      requests: {type: map, values: {type: quantity}}
      limits: {type: map, values: {type: quantity}}
      claims: {$use: objects}

  logging:
    type: object
    description: What the server logs.
    properties:
      level: {type: integer, minimum: 0, maximum: 10, description: The verbosity.}

  serviceTemplate:
    type: object
    description: Changes to the Service. After a migration they go to the old Service.
    properties:
      metadata: {$use: metadata}
      spec:
        type: object
        properties:
          type: {description: ClusterIP if absent.}
          clusterIP: {description: A fixed address in the cluster.}

  deploymentTemplate:
    type: object
    description: Changes to the Deployment and its pods.
    properties:
      metadata: {$use: metadata}
      spec:
        type: object
        properties:
          template:
            type: object
            properties:
              metadata: {$use: metadata}
              spec:
                type: object
                description: These fields of a pod's spec.
                properties:
                  affinity: {type: object}
                  nodeSelector: {$use: textMap}
                  tolerations: {$use: objects}
                  topologySpreadConstraints: {$use: objects}
                  hostAliases: {$use: objects}
                  imagePullSecrets: {type: array, items: {$use: nameRef}}

  extraArgs: {$use: texts, description: Arguments that follow the operator's own.}
  extraVolumes: {$use: objects, description: More volumes of the pod.}
  extraVolumeMounts: {$use: objects, description: More mounts of the container.}

  etcd:
    name: etcd
    type: object
    description: The etcd that holds its data.
    properties:
      endpoints: {$use: texts, required: true, minItems: 1, description: The members' URLs.}
      prefix: {description: What every key starts with.}
      tlsConfig:
        type: object
        description: Mutual TLS with etcd.
        properties:
          secretRef: {$use: nameRef, required: true, description: "A Secret with ca.crt, tls.crt and tls.key."}

  webhookSecret: {description: A Secret whose key kubeconfig says how to reach the webhook.}

  auth:
    name: auth
    type: object
    description: Ways to authenticate beside client certificates.
    properties:
      serviceAccount:
        type: object
        description: Tokens of service accounts.
        properties:
          enabled: {type: boolean, required: true, description: Whether the tokens of every shard are accepted.}
      dropGroups:
        $use: texts
        description: Groups that a front proxy removes, beside kcp's defaults. A final * matches any rest.
      passOnGroups:
        $use: texts
        description: The only groups that a front proxy passes on. A final * matches any rest.
      oidc:
        type: object
        description: Tokens of an OpenID Connect provider.
        properties:
          issuerURL: {required: true, description: The provider.}
          clientID: {required: true, description: The audience that tokens must have.}
          clientSecret: {description: "Unused, as kcp only verifies tokens."}
          usernameClaim: {description: The claim with the user's name.}
          usernamePrefix: {description: Put before each name.}
          groupsClaim: {description: The claim with the user's groups.}
          groupsPrefix: {description: Put before each group.}
          caFileRef:
            type: object
            description: The CAs of the provider's certificate.
            properties:
              name: {required: true, description: A Secret.}
              key: {description: ca.crt if absent.}
      webhook:
        type: object
        description: A webhook that reviews tokens.
        properties:
          configSecretName: {$use: webhookSecret}
          cacheAuthenticationTTL: {type: duration, description: How long an answer is kept.}
          version: {enum: [v1beta1, v1], description: The version of TokenReview.}
      tokenAuthFile:
        type: object
        description: Fixed tokens.
        properties:
          secretName: {required: true, description: A Secret that holds them as CSV.}
          key: {description: token.csv if absent.}

  # ---------------------------------------------------------------- Parameters

  clusterDomain: {name: clusterDomain, $use: host, description: The cluster's DNS domain; cluster.local if absent.}
  rootShard:
    name: rootShard
    type: object
    required: true
    description: The installation that it belongs to.
    properties:
      ref: {$use: nameRef, description: A RootShard.}

  workloadParameters:
    - {name: image, $use: image}
    - {name: replicas, $use: replicas}
    - {name: resources, $use: resources}
    - {name: logging, $use: logging}
    - {name: extraArgs, $use: extraArgs}
    - {name: extraVolumes, $use: extraVolumes}
    - {name: extraVolumeMounts, $use: extraVolumeMounts}
    - {name: serviceTemplate, $use: serviceTemplate}
    - {name: deploymentTemplate, $use: deploymentTemplate}
    - {name: certificateTemplates, $use: certificateTemplates}

  memberParameters:
    - name: url
      $use: url
      description: Its own address, https://host[:port]. Flags, certificates and kubeconfigs follow it.
    - name: retiredHosts
      $use: texts
      description: Hosts that it served before, and that its certificate is to name no longer.
    - name: caBundleSecretRef
      $use: nameRef
      description: A Secret whose tls.crt has more CAs to trust for servers.
    - name: clientCABundleRef
      $use: nameRef
      description: A Secret whose tls.crt has more CAs to trust for clients. A RootShard's counts for all its members.
    - $use: workloadParameters

  shardParameters:
    - $use: memberParameters
    - $use: clusterDomain
    - $use: auth
    - {$use: etcd, required: true}
    - name: shardBaseURL
      deprecated: set spec.url
      description: Its own address.
      pattern: '^(https://[\]\[A-Za-z0-9.:-]+(/[A-Za-z0-9._~/-]*)?)?$'
    - name: kcpVirtualWorkspace
      $use: nameRef
      description: The VirtualWorkspace that serves in place of the shard's built-in ones.
    - name: audit
      type: object
      description: Audit events.
      properties:
        policy:
          type: object
          description: Which events are recorded.
          properties:
            configMap:
              type: object
              description: Where the policy is.
              properties:
                name: {required: true, description: A ConfigMap.}
                key: {required: true, description: Its key.}
        webhook:
          type: object
          description: Where events are sent. Each field sets the --audit-webhook flag of its name.
          properties:
            configSecretName: {$use: webhookSecret}
            mode: {enum: ["", batch, blocking, blocking-strict]}
            version: {type: string}
            initialBackoff: {type: duration}
            batchBufferSize: {type: integer}
            batchMaxSize: {type: integer}
            batchMaxWait: {type: duration}
            batchThrottleEnable: {type: boolean}
            batchThrottleBurst: {type: integer}
            batchThrottleQPS: {type: string}
            truncateEnabled: {type: boolean}
            truncateMaxBatchSize: {type: integer}
            truncateMaxEventSize: {type: integer}
    - name: authorization
      type: object
      description: Authorization beside kcp's own.
      properties:
        webhook:
          type: object
          description: A webhook that reviews requests.
          properties:
            configSecretName: {$use: webhookSecret}
            allowPaths: {$use: texts, description: Paths that need no authorization.}
            cacheAuthorizedTTL: {type: duration, description: How long a consent is kept.}
            cacheUnauthorizedTTL: {type: duration, description: How long a refusal is kept.}
            version: {description: The version of SubjectAccessReview.}

  # ---------------------------------------------------------------- References between instances
  #
  # A change of a watched reference supersedes the run. So what a migration changes is not watched, and only what
  # the templates need is taken of an instance. dyn() marks a field or a reference that only some kinds have.

  peer: >-
    {'kind': object.kind, 'name': object.metadata.name, 'spec': object.spec.transformMap(k, v, k in ['url',
      'shardBaseURL', 'external', 'externalHostname', 'clusterDomain', 'caBundleSecretRef', 'clientCABundleRef', 'cache',
      'rootShard', 'trustOldCA'], v)}

  member: >-
    cel.bind(marks, object.metadata.?annotations.orValue({}), {
      'kind': object.kind,
      'name': object.metadata.name,
      'created': object.metadata.creationTimestamp,
      'isPrimary': marks[?'operator.kcp.io/primary'].orValue('') == 'true',
      'isBundled': marks[?'operator.kcp.io/bundle'].orValue('') != '',
      'address': object.spec.transformMap(k, v, k in ['url', 'external', 'externalHostname'], v),
      'clientCABundle': object.spec.?clientCABundleRef.name.orValue(''),
      'issuers': (object.spec.?certificateTemplates.orValue({}).transformList(k, v, v) +
        [object.spec.?certificateTemplate.orValue({})]).map(t, t.?spec.issuerRef.name.orValue('')).filter(n, n != '')})

  # This, like others below, is optional with a fault of its own, as a missing reference would skip `cleanup`.
  targetShard:
    operator: kcp-shard
    name: params.target.?shardRef.name.orValue('')
    optional: true
    value: {$use: peer}
    fault: >-
      params.target.?shardRef.name.orValue('') != '' && references.shard == null
        ? 'target.shardRef names Shard/' + params.target.shardRef.name + ', which does not exist' : ''

  # These need the reference rootName.
  root:
    operator: kcp-rootshard
    name: references.rootName
    value: {$use: peer}
    fault: "references.rootName == '' ? 'the spec leads to no RootShard, as a reference has no name' : ''"
  members: {watch: false, where: object.spec.rootShard.ref.name == references.rootName, value: {$use: member}}

  # A migrated shard is still dialled at its old Service. At a new address, kcp's proxies would forget its workspaces
  # as soon as the first new pod announced it, and refuse them until that pod was ready.
  oldAddresses:
    apiVersion: v1
    kind: Service
    watch: false
    where: >-
      cel.bind(s, object.spec.selector, s['app.kubernetes.io/name'] == 'kcp' && object.metadata.name ==
        s['app.kubernetes.io/instance'] + {'rootshard': '-kcp', 'shard': '-shard-kcp'}[s['app.kubernetes.io/component']])
    value: "{'component': object.spec.selector['app.kubernetes.io/component'], 'name': object.metadata.name}"

  tokenShards:
    value: >-
      dyn(params).?auth.serviceAccount.enabled.orValue(false) ? references.shards.map(s, s.name).filter(n, n != 'root') : []

  # Members follow the RootShard's record, and keep their own for when that has no status, as after a restore.
  recordedPrimary:
    operator: kcp-rootshard
    name: references.rootName
    watch: false
    value: object.?status.primaryFrontProxy.orValue('')
  primary:
    remember: true
    value: >-
      cel.bind(all, references.proxies.sortBy(p, p.created + p.name),
        cel.bind(pool, all.exists(p, p.isPrimary) ? all.filter(p, p.isPrimary) : all,
          (pool.filter(p, p.name == dyn(references).?recordedPrimary.orValue('')) +
            pool.filter(p, p.name == last.?name.orValue('')) + pool)
          .first().optMap(p, {'kind': p.kind, 'name': p.name, 'spec': p.address}).orValue(null)))

  cache:
    operator: kcp-cacheserver
    name: references.cacheName
    optional: true
    value: object.metadata.name
    fault: >-
      references.cacheName != '' && references.cache == null
        ? 'cache.ref names CacheServer/' + references.cacheName + ', which does not exist' : ''
  virtualWorkspace:
    operator: kcp-virtualworkspace
    name: params.?kcpVirtualWorkspace.name.orValue('')
    optional: true
    value: {$use: peer}
    fault: >-
      params.?kcpVirtualWorkspace.name.orValue('') != '' && references.virtualWorkspace == null
        ? 'kcpVirtualWorkspace names VirtualWorkspace/' + params.kcpVirtualWorkspace.name + ', which does not exist' : ''

  workloadReferences:
    secretNames:
      watch: false
      value: >-
        [dyn(params).?caBundleSecretRef.name, dyn(params).?clientCABundleRef.name, dyn(params).?etcd.tlsConfig.secretRef.name,
          dyn(params).?auth.oidc.caFileRef.name, dyn(params).?auth.webhook.configSecretName, dyn(params).?auth.tokenAuthFile.secretName,
          dyn(params).?audit.webhook.configSecretName, dyn(params).?authorization.webhook.configSecretName]
        .map(n, n.orValue('')).filter(n, n != '')
    secrets:
      $use: someSecrets
      name: references.secretNames
      value: object.metadata.name
      fault: >-
        references.secretNames.filter(n, !(n in references.secrets))
          .map(n, 'the spec names Secret/' + n + ', which does not exist').join('; ')
    isBundled:
      watch: false
      value: self.metadata.?annotations.orValue({})[?'operator.kcp.io/bundle'].orValue('') != ''
      fault: "references.isBundled ? 'Bundles are not served: remove the annotation operator.kcp.io/bundle' : ''"
    # Taking `replicas` out of the spec leaves the last number standing.
    replicas:
      remember: true
      value: >-
        {'server': params.?replicas.orValue(last.?server.orValue(null)),
          'proxy': dyn(params).?proxy.replicas.orValue(last.?proxy.orValue(null))}

  # Every host that the spec has given it so far. A front proxy also serves the RootShard's `external`.
  hosts:
    remember: true
    value: >-
      cel.bind(inherited, self.kind == 'FrontProxy' ? dyn(references).?root.spec.external.orValue({}) : {},
        ([params.?url, dyn(params).?shardBaseURL, dyn(params).?externalHostname, dyn(params).?external.hostname,
          dyn(params).?external.privateHostname, inherited.?hostname, inherited.?privateHostname]
        .map(a, a.orValue('').replace('https://', '').lowerAscii()
          .find('^(\\[[^\\]]*\\]|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*|[^:/]*)').replace('[', '').replace(']', '')) +
        (last == null ? [] : last).filter(h, !(h in params.?retiredHosts.orValue([]))))
        .filter(h, h != '').distinct().sort())

  disagreements:
    watch: false
    value: >-
      cel.bind(isRoot, self.kind == 'RootShard', cel.bind(url, params.?url.orValue(''),
        cel.bind(host, dyn(params).?externalHostname.orValue(''), [
          ['spec.shardBaseURL', dyn(params).?shardBaseURL.orValue(''), 'spec.url', url],
          ['spec.externalHostname', host == '' ? '' : 'https://' + host + (host.matches(':[0-9]+$') ? '' : ':6443'),
            'spec.url', url]] + [
          ['spec.external', dyn(params).?external.orValue({}), isRoot ? 'the url of the primary FrontProxy' : 'spec.url',
            isRoot ? dyn(references).?primary.spec.url.orValue('') : url],
          ['spec.external of the RootShard', self.kind == 'FrontProxy' && dyn(references).?recordedPrimary.orValue('') ==
            instance.name ? dyn(references).?root.spec.external.orValue({}) : {}, 'spec.url', url]]
        .map(p, [p[0], p[1].?hostname.orValue('') == '' ? '' : 'https://' + p[1].hostname + ':' +
          string(p[1].?port.orValue(0) == 0 ? 6443 : p[1].port), p[2], p[3]]))))
      .filter(p, p[1] != '' && p[3] != '' && size([p[1], p[3]].map(u, u.lowerAscii().find('^https://[^/]*'))
        .map(u, u.matches(':[0-9]+$') ? u : u + ':443').distinct()) > 1)
      .map(p, p[0] + ' gives ' + p[1] + ', but ' + p[2] + ' is ' + p[3])

  # ---------------------------------------------------------------- References to kcp-operator's objects
  #
  # A kind may add `oldSecretNames` and `findings`. From the first write on, `legacy` keeps what was found.

  someSecrets: {apiVersion: v1, kind: Secret, optional: true, watch: false}

  oldObjects:
    begun: {remember: true, watch: false, value: last != null}
    # Each Deployment that kcp-operator would have made for this instance, with the Secret of its serving certificate.
    oldParts:
      watch: false
      value: >-
        cel.bind(n, instance.name, {
          'RootShard': [[n + '-kcp', 'rootshard', n], [n + '-proxy', 'rootshard-proxy', n + '-proxy']],
          'Shard': [[n + '-shard-kcp', 'shard', n]],
          'FrontProxy': [[n + '-front-proxy', 'front-proxy', dyn(params).?rootShard.ref.name.orValue('') + '-' + n]],
          'VirtualWorkspace': [[n + '-virtual-workspace', 'virtual-workspace', n]],
          'CacheServer': [[n + '-cache-server', 'cache-server', n]]})
        [self.kind].map(p, {'name': p[0], 'component': p[1], 'secret': p[2] + '-server'})
    oldWorkloads:
      apiVersion: apps/v1
      kind: Deployment
      watch: false
      where: object.spec.selector.matchLabels['app.kubernetes.io/managed-by'] == 'kcp-operator'
      value: >-
        cel.bind(pod, object.spec.template.spec, cel.bind(args, pod.containers[0].?args.orValue([]),
          cel.bind(volumes, pod.?volumes.orValue([]).filter(v, has(v.secret)),
            cel.bind(flag, args.filter(a, a.startsWith('--client-ca-file')).last().orValue(''), {
              'name': object.metadata.name,
              'component': object.spec.selector.matchLabels[?'app.kubernetes.io/component'].orValue(''),
              'instance': object.spec.selector.matchLabels[?'app.kubernetes.io/instance'].orValue(''),
              'replicas': object.spec.replicas,
              'tag': pod.containers[0].image.find(':[^:/]+$').replace(':', ''),
              'hasMounts': args.exists(a, a.startsWith('--mount-proxy-') || a.contains('kcp-mounts-proxy')),
              'secrets': volumes.map(v, v.secret.secretName),
              'clientCAFlag': flag,
              'clientCA': pod.containers[0].?volumeMounts.orValue([])
                .filter(m, flag == '--client-ca-file=' + m.mountPath + '/tls.crt')
                .map(m, volumes.filter(v, v.name == m.name).map(v, v.secret.secretName)).flatten().first().orValue('')}))))
    ownWorkloads:
      watch: false
      value: >-
        references.oldWorkloads.filter(w, w.instance == instance.name &&
          references.oldParts.exists(p, p.name == w.name && p.component == w.component))
    oldServices:
      apiVersion: v1
      kind: Service
      watch: false
      where: >-
        cel.bind(s, object.spec.selector, s['app.kubernetes.io/managed-by'] == 'kcp-operator' &&
          s['app.kubernetes.io/instance'] == instance.name &&
          references.oldParts.exists(p, p.name == object.metadata.name && p.component == s['app.kubernetes.io/component']))
      value: >-
        {'name': object.metadata.name, 'ports': object.spec.ports.map(p, p.transformMap(k, v, k != 'nodePort', v))}
    oldCertificates: {$use: oldPKI, kind: Certificate}

  oldPKI:
    apiVersion: cert-manager.io/v1
    watch: false
    where: >-
      cel.bind(l, object.metadata.labels, l['app.kubernetes.io/managed-by'] == 'kcp-operator' &&
        l['app.kubernetes.io/instance'] == instance.name &&
        references.oldParts.exists(p, p.component == l['app.kubernetes.io/component']))
    value: object.metadata.name

  # The old Issuers that sign Certificates of the user's own.
  foreignIssuers:
    apiVersion: cert-manager.io/v1
    kind: Certificate
    watch: false
    where: >-
      object.spec.issuerRef.name in references.oldIssuers &&
        object.metadata.?labels.orValue({})[?'app.kubernetes.io/managed-by'].orValue('') != 'kcp-operator' &&
        !object.spec.?secretTemplate.labels.orValue({}).exists(l, l == 'operator.kcp.io/kubeconfig')
    value: object.spec.issuerRef.name

  oldSecrets:
    $use: someSecrets
    name: >-
      references.begun ? [] : (references.oldParts.map(p, p.secret) + references.ownWorkloads.map(w, w.clientCA) +
        dyn(references).?oldSecretNames.orValue([])).distinct()
    value: >-
      {'name': object.metadata.name, 'fault': object.fault, 'chain': object.certificates[?'tls.crt'].orValue([]).map(c,
        {'key': c.keyFingerprint, 'name': c.commonName, 'isCA': c.isCA, 'selfSigned': c.selfSigned,
          'hosts': c.dnsNames + c.ipAddresses})}

  legacy:
    remember: true
    value: >-
      last != null ? last : cel.bind(parts, references.oldParts.filter(p,
          (references.ownWorkloads + references.oldServices).exists(o, o.name == p.name)), {
        'found': size(parts) > 0 || dyn(references).?findings.found.orValue(false),
        'findings': dyn(references).?findings.orValue({}),
        'parts': parts.map(p, cel.bind(w, references.ownWorkloads.filter(w, w.name == p.name).first().orValue({}), {
          'name': p.name,
          'component': p.component,
          'replicas': w.?replicas.orValue(2),
          'tag': w.?tag.orValue(''),
          'hasMounts': w.?hasMounts.orValue(false),
          'ports': references.oldServices.filter(s, s.name == p.name).map(s, s.ports).flatten(),
          'hosts': references.oldSecrets.filter(s, s.name == p.secret && size(s.chain) > 0)
            .map(s, s.chain[0].hosts).flatten().sort()}))})

  # For the kinds that have CAs. `oldCAs` and `oldKeys` name the Secrets that a migration copies.
  givenCA:
    $use: someSecrets
    name: "references.begun ? '' : params.?certificates.caSecretRef.name.orValue('')"
    value: "object.fault != '' ? object.fault : object.certificates['tls.crt'][0].isCA ? '' : 'it is not a CA'"
    fault: >-
      cel.bind(name, params.?certificates.caSecretRef.name.orValue(''),
        references.begun || name == '' || references.givenCA == '' ? '' : 'Secret/' + name +
          ' of certificates.caSecretRef' + (references.givenCA == null ? ' is missing' : ': ' + references.givenCA))
  isChecking: {watch: false, value: references.legacy.found && !references.begun}
  keyFaults:
    watch: false
    value: >-
      !references.isChecking ? [] : (references.oldCAs + dyn(references).?oldKeys.orValue([])).map(n,
        references.oldSecrets.filter(s, s.name == n).map(s, s.fault != '' ? 'Secret/' + n + ': ' + s.fault :
          n in references.oldCAs && !s.chain[0].isCA ? 'Secret/' + n + ' is not a CA' : '')
        .first().orValue('Secret/' + n + ' is missing')).filter(f, f != '')
    fault: >-
      size(references.keyFaults) == 0 ? '' : 'the migration makes no substitute for a key: ' + references.keyFaults.join('; ')
  rivalCertificates:
    apiVersion: cert-manager.io/v1
    kind: Certificate
    watch: false
    where: >-
      references.isChecking && object.spec.secretName in references.oldCAs &&
        object.spec.secretName != params.?certificates.caSecretRef.name.orValue('') &&
        (object.metadata.name != object.spec.secretName ||
          object.metadata.?ownerReferences.orValue([]).exists(o, o.kind != self.kind || o.name != instance.name))
    value: "['the CA in Secret/' + object.spec.secretName + ' is contested by Certificate/' + object.metadata.name]"
    fault: (references.rivalRoots + references.rivalCaches + references.rivalCertificates).flatten().join('; ')
  rivals:
    watch: false
    where: references.isChecking && (object.kind != self.kind || object.metadata.name != instance.name)
    value: >-
      (object.kind == 'CacheServer' ? [''] :
          ['', '-server', '-client', '-requestheader-client', '-service-account', '-front-proxy-client'])
        .map(role, object.metadata.name + role + '-ca').filter(n, n in references.oldCAs)
        .map(n, 'the CA in Secret/' + n + ' is contested by ' + object.kind + '/' + object.metadata.name)

  adoptServices:
    name: kcp-operator
    kinds: [Service]
    match:
      labels: {app.kubernetes.io/managed-by: kcp-operator}

  # ---------------------------------------------------------------- Tasks and steps

  workloadTasks:
    - {name: old-services, kind: Apply, spec: {resources: [old-services.yaml]}}
    - name: old-workloads
      kind: Delete
      spec:
        resources: [old-workloads.yaml]
        predecessor: object.spec.selector.matchLabels['app.kubernetes.io/managed-by'] == 'kcp-operator'
    - name: old-certificates
      kind: Delete
      spec:
        resources: [old-certificates.yaml]
        predecessor: object.metadata.labels['app.kubernetes.io/managed-by'] == 'kcp-operator'
        orphan: true

  shardTasks:
    - $use: workloadTasks
    - $use: cacheTask
    - {name: token-key, kind: Certificate, spec: {resources: [token-key.yaml]}}
    - {name: certificates, kind: Certificate, spec: {resources: [shard-certificates.yaml]}}
    - {name: server, kind: Apply, spec: {resources: [shard.yaml]}}

  # A barrier's one item is the phase that it waits for.
  rootTask: {name: root, kind: Wait, spec: {reference: root, until: state.deployed || item in state.phases}}
  cacheTask: {name: cache, kind: Wait, spec: {reference: cache, until: state.deployed || 'start' in state.phases}}

  migrating: references.legacy.found && previous == null
  afterRoot: {name: root, tasks: [root], when: {$use: migrating}}
  afterMembers: {name: members, when: {$use: migrating}}
  afterCache: {name: cache, tasks: [cache], when: references.cache != null}

  approve:
    name: approve
    tasks: [approved]
    when: references.isChecking
    approval: '{{ include "kcp.question" . }}'
  approvedTask: {name: approved, kind: Dummy, spec: {done: true}}

  switchSteps:
    - {name: services, tasks: [old-services], when: references.legacy.found}
    - {name: workloads, tasks: [old-workloads], when: {$use: migrating}}
  tidyStep: {name: certificates, tasks: [old-certificates], when: {$use: migrating}}

  memberEnding:
    - name: switch
      steps:
        - {$use: afterRoot, forEach: {items: "['proxies']"}}
        - $use: switchSteps
    - name: tidy
      steps:
        - {$use: afterRoot, forEach: {items: "['kubeconfigs']"}}
        - $use: tidyStep
