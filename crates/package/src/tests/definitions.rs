use super::*;

/// The CRD's schema of the parameter `a`, without its description, over versions that declare it so.
fn union(declared: &[&str]) -> Value {
    let versions: Vec<_> = (declared.iter().enumerate())
        .map(|(minor, a)| typed(&format!("1.{minor}.0"), &format!("parameters: [{{name: a, {a}}}]")).unwrap())
        .collect();
    let mut schema =
        spec_of(&definition(&versions.iter().collect::<Vec<_>>()).unwrap())["properties"]["a"].take();
    schema.map_mut(&[]).remove("description");
    schema
}

#[test]
fn a_union_is_as_loose_as_its_loosest_version() {
    for (old, new, expected) in [
        (
            "type: number, minimum: 1, maximum: 5",
            "type: number, minimum: 2, maximum: 9, default: 3",
            "{type: number, minimum: 1, maximum: 9}",
        ),
        ("minLength: 2, pattern: a", "maxLength: 3, pattern: b", "{type: string}"),
        ("enum: [a], pattern: a", "enum: [ab], pattern: a", "{type: string, enum: [ab, a], pattern: a}"),
        ("type: map", "type: array", "{x-kubernetes-preserve-unknown-fields: true}"),
        (
            "type: object, properties: {b: {required: true}, c: {required: true, maxLength: 1}}",
            "type: object, properties: {c: {required: true, maxLength: 2}, d: {required: true}}",
            "{type: object, nullable: true, required: [c], properties: {b: {type: string}, c: {type: string, maxLength: 2}, d: {type: string}}}",
        ),
        (
            "rules: [{rule: self != 'a'}, {rule: self != 'b', message: old}]",
            "rules: [{rule: self != 'b', message: new}]",
            "{type: string, x-kubernetes-validations: [{rule: self != 'b', message: new}]}",
        ),
        ("pattern: a, secret: true", "pattern: a", "{type: string}"),
    ] {
        assert_eq!(union(&[old, new]), yaml(expected), "{old} and {new}");
    }
}

#[test]
fn a_rule_is_served_only_if_that_is_safe() {
    let properties = "{i: {type: integer}, x: {type: number}, s: {}, d: {default: a}, q: {type: quantity}, \
        namespace: {}, l: {type: array, items: {}}, o: {type: object, properties: {d: {default: a}}}}";
    for (rule, served) in [
        ("!has(self.i) || self.i % 2 == 1 && self.i < self.x", true),
        ("self.s in ['a', 'b'] ? size(self.l) > 0 : self.s.matches('^a+$')", true),
        ("self.d == 'a'", false),
        ("has(self.o)", false),
        ("has(self.q)", false),
        ("self.namespace == 'a'", false),
        ("self.x == 1", false),
        ("self.i == 'a'", false),
        ("self.i + 1", false),
        ("self.l.all(a, a != '')", false),
        (&format!("self.s.matches('{}')", "a".repeat(200)), false),
    ] {
        let schema =
            union(&[&format!("type: object, properties: {properties}, rules: [{{rule: {}}}]", json!(rule))]);
        assert_eq!(schema["x-kubernetes-validations"].is_array(), served, "{rule}");
    }
    for (limit, served) in [("", false), ("maxItems: 10,", true)] {
        let schema =
            union(&[&format!("type: array, {limit} items: {{rules: [{{rule: self.contains('a')}}]}}")]);
        assert_eq!(schema["items"]["x-kubernetes-validations"].is_array(), served, "{limit}");
    }
}

#[test]
fn descriptions_tell_what_the_schema_cannot() {
    let params = "parameters: [{name: a, type: object, deprecated: Use b., properties: {size: {type: quantity, default: 1Gi, maximum: 2Gi}}}, {name: b, secret: true, default: hunter2}]";
    let spec = spec_of(&definition(&[&typed("1.0.0", params).unwrap()]).unwrap());
    let a = &spec["properties"]["a"];
    assert_eq!(a["description"], "Parameter a; deprecated: Use b.");
    assert_eq!(
        a["properties"]["size"]["description"],
        "A quantity such as 500m or 2Gi; at most 2Gi; default 1Gi."
    );
    assert!(!spec.to_string().contains("hunter2"));
}

#[test]
fn an_operation_has_one_definition_over_all_versions() {
    let versions = [("1.0.0", "{name: a, required: true}"), ("2.0.0", "{name: a, required: true}, {name: b, required: true}")].map(|(version, list)| {
        let operator = format!("{{apiVersion: davit.dev/v1, name: db, operatorVersion: {version}, plans: {{deploy: {{}}, dump: {{}}}}, operations: {{dump: {{parameters: [{list}]}}}}}}");
        Package::load(Files::from([("operator.yaml".into(), operator)])).unwrap()
    });
    let definitions = operation_definitions(&[&versions[0], &versions[1]]);
    let [(name, crd)] = &definitions[..] else { panic!("{definitions:?}") };
    assert_eq!((name.as_str(), crd.name()), ("dump", "dbdumps.db.davit.dev"));
    assert_eq!(spec_of(crd)["required"], json!(["instance", "a"]));
    assert_eq!(spec_of(crd)["properties"]["b"]["description"], "Parameter b; only in 2.0.0.");
}
