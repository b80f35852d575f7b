//! The package in one of KUDO's OperatorVersions.

use davit_api::Object;
use davit_api::catalog::Files;
use serde_json::{Value, json};

use crate::{Package, Parameter, text_of};

/// These keys of a map, unless they hold nothing. KUDO stores nulls and empty text for what a package leaves out.
fn pick(from: &Value, keys: &[&str]) -> Value {
    let given =
        keys.iter().map(|key| (*key, &from[key])).filter(|(_, value)| !value.is_null() && *value != "");
    Value::Object(given.map(|(key, value)| (key.into(), value.clone())).collect())
}

fn parameter(stored: &Value) -> Value {
    let mut parameter = pick(stored, &["name", "displayName", "description", "trigger", "immutable", "enum"]);
    // In params.yaml, a parameter that says nothing is required.
    parameter.set(&["required"], stored["required"] == true);
    if !stored["default"].is_null() {
        parameter.set(&["default"], text_of(&stored["default"]));
    }
    if !stored.text(&["value-type"]).is_empty() {
        parameter.set(&["type"], stored["value-type"].clone());
    }
    parameter
}

fn task(stored: &Value) -> Value {
    const KEYS: &[&str] = &[
        "resources",
        "parameter",
        "done",
        "wantErr",
        "fatal",
        "pod",
        "package",
        "operatorVersion",
        "appVersion",
        "instanceName",
        "parameterFile",
    ];
    let mut task = pick(stored, &["name", "kind"]);
    task.set(&["spec"], pick(&stored["spec"], KEYS));
    let files =
        stored.items(&["spec", "pipe"]).iter().map(|file| pick(file, &["file", "envFile", "kind", "key"]));
    if files.len() > 0 {
        task.set(&["spec", "pipe"], files.collect::<Value>());
    }
    task
}

fn plan(stored: &Value) -> Value {
    let phases = stored.items(&["phases"]).iter().map(|stored| {
        let mut phase = pick(stored, &["name", "strategy"]);
        let steps = stored.items(&["steps"]).iter().map(|step| pick(step, &["name", "tasks"]));
        phase.set(&["steps"], steps.collect::<Value>());
        phase
    });
    let mut plan = pick(stored, &["strategy"]);
    plan.set(&["phases"], phases.collect::<Value>());
    plan
}

/// All of a parameter that bears on what runs. KUDO does not store the rest, or not as it was written.
fn essence(parameter: &Parameter) -> Value {
    let Parameter { name, default, required, trigger, immutable, choices, kind, .. } = parameter;
    json!([name, kind.is_scalar(), default, required, trigger, immutable, choices, parameter.is_typed()])
}

impl Package {
    /// Only KUDO's own keys are read, so it gets no cluster resources, no API group and no rules for adoption.
    pub fn from_kudo(object: &Value) -> Result<Self, String> {
        let spec = &object["spec"];
        let (name, version) = (spec.text(&["operator", "name"]), spec.text(&["version"]));
        if name.is_empty() || version.is_empty() {
            return Err("it needs spec.operator.name and spec.version".into());
        }
        let plans = spec["plans"].as_object().into_iter().flatten();
        let mut operator = pick(spec, &["appVersion"]);
        operator.set(&["apiVersion"], davit_api::kudo::API_VERSION);
        operator.set(&["name"], name);
        operator.set(&["operatorVersion"], version);
        operator.set(&["tasks"], spec.items(&["tasks"]).iter().map(task).collect::<Value>());
        operator.set(&["plans"], Value::Object(plans.map(|(name, it)| (name.clone(), plan(it))).collect()));
        let parameters: Value = spec.items(&["parameters"]).iter().map(parameter).collect();
        let parameters = json!({"apiVersion": davit_api::kudo::API_VERSION, "parameters": parameters});

        let templates = spec["templates"].as_object().into_iter().flatten();
        let mut files: Files =
            templates.map(|(key, text)| (format!("templates/{key}"), text_of(text))).collect();
        for (path, mut content) in [("operator.yaml", operator), ("params.yaml", parameters)] {
            content.sort_all_objects();
            files.insert(path.into(), davit_yaml::to_string(&content));
        }
        Self::load(files).map_err(|problem| problem.headline().to_string())
    }

    /// Whether this runs as one that was [imported](Self::from_kudo) does, with nothing that KUDO could not store.
    pub fn is_source_of(&self, imported: &Self) -> bool {
        self.difference(imported).is_none()
            && (&self.api, &self.shape, self.allow_rollback)
                == (&imported.api, &imported.shape, imported.allow_rollback)
            && self.cluster.is_none()
            && self.operations.len()
                + self.outputs.len()
                + self.health.len()
                + self.adopt.len()
                + self.rules.len()
                == 0
            && self.parameters.iter().all(|parameter| !parameter.secret && parameter.generate.is_none())
    }

    /// What tells this from another package of its name and version, if they would not run alike.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let text =
            |package: &Self, path: &String| package.files.get(path).map(|text| text.replace("\r\n", "\n"));
        let mut names = self.parameters.iter().chain(&other.parameters).map(|parameter| &parameter.name);
        if self.dialect != other.dialect {
            Some("the dialect".into())
        } else if self.app_version != other.app_version {
            Some("appVersion".into())
        } else if let Some(name) =
            names.find(|name| self.parameter(name).map(essence) != other.parameter(name).map(essence))
        {
            Some(format!("the parameter {name}"))
        } else if let Some(name) = first_difference(&self.tasks, &other.tasks) {
            Some(format!("the task {name}"))
        } else if let Some(name) = first_difference(&self.plans, &other.plans) {
            Some(format!("the plan {name}"))
        } else {
            self.templates.keys().find(|path| text(self, path) != text(other, path)).cloned()
        }
    }
}

fn first_difference<'m, T: PartialEq>(
    a: &'m std::collections::BTreeMap<String, T>,
    b: &'m std::collections::BTreeMap<String, T>,
) -> Option<&'m String> {
    a.keys().chain(b.keys()).find(|name| a.get(*name) != b.get(*name))
}
