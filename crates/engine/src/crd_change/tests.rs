use davit_api::Object;
use serde_json::{Value, json};

use super::{Findings, check};

fn yaml(text: &str) -> Value {
    let text = text.replace("KEEP", "x-kubernetes-preserve-unknown-fields: true");
    davit_yaml::from_str(&text.replace("EITHER", "x-kubernetes-int-or-string: true")).unwrap()
}

fn version(name: &str, storage: bool, spec: &Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    json!({"name": name, "served": true, "storage": storage, "schema": {"openAPIV3Schema": schema}})
}

fn crd(spec: &Value) -> Value {
    json!({"spec": {"scope": "Namespaced", "names": {"kind": "Widget"}, "versions": [version("v1", true, spec)]}})
}

/// The manifest as the API server returns it.
fn served(mut crd: Value) -> Value {
    crd.set(&["status", "storedVersions"], json!(["v1"]));
    crd.set(&["spec", "names", "listKind"], "WidgetList");
    crd.set_default(&["spec", "conversion", "strategy"], "None");
    crd
}

/// Each finding behind its verdict: `X` refused, `!` overridable, `?` a warning.
fn summary(findings: &Findings) -> String {
    let marked = [("X", &findings.refused), ("!", &findings.overridable), ("?", &findings.warnings)];
    let all = marked.iter().flat_map(|(mark, list)| list.iter().map(move |text| format!("{mark} {text}")));
    all.collect::<Vec<_>>().join("; ")
}

/// The old schema of `.spec`, the new one, and the findings.
const SCHEMAS: &str = r#"
{type: string, description: a} | {type: string, description: b, title: c, example: d} |
{type: object} | {type: object, properties: {a: {type: string, default: x}}} |
{type: object} | {type: object, properties: {a: {type: object, required: [b], properties: {b: {type: string}}}}} |
{type: object, required: [a, b]} | {type: object, required: [b]} |
{type: object, required: [a]} | {type: object, required: [b, a]} | ! .spec.b is newly required
{type: object, properties: {a: {type: object, properties: {b: {type: string}}}}} | {type: object, properties: {a: {type: object}}} | ! .spec.a.b is removed
{type: object, properties: {description: {type: string}}} | {type: object} | ! .spec.description is removed
{type: object, properties: {a: {type: string, nullable: true}}} | {type: object, KEEP} |
{type: object, properties: {a: {type: string, default: x}}} | {type: object, KEEP} | ! .spec.a loses the default "x"
{type: object, KEEP} | {type: object} | ! .spec.* is removed
{type: object, KEEP} | {type: object, KEEP, properties: {a: {type: string}}} | ? .spec.a gains a schema, and could hold anything before
{type: object, properties: {a: {type: string}}} | {type: object, additionalProperties: {type: string}} |
{type: object, additionalProperties: {type: string}} | {type: object, additionalProperties: {type: integer}} | ! .spec.* changes its type from string to integer
{type: object, additionalProperties: {type: string}} | {type: object, properties: {a: {type: string}}} | ! .spec.* is removed
{type: array, items: {type: object, properties: {a: {type: string}}}} | {type: array, items: {type: object}} | ! .spec[*].a is removed
{type: array, items: {type: string}} | {KEEP} |
{KEEP} | {type: string} | ! .spec changes its type from any to string
{type: integer} | {type: number} |
{type: number} | {type: integer} | ! .spec changes its type from number to integer
{type: string} | {EITHER, anyOf: [{type: integer}, {type: string}]} |
{EITHER} | {type: integer} | ! .spec changes its type from int-or-string to integer
{type: string} | {type: string, nullable: true} |
{type: string, nullable: true} | {type: string} | ! .spec is no longer nullable
{type: string} | {type: string, enum: [a]} | ! .spec gains an enum
{type: string, enum: [a, b]} | {type: string, enum: [c, b, a]} |
{type: string, enum: [a, b]} | {type: string} |
{type: string, enum: [a, b]} | {type: string, enum: [a, c]} | ! .spec no longer allows "b"
{type: number, enum: [1], default: 1, minimum: 1} | {type: number, enum: [1.0], default: 1.0, minimum: 1.0} |
{type: boolean} | {type: boolean, default: false} | ! .spec gains the default false
{type: integer, default: 1} | {type: integer, default: 2} | ! .spec changes its default from 1 to 2
{type: integer} | {type: integer, maximum: 5} | ! .spec gains the maximum 5
{type: integer, minimum: 2, maximum: 5} | {type: integer, minimum: 1} |
{type: integer, minimum: 1} | {type: integer, minimum: 0, exclusiveMinimum: true} |
{type: number, maximum: 1} | {type: number, maximum: 1, exclusiveMaximum: true} | ! .spec tightens its maximum from 1 to 1 (exclusive)
{type: number, maximum: 1, exclusiveMaximum: true} | {type: number, maximum: 1} |
{type: string} | {type: string, minLength: 0} |
{type: string, maxLength: 9} | {type: string, maxLength: 8} | ! .spec tightens its maxLength from 9 to 8
{type: array} | {type: array, minItems: 1} | ! .spec gains the minItems 1
{type: number, multipleOf: 0.3} | {type: number, multipleOf: 0.1} |
{type: integer} | {type: integer, multipleOf: 1} |
{type: integer, multipleOf: 2} | {type: integer, multipleOf: 4} | ! .spec must now be a multiple of 4
{type: string, pattern: a, format: date} | {type: string} |
{type: string, pattern: a} | {type: string, pattern: b} | ? .spec has a new pattern: "b"
{type: integer, format: int32} | {type: integer, format: int64} |
{type: string} | {type: string, format: date} | ? .spec has a new format: "date"
{type: object} | {type: object, oneOf: [{required: [a]}]} | ? .spec has a new oneOf: [{"required":["a"]}]
{type: string, x-kubernetes-validations: [{rule: a}, {rule: b}]} | {type: string, x-kubernetes-validations: [{rule: b, message: m}]} |
{type: string} | {type: string, x-kubernetes-validations: [{rule: a}]} | ? .spec has a new rule: a
{type: array} | {type: array, x-kubernetes-list-type: atomic} |
{type: array} | {type: array, x-kubernetes-list-type: set} | ? .spec changes its x-kubernetes-list-type from "atomic" to "set"
{type: object} | {type: object, nullable: false, required: [], enum: [], pattern: "", default: null, properties: {}} |
"#;

