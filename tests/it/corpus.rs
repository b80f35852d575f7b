//! KUDO's own packages, unchanged, and the template cases that Go answered.

use davit_template::{Budget, Environment, Functions, Template};

use crate::support::*;

fn reaches_ready(name: &str) -> Option<Lab> {
    let package = shared(&format!("corpus/packages/{name}"))?;
    let lab = Lab::new(name);
    lab.davit(&["install", package.to_str().unwrap(), "--instance", "demo", "--wait"]).ok();
    lab.ready("demo");
    assert_eq!(lab.history("demo"), ["deploy"]);
    Some(lab)
}

#[test]
fn elastic() {
    reaches_ready("elastic");
}

#[test]
fn first_operator() {
    let Some(lab) = reaches_ready("first-operator") else { return };
    // Its Deployment has one fixed name, so a namespace has room for one instance at a time.
    lab.put("second", json!({"replicas": 5}));
    lab.stalled("second", "Deployment/nginx-deployment: it belongs to FirstOperator first-operator/demo");
    assert_eq!(lab.get("Deployment", "nginx-deployment")["spec"]["replicas"], 2);
    lab.davit(&["uninstall", "--instance", "demo", "--wait"]).ok();
    lab.ready("second");
}

#[test]
fn flink() {
    reaches_ready("flink");
}

#[test]
fn kafka() {
    let Some(lab) = reaches_ready("kafka") else { return };
    let pods = || lab.list("Pod", "demo-kafka-").iter().map(|pod| pod.uid().to_owned()).collect::<Vec<_>>();
    let before = pods();
    lab.davit(&["update", "--instance", "demo", "-p", "MIRROR_MAKER_ENABLED=true", "--wait"]).ok();
    assert_eq!((lab.history("demo"), pods()), (vec!["deploy".into(), "mirrormaker".into()], before.clone()));
    lab.davit(&["update", "--instance", "demo", "-p", "LOG_RETENTION_HOURS=24", "--wait"]).ok();
    assert!(
        pods().iter().all(|pod| !before.contains(pod)),
        "a change of server.properties rolls the brokers"
    );
}

#[test]
fn mysql() {
    let Some(lab) = reaches_ready("mysql") else { return };
    lab.davit(&["update", "--instance", "demo", "-p", "BACKUP_FILE=monday.sql", "--wait"]).ok();
    assert_eq!(lab.history("demo"), ["deploy", "backup"]);
    assert_has(
        &lab.davit(&["uninstall", "--instance", "demo", "--wait"]).stderr,
        "PersistentVolumeClaim/demo-pv",
    );
    assert!(!lab.get("PersistentVolumeClaim", "demo-pv").is_terminating());
}

#[test]
fn redis() {
    reaches_ready("redis");
}

#[test]
fn spark() {
    let Some(lab) = reaches_ready("spark") else { return };
    lab.event("PlanWarning", "does not know the field spec.template.metadata.initializers");
    assert!(
        lab.get("CustomResourceDefinition", "sparkapplications.sparkoperator.k8s.io")
            .holds("Established")
            .is_some()
    );
    // Client-side apply copies the object into an annotation, which the uncompressed package would not fit.
    let package = shared("corpus/packages/spark").unwrap();
    lab.apply(&offline(&["package", "manifest", package.to_str().unwrap()]).ok()).ok();
    lab.put("second", json!({}));
    lab.ready("second");
}

#[test]
fn zookeeper() {
    let Some(package) = shared("corpus/packages/zookeeper") else { return };
    let lab = Lab::new("zookeeper");
    lab.davit(&["install", package.to_str().unwrap(), "--skip-instance"]).ok();
    let manifest =
        "apiVersion: zookeeper.davit.dev/v1\nkind: Zookeeper\nmetadata: {name: zk}\nspec: {nodeCount: 3}\n";
    lab.apply(manifest).ok();
    assert_has(&lab.kubectl(&["explain", "zookeeper.spec"]).ok(), "Number of nodes spun up for Zookeeper");
    lab.kubectl(&["wait", "--for=condition=Ready", "zookeeper/zk", "--timeout=150s"]).ok();
    let table = lab
        .kubectl(&["get", "zookeepers,planexecutions"])
        .ok()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert_has(&table, "NAME VERSION READY PLAN AGE zookeeper.zookeeper.davit.dev/zk 0.3.3 True deploy");
    assert_has(&table, "zk deploy 0.3.3 Succeeded");
    assert_has(
        &lab.davit(&["plan", "status", "--instance", "zk"]).ok(),
        "plan deploy of zk (new instance): Succeeded",
    );
    lab.apply(&manifest.replace("nodeCount", "nodeCont")).fails_with("unknown field \"spec.nodeCont\"");

    // The package forbids a change with a plan that never ends. Taking the change back must end it.
    lab.apply(&manifest.replace("3}", "3, diskSize: 9Gi}")).ok();
    lab.waiting("zk", "the Dummy task not-allowed never finishes");
    lab.apply(manifest).ok();
    lab.ready("zk");
    assert_eq!(lab.history("zk"), ["deploy", "not-allowed Superseded"]);
}

/// Go ran these with the functions that both sets have.
#[test]
fn the_davit_functions_conform_to_go() {
    let Some(file) = shared("corpus/conformance/templates.json") else { return };
    let suite: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let data = davit_template::Value::from_json(&suite["data"]);
    let environment = Environment { now: jiff::Timestamp::UNIX_EPOCH, seed: [0; 32] };
    assert!(!suite.items(&["cases"]).is_empty());
    for case in suite.items(&["cases"]) {
        let expected = match (case.text(&["name"]), case["error"].as_str()) {
            // This set compares a float with an integer.
            ("eqfloat", _) => Ok("true".to_owned()),
            // Go's errors start `template: t:LINE`.
            (_, Some(error)) => Err(error.split(':').nth(2).unwrap().parse::<usize>().unwrap()),
            _ => Ok(case.text(&["output"]).to_owned()),
        };
        let result = Template::parse("t", case.text(&["template"]), Functions::Davit)
            .and_then(|template| template.render(&data, &environment, &mut Budget::default()));
        assert_eq!(
            result.map(|output| output.text).map_err(|error| error.line),
            expected,
            "{}",
            case["name"]
        );
    }
}
