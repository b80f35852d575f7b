//! The `api` key: the names and the shape of the instances' kind.

use davit_api::names::is_dns_label;
use davit_yaml::Node;

use super::Scope;
use super::observations::reference;
use super::reader::{Is, Reader, Section};
use crate::names::{is_api_name, is_kind, kind_of, plural_of};
use crate::schema::Type;
use crate::{Api, Column, Output, Parameter, Problem, Scale, Shape, nearest};

const KEYS: &[&str] =
    &["group", "version", "kind", "plural", "shortNames", "scope", "columns", "scale", "adopt", "finalizers"];
pub(super) const STATUS_FIELDS: [&str; 9] = [
    "certificates",
    "observedGeneration",
    "version",
    "plan",
    "planExecution",
    "conditions",
    "outputs",
    "replicas",
    "selector",
];

/// A package's outputs, and its own fields of status.
type Reported<'a> = (&'a [Output], &'a [Output]);

pub(super) fn load(
    reader: &mut Reader,
    top: &Section,
    scope: &mut Scope,
    operator: &str,
    outputs: Reported,
) -> Result<(Api, Shape), Problem> {
    let mut api = Api {
        group: format!("{operator}.{}", davit_api::GROUP),
        version: "v1".into(),
        kind: kind_of(operator),
        plural: String::new(),
        short_names: Vec::new(),
        adopt: false,
        finalizers: Vec::new(),
    };
    let mut shape = Shape::default();
    if let Some(node) = top.get("api") {
        let section = reader.section(node, "api", KEYS)?;
        let Api { group, version, kind, plural, short_names, .. } = &mut api;
        for (key, slot) in [("group", group), ("version", version), ("kind", kind), ("plural", plural)] {
            if section.get(key).is_some() {
                *slot = reader.required(&section, key)?;
            }
        }
        for node in reader.list(&section, "shortNames")? {
            short_names.push(reader.scalar(node, "a short name")?);
        }
        api.adopt = reader.added_flag(&section, "adopt")?.unwrap_or(false);
        let read = |reader: &mut Reader, _| finalizers(reader, &section);
        api.finalizers = reader.added(&section, "finalizers", &[Is::List], read)?.unwrap_or_default();
        let word = |reader: &mut Reader, _| reader.word(&section, "scope", &["Namespaced", "Cluster"]);
        shape.cluster_scoped = reader.added(&section, "scope", &[Is::Text], word)? == Some(Some("Cluster"));
        let read = |reader: &mut Reader, _| columns(reader, &section, scope.parameters, outputs);
        shape.columns = reader.added(&section, "columns", &[Is::List], read)?.unwrap_or_default();
        shape.scale =
            reader.added(&section, "scale", &[Is::Map], |reader, node| scale(reader, node, scope))?;
    }
    if api.plural.is_empty() {
        api.plural = plural_of(&api.kind);
    }
    match fault(&api) {
        Some(message) => Err(reader.problem(top.get("api").map_or(top.line_of("name"), |n| n.line), message)),
        None => Ok((api, shape)),
    }
}

fn fault(api: &Api) -> Option<String> {
    if !is_kind(&api.kind) {
        let rule = "a capital and at most 58 letters and digits";
        return Some(format!("{:?} cannot be a kind; set api.kind to {rule}", api.kind));
    }
    if !api.group.contains('.') || !api.group.split('.').all(is_dns_label) || api.crd_name().len() > 253 {
        return Some(format!("api.group {:?} must be a domain such as db.example.com", api.group));
    }
    let dotted = format!(".{}", api.group);
    if api.group == davit_api::GROUP || dotted.ends_with(".k8s.io") || dotted.ends_with(".kubernetes.io") {
        return Some(format!("api.group {} is reserved", api.group));
    }
    let name =
        [&api.version, &api.plural].into_iter().chain(&api.short_names).find(|name| !is_api_name(name))?;
    Some(format!("{name:?} in api must be lower-case letters and digits, a letter first"))
}

fn finalizers(reader: &mut Reader, api: &Section) -> Result<Vec<String>, Problem> {
    let mut names = Vec::new();
    for node in reader.list(api, "finalizers")? {
        let name = reader.scalar(node, "a finalizer")?;
        let (domain, local) = name.split_once('/').unwrap_or_default();
        let is_edge = |c: char| c.is_ascii_alphanumeric();
        let is_qualified = domain.len() <= 253
            && domain.split('.').all(is_dns_label)
            && local.len() <= 63
            && local.starts_with(is_edge)
            && local.ends_with(is_edge)
            && local.chars().all(|c| is_edge(c) || "-_.".contains(c));
        let fault = if !is_qualified {
            "must be a domain and a name, such as example.com/cleanup"
        } else if domain == davit_api::GROUP {
            "is in Davit's own domain"
        } else if names.contains(&name) {
            "is listed twice"
        } else {
            names.push(name);
            continue;
        };
        return Err(reader.problem(node.line, format!("the finalizer {name:?} {fault}")));
    }
    Ok(names)
}