#[test]
fn schema_changes_get_their_verdicts() {
    for row in SCHEMAS.trim().lines() {
        let [old, new, expected] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let (old, new) = (crd(&yaml(old)), crd(&yaml(new)));
        let expected = expected.replace("! ", "! v1: ").replace("? ", "? v1: ");
        assert_eq!(summary(&check(&served(old), &new)), expected, "{row}");
        assert_eq!(check(&served(new.clone()), &new), Findings::default(), "{row}");
    }
}

#[test]
fn changes_of_the_whole_get_their_verdicts() {
    let (full, bare) = (yaml("{type: object, properties: {a: {type: string}}}"), yaml("{type: object}"));
    let mut live = served(crd(&full));
    // That v2 lacks a field of v1 is a fault that is there already.
    live["spec"]["versions"] = json!([version("v1", true, &full), version("v2", false, &bare)]);
    live["spec"]["names"]["shortNames"] = json!(["w"]);
    let (v1, v2) = ("/spec/versions/0", "/spec/versions/1");
    let root = format!("{v1}/schema/openAPIV3Schema/properties");
    let set = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let remove = |path: &str| json!({"op": "remove", "path": path});
    let moved = [set(&format!("{v1}/storage"), json!(false)), set(&format!("{v2}/storage"), json!(true))];
    let name = yaml("{type: object, properties: {name: {type: string, maxLength: 9}}}");
    for (patch, expected) in [
        (json!([remove("/status"), remove("/spec/conversion")]), ""),
        (json!([set("/spec/versions/-", version("v3", false, &bare))]), ""),
        (json!([set(&format!("{root}/kind"), json!({"type": "string"}))]), ""),
        (json!([set(&format!("{root}/metadata"), name)]), "! v1: .metadata.name gains the maxLength 9"),
        (json!([set("/spec/scope", json!("Cluster"))]), "X the scope changes from Namespaced to Cluster"),
        (json!([set("/spec/names/kind", json!("Gadget"))]), "X the kind changes from Widget to Gadget"),
        (json!([remove(v1)]), "X v1 is removed, but is in status.storedVersions"),
        (json!([remove(v2)]), "! v2 is no longer served"),
        (json!([set(&format!("{v1}/served"), json!(false))]), "! v1 is no longer served"),
        (json!(moved), "! v1: .spec.a is missing from v2, the new storage version"),
        (
            json!([moved[0], moved[1], set("/spec/conversion/strategy", json!("Webhook"))]),
            "? the conversion strategy changes from None to Webhook",
        ),
        (
            json!([set(&format!("{v1}/subresources"), json!({"status": {}}))]),
            "? v1: the status subresource is added",
        ),
        (json!([remove("/spec/names/shortNames")]), "? \"w\" is removed from spec.names.shortNames"),
    ] {
        let mut wanted = live.clone();
        json_patch::patch(&mut wanted, &serde_json::from_value::<json_patch::Patch>(patch.clone()).unwrap())
            .unwrap();
        assert_eq!(summary(&check(&live, &wanted)), expected, "{patch}");
    }
}

