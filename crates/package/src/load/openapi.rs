//! Parameters as an OpenAPI v3 schema: the structural subset that a CRD takes.

use davit_yaml::{Kind, Node};
use serde_json::json;

use super::parameters::{Declared, Holder, TRAITS, deprecation, traits};
use super::reader::{Reader, Section};
use super::typed::{applies, check_depth, check_name, finish, limits, rules, sizes};
use crate::schema::{Format, Identity, Schema, Type, Validation};
use crate::{Parameter, Problem, nearest};

const PREFIX: &str = "x-davit-";
const RULES: &str = "x-kubernetes-validations";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const ROOT_KEYS: &[&str] = &["type", "title", "description", "properties", "required", RULES];
const KEYS: &[&str] = &[
    "type",
    "title",
    "description",
    "example",
    "externalDocs",
    "default",
    "nullable",
    "enum",
    "format",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "items",
    "minItems",
    "maxItems",
    "uniqueItems",
    "properties",
    "required",
    "additionalProperties",
    "minProperties",
    "maxProperties",
    "anyOf",
    "x-davit-deprecated",
    RULES,
    INT_OR_STRING,
    PRESERVE,
    LIST_TYPE,
    LIST_KEYS,
    MAP_TYPE,
];
/// Keywords that Davit cannot honour, and what to write instead.
const UNSUPPORTED: [(&[&str], &str); 3] = [
    (
        &["allOf", "anyOf", "oneOf", "not", "dependencies", "patternProperties"],
        "write a rule under x-kubernetes-validations",
    ),
    (&["$ref", "definitions", "$defs"], "use a YAML anchor"),
    (&["x-kubernetes-embedded-resource"], "use x-kubernetes-preserve-unknown-fields"),
];
const TYPES: [(&str, Type); 6] = [
    ("string", Type::String),
    ("integer", Type::Integer),
    ("number", Type::Number),
    ("boolean", Type::Boolean),
    ("object", Type::Object),
    ("array", Type::Array),
];

pub(super) fn parameters(
    reader: &mut Reader,
    node: &Node,
    holder: Holder,
) -> Result<(Declared, Vec<Validation>), Problem> {
    let root = open(reader, node, "the schema", ROOT_KEYS)?;
    reader.word(&root, "type", &["object"])?;
    let required = required(reader, &root)?;
    let own = TRAITS.map(|key| format!("{PREFIX}{key}"));
    let keys: Vec<&str> = KEYS.iter().copied().chain(own.iter().map(String::as_str)).collect();
    let mut declared = Declared::new();
    for entry in reader.map(&root, "properties")? {
        check_name(reader, &entry.key, entry.line)?;
        let section = open(reader, &entry.value, &format!("parameter {}", entry.key), &keys)?;
        let schema = schema(reader, &section, required.contains(&entry.key), 0)?;
        let mut parameter = Parameter::with_schema(entry.key.clone(), schema);
        traits(reader, &section, PREFIX, holder, &mut parameter)?;
        declared.push((entry.line, parameter));
    }
    Ok((declared, rules(reader, &root, RULES)?))
}

fn open<'n>(reader: &mut Reader, node: &'n Node, title: &str, keys: &[&str]) -> Result<Section<'n>, Problem> {
    for entry in reader.entries(node, title)? {
        let key = entry.key.as_str();
        // What generators write beside x-kubernetes-int-or-string.
        let spare = key == "anyOf"
            && node.to_json()[INT_OR_STRING] == true
            && entry.value.to_json() == json!([{"type": "integer"}, {"type": "string"}]);
        if let Some((_, advice)) = UNSUPPORTED.iter().find(|(keys, _)| keys.contains(&key) && !spare) {
            return Err(reader.problem(entry.line, format!("{key} in {title} is not supported; {advice}")));
        }
        if !keys.contains(&key) && key.strip_prefix(PREFIX).is_some_and(|key| TRAITS.contains(&key)) {
            return Err(reader
                .problem(entry.line, format!("{title} cannot have {key}, which is for a whole parameter")));
        }
    }
    reader.section(node, title, keys)
}

/// The names under `key`, each of which is one of `known`.
fn names(reader: &mut Reader, section: &Section, key: &str, known: &[&str]) -> Result<Vec<String>, Problem> {
    (reader.list(section, key)?.iter())
        .map(|node| {
            let name = reader.scalar(node, "a property's name")?;
            if known.contains(&name.as_str()) {
                return Ok(name);
            }
            let hint = nearest(&name, known.iter().copied());
            Err(reader.problem(
                node.line,
                format!("{key} in {} names {name}, which is not a property{hint}", section.title),
            ))
        })
        .collect()
}

fn required(reader: &mut Reader, section: &Section) -> Result<Vec<String>, Problem> {
    let known: Vec<&str> =
        reader.map(section, "properties")?.iter().map(|entry| entry.key.as_str()).collect();
    names(reader, section, "required", &known)
}

