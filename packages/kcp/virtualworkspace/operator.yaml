$use: package
name: kcp-virtualworkspace
description: A server for the virtual workspaces of a kcp shard.

api:
  $use: api
  kind: VirtualWorkspace
  plural: virtualworkspaces
  columns: [{$use: urlColumn}, {$use: phaseColumn}]

outputs:
  url: {$use: urlOutput}

status:
  fields: {$use: serverFields}
  conditions: [{$use: available}, {type: ReferenceValid, $use: rootFound}, {$use: urlConflict}]

references:
  $use: [workloadReferences, oldObjects]
  shard: {$use: targetShard}
  rootName: {value: "params.target.?rootShardRef.name.or(references.?shard.spec.rootShard.ref.name).orValue('')"}
  root: {$use: root}
  oldAddresses: {$use: oldAddresses}
  proxies: {$use: members, operator: kcp-frontproxy}
  recordedPrimary: {$use: recordedPrimary}
  primary: {$use: primary}
  cacheName:
    value: >-
      [references.?shard.spec.cache.ref.name.orValue(''), references.?root.spec.cache.ref.name.orValue('')]
        .filter(n, n != '').first().orValue('')
  cache: {$use: cache}
  hosts: {$use: hosts}
  disagreements: {$use: disagreements}
  oldSecrets: {$use: oldSecrets}
  legacy: {$use: legacy}

adopt: [{$use: adoptServices}]

tasks:
  - $use: workloadTasks
  - $use: rootTask
  - $use: cacheTask
  - {name: certificates, kind: Certificate, spec: {resources: [certificates.yaml]}}
  - {name: server, kind: Apply, spec: {resources: [server.yaml]}}

plans:
  deploy:
    phases:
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
