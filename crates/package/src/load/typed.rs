//! A parameter in Davit's form, and the keys that this form shares with OpenAPI.

use davit_yaml::{Kind, Node};
use serde_json::Value;

use super::parameters::{TRAITS, check_selections, deprecation};
use super::reader::{Reader, Section, doubt};
use crate::names::is_field;
use crate::schema::{Bound, Pattern, Schema, Type, Validation};
use crate::{Parameter, Problem, text_of};

const KEYS: &[&str] = &[
    "type",
    "description",
    "default",
    "required",
    "deprecated",
    "enum",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
    "properties",
    "items",
    "values",
    "rules",
];
const TYPES: [(&str, Type); 9] = [
    ("string", Type::String),
    ("integer", Type::Integer),
    ("number", Type::Number),
    ("boolean", Type::Boolean),
    ("object", Type::Object),
    ("array", Type::Array),
    ("map", Type::Map),
    ("quantity", Type::Quantity),
    ("duration", Type::Duration),
];
/// Each level is two or three in the CRD, which must stay within what a JSON reader takes.
const MAX_DEPTH: usize = 20;

pub(super) fn parameter<'n>(
    reader: &mut Reader,
    node: &'n Node,
) -> Result<(Section<'n>, Parameter), Problem> {
    let name =
        node.to_json()["name"].as_str().map_or("a parameter".into(), |name| format!("parameter {name}"));
    let section = reader.section(node, &name, &[&["name"], KEYS, &TRAITS].concat())?;
    let name = reader.required(&section, "name")?;
    check_name(reader, &name, section.line_of("name"))?;
    let schema = schema(reader, &section, 0)?;
    Ok((section, Parameter::with_schema(name, schema)))
}

/// A boolean that is true by default.
pub(super) fn switch(name: &str, description: String) -> Parameter {
    let schema = Schema { kind: Type::Boolean, description, default: Some(true.into()), ..Schema::default() };
    Parameter { field: name.into(), ..Parameter::with_schema(name.into(), schema) }
}

pub(super) fn check_name(reader: &Reader, name: &str, line: usize) -> Result<(), Problem> {
    if is_field(&name.replace('.', "_")) {
        return Ok(());
    }
    Err(reader
        .problem(line, format!("the name {name:?} must be letters, digits, _, - and dots, a letter first")))
}

fn nested(reader: &mut Reader, node: &Node, title: &str, depth: usize) -> Result<Schema, Problem> {
    let entries = reader.entries(node, title)?;
    if let Some(entry) = entries.iter().find(|entry| TRAITS.contains(&entry.key.as_str())) {
        return Err(reader.problem(
            entry.line,
            format!("{title} cannot have {}, which is for a whole parameter", entry.key),
        ));
    }
    let section = reader.section(node, title, KEYS)?;
    schema(reader, &section, depth + 1)
}

fn schema(reader: &mut Reader, section: &Section, depth: usize) -> Result<Schema, Problem> {
    check_depth(reader, section, depth)?;
    let word = reader.word(section, "type", &TYPES.map(|(word, _)| word))?;
    let kind = TYPES.iter().find(|(known, _)| Some(*known) == word).map_or(Type::String, |(_, kind)| *kind);
    let mut schema = Schema::of(kind);
    for (key, owner) in [("properties", Type::Object), ("items", Type::Array), ("values", Type::Map)] {
        applies(reader, section, key, kind == owner)?;
    }
    let title = &section.title;
    for entry in reader.map(section, "properties")? {
        let property = nested(reader, &entry.value, &format!("{title}.{}", entry.key), depth)?;
        schema.properties.insert(entry.key.clone(), property);
    }
    schema.open = kind == Type::Object && schema.properties.is_empty();
    if let Some(node) = section.get("items").or(section.get("values")) {
        schema.element = Some(Box::new(nested(reader, node, &format!("{title}[*]"), depth)?));
    }
    schema.required = reader.flag(section, "required")?.unwrap_or(false);
    schema.deprecated = deprecation(reader, section, "deprecated")?;
    schema.rules = rules(reader, section, "rules")?;
    sizes(reader, section, &mut schema, "Length", kind == Type::String)?;
    sizes(reader, section, &mut schema, "Items", matches!(kind, Type::Array | Type::Map))?;
    limits(reader, section, &mut schema)?;
    finish(reader, section, schema)
}

