use davit_api::GroupKind;
use jiff::SignedDuration;

use super::*;

const FULL: &str = r#"apiVersion: davit.dev/v1
name: db
operatorVersion: 1.0.0
allowRollback: false
api:
  scope: Cluster
  columns: [{name: Host, jsonPath: .status.outputs.host}]
  scale: {parameter: size.nodes, workload: {apiVersion: apps/v1, kind: StatefulSet, name: "{{ .Name }}"}}
outputs:
  host: {object: {apiVersion: v1, kind: Service, name: "{{ .Name }}"}, value: object.metadata.name}
health:
  - {apiVersion: cert-manager.io/v1, kind: Certificate, ready: object.status.ready}
operations:
  rekey:
    plan: change
    rotates: [password]
    parameters: [{name: reason}]
    outputs: {said: {value: results.flush.stdout}}
tasks:
  - {name: app, kind: Apply, spec: {resources: [app.yaml]}}
  - {name: extra, kind: Toggle, spec: {parameter: tls, resources: [app.yaml]}}
  - {name: synced, kind: Wait, spec: {object: {apiVersion: v1, kind: Pod, name: "{{ .Item }}"}, until: index >= 0}}
  - {name: restart, kind: Restart, spec: {pod: "{{ .Item }}"}}
  - name: flush
    kind: Exec
    spec:
      pod: db-0
      command: [sleep, 5]
      stdin: |
        first
        {{ .Params.password }}
plans:
  deploy:
    onFailure: change
    autoRollback: true
    phases:
      - name: main
        steps:
          - {name: app, tasks: [app, extra]}
          - name: roll
            tasks: [restart, synced]
            when: params.tls && previous != null
            timeout: 10m
            retry: 3
            uninterruptible: true
            approval: Look first.
            forEach: {statefulSet: "{{ .Name }}"}
  change:
    phases: [{name: only, steps: [{name: flush, tasks: [flush]}]}]
"#;
const PARAMS: &str = "parameters:
  - {name: tls, type: boolean, default: false}
  - {name: size, type: object, properties: {nodes: {type: integer}, disk: {type: quantity}}}
  - {name: password, generate: true, trigger: change}
";

fn files(operator: &str) -> Files {
    let files = [("operator.yaml", operator), ("params.yaml", PARAMS), ("templates/app.yaml", "")];
    Files::from(files.map(|(path, text)| (path.into(), text.into())))
}

#[test]
fn every_key_reaches_the_model() {
    let package = Package::load(files(FULL)).unwrap();
    assert_eq!(
        (package.dialect, package.allow_rollback, &package.warnings[..]),
        (Dialect::Davit, false, &[][..])
    );
    assert!(package.shape.cluster_scoped && !package.uses_randomness());
    assert_eq!(package.shape.scale.as_ref().unwrap().field, ["size", "nodes"]);
    assert_eq!(package.health[0].kind, GroupKind::new("cert-manager.io", "Certificate"));
    assert_eq!(package.operations["rekey"].api.crd_name(), "dbrekeys.db.davit.dev");

    let deploy = &package.plans[DEPLOY];
    assert_eq!((deploy.strategy, deploy.phases[0].strategy), (Strategy::Serial, Strategy::Serial));
    assert_eq!((deploy.on_failure.as_deref(), deploy.auto_rollback), (Some("change"), true));
    let control = &deploy.phases[0].steps[1].control;
    let [backoff, max_backoff, timeout] = [10, 300, 600].map(SignedDuration::from_secs);
    assert_eq!(
        (control.timeout, control.retry),
        (Some(timeout), Some(Retry { limit: 3, backoff, max_backoff }))
    );
    assert_eq!((control.uninterruptible, control.approval.as_deref()), (true, Some("Look first.")));
    assert!(matches!(control.repeat, Some(Repeat::Pods { descending: true, .. })));
    assert_eq!(control.when.as_ref().unwrap().line, 42);
    let Task::Exec(exec) = &package.tasks["flush"] else { panic!("not an Exec") };
    assert_eq!(exec.command[1].source, "5");

    let password = package.parameter("password").unwrap();
    assert!(password.secret && !password.required);
    assert_eq!(password.generate.as_ref().map(|g| (g.length, g.alphabet.len())), Some((32, 62)));
}

