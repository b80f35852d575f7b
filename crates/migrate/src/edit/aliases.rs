//! Writes out a document's aliases and merges, so that each value can be changed by itself.

use std::ops::Range;

use davit_yaml::{Kind, Node};
use serde_json::json;

use super::emit::{Style, inline};
use super::syntax::{Document, Shape, Syntax};

pub type Splice = (Range<usize>, String);

/// `node` is what `syntax` means.
pub fn written_out(
    document: &Document,
    syntax: &Syntax,
    node: &Node,
    splices: &mut Vec<Splice>,
) -> Option<()> {
    match (&syntax.shape, &node.kind) {
        (Shape::Alias, _) => splices.push((syntax.span.clone(), flow(node))),
        (Shape::List(items), Kind::List(nodes)) => {
            items
                .iter()
                .zip(nodes)
                .try_for_each(|(item, node)| written_out(document, item, node, splices))?;
        }
        (Shape::Map { flow: in_flow, .. }, Kind::Map(entries)) => {
            let keys = syntax.pairs().iter().map(|[key, _]| document.key(key)).collect::<Option<Vec<_>>>()?;
            for ([key, value], name) in syntax.pairs().iter().zip(&keys) {
                if name != "<<" {
                    written_out(document, value, &entries.iter().find(|e| e.key == *name)?.value, splices)?;
                    continue;
                }
                let merged: Vec<_> =
                    entries.iter().filter(|entry| !keys.contains(&entry.key)).map(pair).collect();
                let between = match in_flow {
                    true => ", ".into(),
                    false => format!("\n{:1$}", "", document.column(key.span.start)),
                };
                splices.push((key.span.start..value.span.end, merged.join(&between)));
            }
        }
        _ => {}
    }
    Some(())
}

fn pair(entry: &davit_yaml::Entry) -> String {
    format!("{}: {}", inline(&json!(entry.key), Style::Flow), flow(&entry.value))
}

/// Keys keep their order.
fn flow(node: &Node) -> String {
    match &node.kind {
        Kind::Scalar { value, .. } => inline(value, Style::Flow),
        Kind::List(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Kind::Map(entries) => format!("{{{}}}", entries.iter().map(pair).collect::<Vec<_>>().join(", ")),
    }
}
