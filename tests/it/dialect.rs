//! The CRDs of `davit.dev/v1` packages, as a real API server takes them. No controller runs.

use std::fs;

use crate::support::*;

const PARAMS: &str = r#"
parameters:
  - {name: nodes, type: integer, default: 3, minimum: 1, maximum: 9, description: How many run.}
  - {name: low, type: integer}
  - {name: high, type: integer}
  - {name: mode, enum: [fast, safe], deprecated: It has no effect.}
  - {name: id, pattern: '^\w{2,4}(?i:x)?\b', rules: [{rule: "!(self in ['root'])", message: is taken}]}
  - {name: cpu, type: quantity, maximum: 2}
  - {name: grace, type: duration, minimum: 1s}
  - name: storage
    type: object
    properties:
      size: {type: quantity, default: 1Gi, minimum: 100Mi, maximum: 1Ti}
      min: {type: integer, default: 1}
      max: {type: integer}
    rules: [{rule: "!has(self.max) || self.min <= self.max"}]
  - {name: labels, type: map, values: {maxLength: 3}, maxItems: 2}
  - {name: extra, type: object}
  - name: users
    type: array
    items:
      type: object
      properties:
        name: {required: true, rules: [{rule: "self.matches('^[a-z]+$')"}]}
        quota: {type: quantity, minimum: 1Mi}
        idle: {type: duration, maximum: 1h}
  - {name: token, secret: true, pattern: '^t-'}
  - {name: password, generate: true, required: true}
rules:
  - {rule: "!has(self.high) || self.low <= self.high", message: low must not pass high}
  - {rule: self.nodes != 2}
"#;

/// A folder with a package that has these further keys in operator.yaml.
fn folder(name: &str, version: &str, keys: &str, params: &str) -> tempfile::TempDir {
    let dir = scratch();
    let operator = format!(
        "apiVersion: davit.dev/v1\nname: {name}\noperatorVersion: {version}\nplans: {{deploy: {{}}, dump: {{}}}}\n{keys}"
    );
    fs::write(dir.path().join("operator.yaml"), operator).unwrap();
    fs::write(dir.path().join("params.yaml"), params).unwrap();
    dir
}

fn install(lab: &Lab, version: &str, keys: &str, params: &str) -> davit_package::Package {
    let dir = folder(&lab.name, version, keys, params);
    lab.davit(&["install", dir.path().to_str().unwrap(), "--skip-instance"]).ok();
    davit_repository::open(dir.path()).unwrap()
}

/// What the API server says to an instance with this spec.
fn submit(lab: &Lab, spec: &str) -> Ran {
    let manifest = lab.manifest("x", davit_yaml::from_str(spec).unwrap());
    lab.kubectl(&["create", "--dry-run=server", "-f", &lab.file("instance.yaml", &manifest.to_string())])
}

/// Each spec gets the same verdict from the package and from the API server, which says this if it refuses.
fn assert_agree(lab: &Lab, package: &davit_package::Package, rows: &[(&str, &str)]) {
    for (spec, refusal) in rows {
        let fields = serde_json::from_value(davit_yaml::from_str(spec).unwrap()).unwrap();
        let (verdict, ran) = (package.arguments(&fields), submit(lab, spec));
        let expected = refusal.is_empty();
        assert_eq!((verdict.is_ok(), ran.success), (expected, expected), "{spec}: {verdict:?}, {ran:?}");
        assert_has(&ran.stderr, refusal);
    }
}