#[test]
fn faults_in_operator_yaml_are_errors_by_name() {
    let rows = [
        (
            "allowRollback",
            "allowrollback",
            ":4: unknown key allowrollback in the package; did you mean allowRollback?",
        ),
        ("1.0.0", "1.10", ":3: 1.10 is a number to YAML, and is read as 1.1"),
        ("  change:\n", "  deploy:\n", ":48: the key deploy is on line 33 too"),
        ("  change:\n", "  on:\n", ":48: YAML reads the key on as true"),
        (
            "scope: Cluster",
            "scope: cluster",
            ":6: scope must be one of Namespaced, Cluster, not \"cluster\"; did you mean Cluster?",
        ),
        (
            "outputs.host",
            "outputs.hots",
            ":7: the jsonPath of column Host names \"hots\", which is not an output; did you mean host?",
        ),
        (
            ".status.outputs.host",
            ".spec.size.dsk",
            "which parameter size (spec.size) does not have; did you mean disk?",
        ),
        (".status.outputs.host", ".spec.password", "would show the secret parameter password"),
        (".status.outputs.host", "status.plan", "must be a path such as"),
        ("size.nodes", "size.disk", ":8: api.scale.parameter size.disk must have the type integer"),
        ("size.nodes", "sise.nodes", "which is not a parameter; did you mean size?"),
        ("apps/v1", "apps", ":8: apiVersion \"apps\" in api.scale.workload must be"),
        (
            "object.metadata.name",
            "params.password",
            ":10: output host would show the secret parameter password",
        ),
        ("object.metadata.name", "results.a", ":10: the value of output host is not a valid CEL rule"),
        ("results.flush.stdout", "object.kind", ":18: output said reads object, so it needs the key object"),
        (
            "results.flush.stdout",
            "results.flus.stdout",
            "not an Exec task of the operation's plan; did you mean flush?",
        ),
        (
            "object.status.ready",
            "params.tls",
            ":12: ready in the health rule of Certificate.cert-manager.io is not a valid",
        ),
        ("plan: change", "plan: deploy", ":15: operation rekey runs deploy, which is a lifecycle plan"),
        ("plan: change", "plan: chang", "which is not a plan; did you mean change?"),
        (
            "plan: change",
            "plan: change\n    kind: Db",
            ":14: operation rekey would share the name Db with the instances' kind",
        ),
        ("plan: change", "plan: change\n    kind: DbList", "would share the name DbList"),
        (
            "operations:",
            "operations:\n  a: {plan: change, plural: dbrekeys}",
            "would share the name dbrekeys with operation a",
        ),
        ("[password]", "[tls]", ":16: operation rekey rotates tls, which is not generated"),
        (
            "name: reason",
            "name: instance",
            ":17: parameter instance of operation rekey has a field that is reserved",
        ),
        ("name: reason", "name: reason, secret: true", "is an operation's, so it cannot have secret"),
        ("name: extra", "name: app", ":21: task app is declared twice"),
        ("parameter: tls", "parameter: size", ":21: task extra toggles on size, which is not a boolean"),
        (
            "{resources: [app.yaml]}",
            "{resources: [app.yaml], done: true}",
            ":20: unknown key done in the spec of task app",
        ),
        (", until: index >= 0", "", ":22: the spec of task synced needs until"),
        ("{pod: \"{{ .Item }}\"}", "{}", ":23: the spec of task restart needs pod"),
        ("{pod: \"{{ .Item }}\"}", "{pod: \"{{ .Item \"}", "operator.yaml:23: the pod of task restart: "),
        ("{{ .Params.password }}", "{{ nope }}", "operator.yaml:31: the stdin of task flush: "),
        ("pod: db-0", "pod: db-0\n      selector: {a: b}", ":28: task flush has both pod and selector"),
        ("pod: db-0", "selector: {}", "task flush needs spec.pod, or spec.selector with a label"),
        ("pod: db-0", "selector: {\"a,b\": c}", "\"a,b\" in the selector of task flush is not a label"),
        ("[sleep, 5]", "[]", ":28: task flush needs spec.command"),
        ("[sleep, 5]", "[chmod, 0644]", ":28: 0644 is a number to YAML"),
        ("[sleep, 5]", "[cd, ~]", ":28: YAML reads \"~\" in the command of task flush as null"),
        (
            "onFailure: change",
            "onFailure: deploy",
            ":34: onFailure of plan deploy names deploy, which is that plan itself",
        ),
        ("onFailure: change", "onFailure: cleanup", "which is a lifecycle plan"),
        ("autoRollback: true", "strategy: serail", ":35: strategy must be one of serial, parallel"),
        ("name: roll", "name: app", ":40: step app is declared twice"),
        ("name: only, ", "", ":49: a phase needs name"),
        ("[restart, synced]", "[]", ":47: step roll has forEach, but no task to repeat"),
        (
            "params.tls &&",
            "params.tsl &&",
            ":42: when of step roll reads params.tsl, which is not declared; did you mean tls?",
        ),
        ("params.tls &&", "item &&", ":42: when of step roll is not a valid CEL rule"),
        ("10m", "600", ":43: timeout in step roll must be a duration"),
        ("10m", "0s", ":43: timeout of step roll must be a duration"),
        ("retry: 3", "retry: 101", ":44: retry of step roll must be a whole number from 0 to 100"),
        ("retry: 3", "retry: {limit: 1, backoff: 1m, maxBackoff: 1s}", "is less than backoff"),
        ("{statefulSet: ", "{items: x, statefulSet: ", "needs exactly one of statefulSet and items"),
    ];
    assert_rows(
        rows.map(|(from, to, expected)| {
            (outcome(Package::load(files(&FULL.replacen(from, to, 1)))), expected)
        }),
    );
}

