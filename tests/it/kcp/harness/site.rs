//! One namespace of the control plane.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use davit_api::{GroupKind, ObjectKey};
use davit_engine::{Action, Query, Verb};

use super::plane::followed;
use super::{GROUP, KINDS, Plane, Snapshot};
use crate::support::*;

/// These only end a test that would hang.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub struct Site {
    pub plane: &'static Plane,
    pub namespace: &'static str,
}

/// The message of a condition that holds for the object's current generation.
pub fn current<'a>(object: &'a Value, condition: &str) -> Option<&'a str> {
    let found = object.holds(condition).filter(|found| found["observedGeneration"] == object.generation());
    found.map(|found| found.text(&["message"]))
}

impl Snapshot {
    pub fn instances(&self) -> Vec<&Value> {
        KINDS.iter().flat_map(|kind| self.all(kind)).collect()
    }

    /// A line for each instance.
    pub fn summary(&self) -> String {
        let line = |object: &Value| {
            let holding = object.items(&["status", "conditions"]).iter().filter(|c| c["status"] == "True");
            let words: Vec<_> =
                holding.map(|c| format!("{}: {}", c.text(&["type"]), c.text(&["message"]))).collect();
            format!("  {} {}: {}\n", object.text(&["kind"]), object.name(), words.join("; "))
        };
        self.instances().into_iter().map(line).collect()
    }

    /// Fails if anything was made, changed or deleted since then, but for the instances' own records. No spec changed.
    #[track_caller]
    pub fn assert_untouched_since(&self, earlier: &Snapshot) {
        let versions = |snapshot: &Snapshot| -> Vec<String> {
            let line = |((kind, name), object): (&(String, String), &Arc<Value>)| match kind.as_str() {
                "PlanExecution" => None,
                kind if KINDS.contains(&kind) => {
                    earlier.find(kind, name).map(|_| format!("{kind} {name} {}", object["spec"]))
                }
                _ => Some(format!("{kind} {name} at {}", object.resource_version())),
            };
            snapshot.objects.iter().filter_map(line).collect()
        };
        let (old, new) = (versions(earlier), versions(self));
        let differing: Vec<_> =
            old.iter().chain(&new).filter(|line| old.contains(line) != new.contains(line)).collect();
        assert!(differing.is_empty(), "in {}, these were written: {differing:#?}", self.namespace);
    }

    fn has_rolled_out(&self) -> bool {
        self.all("Deployment").iter().all(|deployment| {
            let wanted = deployment.int(&["spec", "replicas"]);
            let counts =
                ["replicas", "updatedReplicas", "readyReplicas"].map(|n| deployment.int(&["status", n]));
            deployment.int(&["status", "observedGeneration"]) == deployment.generation()
                && counts == [wanted; 3]
        })
    }
}

impl Site {
    pub fn key(&self, kind: &str, name: &str) -> ObjectKey {
        followed().into_iter().find(|known| known.kind == kind).unwrap().named(self.namespace, name)
    }

    pub fn perform(&self, key: ObjectKey, verb: Verb) -> Result<Option<Value>, String> {
        let written = runtime().block_on(self.plane.client.perform(&Action::new(key, verb)));
        written.map(|written| written.object).map_err(|error| error.to_string())
    }

    #[track_caller]
    pub fn create(&self, mut object: Value) -> Value {
        object["metadata"]["namespace"] = json!(self.namespace);
        self.perform(object.key(), Verb::Create(object)).unwrap().unwrap()
    }

    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.perform(self.key(kind, name), Verb::Patch(patch)).unwrap().unwrap()
    }

    fn live(&self, kind: GroupKind) -> Vec<Value> {
        let query = Query { namespace: self.namespace.into(), ..Query::all(kind) };
        runtime().block_on(self.plane.client.list(&query)).unwrap()
    }

    /// Waits for a state, however long that takes, unless the cluster comes to rest in another.
    #[track_caller]
    pub fn until<T>(&self, what: &str, mut probe: impl FnMut(&Snapshot) -> Option<T>) -> T {
        let (start, mut revision, mut changed) = (Instant::now(), 0, Instant::now());
        loop {
            let now = self.plane.history.latest(self.namespace);
            if let Some(found) = probe(&now) {
                return found;
            }
            if self.plane.history.revision() != revision {
                (revision, changed) = (self.plane.history.revision(), Instant::now());
            }
            let hopeless = changed.elapsed() > LONGEST_SILENCE || start.elapsed() > LONGEST_WAIT;
            assert!(!hopeless, "in {}, it never came about that {what}:\n{}", self.namespace, now.summary());
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Waits for a condition of the current generation, with this in its message.
    #[track_caller]
    pub fn condition(&self, kind: &str, name: &str, condition: &str, message: &str) -> Value {
        self.until(&format!("{kind} {name} is {condition} with {message:?}"), |now| {
            now.find(kind, name)
                .filter(|it| current(it, condition).is_some_and(|m| m.contains(message)))
                .cloned()
        })
    }

    /// Waits until all instances are ready, and `done` holds.
    #[track_caller]
    pub fn ready_with(&self, done: impl Fn(&Snapshot) -> bool) -> Snapshot {
        self.until("all are ready", |now| {
            let ready = now.instances().iter().all(|instance| current(instance, "Ready").is_some());
            (ready && done(now) && self.has_settled(now)).then(|| now.clone())
        })
    }

    #[track_caller]
    pub fn ready(&self) -> Snapshot {
        self.ready_with(|_| true)
    }

    /// Makes these [`instances`].
    #[track_caller]
    pub fn declare(&self, yaml: &str) {
        instances(yaml).into_iter().for_each(|instance| drop(self.create(instance)));
    }

    pub fn davit(&self, arguments: &[&str]) -> Ran {
        self.plane.davit(&[&["-n", self.namespace], arguments].concat())
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Ran {
        run(self.plane.command(&programs().kubectl, &["-n", self.namespace]).args(arguments))
    }

    /// Deletes an instance, and waits until it has gone.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.kubectl(&["delete", &format!("{kind}.{GROUP}"), name, "--wait=false"]).ok();
        self.until(&format!("{kind} {name} has gone"), |now| now.find(kind, name).is_none().then_some(()));
    }

    #[track_caller]
    pub fn settled(&self) -> Snapshot {
        self.until("the changes end", |now| self.has_settled(now).then(|| now.clone()))
    }

    /// Whether no pods roll, and the history has all that the server has.
    fn has_settled(&self, now: &Snapshot) -> bool {
        let version = |object: &Value| (object.key(), object.resource_version().to_owned());
        let live =
            || followed().into_iter().flat_map(|kind| self.live(kind)).map(|it| version(&it)).collect();
        now.has_rolled_out()
            && now.objects.values().map(|it| version(it)).collect::<BTreeMap<_, _>>() == live()
    }
}

/// From a YAML list of `kind`, `name` and `spec`. A shard gets an etcd unless it has one.
pub fn instances(yaml: &str) -> Vec<Value> {
    let instance = |short: &Value| {
        let mut spec = short["spec"].clone();
        if short.text(&["kind"]).ends_with("Shard") {
            spec.set_default(&["etcd"], json!({"endpoints": ["http://etcd:2379"]}));
        }
        json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": short["kind"], "metadata": {"name": short["name"]}, "spec": spec})
    };
    davit_yaml::from_str(yaml).unwrap().items(&[]).iter().map(instance).collect()
}
