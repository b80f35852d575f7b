use super::*;

const PARAMS: &str = r#"
parameters:
  - {name: min, type: integer, default: 1, minimum: 1}
  - {name: max, type: integer, default: 5}
  - {name: ratio, type: number, rules: [{rule: self * 2.0 < 9.0}]}
  - {name: mode, enum: [fast, safe]}
  - {name: id, pattern: '^\w+$', maxLength: 4}
  - {name: cpu, type: quantity, maximum: 2}
  - {name: grace, type: duration, minimum: 1s}
  - {name: log.level, deprecated: Use mode.}
  - name: storage
    type: object
    properties:
      size: {type: quantity, default: 1Gi, minimum: 100Mi}
      class: {deprecated: true}
      tags: {type: array, items: {}}
  - name: s3
    type: object
    properties: {bucket: {required: true}, region: {default: eu}}
  - {name: labels, type: map, values: {}, default: {team: a}}
  - name: users
    type: array
    maxItems: 2
    items: {type: object, properties: {name: {required: true}, admin: {type: boolean, default: false}}}
  - {name: token, secret: true, pattern: '^t-', rules: [{rule: int(self) > 0}]}
  - {name: keys, secret: true, type: map, values: {type: integer}}
  - {name: password, generate: true, required: true}
rules:
  - {rule: self.min <= self.max, message: min must not pass max}
  - {rule: size(self.password) > 3}
"#;

fn package() -> Package {
    typed("1.0.0", PARAMS).unwrap()
}

#[test]
fn a_fault_names_its_path() {
    let package = package();
    let rows = [
        ("{}", "accepted"),
        ("{min: 2.0, ratio: 1, cpu: 0.5, grace: 1m30s, storage: {size: 200000000, class: null}}", "accepted"),
        ("{min: '2'}", "parameter min (spec.min) must be a whole number, not \"2\""),
        ("{min: 0}", "must be at least 1, not 0"),
        ("{min: 6}", "the arguments are refused: min must not pass max"),
        ("{ratio: 5}", "(spec.ratio) is refused: must satisfy self * 2.0 < 9.0"),
        ("{mode: slow}", "must be one of fast, safe, not \"slow\""),
        ("{id: é}", "must be a match for ^\\w+$"),
        ("{id: abcde}", "must have at most 4 characters, not 5"),
        ("{cpu: 2001m}", "must be at most 2, not \"2001m\""),
        ("{cpu: true}", "must be a quantity"),
        ("{grace: 999ms}", "must be at least 1s"),
        ("{grace: 5}", "must be a duration"),
        ("{storage: {size: 99Mi}}", "parameter storage (spec.storage.size) must be at least 100Mi"),
        ("{storage: {sise: 1Gi}}", "(spec.storage) has an unknown field \"sise\"; did you mean size?"),
        ("{s3: {}}", "(spec.s3) needs the field bucket"),
        ("{labels: {a: 1}}", "(spec.labels.a) must be a string, not 1"),
        ("{users: [{name: a}, {name: b, admin: 1}]}", "(spec.users[1].admin) must be true or false"),
        ("{users: [null]}", "(spec.users[0]) must be a map, not null"),
        ("{users: [{name: a}, {name: a}, {name: a}]}", "must have at most 2 items"),
        ("{password: abc}", "must satisfy size(self.password) > 3"),
    ];
    assert_rows(rows.map(|(spec, expected)| (outcome(package.arguments(&fields(spec))), expected)));
}