#[test]
fn a_webhooks_default_port_and_injected_authority_are_no_change() {
    let mut wanted = crd(&json!({"type": "object"}));
    wanted["spec"]["conversion"] = yaml("{strategy: Webhook, webhook: {clientConfig: {service: {name: a}}}}");
    let mut live = served(wanted.clone());
    live["spec"]["conversion"]["webhook"]["clientConfig"] =
        yaml("{caBundle: eA==, service: {name: a, port: 443}}");
    assert_eq!(check(&live, &wanted), Findings::default());
    wanted["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["name"] = json!("b");
    assert_eq!(summary(&check(&live, &wanted)), "? the conversion webhook changes");
}

struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % sides
    }

    /// A schema whose shape comes from `self` and whose rules come from `rules`.
    fn schema(&mut self, rules: &mut Self, depth: u32) -> Value {
        let mut schema = match self.roll(if depth == 0 { 1 } else { 4 }) {
            0 => json!({"type": if rules.roll(6) == 0 { "number" } else { "integer" }}),
            1 => json!({"type": "array", "items": self.schema(rules, depth - 1)}),
            2 => json!({"type": "object", "additionalProperties": self.schema(rules, depth - 1)}),
            _ => {
                let field = self.schema(rules, depth - 1);
                let name = if rules.roll(6) == 0 { "b" } else { "a" };
                json!({"type": "object", "properties": {name: field}})
            }
        };
        let options = match schema.text(&["type"]) {
            "array" => vec![("minItems", json!(rules.roll(2))), ("maxItems", json!(rules.roll(3)))],
            "object" => {
                vec![("required", json!(["a"])), ("x-kubernetes-preserve-unknown-fields", json!(true))]
            }
            _ => vec![
                ("minimum", json!(rules.roll(4) as f64 / 2.0)),
                ("maximum", json!(rules.roll(4))),
                ("exclusiveMinimum", json!(true)),
                ("multipleOf", json!(1 + rules.roll(2))),
                ("enum", json!([rules.roll(3), rules.roll(3)])),
            ],
        };
        for (key, value) in options.into_iter().filter(|_| rules.roll(4) == 0) {
            schema[key] = value;
        }
        schema
    }

    fn value(&mut self, schema: &Value) -> Value {
        match schema.text(&["type"]) {
            "array" => (0..self.roll(3)).map(|_| self.value(&schema["items"])).collect(),
            "object" => {
                let names: Vec<_> = ["a", "b"].into_iter().filter(|_| self.roll(2) == 0).collect();
                names.into_iter().map(|name| (name, self.value(field(schema, name)))).collect()
            }
            _ => json!(self.roll(9) as f64 / 2.0 - 1.0),
        }
    }
}

fn field<'s>(schema: &'s Value, name: &str) -> &'s Value {
    schema["properties"].get(name).unwrap_or(&schema["additionalProperties"])
}

/// Whether the server would take the value and keep all of it.
fn holds(schema: &Value, value: &Value) -> bool {
    let rule = |key: &str, test: &dyn Fn(f64) -> bool| schema[key].as_f64().is_none_or(test);
    match (schema.text(&["type"]), value) {
        ("array", Value::Array(items)) => {
            let count = items.len() as f64;
            rule("minItems", &|min| count >= min)
                && rule("maxItems", &|max| count <= max)
                && items.iter().all(|item| holds(&schema["items"], item))
        }
        ("object", Value::Object(map)) => {
            (schema["required"].is_null() || map.contains_key("a"))
                && map.iter().all(|(name, value)| match field(schema, name) {
                    Value::Null => schema["x-kubernetes-preserve-unknown-fields"] == true,
                    field => holds(field, value),
                })
        }
        (kind @ ("integer" | "number"), Value::Number(number)) => {
            let n = number.as_f64().unwrap();
            (kind == "number" || n.fract() == 0.0)
                && rule("minimum", &|min| n > min || n == min && schema["exclusiveMinimum"] != true)
                && rule("maximum", &|max| n <= max)
                && rule("multipleOf", &|step| n % step == 0.0)
                && schema["enum"].as_array().is_none_or(|all| all.iter().any(|one| one.as_f64() == Some(n)))
        }
        _ => false,
    }
}

#[test]
fn a_change_without_findings_keeps_every_valid_value() {
    let mut checked = 0;
    for seed in 0..4000 {
        let mut dice = Dice(seed);
        let [old, new] = [(); 2].map(|()| Dice(!seed).schema(&mut dice, 2));
        assert_eq!(check(&served(crd(&old)), &crd(&old)), Findings::default(), "seed {seed}");
        if old == new || check(&served(crd(&old)), &crd(&new)) != Findings::default() {
            continue;
        }
        for value in (0..40).map(|_| dice.value(&old)).filter(|value| holds(&old, value)) {
            assert!(holds(&new, &value), "seed {seed}: {value} fits {old} but not {new}");
            checked += 1;
        }
    }
    assert!(checked > 2000, "{checked}");
}

#[test]
fn malformed_manifests_are_judged_without_a_panic() {
    let live = served(crd(&yaml("{type: object, properties: {a: {type: array, items: {type: integer}}}}")));
    for junk in
        [json!(null), json!(3), json!("x"), json!([[]]), json!({"type": 1, "properties": [], "items": 2})]
    {
        assert!(!check(&live, &junk).refused.is_empty(), "{junk}");
        assert!(!check(&live, &crd(&junk)).overridable.is_empty(), "{junk}");
        assert!(check(&served(crd(&junk)), &live).refused.is_empty(), "{junk}");
    }
}
