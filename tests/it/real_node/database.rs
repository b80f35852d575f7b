//! packages/mysql through its life, on an image of Debian's MariaDB.

mod backup_server;

use crate::support::node::{Site, debs, fetched};
use crate::support::*;

const IMAGE: &str = "lab.invalid/mariadb:1";
const RESTIC: &str = "lab.invalid/restic:1";
const ROWS: &str = "1\tit's\n2\tÆØÅ\n";

struct Database {
    site: Site,
    /// Every password that it has had, and its other secrets.
    passwords: Vec<String>,
}

#[test]
fn a_database_keeps_its_rows_and_its_secrets() {
    let Some(mut files) = debs("mariadb") else { return };
    let Some(restic) = fetched("restic/bin/restic") else { return };
    let Some(rest_server) = fetched("rest-server/rest-server") else { return };
    let Some(site) = Site::new("mysql") else { return };
    files.push("bash".into());
    site.image(IMAGE, &files);
    site.image(RESTIC, &[restic, rest_server, "curl".into()]);
    site.kubectl(&["apply", "-f", RELEASED_MYSQL]).ok();
    site.until("operator", "mysql", |operator| operator.holds("Ready").is_some());
    // Clients come from another pod, through the Service.
    site.kubectl(&["run", "client", "--image", IMAGE]).ok();
    let mut db = Database { site, passwords: Vec::new() };

    let instance = db.create();
    let outputs = &instance["status"]["outputs"];
    assert_eq!(
        (outputs.text(&["endpoint"]), outputs.text(&["secretName"])),
        ("db.mysql.svc:3306", "db-credentials")
    );
    db.site.until("pod", "client", |pod| pod.holds("Ready").is_some());
    db.sql("CREATE TABLE notes (id INT, note TEXT); INSERT INTO notes VALUES (1, 'it''s'), (2, 'ÆØÅ')");
    let server = db.server();

    let released = db.back_up("released", "Succeeded").text(&["outputs", "file"]).to_owned();
    db.upgrade();
    let (neighbour, [ours, theirs]) = backup_server::serves_two_instances(&mut db, &released);

    db.in_volume("db-backups", &format!("rm {released}"));
    db.change(json!({"backup": {"store": "volume"}}));
    let (file, their_key) = std::thread::scope(|scope| {
        let leaving = scope.spawn(|| neighbour.meets_faults_and_is_deleted(&theirs));
        let file = db.backups_are_whole_or_absent();
        db.passwords_rotate();
        (file, leaving.join().unwrap())
    });
    db.a_rotation_that_fails_can_be_finished();
    db.a_backup_restores(&file);
    db.change(json!({"backup": {"schedule": "* * * * *"}}));
    db.a_user_chooses_the_password();
    assert_eq!(db.server(), server, "nothing so far restarts it");

    db.options_are_checked_and_take_effect();
    db.the_schedule_backs_up();
    db.assert_no_leak();
    db.data_outlives_the_instance();
    db.assert_no_leak();
    db.a_first_start_that_was_cut_short_starts_over();

    db.a_saved_key_recovers(&their_key, &theirs);
    // Its own backup has outlived the neighbour, and its key the rotations and the instance.
    db.restore("ours", &ours, "Succeeded");
    db.assert_rows();
}

/// Runs a command in the directory, on the node, that is this claim's volume.
fn in_volume(site: &Site, claim: &str, script: &str) -> String {
    let volume = site.get("pv", site.get("pvc", claim).text(&["spec", "volumeName"]));
    let path = volume.text(&["spec", "hostPath", "path"]);
    assert!(path.starts_with("/tmp/hostpath_pv/"), "{volume:#}");
    site.exec(&["env", "-C", path, "sh", "-c", script]).ok()
}

