//! Two instances of one name, in two namespaces, on the one backup server.

use super::{Database, IMAGE, RESTIC, in_volume};
use crate::support::node::Site;
use crate::support::*;

const THEIR_ROWS: &str = "1\ttheirs\n";

/// The start of a script in a tenant's own pod: what the package's README tells a tenant to do.
const AS_TENANT: &str = r#"
    url=http://restic.mysql-backups.svc:8000
    path() { echo "$1.db/$(printf %s "$1/db/$RESTIC_PASSWORD" | sha256sum | cut -c-64)"; }
    own=$(path "$NAMESPACE")
    export RESTIC_REPOSITORY=rest:$url/$own
"#;

pub(super) struct Neighbour {
    db: Database,
    server: Site,
}

/// `db` has just been upgraded, and has the file `released` on its volume. Returns the other instance, and a
/// backup of each.
pub(super) fn serves_two_instances(db: &mut Database, released: &str) -> (Neighbour, [String; 2]) {
    let server = db.site.beside("mysql-backups");
    let mut other = Database { site: db.site.beside("mysql-other"), passwords: Vec::new() };
    other.site.kubectl(&["run", "client", "--image", IMAGE]).ok();
    let policy = json!({"deletionPolicy": "Delete"});
    other.make(
        "Mysql",
        "db",
        json!({"image": IMAGE, "database": "my_shop", "backup": {"keep": 1}, "davit": policy}),
    );
    db.start_tenant();

    db.sql("DELETE FROM notes");
    db.restore("released", released, "Succeeded");
    db.assert_rows();
    other.holds("Ready");
    other.start_tenant();
    assert_eq!(other.site.list("pvc").iter().map(Object::name).collect::<Vec<_>>(), ["db-data"]);
    other.sql("CREATE TABLE notes (id INT, note TEXT); INSERT INTO notes VALUES (1, 'theirs')");

    let [ours, theirs] = both_back_up(db, &other, &server);
    assert_eq!(db.stored(), [released]);
    let before = [&*db, &other].map(|owner| owner.files(&server));
    for (thief, owner, file) in [(&*db, &other, &theirs), (&other, &*db, &ours)] {
        thief.start_restore("named", json!({"instance": "db", "file": file}));
        let from = format!("{}/db", owner.site.name);
        thief.start_restore("from", json!({"instance": "db", "file": file, "from": from}));
        thief.tries_the_server(owner, &server);
    }
    for thief in [&*db, &other] {
        for name in ["named", "from"] {
            let status = thief.site.ended("mysqlrestore", name, "Failed");
            assert_has(status.text(&["message"]), "there is no backup");
        }
    }
    assert_eq!([&*db, &other].map(|owner| owner.files(&server)), before);
    db.assert_rows();
    assert_eq!(other.sql("SELECT * FROM notes"), THEIR_ROWS);

    let log = server.kubectl(&["logs", "deployment/restic", "-c", "server"]).ok();
    assert_has(&log, "mysql-other.db/***");
    for owner in [&mut *db, &mut other] {
        let secrets = [owner.key(), owner.repository().rsplit('/').next().unwrap().into()];
        assert!(!secrets.iter().any(|secret| log.contains(secret)), "{log}");
        owner.passwords.extend(secrets);
    }
    (Neighbour { db: other, server }, [ours, theirs])
}

impl Neighbour {
    /// Returns its key, of which the cluster then has no copy.
    pub(super) fn meets_faults_and_is_deleted(self, file: &str) -> String {
        let Self { db, server } = self;
        db.a_fault_changes_and_shows_nothing(file, &server);
        db.assert_no_leak();
        let (key, pod) = (db.key(), server.list("pods")[0].uid().to_owned());
        db.site.kubectl(&["delete", "mysql", "db", "--timeout=120s"]).ok();
        assert_eq!(db.site.list("secrets"), [Value::Null; 0]);
        assert_eq!(server.list("pods")[0].uid(), pod);
        key
    }
}

