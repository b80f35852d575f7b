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
