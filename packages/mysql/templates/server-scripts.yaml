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
