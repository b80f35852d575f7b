//! The admission webhooks, as the API server calls them.

mod generic;
mod serving;
mod typed;

use davit_api::GroupKind;
use davit_engine::{Action, Verb};

use crate::support::*;

const KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

fn start(lab: &Lab) {
    lab.start_with(&["--operator", &lab.name, "--webhook-listen", "127.0.0.1:0"]);
}

/// A lab whose webhooks are served, and unregistered at the end.
struct Hooked(Lab);

impl Hooked {
    fn new(name: &str) -> Self {
        let lab = Lab::idle(name);
        start(&lab);
        Self(lab)
    }
}

impl Drop for Hooked {
    fn drop(&mut self) {
        self.0.kill();
        for live in KINDS.into_iter().filter_map(|kind| configuration(&self.0, kind)) {
            let _ = runtime().block_on(self.0.client().perform(&Action::delete(&live)));
        }
    }
}

fn name(lab: &Lab) -> String {
    format!("davit-admission-{}", lab.name)
}

fn configuration(lab: &Lab, kind: &str) -> Option<Value> {
    let key = GroupKind::new("admissionregistration.k8s.io", kind).named("", &name(lab));
    runtime().block_on(lab.client().get(&key)).unwrap()
}

/// `old` is in the first version alone, and `new` in the second, which allows no way back.
fn package(lab: &Lab, version: &str) -> Package {
    let package = (lab.package(version).typed())
        .parameter("name: disk, default: small, immutable: true")
        .parameter("name: region, default: north, immutable: true")
        .template("config", &config_map("config", "{{ .Params.disk }}"))
        .plan("deploy", &["config"])
        .plan("save", &["config"]);
    match version {
        "1.0.0" => package
            .parameter("name: old, type: integer, default: 1")
            .parameter("name: pin, secret: true, default: '0000', pattern: '^[0-9]+$'")
            .with("operations: {backup: {plan: save}}"),
        _ => package
            .parameter("name: new, type: integer, default: 1")
            .parameter("name: pin, secret: true, default: '0000'")
            .with("{allowRollback: false, operations: {backup: {plan: save, parameters: [{name: file, default: f}]}}}"),
    }
}

/// The error of a server-side apply, if it is refused.
fn refusal(lab: &Lab, manifest: &Value) -> Option<String> {
    runtime().block_on(lab.client().apply(manifest)).err().map(|error| error.to_string())
}

/// The warnings that come with a create or a merge patch, which must pass.
#[track_caller]
fn warnings(lab: &Lab, verb: fn(Value) -> Verb, manifest: &Value) -> Vec<String> {
    let action = Action::new(manifest.key(), verb(manifest.clone()));
    runtime().block_on(lab.client().perform(&action)).unwrap().warnings
}

/// Waits until the API server asks the webhook about this bad manifest's kind. Nothing is stored meanwhile.
#[track_caller]
fn until_refused(lab: &Lab, manifest: &Value) {
    let file = lab.file("probe.json", &manifest.to_string());
    eventually(|| {
        let ran = lab.kubectl(&["create", "--dry-run=server", "-f", &file]);
        ran.stderr.contains("denied the request").then_some(()).ok_or(format!("{ran:?}"))
    });
}