fn kind(reader: &mut Reader, section: &Section) -> Result<Type, Problem> {
    let word = reader.word(section, "type", &TYPES.map(|(word, _)| word))?;
    let is_set = |key| reader.flag(section, key).map(|flag| flag == Some(true));
    let extra = section.get("additionalProperties").is_some_and(|node| matches!(node.kind, Kind::Map(_)));
    match TYPES.iter().find(|(known, _)| Some(*known) == word) {
        Some(_) if is_set(INT_OR_STRING)? => Err(reader.problem(
            section.line_of("type"),
            format!("{} has both type and {INT_OR_STRING}", section.title),
        )),
        Some((_, Type::Object)) if extra => Ok(Type::Map),
        Some((_, kind)) => Ok(*kind),
        None if is_set(INT_OR_STRING)? => Ok(Type::IntOrString),
        None if is_set(PRESERVE)? => Ok(Type::Any),
        None => Err(reader.problem(section.line, format!("{} needs type", section.title))),
    }
}

fn schema(reader: &mut Reader, section: &Section, required: bool, depth: usize) -> Result<Schema, Problem> {
    check_depth(reader, section, depth)?;
    let kind = kind(reader, section)?;
    let mut schema = Schema { required, ..Schema::of(kind) };
    let keyed = matches!(kind, Type::Object | Type::Map);
    for key in ["properties", "required", "additionalProperties", MAP_TYPE] {
        applies(reader, section, key, keyed)?;
    }
    for key in ["items", "uniqueItems", LIST_TYPE, LIST_KEYS] {
        applies(reader, section, key, kind == Type::Array)?;
    }
    children(reader, section, &mut schema, depth)?;
    schema.identity = identity(reader, section, schema.element())?;
    schema.atomic = reader.word(section, MAP_TYPE, &["granular", "atomic"])? == Some("atomic");
    schema.nullable = reader.flag(section, "nullable")?.unwrap_or(false);
    schema.deprecated = deprecation(reader, section, "x-davit-deprecated")?;
    schema.rules = rules(reader, section, RULES)?;

    sizes(reader, section, &mut schema, "Length", matches!(kind, Type::String | Type::IntOrString))?;
    sizes(reader, section, &mut schema, "Items", kind == Type::Array)?;
    sizes(reader, section, &mut schema, "Properties", keyed)?;
    limits(reader, section, &mut schema)?;
    for (key, bound) in [("exclusiveMinimum", &mut schema.minimum), ("exclusiveMaximum", &mut schema.maximum)]
    {
        match (reader.flag(section, key)?, bound) {
            (Some(exclusive), Some(bound)) => bound.exclusive = exclusive,
            (Some(true), None) => {
                return Err(reader.problem(section.line_of(key), format!("{key} needs a limit beside it")));
            }
            _ => {}
        }
    }
    if let Some(node) = applies(reader, section, "multipleOf", kind == Type::Integer)? {
        schema.multiple_of = Some(reader.count(node, "multipleOf", 1..=1 << 53)? as i64);
    }
    let formats: Vec<&str> = Format::all(kind).map(|format| format.name).collect();
    applies(reader, section, "format", !formats.is_empty())?;
    let name = reader.word(section, "format", &formats)?;
    schema.format = Format::all(kind).find(|format| Some(format.name) == name);
    finish(reader, section, schema)
}

fn children(
    reader: &mut Reader,
    section: &Section,
    schema: &mut Schema,
    depth: usize,
) -> Result<(), Problem> {
    let title = &section.title;
    let required = required(reader, section)?;
    let child = |reader: &mut Reader, node, title: String, required| {
        let section = open(reader, node, &title, KEYS)?;
        self::schema(reader, &section, required, depth + 1)
    };
    for entry in reader.map(section, "properties")? {
        if schema.kind == Type::Map {
            return Err(
                reader.problem(entry.line, format!("{title} has both properties and additionalProperties"))
            );
        }
        let property =
            child(reader, &entry.value, format!("{title}.{}", entry.key), required.contains(&entry.key))?;
        schema.properties.insert(entry.key.clone(), property);
    }
    let element = match schema.kind {
        Type::Array => reader.needed(section, "items")?,
        Type::Map => reader.needed(section, "additionalProperties")?,
        Type::Object => {
            let flags = [reader.flag(section, PRESERVE)?, reader.flag(section, "additionalProperties")?];
            schema.open = flags.contains(&Some(true));
            return Ok(());
        }
        _ => return Ok(()),
    };
    schema.element = Some(Box::new(child(reader, element, format!("{title}[*]"), false)?));
    Ok(())
}

fn identity(reader: &mut Reader, section: &Section, item: &Schema) -> Result<Identity, Problem> {
    let list_type = reader.word(section, LIST_TYPE, &["atomic", "set", "map"])?;
    let known: Vec<&str> = item.properties.keys().map(String::as_str).collect();
    let keys = names(reader, section, LIST_KEYS, &known)?;
    let refuse =
        |fault: &str| Err(reader.problem(section.line_of(LIST_TYPE), format!("{} {fault}", section.title)));
    if (list_type == Some("map")) == keys.is_empty() {
        return refuse(&format!("needs {LIST_TYPE}: map and {LIST_KEYS} together"));
    }
    let is_key = |p: &Schema| p.kind.is_scalar() && (p.required || p.default.is_some());
    if !keys.iter().all(|key| item.properties.get(key).is_some_and(is_key)) {
        return refuse(&format!(
            "needs each of {LIST_KEYS} to be a scalar that is required or has a default"
        ));
    }
    Ok(match list_type {
        Some("map") => Identity::Keys(keys),
        _ if list_type == Some("set") || reader.flag(section, "uniqueItems")? == Some(true) => {
            Identity::Value
        }
        _ => Identity::None,
    })
}