#[test]
fn openapi_is_checked_as_written() {
    let schema = "schema:
      type: object
      required: [port]
      properties:
        port: {x-kubernetes-int-or-string: true, maximum: 100}
        step: {type: integer, format: int32, multipleOf: 5, minimum: 0, exclusiveMinimum: true}
        at: {type: string, format: date-time}
        net: {type: string, format: cidr}
        free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: string, nullable: true, default: x}}}
        set: {type: array, items: {type: string}, x-kubernetes-list-type: set}
        ports:
          type: array
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [name]
          items: {type: object, properties: {name: {type: string, default: http}}}";
    let package = typed("1.0.0", schema).unwrap();
    let rows = [
        ("at: '2030-01-31T12:00:00+01:00', net: 10.0.0.0/8, step: 5, free: {b: [1]}", "accepted"),
        ("port: 101", "must be at most 100"),
        ("port: 1.5", "must be a whole number or a string"),
        ("step: 0", "must be more than 0"),
        ("step: 7", "must be a multiple of 5"),
        ("step: 5000000000", "must be in the format int32"),
        ("at: '2030-02-31T12:00:00Z'", "must be in the format date-time"),
        ("net: 10.0.0.0/33", "must be in the format cidr"),
        ("set: [a, b, a]", "(spec.set[2]) has the value of an earlier item"),
        ("ports: [{name: http}, {}]", "(spec.ports[1]) has the name of an earlier item"),
    ];
    assert_rows(rows.map(|(spec, expected)| {
        (outcome(package.arguments(&fields(&format!("{{port: a, {spec}}}")))), expected)
    }));
    assert_rows([(outcome(package.arguments(&fields("{}"))), "parameter port (spec.port) is required")]);
    let free = package.parameter("free").unwrap();
    assert_eq!(
        [yaml("{a: null}"), yaml("{b: 1}")].map(|v| free.typed(Some(&v))),
        [yaml("{a: null}"), yaml("{a: x, b: 1}")]
    );
}

#[test]
fn no_error_shows_a_secret() {
    let package = package();
    let find = |name| package.parameter(name).unwrap();
    let mut errors = vec![
        outcome(find("mode").parse_hidden("hunter2")),
        outcome(find("storage").parse_hidden("{hunter2: 1}")),
        outcome(find("labels").parse_hidden("{hunter2: 1}")),
        outcome(find("token").parse("hunter2")),
        outcome(set_argument(&package.parameters, &mut fields("{}"), "keys.a", "hunter2")),
        outcome(version("1.0.0", "{name: A, type: integer, secret: true}").parameters[0].parse("hunter2")),
    ];
    for spec in ["token: hunter2", "token: t-hunter2", "token: [hunter2]", "keys: {hunter2: hunter2}"] {
        errors.push(outcome(package.arguments(&fields(spec))));
        errors.push(outcome(package.read_argument_file("p.yaml", spec, &mut fields("{}"))));
    }
    assert!(
        errors.iter().all(|error| error.contains("parameter ") && !error.contains("hunter2")),
        "{errors:#?}"
    );
    assert_eq!(errors[0], "parameter mode (spec.mode) must be one of fast, safe");
    assert_eq!(
        [find("min").parse_hidden("3\n"), find("password").parse_hidden("3\n")],
        [Ok(json!(3)), Ok(json!("3\n"))]
    );
}

#[test]
fn defaults_are_filled_in_at_every_depth() {
    let package = package();
    for (name, given, typed, padded, canonical) in [
        ("storage", "~", "{size: 1Gi}", "{size: 1Gi, class: ~, tags: []}", "~"),
        ("storage", "{size: 1Gi}", "{size: 1Gi}", "{size: 1Gi, class: ~, tags: []}", "~"),
        (
            "storage",
            "{size: 1Gi, class: a}",
            "{size: 1Gi, class: a}",
            "{size: 1Gi, class: a, tags: []}",
            "{class: a}",
        ),
        ("s3", "~", "~", "~", "~"),
        ("s3", "{bucket: b}", "{bucket: b, region: eu}", "{bucket: b, region: eu}", "{bucket: b}"),
        ("users", "~", "~", "[]", "~"),
        (
            "users",
            "[{name: a, admin: false}]",
            "[{name: a, admin: false}]",
            "[{name: a, admin: false}]",
            "[{name: a}]",
        ),
        ("cpu", "2", "'2'", "'2'", "'2'"),
        ("min", "~", "1", "1", "1"),
    ] {
        let (parameter, given) = (package.parameter(name).unwrap(), yaml(given));
        let given = Some(&given).filter(|given| !given.is_null());
        let forms =
            [parameter.typed(given), parameter.padded(given), parameter.canonical(given).unwrap_or_default()];
        assert_eq!(forms, [typed, padded, canonical].map(yaml), "{name}: {given:?}");
    }
}

