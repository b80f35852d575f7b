//! How the double reaches a cluster: under the field manager that the API server records for KUDO.

use davit_api::ObjectKey;
use davit_cluster::{Client, Connection};
use davit_engine::{Action, Verb};

use crate::support::node::Site;
use crate::support::*;

const MANAGER: &str = "manager";

pub trait Api {
    fn find(&self, key: &ObjectKey) -> Option<Value>;
    fn create(&self, object: &Value) -> Result<Value, String>;
    /// A JSON merge patch.
    fn patch(&self, key: &ObjectKey, patch: &Value);
    fn set_status(&self, key: &ObjectKey, status: &Value);
    fn delete(&self, key: &ObjectKey);
}

pub fn connect(lab: &Lab) -> Client {
    let connection = Connection { kubeconfig: Some(lab.kubeconfig().into()), context: None };
    runtime().block_on(Client::connect(&connection, MANAGER)).unwrap()
}

fn perform(client: &Client, action: impl Fn() -> Action) {
    eventually(|| runtime().block_on(client.perform(&action())).map_err(|e| e.to_string()));
}

impl Api for Client {
    fn find(&self, key: &ObjectKey) -> Option<Value> {
        runtime().block_on(self.get_whole(key)).unwrap()
    }

    fn create(&self, object: &Value) -> Result<Value, String> {
        runtime().block_on(Client::create(self, object)).map_err(|e| e.to_string())
    }

    fn patch(&self, key: &ObjectKey, patch: &Value) {
        perform(self, || Action::new(key.clone(), Verb::Patch(patch.clone())));
    }

    fn set_status(&self, key: &ObjectKey, status: &Value) {
        perform(self, || {
            let mut object = self.find(key).unwrap();
            object["status"] = status.clone();
            Action::new(key.clone(), Verb::ReplaceStatus(object))
        });
    }

    fn delete(&self, key: &ObjectKey) {
        if self.find(key).is_some() {
            perform(self, || Action::delete(&self.find(key).unwrap()));
        }
    }
}

fn on(site: &Site, verb: &str, key: &ObjectKey, rest: &[&str]) -> Ran {
    let kind = key.group_kind().to_string();
    site.kubectl(&[&[verb, &kind, &key.name, "-n", &key.namespace], rest].concat())
}

impl Api for &Site {
    fn find(&self, key: &ObjectKey) -> Option<Value> {
        serde_json::from_str(&on(self, "get", key, &["--ignore-not-found", "-o", "json"]).ok()).ok()
    }

    fn create(&self, object: &Value) -> Result<Value, String> {
        let path = self.path("kudo.json");
        std::fs::write(&path, object.to_string()).unwrap();
        let flags = ["-n", object.namespace(), "--field-manager", MANAGER, "-o", "json"];
        let ran = self.kubectl(&[&["create", "-f", path.to_str().unwrap()], &flags[..]].concat());
        if ran.success { Ok(ran.json()) } else { Err(ran.stderr) }
    }

    fn patch(&self, key: &ObjectKey, patch: &Value) {
        on(self, "patch", key, &["--field-manager", MANAGER, "--type=merge", "-p", &patch.to_string()]).ok();
    }

    fn set_status(&self, key: &ObjectKey, status: &Value) {
        let patch = json!({"status": status}).to_string();
        on(
            self,
            "patch",
            key,
            &["--subresource=status", "--field-manager", MANAGER, "--type=merge", "-p", &patch],
        )
        .ok();
    }

    fn delete(&self, key: &ObjectKey) {
        on(self, "delete", key, &["--ignore-not-found", "--cascade=foreground"]).ok();
    }
}
