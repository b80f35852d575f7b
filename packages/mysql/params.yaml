parameters:
  - name: image
    description: A MariaDB image, 10.11 or later, with bash and gzip. Its entrypoint is not used.
    default: mariadb:11.4
    minLength: 1
  - name: imagePullSecrets
    description: The names of Secrets for pulling the image, and restic's.
    type: array
    items: {type: string, minLength: 1}

  - name: database
    description: The application's database.
    default: app
    immutable: true
    pattern: '^[A-Za-z][A-Za-z0-9_-]*$'
    maxLength: 48
    rules:
      - rule: "!(self in ['mysql', 'sys', 'information_schema', 'performance_schema'])"
        message: must not be one of the server's own databases
  - name: user
    description: The application's account, which has every privilege on its database.
    default: app
    immutable: true
    pattern: '^[a-z][a-z0-9_-]*$'
    maxLength: 32
    rules:
      - rule: "!(self in ['root', 'davit', 'public'])"
        message: must not be root, davit or public
  - name: password
    description: The password of the application's account.
    generate: {length: 32, alphabet: alphanumeric}
    minLength: 1
    trigger: passwords
  - name: rootPassword
    description: The password of root.
    generate: {length: 32, alphabet: alphanumeric}
    minLength: 1
    trigger: passwords

  - name: config
    description: Server options, such as max_connections. A change restarts the server.
    type: map
    default: {}
    values: {type: string, maxLength: 4096}

  - name: storage
    description: The data volume.
    type: object
    properties:
      size: {type: quantity, default: 10Gi, minimum: 256Mi, description: "It can grow, if its class allows."}
  - name: storageClass
    description: The class of the data volume. If absent, the cluster's default.
    immutable: true
  - name: chownVolumes
    description: >-
      Whether an init container, as root, hands each volume to the server's user. Turn it off where volumes
      honour fsGroup, and the pods meet the restricted Pod Security Standard.
    type: boolean
    default: true

  - name: backup
    description: Backups. No change here restarts the server.
    type: object
    trigger: backup-settings
    properties:
      store:
        type: string
        enum: [server, volume]
        description: >-
          Where new backups go: the cluster's backup server, or a volume of the instance's own. If absent, the
          server unless the administrator has turned it off.
      size: {type: quantity, default: 10Gi, minimum: 16Mi, description: "The volume, if it is the store. It must hold one more backup than is kept."}
      keep: {type: integer, default: 7, minimum: 1, maximum: 10000, description: How many backups are kept.}
      timeout: {type: duration, default: 6h, description: A backup that takes longer fails.}
      schedule: {type: string, description: "A cron line, such as 0 3 * * *. If absent, there are no scheduled backups."}
      timeZone: {type: string, default: UTC, description: The schedule's time zone.}
      suspend: {type: boolean, default: false, description: Whether the schedule is on hold.}
  - name: backupKey
    description: >-
      Finds and decrypts the instance's backups on the backup server. Keep a copy outside the cluster: without
      it they are lost.
    generate: {length: 43, alphabet: alphanumeric}
    pattern: '^[!-~]{32,}$'
    trigger: backup-settings
  - name: backupStorageClass
    description: The class of the backup volume. If absent, the cluster's default.
    immutable: true

  - name: resources
    description: The server's requests and limits.
    type: object
    properties:
      requests:
        type: object
        properties:
          cpu: {type: quantity, default: 250m}
          memory: {type: quantity, default: 512Mi}
      limits:
        type: object
        properties:
          cpu: {type: quantity}
          memory: {type: quantity}
  - name: scheduling
    description: Where the server and its Jobs run.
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
  - name: podAnnotations
    description: Annotations for the pods of the server and its Jobs.
    type: map
    values: {type: string}
