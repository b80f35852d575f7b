//! A group's `bundle` and `toggle`.

use std::collections::BTreeMap;
use std::sync::Arc;

use davit_api::catalog::Files;
use davit_yaml::{Kind, Node};

use super::observations::group_kind;
use super::reader::{Reader, Section};
use crate::names::{is_field, is_label_key, kind_of};
use crate::{Binding, Bundle, Problem, Source, Toggle, read_manifests};

pub(super) fn bundle(
    reader: &mut Reader,
    node: &Node,
    group: &str,
    files: &Files,
) -> Result<Bundle, Problem> {
    let file = Bundle::file_of(group);
    let text = files.get(&file);
    let keys = ["git", "tag", "commit", "paths", "url", "sha256", "folder", "labels"];
    let section = reader.section(node, &format!("the bundle of group {group}"), &keys)?;
    Ok(Bundle {
        source: source(reader, node, &section)?,
        labels: labels(reader, &section)?,
        line: node.line,
        objects: text.map(|text| read_manifests(&file, text).map(Arc::new)).transpose()?,
        may_be_empty: text.is_some_and(|text| text.lines().any(|line| line == Bundle::EMPTY_ON_PURPOSE)),
        file,
    })
}

/// A tag or a digest as it is written, though YAML may take it for a number.
fn verbatim(reader: &mut Reader, section: &Section, key: &str) -> Result<Option<String>, Problem> {
    section
        .get(key)
        .map(|node| match &node.kind {
            Kind::Scalar { value, text } if !value.is_string() => Ok(text.clone()),
            _ => reader.required(section, key),
        })
        .transpose()
}

fn digest(
    reader: &mut Reader,
    section: &Section,
    key: &str,
    lengths: &[usize],
) -> Result<Option<String>, Problem> {
    let Some(text) = verbatim(reader, section, key)? else { return Ok(None) };
    if lengths.contains(&text.len()) && text.chars().all(|c| c.is_ascii_hexdigit()) {
        return Ok(Some(text.to_ascii_lowercase()));
    }
    let message = format!("{key} in {} must be all {} hexadecimal digits", section.title, lengths[0]);
    Err(reader.problem(section.line_of(key), message))
}

fn labels(reader: &mut Reader, section: &Section) -> Result<BTreeMap<String, String>, Problem> {
    let mut labels = BTreeMap::new();
    for entry in reader.map(section, "labels")? {
        match &entry.value.kind {
            Kind::Scalar { value, text } if is_label_key(&entry.key) && !value.is_null() => {
                labels.insert(entry.key.clone(), text.clone());
            }
            _ => {
                let message = format!("{:?} in labels must be the key of a label, with a value", entry.key);
                return Err(reader.problem(entry.line, message));
            }
        }
    }
    Ok(labels)
}

fn source(reader: &mut Reader, node: &Node, section: &Section) -> Result<Source, Problem> {
    let title = &section.title;
    let given: Vec<_> =
        ["git", "url", "folder"].into_iter().filter(|key| section.get(key).is_some()).collect();
    let [form] = given[..] else {
        return Err(reader.problem(node.line, format!("{title} needs exactly one of git, url and folder")));
    };
    for (key, of) in [("tag", "git"), ("commit", "git"), ("paths", "git"), ("sha256", "url")] {
        if of != form && section.get(key).is_some() {
            return Err(reader.problem(section.line_of(key), format!("{key} in {title} goes with {of}")));
        }
    }
    let url = reader.required(section, form)?;
    let unpinned =
        |reader: &Reader, pin| reader.problem(node.line, format!("{title} must be pinned by {pin}"));
    Ok(match form {
        "git" => {
            let tag = verbatim(reader, section, "tag")?;
            let commit = digest(reader, section, "commit", &[40, 64])?;
            if tag.is_none() && commit.is_none() {
                return Err(unpinned(reader, "tag or commit"));
            }
            Source::Git { url, tag, commit, paths: reader.texts(section, "paths")? }
        }
        "url" => {
            let sha256 = digest(reader, section, "sha256", &[64])?;
            Source::Url { url, sha256: sha256.ok_or_else(|| unpinned(reader, "sha256"))? }
        }
        _ => Source::Folder(url),
    })
}

/// A bundle has a toggle even if it declares none: `deployInstanceTypes` for the group `instance-types`.
pub(super) fn toggle(reader: &mut Reader, group: &Section, name: &str) -> Result<Option<Toggle>, Problem> {
    let mut toggle = Toggle { parameter: format!("deploy{}", kind_of(name)), follows: Vec::new() };
    let Some(node) = group.get("toggle") else { return Ok(group.get("bundle").map(|_| toggle)) };
    if matches!(node.kind, Kind::Map(_)) {
        let section = reader.section(node, &format!("the toggle of group {name}"), &["name", "follows"])?;
        if section.get("name").is_some() {
            toggle.parameter = reader.required(&section, "name")?;
        }
        for node in reader.list(&section, "follows")? {
            toggle.follows.push(binding(reader, node)?);
        }
    } else {
        toggle.parameter = reader.scalar(node, "toggle")?;
    }
    if node.to_json().is_boolean() || !is_field(&toggle.parameter) {
        let message =
            format!("the toggle of group {name} must be a parameter's name, or a map with name and follows");
        return Err(reader.problem(node.line, message));
    }
    Ok(Some(toggle))
}

fn binding(reader: &mut Reader, node: &Node) -> Result<Binding, Problem> {
    let section =
        reader.section(node, "an item of follows", &["apiVersion", "kind", "namespace", "name", "field"])?;
    let field: Vec<String> = match reader.needed(&section, "field")?.kind {
        Kind::List(_) => reader.texts(&section, "field")?,
        _ => reader.required(&section, "field")?.trim_start_matches('.').split('.').map(Into::into).collect(),
    };
    if field.is_empty() || field.iter().any(|key| key.is_empty() || key.contains(['[', '{'])) {
        let message = "field must be a path such as spec.enabled, or a list of keys if one has a dot";
        return Err(reader.problem(section.line_of("field"), message));
    }
    Ok(Binding {
        kind: group_kind(reader, &section)?,
        namespace: reader.text(&section, "namespace")?,
        name: reader.text(&section, "name")?,
        field,
    })
}
