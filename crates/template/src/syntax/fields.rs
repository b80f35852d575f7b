//! The fields of its data that a template names.

use super::{Node, NodeKind, Operand, Pipeline, ROOT, Term};

/// Each chain of fields, with its line.
pub(crate) type Fields<'t> = Vec<(usize, &'t [String])>;

/// `at_root` says that the dot is still the data.
pub(crate) fn collect<'t>(nodes: &'t [Node], at_root: bool, found: &mut Fields<'t>) {
    for node in nodes {
        match &node.kind {
            NodeKind::Action(action) | NodeKind::Template { data: Some(action), .. } => {
                pipeline(action, at_root, found)
            }
            NodeKind::Choice { moves_dot, branches, otherwise } => {
                for (condition, body) in branches {
                    pipeline(condition, at_root, found);
                    collect(body, at_root && !moves_dot, found);
                }
                collect(otherwise, at_root, found);
            }
            NodeKind::Range { over, body, otherwise } => {
                pipeline(over, at_root, found);
                collect(body, false, found);
                collect(otherwise, at_root, found);
            }
            NodeKind::Text(_) | NodeKind::Template { .. } | NodeKind::Break | NodeKind::Continue => {}
        }
    }
}

fn pipeline<'t>(whole: &'t Pipeline, at_root: bool, found: &mut Fields<'t>) {
    let operands =
        whole.commands.iter().flat_map(|command| [&command.head].into_iter().chain(&command.arguments));
    for Operand { line, term, fields } in operands {
        match term {
            Term::Dot if at_root => found.push((*line, fields)),
            Term::Variable(ROOT) => found.push((*line, fields)),
            Term::Group(inner) => pipeline(inner, at_root, found),
            _ => {}
        }
    }
}