impl Database {
    fn make(&self, kind: &str, name: &str, spec: Value) {
        self.site.apply(&json!({"apiVersion": "mysql.davit.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}));
    }

    #[track_caller]
    fn holds(&self, condition: &str) -> Value {
        self.site.until("mysql", "db", |db| {
            db.holds(condition).is_some_and(|c| c["observedGeneration"] == db.generation())
        })
    }

    fn create(&mut self) -> Value {
        self.make("Mysql", "db", json!({"image": IMAGE, "database": "my_shop", "backup": {"keep": 2}}));
        let instance = self.holds("Ready");
        self.note_passwords();
        instance
    }

    /// From the released version to this one.
    fn upgrade(&self) {
        let (image, restic) = (format!("image={RESTIC}"), format!("resticImage={RESTIC}"));
        self.site.davit(&["install", "mysql", "--skip-instance", "-p", &image, "-p", &restic, "--wait"]).ok();
        self.site.davit(&["upgrade", "mysql", "--instance", "db", "--wait"]).ok();
        self.site.davit(&["upgrade", "mysql", "--skip-instance", "--wait"]).ok();
    }

    fn edit(&self, spec: Value) {
        self.site
            .kubectl(&["patch", "mysql", "db", "--type=merge", "-p", &json!({"spec": spec}).to_string()])
            .ok();
    }

    #[track_caller]
    fn change(&self, spec: Value) {
        self.edit(spec);
        self.holds("Ready");
    }

    fn credential(&self, key: &str) -> String {
        self.secret("db-credentials", key)
    }

    fn secret(&self, name: &str, key: &str) -> String {
        let template = format!("-o=go-template={{{{ index .data {key:?} | base64decode }}}}");
        self.site.kubectl(&["get", "secret", name, &template]).ok()
    }

    /// The application's and root's.
    fn note_passwords(&mut self) -> [String; 2] {
        let passwords = ["password", "root-password"].map(|key| self.credential(key));
        self.passwords.extend(passwords.clone());
        passwords
    }

    /// Which pod the server is, and how often it has restarted there.
    fn server(&self) -> (String, Value) {
        let pod = self.site.get("pod", "db-0");
        (pod.uid().into(), pod["status"]["containerStatuses"][0]["restartCount"].clone())
    }

    fn login(&self, user: &str, password: &str, statements: &str) -> Ran {
        let script =
            r#"MYSQL_PWD=$2 mariadb -h db -u "$1" --default-character-set=utf8mb4 -BN my_shop -e "$3""#;
        // The Service finds a new pod a moment after it is ready.
        eventually(|| {
            let ran = self
                .site
                .kubectl(&["exec", "client", "--", "sh", "-c", script, "sh", user, password, statements]);
            if ran.stderr.contains("ERROR 200") { Err(ran.stderr) } else { Ok(ran) }
        })
    }

    #[track_caller]
    fn sql(&self, statements: &str) -> String {
        self.login("app", &self.credential("password"), statements).ok()
    }

    #[track_caller]
    fn assert_rows(&self) {
        assert_eq!(self.sql("SELECT * FROM notes ORDER BY id"), ROWS);
    }

    fn in_volume(&self, claim: &str, script: &str) -> String {
        in_volume(&self.site, claim, script)
    }

    fn stored(&self) -> Vec<String> {
        self.in_volume("db-backups", "ls -A").lines().map(Into::into).collect()
    }

    #[track_caller]
    fn back_up(&self, name: &str, state: &str) -> Value {
        self.make("MysqlBackup", name, json!({"instance": "db"}));
        self.site.ended("mysqlbackup", name, state)
    }

    #[track_caller]
    fn restore(&self, name: &str, file: &str, state: &str) -> Value {
        self.start_restore(name, json!({"instance": "db", "file": file}));
        self.site.ended("mysqlrestore", name, state)
    }

    #[track_caller]
    fn start_restore(&self, name: &str, spec: Value) {
        self.make("MysqlRestore", name, spec);
        let waiting =
            self.site.until("mysqlrestore", name, |restore| restore["status"]["approval"].is_string());
        assert_eq!(waiting["status"]["state"], "Pending");
        let approval = format!("davit.dev/approve={}", waiting.text(&["status", "approval"]));
        self.site.kubectl(&["annotate", "mysqlrestore", name, &approval]).ok();
    }

    fn backups_are_whole_or_absent(&self) -> String {
        let old = ["20200101T000000Z-a.sql.gz", "20210101T000000Z-b.sql.gz"];
        self.in_volume("db-backups", &format!("touch {} mine.txt", old.join(" ")));

        // mariadb-dump fails on a view that has lost its table, while the rest of its pipeline succeeds.
        self.sql("CREATE TABLE gone (a INT); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone");
        assert_has(self.back_up("bad", "Failed").text(&["message"]), "the dump failed");
        assert_eq!(self.stored(), [old[0], old[1], "mine.txt"]);

        self.sql("DROP VIEW broken");
        let file = self.back_up("good", "Succeeded").text(&["outputs", "file"]).to_owned();
        assert_eq!(self.stored(), [old[1], &file, "mine.txt"]);
        file
    }

    fn passwords_rotate(&mut self) {
        let old = self.note_passwords();
        self.make("MysqlPasswordRotation", "first", json!({"instance": "db"}));
        self.site.ended("mysqlpasswordrotation", "first", "Succeeded");
        let new = self.note_passwords();
        self.assert_only(&new, &old);
    }

    fn a_rotation_that_fails_can_be_finished(&mut self) {
        let old = self.note_passwords();
        // Without this privilege the script changes root@localhost's password, and fails at its next statement.
        self.login("root", &old[1], "REVOKE GRANT OPTION ON *.* FROM davit@localhost").ok();
        self.make("MysqlPasswordRotation", "second", json!({"instance": "db"}));
        assert_has(self.site.ended("mysqlpasswordrotation", "second", "Failed").text(&["message"]), "denied");
        self.holds("Stalled");
        let new = self.note_passwords();
        assert!(new[0] != old[0] && new[1] != old[1]);

        self.login("root", &old[1], "GRANT USAGE ON *.* TO davit@localhost WITH GRANT OPTION").ok();
        self.site.davit(&["plan", "retry", "--instance", "db", "--wait"]).ok();
        self.holds("Ready");
        assert_eq!(self.note_passwords(), new);
        self.assert_only(&new, &old);
    }

    #[track_caller]
    fn assert_only(&self, new: &[String; 2], old: &[String; 2]) {
        for (user, old, new) in [("app", &old[0], &new[0]), ("root", &old[1], &new[1])] {
            assert_eq!(self.login(user, new, "SELECT COUNT(*) FROM notes").ok(), "2\n");
            self.login(user, old, "DO 1").fails_with("Access denied");
        }
    }

    /// The backup is older than the passwords, which must still work after it.
    fn a_backup_restores(&self, file: &str) {
        let missing = self.restore("missing", "none.sql.gz", "Failed");
        assert_has(missing.text(&["message"]), "there is no backup none.sql.gz");
        // A sound gzip file, with half a dump that would drop the database.
        self.in_volume(
            "db-backups",
            &format!(
                "gzip -dc {file} | sed '/^CREATE DATABASE/q' | gzip >half.sql.gz; chmod a+r half.sql.gz"
            ),
        );
        assert_has(self.restore("half", "half.sql.gz", "Failed").text(&["message"]), "is damaged");
        self.assert_rows();

        self.sql("DROP TABLE notes; CREATE TABLE later (a INT)");
        self.restore("good", file, "Succeeded");
        self.assert_rows();
        assert_eq!(self.sql("SHOW TABLES"), "notes\n");
    }

    fn a_user_chooses_the_password(&mut self) {
        let from = json!([{"name": "password", "secretKeyRef": {"name": "mine", "key": "v"}}]);
        for password in ["chosen-by-the-user", "it's \"$(a)\" \\ `b`; -- #ø😀"] {
            let old = self.credential("password");
            self.site.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mine"}, "stringData": {"v": password}}));
            self.edit(json!({"davit": {"argumentsFrom": from}}));
            eventually(|| {
                let ran = self.login("app", password, "DO 1");
                ran.success.then_some(()).ok_or(ran.stderr)
            });
            self.login("app", &old, "DO 1").fails_with("Access denied");
            assert_eq!(self.note_passwords()[0], password);
        }
        // Back to the generated one.
        self.change(json!({"davit": null}));
        self.note_passwords();
        self.assert_rows();
    }

    fn options_are_checked_and_take_effect(&self) {
        let server = self.server();
        self.edit(json!({"config": {"max_conections": "77"}}));
        let stalled = self.holds("Stalled");
        assert_has(
            stalled.holds("Stalled").unwrap().text(&["message"]),
            "unknown variable 'max_conections=77'",
        );
        assert_eq!(self.server(), server);

        // The data looks like an older release's, so this start upgrades it too.
        self.in_volume("db-data", "echo 10.6 >series");
        let text = "SET @a = \"#\\\\\",\n@b = '$(HOME)'";
        self.change(
            json!({"config": {"max_conections": null, "max_connections": "77", "init_connect": text}}),
        );
        assert_ne!(self.server().0, server.0);
        assert_eq!(self.sql("SELECT @@max_connections, @a, @b"), "77\t#\\\\\t$(HOME)\n");
        assert_ne!(self.in_volume("db-data", "cat series"), "10.6\n");
        self.assert_rows();
    }

    fn the_schedule_backs_up(&self) {
        let scheduled =
            |backup: &Value| backup.name().starts_with("db-backup") && backup.holds("Ready").is_some();
        eventually(|| {
            self.site.list("mysqlbackups").into_iter().find(scheduled).ok_or("no scheduled backup".into())
        });
        self.change(json!({"backup": {"schedule": null}}));
        eventually(|| self.site.list("planschedules").pop().map_or(Ok(()), |left| Err(format!("{left:#}"))));
        assert!(self.stored().iter().any(|file| file.contains("Z-db-backup")), "{:?}", self.stored());
    }

    fn data_outlives_the_instance(&mut self) {
        let (passwords, claim) = (self.note_passwords(), self.site.get("pvc", "db-data"));
        self.site.kubectl(&["delete", "mysql", "db", "--timeout=120s"]).ok();
        self.site.kubectl(&["wait", "--for=delete", "pod/db-0", "--timeout=120s"]).ok();
        assert_eq!(self.site.list("statefulsets"), [Value::Null; 0]);
        assert_eq!(self.note_passwords(), passwords);

        self.create();
        assert_eq!(self.site.get("pvc", "db-data").uid(), claim.uid());
        assert_eq!(self.note_passwords(), passwords);
        self.assert_rows();
    }

    fn a_first_start_that_was_cut_short_starts_over(&self) {
        self.in_volume("db-data", "mv data initializing && rm -r initializing/mysql");
        self.site.kubectl(&["delete", "pod", "db-0", "--grace-period=1"]).ok();
        self.site.until("pod", "db-0", |pod| pod.holds("Ready").is_some());
        assert_eq!(self.sql("SHOW TABLES"), "");
        assert_eq!(self.in_volume("db-data", "ls"), "data\nseries\n");
    }

    fn assert_no_leak(&self) {
        // One has characters that JSON would escape, so its plain end stands for it.
        let passwords: Vec<_> =
            self.passwords.iter().filter_map(|password| password.rsplit('\\').next()).collect();
        let kinds = "mysql,mysqlbackup,mysqlrestore,mysqlpasswordrotation,pods,jobs,statefulsets,configmaps";
        self.site.assert_hides(kinds, &passwords);
        let log = self.site.kubectl(&["logs", "db-0", "-c", "server"]).ok();
        assert!(!passwords.iter().any(|password| log.contains(password)), "{log}");
    }
}
