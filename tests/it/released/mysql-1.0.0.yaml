apiVersion: davit.dev/v1
kind: Operator
metadata:
  name: mysql
spec:
  description: One MySQL-compatible server (MariaDB), with backups, restores and password rotation.
---
apiVersion: davit.dev/v1
kind: OperatorVersion
metadata:
  labels:
    davit.dev/operator: mysql
  name: mysql-1.0.0
spec:
  appVersion: "11.4"
  files:
    operator.yaml: |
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
    params.yaml: |
      parameters:
        - name: image
          description: A MariaDB image, 10.11 or later, with bash and gzip. Its entrypoint is not used.
          default: mariadb:11.4
          minLength: 1
        - name: imagePullSecrets
          description: The names of Secrets for pulling the image.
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
            size: {type: quantity, default: 10Gi, minimum: 16Mi, description: The volume must hold one more backup than is kept.}
            keep: {type: integer, default: 7, minimum: 1, maximum: 10000, description: How many backups are kept.}
            timeout: {type: duration, default: 6h, description: A backup that takes longer fails.}
            schedule: {type: string, description: "A cron line, such as 0 3 * * *. If absent, there are no scheduled backups."}
            timeZone: {type: string, default: UTC, description: The schedule's time zone.}
            suspend: {type: boolean, default: false, description: Whether the schedule is on hold.}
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
    templates/_options.tpl: |
      {{/* The server's option file. Each value is quoted, so that it cannot become another option. */}}
      {{- define "options" -}}
      {{- $reserved := list "basedir" "bind_address" "datadir" "grant_tables" "init_file" "name_resolve" "networking" "pid_file" "port" "socket" "user" -}}
      [mariadbd]
      character_set_server = utf8mb4
      {{- range $key, $value := .Params.config }}
      {{- if not (regexMatch "^[a-z][a-z0-9_-]*$" $key) }}
      {{- fail (printf "config: %q is not the name of a server option" $key) }}
      {{- end }}
      {{- if has (regexReplaceAll "^((loose|skip|enable|disable)_)+" (replace "-" "_" $key) "") $reserved }}
      {{- fail (printf "config: %s is set by the package" $key) }}
      {{- end }}
      {{- if eq (toString $value) "" }}
      {{ $key }}
      {{- else }}
      {{ $key }} = "{{ toString $value | replace "\\" "\\\\" | replace "\"" "\\\"" | replace "\n" "\\n" | replace "\r" "\\r" }}"
      {{- end }}
      {{- end }}
      {{ end }}
    templates/_pods.tpl: |
      {{/* The labels of the server's pod. */}}
      {{- define "selector" -}}
      app.kubernetes.io/name: mysql
      app.kubernetes.io/instance: {{ .Name | quote }}
      app.kubernetes.io/component: server
      {{- end }}

      {{/* What the spec of every pod has. 999 is the user mysql of the official image. */}}
      {{- define "pod" -}}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsUser: 999
        runAsGroup: 999
        runAsNonRoot: true
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- with .Params.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ toJson . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := .Params.scheduling }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- end }}

      {{/* What every container has. */}}
      {{- define "container" -}}
      image: {{ toJson .Params.image }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      {{- end }}

      {{/* Hands over the pod's volume "volume". Some kinds, such as hostPath and NFS, ignore fsGroup. */}}
      {{- define "chown" -}}
      {{- if .Params.chownVolumes -}}
      initContainers:
        - name: chown
          image: {{ toJson .Params.image }}
          # A file server may refuse root this, and yet let everyone write.
          command: [sh, -c, "chown 999:999 /volume || true"]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: 200m, memory: 64Mi}
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts: [{name: volume, mountPath: /volume}]
      {{- end }}
      {{- end }}

      {{/* The metadata of a Job's pod. */}}
      {{- define "job-metadata" -}}
      labels:
        app.kubernetes.io/name: mysql
        app.kubernetes.io/instance: {{ .Name | quote }}
        app.kubernetes.io/component: job
      {{- with .Params.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
      {{- end }}

      {{/* The pod that runs one of backup-scripts.yaml. It takes (list . SCRIPT FILE). */}}
      {{- define "backup-pod" -}}
      {{- $script := index . 1 }}
      {{- $file := index . 2 }}
      {{- with index . 0 -}}
      metadata:
        {{- include "job-metadata" . | nindent 2 }}
      spec:
        restartPolicy: Never
        {{- include "pod" . | nindent 2 }}
        {{- include "chown" . | nindent 2 }}
        containers:
          - name: {{ $script }}
            {{- include "container" . | nindent 6 }}
            command: [bash, /scripts/{{ $script }}]
            env:
              - {name: FILE, value: {{ toJson $file }}}
              - {name: KEEP, value: {{ .Params.backup.keep | quote }}}
              - {name: SERVER, value: {{ .Name | quote }}}
              - name: MYSQL_PWD
                valueFrom: {secretKeyRef: {name: {{ .Name }}-credentials, key: root-password}}
            resources:
              requests: {cpu: 100m, memory: 128Mi}
            volumeMounts:
              - {name: volume, mountPath: /backups}
              - {name: scripts, mountPath: /scripts}
              - {name: tmp, mountPath: /tmp}
        volumes:
          - {name: volume, persistentVolumeClaim: {claimName: {{ .Name }}-backups}}
          - {name: scripts, configMap: {name: {{ .Name }}-backup-scripts}}
          - {name: tmp, emptyDir: {}}
      {{- end }}
      {{- end }}
    templates/backup-scripts.yaml: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: {{ .Name }}-backup-scripts
      data:
        store: |
          # Where backups are kept. No other script knows that it is a volume.

          # Takes a backup from stdin. It is not listed until it is committed.
          store_stage() { rm -f /backups/.*.partial && cat >"/backups/.$1.partial" && sync "/backups/.$1.partial"; }
          store_read_staged() { cat "/backups/.$1.partial"; }
          store_discard() { rm -f "/backups/.$1.partial"; }
          store_commit() { mv "/backups/.$1.partial" "/backups/$1" && sync /backups; }

          store_has() { [[ -f /backups/$1 ]]; }
          store_read() { cat "/backups/$1"; }
          store_remove() { rm "/backups/$1"; }
          # Newest first, as names start with the time. Files with other names are not ours to remove.
          store_list() { find /backups -maxdepth 1 -type f -name '[0-9]*T[0-9]*Z-*.sql.gz' | sed 's|.*/||' | sort -r; }

        common: |
          set -euo pipefail
          export LC_ALL=C
          source /scripts/store
          # As process 1, the shell would ignore the signal. It acts on it at once only while it waits.
          trap 'exit 143' TERM
          interruptible() { "$@" & wait $!; }
          die() { echo "$*" >&2 && exit 1; }

          # The password is in MYSQL_PWD.
          login=(--no-defaults --host="$SERVER" --user=root --default-character-set=utf8mb4 --max-allowed-packet=1G)
          sql() { mariadb "${login[@]}" --connect-timeout=5 --batch --skip-column-names "$@"; }

          await_server() {
            local error deadline=$((SECONDS + 120))
            until error=$(sql --execute='DO 1' 2>&1); do
              [[ $error != *'Access denied'* ]] && ((SECONDS < deadline)) || die "cannot log in to $SERVER: $error"
              sleep 1
            done
          }

          # Whether what a command prints passes gzip's checksum, and ends as only a finished dump does.
          is_whole() { "$@" | gzip -dc | tail -n 1 | grep '^-- Dump completed' >/dev/null; }

        backup: |
          source /scripts/common
          dump() {
            mariadb-dump "${login[@]}" --all-databases --ignore-database=mysql --ignore-database=sys \
              --single-transaction --routines --events --triggers --hex-blob --add-drop-database |
              gzip | store_stage "$FILE"
          }

          await_server
          trap 'store_discard "$FILE"' EXIT
          interruptible dump || die "the dump failed, and no backup was added or removed"
          interruptible is_whole store_read_staged "$FILE" || die "the dump is incomplete, and no backup was added or removed"
          store_commit "$FILE"

          # Only now, with a good backup in hand. That one stays whatever the clock says.
          kept=1
          store_list | while read -r name; do
            [[ $name == "$FILE" ]] || ((++kept <= KEEP)) || store_remove "$name"
          done
          echo "wrote $FILE"

        restore: |
          source /scripts/common
          load() { store_read "$FILE" | gzip -dc | sql --binary-mode --skip-print-query-on-error --init-command='SET lock_wait_timeout = 300'; }

          if ! store_has "$FILE"; then
            newest=$(store_list | sed -n 1,3p | xargs)
            die "there is no backup $FILE, and nothing was changed; the newest are: ${newest:-none}"
          fi
          interruptible is_whole store_read "$FILE" || die "the backup $FILE is damaged, and nothing was changed"
          await_server

          # A row can be twice as long in a dump as it was in the statement that wrote it.
          limit=$(sql --execute='SELECT @@global.max_allowed_packet')
          trap 'sql --execute="SET GLOBAL max_allowed_packet = $limit"' EXIT
          sql --execute='SET GLOBAL max_allowed_packet = 1073741824'
          interruptible load || die "the restore of $FILE stopped part of the way; remove the cause, and restore again"
          echo "restored $FILE"
    templates/backups.yaml: |
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: {{ .Name }}-backups
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Params.backupStorageClass }}
        storageClassName: {{ toJson . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Params.backup.size | quote }}}
      {{- if .Params.backup.schedule }}
      ---
      apiVersion: davit.dev/v1
      kind: PlanSchedule
      metadata:
        name: {{ .Name }}-backup
      spec:
        instance: {{ .Name | quote }}
        operator: {{ .OperatorName | quote }}
        operation: backup
        schedule: {{ toJson .Params.backup.schedule }}
        timeZone: {{ toJson .Params.backup.timeZone }}
        suspend: {{ .Params.backup.suspend }}
        historyLimit: {{ min .Params.backup.keep 100 }}
      {{- end }}
    templates/check.yaml: |
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: {{ .Name }}-check
      spec:
        backoffLimit: 0
        template:
          metadata:
            {{- include "job-metadata" . | nindent 6 }}
          spec:
            restartPolicy: Never
            {{- include "pod" . | nindent 6 }}
            containers:
              - name: check
                {{- include "container" . | nindent 10 }}
                command:
                  - bash
                  - -c
                  - |
                    set -euo pipefail
                    base64 -d <<<"$OPTIONS" >/tmp/my.cnf
                    mkdir /tmp/data
                    mariadbd --defaults-file=/tmp/my.cnf --datadir=/tmp/data --log-error=/tmp/log --help --verbose \
                      >/dev/null 2>/tmp/errors && exit
                    cat /tmp/errors /tmp/log* 2>/dev/null | grep -v -e '\[Note\]' -e '\[Warning\]' -e 'plugin table' >&2
                    exit 1
                env:
                  # Encoded, as Kubernetes would expand $(NAME) in plain text.
                  - {name: OPTIONS, value: {{ include "options" . | b64enc | quote }}}
                resources:
                  requests: {cpu: 100m, memory: 128Mi}
                volumeMounts: [{name: tmp, mountPath: /tmp}]
            volumes: [{name: tmp, emptyDir: {}}]
    templates/config.yaml: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: {{ .Name }}-config
      data:
        my.cnf: {{ include "options" . | toJson }}
    templates/credentials.yaml: |
      apiVersion: v1
      kind: Secret
      metadata:
        name: {{ .Name }}-credentials
        annotations:
          davit.dev/keep: "true"
          # The plan "passwords" changes them in the running server.
          kudo.dev/skip-hash-calculation: "true"
      data:
        host: {{ printf "%s.%s.svc" .Name .Namespace | b64enc | quote }}
        port: {{ "3306" | b64enc | quote }}
        database: {{ .Params.database | b64enc | quote }}
        username: {{ .Params.user | b64enc | quote }}
        password: {{ .Params.password | b64enc | quote }}
        root-password: {{ .Params.rootPassword | b64enc | quote }}
    templates/dump.yaml: |
      {{- /* The time is in the name, so that a MysqlBackup made again from Git cannot overwrite its first file. */}}
      {{- $label := .Operation | default (dict "Name" "manual") }}
      {{- $file := printf "%s-%s.sql.gz" (dateInZone "20060102T150405Z" now "UTC") (trunc 100 $label.Name) }}
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: {{ .Name }}-backup
        annotations:
          mysql.davit.dev/file: {{ toJson $file }}
      spec:
        backoffLimit: 0
        activeDeadlineSeconds: {{ sub (now | dateModify .Params.backup.timeout | unixEpoch) (now | unixEpoch) | max 1 }}
        template:
          {{- include "backup-pod" (list . "backup" $file) | nindent 4 }}
    templates/load.yaml: |
      {{- if not .Operation }}
      {{- fail "to restore, make a MysqlRestore" }}
      {{- end }}
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: {{ .Name }}-restore
      spec:
        backoffLimit: 0
        template:
          {{- include "backup-pod" (list . "restore" .Operation.Params.file) | nindent 4 }}
    templates/server-scripts.yaml: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: {{ .Name }}-server-scripts
      data:
        accounts: |
          # Functions that print SQL. Every value goes in as base64, and passwords go on as hashes.

          encode() { printf %s "$1" | base64 | tr -d '\n'; }

          session() {
            echo "SET sql_log_off = 1, sql_log_bin = 0, slow_query_log = 0, old_passwords = 0, sql_mode = '';"
          }

          # account USER HOST BASE64_PASSWORD: makes or changes it, and leaves its name in @account.
          account() {
            [[ $3 =~ ^[A-Za-z0-9+/=]+$ ]] || { echo "the password of $1 is missing" >&2 && exit 1; }
            echo "SET @account = CONCAT(QUOTE(FROM_BASE64('$(encode "$1")')), '@', QUOTE('$2'));"
            echo "SET @password = CONCAT(' IDENTIFIED BY PASSWORD ', QUOTE(PASSWORD(FROM_BASE64('$3'))));"
            echo "EXECUTE IMMEDIATE CONCAT('CREATE USER IF NOT EXISTS ', @account, @password);"
            echo "EXECUTE IMMEDIATE CONCAT('ALTER USER ', @account, @password);"
          }

          administrator() {
            account "$@"
            echo "EXECUTE IMMEDIATE CONCAT('GRANT ALL ON *.* TO ', @account, ' WITH GRANT OPTION');"
          }

          # accounts BASE64_ROOT_PASSWORD BASE64_APP_PASSWORD: it needs no old password, and can be repeated.
          accounts() {
            administrator root localhost "$1"
            administrator root % "$1"
            account "$APP_USER" % "$2"
            echo "SET @name = CONCAT('\`', REPLACE(FROM_BASE64('$(encode "$DATABASE")'), '\`', '\`\`'), '\`');"
            echo "EXECUTE IMMEDIATE CONCAT('CREATE DATABASE IF NOT EXISTS ', @name);"
            # In a grant, _ would match any character.
            echo "EXECUTE IMMEDIATE CONCAT('GRANT ALL ON ', REPLACE(@name, '_', '\\\\_'), '.* TO ', @account);"
          }

        set-passwords: |
          # Reads the passwords of root and of the application's user, each a line of base64.
          set -euo pipefail
          source /scripts/accounts
          read -r root
          read -r app
          { session; accounts "$root" "$app"; } | mariadb --defaults-file=/run/mysqld/admin.cnf

        start: |
          set -euo pipefail
          source /scripts/accounts
          volume=/var/lib/mysql run=/run/mysqld
          data=$volume/data
          options=(--defaults-file=/config/my.cnf --skip-name-resolve)
          server=(mariadbd "${options[@]}" --datadir="$data" --socket="$run/mysqld.sock" --pid-file="$run/mysqld.pid"
            --init-file="$run/init.sql")
          die() { echo "$*" >&2 && exit 1; }
          # As process 1, the shell would ignore the signal. All that precedes the server can be cut short.
          trap 'exit 143' TERM

          [[ -w $volume ]] || die "user $(id -u) cannot write to the data volume; set chownVolumes"
          series=$(mariadbd --no-defaults --version | sed -E 's/.* Ver ([0-9]+\.[0-9]+).*/\1/')
          record_series() { echo "$series" >"$volume/series.new" && sync "$volume/series.new" && mv "$volume/series.new" "$volume/series"; }

          # The data directory gets its name only once it is whole, and nothing here removes one with a file in it.
          rmdir "$data" 2>/dev/null || true
          if [[ ! -e $data ]]; then
            [[ ! -e $volume/mysql ]] || die "the volume has a database at its top level; move that into data/"
            rm -rf "$volume/initializing"
            mariadb-install-db "${options[@]}" --datadir="$volume/initializing" --skip-test-db \
              --auth-root-authentication-method=socket --auth-root-socket-user=root >/tmp/install.log 2>&1 ||
              die "$(cat /tmp/install.log)"
            record_series
            sync -f "$volume/initializing"
            mv "$volume/initializing" "$data"
          fi

          # The server runs init.sql before it lets anyone in. The account davit is for this pod alone, and has a new
          # password at each start. It comes last, so the readiness probe passes only if all before it did.
          admin=$(head -c 24 /dev/urandom | base64)
          (
            umask 077
            printf '[client]\nuser=davit\npassword="%s"\nsocket=%s\n' "$admin" "$run/mysqld.sock" >"$run/admin.cnf"
            {
              session
              accounts "$(encode "$ROOT_PASSWORD")" "$(encode "$APP_PASSWORD")"
              administrator davit localhost "$(encode "$admin")"
            } >"$run/init.sql"
          )
          unset ROOT_PASSWORD APP_PASSWORD

          written_by=$(cat "$volume/series" 2>/dev/null || echo 0)
          if [[ $written_by != "$series" ]]; then
            [[ $(printf '%s\n' "$written_by" "$series" | sort -V | tail -n 1) == "$series" ]] ||
              die "the data is MariaDB $written_by's, and $series cannot read it; go back to the newer image"
            # On a socket of its own, so that the pod is not ready meanwhile.
            aside=(--defaults-file="$run/admin.cnf" --socket="$run/upgrade.sock")
            "${server[@]}" --skip-networking --socket="$run/upgrade.sock" &
            until mariadb-admin "${aside[@]}" ping &>/dev/null; do
              kill -0 $! 2>/dev/null || die "the server did not start for its upgrade"
              sleep 0.5
            done
            mariadb-upgrade "${aside[@]}" --force --silent
            kill $!
            wait $!
            record_series
          fi
          exec "${server[@]}" --port=3306
    templates/server.yaml: |
      {{- if not (regexMatch "^[a-z][a-z0-9-]{0,51}$" .Name) }}
      {{- fail "the name of a Mysql must start with a letter, have no dot, and have at most 52 characters" }}
      {{- end }}
      # Not a claim template: Kubernetes would replace a lost claim with an empty one, where Davit stalls.
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: {{ .Name }}-data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Params.storageClass }}
        storageClassName: {{ toJson . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Params.storage.size | quote }}}
      ---
      apiVersion: v1
      kind: Service
      metadata:
        name: {{ .Name | quote }}
      spec:
        selector:
          {{- include "selector" . | nindent 4 }}
        ports: [{name: mysql, port: 3306, targetPort: mysql}]
      ---
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: {{ .Name | quote }}
      spec:
        replicas: 1
        serviceName: {{ .Name | quote }}
        selector:
          matchLabels:
            {{- include "selector" . | nindent 6 }}
        template:
          metadata:
            labels:
              {{- include "selector" . | nindent 8 }}
            {{- with .Params.podAnnotations }}
            annotations: {{ toJson . }}
            {{- end }}
          spec:
            terminationGracePeriodSeconds: 300
            {{- include "pod" . | nindent 6 }}
            {{- include "chown" . | nindent 6 }}
            containers:
              - name: server
                {{- include "container" . | nindent 10 }}
                command: [bash, /scripts/start]
                env:
                  - {name: DATABASE, value: {{ toJson .Params.database }}}
                  - {name: APP_USER, value: {{ toJson .Params.user }}}
                  # Variables, not files: they are read when the container starts, while a mounted Secret lags.
                  - name: APP_PASSWORD
                    valueFrom: {secretKeyRef: {name: {{ .Name }}-credentials, key: password}}
                  - name: ROOT_PASSWORD
                    valueFrom: {secretKeyRef: {name: {{ .Name }}-credentials, key: root-password}}
                ports: [{name: mysql, containerPort: 3306}]
                # There is no liveness probe, which could only cut a long crash recovery short.
                readinessProbe:
                  exec:
                    command: [mariadb, --defaults-file=/run/mysqld/admin.cnf, --execute=DO 1]
                  periodSeconds: 3
                  timeoutSeconds: 5
                  failureThreshold: 5
                resources: {{ toJson .Params.resources }}
                volumeMounts:
                  - {name: volume, mountPath: /var/lib/mysql}
                  - {name: config, mountPath: /config}
                  - {name: scripts, mountPath: /scripts}
                  - {name: run, mountPath: /run/mysqld}
                  - {name: tmp, mountPath: /tmp}
            volumes:
              - {name: volume, persistentVolumeClaim: {claimName: {{ .Name }}-data}}
              - {name: config, configMap: {name: {{ .Name }}-config}}
              - {name: scripts, configMap: {name: {{ .Name }}-server-scripts}}
              - {name: run, emptyDir: {medium: Memory}}
              - {name: tmp, emptyDir: {}}
  operator: mysql
  version: 1.0.0
