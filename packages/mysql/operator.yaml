apiVersion: davit.dev/v1
name: mysql
description: One MySQL-compatible server (MariaDB), with backups, restores and password rotation.
operatorVersion: 1.0.0
appVersion: "11.4"
kubernetesVersion: 1.30.0

api:
  kind: Mysql
  columns:
    - {name: Endpoint, type: string, jsonPath: .status.outputs.endpoint}
    - {name: Secret, type: string, jsonPath: .status.outputs.secretName}
    - {name: Capacity, type: string, jsonPath: .status.outputs.capacity, priority: 1}
    - {name: Schedule, type: string, jsonPath: .spec.backup.schedule, priority: 1}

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
    description: Dumps every database but the server's own to the backup volume.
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
          - {name: load, tasks: [load]}