/// Each meets trouble first. Returns their newest backups, which are the only ones.
fn both_back_up(db: &Database, other: &Database, server: &Site) -> [String; 2] {
    // A first use that was cut short has left a key and no config.
    other.as_tenant(r#"curl -fsS -d x "$url/$own/keys/$(printf x | sha256sum | cut -c-64)""#).ok();
    other.make("MysqlBackup", "first", json!({"instance": "db"}));
    db.sql("CREATE TABLE gone (a INT); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone");
    assert_has(db.back_up("broken", "Failed").text(&["message"]), "the dump failed");
    assert!(!db.files(server).contains("snapshots/"));
    other.site.ended("mysqlbackup", "first", "Succeeded");

    db.sql("DROP VIEW broken");
    db.make("MysqlBackup", "ours", json!({"instance": "db"}));
    let killed = r#"
        mkfifo /tmp/never
        restic --no-cache backup --stdin <>/tmp/never &
        until curl -fsS "$url/$own/locks/" | grep -q '"'; do kill -0 $! || exit; sleep 0.1; done
        kill -KILL $!
    "#;
    other.as_tenant(killed).ok();
    assert_has(&other.files(server), "locks/");
    other.make("MysqlBackup", "theirs", json!({"instance": "db"}));

    [(db, "ours"), (other, "theirs")].map(|(owner, name)| {
        let file = owner.site.ended("mysqlbackup", name, "Succeeded").text(&["outputs", "file"]).to_owned();
        let snapshots = owner.as_tenant("restic --no-cache --no-lock snapshots --json").json();
        let paths: Vec<_> = snapshots.items(&[]).iter().map(|snapshot| &snapshot["paths"]).collect();
        assert_eq!(paths, [&json!([format!("/{file}")])]);
        assert!(!owner.files(server).contains("locks/"));
        file
    })
}

impl Database {
    fn key(&self) -> String {
        self.secret("db-backup-key", "key")
    }

    fn start_tenant(&self) {
        let key = json!({"secretKeyRef": {"name": "db-backup-key", "key": "key"}});
        let env = json!([{"name": "RESTIC_PASSWORD", "valueFrom": key}, {"name": "NAMESPACE", "value": self.site.name}]);
        let spec = json!({"containers": [{"name": "tenant", "image": RESTIC, "env": env}]});
        self.site
            .apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tenant"}, "spec": spec}));
    }

    fn as_tenant(&self, script: &str) -> Ran {
        self.site.until("pod", "tenant", |pod| pod.holds("Ready").is_some());
        self.site.kubectl(&["exec", "tenant", "--", "sh", "-c", &format!("{AS_TENANT}{script}")])
    }

    /// Where it is on the server's volume.
    fn repository(&self) -> String {
        format!("repositories/{}", self.as_tenant("echo $own").ok().trim())
    }

    /// Each file of its repository, with a checksum.
    fn files(&self, server: &Site) -> String {
        let script = format!("cd {} && find . -type f -exec cksum {{}} + | sort", self.repository());
        in_volume(server, "restic", &script)
    }

    /// Reads, overwrites and deletes at each path that can be guessed, with all that this tenant knows.
    fn tries_the_server(&self, owner: &Database, server: &Site) {
        let script = r#"
            for guess in "" "$them" "$them/db" "$them.db" "$them.db/${own#*/}" "$(path "$them")" "$them.db/*" \
              .. %2e%2e ../.. "$own/../.." "$own/../../$them.db" "$own%2f..%2f..%2f$them.db" data repositories; do
              base=$url${guess:+/$guess}
              send="--next -sS --path-as-is"
              curl -sSL --path-as-is -w ' %{http_code}\n' "$base/{,metrics,config,data/,index/,keys/,locks/,snapshots/}" \
                $send -X DELETE "$base/config" $send -d junk "$base/config" $send -X DELETE "$base/config"
            done
            curl -fsS "$url/$own/snapshots/"
        "#;
        let them = &owner.site.name;
        let answers = self.as_tenant(&format!("set -e; them={them}\n{script}")).ok();
        assert_has(&answers, " 404");
        // Its own snapshot is all that any answer names.
        let named: Vec<_> =
            answers.split(|c: char| !c.is_ascii_hexdigit()).filter(|word| word.len() == 64).collect();
        assert_eq!(named.len(), 1, "{answers}");
        assert_has(&self.files(server), named[0]);
        assert!(!answers.contains(".db"), "{answers}");

        let restic = |path: &str| {
            self.as_tenant(&format!("restic --no-cache --no-lock -r rest:$url/{path} snapshots"))
        };
        restic(&format!("$(path {them})")).fails_with("repository does not exist");
        // Even a path that has leaked gives nothing to read.
        restic(owner.repository().trim_start_matches("repositories/")).fails_with("wrong password");
    }

    fn a_fault_changes_and_shows_nothing(&self, file: &str, server: &Site) {
        let in_repository =
            |script: &str| in_volume(server, "restic", &format!("cd {} && {script}", self.repository()));
        in_repository(r#"cp -a data sound && for pack in data/*/*; do printf damaged 1<>"$pack"; done"#);
        assert_has(self.restore("damaged", file, "Failed").text(&["message"]), "is damaged");
        in_repository("rm -r data && mv sound data");

        // restic then quotes the path. And the repository must not be taken for a new one.
        in_repository("mv config aside");
        assert_has(self.back_up("lost", "Failed").text(&["message"]), "mysql-other.db/***");
        in_repository("test ! -e config && mv aside config");
        assert_eq!(self.sql("SELECT * FROM notes"), THEIR_ROWS);
    }

    pub(super) fn a_saved_key_recovers(&self, key: &str, file: &str) {
        let own = self.key();
        self.site.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "saved"}, "stringData": {"key": key}}));
        let from = json!([{"name": "backupKey", "secretKeyRef": {"name": "saved", "key": "key"}}]);
        self.change(json!({"davit": {"argumentsFrom": from}}));
        self.start_restore("saved", json!({"instance": "db", "file": file, "from": "mysql-other/db"}));
        self.site.ended("mysqlrestore", "saved", "Succeeded");
        assert_eq!(self.sql("SELECT * FROM notes"), THEIR_ROWS);
        self.change(json!({"davit": {"argumentsFrom": null}}));
        assert_eq!(self.key(), own);
    }
}
