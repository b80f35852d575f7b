//! What a template sees.

use std::collections::BTreeMap;

use davit_api::Arguments;
use davit_package::{Dialect, Package, ParameterType, Plan, Task, text_of};
use davit_template::{Origin, Value};
use jiff::Timestamp;
use serde_json::json;

#[derive(Clone, Debug, PartialEq)]
pub struct Context {
    pub instance: String,
    pub namespace: String,
    pub plan: String,
    pub arguments: Arguments,
    pub now: Timestamp,
    pub seed: [u8; 32],
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// As the templates wrote it.
    Plain,
    /// Translated to the APIs that are served today, and labelled.
    Prepared,
}

impl Context {
    /// The name of the object that holds each of the plan's Pipe results, by key.
    pub(crate) fn pipes(&self, package: &Package, plan: &Plan) -> BTreeMap<String, String> {
        let mut pipes = BTreeMap::new();
        for (phase, step, task) in plan.tasks() {
            let Some(Task::Pipe { keys, .. }) = package.tasks.get(task) else { continue };
            for key in keys {
                let parts = [&self.instance, &self.plan, &phase.name, &step.name, task, key];
                let parts =
                    parts.map(|part| part.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), ""));
                pipes.insert(key.clone(), parts.join("."));
            }
        }
        pipes
    }

    pub(crate) fn data(
        &self,
        package: &Package,
        pipes: &BTreeMap<String, String>,
        phase: &str,
        step: &str,
    ) -> Value {
        let texts = [
            ("Name", self.instance.as_str()),
            ("Namespace", &self.namespace),
            ("OperatorName", &package.name),
            ("OperatorVersion", package.version.as_str()),
            ("AppVersion", &package.app_version),
            ("PlanName", &self.plan),
            ("PhaseName", phase),
            ("StepName", step),
        ];
        let parameters = match package.dialect {
            Dialect::Kudo | Dialect::Davit => self.kudo_parameters(package),
        };
        let pipes = Value::string_map(pipes.clone());
        let entries = texts.into_iter().map(|(key, text)| (key, Value::string(text)));
        Value::map(
            entries.chain([("Params", parameters), ("Pipes", pipes)]).map(|(key, value)| (key.into(), value)),
        )
    }

    /// Every declared parameter. All but lists and maps are text.
    fn kudo_parameters(&self, package: &Package) -> Value {
        Value::map(package.parameters.iter().map(|parameter| {
            let mut value = match (parameter.kind, parameter.value(&self.arguments)) {
                (ParameterType::Array | ParameterType::Map, Some(value)) => Value::from_json(value),
                (ParameterType::Array, None) => Value::from_json(&json!([])),
                (ParameterType::Map, None) => Value::nil(),
                (_, value) => Value::string(&value.map(text_of).unwrap_or_default()),
            };
            // A default is the author's text, and so has no origin.
            if self.arguments.contains_key(&parameter.name) {
                value = value.with_origin(&Origin::argument(&parameter.name));
            }
            (parameter.name.clone(), value)
        }))
    }
}
