//! The `references` and `status` keys.

use davit_api::condition::{READY, RECONCILING, STALLED};
use davit_api::names::is_dns_label;
use davit_yaml::{Entry, Node};

use super::observations::{group_kind, output_type};
use super::reader::{Is, Reader, Section};
use super::{Scope, parameters};
use crate::names::{is_field, is_kind};
use crate::{Condition, Family, Output, Pick, Problem, Relation, Rule, Status, cel};

const KEYS: &[&str] =
    &["operator", "apiVersion", "kind", "name", "where", "optional", "value", "fault", "watch", "remember"];
const VARIABLES: &[&str] = &["instance", "params", "references", "last", "self", "object"];

/// Each is added to `scope` as it is read, so that it sees those above it.
pub(super) fn load(reader: &mut Reader, top: &Section, scope: &mut Scope) -> Result<Vec<Relation>, Problem> {
    let read = |reader: &mut Reader, node| {
        let entries = reader.entries(node, "references")?;
        entries.iter().map(|entry| reader.strictly(|reader| relation(reader, entry, scope))).collect()
    };
    Ok(reader.added(top, "references", &[Is::Map], read)?.unwrap_or_default())
}

fn relation(reader: &mut Reader, entry: &Entry, scope: &mut Scope) -> Result<Relation, Problem> {
    let (name, title) = (&entry.key, format!("reference {}", entry.key));
    if !is_field(name) || name.contains('-') {
        let message = format!("the name of {title} must be letters, digits and _, a letter first");
        return Err(reader.problem(entry.line, message));
    }
    let section = reader.section(&entry.value, &title, KEYS)?;
    let refuse = |reader: &Reader, key, fault: &str| {
        Err(reader.problem(section.line_of(key), format!("{title} {fault}")))
    };
    let has = |key| section.get(key).is_some();
    let family = match (has("operator"), has("kind") || has("apiVersion")) {
        (true, true) => return refuse(reader, "operator", "has both an operator and a kind"),
        (true, false) => match reader.required(&section, "operator")? {
            operator if is_dns_label(&operator) => Some(Family::Instances { operator }),
            _ => return refuse(reader, "operator", "needs an operator's name, such as postgres"),
        },
        (false, true) => Some(Family::Kind(group_kind(reader, &section)?)),
        (false, false) => None,
    };

    let rule = |reader: &mut Reader, scope: &Scope, key: &str, sees_object: bool| {
        let variables = &VARIABLES[..VARIABLES.len() - usize::from(!sees_object)];
        let read = |node| scope.rule(reader, node, &format!("{key} of {title}"), variables);
        section.get(key).map(read).transpose()
    };
    let (named, filter) = (rule(reader, scope, "name", false)?, rule(reader, scope, "where", true)?);
    let value = rule(reader, scope, "value", family.is_some())?;
    scope.references.push(name.clone());
    let fault = rule(reader, scope, "fault", false)?;
    let remember = reader.flag(&section, "remember")?.unwrap_or(false);
    for rule in [&named, &filter, &value, &fault].into_iter().flatten() {
        let mut read = cel::selections(rule.expression.source(), "params").into_iter().flatten();
        if let Some(name) = read.find(|name| scope.parameters.iter().any(|p| p.secret && p.name == *name)) {
            return Err(reader.problem(rule.line, format!("{title} cannot read the secret parameter {name}")));
        }
        if !remember && rule.expression.mentions("last") {
            return Err(reader.problem(rule.line, format!("{title} reads last, so it needs remember: true")));
        }
    }
    let source = match (family, named, filter) {
        (Some(family), Some(rule), None) => Some((family, Pick::Named(rule))),
        (Some(family), None, Some(rule)) => Some((family, Pick::Where(rule))),
        (Some(_), ..) => return refuse(reader, "where", "needs exactly one of name and where"),
        (None, None, None) if value.is_some() || fault.is_some() => None,
        (None, ..) => return refuse(reader, "name", "needs an operator, or apiVersion and kind"),
    };
    Ok(Relation {
        name: name.clone(),
        source,
        optional: reader.flag(&section, "optional")?.unwrap_or(false),
        value,
        fault,
        watch: reader.flag(&section, "watch")?.unwrap_or(true),
        remember,
    })
}

pub(super) fn status(reader: &mut Reader, top: &Section, scope: &Scope) -> Result<Status, Problem> {
    let read = |reader: &mut Reader, node| {
        let section = reader.section(node, "status", &["fields", "conditions"])?;
        let fields = reader.map(&section, "fields")?.iter().map(|entry| field(reader, entry, scope));
        let mut status = Status { fields: fields.collect::<Result<_, _>>()?, conditions: Vec::new() };
        for node in reader.list(&section, "conditions")? {
            let condition = condition(reader, node, scope)?;
            let kind = condition.kind.as_str();
            if [READY, RECONCILING, STALLED].contains(&kind)
                || status.conditions.iter().any(|c| c.kind == kind)
            {
                return Err(reader.problem(node.line, format!("status has the condition {kind} already")));
            }
            status.conditions.push(condition);
        }
        Ok(status)
    };
    Ok(reader.added(top, "status", &[Is::Map], read)?.unwrap_or_default())
}

fn status_rule(reader: &mut Reader, node: &Node, title: &str, scope: &Scope) -> Result<Rule, Problem> {
    let rule = scope.rule(reader, node, title, &["self", "references", "state"])?;
    let known = ["ready", "stalled", "deployed", "deleting", "reason", "message"];
    parameters::check_selections(reader, &rule, "state", &known, title)?;
    Ok(rule)
}

fn field(reader: &mut Reader, entry: &Entry, scope: &Scope) -> Result<Output, Problem> {
    let title = format!("status field {}", entry.key);
    if !is_field(&entry.key) || super::api::STATUS_FIELDS.contains(&entry.key.as_str()) {
        let message =
            format!("{title} needs a name of letters and digits that is not one of Davit's own fields");
        return Err(reader.problem(entry.line, message));
    }
    let section = reader.section(&entry.value, &title, &["type", "description", "value"])?;
    Ok(Output {
        name: entry.key.clone(),
        description: reader.text(&section, "description")?,
        kind: output_type(reader, &section)?,
        object: None,
        value: status_rule(reader, reader.needed(&section, "value")?, &title, scope)?,
    })
}

fn condition(reader: &mut Reader, node: &Node, scope: &Scope) -> Result<Condition, Problem> {
    let section = reader.section(node, "a condition", &["type", "holds", "reason", "message"])?;
    let kind = reader.required(&section, "type")?;
    if !is_kind(&kind) {
        return Err(
            reader.problem(node.line, format!("the condition {kind:?} needs a type such as Available"))
        );
    }
    let holds = reader.needed(&section, "holds")?;
    let mut rule = |key, node| status_rule(reader, node, &format!("{key} of condition {kind}"), scope);
    let holds = rule("holds", holds)?;
    let [reason, message] =
        ["reason", "message"].map(|key| section.get(key).map(|node| rule(key, node)).transpose());
    Ok(Condition { kind, holds, reason: reason?, message: message? })
}