#[test]
fn kubectl_refuses_what_typed_parameters_do() {
    let lab = Lab::idle("typed");
    let package = install(&lab, "1.0.0", "", PARAMS);
    let rows = [
        ("{}", ""),
        ("{nodes: 9, low: 1, high: 1, mode: fast, id: ab, cpu: 0.5, grace: 1m30s, labels: {a: b}}", ""),
        ("{cpu: 500m, storage: {size: 200000000, max: 1}, extra: {a: [{b: 1}]}}", ""),
        ("{storage: {size: 1.5Gi}, users: [{name: a, quota: 1Gi, idle: 5m}], labels: null}", ""),
        ("{node: 1}", "unknown field \"spec.node\""),
        ("{nodes: 10}", "spec.nodes in body should be less than or equal to 9"),
        ("{low: 2, high: 1}", "low must not pass high"),
        ("{mode: slow}", "spec.mode: Unsupported value"),
        ("{id: éé}", "spec.id in body should match"),
        ("{id: root}", "is taken"),
        ("{cpu: lots}", "spec.cpu"),
        ("{cpu: true}", "spec.cpu"),
        ("{cpu: [1]}", "spec.cpu"),
        ("{grace: soon}", "spec.grace"),
        ("{grace: 10ms}", "must be at least 1s"),
        ("{storage: {size: 99Mi}}", "must be at least 100Mi"),
        ("{storage: {size: 5}}", "must be at least 100Mi"),
        ("{storage: {size: 2Ti}}", "must be at most 1Ti"),
        ("{storage: {sise: 1Gi}}", "unknown field \"spec.storage.sise\""),
        ("{labels: {a: long}}", "spec.labels.a"),
        ("{labels: {a: a, b: b, c: c}}", "spec.labels"),
        ("{users: [{}]}", "spec.users[0].name: Required value"),
    ];
    assert_agree(&lab, &package, &rows);

    // These need a default, cost too much or would show a secret, so only Davit checks them.
    for spec in ["{nodes: 2}", "{storage: {max: 0}}", "{users: [{name: A}]}", "{cpu: 3}", "{token: hunter2}"]
    {
        submit(&lab, spec).ok();
        assert!(
            package.arguments(&serde_json::from_value(davit_yaml::from_str(spec).unwrap()).unwrap()).is_err()
        );
    }
    submit(&lab, "~").ok();
    submit(&lab, "{high: 1, davit: {argumentsFrom: [{name: low, configMapKeyRef: {name: a, key: b}}]}}").ok();
    let explained = eventually(|| {
        Some(lab.kubectl(&["explain", "typed.spec"])).filter(|ran| ran.success).ok_or("unknown".into())
    });
    ["How many run.", "default 3", "deprecated: It has no effect."]
        .iter()
        .for_each(|text| assert_has(&explained.stdout, text));
}

#[test]
fn kubectl_refuses_what_a_written_schema_does() {
    let lab = Lab::idle("written");
    let schema = "schema:
      type: object
      properties:
        port: {x-kubernetes-int-or-string: true, maximum: 100, pattern: '^[a-z]+$'}
        step: {type: integer, format: int32, multipleOf: 5, minimum: 0, exclusiveMinimum: true}
        at: {type: string, format: date-time}
        net: {type: string, format: cidr}
        host: {type: string, format: hostname}
        any: {x-kubernetes-preserve-unknown-fields: true}
        free:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          x-kubernetes-map-type: atomic
          properties: {a: {type: string, nullable: true, enum: [x]}}
        sizes: {type: object, additionalProperties: {type: number}, minProperties: 1}
        set: {type: array, items: {type: string}, x-kubernetes-list-type: set}
        ports:
          type: array
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [name]
          items: {type: object, required: [name], properties: {name: {type: string}}}
        defaulted:
          type: array
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [name]
          items: {type: object, properties: {name: {type: string, default: a}}}";
    let rows = [
        ("{port: http, step: 5, at: '2030-01-31T12:00:00.5+01:00', net: '2001:db8::/32', host: my-db-1}", ""),
        ("{port: 80, any: [1, {a: b}], free: {a: null, b: 1}, sizes: {a: 0.5}, defaulted: [{}]}", ""),
        ("{port: 101}", "spec.port"),
        ("{port: A}", "spec.port"),
        ("{step: 0}", "spec.step"),
        ("{step: 7}", "spec.step"),
        ("{at: noon}", "spec.at"),
        ("{net: 10.0.0.0/33}", "spec.net"),
        ("{free: {a: 1}}", "spec.free.a"),
        ("{sizes: {}}", "spec.sizes"),
        ("{set: [a, a]}", "Duplicate value"),
        ("{ports: [{name: a}, {name: a}]}", "Duplicate value"),
    ];
    assert_agree(&lab, &install(&lab, "1.0.0", "", schema), &rows);
}

