//! Which plan runs, and how it goes through its steps.

use davit_api::run::State;

use crate::support::*;

fn marker(package: Package, plans: &[&str]) -> Package {
    let package = package.template("mark", &config_map("{{ .PlanName }}", "{{ .OperatorVersion }}"));
    plans.iter().fold(package, |package, plan| package.plan(plan, &["mark"]))
}

#[test]
fn changed_arguments_run_each_trigger_in_turn_and_then_update() {
    let lab = Lab::new("triggers");
    let declared = ["name: PLAIN", "name: A, trigger: one", "name: B, trigger: two", "name: C, trigger: one"];
    let package = declared
        .iter()
        .fold(lab.package("1.0.0"), |package, p| package.parameter(&format!("{p}, default: 0")));
    lab.install(&marker(package, &["deploy", "update", "one", "two"]));
    // Neither spelling a default out nor quoting a number changes what templates see.
    for spec in [
        json!({}),
        json!({"a": 0}),
        json!({"plain": 1, "a": 1, "b": 1, "c": 1}),
        json!({"plain": "1", "a": 1, "c": 1}),
    ] {
        lab.put("x", spec);
        lab.ready("x");
    }
    assert_eq!(lab.history("x"), ["deploy", "one", "two", "update", "two"]);
    assert_eq!(lab.runs("x")[1].spec.cause.to_string(), "A, C changed");
    lab.event("PlanStarted", "plan one started: A, C changed");
    lab.event("PlanFinished", "plan update succeeded");
}

#[test]
fn a_change_of_version_runs_upgrade_and_going_back_runs_rollback_first() {
    let lab = Lab::new("versions");
    let version = |number, default| {
        lab.package(number).parameter(&format!("name: FILE, default: {default}, trigger: restore"))
    };
    lab.install(&marker(version("1.0.0", "old"), &["deploy", "restore"]));
    lab.install(&marker(version("1.10.0", "new"), &["deploy", "update", "upgrade", "rollback", "restore"]));
    for number in ["1.0.0", "1.10.0", "1.0.0"] {
        lab.put("x", json!({"davit": {"version": number}}));
        assert_eq!(lab.ready("x")["status"]["version"], number);
    }
    // A default that differs by version is no edit, so `restore` never ran.
    assert_eq!(lab.history("x"), ["deploy", "upgrade", "rollback", "deploy"]);
    assert_eq!(lab.runs("x")[1].spec.inputs.previous.as_ref().unwrap().version, "1.0.0");
}

#[test]
fn only_the_word_serial_waits() {
    let lab = Lab::new("strategies");
    let step = |name: &str| json!({"name": name, "tasks": [name]});
    let plans = json!({"deploy": {"phases": [
        {"name": "serial", "strategy": "serial", "steps": [step("held"), step("after")]},
        {"name": "parallel", "steps": [step("held2"), step("beside")]},
    ]}});
    let package =
        lab.package("1.0.0").template("held", &job("one", "hold")).template("held2", &job("two", "hold"));
    let package =
        package.template("after", &config_map("after", "")).template("beside", &config_map("beside", ""));
    lab.install(&package.key("plans", plans));
    lab.put("x", json!({}));
    lab.waiting("x", "step serial/held: Job/x-one: 0 of 1 completed; step parallel/held2: Job/x-two");
    let states: Vec<_> =
        lab.runs("x")[0].status.phases.iter().flat_map(|p| &p.steps).map(|s| s.progress.state).collect();
    assert_eq!(states, [State::Running, State::Pending, State::Running, State::Succeeded]);
    assert!(lab.find("ConfigMap", "x-after").is_none() && lab.find("ConfigMap", "x-beside").is_some());
    lab.release("x-one");
    lab.until("ConfigMap", "x-after", |_| true);
    lab.release("x-two");
    lab.ready("x");
}

#[test]
fn a_toggle_applies_and_deletes_but_keeps_data() {
    let lab = Lab::new("toggles");
    let claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n\
                 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";
    let package = lab.package("1.0.0").parameter("name: EXTRA, type: boolean, default: true");
    let package = package.template("extra", &format!("{}---\n{claim}", config_map("extra", "")));
    let toggle = json!({"parameter": "EXTRA", "resources": ["extra.yaml"]});
    lab.install(
        &package
            .task("toggle", "Toggle", toggle)
            .task("nothing", "Dummy", json!({"done": true}))
            .plan("deploy", &["toggle", "nothing"]),
    );
    let mut claims = Vec::new();
    for on in [true, false, true] {
        lab.put("x", json!({"extra": on}));
        lab.ready("x");
        assert_eq!(lab.find("ConfigMap", "x-extra").is_some(), on);
        claims.push(lab.get("PersistentVolumeClaim", "data").uid().to_owned());
    }
    assert!(claims.iter().all(|uid| *uid == claims[0]));

    // Data that has gone is not made anew until someone says so.
    lab.kubectl(&["delete", "pvc", "data"]).ok();
    lab.davit(&["plan", "trigger", "--instance", "x", "--name", "deploy"]).ok();
    lab.stalled("x", "plan deploy, step main/toggle: PersistentVolumeClaim/data held data and is missing");
    lab.kubectl(&["annotate", "toggles", "x", "davit.dev/recreate=PersistentVolumeClaim/data@1"]).ok();
    lab.ready("x");
}

