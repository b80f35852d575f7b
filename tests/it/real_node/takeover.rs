//! Pods that KUDO started run on under Davit.

use crate::support::kudo::{Api, Kudo, Until, instance_key, store};
use crate::support::node::Site;
use crate::support::*;

/// Each pod and workload, with all that a restart or a rollout would change.
fn running(site: &Site) -> Vec<Value> {
    let essence = |it: &Value| {
        let containers = it.items(&["status", "containerStatuses"]).iter();
        let containers: Vec<_> =
            containers.map(|c| json!([c["containerID"], c["restartCount"], c["state"]])).collect();
        json!([it["kind"], it.name(), it.uid(), it["spec"], containers])
    };
    site.list("pods,deployments,statefulsets,persistentvolumeclaims").iter().map(essence).collect()
}

fn generations(site: &Site) -> Vec<i64> {
    site.list("deployments,statefulsets").iter().map(Object::generation).collect()
}

#[test]
fn no_pod_restarts_and_a_later_change_removes_what_kudo_had_set() {
    let Some(site) = Site::new("inherited") else { return };
    site.kill();
    let (kudo, name) = (Kudo::new(&site), "inherited");
    let version = kudo.install(store(name).path(), name);
    kudo.deploy(name, "x", &version, json!({"REPLICAS": "2", "DEBUG": "True"}), Until::Complete);
    kudo.install_manager("kudo-system", 0);
    site.kubectl(&["exec", "x-db-0", "--", "sh", "-c", "echo kept >/data/file"]).ok();
    let before = (running(&site), generations(&site));
    assert_eq!(before.0.len(), 4 + 2 + 2);

    site.start();
    site.davit(&["takeover", "kudo", "--apply"]).ok();
    site.until(name, "x", |twin| twin.holds("Ready").is_some());
    assert_eq!((running(&site), generations(&site)), before);
    assert_eq!(site.list("planexecutions"), [Value::Null; 0]);

    let change = |parameters: Value, run: usize| {
        kudo.api.patch(&instance_key(name, "x"), &json!({"spec": {"parameters": parameters}}));
        site.until("planexecution", &format!("x.{name}.{run}"), |run| run["status"]["state"] == "Succeeded");
    };
    change(json!({"NOTE": "second"}), 1);
    assert_eq!(site.get("configmap", "x-note")["data"]["v"], "second");
    assert_eq!(running(&site), before.0);

    change(json!({"DEBUG": "false"}), 2);
    let pods =
        eventually(|| Some(site.list("pods")).filter(|pods| pods.len() == 4).ok_or("old pods remain".into()));
    for pod in pods {
        assert_eq!(pod.annotation("example.com/debug"), None, "{}", pod.name());
        assert_eq!(pod.annotation("kudo.dev/operator-version"), Some("1.0.0"));
        assert_eq!(pod["spec"]["containers"][0].items(&["env"]).len(), 1, "{pod:#}");
    }
    let inside =
        site.kubectl(&["exec", "x-db-0", "--", "sh", "-c", "echo ${DEBUG-unset} $(cat /data/file)"]).ok();
    assert_eq!(inside, "unset kept\n");
}