#[test]
fn a_kudo_parameter_is_typed_as_declared() {
    let package = version(
        "1.0.0",
        "{name: A, type: integer, default: 3}, {name: B, default: 'true'}, {name: C, type: string, default: 3}, {name: D, type: boolean, default: ''}",
    );
    let typed: Vec<_> = package.parameters.iter().map(|parameter| parameter.typed(None)).collect();
    assert_eq!(json!(typed), json!([3, true, "3", null]));
    assert_eq!(package.parameters[0].canonical(None), Some(json!("3")));
}

#[test]
fn what_is_given_elsewhere_counts_and_is_not_judged() {
    let package = typed("1.0.0", "{parameters: [{name: A_B, required: true}, {name: c}], rules: [{rule: self.A_B != 'x'}, {rule: has(self.c)}]}").unwrap();
    let beside = |spec, names: &[&str]| {
        outcome(package.arguments_beside(&fields(spec), &names.iter().map(|&n| n.into()).collect::<Vec<_>>()))
    };
    assert_rows([
        (beside("{c: x}", &[]), "parameter A_B (spec.aB) is required"),
        (beside("{c: x}", &["aB"]), "accepted"),
        (beside("{}", &["A_B"]), "must satisfy has(self.c)"),
        (beside("{c: x}", &["A_C"]), "has no parameter A_C; did you mean A_B?"),
    ]);
}

#[test]
fn deprecations_name_what_is_set() {
    let package = package();
    let warnings = |spec| package.deprecations(&package.arguments(&fields(spec)).unwrap());
    assert_eq!(warnings("{storage: {size: 1Gi}}"), [""; 0]);
    assert_eq!(
        warnings("{logLevel: a, storage: {class: b}}"),
        [
            "parameter log.level (spec.logLevel) is deprecated: Use mode.",
            "parameter storage (spec.storage.class) is deprecated"
        ]
    );
}

#[test]
fn a_dotted_path_sets_one_property() {
    let package = package();
    let mut spec = fields("{storage: {class: a}}");
    let mut set = |path, text| outcome(set_argument(&package.parameters, &mut spec, path, text));
    assert_rows([
        (set("storage.size", "5Gi"), "accepted"),
        (set("storage.tags", "[a, b]"), "accepted"),
        (set("s3.region", "007"), "accepted"),
        (set("labels.app.kubernetes.io/name", "true"), "accepted"),
        (set("log.level", "1.10"), "accepted"),
        (set("storage.size", "1"), "(spec.storage.size) must be at least 100Mi"),
        (set("storage.sise", "1"), "(spec.storage) has no field \"sise\"; did you mean size?"),
        (set("storag.size", "1"), "there is no parameter storag.size; did you mean storage?"),
        (set("users.0.name", "a"), "give the whole list"),
        (set("min.a", "1"), "(spec.min) has no field \"a\""),
        (set("labels.", "1"), "has no field \"\""),
    ]);
    let expected = "{storage: {class: a, size: 5Gi, tags: [a, b]}, s3: {region: '007'}, logLevel: '1.10',
        labels: {team: a, app.kubernetes.io/name: 'true'}}";
    assert_eq!(spec, fields(expected));
}

#[test]
fn an_argument_file_keeps_text_as_written() {
    let mut spec = fields("{}");
    let warnings = package()
        .read_argument_file("p.yaml", "labels: {a: 1.10, b: no}\nmin: '2'\nmax: 010", &mut spec)
        .unwrap();
    assert_eq!(spec, fields("{labels: {a: '1.10', b: 'no'}, min: 2, max: 8}"));
    assert_eq!(warnings.iter().map(|warning| warning.line).collect::<Vec<_>>(), [3]);
}
