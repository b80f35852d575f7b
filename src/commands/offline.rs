//! Commands that need no cluster.

use std::path::Path;

use anyhow::{Result, bail};
use davit_render::Form;

use super::{instance_name, open, open_with_bundles};
use crate::cli::{Bundles, Cluster, Create, Output, Render};
use crate::output;

pub async fn render(cluster: &Cluster, arguments: &Render) -> Result<()> {
    // An instance's templates need no bundle, so none is fetched for them.
    let whole = match arguments.cluster_resources || arguments.bundles.bundle_from.is_some() {
        true => open_with_bundles(&arguments.package, &arguments.bundles).await?,
        false => open(&arguments.package)?,
    };
    let (package, namespace, name) = match (&whole.cluster, arguments.cluster_resources) {
        (Some(cluster), true) => (&*cluster.part, davit_api::NAMESPACE, whole.name.clone()),
        (None, true) => bail!("{} has no cluster resources", whole.name),
        _ if !whole.has_instances() => bail!("{} has no plans; give --cluster-resources", whole.name),
        _ => (
            &whole,
            cluster.namespace.as_deref().unwrap_or("default"),
            instance_name(arguments.instance.as_deref(), &whole),
        ),
    };
    let (fields, own) = arguments.arguments.split(package, package.operations_of(&arguments.plan).next())?;
    super::arguments::warn_of_deprecated(package, &fields);
    let rendered = davit_admin::render_operation(
        package,
        &arguments.plan,
        namespace,
        &name,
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

pub async fn create(arguments: &Create) -> Result<()> {
    let package = open_with_bundles(&arguments.package, &arguments.bundles).await?;
    for part in package.cluster.iter().map(|cluster| &*cluster.part).chain([&package]) {
        davit_admin::check_package(part, &davit_admin::Fields::new())?.iter().for_each(output::warning);
    }
    package.version_object()?;
    let path = davit_repository::write_archive(&package, &arguments.destination, arguments.overwrite)?;
    output::result(path.display());
    Ok(())
}

pub async fn manifest(source: &Path, bundles: &Bundles, format: Output) -> Result<()> {
    let package = open_with_bundles(source, bundles).await?;
    let objects = vec![package.operator_object(), package.version_object()?];
    for part in package.cluster.iter().map(|cluster| &*cluster.part).chain([&package]) {
        match davit_admin::check_package(part, &davit_admin::Fields::new()) {
            Ok(warnings) => warnings.iter().for_each(output::warning),
            Err(fault) => {
                output::warning(format_args!("with its defaults, the package cannot be deployed: {fault}"))
            }
        }
    }
    match format.output {
        // kubectl takes a List, but not an array.
        Some(format @ crate::cli::Format::Json) => output::data(format, &super::get::as_list(objects)),
        format => output::objects(format, objects),
    }
    Ok(())
}