fn columns(
    reader: &mut Reader,
    api: &Section,
    parameters: &[Parameter],
    outputs: Reported,
) -> Result<Vec<Column>, Problem> {
    let mut columns: Vec<Column> = Vec::new();
    for node in reader.list(api, "columns")? {
        let section =
            reader.section(node, "a column", &["name", "type", "jsonPath", "description", "priority"])?;
        let name = reader.required(&section, "name")?;
        if name.eq_ignore_ascii_case("name")
            || columns.iter().any(|other| other.name.eq_ignore_ascii_case(&name))
        {
            return Err(reader.problem(section.line, format!("there is already a column {name}")));
        }
        let json_path = reader.required(&section, "jsonPath")?;
        if let Err(fault) = check_path(&json_path, parameters, outputs) {
            return Err(
                reader.problem(section.line_of("jsonPath"), format!("the jsonPath of column {name} {fault}"))
            );
        }
        let kind = reader.word(&section, "type", &["string", "integer", "number", "boolean", "date"])?;
        let priority =
            section.get("priority").map(|node| reader.count(node, "priority", 0..=1000)).transpose()?;
        columns.push(Column {
            name,
            kind: kind.unwrap_or("string").into(),
            json_path,
            description: reader.text(&section, "description")?,
            priority: priority.unwrap_or(0) as i64,
        });
    }
    Ok(columns)
}

/// Follows the path as far as its first index, filter or escape.
fn check_path(path: &str, parameters: &[Parameter], (outputs, fields): Reported) -> Result<(), String> {
    let count = |c: char| path.matches(c).count();
    if !path.starts_with('.')
        || path.contains(['{', '}', '\n'])
        || count('[') != count(']')
        || count('(') != count(')')
    {
        return Err("must be a path such as .status.outputs.endpoint".into());
    }
    let plain = path.split(['[', '\\', '*']).next().unwrap_or(path).trim_end_matches('.');
    let keys: Vec<&str> = plain.split('.').skip(1).collect();
    let among = |key: &str, what: &str, known: &[&str]| match known.contains(&key) {
        true => Ok(()),
        false => Err(format!("names {key:?}, which is not {what}{}", nearest(key, known.iter().copied()))),
    };
    match keys[..] {
        [] | ["spec" | "status"] | ["spec", davit_api::RESERVED_KEY, ..] => Ok(()),
        ["status", "outputs", name, ..] => {
            among(name, "an output", &outputs.iter().map(|o| &*o.name).collect::<Vec<_>>())
        }
        ["status", field, ..] => {
            let own = fields.iter().map(|field| &*field.name);
            among(field, "a field of status", &own.chain(STATUS_FIELDS).collect::<Vec<_>>())
        }
        ["spec", field, ref rest @ ..] => {
            let Some(parameter) = parameters.iter().find(|parameter| parameter.field == field) else {
                return among(
                    field,
                    "a field of spec",
                    &parameters.iter().map(|p| &*p.field).collect::<Vec<_>>(),
                );
            };
            if parameter.secret {
                return Err(format!("would show the secret {}", parameter.title()));
            }
            type_at(parameter, rest).map(drop)
        }
        [first, ..] => {
            among(first, "a field of an instance", &["apiVersion", "kind", "metadata", "spec", "status"])
        }
    }
}

fn type_at(parameter: &Parameter, keys: &[&str]) -> Result<Type, String> {
    let outline = crate::schema::Schema::of(parameter.kind.into());
    let mut schema = parameter.schema.as_ref().unwrap_or(&outline);
    for key in keys {
        schema = schema.child(key).ok_or_else(|| {
            let hint = nearest(key, schema.properties.keys().map(String::as_str));
            format!("names {key:?}, which {} does not have{hint}", parameter.title())
        })?;
    }
    Ok(schema.kind)
}

fn scale(reader: &mut Reader, node: &Node, scope: &mut Scope) -> Result<Scale, Problem> {
    let section = reader.section(node, "api.scale", &["parameter", "workload"])?;
    let path = reader.required(&section, "parameter")?;
    let field = scaled_field(&path, scope.parameters).map_err(|fault| {
        reader.problem(section.line_of("parameter"), format!("api.scale.parameter {fault}"))
    })?;
    let workload = reference(reader, reader.needed(&section, "workload")?, "api.scale.workload", scope)?;
    Ok(Scale { field, workload })
}

fn scaled_field(path: &str, parameters: &[Parameter]) -> Result<Vec<String>, String> {
    let find = |name: &str| parameters.iter().find(|p| p.name == name || p.field == name);
    let keys: Vec<&str> = if find(path).is_some() { vec![path] } else { path.split('.').collect() };
    let (name, rest) = keys.split_first().unwrap_or((&"", &[]));
    let Some(parameter) = find(name) else {
        let hint = nearest(name, parameters.iter().map(|p| p.name.as_str()));
        return Err(format!("names {name:?}, which is not a parameter{hint}"));
    };
    if type_at(parameter, rest)? != Type::Integer {
        return Err(format!("{path} must have the type integer"));
    }
    if parameter.immutable || parameter.secret || parameter.field.contains('.') {
        return Err(format!("{path} must be neither immutable nor secret, and have no dot in its field"));
    }
    Ok([parameter.field.as_str()].iter().chain(rest).map(|key| (*key).into()).collect())
}