#[test]
fn faults_in_typed_parameters_are_errors_by_name() {
    let rows = [
        (
            "{name: a, maxlength: 1}",
            "params.yaml:1: unknown key maxlength in parameter a; did you mean maxLength?",
        ),
        ("{name: a}, {name: a}", "parameter a is declared twice"),
        ("{name: a b}", "the name \"a b\" must be"),
        ("{name: a, type: int}", "type must be one of string, integer"),
        ("{name: a, trigger: deplo}", "did you mean deploy?"),
        ("{name: a, default: 3}", "the default of parameter a must be a string, not 3; put it in quotes"),
        ("{name: a, default: no}", "no is a boolean to YAML"),
        ("{name: a, type: integer, default: 010}", "010 is a number to YAML, and is read as 8"),
        ("{name: a, type: number, default: 1.50}, {name: b, type: boolean, default: no}", "accepted"),
        ("{name: a, enum: [x], default: z}", "must be one of x"),
        ("{name: a, type: integer, enum: [x]}", "the enum of parameter a must be a whole number"),
        ("{name: a, minimum: 1}", "parameter a has no type, so it cannot have minimum"),
        ("{name: a, type: quantity, minimum: 1Gi, maximum: 1G}", "the lower limit of parameter a is above"),
        ("{name: a, type: quantity, default: 1GB}", "must be a quantity"),
        (
            "{name: a, type: object, properties: {b: {type: integer}}, default: {b: x}}",
            "parameter a.b must be a whole number",
        ),
        ("{name: a, type: object, properties: {b: {secret: true}}}", "parameter a.b cannot have secret"),
        (
            "{name: a, type: object, properties: {b: {}}, rules: [{rule: self.c}]}",
            "reads self.c, which is not declared",
        ),
        ("{name: a, type: array, items: {default: x}}", "is never absent"),
        (
            "{name: a, default: x, rules: [{rule: size(self) > 1, message: too short}]}",
            "is refused: too short",
        ),
        ("{name: a, rules: [{rule: self != oldSelf}]}", "a rule of parameter a is not a valid CEL rule"),
        ("{name: a, pattern: '(?=x)'}", "the pattern of parameter a is not valid: look-around"),
        ("{name: a, pattern: '[a&&b]'}", "Kubernetes does not read a&&b as it is meant"),
        ("{name: a, pattern: '(a{100}){100}'}", "it repeats more than 1000 times"),
        ("{name: a, type: integer, generate: true}", "is generated, so its type must be string"),
        ("{name: a, default: x, generate: true}", "it can have neither default nor enum"),
        ("{name: a, maxLength: 8, generate: true}", "its limits must allow every value"),
        ("{name: a, pattern: '^[a-f0-9]+$', generate: {alphabet: hex}}", "accepted"),
        ("{name: a, generate: {characters: aa}}", "needs 2 to 256 distinct ones"),
    ];
    assert_rows(
        rows.map(|(list, expected)| (outcome(typed("1.0.0", &format!("parameters: [{list}]"))), expected)),
    );
    let deep = format!("parameters: [{{name: a, {}{}}}]", "type: array, items: {".repeat(30), "}".repeat(30));
    assert_rows([(outcome(typed("1.0.0", &deep)), "is nested more than 20 deep")]);
}

