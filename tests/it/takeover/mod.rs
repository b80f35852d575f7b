//! `davit takeover kudo` and `davit release kudo`.
//!
//! KUDO's webhook is cluster-wide, so one control plane goes through all of it, and each part builds on the last.

mod import;
mod later;
mod leaving;
mod taking;

use std::collections::BTreeMap;

use davit_api::generic::named_twin;
use davit_api::{GroupKind, ObjectKey, Owner, Run};
use davit_cluster::Client;
use davit_engine::Query;

use crate::support::kudo::{Api, Kudo, Until, batch, connect, instance_key, shop, store};
use crate::support::*;

const TEAM: &str = "takeover";
/// The namespace that is left out at first.
const OTHER: &str = "other";

type Objects = BTreeMap<ObjectKey, Value>;

struct Scene {
    lab: Lab,
    kudo: Kudo<Client>,
    manager: ObjectKey,
    webhook: Value,
    /// The corpus packages that run in [`OTHER`], each with an Instance of its name.
    corpus: Vec<&'static str>,
    /// As KUDO left them.
    original: Objects,
}

#[test]
fn a_cluster_is_taken_over_given_back_and_taken_over_again() {
    let scene = Scene::new();
    taking::the_dry_run_reports_and_blockers_refuse(&scene);
    taking::it_goes_on_after_an_interruption_at_each_write(&scene);
    taking::idle_instances_are_untouched(&scene);
    taking::plans_go_on_from_where_kudo_left_them(&scene);
    taking::what_was_left_out_follows(&scene);
    later::plans_change_only_what_they_reach(&scene);
    later::a_cut_over_loses_nothing(&scene);
    leaving::one_instance_is_released_and_taken_again(&scene);
    leaving::a_release_forgets_no_edit_and_repeats_no_request(&scene);
    leaving::everything_is_given_back(&scene);
    leaving::it_is_taken_over_again(&scene);
    leaving::removing_kudos_crd_loses_nothing(&scene);
}

fn leftover(name: &str) -> Value {
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": name}, "spec": {"podSelector": {}}})
}

fn annotation(name: &str, value: Value) -> Value {
    json!({"metadata": {"annotations": {name: value}}})
}

impl Scene {
    fn new() -> Self {
        let lab = Lab::apart(TEAM);
        taking::init_installs_kudos_kinds_where_they_are_lacking(&lab);
        let kudo = Kudo::new(connect(&lab));
        let [stores, shops, batches] =
            [store("store"), shop(), batch()].map(|it| kudo.install(it.path(), TEAM));
        kudo.namespace(OTHER);
        kudo.install(store("store").path(), OTHER);
        kudo.deploy(TEAM, "shop", &shops, json!({"DEBUG": "True"}), Until::Complete);
        kudo.deploy(TEAM, "busy", &batches, json!({"MODE": "hold"}), Until::Within("work"));
        kudo.deploy(TEAM, "broken", &batches, json!({"MODE": "fail"}), Until::Failed("work"));
        kudo.deploy(TEAM, "done", &batches, json!({}), Until::Complete);
        for (namespace, name) in
            [(TEAM, "edited"), (TEAM, "moved"), (TEAM, "halfway"), (TEAM, "going"), (OTHER, "late")]
        {
            let replicas = if name == "going" { "0" } else { "1" };
            kudo.deploy(namespace, name, &stores, json!({"REPLICAS": replicas}), Until::Complete);
        }
        // Both have new configuration, which only the first one's pods mount.
        let configured = Until::Within("config+note+service+key");
        kudo.redeploy(&instance_key(TEAM, "halfway"), json!({"GREETING": "changed"}), configured);
        kudo.redeploy(&instance_key(OTHER, "late"), json!({"NOTE": "changed"}), configured);
        kudo.deploy(TEAM, "piping", &shops, json!({}), Until::Within("make"));
        kudo.api.delete(&lab.key("ConfigMap", "piping.deploy.main.make.make.page"));
        kudo.deploy(TEAM, "odd", &shops, json!({"TYPO": "1"}), Until::Within("make"));
        // As if it were older than server-side apply.
        kudo.api.patch(&lab.key("Deployment", "edited-api"), &json!({"metadata": {"managedFields": [{}]}}));
        // It was meant for an earlier twin.
        kudo.api.patch(&instance_key(TEAM, "moved"), &annotation("davit.dev/trigger", json!("deploy@old")));
        for name in ["shop", "moved"] {
            kudo.leave(TEAM, name, leftover(&format!("{name}-old")));
        }
        let corpus = shared("corpus/packages").map_or(Vec::new(), |folder| {
            let deploy = |name| {
                kudo.deploy(OTHER, name, &kudo.install(folder.join(name), OTHER), json!({}), Until::Complete)
            };
            ["zookeeper", "kafka", "cowsay"].into_iter().inspect(|name| deploy(*name)).collect()
        });
        let [manager, webhook] = kudo.install_manager("kudo-elsewhere", 1);
        let mut scene = Self { lab, kudo, manager: manager.key(), webhook, corpus, original: Objects::new() };
        scene.original = scene.objects();
        scene
    }

    fn list(&self, group: &str, kind: &str) -> Vec<Value> {
        runtime().block_on(self.lab.client().list(&Query::all(GroupKind::new(group, kind)))).unwrap()
    }

