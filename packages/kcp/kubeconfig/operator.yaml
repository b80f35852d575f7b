$use: package
name: kcp-kubeconfig
description: A kubeconfig for a kcp installation.

api:
  $use: api
  kind: Kubeconfig
  plural: kubeconfigs
  finalizers: [operator.kcp.io/cleanup-rbac]
  columns: [{name: Target, jsonPath: .status.targetName}, {$use: phaseColumn}]

status:
  fields:
    phase:
      description: Provisioning, Ready or Failed.
      value: "state.ready ? 'Ready' : state.stalled ? 'Failed' : 'Provisioning'"
    targetName:
      description: The target, as Kind/name.
      value: >-
        self.spec.target.transformList(k, v,
          {'rootShardRef': 'RootShard/', 'shardRef': 'Shard/', 'frontProxyRef': 'FrontProxy/'}[k] + v.?name.orValue(''))[0]
    authorization:
      type: object
      description: In provisionedCluster, the workspace that has its bindings.
      # An expression that fails leaves the field as it was.
      value: >-
        !state.ready ? self.status.authorization :
          self.spec.?authorization.clusterRoleBindings.cluster.optMap(c, {'provisionedCluster': c}).orValue(null)
    migration: {$use: migrationField}
  conditions:
    - $use: available
    - type: ReferenceValid
      holds: references.hasTarget
      reason: "references.hasTarget ? 'Valid' : 'ReferenceNotFound'"
    - type: GroupsOmitted
      holds: size(references.omitted) > 0
      reason: "size(references.omitted) > 0 ? 'FilteredByProxy' : 'None'"
      message: >-
        size(references.omitted) == 0 ? '' :
          'the certificate lacks what the front proxy filters: ' + references.omitted.join(', ')

references:
  shard: {$use: targetShard}
  proxy:
    operator: kcp-frontproxy
    name: params.target.?frontProxyRef.name.orValue('')
    optional: true
    value: {$use: peer}
    fault: >-
      params.target.?frontProxyRef.name.orValue('') != '' && references.proxy == null
        ? 'target.frontProxyRef names FrontProxy/' + params.target.frontProxyRef.name + ', which does not exist' : ''
  # The certificate works at every server, so its bindings must go even if its target has gone first.
  rootName:
    remember: true
    value: >-
      params.target.?rootShardRef.name.or(references.?shard.spec.rootShard.ref.name)
        .or(references.?proxy.spec.rootShard.ref.name).orValue(last == null ? '' : last)
  root: {$use: root}
  oldAddresses: {$use: oldAddresses}
  hasTarget:
    watch: false
    value: >-
      references.?root.orValue(null) != null &&
        (has(params.target.rootShardRef) || references.shard != null || references.proxy != null)

  asked:
    watch: false
    value: (params.groups + params.?certificateTemplate.spec.subject.organizations.orValue([])).distinct()
  # The groups that the proxy would remove, by its fields and by the same flags among its extraArgs.
  filtered:
    operator: kcp-frontproxy
    name: params.target.?frontProxyRef.name.orValue('')
    optional: true
    watch: false
    value: >-
      cel.bind(args, object.spec.?extraArgs.orValue([]),
      cel.bind(lists, ['--authentication-drop-groups', '--authentication-pass-on-groups'].map(flag,
        args.transformList(i, a, a.startsWith(flag + '=') ? a.substring(size(flag) + 1) : i > 0 && args[i - 1] == flag ? a : '')
          .map(a, a.replace('"', '').split(',')).flatten().filter(g, g != '')),
      cel.bind(drop, ['system:masters', 'system:kcp:logical-cluster-admin'] + object.spec.?auth.dropGroups.orValue([]) + lists[0],
      cel.bind(pass, object.spec.?auth.passOnGroups.orValue([]) + lists[1],
        (references.asked + ['kubeconfig:' + instance.name]).filter(g,
          drop.exists(p, p.endsWith('*') ? g.startsWith(p.substring(0, size(p) - 1)) : g == p) || size(pass) > 0 &&
            !pass.exists(p, p.endsWith('*') ? g.startsWith(p.substring(0, size(p) - 1)) : g == p))))))

  # kcp-operator put no mark of its own on these. The group tells them from others of the same name.
  oldCertificates:
    apiVersion: cert-manager.io/v1
    kind: Certificate
    watch: false
    where: >-
      object.metadata.name == 'kubeconfig-cert-' + instance.name &&
        'kubeconfig:' + instance.name in object.spec.subject.organizations
    value: object.metadata.name
  hasOldPair:
    $use: someSecrets
    name: "'kubeconfig-cert-' + instance.name"
    value: object.certificates[?'tls.crt'].orValue([]).exists(c, 'kubeconfig:' + instance.name in c.organizations)
  hasKubeconfig:
    $use: someSecrets
    name: params.?secretRef.name.orValue('')
    value: "'kubeconfig' in object.?data.orValue({})"
    fault: "params.?secretRef.name.orValue('') == '' ? 'secretRef has no name' : ''"
  legacy:
    remember: true
    value: >-
      last != null ? last : size(references.oldCertificates) == 0 && references.hasOldPair != true
        ? {'found': false, 'groups': [], 'secret': ''}
        : {'found': true, 'groups': references.asked, 'secret': references.hasKubeconfig == true ? params.secretRef.name : ''}

  omitted:
    value: "references.?filtered.orValue(null) == null ? [] : references.filtered.distinct()"
    fault: >-
      cel.bind(refused, references.omitted.filter(g, g in references.asked && !(g in references.legacy.groups)),
        size(refused) == 0 ? '' : 'FrontProxy/' + params.target.frontProxyRef.name + ' filters ' + refused.join(', ') +
          ', which the shards would honour: take it out, or aim the Kubeconfig at a shard')
  # The bindings are named after the first UID, so that a restored Kubeconfig finds them.
  uid: {remember: true, value: "last != null ? last : self.metadata.?uid.orValue('uid')"}

adopt:
  - name: kcp-operator
    kinds: [Secret]
    match: {names: ["{{ .References.legacy.secret }}"]}
  - name: kcp-operator
    kinds: [ClusterRoleBinding]
    match:
      labels: {operator.kcp.io/kubeconfig: "{{ .References.uid }}"}

tasks:
  - $use: rootTask
  - {name: kubeconfig, kind: Certificate, spec: {resources: [kubeconfig.yaml]}}
  - name: old-certificates
    kind: Delete
    spec: {resources: [old-certificates.yaml], predecessor: "true", orphan: true}
  - name: bind
    kind: Apply
    spec:
      resources: [bindings.yaml]
      target: &workspace
        secret: '{{ include "kcp.adminSecret" . }}'
        path: "/clusters/{{ with .Params.authorization }}{{ .clusterRoleBindings.cluster }}{{ end }}"
  - name: unbind
    kind: Delete
    spec:
      resources: [bindings.yaml]
      target: *workspace

plans:
  deploy:
    phases:
      - name: kubeconfigs
        steps:
          - {$use: afterRoot, forEach: {items: "['switch']"}}
          - {name: kubeconfig, tasks: [kubeconfig]}
          - {$use: tidyStep, name: old-certificate}
      - name: authorization
        steps:
          - {name: bind, tasks: [bind], when: has(params.authorization)}
  cleanup:
    phases:
      - name: main
        steps:
          # Those that Davit has written go with the instance anyway.
          - {name: unbind, tasks: [unbind], when: has(params.authorization) && references.legacy.found}
