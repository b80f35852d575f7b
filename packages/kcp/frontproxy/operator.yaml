$use: package
name: kcp-frontproxy
description: A public entrance to a kcp installation.

api:
  $use: api
  kind: FrontProxy
  plural: frontproxies
  columns:
    - $use: rootShardColumn
    - {name: ExternalHostname, jsonPath: .spec.externalHostname, priority: 1}
    - $use: urlColumn
    - $use: phaseColumn

outputs:
  url: {$use: urlOutput}

status:
  fields: {$use: serverFields}
  conditions: [{$use: available}, {type: RootShard, $use: rootFound}, {$use: urlConflict}]

references:
  $use: [workloadReferences, oldObjects]
  rootName: {value: "params.?rootShard.ref.name.orValue('')"}
  root: {$use: root}
  oldAddresses: {$use: oldAddresses}
  shards: {$use: members, operator: kcp-shard}
  tokenShards: {$use: tokenShards}
  recordedPrimary: {$use: recordedPrimary}
  hosts: {$use: hosts}
  disagreements: {$use: disagreements}
  oldSpec:
    apiVersion: apps/v1
    kind: Deployment
    name: references.ownWorkloads.map(w, w.name)
    optional: true
    watch: false
  oldSecrets: {$use: oldSecrets}
  findings:
    watch: false
    value: >-
      {'trustedOldCA': references.oldSecrets.exists(s, references.ownWorkloads.exists(w, w.clientCA == s.name) &&
        s.chain.exists(c, c.name == references.rootName + '-front-proxy-client-ca'))}
  legacy: {$use: legacy}

adopt:
  - $use: adoptServices
  # Some releases put no labels on it. The template renders it only if its selector is kcp-operator's.
  - name: kcp-operator
    kinds: [Deployment]
    match: {names: ["{{ range .References.oldSpec }}{{ .name }}{{ end }}"]}

tasks:
  - $use: workloadTasks
  - $use: rootTask
  - {name: trust, kind: Certificate, spec: {resources: [trust.yaml]}}
  - {name: old-proxy, kind: Apply, spec: {resources: [old-proxy.yaml]}}
  - {name: certificates, kind: Certificate, spec: {resources: [proxy-certificates.yaml]}}
  - {name: server, kind: Apply, spec: {resources: [proxy.yaml]}}

plans:
  deploy:
    phases:
      - name: trust
        steps:
          - {$use: afterRoot, forEach: {items: "['keys']"}}
          - {name: trust, tasks: [trust]}
          - {name: old-proxy, tasks: [old-proxy], when: {$use: migrating}}
      - name: certificates
        steps:
          - {$use: afterRoot, forEach: {items: "['trust']"}}
          - {name: certificates, tasks: [certificates]}
      - name: proxies
        steps:
          - {$use: afterRoot, forEach: {items: "['shards']"}}
          - {name: server, tasks: [server]}
      - $use: memberEnding