    /// All that has KUDO's labels, pods and claims included.
    fn objects(&self) -> Objects {
        let kinds = [
            ("", "ConfigMap Secret Service ServiceAccount Pod PersistentVolumeClaim"),
            ("apps", "Deployment StatefulSet"),
            ("batch", "Job"),
            ("policy", "PodDisruptionBudget"),
            ("networking.k8s.io", "NetworkPolicy"),
            ("rbac.authorization.k8s.io", "ClusterRole Role RoleBinding"),
        ];
        let kinds =
            kinds.iter().flat_map(|(group, kinds)| kinds.split(' ').map(|kind| GroupKind::new(group, kind)));
        let query = |kind| Query { labels: [("heritage".into(), "kudo".into())].into(), ..Query::all(kind) };
        let all = kinds.flat_map(|kind| runtime().block_on(self.lab.client().list(&query(kind))).unwrap());
        all.map(|it| (it.key(), it)).collect()
    }

    /// Each object of these Instances as it was in `before`, and as it is. None may have gone, or been made anew.
    #[track_caller]
    fn pairs(&self, before: &Objects, instances: &[&str]) -> Vec<(Value, Value)> {
        let of_them = |all: &Objects| -> Vec<_> {
            all.values()
                .filter(|it| instances.contains(&it.label("kudo.dev/instance").unwrap()))
                .cloned()
                .collect()
        };
        let (before, now) = (of_them(before), of_them(&self.objects()));
        let identities = |all: &[Value]| -> Vec<_> {
            all.iter().map(|it| format!("{} {} {}", it.key(), it.uid(), it.is_terminating())).collect()
        };
        assert_eq!(before.is_empty(), instances.is_empty());
        assert_eq!(identities(&before), identities(&now));
        before.into_iter().zip(now).collect()
    }

    /// Nothing of these Instances' objects has changed since `before`, but for their metadata. Returns them.
    #[track_caller]
    fn assert_untouched(&self, before: &Objects, instances: &[&str]) -> Vec<Value> {
        let pairs = self.pairs(before, instances);
        for (before, now) in &pairs {
            for part in ["/spec", "/data", "/binaryData", "/rules", "/metadata/generation"] {
                assert_eq!(before.pointer(part), now.pointer(part), "{part} of {}", now.key());
            }
        }
        pairs.into_iter().map(|(_, now)| now).collect()
    }

    /// No pod of these Instances has been replaced since `before`, no spec has changed, and no Secret.
    #[track_caller]
    fn assert_nothing_rolled(&self, before: &Objects, instances: &[&str]) {
        for (before, now) in self.pairs(before, instances) {
            assert_eq!(before["spec"], now["spec"], "{}", now.key());
            assert!(now["kind"] != "Secret" || before["data"] == now["data"], "{} has changed", now.key());
        }
    }

    fn instance(&self, namespace: &str, name: &str) -> Value {
        self.kudo.api.find(&instance_key(namespace, name)).unwrap()
    }

    #[track_caller]
    fn until(&self, key: &ObjectKey, test: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let object = runtime().block_on(self.lab.client().get(key)).unwrap().unwrap_or_default();
            if test(&object) { Ok(object) } else { Err(format!("{key} is {object:#}")) }
        })
    }

    /// Waits until the Instance is ready under Davit, having run just these plans.
    #[track_caller]
    fn settled(&self, namespace: &str, name: &str, plans: &[&str]) -> Value {
        let instance = self.until(&instance_key(namespace, name), |it| {
            it.holds("Ready").is_some_and(|ready| ready["observedGeneration"] == it.generation())
                && named_twin(it).is_some_and(|twin| {
                    self.runs(&twin).iter().filter(|run| run.state().has_ended()).count() >= plans.len()
                })
        });
        let runs = self.runs(&named_twin(&instance).unwrap());
        let history: Vec<_> = runs.iter().map(|run| format!("{} {}", run.spec.plan, run.state())).collect();
        assert_eq!(
            history,
            plans.iter().map(|plan| format!("{plan} Succeeded")).collect::<Vec<_>>(),
            "{name}"
        );
        instance
    }

    fn runs(&self, twin: &ObjectKey) -> Vec<Run> {
        let owner = Owner { operator: twin.group.trim_end_matches(".davit.dev").into(), key: twin.clone() };
        Run::all_of(&owner, &runtime().block_on(self.lab.client().list(&Query::runs(&owner))).unwrap())
    }

    fn edit(&self, namespace: &str, name: &str, parameters: Value) {
        self.kudo.api.patch(&instance_key(namespace, name), &json!({"spec": {"parameters": parameters}}));
    }

    /// With no `-n`.
    fn davit(&self, arguments: &str) -> Ran {
        run(std::process::Command::new(DAVIT)
            .args(arguments.split(' '))
            .env("KUBECONFIG", self.lab.kubeconfig()))
    }

    fn in_davit_system(&self, kind: &str) -> Vec<String> {
        let all = self.list("", kind).into_iter().filter(|it| it.namespace() == "davit-system");
        all.map(|it| it.name().to_owned()).filter(|name| name.starts_with("kudo")).collect()
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn variables(workload: &Value) -> Vec<&str> {
    let container = &workload["spec"]["template"]["spec"]["containers"][0];
    container.items(&["env"]).iter().map(|variable| variable.text(&["name"])).collect()
}
