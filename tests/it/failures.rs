//! What becomes of a plan that fails, takes too long, or must not be stopped.

use crate::support::*;

fn application(lab: &Lab, version: &str) -> Package {
    lab.package(version)
        .typed()
        .parameter("name: mode, default: ok")
        .parameter("name: colour, default: red")
        .template(
            "config",
            &config_map("config", "{{ .OperatorVersion }} {{ .Params.colour }} {{ .Params.mode }}"),
        )
        .template("job", &job("job", "{{ .Params.mode }}"))
        .template("last", &config_map("last", "{{ .Params.colour }}"))
        .plan("deploy", &["config", "job", "last"])
}

fn value(lab: &Lab, name: &str) -> String {
    lab.get("ConfigMap", name).text(&["data", "v"]).into()
}

#[test]
fn a_step_times_out_is_retried_and_then_runs_the_failure_plan() {
    let lab = Lab::new("timeout");
    let report = config_map(
        "report",
        "{{ .Failure.Plan }} {{ .Failure.Step }} {{ .Failure.Message | contains `timed out` }}",
    );
    let package = application(&lab, "1.0.0")
        .step("deploy", 1, "timeout: 3s, retry: {limit: 2, backoff: 100ms}")
        .template("report", &report)
        .plan("diagnose", &["report"])
        .with("plans: {deploy: {onFailure: diagnose}}");
    lab.install(&package);
    lab.put("a", json!({"mode": "hold"}));
    lab.stalled("a", "timed out after 3s");
    lab.stalled("a", "(after 3 attempts)");
    assert_eq!(lab.history("a"), ["deploy Failed", "diagnose"]);
    assert_eq!(value(&lab, "a-report"), "deploy job true");
    lab.event("StepRetried", "attempt 2 of 3 failed, and the next follows in 200ms");
    assert!(lab.find("Job", "a-job").is_none() && lab.find("ConfigMap", "a-last").is_none());
}

#[test]
fn a_retried_step_gets_a_new_job_and_can_succeed() {
    let lab = Lab::new("retried");
    lab.install(&application(&lab, "1.0.0").step("deploy", 1, "retry: {limit: 1, backoff: 100ms}"));
    lab.put("a", json!({"mode": "hold"}));
    let first = lab.until("Job", "a-job", |job| job["status"]["active"] == 1);
    lab.kubectl(&["annotate", "--overwrite", "pods", "-l", "app=a-job", "sandbox.davit.dev/simulate=fail"])
        .ok();
    lab.until("Job", "a-job", |job| job.uid() != first.uid() && job["status"]["active"] == 1);
    lab.release("a-job");
    lab.ready("a");
    assert_eq!(lab.history("a"), ["deploy"]);
    assert_eq!((lab.applies("jobs/a-job"), lab.applies("configmaps/a-config")), (2, 1));
}

#[test]
fn a_cancelled_plan_stays_so_until_a_retry_goes_on_from_its_step() {
    let lab = Lab::new("cancelled");
    lab.install(&application(&lab, "1.0.0"));
    lab.put("a", json!({"mode": "hold"}));
    lab.waiting("a", "0 of 1 completed");
    lab.mark("instance", "a", "cancel", "a.cancelled.1@1");
    lab.stalled("a", "plan deploy was cancelled");
    assert!(lab.find("Job", "a-job").is_none());

    lab.mark("instance", "a", "retry", "a.cancelled.1@1");
    lab.until("Job", "a-job", |job| job["status"]["active"] == 1);
    lab.release("a-job");
    lab.ready("a");
    assert_eq!(lab.history("a"), ["deploy Cancelled", "deploy"]);
    assert_eq!(lab.applies("configmaps/a-config"), 1);

    // A new instance from the same manifest is not cancelled by its predecessor's annotations.
    let mut manifest = lab.manifest("a", json!({}));
    manifest.annotate("davit.dev/cancel", "a.cancelled.1@1");
    lab.delete("instance", "a");
    lab.gone("instance", "a");
    lab.create(&manifest);
    lab.ready("a");
}

