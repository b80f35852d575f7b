//! A test's Operator, and packages with cluster resources.

use super::*;

impl Lab {
    /// Sets fields of the Operator's spec.
    pub fn set_operator(&self, spec: Value) {
        let patch = json!({"spec": spec}).to_string();
        self.kubectl(&["patch", "operator.davit.dev", &self.name, "--type=merge", "-p", &patch]).ok();
    }

    #[track_caller]
    pub fn operator_is(&self, condition: &str, message: &str) -> Value {
        self.condition("Operator", &self.name, condition, message)
    }

    /// Installs a version, and waits until its cluster resources are healthy.
    #[track_caller]
    pub fn provide(&self, package: &Package, version: &str) {
        self.install(package);
        self.condition("OperatorVersion", &format!("{}-{version}", self.name), "Ready", "");
    }

    pub fn remove_version(&self, version: &str) {
        self.davit(&["uninstall", "--operator", &self.name, "--operator-version", version]).ok();
    }

    /// Where in the controller's writes the first with this verb and this in its URL is.
    #[track_caller]
    pub fn turn_of(&self, verb: &str, path: &str) -> usize {
        let is_it = |write: &String| write.starts_with(verb) && write.contains(path);
        eventually(|| self.writes().iter().position(is_it).ok_or(format!("no {verb} of {path}")))
    }
}

impl Package {
    /// Adds a group of cluster resources, whose objects go in the namespace that is named like the operator.
    /// `more` is the inside of a YAML flow map.
    pub fn group(self, name: &str, templates: &[String], more: &str) -> Self {
        let text = templates
            .join("---\n")
            .replace("\nmetadata:\n", "\nmetadata:\n  namespace: {{ .OperatorName }}\n");
        let mut group = davit_yaml::from_str(&format!("{{{more}}}")).unwrap();
        (group["name"], group["resources"]) = (json!(name), json!([format!("cluster-{name}.yaml")]));
        self.file(&format!("templates/cluster-{name}.yaml"), &text)
            .push(&["clusterResources", "groups"], group)
    }

    /// Adds a bundle, from a folder.
    pub fn bundle(self, name: &str, objects: &[Value]) -> Self {
        let text: Vec<_> = objects.iter().map(|object| format!("{object}\n---\n")).collect();
        let group = json!({"name": name, "bundle": {"folder": format!("sources/{name}")}});
        self.file(&format!("sources/{name}/all.yaml"), &text.concat())
            .push(&["clusterResources", "groups"], group)
    }
}