#[test]
fn a_second_run_gets_a_fresh_job_and_a_failed_one_waits_for_a_retry() {
    let lab = Lab::new("jobs");
    let package = lab.package("1.0.0").parameter("name: MODE, default: ok");
    lab.install(&package.template("work", &job("work", "{{ .Params.MODE }}")).plan("deploy", &["work"]));
    let trigger = || lab.davit(&["plan", "trigger", "--instance", "x", "--name", "deploy", "--wait"]);
    let mut jobs = std::collections::HashSet::new();
    let mut fresh = || assert!(jobs.insert(lab.get("Job", "x-work").uid().to_owned()));
    lab.put("x", json!({}));
    lab.ready("x");
    fresh();
    trigger().ok();
    fresh();
    lab.put("x", json!({"mode": "fail"}));
    lab.stalled("x", "Job/x-work: failed: Job has reached the specified backoff limit");
    fresh();
    trigger().fails_with("plan deploy failed");
    fresh();
    // The inputs of the last success are not enough: the failed run has left its own.
    lab.put("x", json!({}));
    lab.ready("x");
    fresh();
    assert_eq!(lab.history("x"), ["deploy", "deploy", "deploy Failed", "deploy Failed", "deploy"]);
}

#[test]
fn a_requested_plan_runs_once_per_token_and_an_edit_waits_for_it() {
    let lab = Lab::new("requests");
    let package = marker(lab.package("1.0.0").parameter("name: A, default: 0"), &["deploy"]);
    lab.install(&package.template("backup", &job("backup", "hold")).plan("backup", &["backup"]));
    let request = |text: &str| {
        lab.kubectl(&["annotate", "requests", "x", "--overwrite", &format!("davit.dev/trigger={text}")]).ok()
    };
    lab.put("x", json!({}));
    lab.ready("x");
    request("backup@1");
    assert!(
        lab.waiting("x", "plan backup").holds("Ready").is_some(),
        "a backup does not make a database unready"
    );
    lab.put("x", json!({"a": 1}));
    lab.waiting("x", "plan deploy is next");
    lab.release("x-backup");
    lab.ready("x");

    request("bakcup@2");
    lab.stalled("x", "has no plan \"bakcup\"");
    request("backup@1");
    lab.ready("x");
    request("backup@3");
    lab.waiting("x", "plan backup");
    assert_eq!(lab.history("x"), ["deploy", "backup", "deploy", "backup Running"]);
    lab.kubectl(&["delete", "planexecution", "x.requests.4"]).ok();
    lab.until("instance", "x", |instance| instance.holds("Reconciling").is_none());
    assert_eq!(lab.history("x"), ["deploy", "backup", "deploy"]);
}

#[test]
fn an_immutable_parameter_keeps_its_first_value() {
    let lab = Lab::new("immutable");
    let version = |number, disk| {
        let package = lab.package(number).parameter(&format!("name: DISK, default: {disk}, immutable: true"));
        let package = package.parameter("name: ZONE, type: string, default: a, immutable: true");
        package.template("disk", &config_map("disk", "{{ .Params.DISK }}")).plan("deploy", &["disk"])
    };
    lab.install(&version("1.0.0", "1Gi"));
    lab.install(&version("2.0.0", "2Gi"));
    lab.put("x", json!({"zone": "b"}));
    lab.ready("x");
    lab.davit(&["update", "--instance", "x", "-p", "DISK=5Gi"])
        .fails_with("parameter DISK (spec.disk) is immutable");
    lab.put("x", json!({"zone": "c"}));
    lab.stalled("x", "parameter ZONE (spec.zone) is immutable");
    lab.put("x", json!({"zone": "b", "disk": "5Gi"}));
    lab.stalled("x", "parameter DISK (spec.disk) is immutable; set it back to \"1Gi\"");
    lab.put("x", json!({}));
    lab.stalled("x", "parameter ZONE (spec.zone) is immutable; set it back to \"b\"");
    lab.put("x", json!({"zone": "b", "davit": {"version": "2.0.0"}}));
    lab.ready("x");
    assert_eq!(lab.get("ConfigMap", "x-disk")["data"]["v"], "1Gi");
    assert_eq!(lab.history("x"), ["deploy", "deploy"]);
}

#[test]
fn a_paused_instance_runs_nothing() {
    let lab = Lab::new("paused");
    lab.install(&marker(lab.package("1.0.0"), &["deploy"]));
    lab.put("x", json!({"davit": {"paused": true}}));
    lab.waiting("x", "spec.davit.paused");
    assert!(lab.history("x").is_empty());
    lab.put("x", json!({}));
    lab.ready("x");
}

#[test]
fn an_immutable_argument_that_failed_the_first_deploy_can_be_corrected() {
    let lab = Lab::new("first-try");
    let package = lab.package("1.0.0").parameter("name: ID, type: string, immutable: true");
    // The server rounds this default when it stores a run, which must not look like an edit.
    let package =
        package.parameter("name: BIG, type: map, immutable: true, default: {k: 12345678901234567890}");
    lab.install(&package.template("c", &config_map("{{ .Params.ID }}", "")).plan("deploy", &["c"]));
    lab.put("x", json!({"id": "BAD"}));
    lab.stalled("x", "is invalid");
    lab.davit(&["update", "--instance", "x", "-p", "ID=good", "--wait"]).ok();
    assert_eq!(lab.history("x"), ["deploy Failed", "deploy"]);
}