#[test]
fn an_uninterruptible_step_ends_before_an_edit_or_a_deletion_takes_over() {
    let lab = Lab::new("unbroken");
    lab.install(&application(&lab, "1.0.0").step("deploy", 1, "uninterruptible: true"));
    lab.put("a", json!({"mode": "hold"}));
    lab.until("Job", "a-job", |job| job["status"]["active"] == 1);
    lab.put("a", json!({"mode": "hold", "colour": "blue"}));
    lab.waiting("a", "stops after this uninterruptible step, as the spec changed");
    assert_eq!(value(&lab, "a-config"), "1.0.0 red hold");
    let first = lab.get("Job", "a-job");
    lab.release("a-job");
    lab.until("Job", "a-job", |job| job.uid() != first.uid() && job["status"]["active"] == 1);
    assert_eq!(lab.history("a"), ["deploy Superseded", "deploy Running"]);
    assert!(lab.find("ConfigMap", "a-last").is_none());

    lab.delete("instance", "a");
    lab.waiting("a", "as the instance is being deleted");
    lab.release("a-job");
    lab.gone("instance", "a");
}

#[test]
fn steps_can_be_conditional_or_wait_for_an_approval_of_their_inputs() {
    let lab = Lab::new("gates");
    let package = application(&lab, "1.0.0")
        .template(
            "before",
            &config_map("before", "{{ .Previous.OperatorVersion }} {{ .Previous.Params.colour }}"),
        )
        .plan("deploy", &["config", "before", "last"])
        .step("deploy", 1, "when: 'previous != null && previous.params.colour != params.colour'")
        .step("deploy", 2, "when: params.colour != 'red', approval: Repaint?");
    lab.install(&package);
    lab.put("a", json!({}));
    lab.ready("a");
    assert_eq!(
        lab.runs("a")[0].status.steps().map(|step| step.skipped).collect::<Vec<_>>(),
        [false, true, true]
    );

    let token = || lab.runs("a").last().unwrap().status.approvals().next().unwrap().to_owned();
    lab.put("a", json!({"colour": "blue"}));
    lab.waiting("a", "Repaint?");
    let stale = token();
    lab.put("a", json!({"colour": "green"}));
    lab.mark("instance", "a", "approve", &stale);
    lab.waiting("a", "Repaint?");
    assert!(token() != stale && lab.find("ConfigMap", "a-last").is_none());
    lab.mark("instance", "a", "approve", &token());
    lab.ready("a");
    assert_eq!((value(&lab, "a-before"), value(&lab, "a-last")), ("1.0.0 red".into(), "green".into()));
}

#[test]
fn a_failed_change_goes_back_to_the_last_good_inputs_without_touching_the_spec() {
    let lab = Lab::new("returning");
    let back = "plans: {deploy: {autoRollback: true}}";
    lab.install(&application(&lab, "1.0.0").with(back));
    let undo = config_map("undo", "{{ .OperatorVersion }} to {{ .TargetVersion }}");
    lab.install(
        &application(&lab, "2.0.0").template("undo", &undo).plan("rollback", &["undo", "no-undo"]).with(back),
    );
    lab.put("a", json!({"colour": "blue"}));
    lab.ready("a");

    let bad = json!({"colour": "green", "mode": "fail", "davit": {"version": "2.0.0"}});
    lab.put("a", bad.clone());
    let stalled = lab.stalled("a", "the last inputs that worked stand again");
    assert_eq!((&stalled["spec"], stalled.text(&["status", "version"])), (&bad, "1.0.0"));
    assert_eq!(lab.history("a"), ["deploy", "deploy Failed", "rollback", "deploy"]);
    assert_eq!(value(&lab, "a-config"), "1.0.0 blue ok");
    // What stands is still looked after.
    lab.delete("ConfigMap", "a-last");
    lab.event("DriftRepaired", "ConfigMap/a-last");

    lab.mark("instance", "a", "retry", "a.returning.2@1");
    eventually(|| (lab.history("a").len() == 7).then_some(()).ok_or(format!("{:?}", lab.history("a"))));
    lab.put("a", json!({"colour": "green", "davit": {"version": "2.0.0"}}));
    lab.ready("a");
    assert_eq!(value(&lab, "a-config"), "2.0.0 green ok");
}

#[test]
fn a_version_can_forbid_going_back() {
    let lab = Lab::new("one-way");
    lab.install(&application(&lab, "1.0.0"));
    lab.install(
        &application(&lab, "2.0.0").with("{allowRollback: false, plans: {deploy: {autoRollback: true}}}"),
    );
    lab.put("a", json!({}));
    lab.ready("a");
    lab.put("a", json!({"mode": "fail", "davit": {"version": "2.0.0"}}));
    lab.stalled("a", "plan deploy failed");
    lab.put("a", json!({"davit": {"version": "1.0.0"}}));
    lab.stalled("a", "one-way 2.0.0 does not allow going back");
    assert_eq!(lab.history("a"), ["deploy", "deploy Failed"]);
    lab.put("a", json!({"davit": {"version": "2.0.0"}}));
    lab.ready("a");
}
