//! The Operator and OperatorVersion that KUDO's command line makes of a package's files.

use std::fs;
use std::path::Path;

use crate::support::*;

/// A value as KUDO stores it: numbers pass through a float, and lists and maps become YAML.
pub fn stored_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => davit_yaml::format_float(number.as_f64().unwrap()),
        other => davit_yaml::to_go_string(other),
    }
}

/// Keys match in any case.
fn field<'v>(map: &'v Value, key: &str) -> &'v Value {
    let mut entries = map.as_object().into_iter().flatten();
    entries.find(|(name, _)| name.eq_ignore_ascii_case(key)).map_or(&Value::Null, |(_, value)| value)
}

/// Go writes the fields that are `always` there as empty text, and leaves out the `optional` ones.
fn record(from: &Value, always: &[&str], optional: &[&str]) -> Value {
    let mut record = json!({});
    for key in always.iter().chain(optional) {
        let text = stored_text(field(from, key));
        if always.contains(key) || !text.is_empty() {
            record[key] = json!(text);
        }
    }
    record
}

/// Null if there is no list.
fn each(list: &Value, convert: impl Fn(&Value) -> Value) -> Value {
    list.as_array().map_or(Value::Null, |items| items.iter().map(convert).collect())
}

fn parameter(declared: &Value) -> Value {
    let mut stored = record(declared, &["name"], &["displayName", "description", "trigger"]);
    stored["required"] = json!(*field(declared, "required") != false);
    stored["immutable"] = json!(*field(declared, "immutable") == true);
    let kind = field(declared, "type").text(&[]);
    if !kind.is_empty() {
        stored["value-type"] = json!(kind);
    }
    match field(declared, "default") {
        Value::Null if kind == "array" || kind == "map" => stored["default"] = json!("null\n"),
        Value::Null => {}
        default => stored["default"] = json!(stored_text(default)),
    }
    if field(declared, "enum").is_array() {
        stored["enum"] = each(field(declared, "enum"), |choice| json!(stored_text(choice)));
    }
    stored
}

fn task(declared: &Value) -> Value {
    let given = field(declared, "spec");
    let optional =
        ["parameter", "pod", "package", "operatorVersion", "appVersion", "instanceName", "parameterFile"];
    let mut spec = record(given, &[], &optional);
    spec["resources"] = field(given, "resources").clone();
    spec["pipe"] = each(field(given, "pipe"), |file| record(file, &["file", "envFile", "kind", "key"], &[]));
    for flag in ["done", "wantErr", "fatal"].into_iter().filter(|flag| *field(given, flag) == true) {
        spec[flag] = json!(true);
    }
    let mut stored = record(declared, &["name", "kind"], &[]);
    stored["spec"] = spec;
    stored
}

fn plan(declared: &Value) -> Value {
    let step =
        |step: &Value| json!({"name": stored_text(field(step, "name")), "tasks": field(step, "tasks")});
    let mut stored = record(declared, &["strategy"], &[]);
    stored["phases"] = each(field(declared, "phases"), |declared| {
        let mut phase = record(declared, &["name", "strategy"], &[]);
        phase["steps"] = each(field(declared, "steps"), step);
        phase
    });
    stored
}

fn templates(root: &Path, folder: &Path, all: &mut Value) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let key = path.strip_prefix(root).unwrap().to_str().unwrap();
        if path.is_dir() {
            templates(root, &path, all);
        } else if key.contains(".yaml") {
            all[key] = json!(fs::read_to_string(&path).unwrap());
        }
    }
}

/// The Operator and the OperatorVersion.
pub fn package_objects(folder: impl AsRef<Path>, namespace: &str) -> [Value; 2] {
    let read = |file| davit_yaml::from_str(&fs::read_to_string(folder.as_ref().join(file)).unwrap()).unwrap();
    let (operator, parameters) = (read("operator.yaml"), read("params.yaml"));
    let [name, app_version, version] =
        ["name", "appVersion", "operatorVersion"].map(|key| stored_text(field(&operator, key)));
    let object = |kind: &str, name: &str, spec: Value| {
        let metadata = json!({"name": name, "namespace": namespace});
        json!({"apiVersion": "kudo.dev/v1beta1", "kind": kind, "metadata": metadata, "spec": spec, "status": {}})
    };
    let mut about = record(
        &operator,
        &[],
        &["description", "kudoVersion", "kubernetesVersion", "url", "namespaceManifest"],
    );
    about["maintainers"] = each(field(&operator, "maintainers"), |who| record(who, &[], &["name", "email"]));

    let mut spec = record(&operator, &[], &["appVersion"]);
    spec["operator"] = json!({"name": name, "kind": "Operator"});
    spec["version"] = json!(version);
    spec["parameters"] = each(field(&parameters, "parameters"), parameter);
    spec["tasks"] = each(field(&operator, "tasks"), task);
    spec["plans"] =
        field(&operator, "plans").as_object().unwrap().iter().map(|(name, it)| (name, plan(it))).collect();
    let root = folder.as_ref().join("templates");
    templates(&root, &root, &mut spec["templates"]);
    [
        object("Operator", &name, about),
        object("OperatorVersion", &version_name(&name, &app_version, &version), spec),
    ]
}

pub fn version_name(operator: &str, app_version: &str, version: &str) -> String {
    if app_version.is_empty() {
        format!("{operator}-{version}")
    } else {
        format!("{operator}-{app_version}-{version}")
    }
}
