$use: package
name: kcp-cacheserver
description: The cache through which kcp's shards share objects.

api:
  $use: api
  kind: CacheServer
  plural: cacheservers
  columns: [{$use: phaseColumn}]

outputs:
  url: {$use: urlOutput}

status:
  fields: {$use: serverFields}
  conditions: [{$use: available}]

references:
  $use: [workloadReferences, oldObjects]
  oldCAs:
    watch: false
    value: "[params.?certificates.caSecretRef.name.orValue(''), instance.name + '-ca'].filter(n, n != '').slice(0, 1)"
  oldSecretNames: {watch: false, value: references.oldCAs}
  oldSecrets: {$use: oldSecrets}
  findings:
    watch: false
    value: >-
      {'root': references.oldCAs[0],
        'isSelfSigned': references.oldSecrets.exists(s, s.name == references.oldCAs[0] && size(s.chain) > 0 && s.chain[0].selfSigned)}
  legacy: {$use: legacy}
  isChecking: {$use: isChecking}
  givenCA: {$use: givenCA}
  rivalRoots: {$use: rivals, operator: kcp-rootshard}
  rivalCaches: {$use: rivals, operator: kcp-cacheserver}
  rivalCertificates: {$use: rivalCertificates}
  keyFaults: {$use: keyFaults}
  oldIssuers: {$use: oldPKI, kind: Issuer}
  foreignIssuers: {$use: foreignIssuers}

adopt: [{$use: adoptServices}]

tasks:
  - $use: workloadTasks
  - $use: approvedTask
  - {name: authority, kind: Certificate, spec: {resources: [authority.yaml]}}
  - {name: certificates, kind: Certificate, spec: {resources: [certificates.yaml]}}
  - {name: server, kind: Apply, spec: {resources: [server.yaml]}}

plans:
  deploy:
    phases:
      - {name: check, steps: [{$use: approve}]}
      - {name: keys, steps: [{name: authority, tasks: [authority]}]}
      - {name: certificates, steps: [{name: certificates, tasks: [certificates]}]}
      - {name: start, steps: [{name: server, tasks: [server]}]}
      - {name: switch, steps: [{$use: switchSteps}]}
      - {name: tidy, steps: [{$use: tidyStep}]}
