use super::*;

const JOB: &str = "apiVersion: batch/v1\nkind: Job\n";

/// A KUDO package whose plan `plan` applies `template`.
fn with_plan(plan: &str, template: &str, more: &str, parameters: &str) -> Result<Package, Problem> {
    let operator = format!("{OPERATOR}  {plan}: {{phases: [{{steps: [{{tasks: [app]}}]}}]}}\n{more}");
    let params = format!("parameters: [{parameters}]");
    let files = [("operator.yaml", &*operator), ("params.yaml", &params), ("templates/app.yaml", template)];
    Package::load(Files::from(files.map(|(path, text)| (path.into(), text.into()))))
}

#[test]
fn a_plan_that_only_runs_something_is_an_operation() {
    for (template, expected) in [
        (JOB, true),
        ("kind: \"Pod\" # once\r\n", true),
        ("{{ if .Params.A }}\n  kind: Job\n  spec: {}\n{{ end }}", true),
        (
            "kind: Job\n---\nkind: HorizontalPodAutoscaler\nspec:\n  scaleTargetRef:\n    kind: Deployment\n",
            true,
        ),
        ("{apiVersion: v1, metadata: {kind: Deployment}, kind: Pod}", true),
        ("kind: List\nitems:\n- kind: Job\n", true),
        ("kind: ConfigMap\ndata:\n  job: |\n    kind: Job\n", false),
        ("# kind: Job\nkind: Service\n", false),
        ("kind: Job\n---\n{{- if .Params.A }}kind: CronJob\n{{ end }}", false),
        ("kind: Job\n---\n{\n  \"kind\": \"StatefulSet\"\n}", false),
        ("kind: Job\n---\nkind: {{ .Params.KIND }}\n", false),
        ("kind: List\nitems:\n- kind: Job\n- apiVersion: apps/v1\n  kind: Deployment\n", false),
    ] {
        let package = with_plan("back-up", template, "", "").unwrap();
        let kinds: Vec<_> =
            package.operations.values().map(|operation| operation.api.kind.as_str()).collect();
        assert_eq!(kinds, if expected { &["DbBackUp"][..] } else { &[] }, "{template}");
    }
}

#[test]
fn a_plan_that_cannot_be_one_fails_nothing() {
    for (plan, more, warnings) in [
        ("rollback", "", 0),
        ("a", "  b: {onFailure: a}", 0),
        ("größe", "", 1),
        ("list", "", 1),
        ("_", "", 1),
    ] {
        let package = with_plan(plan, JOB, more, "").unwrap();
        assert_eq!((package.operations.len(), package.warnings.len()), (0, warnings), "{plan}");
    }
}

#[test]
fn triggers_are_inherited_also_by_a_declared_operation() {
    let parameters = "{name: FILE, trigger: restore}, {name: INSTANCE, default: a, trigger: restore}, {name: KEY, secret: true, trigger: restore}, {name: B}";
    for (more, destructive) in [("", false), ("operations: {restore: {destructive: true}}", true)] {
        let package = with_plan("restore", JOB, more, parameters).unwrap();
        let restore = &package.operations["restore"];
        assert_eq!(
            (restore.destructive, &restore.inherited[..]),
            (destructive, &["FILE".into(), "INSTANCE".into()][..])
        );
        assert_eq!(restore.arguments(&fields("{}")).unwrap(), fields("{}"));
        assert_eq!(
            restore.arguments(&fields("{file: a, instance_: b}")).unwrap(),
            fields("{FILE: a, INSTANCE: b}")
        );
        assert_rows([(
            outcome(restore.arguments(&fields("{fil: a}"))),
            "the operation restore has no parameter fil; did you mean",
        )]);
        assert_eq!(spec_of(&operation_definitions(&[&package])[0].1)["required"], json!(["instance"]));
    }
    let renamed = with_plan("restore", JOB, "operations: {recover: {plan: restore}}", parameters).unwrap();
    assert_eq!(renamed.operations.keys().collect::<Vec<_>>(), ["recover"]);
}
