//! One AdmissionReview: what it asks, the engine's answer, and the reply. It only ever reads, so a dry run
//! needs no care.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use davit_api::Object;
use davit_cluster::{Cache, Client, Error, Session};
use davit_engine::admission::registration::TIMEOUT_SECONDS;
use davit_engine::admission::{self, Answer, Write};
use serde_json::{Value, json};
use tokio::time::timeout;

/// Leaves the time to say that the check was not made.
const DEADLINE: Duration = Duration::from_secs(TIMEOUT_SECONDS - 1);

pub(super) struct Reviewer {
    pub client: Client,
    pub cache: Arc<Cache>,
    pub operators: Vec<String>,
}

impl Reviewer {
    /// `None` if it is no AdmissionReview.
    pub async fn reply(&self, mut review: Value) -> Option<Value> {
        let mut request = review.unset(&["request"]).filter(|request| request["uid"].is_string())?;
        let answer = match write_in(&mut request) {
            Some(write) => self.answer(&write).await,
            None => Answer::default(),
        };
        let mut response = json!({"uid": request["uid"], "allowed": answer.refusal.is_none()});
        if let Some(message) = answer.refusal {
            // Not 422: `kubectl apply --force` answers that by deleting the object to make it anew.
            response.set(&["status"], json!({"code": 400, "message": one_line(&message)}));
        }
        if let Some(warning) = answer.warning {
            response.set(&["warnings"], json!([one_line(&warning)]));
        }
        if let Some(patch) = answer.patch {
            response.set(&["patchType"], "JSONPatch");
            response.set(&["patch"], BASE64_STANDARD.encode(patch.to_string()));
        }
        Some(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
    }

    async fn answer(&self, write: &Write) -> Answer {
        let cause = match timeout(DEADLINE, self.decide(write)).await {
            Ok(Ok(answer)) => return answer,
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {} s", DEADLINE.as_secs()),
        };
        tracing::warn!("{}", one_line(&format!("cannot check {}: {cause}", write.object.key().id())));
        Answer::warning(format!("Davit could not check this, so see its status for the outcome: {cause}"))
    }

    /// The cache may lag behind a version that was installed a moment ago. So it can admit a write, but
    /// whatever is said against one rests on the API server's own word.
    async fn decide(&self, write: &Write) -> Result<Answer, Error> {
        let mut cached = Session::sharing(&self.client, &self.cache);
        cached.world.operators.clone_from(&self.operators);
        let answer = cached.ask(|world| admission::review(world, write)).await?;
        if answer.refusal.is_none() && answer.warning.is_none() {
            return Ok(answer);
        }
        let mut direct = Session::new(&self.client);
        (direct.world.operators, direct.world.packages) = (cached.world.operators, cached.world.packages);
        direct.ask(|world| admission::review(world, write)).await
    }
}

/// `None` for what was not registered for.
fn write_in(request: &mut Value) -> Option<Write> {
    let is_write = matches!(request.text(&["operation"]), "CREATE" | "UPDATE");
    let object =
        request.unset(&["object"]).filter(|_| is_write && request.text(&["subResource"]).is_empty())?;
    let crd = format!("{}.{}", request.text(&["resource", "resource"]), request.text(&["resource", "group"]));
    Some(Write { crd, object, old: request.unset(&["oldObject"]) })
}

/// Messages quote users' text, and the API server drops a warning that has a control character.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
