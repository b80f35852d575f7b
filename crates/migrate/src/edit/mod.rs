//! Changes objects in a document's text. Each attempt is read back, and a plainer one is made if it is wrong.

mod aliases;
mod emit;
mod map;
mod syntax;

use std::ops::Range;

use davit_api::RESERVED_KEY;
use davit_api::generic::Form;
use serde_json::Value;

use aliases::Splice;
use map::Map;
use syntax::{Document, Shape, Syntax, indentation, line_end, line_start};

/// What becomes of one object.
pub struct Change {
    /// Where it is in its document, as a JSON pointer.
    pub pointer: String,
    pub wanted: Value,
    pub moves: Moves,
    /// The pointers, within the object, of texts that hold YAML. Their layout is free.
    pub free: Vec<String>,
}

/// Which old entries the new ones are, so that they keep their comments, order and quotes.
pub enum Moves {
    None,
    /// With each argument's old and new key.
    ToTyped(Form, Vec<(String, String)>),
    ToGeneric(Form, Vec<(String, String)>),
}

/// How much of the text had to give way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    InPlace,
    AliasesWrittenOut,
    Anew { comments_kept: bool },
}

/// The text between the markers of the document that holds this byte.
pub fn document_around(text: &str, at: usize) -> Range<usize> {
    let is_marker = |start: usize| {
        let rest = text[start..].strip_prefix("---").or(text[start..].strip_prefix("..."));
        rest.is_some_and(|rest| rest.chars().next().is_none_or(|c| matches!(c, ' ' | '\t' | '\n')))
    };
    let (mut start, mut end) = (line_start(text, at), line_end(text, at));
    while start > 0 && !is_marker(start) {
        start = line_start(text, start - 1);
    }
    while end < text.len() && !is_marker(end + 1) {
        end = line_end(text, end + 1);
    }
    if text[start..].starts_with("...") {
        start = line_end(text, start);
    }
    start..text.len().min(end + 1)
}

/// Whether `read` is `old` with these changes.
pub fn is_right(old: &Value, changes: &[Change], mut read: Value) -> bool {
    let meaning = |text: &Value| davit_yaml::from_str(text.as_str()?).ok();
    for Change { pointer, wanted, free, .. } in changes {
        let (Some(object), Some(before)) = (read.pointer_mut(pointer), old.pointer(pointer)) else {
            return false;
        };
        for pointer in free {
            if let (Some(text), Some(other)) = (object.pointer_mut(pointer), wanted.pointer(pointer))
                && meaning(text) == meaning(other)
            {
                text.clone_from(other);
            }
        }
        if object != wanted {
            return false;
        }
        object.clone_from(before);
    }
    read == *old
}

/// The document `text`, which means `old`, with these changes.
pub fn rewrite(text: &str, old: &Value, changes: &[Change]) -> (String, Manner) {
    let document = Document::parse(text);
    let checked = |new: String| {
        let mut comments = document.iter().flat_map(|document| document.comments(0..text.len()));
        let means_it = davit_yaml::from_str(&new).is_ok_and(|read| is_right(old, changes, read));
        (means_it && comments.all(|comment| new.contains(comment.trim_end()))).then_some(new)
    };
    if let Some(text) = in_place(text, old, changes).and_then(checked) {
        return (text, Manner::InPlace);
    }
    match without_aliases(text).and_then(|text| in_place(&text, old, changes)).and_then(checked) {
        Some(text) => (text, Manner::AliasesWrittenOut),
        None => anew(text, old, changes),
    }
}

/// The splices are in order.
pub fn spliced(text: &str, splices: Vec<Splice>) -> Option<String> {
    let (mut out, mut at) = (String::new(), 0);
    for (range, new) in splices {
        out += text.get(at..range.start)?;
        out += &new;
        at = range.end;
    }
    Some(out + text.get(at..)?)
}

fn without_aliases(text: &str) -> Option<String> {
    let (document, mut splices) = (Document::parse(text)?, Vec::new());
    aliases::written_out(&document, &document.root, davit_yaml::parse(text).ok()?.first()?, &mut splices)?;
    spliced(text, splices)
}