#[test]
fn a_required_argument_may_come_from_elsewhere() {
    let lab = Lab::idle("elsewhere");
    lab.install(
        &lab.package("1.0.0")
            .parameter("name: ROOT_KEY")
            .parameter("name: B, default: 1")
            .plan("deploy", &[]),
    );
    let from = |entry: &str| submit(&lab, &format!("davit: {{argumentsFrom: [{entry}]}}"));
    let (secret, config_map) = ("secretKeyRef: {name: a, key: b}", "configMapKeyRef: {name: a, key: b}");
    from(&format!("{{name: ROOT_KEY, {secret}}}")).ok();
    from(&format!("{{name: B, {secret}}}, {{name: rootKey, {config_map}}}")).ok();
    for ran in
        [from(&format!("{{name: B, {secret}}}")), from(""), submit(&lab, "davit: null"), submit(&lab, "b: 1")]
    {
        ran.fails_with("spec.rootKey: Required value");
    }
    from("{name: ROOT_KEY}").fails_with("needs exactly one of secretKeyRef and configMapKeyRef");
    from(&format!("{{name: ROOT_KEY, {secret}, {config_map}}}")).fails_with("needs exactly one of");
    from("{name: ROOT_KEY, secretKeyRef: {name: a}}").fails_with("secretKeyRef.key: Required value");
}

#[test]
fn a_second_version_loosens_the_schema_at_every_depth() {
    let lab = Lab::idle("loosened");
    let params =
        |properties: &str| format!("parameters: [{{name: a, type: object, properties: {{{properties}}}}}]");
    install(
        &lab,
        "1.0.0",
        "",
        &params("b: {type: integer, maximum: 1}, c: {required: true}, d: {type: integer}"),
    );
    submit(&lab, "a: {b: 2, c: x}").fails_with("spec.a.b");
    install(&lab, "2.0.0", "", &params("b: {type: integer, maximum: 2}, d: {type: array}"));
    eventually(|| {
        Some(submit(&lab, "a: {b: 2, d: [x, null]}")).filter(|ran| ran.success).ok_or("refused".into())
    });
    submit(&lab, "a: {c: x, d: 1}").ok();
    submit(&lab, "a: {b: 3}").fails_with("spec.a.b");
}

#[test]
fn no_rule_makes_the_api_server_refuse_a_definition() {
    let lab = Lab::idle("ruled");
    let operands = [
        "self.i",
        "self.x",
        "self.s",
        "self.t",
        "self.b",
        "self.l",
        "self.m",
        "self.o",
        "self.o.s",
        "self.q",
        "1",
        "-1.5",
        "'a'",
        "size(self.m)",
        "self.s.size()",
        "has(self.o.s)",
    ];
    let mut rules = vec![
        format!("self.s.matches('{}')", "a?".repeat(25)),
        format!("self.s.contains('{}')", "a".repeat(130)),
    ];
    for (left, right) in operands.iter().flat_map(|left| operands.map(|right| (left, right))) {
        rules.extend(["==", "<", "&&"].map(|sign| format!("{left} {sign} {right}")));
        rules.extend([format!("{left} in [{right}, {right}]"), format!("{left} * {right} > 0")]);
    }
    let rules: Vec<_> = rules.iter().map(|rule| json!({"rule": rule, "message": "two\nlines"})).collect();
    let properties = "{i: {type: integer}, x: {type: number}, s: {}, t: {type: duration}, b: {type: boolean}, q: {type: quantity}, \
        l: {type: array, items: {}}, m: {type: map, values: {}}, o: {type: object, properties: {s: {enum: [a]}}}}";
    let object = format!("type: object, properties: {properties}, rules: {}", json!(rules));
    let params = format!(
        "parameters: [{{name: a, type: array, maxItems: 1000, items: {{{object}}}}}, {{name: b, {object}}}, {{name: c, type: map, values: {{{object}}}}}]"
    );
    let package = install(&lab, "1.0.0", "", &params);
    let served = davit_package::definition(&[&package]).unwrap().to_string().matches("two lines").count();
    assert!(served > 200, "only {served} rules are in the CRD");
    submit(&lab, "{}").ok();
}

