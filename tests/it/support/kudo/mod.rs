//! A double of KUDO 0.19: it leaves in a cluster what KUDO would have.
//!
//! It shares Davit's template and YAML engines, and none of the code that imports, labels or takes over.

mod api;
mod installation;
mod objects;
mod package;
mod samples;
mod tasks;

use std::path::Path;

use davit_api::{GroupKind, ObjectKey};

pub use api::{Api, connect};
pub use objects::LAST_APPLIED;
use objects::Place;
pub use package::package_objects;
pub use samples::{batch, shop, store};

use crate::support::*;

/// How far KUDO got with `deploy`.
#[derive(Clone, Copy, PartialEq)]
pub enum Until<'a> {
    Complete,
    /// It has applied this step, and waits for its health.
    Within(&'a str),
    Failed(&'a str),
}

pub struct Kudo<A> {
    pub api: A,
}

pub fn instance_key(namespace: &str, name: &str) -> ObjectKey {
    GroupKind::new("kudo.dev", "Instance").named(namespace, name)
}

impl<A: Api> Kudo<A> {
    /// Installs the CRDs.
    pub fn new(api: A) -> Self {
        installation::definitions().iter().for_each(|crd| drop(api.create(crd).unwrap()));
        Self { api }
    }

    pub fn namespace(&self, name: &str) {
        self.api
            .create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
            .unwrap();
    }

    /// Installs the manager and its webhook, and returns them. No Instance can be written from then on.
    pub fn install_manager(&self, namespace: &str, replicas: u8) -> [Value; 2] {
        self.namespace(namespace);
        [installation::manager(namespace, replicas), installation::webhook(namespace)]
            .map(|it| self.api.create(&it).unwrap())
    }

    /// Returns the OperatorVersion's name.
    pub fn install(&self, folder: impl AsRef<Path>, namespace: &str) -> String {
        // The CRDs take a moment to be served.
        let [_, version] =
            package_objects(folder, namespace).map(|object| eventually(|| self.api.create(&object)));
        version.name().into()
    }

    /// Makes an Instance, and runs `deploy`.
    pub fn deploy(&self, namespace: &str, name: &str, version: &str, parameters: Value, until: Until) {
        self.start(namespace, name, version, parameters, json!([]), until);
    }

    fn version(&self, namespace: &str, name: &str) -> Value {
        self.api.find(&GroupKind::new("kudo.dev", "OperatorVersion").named(namespace, name)).unwrap()
    }

    fn start(
        &self,
        namespace: &str,
        name: &str,
        version: &str,
        mut parameters: Value,
        owners: Value,
        until: Until,
    ) {
        let version = self.version(namespace, version);
        for declared in version.items(&["spec", "parameters"]).iter().filter(|it| it["immutable"] == true) {
            parameters.set_default(&[declared.text(&["name"])], declared["default"].clone());
        }
        let finalizers =
            Vec::from_iter(version["spec"]["plans"].get("cleanup").map(|_| "kudo.dev.instance.cleanup"));
        let instance = json!({
            "apiVersion": "kudo.dev/v1beta1",
            "kind": "Instance",
            "metadata": {
                "name": name, "namespace": namespace, "finalizers": finalizers, "ownerReferences": owners,
                "labels": {"kudo.dev/operator": version["spec"]["operator"]["name"]},
            },
            "spec": {"operatorVersion": {"name": version.name()}, "parameters": parameters, "planExecution": {}},
        });
        let key = eventually(|| self.api.create(&instance)).key();
        self.redeploy(&key, json!({}), until);
    }

    /// Sets parameters, and runs `deploy` for them.
    pub fn redeploy(&self, key: &ObjectKey, parameters: Value, until: Until) {
        let uid = format!("0d6f3a52-77c1-4e0b-9a44-{:012x}", jiff::Timestamp::now().as_millisecond());
        let execution = match until {
            Until::Within(_) => json!({"planName": "deploy", "uid": uid, "status": "IN_PROGRESS"}),
            _ => json!({}),
        };
        self.api.patch(key, &json!({"spec": {"parameters": parameters, "planExecution": execution}}));
        let instance = self.api.find(key).unwrap();
        let version = self.version(&key.namespace, instance.text(&["spec", "operatorVersion", "name"]));

        let plans = version["spec"]["plans"].as_object().unwrap();
        let mut plans: Value =
            plans.iter().map(|(name, plan)| (name, uniform(name, plan, "NEVER_RUN"))).collect();
        plans["deploy"] = self.run(&instance, &version, &uid, until);
        let (status, reason) = match until {
            Until::Complete => ("True", "ResourcesReady"),
            Until::Within(_) => ("Unknown", "PlanInProgress"),
            Until::Failed(_) => ("Unknown", "PlanInFatalError"),
        };
        let ready = json!({"type": "Ready", "status": status, "reason": reason, "message": "", "lastTransitionTime": now()});
        self.api.set_status(&instance.key(), &json!({"planStatus": plans, "conditions": [ready]}));
    }

    /// Runs the steps of `deploy` in turn, and returns the plan's status.
    fn run(&self, instance: &Value, version: &Value, uid: &str, until: Until) -> Value {
        let plan = &version["spec"]["plans"]["deploy"];
        let mut status = uniform("deploy", plan, "PENDING");
        (status["uid"], status["lastUpdatedTimestamp"]) = (json!(uid), now());
        for (p, phase) in plan.items(&["phases"]).iter().enumerate() {
            for (s, step) in phase.items(&["steps"]).iter().enumerate() {
                let (phase, name) = (phase.text(&["name"]), step.text(&["name"]));
                let place = Place { instance, version, plan: "deploy", uid, phase, step: name };
                let applied: Vec<_> =
                    step.items(&["tasks"]).iter().flat_map(|task| self.task(&place, task)).collect();
                let state = match until {
                    Until::Within(last) if last == name => "IN_PROGRESS",
                    Until::Failed(last) if last == name => "FATAL_ERROR",
                    _ => "COMPLETE",
                };
                status["status"] = json!(state);
                status["phases"][p]["status"] = json!(state);
                status["phases"][p]["steps"][s]["status"] = json!(state);
                if state == "FATAL_ERROR" {
                    status["phases"][p]["steps"][s]["message"] =
                        json!(format!("fatal error: the Job of {name} has failed"));
                }
                if state != "COMPLETE" {
                    return status;
                }
                for key in applied.iter().filter(|key| matches!(key.group.as_str(), "apps" | "batch")) {
                    eventually(|| {
                        self.api.find(key).filter(objects::is_healthy).ok_or(format!("{key} is not healthy"))
                    });
                }
            }
        }
        status
    }

    /// Applies an object as a plan of an earlier version did. KUDO prunes nothing.
    pub fn leave(&self, namespace: &str, instance: &str, object: Value) -> ObjectKey {
        let instance = &self.api.find(&instance_key(namespace, instance)).unwrap();
        let version = &self.version(namespace, instance.text(&["spec", "operatorVersion", "name"]));
        let uid = "5c0e1b9e-3f0a-4d57-8a61-0a4a1f2b7c33";
        self.apply(&Place { instance, version, plan: "deploy", uid, phase: "old", step: "old" }, vec![object])
            .remove(0)
    }
}

fn now() -> Value {
    json!(format!("{:.0}", jiff::Timestamp::now()))
}

/// The status of a plan whose phases and steps all have one state.
fn uniform(name: &str, plan: &Value, state: &str) -> Value {
    let phase = |phase: &Value| {
        let steps: Value = phase
            .items(&["steps"])
            .iter()
            .map(|step| json!({"name": step["name"], "status": state}))
            .collect();
        json!({"name": phase["name"], "status": state, "steps": steps})
    };
    let phases: Value = plan.items(&["phases"]).iter().map(phase).collect();
    json!({"name": name, "status": state, "lastUpdatedTimestamp": null, "phases": phases})
}
