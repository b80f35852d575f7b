apiVersion: davit.dev/v1
name: mysql
description: One MySQL-compatible server (MariaDB), with backups, restores and password rotation.
operatorVersion: 1.1.0
appVersion: "11.4"
kubernetesVersion: 1.30.0

api:
  kind: Mysql
  columns:
    - {name: Endpoint, type: string, jsonPath: .status.outputs.endpoint}
    - {name: Secret, type: string, jsonPath: .status.outputs.secretName}
    - {name: Capacity, type: string, jsonPath: .status.outputs.capacity, priority: 1}
    - {name: Schedule, type: string, jsonPath: .spec.backup.schedule, priority: 1}

clusterResources:
  parameters:
    - name: backupServer
      description: Whether the backup server runs. Without it, each instance backs up to a volume of its own.
      type: boolean
      default: true
    - name: namespace
      description: The backup server's namespace.
      default: mysql-backups
      immutable: true
      pattern: '^[a-z0-9]([a-z0-9-]*[a-z0-9])?$'
      maxLength: 63
    - name: image
      description: An image with rest-server, sh and awk. Its entrypoint is not used.
      default: restic/rest-server:0.14.0
      minLength: 1
    - name: imagePullSecrets
      description: The names of Secrets, in the server's namespace, for pulling that image.
      type: array
      items: {type: string, minLength: 1}
    - name: resticImage
      description: An image with sh and a static restic, 0.17 or later, which the instances' Jobs copy.
      default: restic/restic:0.18.1
      minLength: 1
    - name: size
      description: The volume that all instances' backups share. It can grow, if its class allows.
      type: quantity
      default: 100Gi
      minimum: 256Mi
    - name: storageClass
      description: The class of that volume. If absent, the cluster's default.
      immutable: true
    - name: chownVolumes
      description: >-
        Whether an init container, as root, hands the volume to the server's user. Turn it off where volumes
        honour fsGroup, and the namespace enforces the restricted Pod Security Standard.
      type: boolean
      default: true
    - name: resources
      description: The server's requests and limits.
      type: object
      properties:
        requests:
          type: object
          properties:
            cpu: {type: quantity, default: 50m}
            memory: {type: quantity, default: 64Mi}
        limits:
          type: object
          properties:
            cpu: {type: quantity}
            memory: {type: quantity}
    - name: scheduling
      description: Where the server runs.
      type: object
      properties:
        nodeSelector: {type: map, values: {type: string}}
        priorityClassName: {type: string}
        tolerations:
          type: array
          items:
            type: object
            properties:
              key: {type: string}
              operator: {type: string, enum: [Equal, Exists]}
              value: {type: string}
              effect: {type: string, enum: [NoSchedule, PreferNoSchedule, NoExecute]}
              tolerationSeconds: {type: integer}
  groups:
    - {name: backup-server, resources: [backup-server.yaml], when: params.backupServer}
  outputs:
    url:
      description: Where the backup server listens. Empty if it is turned off.
      value: "params.backupServer ? 'http://restic.' + params['namespace'] + '.svc:8000' : ''"
    resticImage:
      description: The image that instances take restic from.
      value: params.resticImage

outputs:
  endpoint:
    description: The host and port that clients connect to.
    object: {apiVersion: v1, kind: Service, name: "{{ .Name }}"}
    value: object.metadata.name + '.' + object.metadata.namespace + '.svc:' + string(object.spec.ports[0].port)
  secretName:
    description: The Secret with the keys host, port, database, username, password and root-password.
    object: {apiVersion: v1, kind: Secret, name: "{{ .Name }}-credentials"}
    value: object.metadata.name
  capacity:
    description: The size that the data volume has, which trails storage.size while it grows.
    object: {apiVersion: v1, kind: PersistentVolumeClaim, name: "{{ .Name }}-data"}
    value: "has(object.status.capacity) ? object.status.capacity.storage : '0'"

operations:
  backup:
    description: Dumps every database but the server's own to the backup server, or to the instance's backup volume.
    outputs:
      file:
        description: The name to give to a MysqlRestore.
        object: {apiVersion: batch/v1, kind: Job, name: "{{ .Name }}-backup"}
        value: object.metadata.annotations['mysql.davit.dev/file']
  restore:
    description: Replaces the databases that a backup holds. Accounts and passwords stay as they are.
    destructive: true
    parameters:
      - name: file
        description: The backup to restore, from status.outputs.file of a MysqlBackup.
        required: true
        maxLength: 200
        pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*\.sql\.gz$'
      - name: from
        description: >-
          NAMESPACE/NAME of the instance that made the backup on the backup server, if it was another. This
          instance must have been given that one's backupKey.
        maxLength: 116
        pattern: '^[a-z0-9][a-z0-9-]*/[a-z][a-z0-9-]*$'
  rotate-password:
    description: Gives root and the application's user new passwords, without a restart.
    kind: MysqlPasswordRotation
    plan: passwords
    rotates: [password, rootPassword]

tasks:
  - {name: check, kind: Apply, spec: {resources: [check.yaml]}}
  - {name: remove-check, kind: Delete, spec: {resources: [check.yaml]}}
  - {name: credentials, kind: Apply, spec: {resources: [credentials.yaml]}}
  - {name: server, kind: Apply, spec: {resources: [config.yaml, server-scripts.yaml, server.yaml]}}
  - {name: backups, kind: Apply, spec: {resources: [backup-scripts.yaml, backups.yaml]}}
  - {name: dump, kind: Apply, spec: {resources: [dump.yaml]}}
  # Without its claim, the Job's pod would be pending for ever.
  - name: find-volume
    kind: Wait
    spec:
      object: {apiVersion: v1, kind: PersistentVolumeClaim, name: "{{ .Name }}-backups"}
      until: object != null
      failWhen: "object == null // there is no such backup: the name is not one of the backup server's, and the instance has no backup volume"
  - {name: load, kind: Apply, spec: {resources: [load.yaml]}}
  - name: accounts
    kind: Exec
    spec:
      pod: "{{ .Name }}-0"
      container: server
      command: [bash, /scripts/set-passwords]
      stdin: |
        {{ .Params.rootPassword | b64enc }}
        {{ .Params.password | b64enc }}

plans:
  deploy:
    phases:
      # A wrong image or option fails here, while the old server still runs.
      - name: check
        steps: &check
          - name: options
            tasks: [check]
            when: &unproven previous == null || previous.params.image != params.image || previous.params.config != params.config
            timeout: 15m
          - {name: tidy, tasks: [remove-check], when: *unproven}
      - name: install
        steps:
          - {name: credentials, tasks: [credentials]}
          - {name: server, tasks: [server]}
          - {name: backups, tasks: [backups]}

  # This plan runs before any other that is due, so it must be able to mend a server that is down.
  # The Secret comes before the accounts: a server that starts takes its passwords from there.
  passwords:
    phases:
      - name: check
        steps: *check
      - name: change
        steps:
          - {name: credentials, tasks: [credentials]}
          - {name: server, tasks: [server]}
          - {name: accounts, tasks: [accounts], timeout: 1m, retry: {limit: 2, backoff: 3s}}

  backup-settings:
    phases:
      - name: main
        steps:
          - {name: backups, tasks: [backups]}

  backup:
    phases:
      - name: main
        steps:
          - {name: dump, tasks: [dump]}

  restore:
    phases:
      - name: main
        steps:
          - name: find-volume
            tasks: [find-volume]
            when: operation != null && !operation.params.file.endsWith('_server.sql.gz')
          - {name: load, tasks: [load]}
