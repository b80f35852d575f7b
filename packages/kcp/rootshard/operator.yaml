$use: package
name: kcp-rootshard
description: The root shard of a kcp installation, with its CAs and its internal proxy.

api:
  $use: api
  kind: RootShard
  plural: rootshards
  columns:
    - {name: Hostname, jsonPath: .spec.external.hostname, priority: 1}
    - {name: Public URL, jsonPath: .status.outputs.publicURL}
    - $use: phaseColumn

outputs:
  url: {$use: urlOutput}
  publicURL:
    description: The installation's address, as users see it.
    object: {$use: service}
    value: object.metadata.annotations['operator.kcp.io/public-url']

status:
  fields:
    $use: serverFields
    shards:
      type: array
      description: The name of each further shard.
      value: "references.shards.filter(s, s.name != 'root').map(s, {'name': s.name})"
    primaryFrontProxy:
      description: The FrontProxy whose address is the installation's.
      value: references.primary.?name.orValue(null)
  conditions: [{$use: available}, {$use: urlConflict}]

references:
  $use: [workloadReferences, oldObjects]
  rootName: {value: instance.name}
  shards: {$use: members, operator: kcp-shard}
  proxies: {$use: members, operator: kcp-frontproxy}
  workspaces:
    $use: members
    operator: kcp-virtualworkspace
    where: &targeted >-
      object.spec.target.?rootShardRef.name.orValue('') == instance.name ||
        references.shards.exists(s, s.name == object.spec.target.?shardRef.name.orValue('')) ||
        references.proxies.exists(p, p.name == object.spec.target.?frontProxyRef.name.orValue(''))
  kubeconfigs: {$use: members, operator: kcp-kubeconfig, where: *targeted}
  oldAddresses: {$use: oldAddresses}
  tokenShards: {$use: tokenShards}
  primary: {$use: primary}
  cacheName: {value: "params.?cache.ref.name.orValue('')"}
  cache: {$use: cache}
  virtualWorkspace: {$use: virtualWorkspace}
  hosts: {$use: hosts}
  disagreements: {$use: disagreements}

  # The old Deployments of the whole installation, each with the Secrets that its client CA file may be made of.
  installation:
    watch: false
    value: >-
      cel.bind(own, params.?clientCABundleRef.name.orValue(''), cel.bind(root, [{'name': instance.name, 'clientCABundle': ''}],
        cel.bind(owners, {'rootshard': root, 'rootshard-proxy': root, 'shard': references.shards,
            'front-proxy': references.proxies, 'virtual-workspace': references.workspaces},
          references.oldWorkloads.map(w, owners[?w.component].orValue([]).filter(o, o.name == w.instance).map(o, {
            'workload': w,
            'isProxy': w.component.endsWith('-proxy'),
            'merged': w.instance + (w.component == 'rootshard-proxy' ? '-proxy' : '') + '-merged-client-ca',
            'bundles': [own, o.clientCABundle].filter(n, n != '')})).flatten())))
  oldRoot:
    watch: false
    value: "[params.?certificates.caSecretRef.name.orValue(''), instance.name + '-ca'].filter(n, n != '')[0]"
  oldKeys:
    watch: false
    value: >-
      ([instance.name] + references.installation.filter(i, i.workload.component == 'shard').map(i, i.workload.instance))
        .map(n, n + '-service-account')
  oldSecretNames:
    watch: false
    value: >-
      [references.oldRoot] + references.oldKeys + references.installation.map(i, i.bundles + [i.workload.clientCA]).flatten() +
        ['server', 'client', 'requestheader-client', 'service-account', 'front-proxy-client']
          .map(role, instance.name + '-' + role + '-ca')
  oldSecrets: {$use: oldSecrets}
  # Releases with one client CA may have left no front-proxy CA. It is needed only if something trusts it, other
  # than a front proxy through a bundle of the user's.
  oldCAs:
    watch: false
    value: >-
      cel.bind(old, instance.name + '-front-proxy-client-ca',
        [references.oldRoot] +
        ['server', 'client', 'requestheader-client', 'service-account'].map(role, instance.name + '-' + role + '-ca') +
        cel.bind(holders, references.oldSecrets.filter(s, s.chain.exists(c, c.name == old)).map(s, s.name),
          references.installation.exists(i, i.workload.clientCA == old || i.workload.clientCA in holders &&
            (i.workload.component != 'front-proxy' || !i.bundles.exists(n, n in holders))) ? [old] : []))
  findings:
    watch: false
    value: >-
      cel.bind(old, instance.name + '-front-proxy-client-ca',
      cel.bind(members, references.shards + references.workspaces + references.proxies + references.kubeconfigs, {
        'found': size(references.installation) > 0 || ['server', 'requestheader-client', 'service-account'].exists(role,
          cel.bind(n, instance.name + '-' + role + '-ca',
            references.oldSecrets.exists(s, s.name == n && s.chain.exists(c, c.isCA && c.name == n)))),
        'root': references.oldRoot,
        'isSelfSigned': references.oldSecrets.exists(s, s.name == references.oldRoot && size(s.chain) > 0 &&
          s.chain[0].selfSigned),
        'hasOldCA': references.oldSecrets.exists(s, s.name == old && s.fault == ''),
        'layout': references.installation.exists(i, i.workload.clientCA == old) ? 'separate client CAs' :
          references.installation.exists(i, size(i.bundles) > 0) || !(old in references.oldCAs) ? 'one client CA' :
          'proxies that trust both client CAs',
        'memberCount': size(members),
        'members': members.transformList(i, m, i < 12, m.kind + '/' + m.name)}))
  legacy: {$use: legacy}

  # What stops a migration before it begins.
  isChecking: {$use: isChecking}
  bundles:
    apiVersion: operator.kcp.io/v1alpha1
    kind: Bundle
    watch: false
    where: *targeted
    value: "'Bundle/' + object.metadata.name"
    fault: >-
      cel.bind(all, references.bundles + (references.shards + references.proxies + references.workspaces)
          .filter(m, m.isBundled).map(m, 'the annotation operator.kcp.io/bundle on ' + m.kind + '/' + m.name),
        references.isChecking && size(all) > 0 ? 'Bundles are not served, so the migration stops at ' + all.join(', ') : '')
  givenCA: {$use: givenCA}
  rivalRoots: {$use: rivals, operator: kcp-rootshard}
  rivalCaches: {$use: rivals, operator: kcp-cacheserver}
  rivalCertificates: {$use: rivalCertificates}
  keyFaults: {$use: keyFaults}
  strangers:
    watch: false
    value: >-
      !references.isChecking ? [] : references.installation.filter(i,
        cel.bind(cas, [instance.name + '-client-ca'] + (i.isProxy ? [instance.name + '-front-proxy-client-ca'] : []),
        cel.bind(held, references.oldSecrets.filter(s, s.name == i.workload.clientCA).map(s, s.chain).flatten(),
        cel.bind(known, references.oldSecrets.filter(s, s.name in cas + i.bundles).map(s, s.chain).flatten(),
          !(i.workload.clientCA in cas + [i.merged]) ||
          !held.exists(c, references.oldSecrets.exists(s, s.name in cas && size(s.chain) > 0 && s.chain[0].key == c.key)) ||
          !held.all(c, known.exists(k, k.key == c.key))))))
        .map(i, 'Deployment/' + i.workload.name + ' trusts ' + (i.workload.clientCA != '' ? 'Secret/' + i.workload.clientCA :
          i.workload.clientCAFlag != '' ? i.workload.clientCAFlag : 'no client CA'))
    fault: "size(references.strangers) == 0 ? '' : 'unknown layout of client CAs: ' + references.strangers.join('; ')"
  obstacles:
    watch: false
    value: >-
      !references.isChecking ? [] :
        (references.shards.exists(s, s.name == 'root') ? ['Shard/root has the name that kcp gives the root shard'] : []) +
        (params.?trustOldCA.orValue('') == 'Nowhere' && references.findings.hasOldCA ?
          ['trustOldCA can be Nowhere only after the migration, as the old shards need that CA'] : [])
    fault: references.obstacles.join('; ')

  oldIssuers: {$use: oldPKI, kind: Issuer}
  foreignIssuers: {$use: foreignIssuers}

