//! What a run's situation adds to rendering.

use davit_api::catalog::Files;
use davit_package::Package;
use serde_json::{Value, json};

use crate::*;

/// `deploy` has one step with these keys, which runs the task `t`.
fn package(dialect: &str, task: Value, step: Value, template: &str) -> Package {
    let mut full = json!({"name": "s", "tasks": ["t"]});
    full.as_object_mut().unwrap().extend(step.as_object().unwrap().clone());
    let operator = json!({
        "apiVersion": dialect, "name": "db", "operatorVersion": "2.0.0",
        "tasks": [{"name": "t", "kind": task["kind"], "spec": task["spec"]}],
        "plans": {"deploy": {"phases": [{"name": "p", "steps": [full]}]}},
    });
    let parameters = "parameters: [{name: password, secret: true}, {name: size, type: integer, default: 1}]";
    let files = [
        ("operator.yaml", operator.to_string().as_str()),
        ("params.yaml", parameters),
        ("templates/t.yaml", template),
    ]
    .map(|(path, text)| (path.to_owned(), text.to_owned()));
    Package::load(Files::from(files)).unwrap()
}

fn apply() -> Value {
    json!({"kind": "Apply", "spec": {"resources": ["t.yaml"]}})
}

fn map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  v: \"{value}\"")
}

fn rendered(package: &Package, situation: &Situation) -> Result<RenderedPlan, RenderError> {
    let context = Context {
        instance: "a".into(),
        namespace: "n".into(),
        plan: "deploy".into(),
        arguments: [("password".into(), json!("hunter22"))].into(),
        now: jiff::Timestamp::UNIX_EPOCH,
        seed: [0; 32],
        form: Form::Prepared,
    };
    render_in(package, &context, situation)
}

fn values(plan: &RenderedPlan) -> Vec<&str> {
    plan.applied().map(|manifest| manifest.object["data"]["v"].as_str().unwrap()).collect()
}

#[test]
fn a_secret_is_refused_wherever_it_would_show() {
    let exec = |command: &str, stdin: &str| json!({"kind": "Exec", "spec": {"pod": "p", "command": [command], "stdin": stdin}});
    let secret = "{{ .Params.password | upper }}";
    for (task, step, template, allowed) in [
        (exec("true", secret), json!({}), "", true),
        (exec(secret, "x"), json!({}), "", false),
        (exec("{{ .Item }}", "x"), json!({"forEach": {"items": "[params.password + 'x']"}}), "", false),
        (exec("{{ .Item }}", "x"), json!({"forEach": {"items": "[params.size]"}}), "", true),
        (apply(), json!({}), &map("m", secret), true),
        (apply(), json!({}), &map(secret, "x"), false),
    ] {
        match rendered(&package("davit.dev/v1", task.clone(), step, template), &Situation::default()) {
            Ok(_) => assert!(allowed, "{task} {template}"),
            Err(error) => {
                assert!(!allowed && !error.to_string().to_lowercase().contains("hunter22"), "{error}")
            }
        }
    }
}

#[test]
fn a_kudo_template_that_prints_its_whole_context_sees_nothing_new() {
    let keys = |extra: &str| {
        let template = map("m", &format!("{{{{ keys . | sortAlpha | join ` ` }}}}{extra}"));
        values(
            &rendered(&package("kudo.dev/v1beta1", apply(), json!({}), &template), &Situation::default())
                .unwrap(),
        )
        .concat()
    };
    let released =
        "AppVersion Name Namespace OperatorName OperatorVersion Params PhaseName Pipes PlanName StepName";
    assert_eq!(keys(""), released);
    assert!(keys("{{ if .Previous }}{{ end }}").contains("Previous"));
}

#[test]
fn a_condition_on_the_past_counts_as_true_only_in_a_survey() {
    let earlier = Earlier {
        version: "1.0.0".into(),
        arguments: [("size".into(), json!(5))].into(),
        ..Earlier::default()
    };
    for (when, survey, expected) in [
        ("previous.params.size > params.size", false, &["1.0.0 5"][..]),
        ("previous == null", false, &[]),
        ("previous == null", true, &["1.0.0 5"]),
        ("params.size > 1", true, &[]),
    ] {
        let template = map("m", "{{ .Previous.OperatorVersion }} {{ .Previous.Params.size }}");
        let package = package("davit.dev/v1", apply(), json!({"when": when}), &template);
        let situation = Situation { previous: Some(earlier.clone()), survey, ..Situation::default() };
        assert_eq!(values(&rendered(&package, &situation).unwrap()), expected, "{when}");
    }
}

#[test]
fn a_step_over_pods_is_spelt_out_once_they_are_known() {
    let step = json!({"forEach": {"statefulSet": "{{ .Name }}"}, "approval": true});
    let package = package("davit.dev/v1", apply(), step, &map("{{ .Item }}", "{{ .Index }}"));
    let unknown = rendered(&package, &Situation::default()).unwrap();
    assert_eq!(
        unknown.plan.phases[0].steps[0].tasks,
        [Work::Enumerate { stateful_set: "a".into(), descending: true }]
    );

    let members = [("p/s".into(), vec!["a-11".into(), "a-10".into()])].into();
    let known = rendered(&package, &Situation { members, ..Situation::default() }).unwrap();
    let steps =
        known.plan.phases[0].steps.iter().map(|step| (step.name.as_str(), step.control.approval.is_some()));
    assert_eq!(steps.collect::<Vec<_>>(), [("s[a-11]", true), ("s[a-10]", false)]);
    assert_eq!((values(&known), &known.sequels), (vec!["11", "10"], &[(0, 1)].into()));
}