#[test]
fn a_kind_has_its_columns_and_can_be_scaled() {
    let lab = Lab::idle("shaped");
    let keys = r#"
api:
  columns: [{name: Nodes, type: integer, jsonPath: .spec.size.nodes}, {name: Host, jsonPath: .status.outputs.host}]
  scale: {parameter: size.nodes, workload: {apiVersion: apps/v1, kind: StatefulSet, name: a}}
outputs: {host: {value: instance.name}, ports: {type: array, value: "[1]"}}
"#;
    install(
        &lab,
        "1.0.0",
        keys,
        "parameters: [{name: size, type: object, properties: {nodes: {type: integer, maximum: 5}}}]",
    );
    lab.put("x", json!({"size": {"nodes": 1}}));
    // Taking the last key away must not be refused.
    lab.put("x", json!({"size": {}}));
    lab.put("x", json!({}));
    lab.kubectl(&["scale", "shaped/x", "--replicas=4"]).ok();
    lab.kubectl(&["scale", "shaped/x", "--replicas=6"]).fails_with("spec.size.nodes");
    let report = |status: Value| {
        lab.kubectl(&[
            "patch",
            "shaped/x",
            "--subresource=status",
            "--type=merge",
            "-p",
            &json!({"status": status}).to_string(),
        ])
    };
    report(json!({"outputs": {"host": "here", "ports": [1]}, "replicas": 2, "selector": "a=b"})).ok();
    report(json!({"outputs": {"host": 1}})).fails_with("outputs.host");
    let scale = lab.kubectl(&["get", "shaped/x", "--subresource=scale", "-o", "json"]).json();
    assert_eq!(
        (&scale["spec"], &scale["status"]),
        (&json!({"replicas": 4}), &json!({"replicas": 2, "selector": "a=b"}))
    );
    let table = lab.kubectl(&["get", "shaped"]).ok().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&table, "NAME VERSION READY PLAN NODES HOST AGE x 4 here");
}

#[test]
fn an_operation_is_a_typed_kind_in_its_instances_scope() {
    let lab = Lab::idle("errand");
    let keys = "api: {scope: Cluster}\noperations: {dump: {parameters: [{name: level, type: integer, required: true, maximum: 9}]}}";
    let package = davit_repository::open(folder("errand", "1.0.0", keys, "").path()).unwrap();
    assert_eq!(davit_package::definition(&[&package]).unwrap()["spec"]["scope"], "Cluster");
    let (_, crd) = davit_package::operation_definitions(&[&package]).remove(0);
    lab.create(&crd);
    let apply = |spec: &str| {
        lab.apply(
            &format!(
                "{{apiVersion: errand.davit.dev/v1, kind: ErrandDump, metadata: {{name: d}}, spec: {spec}}}"
            )
            .replacen('{', "---\n{", 1),
        )
    };
    eventually(|| Some(apply("{instance: a, level: 1}")).filter(|ran| ran.success).ok_or("refused".into()));
    apply("{level: 1}").fails_with("spec.instance: Required value");
    apply("{instance: a}").fails_with("spec.level: Required value");
    apply("{instance: a, level: 10}").fails_with("spec.level");
    apply("{instance: b, level: 1}").fails_with("instance is immutable");

    let object = lab.kubectl(&["get", "erranddump/d", "-o", "json"]).json();
    assert_eq!((object.namespace(), &object["status"]), ("", &json!({"observedGeneration": -1})));
    let table = lab
        .kubectl(&["get", "erranddumps", "-o", "wide"])
        .ok()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert_has(&table, "NAME INSTANCE STATE AGE MESSAGE d a");
}

#[test]
fn corpus_packages_offer_their_errands_as_operations() {
    let Some(corpus) = shared("corpus/packages") else { return };
    for (name, expected) in [
        ("mysql", json!({"MysqlBackup": ["backupFile"], "MysqlRestore": ["restoreFile"]})),
        ("zookeeper", json!({"ZookeeperValidation": []})),
        ("kafka", json!({})),
    ] {
        let package = davit_repository::open(&corpus.join(name)).unwrap();
        let offered: Value = (package.operations.values())
            .map(|operation| {
                (
                    &operation.api.kind,
                    operation.parameters.iter().map(|p| p.field.as_str()).collect::<Value>(),
                )
            })
            .collect();
        assert_eq!(offered, expected);
    }
}
