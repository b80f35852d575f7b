//! A package as the objects that install it, and back.

use davit_api::catalog::{MAX_STORED_BYTES, VersionSpec, version_key};
use davit_api::{API_VERSION, Object, marks};
use serde_json::{Value, json};

use crate::{Package, Problem};

impl Package {
    pub fn operator_object(&self) -> Value {
        let mut object =
            json!({"apiVersion": API_VERSION, "kind": "Operator", "metadata": {"name": self.name}});
        let spec = object.map_mut(&["spec"]);
        for (key, text) in [("description", &self.description), ("url", &self.url)] {
            if !text.is_empty() {
                spec.insert(key.into(), json!(text));
            }
        }
        if !self.maintainers.is_empty() {
            let people = self.maintainers.iter().map(|m| json!({"name": m.name, "email": m.email}));
            spec.insert("maintainers".into(), people.collect());
        }
        object
    }

    pub fn version_object(&self) -> Result<Value, Problem> {
        let object = json!({
            "apiVersion": API_VERSION,
            "kind": "OperatorVersion",
            "metadata": {
                "name": version_key(&self.name, self.version.as_str()).name,
                "labels": {marks::OPERATOR: self.name},
            },
            "spec": VersionSpec::new(&self.name, self.version.as_str(), &self.app_version, &self.files),
        });
        let size = object.to_string().len();
        if size > MAX_STORED_BYTES {
            let largest = self.files.iter().max_by_key(|(_, text)| text.len()).map_or("", |(path, _)| path);
            let message = format!(
                "the package is {} KiB compressed, and a cluster stores {} KiB at most; this is its largest file",
                size >> 10,
                MAX_STORED_BYTES >> 10
            );
            return Err(Problem::in_file(largest, message));
        }
        Ok(object)
    }

    /// The package in an OperatorVersion.
    pub fn from_object(object: &Value) -> Result<Self, String> {
        let spec = VersionSpec::read(object).map_err(|e| e.0)?;
        let package =
            crate::load::load(spec.files().map_err(|e| e.0)?, true).map_err(|problem| problem.to_string())?;
        let name = version_key(&package.name, package.version.as_str()).name;
        if (spec.operator.as_str(), spec.version.as_str(), object.name())
            != (&package.name, package.version.as_str(), &name)
        {
            return Err(format!(
                "it holds {0} {1}, so it must be named {name} and have spec.operator {0} and spec.version {1}",
                package.name, package.version
            ));
        }
        Ok(package)
    }
}
