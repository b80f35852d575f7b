//! Outputs, health rules and references to live objects.

use davit_api::GroupKind;
use davit_yaml::Node;

use super::Scope;
use super::reader::{Is, Reader, Section};
use crate::names::is_field;
use crate::{HealthRule, Output, ParameterType, Problem, Reference, cel, nearest};

pub(super) fn group_kind(reader: &mut Reader, section: &Section) -> Result<GroupKind, Problem> {
    let (api_version, kind) = (reader.required(section, "apiVersion")?, reader.required(section, "kind")?);
    let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
    let is_version = crate::names::is_api_name(version) && (!group.is_empty() || api_version == "v1");
    if !is_version || !group.is_empty() && !group.split('.').all(davit_api::names::is_dns_label) {
        let message =
            format!("apiVersion {api_version:?} in {} must be such as v1 or apps/v1", section.title);
        return Err(reader.problem(section.line_of("apiVersion"), message));
    }
    if !kind.starts_with(|c: char| c.is_ascii_uppercase()) || !kind.chars().all(|c| c.is_ascii_alphanumeric())
    {
        let message = format!("kind {kind:?} in {} must be such as Service or StatefulSet", section.title);
        return Err(reader.problem(section.line_of("kind"), message));
    }
    Ok(GroupKind::new(group, &kind))
}

pub(super) fn reference(
    reader: &mut Reader,
    node: &Node,
    title: &str,
    scope: &mut Scope,
) -> Result<Reference, Problem> {
    let section = reader.section(node, title, &["apiVersion", "kind", "name"])?;
    let kind = group_kind(reader, &section)?;
    let name =
        scope.library.name(reader, reader.needed(&section, "name")?, &format!("the name in {title}"))?;
    Ok(Reference { kind, name })
}

/// The outputs of an instance, or with `commands`, the Exec tasks of its plan, those of an operation.
pub(super) fn outputs(
    reader: &mut Reader,
    parent: &Section,
    scope: &mut Scope,
    commands: Option<&[&str]>,
) -> Result<Vec<Output>, Problem> {
    let read = |reader: &mut Reader, node| {
        let entries = reader.entries(node, "outputs")?;
        entries.iter().map(|entry| output(reader, entry, scope, commands)).collect()
    };
    Ok(reader.added(parent, "outputs", &[Is::Map], read)?.unwrap_or_default())
}

pub(super) fn output_type(reader: &mut Reader, section: &Section) -> Result<ParameterType, Problem> {
    Ok(
        match reader.word(section, "type", &["string", "integer", "number", "boolean", "array", "object"])? {
            Some("integer") => ParameterType::Integer,
            Some("number") => ParameterType::Number,
            Some("boolean") => ParameterType::Boolean,
            Some("array") => ParameterType::Array,
            Some("object") => ParameterType::Map,
            _ => ParameterType::String,
        },
    )
}

fn output(
    reader: &mut Reader,
    entry: &davit_yaml::Entry,
    scope: &mut Scope,
    commands: Option<&[&str]>,
) -> Result<Output, Problem> {
    let title = format!("output {}", entry.key);
    if !is_field(&entry.key) {
        return Err(reader.problem(
            entry.line,
            format!("the name of {title} must be letters, digits, _ and -, a letter first"),
        ));
    }
    let section = reader.section(&entry.value, &title, &["type", "description", "object", "value"])?;
    let kind = output_type(reader, &section)?;
    let object = section
        .get("object")
        .map(|node| reference(reader, node, &format!("the object of {title}"), scope))
        .transpose()?;

    let variables = ["instance", "params", "cluster", "references", "object", "operation", "results"];
    let variables = &variables[..if commands.is_some() { 7 } else { 5 }];
    let value =
        scope.rule(reader, reader.needed(&section, "value")?, &format!("the value of {title}"), variables)?;
    let refuse = |fault: String| Err(reader.problem(value.line, format!("{title} {fault}")));
    let selected = |variable| cel::selections(value.expression.source(), variable).into_iter().flatten();
    if object.is_none() && value.expression.mentions("object") {
        return refuse("reads object, so it needs the key object".into());
    }
    if let Some(name) =
        selected("params").find(|name| scope.parameters.iter().any(|p| p.secret && p.name == *name))
    {
        return refuse(format!("would show the secret parameter {name}"));
    }
    if let Some(commands) = commands
        && let Some(task) = selected("results").find(|task| !commands.contains(task))
    {
        let hint = nearest(task, commands.iter().copied());
        return refuse(format!(
            "reads the result of {task}, which is not an Exec task of the operation's plan{hint}"
        ));
    }
    Ok(Output {
        name: entry.key.clone(),
        description: reader.text(&section, "description")?,
        kind,
        object,
        value,
    })
}

pub(super) fn health(reader: &mut Reader, top: &Section) -> Result<Vec<HealthRule>, Problem> {
    let read = |reader: &mut Reader, _| {
        let mut rules: Vec<HealthRule> = Vec::new();
        for node in reader.list(top, "health")? {
            let section = reader.section(
                node,
                "a health rule",
                &["apiVersion", "kind", "ready", "failed", "message"],
            )?;
            let kind = group_kind(reader, &section)?;
            if rules.iter().any(|rule| rule.kind == kind) {
                return Err(reader.problem(section.line, format!("{kind} has two health rules")));
            }
            let ready = reader.needed(&section, "ready")?;
            let mut rule =
                |key, node| reader.rule(node, &format!("{key} in the health rule of {kind}"), &["object"]);
            let ready = rule("ready", ready)?;
            let [failed, message] =
                ["failed", "message"].map(|key| section.get(key).map(|node| rule(key, node)).transpose());
            rules.push(HealthRule { kind, ready, failed: failed?, message: message? });
        }
        Ok(rules)
    };
    Ok(reader.added(top, "health", &[Is::List], read)?.unwrap_or_default())
}
