//! Volumes that grow or go missing, and other immutable fields.

use crate::support::*;

fn database(lab: &Lab) -> Package {
    let consumer = "envFrom: [{configMapRef: {name: '{{ .Name }}-config'}}]";
    let set = stateful_set("db", "{{ .Params.size }}", consumer) + "  serviceName: {{ .Params.service }}\n";
    lab.package("1.0.0")
        .typed()
        .parameter("name: size, type: quantity, default: 1Gi")
        .parameter("name: service, default: one")
        .parameter("name: colour, default: red")
        .template("config", &config_map("config", "{{ .Params.colour }}"))
        .template("set", &set)
        .plan("deploy", &["config", "set"])
}

fn pods(lab: &Lab) -> Vec<String> {
    lab.list("Pod", "a-db").iter().map(|pod| pod.uid().to_owned()).collect()
}

#[test]
fn a_larger_template_expands_the_claims_and_touches_no_pod() {
    let lab = Lab::new("growing");
    lab.install(&database(&lab));
    lab.put("a", json!({}));
    lab.ready("a");
    // The pod template gets annotations that the package does not set: Davit's stamp, and kubectl's.
    lab.put("a", json!({"colour": "blue"}));
    lab.ready("a");
    lab.kubectl(&["rollout", "restart", "statefulset/a-db"]).ok();
    lab.kubectl(&["rollout", "status", "statefulset/a-db"]).ok();
    lab.sync("a");
    lab.ready("a");
    let (before, set) = (pods(&lab), lab.get("StatefulSet", "a-db"));

    for size in ["2Gi", "3Gi"] {
        lab.put("a", json!({"colour": "blue", "size": size}));
        lab.ready("a");
        for claim in ["data-a-db-0", "data-a-db-1"] {
            assert_eq!(
                lab.get("PersistentVolumeClaim", claim)["spec"]["resources"]["requests"]["storage"],
                size
            );
        }
    }
    lab.mark("instance", "a", "trigger", "deploy@1");
    eventually(|| (lab.history("a") == ["deploy"; 5]).then_some(()).ok_or(format!("{:?}", lab.history("a"))));
    let grown = lab.get("StatefulSet", "a-db");
    assert_eq!(grown["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"], "3Gi");
    assert!(grown.uid() != set.uid() && grown["spec"]["template"] == set["spec"]["template"]);
    assert_eq!(pods(&lab), before);

    lab.put("a", json!({"colour": "blue", "size": "1Gi"}));
    lab.stalled(
        "a",
        "spec.volumeClaimTemplates[data].spec.resources.requests.storage (a volume cannot shrink)",
    );
    lab.put("a", json!({"colour": "blue", "size": "4Gi", "service": "two"}));
    lab.stalled("a", "spec.serviceName cannot be changed");
    assert_eq!((lab.get("StatefulSet", "a-db").uid(), pods(&lab)), (grown.uid(), before));

    lab.put("a", json!({"colour": "blue", "size": "3Gi", "davit": {"deletionPolicy": "Delete"}}));
    lab.ready("a");
    lab.delete("instance", "a");
    lab.gone("instance", "a");
    assert!(lab.list("PersistentVolumeClaim", "").is_empty());
}

#[test]
fn a_claim_that_cannot_grow_stalls_before_the_stateful_set_is_touched() {
    let lab = Lab::new("rigid");
    let class =
        "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: rigid}, provisioner: none}";
    lab.apply(class).ok();
    for n in 0..2 {
        let volume = format!(
            "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: rigid-{n}}}, spec: {{storageClassName: rigid, \
             accessModes: [ReadWriteOnce], capacity: {{storage: 1Gi}}, hostPath: {{path: /none}}}}}}"
        );
        lab.apply(&volume).ok();
    }
    let set = stateful_set("db", "{{ .Params.size }}", "")
        .replace("{accessModes", "{storageClassName: rigid, accessModes");
    lab.install(&database(&lab).template("rigid", &set).plan("deploy", &["rigid"]));
    lab.put("a", json!({}));
    lab.ready("a");
    for claim in ["data-a-db-0", "data-a-db-1"] {
        lab.until("PersistentVolumeClaim", claim, |claim| claim["status"]["phase"] == "Bound");
    }
    let set = lab.get("StatefulSet", "a-db");
    lab.put("a", json!({"size": "2Gi"}));
    lab.stalled("a", "PersistentVolumeClaim/data-a-db-0");
    lab.put("a", json!({}));
    lab.ready("a");
    assert_eq!(lab.get("StatefulSet", "a-db").uid(), set.uid());
}

