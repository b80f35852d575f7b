//! Commands that need no cluster.

use std::path::Path;

use anyhow::Result;
use davit_render::Form;

use super::{instance_name, open};
use crate::cli::{Cluster, Output, Render};
use crate::output;

pub fn render(cluster: &Cluster, arguments: &Render) -> Result<()> {
    let package = open(&arguments.package)?;
    let (fields, own) = arguments.arguments.split(&package, package.operations_of(&arguments.plan).next())?;
    super::arguments::warn_of_deprecated(&package, &fields);
    let rendered = davit_admin::render_operation(
        &package,
        &arguments.plan,
        cluster.namespace.as_deref().unwrap_or("default"),
        &instance_name(arguments.instance.as_deref(), &package),
        &fields,
        &own,
        if arguments.plain { Form::Plain } else { Form::Prepared },
    )?;
    rendered.warnings.iter().for_each(output::warning);
    if package.uses_randomness() {
        output::warning(
            "random values here come from a fixed seed; an instance gets its own, so do not apply these",
        );
    }
    output::objects(
        arguments.output.output,
        rendered.applied().map(|manifest| manifest.object.clone()).collect(),
    );
    Ok(())
}

pub fn manifest(source: &Path, format: Output) -> Result<()> {
    let package = open(source)?;
    let objects = vec![package.operator_object(), package.version_object()?];
    match davit_admin::check_package(&package, &davit_admin::Fields::new()) {
        Ok(warnings) => warnings.iter().for_each(output::warning),
        Err(fault) => {
            output::warning(format_args!("with its defaults, the package cannot be deployed: {fault}"))
        }
    }
    match format.output {
        // kubectl takes a List, but not an array.
        Some(format @ crate::cli::Format::Json) => output::data(format, &super::get::as_list(objects)),
        format => output::objects(format, objects),
    }
    Ok(())
}
