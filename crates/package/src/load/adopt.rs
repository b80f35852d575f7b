//! The `adopt` key.

use davit_yaml::Node;

use super::Scope;
use super::reader::{Is, Reader, Section};
use crate::names::{is_kind, is_label_key};
use crate::{Marks, Predecessor, Problem, Strip, Text};

const SECTIONS: [&str; 2] = ["labels", "annotations"];

pub(super) fn load(
    reader: &mut Reader,
    parent: &Section,
    scope: &mut Scope,
) -> Result<Vec<Predecessor>, Problem> {
    let read = |reader: &mut Reader, _| {
        reader.list(parent, "adopt")?.iter().map(|node| predecessor(reader, node, scope)).collect()
    };
    Ok(reader.added(parent, "adopt", &[Is::List], read)?.unwrap_or_default())
}

/// A misspelt key under `match` would adopt more than was meant, so no dialect forgives one.
fn exact<'n>(
    reader: &mut Reader,
    node: &'n Node,
    title: &str,
    keys: &[&str],
) -> Result<Section<'n>, Problem> {
    reader.strictly(|reader| reader.section(node, title, keys))
}

fn predecessor(reader: &mut Reader, node: &Node, scope: &mut Scope) -> Result<Predecessor, Problem> {
    let section = exact(
        reader,
        node,
        "an item of adopt",
        &["name", "kinds", "match", "strip", "set", "fieldManagers"],
    )?;
    let name = Some(reader.text(&section, "name")?).filter(|name| !name.is_empty());
    let kinds = reader.texts(&section, "kinds")?;
    if let Some(kind) = kinds.iter().find(|kind| !is_kind(kind.split('.').next().unwrap_or_default())) {
        let message = format!("{kind:?} in kinds must be such as Service or StatefulSet.apps");
        return Err(reader.problem(section.line_of("kinds"), message));
    }

    let matched = reader.needed(&section, "match")?;
    let matched = exact(reader, matched, "match", &["labels", "annotations", "ownerReference", "names"])?;
    let owner = matched.get("ownerReference").map(|node| {
        let section = exact(reader, node, "ownerReference", &["kind", "name"])?;
        let name = reader.needed(&section, "name")?;
        Ok::<_, Problem>((
            reader.required(&section, "kind")?,
            scope.library.name(reader, name, "the owner's name")?,
        ))
    });
    let (owner, marks) = (owner.transpose()?, marks(reader, &matched, scope)?);
    let names = reader
        .list(&matched, "names")?
        .iter()
        .map(|node| scope.library.name(reader, node, "a name in match"));
    let names = names.collect::<Result<Vec<_>, _>>()?;
    if marks.is_empty() && owner.is_none() && names.is_empty() {
        let message = "match needs a label, an annotation or an ownerReference, or names, or it would take anybody's objects";
        return Err(reader.problem(matched.line, message));
    }

    let mut strip = Strip::default();
    if let Some(node) = section.get("strip") {
        let section = exact(reader, node, "strip", &["labels", "annotations", "finalizers"])?;
        for part in SECTIONS {
            for key in reader.texts(&section, part)? {
                check_key(reader, &key, section.line_of(part))?;
                strip.marks.push((part, key));
            }
        }
        strip.finalizers = reader.texts(&section, "finalizers")?;
    }
    let set = section.get("set").map(|node| {
        let section = exact(reader, node, "set", &SECTIONS)?;
        self::marks(reader, &section, scope)
    });
    Ok(Predecessor {
        name: name.unwrap_or_else(|| "the predecessor".into()),
        kinds,
        marks,
        owner,
        names,
        strip,
        set: set.transpose()?.unwrap_or_default(),
        field_managers: reader.texts(&section, "fieldManagers")?,
    })
}

fn check_key(reader: &Reader, key: &str, line: usize) -> Result<(), Problem> {
    if !is_label_key(key) {
        Err(reader.problem(line, format!("{key:?} cannot be the key of a label or an annotation")))
    } else if key.starts_with("davit.dev/") {
        Err(reader.problem(line, format!("{key} is Davit's own, and no predecessor's")))
    } else {
        Ok(())
    }
}

fn marks(reader: &mut Reader, section: &Section, scope: &mut Scope) -> Result<Marks<Text>, Problem> {
    let mut marks = Marks::new();
    for part in SECTIONS {
        for entry in reader.map(section, part)? {
            check_key(reader, &entry.key, entry.line)?;
            if entry.value.to_json().is_null() {
                let message =
                    format!("{} needs a value; \"*\" matches any, and \"\" the empty one", entry.key);
                return Err(reader.problem(entry.line, message));
            }
            marks.insert((part, entry.key.clone()), scope.library.text(reader, &entry.value, &entry.key)?);
        }
    }
    Ok(marks)
}