adopt: [{$use: adoptServices}]

tasks:
  - $use: shardTasks
  - $use: approvedTask
  - {name: authorities, kind: Certificate, spec: {resources: [authorities.yaml]}}
  - {name: trust, kind: Certificate, spec: {resources: [trust.yaml]}}
  - {name: proxy-certificates, kind: Certificate, spec: {resources: [proxy-certificates.yaml]}}
  - {name: proxy, kind: Apply, spec: {resources: [proxy.yaml]}}
  # A barrier's one item is the phase that it waits for.
  - name: shards
    kind: Wait
    spec:
      reference: shards
      until: &passed >-
        object == null || has(object.metadata.deletionTimestamp) || state.deployed || item in state.phases ||
          object.?status.migration.orValue('') == 'NotNeeded'
  - {name: workspaces, kind: Wait, spec: {reference: workspaces, until: *passed}}
  - {name: proxies, kind: Wait, spec: {reference: proxies, until: *passed}}
  - {name: kubeconfigs, kind: Wait, spec: {reference: kubeconfigs, until: *passed}}

plans:
  deploy:
    phases:
      - name: check
        steps: [{$use: approve}]
      - name: keys
        steps:
          - {name: authorities, tasks: [authorities]}
          - {name: token-key, tasks: [token-key]}
          - {$use: afterMembers, tasks: [shards], forEach: {items: "['keys']"}}
      - name: trust
        steps:
          - {name: trust, tasks: [trust]}
          - {$use: afterMembers, tasks: [proxies], forEach: {items: "['trust']"}}
      - name: certificates
        steps:
          - {name: certificates, tasks: [certificates, proxy-certificates]}
          - {$use: afterMembers, tasks: [shards, workspaces, proxies], forEach: {items: "['certificates']"}}
      - name: start
        steps:
          - $use: afterCache
          - {name: server, tasks: [server]}
      - name: shards
        steps:
          - {$use: afterMembers, tasks: [shards, workspaces], forEach: {items: "['shards']"}}
      - name: proxies
        steps:
          - {name: proxy, tasks: [proxy]}
          - {$use: afterMembers, tasks: [proxies], forEach: {items: "['proxies']"}}
      - name: switch
        steps:
          - $use: switchSteps
          - {$use: afterMembers, tasks: [shards, workspaces, proxies], forEach: {items: "['switch']"}}
      - name: kubeconfigs
        steps:
          - {$use: afterMembers, tasks: [kubeconfigs], forEach: {items: "['kubeconfigs']"}}
      - name: tidy
        steps:
          - {$use: afterMembers, tasks: [shards, workspaces, proxies], forEach: {items: "['tidy']"}}
          - $use: tidyStep
