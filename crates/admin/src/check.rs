//! Checks that need no cluster.

use std::collections::BTreeMap;

use davit_package::{DEPLOY, Package};
use davit_render::{Context, Form, RenderError, RenderedPlan, render};
use serde_json::Value;

use crate::{Error, refuse};

/// Arguments by their field in an instance's spec.
pub type Fields = BTreeMap<String, Value>;

/// Renders a plan away from any instance, so with a seed of zeros.
pub fn render_offline(
    package: &Package,
    plan: &str,
    namespace: &str,
    instance: &str,
    fields: &Fields,
    form: Form,
) -> Result<RenderedPlan, Error> {
    let context = Context {
        instance: instance.into(),
        namespace: namespace.into(),
        plan: plan.into(),
        arguments: package.arguments(fields)?,
        now: jiff::Timestamp::now(),
        seed: [0; 32],
        form,
    };
    Ok(render(package, &context)?)
}

/// Fails if this plan would, before its first step. Returns its warnings.
pub(crate) fn check_plan(
    package: &Package,
    plan: &str,
    namespace: &str,
    instance: &str,
    fields: &Fields,
) -> Result<Vec<String>, Error> {
    let rendered = render_offline(package, plan, namespace, instance, fields, Form::Prepared)?;
    match rendered.unsupported() {
        Some(reason) => refuse(format!("plan {plan} cannot run: {reason}")),
        None => Ok(rendered.warnings),
    }
}

/// Renders every plan under these arguments, with stand-ins for required ones that are lacking. It fails only
/// if `deploy` is broken without a stand-in. Other faults may pass with other arguments, and are returned.
pub fn check_package(package: &Package, fields: &Fields) -> Result<Vec<String>, Error> {
    let mut complete = fields.clone();
    for parameter in package.parameters.iter().filter(|parameter| parameter.required) {
        let stand_in = parameter.choices.first().map_or("1", String::as_str);
        complete.entry(parameter.field.clone()).or_insert_with(|| stand_in.into());
    }
    let mut warnings = Vec::new();
    for plan in package.plans.keys() {
        match render_offline(package, plan, "default", "example", &complete, Form::Prepared) {
            Err(error @ Error::Render(RenderError::Fault(_))) if plan == DEPLOY && complete == *fields => {
                return Err(error);
            }
            Err(Error::Render(RenderError::Fault(fault))) => {
                warnings.push(format!("plan {plan} does not render: {fault}"))
            }
            _ => {}
        }
    }
    Ok(warnings)
}
