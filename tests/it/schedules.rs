//! PlanSchedule on a real API server. The calendar itself is tested in the engine.

use davit_api::marks;
use davit_api::schedule::{Cursor, Timing};
use jiff::{SignedDuration, Timestamp};

use crate::support::*;

/// An instance `x` with one operation, which runs a Job and is named after the test.
fn lab(name: &str) -> Lab {
    let lab = Lab::new(name);
    let dump = json!({"parameters": [{"name": "mode", "default": "ok", "enum": ["ok", "fail", "hold"]}]});
    let package = (lab.package("1.0.0").key("apiVersion", json!("davit.dev/v1")))
        .template("config", &config_map("config", "a"))
        .template("work", &job("work", "{{ .Operation.Params.mode }}"))
        .plan("deploy", &["config"])
        .plan(name, &["work"])
        .key("operations", json!({name: dump}));
    lab.davit(&["install", package.path(), "--instance", "x", "--wait"]).ok();
    lab
}

fn manifest(lab: &Lab, name: &str, more: Value) -> Value {
    let mut spec = json!({"instance": "x", "operation": lab.name, "schedule": "@yearly"});
    more.as_object().unwrap().iter().for_each(|(key, value)| spec[key] = value.clone());
    let metadata = json!({"name": name, "namespace": lab.name});
    json!({"apiVersion": "davit.dev/v1", "kind": "PlanSchedule", "metadata": metadata, "spec": spec})
}

/// As if it had last been looked at two years ago.
fn overdue(lab: &Lab, name: &str, more: Value) -> Value {
    let mut schedule = manifest(lab, name, more);
    let timing = Timing { schedule: schedule.text(&["spec", "schedule"]).into(), ..Timing::default() };
    let through = Timestamp::now() - SignedDuration::from_hours(2 * 366 * 24);
    let cursor = Cursor { of: schedule.key().id(), timing, through, fired: None };
    schedule.annotate(marks::CURSOR, json!(cursor).to_string());
    schedule
}

#[test]
fn a_missed_time_runs_once_and_never_again() {
    let lab = lab("cron-missed");
    lab.create(&overdue(&lab, "skipping", json!({"missed": "Skip", "schedule": "0 0 29 2 *"})));
    let long = format!("{}.{}", "a".repeat(60), "b".repeat(60));
    lab.create(&overdue(&lab, &long, json!({})));
    let schedule = lab.until("PlanSchedule", &long, |s| !s["status"]["lastSuccessTime"].is_null());
    let made = lab.listed("operations");
    assert_eq!(
        made.iter().map(Object::name).collect::<Vec<_>>(),
        [schedule.text(&["status", "lastOperation"])]
    );
    assert_has(&lab.davit(&["get", "schedules"]).ok(), schedule.text(&["status", "nextTime"]));

    // A restore, by which time the operation has gone.
    lab.ready("x");
    lab.kill();
    lab.kubectl(&["delete", "planschedule", &long]).ok();
    assert_eq!(lab.listed("operations").len(), 1);
    lab.kubectl(&["delete", made[0].text(&["kind"]), made[0].name()]).ok();
    let mut restored = manifest(&lab, &long, json!({}));
    restored["metadata"]["annotations"] = schedule["metadata"]["annotations"].clone();
    lab.create(&restored);
    lab.start();
    let carried_on = lab.condition("PlanSchedule", &long, "Ready", "");
    assert_eq!(carried_on["status"]["lastTime"], schedule["status"]["lastTime"]);
    lab.condition("PlanSchedule", "skipping", "Ready", "");

    // Once a new controller has got as far as a later schedule, it has written nothing to the others.
    lab.kill();
    let before = lab.writes().len();
    lab.start();
    lab.create(&manifest(&lab, "later", json!({})));
    lab.condition("PlanSchedule", "later", "Ready", "");
    let writes = lab.writes().split_off(before);
    assert!(
        writes.iter().all(|write| !write.contains("planschedules") || write.contains("/later")),
        "{writes:?}"
    );
    assert_eq!(lab.listed("operations"), Vec::<Value>::new());
}

