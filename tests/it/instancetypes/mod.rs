//! The package common-instancetypes, with upstream's bundles from the shared corpus.
//!
//! Its kinds are cluster-wide, so the tests have control planes of their own.

mod defaults;
mod handover;
mod ssp;
mod toggles;
mod upgrade;

use std::collections::BTreeMap;
use std::path::PathBuf;

use davit_api::GroupKind;
use davit_cluster::Client;
use davit_engine::Query;

use crate::support::*;

const NAME: &str = "common-instancetypes";
const GROUP: &str = "instancetype.kubevirt.io";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// By name, as no instance type shares one with a preference.
type Objects = BTreeMap<String, Value>;

fn by_name(objects: impl IntoIterator<Item = Value>) -> Objects {
    objects.into_iter().map(|object| (object.name().into(), object)).collect()
}

fn uids(objects: &Objects) -> BTreeMap<&str, &str> {
    objects.values().map(|object| (object.name(), object.uid())).collect()
}

/// A kind whose CRD is absent has none.
fn live(client: &Client) -> Objects {
    let kinds = ["VirtualMachineClusterInstancetype", "VirtualMachineClusterPreference"];
    let list = |kind| runtime().block_on(client.list(&Query::all(GroupKind::new(GROUP, kind))));
    by_name(kinds.into_iter().flat_map(|kind| eventually(|| list(kind).map_err(|error| error.to_string()))))
}

/// An administrator's object, with a label that upstream's have too.
fn own(name: &str) -> Value {
    json!({
        "apiVersion": format!("{GROUP}/v1beta1"),
        "kind": "VirtualMachineClusterInstancetype",
        "metadata": {"name": name, "labels": {"instancetype.kubevirt.io/vendor": "kubevirt.io"}},
        "spec": {"cpu": {"guest": 3}, "memory": {"guest": "3Gi"}},
    })
}

/// Whether it is the manifest and Davit's marks, and nothing else.
fn is_applied(object: &Value, manifest: &Value) -> bool {
    let marks = |object: &Value, section: &str| {
        let mut marks = object["metadata"][section].as_object().cloned().unwrap_or_default();
        marks.retain(|key, _| !key.starts_with("davit.dev/") && key != MANAGED_BY);
        marks
    };
    object["spec"] == manifest["spec"]
        && object.label(MANAGED_BY) == Some("virt-operator")
        && ["labels", "annotations"].iter().all(|section| marks(object, section) == marks(manifest, section))
}

/// Whether the binary was built as a release is.
fn is_embedded() -> bool {
    option_env!("DAVIT_BUNDLES").is_some_and(|dir| !dir.is_empty())
}

struct Plane {
    lab: Lab,
    corpus: PathBuf,
}

impl Plane {
    fn new(name: &str) -> Option<Self> {
        Some(Self { corpus: shared("corpus/instancetypes")?, lab: Lab::apart(name) })
    }

    fn corpus(&self) -> &str {
        self.corpus.to_str().unwrap()
    }

    fn start(&self) {
        let from_corpus = ["--bundle-from", self.corpus()];
        self.lab.start_with(if is_embedded() { &[] } else { &from_corpus });
    }

    fn started(&self) {
        eventually(|| self.lab.log().contains("controller started").then_some(()).ok_or(self.lab.log()));
    }

    fn bundle(&self, tag: &str) -> Objects {
        let documents = ["instancetypes", "preferences"].map(|kind| {
            let text =
                std::fs::read_to_string(self.corpus.join(format!("cluster{kind}-{tag}.yaml"))).unwrap();
            davit_yaml::parse(&text).unwrap()
        });
        by_name(documents.iter().flatten().map(davit_yaml::Node::to_json))
    }

    fn define(&self, plurals: &[&str]) {
        for plural in plurals {
            let file = format!("{}/crd-virtualmachinecluster{plural}.yaml", self.corpus());
            let crd =
                self.lab.create(&davit_yaml::from_str(&std::fs::read_to_string(file).unwrap()).unwrap());
            self.served(&crd);
        }
    }

    fn served(&self, crd: &Value) {
        let kind = GroupKind::new(crd.text(&["spec", "group"]), crd.text(&["spec", "names", "kind"]));
        let served = || runtime().block_on(self.lab.client().served(&kind));
        eventually(|| served().ok().flatten().ok_or(format!("{kind} is not served")));
    }

    fn live(&self) -> Objects {
        live(self.lab.client())
    }

    /// Waits until the cluster has these manifests applied and these other names, and the Operator is ready.
    #[track_caller]
    fn holds(&self, applied: &Objects, others: &[&str]) -> Objects {
        let objects = eventually(|| {
            let objects = self.live();
            let is_due =
                |name: &&String| !objects.get(*name).is_some_and(|live| is_applied(live, &applied[*name]));
            let due: Vec<_> = applied.keys().filter(is_due).collect();
            let rest: Vec<_> = objects.keys().filter(|name| !applied.contains_key(*name)).collect();
            if due.is_empty() && rest == others {
                return Ok(objects);
            }
            // Listing them all is dear.
            std::thread::sleep(std::time::Duration::from_millis(250));
            let operator = self.lab.find("Operator", NAME).unwrap_or_default();
            let first = due.first().and_then(|name| objects.get(*name));
            Err(format!(
                "{due:?} are due, such as {first:?}; beside them are {rest:?}; {:#}",
                operator["status"]
            ))
        });
        self.operator("Ready", "");
        objects
    }

    #[track_caller]
    fn operator(&self, condition: &str, message: &str) -> Value {
        self.lab.condition("Operator", NAME, condition, message)
    }

    /// The controller's writes to instance types and preferences.
    fn writes(&self) -> Vec<String> {
        self.lab.writes().into_iter().filter(|write| write.contains(&format!("/apis/{GROUP}/"))).collect()
    }
}

/// Two in one, to spare a control plane.
#[test]
fn the_bundle_follows_other_objects_toggles_and_upgrades() {
    let Some(plane) = Plane::new("types-upgrade") else { return };
    plane.define(&["instancetypes", "preferences"]);
    toggles::count_in_their_order(&plane);
    upgrade::adds_74_drops_18_and_keeps_45(&plane);
}
