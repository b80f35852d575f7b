//! What the tests of packages/mysql on real pods cannot show, as their volumes do not grow and must be handed over
//! by root. Each has a control plane of its own, since the corpus has an operator of the same name.

use crate::support::*;

struct Cluster(Lab);

impl Cluster {
    fn new(name: &str) -> Self {
        let lab = Lab::apart(name);
        lab.start_for(&["mysql"]);
        Self(lab)
    }

    fn davit(&self, line: &str) -> Ran {
        self.0.davit(&line.split(' ').collect::<Vec<_>>())
    }

    fn kubectl(&self, line: &str) -> Ran {
        self.0.kubectl(&line.split(' ').collect::<Vec<_>>())
    }

    #[track_caller]
    fn get(&self, object: &str) -> Value {
        self.kubectl(&format!("get {object} -o json")).json()
    }

    #[track_caller]
    fn until(&self, object: &str, test: impl Fn(&Value) -> bool) {
        eventually(|| {
            let got = self.kubectl(&format!("get {object} -o json"));
            serde_json::from_str(&got.stdout).ok().filter(&test).ok_or(got.stdout + &got.stderr)
        });
    }

    #[track_caller]
    fn back_up(&self, instance: &str) -> String {
        let backup = self.davit(&format!("run backup --instance {instance} -o json")).json();
        backup.text(&["status", "outputs", "file"]).into()
    }

    fn restore(&self, instance: &str, file: &str) -> Ran {
        self.davit(&format!("run restore --instance {instance} -p file={file} --approve"))
    }

    /// The claim that a Job mounts.
    fn claim_of(&self, job: &str) -> Option<String> {
        let job = self.get(&format!("job/{job}"));
        let mut volumes = job.items(&["spec", "template", "spec", "volumes"]).iter();
        volumes.find_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str()).map(Into::into)
    }
}

#[test]
fn volumes_grow_in_restricted_namespaces() {
    let cluster = Cluster::new("mysql-restricted");
    let davit = |line: &str| cluster.davit(line);
    let get = |object: &str| cluster.get(object);
    cluster.kubectl("label namespace mysql-restricted pod-security.kubernetes.io/enforce=restricted").ok();

    davit("install mysql --instance 1st").fails_with("must start with a letter");
    let placed = "-p chownVolumes=false -p scheduling.tolerations=[{operator:\tExists}] -p scheduling.nodeSelector.a=no";
    davit(&format!("install mysql --skip-instance -p namespace=010 {placed} --wait")).ok();
    assert_eq!(get("namespace/010").label("pod-security.kubernetes.io/enforce"), Some("restricted"));
    davit(&format!("install mysql --instance db {placed} -p podAnnotations.b=\"\nc: --wait")).ok();
    let pod = get("pod/db-0");
    assert_eq!(pod.annotation("b"), Some("\"\nc:"));
    for pod in [&pod, &get("pods -n 010")["items"][0]] {
        assert_eq!(pod["spec"]["nodeSelector"], json!({"a": "no"}));
        assert_eq!(pod["spec"]["tolerations"], json!([{"operator": "Exists"}]));
    }
    assert!(cluster.back_up("db").ends_with("_server.sql.gz"));
    assert_has(&get("job/db-backup").to_string(), "http://restic.010.svc:8000");
    cluster.restore("db", "none.sql.gz").fails_with("the instance has no backup volume");

    davit("update --operator mysql -p size=200Gi --wait").ok();
    assert_eq!(get("pvc/restic -n 010")["spec"]["resources"]["requests"]["storage"], "200Gi");
    davit("update --instance db -p backup.store=volume --wait").ok();
    davit("update --instance db -p storage.size=20Gi -p backup.size=30Gi -p backup.keep=3 --wait").ok();
    assert_eq!(get("pvc/db-backups")["spec"]["resources"]["requests"]["storage"], "30Gi");
    cluster.until("mysql/db", |db| db["status"]["outputs"]["capacity"] == "20Gi");
    let file = cluster.back_up("db");
    assert_eq!(cluster.claim_of("db-backup").unwrap(), "db-backups");

    for (argument, refusal) in [
        ("database=other", "immutable"),
        ("storageClass=fast", "immutable"),
        ("config.skip-grant-tables=", "is set by the package"),
        ("config.a\nb=1", "is not the name of a server option"),
        ("backupKey=guessable", "backupKey"),
    ] {
        davit(&format!("update --instance db -p {argument}")).fails_with(refusal);
    }
    cluster.restore("db", "../data.sql.gz").fails_with("file");
    cluster.restore("db", "a_server.sql.gz -p from=../db").fails_with("from");
    cluster
        .restore("db", &format!("{file} -p from=team/db"))
        .fails_with("only for backups on the backup server");
    assert_eq!(get("pod/db-0").uid(), pod.uid());
}

#[test]
fn an_upgraded_instance_keeps_its_volume_and_falls_back_on_it() {
    let cluster = Cluster::new("mysql-upgraded");
    let davit = |line: &str| cluster.davit(line);
    cluster.0.kubectl(&["apply", "-f", RELEASED_MYSQL]).ok();
    let old =
        json!({"apiVersion": "mysql.davit.dev/v1", "kind": "Mysql", "metadata": {"name": "old"}, "spec": {}});
    eventually(|| Some(cluster.0.apply(&old.to_string())).filter(|ran| ran.success).ok_or("no CRD".into()));
    cluster.until("mysql/old", |old| old.holds("Ready").is_some());
    let standing = || ["pod/old-0", "pvc/old-backups"].map(|object| cluster.get(object).uid().to_owned());
    let (before, released) = (standing(), cluster.back_up("old"));

    davit("install mysql --instance new -p backup.store=server --wait").ok();
    davit("upgrade mysql --instance old --wait").ok();
    let remote = cluster.back_up("old");
    assert_eq!(cluster.claim_of("old-backup"), None);
    for (file, claim) in [(&released, Some("old-backups")), (&remote, None)] {
        cluster.restore("old", file).ok();
        assert_eq!(cluster.claim_of("old-restore").as_deref(), claim);
    }

    let runs = || cluster.get("planexecutions -l davit.dev/instance=old").items(&["items"]).len();
    let count = runs();
    davit("update --operator mysql -p backupServer=false --wait").ok();
    eventually(|| (runs() > count).then_some(()).ok_or("no run for the new output".into()));
    assert_eq!(
        cluster.kubectl("get deployments,pvc -n mysql-backups -o name").ok(),
        "persistentvolumeclaim/restic\n"
    );
    cluster.back_up("old");
    assert_eq!(cluster.claim_of("old-backup").unwrap(), "old-backups");
    cluster.restore("old", &remote).fails_with("has turned the backup server off");
    davit("run backup --instance new").fails_with("has turned the backup server off");
    assert_eq!(standing(), before);
    assert_eq!(cluster.get("statefulset/old").generation(), 1);

    // Once the server is its store again, it can do without the claim.
    let count = runs();
    davit("update --operator mysql -p backupServer=true --wait").ok();
    eventually(|| (runs() > count).then_some(()).ok_or("no run for the new output".into()));
    cluster.restore("old", &remote).ok();
    cluster.back_up("old");
    cluster.kubectl("delete pvc old-backups --timeout=60s").ok();
    davit("update --instance old -p backup.keep=2 --wait").ok();
    cluster.kubectl("get pvc old-backups").fails_with("not found");
}