#[test]
fn the_clock_wakes_a_schedule_which_replaces_and_trims() {
    let lab = lab("cron-tick");
    let spec = json!({"schedule": "* * * * *", "overlap": "Replace", "historyLimit": 0, "arguments": {"mode": "hold"}});
    lab.create(&overdue(&lab, "s", spec));
    let last = |schedule: &Value| schedule.text(&["status", "lastOperation"]).to_owned();
    let first = last(&lab.until("PlanSchedule", "s", |schedule| !last(schedule).is_empty()));
    lab.kubectl(&[
        "patch",
        "planschedule",
        "s",
        "--type=merge",
        "-p",
        r#"{"spec":{"arguments":{"mode":"ok"}}}"#,
    ])
    .ok();
    let schedule =
        lab.until("PlanSchedule", "s", |schedule| !schedule["status"]["lastSuccessTime"].is_null());
    assert_ne!(last(&schedule), first);
    eventually(|| match lab.listed("operations").as_slice() {
        [only] if only.name() != first && only["status"]["state"] == "Succeeded" => Ok(()),
        others => Err(format!("{others:?}")),
    });
}

#[test]
fn a_bad_line_or_zone_is_refused_at_apply() {
    let lab = Lab::idle("cron-syntax");
    let apply = |spec: Value| {
        let file = lab.file("schedule.json", &manifest(&lab, "s", spec).to_string());
        lab.kubectl(&["apply", "--dry-run=server", "-f", &file])
    };
    for line in ["*/15 1-3,22 L jan-MAR mon-FRI", "05 00 1,15 */2 7", "5/10  * ? * SAT-SUN", "@Daily"] {
        apply(json!({"schedule": line, "timeZone": "America/Argentina/Buenos_Aires"})).ok();
    }
    for (line, words) in [
        ("* * * *", "must be five fields"),
        ("0 0 0 * * *", "must be five fields"),
        ("@every 5m", "must be five fields"),
        ("60 * * * *", "the minute"),
        ("*/0 * * * *", "the minute"),
        ("0 1,24 * * *", "the hour"),
        ("0 0 0 * *", "the day of the month"),
        ("0 0 * MON *", "the month,"),
        ("0 0 * * 1-8", "the day of the week"),
        ("0 9-5 * * *", "a range must go"),
    ] {
        assert_has(&apply(json!({"schedule": line})).fails_with(words), "spec.schedule");
    }
    for zone in ["Mars/Olympus", "Local", "+02:00", ""] {
        assert_has(&apply(json!({"timeZone": zone})).fails_with("an IANA time zone"), "spec.timeZone");
    }
}

#[test]
fn what_is_lacking_is_named_until_it_arrives() {
    let lab = lab("cron-lacking");
    for (name, spec, words) in [
        ("day", json!({"schedule": "0 0 30 2 *"}), "names a day that never comes"),
        ("operation", json!({"operation": "nope"}), "no operation \"nope\"; its operations are cron-lacking"),
        ("arguments", json!({"arguments": {"mode": "loud"}}), "mode"),
    ] {
        lab.create(&overdue(&lab, name, spec));
        lab.condition("PlanSchedule", name, "Stalled", words);
    }
    lab.create(&overdue(&lab, "foreign", json!({"operator": "cron-nobody"})));
    lab.create(&overdue(&lab, "early", json!({"instance": "y"})));
    lab.condition("PlanSchedule", "early", "Reconciling", "there is no instance y");
    lab.put("y", json!({}));
    lab.until("PlanSchedule", "early", |schedule| !schedule["status"]["lastSuccessTime"].is_null());
    assert_eq!(lab.listed("operations").len(), 1);
    assert_eq!(lab.get("PlanSchedule", "foreign")["status"], json!({"observedGeneration": -1}));
}
