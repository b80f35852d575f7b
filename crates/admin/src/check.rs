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

/// Fails if `deploy` is broken under the defaults. A package that asks for arguments cannot be judged so.
pub fn check_package(package: &Package) -> Result<(), Error> {
    match render_offline(package, DEPLOY, "default", "example", &Fields::new(), Form::Prepared) {
        Err(error @ Error::Render(RenderError::Fault(_))) => Err(error),
        _ => Ok(()),
    }
}
