//! The Instance that a KudoOperator task stands for.

use davit_api::names::{MAX_LABEL, is_dns_label};
use davit_api::{API_VERSION, Object, kudo, short_digest};
use davit_package::{Child, Problem, text_of};
use davit_template::Origin;
use davit_yaml::Kind;
use serde_json::{Value, json};

use crate::plan::{Bound, Renderer};
use crate::scope::Place;
use crate::{Form, Manifest, RenderError, Work};

struct Argument {
    name: String,
    value: Value,
    origin: Origin,
}

/// As KUDO reads a file of parameters.
fn kudo_text(value: &Value) -> String {
    match value {
        Value::Number(number) => number.as_f64().map(davit_yaml::format_float).unwrap_or_default(),
        Value::Array(_) | Value::Object(_) => davit_yaml::to_go_string(value),
        _ => text_of(value),
    }
}

fn kudo_instance(name: &str, operator: &str, child: &Child, arguments: &[Argument]) -> Value {
    let mut object = json!({
        "apiVersion": kudo::API_VERSION,
        "kind": "Instance",
        "metadata": {"name": name, "labels": {"kudo.dev/operator": operator}},
        "spec": {"operatorVersion": {"name": kudo::version_name(operator, &child.app_version, &child.version)}},
    });
    arguments.iter().for_each(|it| object.set(&["spec", "parameters", &it.name], kudo_text(&it.value)));
    object
}

/// The Instance, after a Secret for the arguments that must not show in it.
fn instance(
    name: &str,
    operator: &str,
    child: &Child,
    arguments: &[Argument],
    file: &str,
    seed: &[u8],
) -> Vec<Manifest> {
    let mut object = json!({"apiVersion": API_VERSION, "kind": "Instance", "metadata": {"name": name}, "spec": {"operator": operator}});
    if !child.version.is_empty() {
        object.set(&["spec", "version"], child.version.as_str());
    }
    let secret_name = format!("{name}.arguments");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret_name}});
    let (mut secret, mut sources) = (Manifest::new(secret, file, 1), Vec::new());
    for Argument { name, value, origin } in arguments.iter().filter(|it| !it.value.is_null()) {
        if origin.is_secret() || origin.is_random() {
            // A new value gets a new key, so that the child's generation moves and its parent waits for it.
            let salted = short_digest(&json!([seed, name, value]));
            let key = if origin.is_random() { name.clone() } else { format!("{name}.{salted:.8}") };
            secret.object.set(&["stringData", &key], text_of(value));
            secret.generated.extend(origin.is_random().then(|| name.clone()));
            sources.push(json!({"name": name, "secretKeyRef": {"name": secret_name, "key": key}}));
        } else {
            object.set(&["spec", "arguments", name], value.clone());
        }
    }
    let secret = (!sources.is_empty()).then(|| {
        object.set(&["spec", "argumentsFrom"], sources);
        secret
    });
    secret.into_iter().chain([Manifest::new(object, file, 1)]).collect()
}

impl Renderer<'_> {
    pub fn child(&mut self, task: &str, operator: &str, child: &Child) -> Result<Work, RenderError> {
        let arguments = self.child_arguments(&child.parameter_file)?;
        if self.scope.context.form == Form::Plain {
            return Ok(Work::Nothing);
        }
        if !is_dns_label(operator) {
            return Ok(Work::Unsupported(format!(
                "task {task} needs the package {operator}, which only `davit install` and `davit package manifest` look up"
            )));
        }
        let own = format!("{}-{operator}", self.scope.context.instance);
        let name = if child.instance.is_empty() { &own } else { &child.instance };
        if name.len() > MAX_LABEL {
            let advice = "give the instance a shorter name, or the task an instanceName";
            return Err(RenderError::Input(format!(
                "task {task}: the name {name} has over {MAX_LABEL} characters; {advice}"
            )));
        }
        let file = if child.parameter_file.is_empty() { "operator.yaml" } else { &child.parameter_file };
        let manifests = match self.scope.situation.inherited.is_some() && !child.version.is_empty() {
            true => vec![Manifest::new(kudo_instance(name, operator, child, &arguments), file, 1)],
            false => instance(name, operator, child, &arguments, file, &self.scope.context.seed),
        };
        let finished = manifests.into_iter().filter_map(|it| self.finish(it, Bound::Here).transpose());
        Ok(Work::Apply(finished.collect::<Result<_, _>>()?))
    }

    fn child_arguments(&mut self, path: &str) -> Result<Vec<Argument>, RenderError> {
        if path.is_empty() {
            return Ok(Vec::new());
        }
        let (source, output) = self.scope.file(path, &Place::default())?;
        let refuse = |line: usize, why: &str| {
            let start = output.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
            Problem::at(
                path,
                source,
                output.source_line(start),
                format!("it must render to a YAML map of arguments{why}"),
            )
        };
        let documents =
            davit_yaml::parse(&output.text).map_err(|e| refuse(e.line, &format!(": {}", e.message)))?;
        match documents.iter().find(|node| !node.to_json().is_null()) {
            None => Ok(Vec::new()),
            Some(davit_yaml::Node { kind: Kind::Map(entries), .. }) => Ok((entries.iter())
                .map(|entry| Argument {
                    name: entry.key.clone(),
                    value: entry.value.to_json(),
                    origin: output.origin(entry.value.span.clone()),
                })
                .collect()),
            Some(other) => Err(refuse(other.line, "").into()),
        }
    }
}
