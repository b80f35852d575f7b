//! Which files make a package, and the templates in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use davit_api::catalog::Files;
use davit_template::{Functions, Template};
use davit_yaml::Node;

use super::reader::Reader;
use crate::{Dialect, Problem, Text, nearest};

/// The name of a file under templates/, unless it is hidden or an editor's backup.
fn template_name(path: &str) -> Option<&str> {
    let name = path.strip_prefix("templates/")?.rsplit('/').next()?;
    (!path.split('/').any(|part| part.starts_with('.')) && !name.ends_with('~')).then_some(name)
}

/// Whether both dialects take this file.
pub(crate) fn is_common(path: &str) -> bool {
    matches!(path, "operator.yaml" | "operator.yml" | "params.yaml" | "params.yml")
        || template_name(path).is_some_and(|name| name.contains(".yaml") || name.ends_with(".yml"))
}

pub(crate) fn is_bundle(path: &str) -> bool {
    let group = path.strip_prefix("bundles/").and_then(|name| name.strip_suffix(".yaml"));
    group.is_some_and(davit_api::names::is_dns_label)
}

pub(crate) fn is_helper(path: &str) -> bool {
    template_name(path).is_some_and(|name| name.starts_with('_') || name.ends_with(".tpl"))
}

/// Parses each template when a task first names it. One that none names may be anything, as in KUDO.
pub(super) struct Library<'a> {
    files: &'a Files,
    functions: Functions,
    helpers: Vec<Arc<Template>>,
    pub parsed: BTreeMap<String, Template>,
    pub uses_randomness: bool,
}

impl<'a> Library<'a> {
    pub fn new(files: &'a Files, dialect: Dialect) -> Result<Self, Problem> {
        let functions = if dialect == Dialect::Davit { Functions::Davit } else { Functions::Kudo };
        let helpers = (files.iter().filter(|(path, _)| dialect == Dialect::Davit && is_helper(path)))
            .map(|(path, source)| Template::parse(path, source, functions).map(Arc::new))
            .collect::<Result<Vec<_>, _>>()?;
        let uses_randomness = helpers.iter().any(|helper| helper.uses_randomness());
        Ok(Self { files, functions, helpers, parsed: BTreeMap::new(), uses_randomness })
    }

    fn parse(&mut self, name: &str, source: &str) -> Result<Template, davit_template::Error> {
        let template = Template::parse(name, source, self.functions)?.with_helpers(&self.helpers);
        self.uses_randomness |= template.uses_randomness();
        Ok(template)
    }

    /// The path of the template that this node names.
    pub fn take(&mut self, reader: &mut Reader, node: &Node, user: &str) -> Result<String, Problem> {
        let name = reader.scalar(node, "a template's name")?;
        let path = format!("templates/{name}");
        let Some(source) = self.files.get(&path) else {
            let hint = nearest(&name, self.files.keys().filter_map(|path| path.strip_prefix("templates/")));
            return Err(reader.problem(node.line, format!("{user} uses {path}, which is missing{hint}")));
        };
        if !self.parsed.contains_key(&path) {
            let template = self.parse(&path, source)?;
            self.parsed.insert(path.clone(), template);
        }
        Ok(path)
    }

    /// The template that this node is.
    pub fn text(&mut self, reader: &mut Reader, node: &Node, title: &str) -> Result<Text, Problem> {
        let source = reader.scalar(node, title)?;
        let template = self.parse(reader.file, &source).map_err(|error| {
            // Only a block keeps its lines.
            let line = node.line + error.line.saturating_sub(1);
            let kept = reader.problem(line, "").text.trim() == error.text.trim();
            reader.problem(if kept { line } else { node.line }, format!("{title}: {}", error.message))
        })?;
        Ok(Text { file: reader.file.into(), line: node.line, source, template: Arc::new(template) })
    }

    /// As [`Library::text`], for the name of an object.
    pub fn name(&mut self, reader: &mut Reader, node: &Node, title: &str) -> Result<Text, Problem> {
        let text = self.text(reader, node, title)?;
        if text.source.trim().is_empty() {
            return Err(reader.problem(node.line, format!("{title} is empty")));
        }
        Ok(text)
    }
}
