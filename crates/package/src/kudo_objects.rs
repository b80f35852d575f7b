//! A package as KUDO's Operator and OperatorVersion.

use davit_api::{Object, kudo};
use serde_json::{Value, json};

use crate::{Package, Parameter, ParameterType, Plan, Task};

fn without_empty(mut map: Value) -> Value {
    map.map_mut(&[]).retain(|_, value| !value.is_null() && value != "");
    map
}

fn key(path: &str) -> &str {
    path.strip_prefix("templates/").unwrap_or(path)
}

fn parameter(parameter: &Parameter) -> Value {
    let kind = if parameter.kind == ParameterType::Scalar { "" } else { parameter.kind.word() };
    let Parameter { name, description, required, trigger, immutable, choices, default, .. } = parameter;
    let mut stored = without_empty(json!({
        "name": name, "description": description, "required": required, "trigger": trigger, "value-type": kind,
        "immutable": immutable, "enum": (!choices.is_empty()).then_some(choices),
    }));
    default.iter().for_each(|value| stored.set(&["default"], parameter.kudo_text(value)));
    stored
}

fn task(name: &str, task: &Task) -> Result<Value, String> {
    let keys = |paths: &[String]| paths.iter().map(|path| key(path)).collect::<Value>();
    let (kind, spec) = match task {
        Task::Apply { templates } => ("Apply", json!({"resources": keys(templates)})),
        Task::Delete { templates } => ("Delete", json!({"resources": keys(templates)})),
        Task::Toggle { parameter, templates } => {
            ("Toggle", json!({"parameter": parameter, "resources": keys(templates)}))
        }
        Task::Dummy { done, error, fatal } => {
            ("Dummy", json!({"done": done, "wantErr": error, "fatal": fatal}))
        }
        Task::Pipe(pipe) => {
            let files = pipe.files.iter().map(|it| {
                without_empty(
                    json!({"file": it.file, "envFile": it.env_file, "kind": it.kind, "key": it.key}),
                )
            });
            ("Pipe", json!({"pod": key(&pipe.pod), "pipe": files.collect::<Value>()}))
        }
        Task::KudoOperator { package, child } => (
            "KudoOperator",
            json!({
                "package": package, "operatorVersion": child.version, "appVersion": child.app_version,
                "instanceName": child.instance, "parameterFile": key(&child.parameter_file),
            }),
        ),
        _ => return Err(format!("the task {name}")),
    };
    Ok(json!({"name": name, "kind": kind, "spec": without_empty(spec)}))
}

fn plan(plan: &Plan) -> Value {
    let phases = plan.phases.iter().map(|phase| {
        let steps: Value =
            phase.steps.iter().map(|step| json!({"name": step.name, "tasks": step.tasks})).collect();
        json!({"name": phase.name, "strategy": phase.strategy.word(), "steps": steps})
    });
    json!({"strategy": plan.strategy.word(), "phases": phases.collect::<Value>()})
}

impl Package {
    /// The Operator and the OperatorVersion, unless they could not hold all of the package.
    pub fn to_kudo(&self, namespace: &str) -> Result<[Value; 2], String> {
        let unfit = |what: String| {
            format!(
                "{} {} cannot be stored in KUDO's objects, which have no place for {what}",
                self.name, self.version
            )
        };
        if self.dialect != crate::Dialect::Kudo {
            return Err(unfit(format!("a package of {}", davit_api::API_VERSION)));
        }
        let object = |kind: &str, name: &str, spec: Value| {
            let metadata = json!({"name": name, "namespace": namespace});
            json!({"apiVersion": kudo::API_VERSION, "kind": kind, "metadata": metadata, "spec": without_empty(spec)})
        };
        let mut operator = object("Operator", &self.name, self.operator_object()["spec"].take());
        let manifest = self.namespace_manifest.as_deref().map(key);
        let least = self.kubernetes_version.as_ref().map(crate::Version::as_str);
        for (field, text) in [("kubernetesVersion", least), ("namespaceManifest", manifest)] {
            text.into_iter().for_each(|text| operator.set(&["spec", field], text));
        }

        let templates = self
            .files
            .iter()
            .filter_map(|(path, text)| Some((path.strip_prefix("templates/")?, text.as_str())));
        let tasks = self
            .tasks
            .iter()
            .map(|(name, it)| task(name, it))
            .collect::<Result<Value, _>>()
            .map_err(unfit)?;
        let spec = json!({
            "operator": {"name": self.name, "kind": "Operator"},
            "version": self.version.as_str(),
            "appVersion": self.app_version,
            "templates": Value::from_iter(templates),
            "tasks": tasks,
            "plans": Value::from_iter(self.plans.iter().map(|(name, it)| (name, plan(it)))),
            "parameters": self.parameters.iter().map(parameter).collect::<Value>(),
        });
        let name = kudo::version_name(&self.name, &self.app_version, self.version.as_str());
        let version = object("OperatorVersion", &name, spec);
        let imported = Self::from_kudo(&version)?;
        match self.is_source_of(&imported) {
            true => Ok([operator, version]),
            false => {
                Err(unfit(self.difference(&imported).unwrap_or_else(|| "its keys that KUDO lacks".into())))
            }
        }
    }
}
