//! Deleting an instance.

use crate::support::*;

fn database(lab: &Lab) -> Package {
    let claims = "  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]\n";
    lab.package("1.0.0")
        .parameter("name: MODE, default: hold")
        .template("db", &(deployment("db", "", "", "").replace("Deployment", "StatefulSet") + claims))
        .template("farewell", &job("farewell", "{{ .Params.MODE }}"))
        .plan("deploy", &["db"])
        .plan("cleanup", &["farewell"])
}

fn deployed(name: &str, spec: Value) -> Lab {
    let lab = Lab::new(name);
    lab.install(&database(&lab));
    lab.put("x", spec);
    lab.ready("x");
    lab
}

#[test]
fn foreground_deletion_still_runs_cleanup_while_the_application_stands() {
    let lab = deployed("foreground", json!({}));
    lab.kubectl(&["delete", "foreground", "x", "--cascade=foreground", "--wait=false"]).ok();
    // The garbage collector has had its turn once it lifts its own finalizer.
    lab.until("instance", "x", |instance| !instance.has_finalizer("foregroundDeletion"));
    lab.waiting("x", "plan cleanup, step main/farewell");
    assert!(!lab.get("StatefulSet", "x-db").is_terminating());
    assert_eq!(lab.history("x"), ["deploy", "cleanup Running"]);

    lab.release("x-farewell");
    lab.gone("instance", "x");
    for kind in ["StatefulSet", "Job", "Pod", "PlanExecution"] {
        assert_eq!(lab.list(kind, ""), [] as [Value; 0]);
    }
    assert!(!lab.get("PersistentVolumeClaim", "data-x-db-0").is_terminating());
}

#[test]
fn a_failed_cleanup_holds_the_instance_until_an_edit_or_a_skip() {
    let lab = deployed("bad-cleanup", json!({"mode": "fail"}));
    lab.put("y", json!({"mode": "fail"}));
    lab.ready("y");
    for name in ["x", "y"] {
        lab.davit(&["uninstall", "--instance", name, "--wait"]).fails_with("plan cleanup failed");
        assert!(!lab.get("StatefulSet", &format!("{name}-db")).is_terminating());
    }
    lab.put("x", json!({"mode": "ok"}));
    lab.kubectl(&["annotate", "badcleanup", "y", "davit.dev/skip-cleanup=true"]).ok();
    lab.gone("instance", "x");
    lab.gone("instance", "y");
    assert_eq!(lab.list("StatefulSet", ""), [] as [Value; 0]);
}

#[test]
fn the_deletion_policy_says_what_stays() {
    let lab = deployed("policies", json!({"mode": "ok", "davit": {"deletionPolicy": "Delete"}}));
    lab.put("x-db", json!({"mode": "fail", "davit": {"deletionPolicy": "Orphan"}}));
    lab.ready("x-db");
    for name in ["x", "x-db"] {
        lab.davit(&["uninstall", "--instance", name, "--wait"]).ok();
    }
    let names = |kind| lab.list(kind, "").iter().map(|object| object.name().to_owned()).collect::<Vec<_>>();
    assert_eq!(names("StatefulSet"), ["x-db-db"]);
    assert_eq!(names("PersistentVolumeClaim"), ["data-x-db-db-0"]);
}

#[test]
fn a_namespace_can_be_deleted_under_an_instance() {
    let lab = deployed("doomed", json!({}));
    lab.kubectl(&["delete", "namespace", "doomed", "--wait=false"]).ok();
    lab.gone("instance", "x");
}

#[test]
fn what_is_not_ours_is_neither_changed_nor_deleted() {
    let lab = Lab::new("not-ours");
    let theirs = |name: &str| {
        let metadata = json!({"name": name, "namespace": "not-ours", "labels": {"davit.dev/managed": "true", "davit.dev/instance": "x"}});
        lab.create(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"v": "theirs"}}),
        )
    };
    let (taken, bystander) = (theirs("x-taken"), theirs("x-bystander"));
    let package = ["taken", "bystander"]
        .iter()
        .fold(lab.package("1.0.0"), |p, name| p.template(name, &config_map(name, "ours")));
    lab.install(&package.plan("deploy", &["no-bystander", "taken"]));
    lab.put("x", json!({}));
    lab.stalled("x", "ConfigMap/x-taken: it exists and Davit did not make it");
    assert_eq!(lab.get("ConfigMap", "x-taken"), taken);
    lab.kubectl(&["delete", "configmap", "x-taken"]).ok();
    lab.ready("x");

    lab.kubectl(&["annotate", "configmap", "x-taken", "davit.dev/owner-"]).ok();
    lab.davit(&["uninstall", "--instance", "x", "--wait"]).ok();
    assert_eq!(lab.get("ConfigMap", "x-bystander"), bystander);
    assert!(lab.find("ConfigMap", "x-taken").is_some());
}