fn locate<'d>(document: &'d Document, pointer: &str) -> Option<&'d Syntax> {
    pointer.split('/').skip(1).try_fold(&document.root, |syntax, step| match &syntax.shape {
        Shape::List(items) => items.get(step.parse::<usize>().ok()?),
        _ => {
            syntax.pairs().iter().rfind(|[key, _]| document.key(key).as_deref() == Some(step)).map(|[_, v]| v)
        }
    })
}

fn in_place(text: &str, old: &Value, changes: &[Change]) -> Option<String> {
    let document = Document::parse(text)?;
    // Layout is reckoned in spaces. No string of JSON has a line break in it, so all indentation is only that.
    if document.is_json && text.contains("\n\t") && !text.contains("\n ") {
        let indented = |text: &str, with: &str| -> String {
            text.split_inclusive('\n')
                .map(|line| with.repeat(indentation(line)) + &line[indentation(line)..])
                .collect()
        };
        return in_place(&indented(text, " "), old, changes).map(|text| indented(&text, "\t"));
    }
    let splice = |change: &Change| {
        let (syntax, value) = (locate(&document, &change.pointer)?, old.pointer(&change.pointer)?);
        let (mut object, span) = Map::root(&document, syntax, value)?;
        if let Some(spec) = object.position("spec") {
            match &change.moves {
                Moves::None => {}
                Moves::ToTyped(form, keys) => to_typed(object.open(spec)?, *form, keys)?,
                Moves::ToGeneric(form, keys) => {
                    to_generic(object.open(spec)?, *form, keys, &change.wanted["spec"])?;
                }
            }
        }
        object.settle(change.wanted.as_object()?)?;
        Some((span, object.print()))
    };
    spliced(text, changes.iter().map(splice).collect::<Option<_>>()?)
}

fn to_typed(spec: &mut Map, form: Form, keys: &[(String, String)]) -> Option<()> {
    let arguments = form.arguments_key();
    spec.remove("operator");
    spec.remove("planExecution");
    if let Some(reference) = spec.position("operatorVersion") {
        spec.open(reference)?.rename("name", "version");
        spec.rename("operatorVersion", RESERVED_KEY);
    } else {
        spec.nest(RESERVED_KEY, |key| key != arguments);
    }
    if let Some(index) = spec.position(arguments) {
        let arguments = spec.open(index)?;
        keys.iter().for_each(|(old, new)| arguments.rename(old, new));
    }
    spec.hoist(arguments)
}

fn to_generic(spec: &mut Map, form: Form, keys: &[(String, String)], wanted: &Value) -> Option<()> {
    if let Some(arguments) = spec.nest(form.arguments_key(), |key| key != RESERVED_KEY) {
        keys.iter().for_each(|(old, new)| arguments.rename(old, new));
    }
    match (form, spec.position(RESERVED_KEY)) {
        (Form::Davit, _) => {
            spec.hoist(RESERVED_KEY)?;
            spec.insert(0, "operator", &wanted["operator"]);
        }
        (Form::Kudo, Some(settings)) => {
            spec.open(settings)?.rename("version", "name");
            spec.rename(RESERVED_KEY, "operatorVersion");
        }
        (Form::Kudo, None) => spec.insert(0, "operatorVersion", &wanted["operatorVersion"]),
    }
    Some(())
}

fn anew(text: &str, old: &Value, changes: &[Change]) -> (String, Manner) {
    let mut new = old.clone();
    for change in changes {
        new.pointer_mut(&change.pointer).into_iter().for_each(|object| object.clone_from(&change.wanted));
    }
    let document = Document::parse(text);
    let comments: Vec<_> = document.iter().flat_map(|document| document.comments(0..text.len())).collect();
    let mut out = String::from(if text.starts_with("---") {
        "---\n"
    } else if text.starts_with('\n') {
        "\n"
    } else {
        ""
    });
    out.extend(comments.iter().flat_map(|comment| [comment, "\n"]));
    out += &match &document {
        Some(document) if document.is_json => format!("{new:#}\n"),
        _ => davit_yaml::to_string(&new),
    };
    (out, Manner::Anew { comments_kept: document.is_some() })
}
