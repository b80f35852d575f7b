//! The KUDO Instance that a KudoOperator task stands for.

use davit_api::{Object, kudo};
use davit_package::{Child, Problem, text_of};
use serde_json::{Value, json};

use crate::scope::{Place, Scope};
use crate::{Manifest, RenderError};

/// As KUDO reads a file of parameters.
fn text(value: &Value) -> String {
    match value {
        Value::Number(number) => number.as_f64().map(davit_yaml::format_float).unwrap_or_default(),
        Value::Array(_) | Value::Object(_) => davit_yaml::to_go_string(value),
        _ => text_of(value),
    }
}

pub(crate) fn instance(scope: &mut Scope, operator: &str, child: &Child) -> Result<Manifest, RenderError> {
    let (package, path) = (scope.package, &child.parameter_file);
    let name = if child.instance.is_empty() {
        format!("{}-{operator}", scope.context.instance)
    } else {
        child.instance.clone()
    };
    let mut object = json!({
        "apiVersion": kudo::API_VERSION,
        "kind": "Instance",
        "metadata": {"name": name, "labels": {"kudo.dev/operator": operator}},
        "spec": {"operatorVersion": {"name": kudo::version_name(operator, &child.app_version, &child.version)}},
    });
    if path.is_empty() {
        return Ok(Manifest::new(object, "operator.yaml", 1));
    }
    let (Some(template), Some(source)) = (package.templates.get(path), package.files.get(path)) else {
        return Err(Problem::in_file(path, "the template is missing, or does not parse").into());
    };
    let output = scope.output(template, source, &Place::default())?;
    match davit_yaml::from_str(&output.text) {
        Ok(Value::Null) => {}
        Ok(Value::Object(parameters)) => {
            parameters
                .iter()
                .for_each(|(name, value)| object.set(&["spec", "parameters", name], text(value)));
        }
        _ => return Err(Problem::in_file(path, "it must render to a YAML map of arguments").into()),
    }
    Ok(Manifest::new(object, path, 1))
}
