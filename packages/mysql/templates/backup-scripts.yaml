apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-backup-scripts
data:
  # Each store defines the same functions, for the backup $FILE:
  #   store_open, store_prepare   before anything else, and before writing
  #   store_stage                 takes it from stdin. It is not listed until store_commit
  #   store_read_staged, store_discard
  #   store_has, store_read
  #   store_list                  prints the names, newest first
  #   store_trim                  removes all but $FILE and the newest, $KEEP in all
  store-volume: |
    staged=/backups/.$FILE.partial
    store_open() { :; }
    store_prepare() { rm -f /backups/.*.partial; }
    store_stage() { cat >"$staged" && sync "$staged"; }
    store_read_staged() { cat "$staged"; }
    store_discard() { rm -f "$staged"; }
    store_commit() { mv "$staged" "/backups/$FILE" && sync /backups; }

    store_has() { [[ -f /backups/$FILE ]]; }
    store_read() { cat "/backups/$FILE"; }
    # Names start with the time. Files with other names are not ours to remove.
    store_list() { find /backups -maxdepth 1 -type f -name '[0-9]*T[0-9]*Z-*.sql.gz' | sed 's|.*/||' | sort -r; }
    store_trim() {
      local kept=1 name
      store_list | while read -r name; do
        [[ $name == "$FILE" ]] || ((++kept <= KEEP)) || rm "/backups/$name" || exit
      done
    }

  store-server: |
    # The server asks for no login and lists no repositories, so knowing this path is the right to use it.
    secret=$(printf '%s/%s' "$OWNER" "$RESTIC_PASSWORD" | sha256sum | cut -c-64)
    path=/${OWNER/\//.}/$secret
    address=${STORE_URL#http://}
    export RESTIC_REPOSITORY=rest:$STORE_URL$path

    # Its errors quote the path. With no cache, all that is read back comes from the server.
    restic() {
      { /tools/restic --quiet --no-cache --compression=off "$@" 2>&1 >&3 | sed "s/$secret/***/g" >&2; } 3>&1
    }

    # request METHOD FILE: prints the server's answer about a file of the repository. "Not found" is no failure.
    request() (
      exec 3<>"/dev/tcp/${address/://}" || exit
      printf '%s %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n' "$1" "$path/$2" "$address" >&3
      read -rt 60 _ status _ <&3 && [[ $status == 200 || $status == 404 ]] && cat <&3
    )
    # files FOLDER: an answer that was cut short must not pass for an empty list.
    files() {
      local answer
      answer=$(request GET "$1/") && [[ $answer == *]* || $answer == *null* || $answer == *'Not Found'* ]] || return
      grep -oE '"[0-9a-f]{64}"' <<<"$answer" | tr -d '"' || true
    }
    remove_all() { files "$1" | while read -r id; do request DELETE "$1/$id" >/dev/null || exit; done; }

    store_open() {
      local deadline=$((SECONDS + 120))
      until snapshots=$(files snapshots 2>/dev/null); do
        ((SECONDS < deadline)) || die "the backup server at $STORE_URL does not answer, and nothing was changed"
        sleep 1
      done
    }

    # An instance has one run at a time, and no other writes here. So a lock is that of a Job that was killed.
    store_prepare() {
      local locks indexes
      locks=$(files locks) && indexes=$(files index) && remove_all locks || return
      if [[ -z $snapshots$indexes ]]; then
        # It holds nothing. restic would refuse what a first use that was cut short has left.
        request DELETE config >/dev/null && remove_all keys && restic init >/dev/null
      elif [[ $locks ]]; then
        store_discard
      fi
    }

    # A backup is a snapshot of one file, and its tag says whether it has been read back. Reading takes no lock.
    store_stage() { restic backup --stdin --stdin-filename="$FILE" --tag="staged,$FILE"; }
    store_read_staged() { restic dump --no-lock --tag="staged,$FILE" latest "/$FILE"; }
    store_discard() { restic forget --tag=staged --unsafe-allow-remove-all && restic prune; } >/dev/null
    store_commit() { restic tag --tag="staged,$FILE" --set="whole,$FILE" >/dev/null; }

    store_has() {
      local names
      names=$(store_list) || die "the backups cannot be listed, and nothing was changed"
      grep -qxF "$FILE" <<<"$names"
    }
    store_read() { restic dump --no-lock --tag="whole,$FILE" latest "/$FILE"; }
    store_list() {
      [[ $snapshots ]] || return 0
      restic snapshots --no-lock --tag=whole --json | { grep -o '"paths":\["/[^"]*' || true; } | sed 's|.*/||' | sort -r
    }
    store_trim() {
      restic forget --tag=whole --group-by= --keep-last="$KEEP" --keep-tag="$FILE" >/dev/null && store_discard
    }

  common: |
    set -euo pipefail
    export LC_ALL=C
    source "/scripts/store-$STORE"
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
        gzip | store_stage
    }

    await_server
    store_open
    interruptible store_prepare || die "the $STORE cannot take a backup, and none was added or removed"
    trap 'store_discard 2>/dev/null || true' EXIT
    interruptible dump || die "the dump failed, and no backup was added or removed"
    interruptible is_whole store_read_staged || die "the dump is incomplete, and no backup was added or removed"
    interruptible store_commit || die "the dump could not be given its name, and no backup was removed"
    trap - EXIT

    # Only now, with a good backup in hand. That one stays whatever the clock says.
    interruptible store_trim || die "wrote $FILE, but could not remove older backups"
    echo "wrote $FILE"

  restore: |
    source /scripts/common
    load() { store_read | gzip -dc | sql --binary-mode --skip-print-query-on-error --init-command='SET lock_wait_timeout = 300'; }

    store_open
    if ! store_has; then
      newest=$(store_list | sed -n 1,3p | xargs)
      die "there is no backup $FILE, and nothing was changed; the newest are: ${newest:-none}"
    fi
    interruptible is_whole store_read || die "the backup $FILE is damaged, and nothing was changed"
    await_server

    # A row can be twice as long in a dump as it was in the statement that wrote it.
    limit=$(sql --execute='SELECT @@global.max_allowed_packet')
    trap 'sql --execute="SET GLOBAL max_allowed_packet = $limit"' EXIT
    sql --execute='SET GLOBAL max_allowed_packet = 1073741824'
    interruptible load || die "the restore of $FILE stopped part of the way; remove the cause, and restore again"
    echo "restored $FILE"
