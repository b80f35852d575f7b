//! The command line, from install to uninstall.

use crate::support::*;

fn application(lab: &Lab, version: &str) -> Package {
    let package =
        lab.package(version).parameter("name: MODE, default: ok").parameter("name: TAGS, type: map");
    package
        .template("work", &job("work", "{{ .Params.MODE }}"))
        .plan("deploy", &["work"])
        .plan("cleanup", &["no-work"])
}

#[test]
fn an_instance_lives_its_life_by_commands() {
    let lab = Lab::new("life");
    let (old, new) =
        (application(&lab, "1.0.0").parameter("name: OLD, default: 1"), application(&lab, "1.1.0"));
    let installed = lab.davit(&["install", old.path(), "-p", "OLD=2", "-p", "TAGS={a: 1, b: 2}", "--wait"]);
    assert_has(&installed.stderr, "plan deploy of life-instance (new instance)\n");
    assert_has(&installed.stderr, "  main/work Succeeded in ");
    assert!(!installed.stderr.contains('\x1b'));
    assert_eq!(
        installed.ok(),
        "Operator/life created\nOperatorVersion/life-1.0.0 created\nLife/life-instance created\n"
    );
    lab.davit(&["install", old.path()]).fails_with("Life/life-instance already exists");

    let on = |arguments: &[&str]| lab.davit(&[arguments, &["--instance", "life-instance"]].concat());
    assert_has(&on(&["update", "-p", "TAGS={b: 3}", "--wait"]).ok(), "updated; plan deploy is due");
    assert_has(&on(&["update", "-p", "TAGS={b: 3}", "--wait"]).ok(), "unchanged; no plan is due");
    on(&["upgrade", old.path()]).fails_with("1.0.0 is not later");
    on(&["upgrade", new.path(), "-p", "OLD=3"]).fails_with("life 1.1.0 has no parameter OLD");
    assert_eq!(lab.find("OperatorVersion", "life-1.1.0"), None);
    assert_has(&on(&["upgrade", new.path(), "--wait"]).stderr, "spec.old is removed");
    assert_eq!(lab.ready("life-instance")["spec"], json!({"tags": {"b": 3}, "davit": {"version": "1.1.0"}}));

    on(&["plan", "trigger", "--name", "nope"]).fails_with("its plans are cleanup, deploy");
    on(&["plan", "trigger", "--name", "cleanup"]).fails_with("runs only when the instance is deleted");
    let history = on(&["plan", "history"]).ok();
    ["new instance", "TAGS changed", "version changed from 1.0.0"]
        .iter()
        .for_each(|cause| assert_has(&history, cause));
    assert_eq!(on(&["plan", "history", "-o", "json"]).json().items(&[]).len(), 3);
    assert_eq!(on(&["plan", "status", "-o", "json"]).json()["run"]["status"]["state"], "Succeeded");
    assert_has(&lab.davit(&["get", "all"]).ok(), "life-instance.life.3");
    assert_eq!(lab.davit(&["get", "instances", "-o", "json"]).json()["items"][0].name(), "life-instance");

    lab.davit(&["uninstall", "--operator", "life", "--operator-version", "1.0.0", "--wait"]).ok();
    on(&["uninstall", "--wait"]).ok();
    on(&["plan", "status"]).fails_with("there is no instance life-instance in the namespace life");
    lab.davit(&["uninstall", "--operator", "life", "--wait"]).ok();
    assert_eq!(lab.find("Operator", "life"), None);
}

#[test]
fn wait_says_what_it_waits_for_and_ends_when_the_plan_fails() {
    let lab = Lab::idle("waiting");
    let package = application(&lab, "1.0.0");
    let install =
        ["install", package.path(), "--instance", "x", "-p", "MODE=hold", "--wait", "--wait-time", "0"];
    lab.davit(&install).fails_with("is `davit controller` running?");
    lab.start();
    lab.waiting("x", "0 of 1 completed");
    let status = lab.davit(&["plan", "status", "--instance", "x"]).ok();
    assert!(
        status.lines().any(|line| line.contains("└─ work") && line.contains("Job/x-work: 0 of 1 completed")),
        "{status}"
    );
    // Were it to sit out its time, this test would take a day.
    let update = ["update", "--instance", "x", "-p", "MODE=fail", "--wait", "--wait-time", "86400"];
    lab.davit(&update).fails_with("error: plan deploy failed: step main/work: Job/x-work: failed");
    lab.davit(&["update", "--instance", "x", "-p", "MODE=ok", "--wait"]).ok();
}

#[test]
fn version_is_printed() {
    assert_eq!(offline(&["version", "-o", "json"]).json()["version"], env!("CARGO_PKG_VERSION"));
}
