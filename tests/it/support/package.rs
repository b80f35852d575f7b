//! Small packages, written for one test.

use std::fs;

use davit_api::Object;
use serde_json::{Value, json};

pub struct Package {
    dir: tempfile::TempDir,
    operator: Value,
    parameters: Vec<Value>,
    appended: String,
}

impl Package {
    pub fn new(name: &str, version: &str) -> Self {
        let dir = super::scratch();
        fs::create_dir(dir.path().join("templates")).unwrap();
        let operator = json!({"name": name, "operatorVersion": version, "tasks": [], "plans": {}});
        Self { dir, operator, parameters: Vec::new(), appended: String::new() }
    }

    /// `declared` is the inside of a YAML flow map.
    pub fn parameter(mut self, declared: &str) -> Self {
        self.parameters.push(davit_yaml::from_str(&format!("{{{declared}}}")).unwrap());
        self
    }

    pub fn key(mut self, key: &str, value: Value) -> Self {
        self.operator[key] = value;
        self
    }

    /// In the dialect `davit.dev/v1`.
    pub fn typed(self) -> Self {
        self.key("apiVersion", json!("davit.dev/v1"))
    }

    /// Merges YAML into operator.yaml.
    pub fn with(mut self, yaml: &str) -> Self {
        json_patch::merge(&mut self.operator, &davit_yaml::from_str(yaml).unwrap());
        self
    }

    /// Adds text to the end of operator.yaml, for keys whose order counts.
    pub fn append(mut self, yaml: &str) -> Self {
        self.appended += yaml;
        self
    }

    /// Adds keys to a step of a plan. `declared` is the inside of a YAML flow map.
    pub fn step(mut self, plan: &str, position: usize, declared: &str) -> Self {
        let step = &mut self.operator["plans"][plan]["phases"][0]["steps"][position];
        json_patch::merge(step, &davit_yaml::from_str(&format!("{{{declared}}}")).unwrap());
        self
    }

    pub fn task(mut self, name: &str, kind: &str, spec: Value) -> Self {
        self.operator["tasks"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": name, "kind": kind, "spec": spec}));
        self
    }

    /// Adds a template, and the task `name` that applies it.
    pub fn applied(self, name: &str, text: &str) -> Self {
        fs::write(self.dir.path().join(format!("templates/{name}.yaml")), text).unwrap();
        self.task(name, "Apply", json!({"resources": [format!("{name}.yaml")]}))
    }

    /// Also adds the task `no-name` that deletes it.
    pub fn template(self, name: &str, text: &str) -> Self {
        let spec = json!({"resources": [format!("{name}.yaml")]});
        self.applied(name, text).task(&format!("no-{name}"), "Delete", spec)
    }

    pub fn file(self, path: &str, text: &str) -> Self {
        let path = self.dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    /// Adds to a list in operator.yaml.
    pub fn push(mut self, path: &[&str], item: Value) -> Self {
        let items = [self.operator.items(path), &[item]].concat();
        self.operator.set(path, items);
        self
    }

    /// With no plans, so with cluster resources alone.
    pub fn alone(mut self) -> Self {
        self.operator.unset(&["tasks"]);
        self.operator.unset(&["plans"]);
        self.typed()
    }

    /// A plan of serial steps. Each is named after its tasks, which `+` joins.
    pub fn plan(mut self, name: &str, steps: &[&str]) -> Self {
        let steps: Vec<_> = steps
            .iter()
            .map(|step| json!({"name": step, "tasks": step.split('+').collect::<Vec<_>>()}))
            .collect();
        self.operator["plans"][name] =
            json!({"strategy": "serial", "phases": [{"name": "main", "strategy": "serial", "steps": steps}]});
        self
    }

    /// Writes it out.
    pub fn path(&self) -> &str {
        let operator = davit_yaml::to_string(&self.operator) + &self.appended;
        let parameters = davit_yaml::to_string(&json!({"parameters": self.parameters}));
        for (file, content) in [("operator.yaml", operator), ("params.yaml", parameters)] {
            fs::write(self.dir.path().join(file), content).unwrap();
        }
        self.dir.path().to_str().unwrap()
    }
}

/// `<instance>-<suffix>`, with `value` under the key `v`.
pub fn config_map(suffix: &str, value: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .Name }}}}-{suffix}\ndata:\n  v: \"{value}\"\n"
    )
}

fn pod(name: &str, simulate: &str, container: &str, rest: &str) -> String {
    format!(
        "  template:\n    metadata:\n      labels: {{app: \"{name}\"}}\n      \
         annotations: {{sandbox.davit.dev/simulate: \"{simulate}\"}}\n    \
         spec: {{containers: [{{name: c, image: none, {container}}}], {rest}}}\n"
    )
}

/// `<instance>-<suffix>`, with more keys for its container and for its pod's spec.
pub fn deployment(suffix: &str, simulate: &str, container: &str, rest: &str) -> String {
    let name = format!("{{{{ .Name }}}}-{suffix}");
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\nspec:\n  \
         replicas: {{{{ index .Params \"REPLICAS\" | default 1 }}}}\n  selector: {{matchLabels: {{app: \"{name}\"}}}}\n{}",
        pod(&name, simulate, container, rest)
    )
}

/// `<instance>-<suffix>`.
pub fn job(suffix: &str, simulate: &str) -> String {
    let name = format!("{{{{ .Name }}}}-{suffix}");
    let pod = pod(&name, simulate, "", "restartPolicy: Never");
    format!("apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {name}\nspec:\n  backoffLimit: 0\n{pod}")
}

/// `<instance>-<suffix>` with two replicas, and a claim template `data` of this size.
pub fn stateful_set(suffix: &str, size: &str, container: &str) -> String {
    let name = format!("{{{{ .Name }}}}-{suffix}");
    format!(
        "apiVersion: apps/v1\nkind: StatefulSet\nmetadata:\n  name: {name}\nspec:\n  replicas: 2\n  \
         selector: {{matchLabels: {{app: \"{name}\"}}}}\n{}  volumeClaimTemplates:\n    - metadata: {{name: data}}\n      \
         spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: \"{size}\"}}}}}}\n",
        pod(&name, "ok", container, "")
    )
}

/// `<instance>-<suffix>`.
pub fn claim(suffix: &str) -> String {
    format!(
        "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n  name: {{{{ .Name }}}}-{suffix}\n\
         spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}\n"
    )
}

/// Gives a template's object an annotation, written as YAML.
pub fn annotated(template: &str, annotation: &str) -> String {
    template.replacen("\nmetadata:\n", &format!("\nmetadata:\n  annotations: {{{annotation}}}\n"), 1)
}