pub(super) fn check_depth(reader: &Reader, section: &Section, depth: usize) -> Result<(), Problem> {
    if depth > MAX_DEPTH {
        return Err(
            reader.problem(section.line, format!("{} is nested more than {MAX_DEPTH} deep", section.title))
        );
    }
    Ok(())
}

/// The node under this key, which only some types may have.
pub(super) fn applies<'n>(
    reader: &Reader,
    section: &Section<'n>,
    key: &str,
    fits: bool,
) -> Result<Option<&'n Node>, Problem> {
    match section.get(key) {
        Some(node) if !fits => {
            let line =
                section.entries.iter().find(|entry| entry.key == key).map_or(node.line, |entry| entry.line);
            let kind = section
                .get("type")
                .map_or("no type".into(), |node| format!("the type {}", text_of(&node.to_json())));
            Err(reader.problem(line, format!("{} has {kind}, so it cannot have {key}", section.title)))
        }
        node => Ok(node),
    }
}

/// Reads `min<unit>` and `max<unit>`.
pub(super) fn sizes(
    reader: &Reader,
    section: &Section,
    schema: &mut Schema,
    unit: &str,
    fits: bool,
) -> Result<(), Problem> {
    for (side, slot) in [("min", &mut schema.min_size), ("max", &mut schema.max_size)] {
        let key = format!("{side}{unit}");
        if let Some(node) = applies(reader, section, &key, fits)? {
            *slot = Some(reader.count(node, &key, 0..=i32::MAX as u64)?);
        }
    }
    Ok(())
}

/// Reads `minimum`, `maximum` and `pattern`.
pub(super) fn limits(reader: &mut Reader, section: &Section, schema: &mut Schema) -> Result<(), Problem> {
    let kind = schema.kind;
    let ordered =
        matches!(kind, Type::Integer | Type::Number | Type::IntOrString | Type::Quantity | Type::Duration);
    for (key, slot) in [("minimum", &mut schema.minimum), ("maximum", &mut schema.maximum)] {
        if let Some(node) = applies(reader, section, key, ordered)? {
            let plain = Schema::of(if kind == Type::IntOrString { Type::Integer } else { kind });
            *slot = Some(Bound { value: checked(reader, section, key, &plain, node)?, exclusive: false });
        }
    }
    if let Some(node) = applies(reader, section, "pattern", matches!(kind, Type::String | Type::IntOrString))?
    {
        schema.pattern = Some(Pattern::parse(&reader.scalar(node, "pattern")?).map_err(|cause| {
            reader.problem(node.line, format!("the pattern of {} is not valid: {cause}", section.title))
        })?);
    }
    Ok(())
}