#[test]
fn an_immutable_field_stalls_by_name_unless_the_package_opts_in() {
    let lab = Lab::new("fixed-field");
    let labelled = |suffix: &str, parameter: &str| {
        deployment(suffix, "ok", "", "")
            .replace("{app: ", &format!("{{tier: {{{{ .Params.{parameter} }}}}, app: "))
    };
    let package = lab
        .package("1.0.0")
        .parameter("name: FIXED, default: a")
        .parameter("name: LOOSE, default: a")
        .template("fixed", &labelled("fixed", "FIXED"))
        .template("loose", &annotated(&labelled("loose", "LOOSE"), "davit.dev/on-immutable: recreate"));
    lab.install(&package.plan("deploy", &["fixed", "loose"]));
    lab.put("a", json!({}));
    lab.ready("a");
    let [fixed, loose] = ["a-fixed", "a-loose"].map(|name| lab.get("Deployment", name));
    lab.put("a", json!({"fixed": "b"}));
    lab.stalled("a", "spec.selector");
    // An object that has another fault too is not deleted for nothing.
    lab.put("a", json!({"loose": "not/a/label"}));
    lab.stalled("a", "Deployment/a-loose");
    assert_eq!(lab.get("Deployment", "a-loose").uid(), loose.uid());
    lab.put("a", json!({"loose": "b"}));
    lab.ready("a");
    assert_eq!(lab.get("Deployment", "a-fixed").uid(), fixed.uid());
    assert_eq!(lab.get("Deployment", "a-loose")["spec"]["selector"]["matchLabels"]["tier"], "b");
}

#[test]
fn a_lost_claim_of_a_stateful_set_stalls_until_someone_accepts_it() {
    let lab = Lab::new("lost-claim");
    lab.install(&database(&lab));
    lab.put("a", json!({}));
    lab.ready("a");
    lab.delete("PersistentVolumeClaim", "data-a-db-1");
    lab.stalled("a", "PersistentVolumeClaim/data-a-db-1 holds data and is being deleted");
    lab.delete("Pod", "a-db-1");
    lab.stalled("a", "PersistentVolumeClaim/data-a-db-1 held data");
    lab.mark("instance", "a", "recreate", "PersistentVolumeClaim/data-a-db-1@1");
    lab.ready("a");
}

#[test]
fn claims_outlive_a_set_that_would_take_them_and_are_watched_while_it_rests() {
    let lab = Lab::new("sparing");
    let set = stateful_set("db", "1Gi", "").replace("replicas: 2", "replicas: {{ .Params.count }}")
        + "  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}\n";
    let package = database(&lab).parameter("name: count, type: integer, default: 3").template("fickle", &set);
    lab.install(&package.plan("deploy", &["fickle"]));
    for count in [3, 0] {
        lab.put("a", json!({"count": count}));
        lab.ready("a");
    }
    lab.delete("PersistentVolumeClaim", "data-a-db-2");
    lab.stalled("a", "PersistentVolumeClaim/data-a-db-2 held data and is missing");
    lab.delete("instance", "a");
    lab.gone("instance", "a");
    for name in ["data-a-db-0", "data-a-db-1"] {
        let claim = lab.get("PersistentVolumeClaim", name);
        assert!(!claim.is_terminating() && claim.items(&["metadata", "ownerReferences"]).is_empty());
    }
}

#[test]
fn expanding_by_hand_fails_no_plan_and_restarts_no_pod() {
    let lab = Lab::new("by-hand");
    lab.install(&database(&lab).template("data", &claim("data")).plan("deploy", &["config+data", "set"]));
    lab.put("a", json!({}));
    lab.ready("a");
    lab.patch(
        "PersistentVolumeClaim",
        "a-data",
        json!({"spec": {"resources": {"requests": {"storage": "5Gi"}}}}),
    );
    lab.until("PersistentVolumeClaim", "a-data", |claim| claim["status"]["capacity"]["storage"] == "5Gi");
    lab.kubectl(&["rollout", "restart", "statefulset/a-db"]).ok();
    lab.kubectl(&["rollout", "status", "statefulset/a-db"]).ok();
    lab.put("a", json!({"colour": "blue"}));
    lab.ready("a");

    let (before, set) = (pods(&lab), lab.get("StatefulSet", "a-db"));
    lab.kubectl(&["delete", "--cascade=orphan", "--wait=false", "statefulset/a-db"]).ok();
    lab.until("StatefulSet", "a-db", |new| new.uid() != set.uid() && new["status"]["readyReplicas"] == 2);
    lab.davit(&["plan", "trigger", "--instance", "a", "--name", "deploy", "--wait"]).ok();
    assert_eq!(lab.get("StatefulSet", "a-db")["spec"]["template"], set["spec"]["template"]);
    assert_eq!(pods(&lab), before);
}
