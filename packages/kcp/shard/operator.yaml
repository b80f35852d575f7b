$use: package
name: kcp-shard
description: A further shard of a kcp installation.

api:
  $use: api
  kind: Shard
  plural: shards
  finalizers: [operator.kcp.io/cleanup-shard]
  columns: [{$use: rootShardColumn}, {$use: urlColumn, priority: 1}, {$use: phaseColumn}]

outputs:
  url: {$use: urlOutput}

status:
  fields: {$use: serverFields}
  conditions: [{$use: available}, {type: RootShard, $use: rootFound}, {$use: urlConflict}]

references:
  $use: [workloadReferences, oldObjects]
  rootName:
    value: params.?rootShard.ref.name.orValue('')
    fault: "instance.name == 'root' ? 'a Shard cannot be named root, which is what kcp calls the root shard' : ''"
  root: {$use: root}
  oldAddresses: {$use: oldAddresses}
  shards: {$use: members, operator: kcp-shard}
  tokenShards: {$use: tokenShards}
  proxies: {$use: members, operator: kcp-frontproxy}
  recordedPrimary: {$use: recordedPrimary}
  primary: {$use: primary}
  cacheName:
    value: >-
      [params.?cache.ref.name.orValue(''), references.?root.spec.cache.ref.name.orValue('')].filter(n, n != '').first().orValue('')
  cache: {$use: cache}
  virtualWorkspace: {$use: virtualWorkspace}
  hosts: {$use: hosts}
  disagreements: {$use: disagreements}
  oldSecrets: {$use: oldSecrets}
  legacy: {$use: legacy}

adopt:
  - $use: adoptServices
  # The shard registers itself in kcp.
  - {name: kcp, kinds: [Shard.core.kcp.io], match: {names: ["{{ .Name }}"]}}

tasks:
  - $use: shardTasks
  - $use: rootTask
  - name: deregister
    kind: Delete
    spec:
      resources: [registration.yaml]
      target:
        secret: '{{ objectName "RootShard" "adminkubeconfig" (.References.rootName | default "root") }}'
        path: /clusters/root

plans:
  deploy:
    phases:
      - name: keys
        steps:
          - {$use: afterRoot, forEach: {items: "['check']"}}
          - {name: token-key, tasks: [token-key]}
      - name: certificates
        steps:
          - {$use: afterRoot, forEach: {items: "['trust']"}}
          - {name: certificates, tasks: [certificates]}
      - name: shards
        steps:
          - {$use: afterRoot, forEach: {items: "['start']"}}
          - $use: afterCache
          - {name: server, tasks: [server]}
      - $use: memberEnding
  cleanup:
    phases:
      - name: main
        steps:
          # The object named root in kcp is the root shard's.
          - {name: deregister, tasks: [deregister], when: instance.name != 'root' && references.rootName != ''}