#[test]
fn openapi_that_cannot_be_honoured_is_refused_by_name() {
    let rows = [
        ("{type: object, oneOf: []}", "oneOf in parameter a is not supported"),
        ("{$ref: x}", "$ref in parameter a is not supported"),
        ("{description: x}", "parameter a needs type"),
        ("{type: array}", "parameter a needs items"),
        ("{type: string, format: isbn}", "format must be one of"),
        ("{type: number, multipleOf: 0.5}", "cannot have multipleOf"),
        ("{type: object, required: [b]}", "required in parameter a names b, which is not a property"),
        (
            "{type: object, properties: {b: {type: string}}, additionalProperties: {type: string}}",
            "has both properties and",
        ),
        ("{type: object, properties: {b: {type: string, x-davit-secret: true}}}", "is for a whole parameter"),
        (
            "{type: array, items: {type: string}, x-kubernetes-list-type: map}",
            "x-kubernetes-list-map-keys together",
        ),
        (
            "{type: string, x-kubernetes-validations: [{rule: 'true', messageExpression: x}]}",
            "unknown key messageExpression",
        ),
        ("{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}", "accepted"),
    ];
    assert_rows(rows.map(|(a, expected)| {
        (outcome(typed("1.0.0", &format!("schema: {{properties: {{a: {a}}}}}"))), expected)
    }));
}

#[test]
fn helpers_belong_only_to_the_new_dialect() {
    let with = |mut files: Files, text: &str| {
        files.extend(["templates/_names.tpl", "templates/deep/_more"].map(|path| (path.into(), text.into())));
        Package::load(files)
    };
    let plain = load(OPERATOR, "").unwrap();
    assert_eq!(with(plain.files.clone(), "{{ nope").unwrap().version_object(), plain.version_object());
    assert_rows([(outcome(with(files(FULL), "\n{{ nope }}")), "templates/_names.tpl:2: ")]);
    assert!(with(files(FULL), "{{ define \"a\" }}{{ randAlpha 3 }}{{ end }}").unwrap().uses_randomness());
    assert!(Package::load(files(&FULL.replace("first", "{{ uuidv4 }}"))).unwrap().uses_randomness());
}

#[test]
fn only_the_new_dialect_may_lack_params_yaml() {
    let alone = |package: Package| {
        Package::load(package.files.into_iter().filter(|(path, _)| path != "params.yaml").collect())
    };
    assert_rows([
        (outcome(alone(typed("1.0.0", "").unwrap())), "accepted"),
        (outcome(alone(version("1.0.0", ""))), "params.yaml: every package needs this file"),
        (outcome(typed("1.0.0", "apiVersion: kudo.dev/v1beta1")), "is not that of operator.yaml"),
    ]);
}

#[test]
fn a_kudo_package_keeps_loading_with_keys_of_its_own() {
    let step = |more: &str| OPERATOR.replace("tasks: [app]", &format!("tasks: [app]\n            {more}"));
    let package =
        load(&format!("{}outputs: [a]\nhealth: fine\n", step("timeout: 300")), "{name: A, secret: 'x'}")
            .unwrap();
    assert_eq!(package.warnings.len(), 4, "{:?}", package.warnings);
    assert_eq!(package.plans[DEPLOY].phases[0].steps[0].control, Control::default());

    // A bad rule is refused, unless the version is installed already.
    let mut files = package.files;
    files.insert("operator.yaml".into(), step("when: it rains"));
    assert_rows([(
        outcome(Package::load(files.clone())),
        "operator.yaml:15: when of step app is not a valid CEL rule",
    )]);
    let mut object = version("1.0.0", "").version_object().unwrap();
    object["spec"] = json!(davit_api::catalog::VersionSpec::new("db", "1.0.0", "", &files));
    assert!(Package::from_object(&object).unwrap().warnings[0].message.starts_with("when is ignored: "));
}

#[test]
fn no_cut_or_swap_of_a_package_panics() {
    let lines: Vec<&str> = FULL.lines().collect();
    let mut refused = 0;
    for (at, line) in lines.iter().enumerate() {
        let key = line.split(": ").next().unwrap();
        for other in [
            "".into(),
            format!("{key}: []"),
            format!("{key}: {{é: ~}}"),
            format!("{key}: \"é.[{{{{\""),
            format!("{key}: -1"),
        ] {
            let text = [&lines[..at], &[&other], &lines[at + 1..]].concat().join("\n");
            match Package::load(files(&text)) {
                Ok(package) => assert!(definition(&[&package]).is_some()),
                Err(problem) => refused += usize::from(problem.line > 0),
            }
        }
    }
    assert!(refused > 150, "{refused}");
}
