//! The Namespace that `--create-namespace` makes.

use davit_api::Object;
use davit_package::Package;
use serde_json::{Value, json};

use crate::scope::{Place, Scope};
use crate::{Context, RenderError, Situation, documents};

/// The package's `namespaceManifest` under the context's namespace as its name, or else a bare one.
pub fn namespace(package: &Package, context: &Context) -> Result<Value, RenderError> {
    let Some(path) = &package.namespace_manifest else {
        return Ok(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": context.namespace}}));
    };
    let (context, situation) = (Context { plan: String::new(), ..context.clone() }, Situation::default());
    let mut scope = Scope::new(package, &context, &situation);
    let (source, output) = scope.file(path, &Place::default())?;
    match documents::read_as(path, source, &output, Some(&context.namespace))?.as_slice() {
        [one] if one.object.type_name() == ("", "Namespace") => Ok(one.object.clone()),
        all => {
            let line = all.last().map_or(0, |manifest| manifest.line);
            Err(scope.problem(path, line, "the namespace manifest must be exactly one Namespace").into())
        }
    }
}
