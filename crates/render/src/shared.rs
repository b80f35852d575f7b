//! What rendering adds for cluster resources and adoption.

use std::collections::HashMap;

use davit_api::{Arguments, Object, marks};
use davit_package::{Marks, Package, ParameterType, Predecessor, Text};
use serde_json::{Value, json};

use crate::{Context, RenderError, RenderedPlan, Scope, Situation};

impl Scope<'_> {
    fn marks(&mut self, marks: &Marks<Text>) -> Result<Marks<String>, RenderError> {
        marks.iter().map(|(key, text)| Ok((key.clone(), self.text(text)?))).collect()
    }

    pub(crate) fn predecessor(&mut self, rule: &Predecessor) -> Result<Predecessor<String>, RenderError> {
        let owner = rule.owner.as_ref().map(|(kind, name)| self.text(name).map(|name| (kind.clone(), name)));
        Ok(Predecessor {
            name: rule.name.clone(),
            kinds: rule.kinds.clone(),
            owner: owner.transpose()?,
            marks: self.marks(&rule.marks)?,
            names: rule.names.iter().map(|name| self.text(name)).collect::<Result<_, _>>()?,
            strip: rule.strip.clone(),
            set: self.marks(&rule.set)?,
            field_managers: rule.field_managers.clone(),
        })
    }
}

/// Adds the marks that make predecessors let go. They replace a bundle's own, which its author could not choose.
pub(crate) fn set_marks(object: &mut Value, predecessors: &[Predecessor<String>], replace: bool) {
    let rules: Vec<_> = predecessors.iter().filter(|rule| rule.covers(object.type_name())).collect();
    for ((section, key), value) in rules.iter().flat_map(|rule| &rule.set) {
        if replace || object.at(&["metadata", section, key]).is_null() {
            object.set(&["metadata", section, key], value.as_str());
        }
    }
    let is_named =
        |rule: &Predecessor<String>| rule.names.is_empty() || rule.names.iter().any(|n| n == object.name());
    let marking =
        rules.iter().filter(|rule| is_named(rule) && (!rule.marks.is_empty() || rule.owner.is_some()));
    // Marks that the object has anyway do not show that it was taken back.
    let signatures: Vec<_> = marking.map(|rule| rule.signature()).filter(|s| !s.matches(object)).collect();
    if !signatures.is_empty() {
        object.annotate(marks::PREDECESSORS, json!(signatures).to_string());
    }
}

/// Cluster resources have one form each, as nothing says which of two would win.
pub(crate) fn refuse_duplicates(rendered: &RenderedPlan) -> Result<(), RenderError> {
    let mut seen = HashMap::new();
    for manifest in rendered.applied() {
        let mut key = manifest.object.key();
        if key.namespace.is_empty() {
            key.namespace = davit_api::NAMESPACE.into();
        }
        if let Some(first) = seen.insert(key.clone(), manifest) {
            let (first, second) = (first.place(), manifest.place());
            return Err(RenderError::Input(format!(
                "{key} is a cluster resource twice, at {first} and at {second}"
            )));
        }
    }
    Ok(())
}

/// The outputs of a package's cluster resources as far as its defaults tell them, and otherwise stand-ins.
pub(crate) fn stand_ins(part: &Package, context: &Context) -> Arguments {
    let context = Context { instance: part.name.clone(), arguments: Arguments::new(), ..context.clone() };
    let variables = Scope::new(part, &context, &Situation::default()).variables(false);
    let outputs = part.outputs.iter().map(|output| {
        let known = output.value.expression.evaluate(&variables).ok();
        let value = known.unwrap_or_else(|| match output.kind {
            ParameterType::Integer | ParameterType::Number => json!(1),
            ParameterType::Boolean => json!(true),
            ParameterType::Array => json!([]),
            ParameterType::Map => json!({}),
            ParameterType::Scalar | ParameterType::String => json!("OUTPUT"),
        });
        (output.name.clone(), value)
    });
    outputs.collect()
}
