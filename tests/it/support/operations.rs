//! Operations, annotations and secrets, as a user handles them.

use davit_api::Object;
use serde_json::{Value, json};

use super::{Lab, eventually, runtime};

impl Lab {
    /// Applies an operation of the kind `Backup`, `Restore` or `Rotate`.
    pub fn ask(&self, kind: &str, name: &str, spec: Value) {
        let mut manifest = self.manifest(name, spec);
        manifest["kind"] = json!(self.key(kind, name).kind);
        eventually(|| runtime().block_on(self.client().apply(&manifest)).map_err(|e| e.to_string()));
    }

    #[track_caller]
    pub fn state(&self, kind: &str, name: &str, state: &str, message: &str) -> Value {
        self.until(kind, name, |object| {
            let status = &object["status"];
            status["observedGeneration"] == object.generation()
                && status["state"] == state
                && status.text(&["message"]).contains(message)
        })
    }

    fn resource(&self, kind: &str, name: &str) -> String {
        let key = self.key(kind, name);
        format!("{}/{name}", key.group_kind())
    }

    /// Sets `davit.dev/ANNOTATION`.
    pub fn mark(&self, kind: &str, name: &str, annotation: &str, value: &str) {
        let annotation = format!("davit.dev/{annotation}={value}");
        self.kubectl(&["annotate", "--overwrite", &self.resource(kind, name), &annotation]).ok();
    }

    pub fn patch(&self, kind: &str, name: &str, patch: Value) {
        self.kubectl(&["patch", &self.resource(kind, name), "--type=merge", "-p", &patch.to_string()]).ok();
    }

    pub fn delete(&self, kind: &str, name: &str) {
        self.kubectl(&["delete", "--wait=false", &self.resource(kind, name)]).ok();
    }

    pub fn secret(&self, name: &str, key: &str) -> String {
        let format = format!("go-template={{{{ index .data \"{key}\" | base64decode }}}}");
        self.kubectl(&["get", "secret", name, "-o", &format]).ok()
    }

    /// How often the controller has applied an object, such as `jobs/a-job`.
    pub fn applies(&self, object: &str) -> usize {
        self.writes()
            .iter()
            .filter(|write| write.contains(&format!("{object}?")) && write.contains("force=true"))
            .count()
    }

    /// Returns once the controller has looked at the instance anew, and done all that it then wanted to.
    pub fn sync(&self, instance: &str) {
        for paused in [true, false] {
            self.patch("instance", instance, json!({"spec": {"davit": {"paused": paused}}}));
            self.until("instance", instance, |object| {
                object["status"]["observedGeneration"] == object.generation()
            });
        }
    }
}
