//! A stand-in for the SSP operator, with the rules that it has from v0.18 to v0.21.
//!
//! It looks at every object all the time, where SSP waits to be woken, so it misses no chance to interfere.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use davit_cluster::Connection;
use davit_engine::{Action, Verb};

use super::*;

const NAME_LABEL: &str = "app.kubernetes.io/name";

pub fn marks() -> Value {
    json!({
        "labels": {
            MANAGED_BY: "ssp-operator",
            NAME_LABEL: NAME,
            "app.kubernetes.io/component": "templating",
            "app.kubernetes.io/part-of": "hyperconverged-cluster",
            "app.kubernetes.io/version": "",
        },
        "annotations": {
            "operator-sdk/primary-resource": "kubevirt/ssp",
            "operator-sdk/primary-resource-type": "SSP.ssp.kubevirt.io",
        },
    })
}

/// Whether it has all of SSP's marks of this section.
pub fn has_marks(object: &Value, section: &str) -> bool {
    marks()[section]
        .as_object()
        .unwrap()
        .iter()
        .all(|(key, value)| object["metadata"][section][key] == *value)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rules {
    V18,
    V19,
    /// v0.19 with its feature gate off.
    GateOff,
}

#[derive(Default)]
struct Shared {
    stop: AtomicBool,
    passes: AtomicUsize,
    writes: Mutex<Vec<String>>,
}

pub struct Ssp {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Ssp {
    pub fn start(plane: &Plane, rules: Rules) -> Self {
        let connection = Connection { kubeconfig: Some(plane.lab.kubeconfig().into()), context: None };
        let client = runtime().block_on(Client::connect(&connection, "manager")).unwrap();
        let (bundle, shared) = (plane.bundle("v0.3.1"), Arc::<Shared>::default());
        let own = shared.clone();
        let thread = std::thread::spawn(move || {
            while !own.stop.load(SeqCst) {
                for (verb, action) in decide(rules, &bundle, &live(&client)) {
                    // A write that lost a race is decided anew in the next pass.
                    if runtime().block_on(client.perform(&action)).is_ok() {
                        own.writes.lock().unwrap().push(format!("{verb} {}", action.key.name));
                    }
                }
                own.passes.fetch_add(1, SeqCst);
                std::thread::sleep(std::time::Duration::from_millis(200));
            }
        });
        Self { shared, thread: Some(thread) }
    }

    /// Waits for this many whole passes more, and returns its writes since it was last asked.
    pub fn writes_after(&self, passes: usize) -> Vec<String> {
        let goal = self.shared.passes.load(SeqCst) + passes;
        eventually(|| (self.shared.passes.load(SeqCst) > goal).then_some(()).ok_or("SSP is stuck".into()));
        std::mem::take(&mut self.shared.writes.lock().unwrap())
    }
}

impl Drop for Ssp {
    fn drop(&mut self) {
        self.shared.stop.store(true, SeqCst);
        self.thread.take().map(JoinHandle::join);
    }
}

fn decide(rules: Rules, bundle: &Objects, live: &Objects) -> Vec<(&'static str, Action)> {
    let write = |object: Value, verb: fn(Value) -> Verb| Action::new(object.key(), verb(object));
    let mut actions = Vec::new();
    for (name, object) in live {
        let is_stray = !bundle.contains_key(name) && object.label(NAME_LABEL) == Some(NAME);
        let is_unwanted =
            rules == Rules::GateOff && bundle.contains_key(name) && has_marks(object, "annotations");
        if is_stray || is_unwanted {
            actions.push(("delete", Action::delete(object)));
        }
    }
    for (name, manifest) in bundle.iter().filter(|_| rules != Rules::GateOff) {
        let mut wanted = live.get(name).unwrap_or(manifest).clone();
        wanted["spec"] = manifest["spec"].clone();
        json_patch::merge(&mut wanted["metadata"], &manifest["metadata"]);
        json_patch::merge(&mut wanted["metadata"], &marks());
        match live.get(name) {
            None => actions.push(("create", write(wanted, Verb::Create))),
            Some(object) if rules == Rules::V19 && object.label(MANAGED_BY) == Some("virt-operator") => {}
            Some(object) if *object != wanted => actions.push(("update", write(wanted, Verb::Replace))),
            Some(_) => {}
        }
    }
    actions
}
