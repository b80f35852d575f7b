//! params.yaml.

use std::collections::HashSet;

use davit_yaml::{Kind, Node};
use serde_json::{Value, json};

use crate::names::fields_of;
use crate::reader::{Reader, Section, doubt};
use crate::{CLEANUP, Parameter, ParameterType, Problem, nearest, text_of};

const KEYS: &[&str] = &[
    "name",
    "displayName",
    "description",
    "type",
    "default",
    "required",
    "trigger",
    "immutable",
    "enum",
    "group",
    "advanced",
    "hint",
];

pub(super) fn load(reader: &mut Reader, plans: &[&str]) -> Result<Vec<Parameter>, Problem> {
    let root = reader.document()?;
    let top = reader.section(&root, "the file", &["apiVersion", "parameters", "groups"])?;
    super::check_dialect(reader, &top)?;

    let mut parameters = Vec::new();
    let mut seen = HashSet::new();
    for node in reader.list(&top, "parameters")? {
        let section = reader.section(node, "a parameter", KEYS)?;
        let parameter = parameter(reader, &section, plans)?;
        if !seen.insert(parameter.name.clone()) {
            reader.warn(
                section.line,
                format!("parameter {} is declared twice; the last counts", parameter.name),
            );
            parameters.retain(|(_, earlier): &(Section, Parameter)| earlier.name != parameter.name);
        }
        parameters.push((section, parameter));
    }

    let fields = fields_of(&parameters.iter().map(|(_, p)| p.name.as_str()).collect::<Vec<_>>());
    (parameters.into_iter().zip(fields))
        .map(|((section, parameter), field)| {
            let parameter = Parameter { field, ..parameter };
            if let Some(Err(e)) = parameter.default.as_ref().map(|default| parameter.check(default)) {
                reader.warn(section.line_of("default"), format!("the default of {e}"));
            }
            Ok(parameter)
        })
        .collect()
}

fn parameter(reader: &mut Reader, section: &Section, plans: &[&str]) -> Result<Parameter, Problem> {
    let name = reader.required(section, "name")?;
    let kind = kind(reader, section)?;
    let default = section.get("default").and_then(|node| value(reader, node, kind));

    let trigger = Some(reader.text(section, "trigger")?).filter(|plan| !plan.is_empty());
    if let Some(plan) = trigger.as_deref() {
        let (line, subject) = (section.line_of("trigger"), format!("parameter {name} triggers {plan}"));
        if plan == CLEANUP {
            return Err(reader.problem(line, format!("{subject}, which runs only on deletion")));
        }
        if !plans.contains(&plan) {
            let hint = nearest(plan, plans.iter().copied());
            reader.warn(line, format!("{subject}, which is not a plan, so it cannot be changed{hint}"));
        }
    }

    let mut description = reader.text(section, "description")?;
    if description.is_empty() {
        description = reader.text(section, "displayName")?;
    }
    let choices = reader.list(section, "enum")?;
    Ok(Parameter {
        field: String::new(),
        secret: false,
        generate: None,
        deprecated: None,
        description,
        kind,
        required: reader.flag(section, "required")?.unwrap_or(true) && default.is_none() && kind.is_scalar(),
        default,
        trigger,
        immutable: reader.flag(section, "immutable")?.unwrap_or(false),
        choices: choices.iter().filter_map(|node| value(reader, node, kind)).map(|v| text_of(&v)).collect(),
        name,
    })
}

fn kind(reader: &mut Reader, section: &Section) -> Result<ParameterType, Problem> {
    Ok(match reader.text(section, "type")?.as_str() {
        "" => ParameterType::Scalar,
        "string" => ParameterType::String,
        "integer" => ParameterType::Integer,
        "number" => ParameterType::Number,
        "boolean" => ParameterType::Boolean,
        "array" => ParameterType::Array,
        "map" => ParameterType::Map,
        other => {
            let types = "string, integer, number, boolean, array and map";
            reader.warn(
                section.line_of("type"),
                format!("unknown type {other} is ignored; the types are {types}"),
            );
            ParameterType::Scalar
        }
    })
}

/// A default or an allowed value, converted as KUDO converts it.
fn value(reader: &mut Reader, node: &Node, kind: ParameterType) -> Option<Value> {
    let text = match &node.kind {
        Kind::Scalar { value: Value::String(text), .. } if !kind.is_scalar() => {
            let unset = davit_yaml::from_str(text).is_ok_and(|value| value.is_null());
            return (!unset).then(|| kind.parse(text).unwrap_or_else(|| json!(text)));
        }
        // KUDO passes numbers through float64, which spells 1048576 as 1.048576e+06. Pods made by KUDO
        // hold that text, so it stays, except where the declared type would refuse it.
        Kind::Scalar { value: Value::Number(number), .. }
            if matches!(kind, ParameterType::Scalar | ParameterType::String) =>
        {
            davit_yaml::format_float(number.as_f64()?)
        }
        Kind::Scalar { value, .. } => text_of(value),
        _ if kind.is_scalar() => davit_yaml::to_string(&node.to_json()),
        _ => return Some(node.to_json()),
    };
    if let Some(message) =
        doubt(node, &text).filter(|_| !matches!(kind, ParameterType::Number | ParameterType::Boolean))
    {
        reader.warn(node.line, message);
    }
    Some(json!(text))
}