/// Reads `description`, `enum` and `default`, which must agree with all the rest.
pub(super) fn finish(reader: &mut Reader, section: &Section, mut schema: Schema) -> Result<Schema, Problem> {
    let title = &section.title;
    let crossed = schema
        .minimum
        .as_ref()
        .zip(schema.maximum.as_ref())
        .and_then(|(a, b)| schema.kind.compare(&a.value, &b.value));
    if crossed.is_some_and(|order| order.is_gt())
        || schema.min_size.zip(schema.max_size).is_some_and(|(a, b)| a > b)
    {
        return Err(
            reader.problem(section.line, format!("the lower limit of {title} is above its upper one"))
        );
    }
    if schema.element().default.is_some() {
        return Err(reader.problem(
            section.line,
            format!("an item of {title} is never absent, so it cannot have a default"),
        ));
    }
    if schema.kind == Type::Object && !schema.open {
        let names: Vec<&str> = schema.properties.keys().map(String::as_str).collect();
        for validation in &schema.rules {
            check_selections(reader, &validation.rule, "self", &names, &format!("a rule of {title}"))?;
        }
    }
    schema.description = reader.text(section, "description")?;
    if let Some(node) = applies(reader, section, "enum", schema.kind.is_scalar())? {
        let nodes =
            reader.list(section, "enum")?.iter().filter(|node| !schema.nullable || !node.to_json().is_null());
        schema.choices =
            nodes.map(|node| checked(reader, section, "enum", &schema, node)).collect::<Result<_, _>>()?;
        if schema.choices.is_empty() {
            return Err(reader.problem(node.line, format!("the enum of {title} is empty")));
        }
    }
    if let Some(node) = section.get("default") {
        schema.default = Some(checked(reader, section, "default", &schema, node)?);
        schema.required = false;
    }
    Ok(schema)
}

/// A value that the author wrote under this key.
fn checked(
    reader: &mut Reader,
    section: &Section,
    key: &str,
    schema: &Schema,
    node: &Node,
) -> Result<Value, Problem> {
    let mut doubts = Vec::new();
    let value = literal(schema, node, false, &mut doubts);
    doubts.into_iter().try_for_each(|(line, message)| reader.warn(line, message))?;
    schema.check(Some(&value)).map_err(|fault| {
        let is_bare = schema.kind == Type::String && (value.is_number() || value.is_boolean());
        let hint = if is_bare { "; put it in quotes, or set type" } else { "" };
        let (title, path) = (&section.title, &fault.path);
        reader
            .problem(node.line, format!("the {key} of {title}{path} {}{}{hint}", fault.message, fault.detail))
    })?;
    Ok(value)
}

/// The value of a node that should have this type. `doubts` gains what YAML reads otherwise than it looks. With
/// `convert`, a scalar is taken as its text would be on a command line.
pub(crate) fn literal(
    schema: &Schema,
    node: &Node,
    convert: bool,
    doubts: &mut Vec<(usize, String)>,
) -> Value {
    match &node.kind {
        Kind::List(items) => {
            items.iter().map(|item| literal(schema.element(), item, convert, doubts)).collect()
        }
        Kind::Map(entries) => (entries.iter())
            .map(|entry| {
                let child = schema.child(&entry.key).unwrap_or(schema.element());
                (entry.key.clone(), literal(child, &entry.value, convert, doubts))
            })
            .collect(),
        Kind::Scalar { value: Value::Null, .. } => Value::Null,
        Kind::Scalar { value, text } if convert && !schema.has_type(value) => match schema.kind {
            Type::String => text.as_str().into(),
            _ => {
                Some(schema.read(text)).filter(|read| schema.has_type(read)).unwrap_or_else(|| value.clone())
            }
        },
        Kind::Scalar { value, text } => {
            let meant = match value.as_f64() {
                // `1.50` and `1e3` are the numbers that they look, but `010` is not.
                Some(number) => {
                    schema.kind != Type::String && text.parse().ok().is_none_or(|seen: f64| seen == number)
                }
                None => schema.kind == Type::Boolean,
            };
            doubts
                .extend(doubt(node, &text_of(value)).filter(|_| !meant).map(|message| (node.line, message)));
            value.clone()
        }
    }
}

pub(super) fn rules(reader: &mut Reader, section: &Section, key: &str) -> Result<Vec<Validation>, Problem> {
    (reader.list(section, key)?.iter())
        .map(|node| {
            let title = format!("a rule of {}", section.title);
            let entry = reader.section(node, &title, &["rule", "message"])?;
            let rule = reader.rule(reader.needed(&entry, "rule")?, &title, &["self"])?;
            Ok(Validation { rule, message: reader.text(&entry, "message")? })
        })
        .collect()
}
