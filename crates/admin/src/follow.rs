//! Follows an instance until it gets where it is going, or cannot.

use std::time::Duration;

use davit_api::condition::{READY, STALLED};
use davit_api::run::{Cause, State};
use davit_api::{Ledger, Object, ObjectKey, Owner, Request, Run};
use davit_cluster::Client;
use davit_engine::Query;
use serde_json::Value;
use tokio::time::Instant;

use crate::{Error, refuse};

/// A run can advance without the instance changing, so it is looked at this often too.
const REFRESH: Duration = Duration::from_millis(500);

pub enum Goal {
    Ready,
    /// The run that this request starts has succeeded.
    Served(Request),
    /// The instance with this UID has gone.
    Gone(String),
}

pub struct Snapshot {
    pub instance: Option<Value>,
    /// Oldest first.
    pub runs: Vec<Run>,
}

impl Snapshot {
    /// The runs are read second, so they are at least as new as the status that tells of them.
    pub async fn take(client: &Client, owner: &Owner) -> Result<Self, Error> {
        let instance = client.get(&owner.key).await?;
        Ok(Self { instance, runs: Run::all_of(owner, &client.list(&Query::runs(owner)).await?) })
    }

    /// The instance, if its status is about its latest spec.
    fn current(&self) -> Option<&Value> {
        self.instance
            .as_ref()
            .filter(|object| object.int(&["status", "observedGeneration"]) >= object.generation())
    }

    /// What the instance says of itself.
    pub fn message(&self) -> &str {
        let ready = self.current().and_then(|object| object.condition(READY));
        ready.map_or("no controller has seen this change yet; is `davit controller` running?", |c| {
            c.text(&["message"])
        })
    }

    /// Why the instance is not ready, unless it is, has gone or has stalled, or a run has more to say.
    pub fn awaited(&self) -> Option<&str> {
        let instance = self.instance.as_ref()?;
        let settled =
            self.current().is_some_and(|object| object.holds(READY).or(object.holds(STALLED)).is_some());
        let of_a_run = self
            .current()
            .and_then(|object| object.condition(READY))
            .is_some_and(|c| c["reason"] == "PlanRunning");
        let status_lags =
            self.runs.last().is_some_and(|run| run.name != instance.text(&["status", "planExecution"]));
        (!settled && !of_a_run && !status_lags).then(|| self.message())
    }

    /// `Ok(true)` once the goal is reached.
    fn judge(&self, owner: &Owner, goal: &Goal) -> Result<bool, Error> {
        match (goal, &self.instance) {
            (Goal::Gone(uid), instance) if instance.as_ref().is_none_or(|object| object.uid() != uid) => {
                return Ok(true);
            }
            (_, None) => return refuse(format!("{} was deleted", owner.key)),
            _ => {}
        }
        let Some(instance) = self.current() else { return Ok(false) };
        let ledger = Ledger::read(instance, owner).ok().flatten().unwrap_or_default();
        // The ledger is written before the status, which until then tells of the run before.
        let latest = instance.text(&["status", "planExecution"]);
        let caught_up = self.runs.last().is_none_or(|run| run.name == latest);
        let mut stalled = instance.holds(STALLED).filter(|_| caught_up);

        if let Goal::Served(request) = goal {
            let cause = Cause::Requested { request: request.text.clone() };
            let own = self.runs.iter().find(|run| run.spec.cause == cause);
            let shared =
                self.runs.iter().rfind(|run| run.spec.plan == request.subject && ledger.has_served(request));
            match own.or(shared) {
                Some(run) if run.state() == State::Succeeded => return Ok(true),
                Some(run) if run.state().has_ended() => {
                    let state = run.state().to_string().to_lowercase();
                    return refuse(format!(
                        "plan {} {state}: {}",
                        run.spec.plan, run.status.progress.message
                    ));
                }
                // These are what a request is made to mend, and say nothing of how it will go.
                _ => {
                    stalled = stalled.filter(|c| {
                        !["PlanFailed", "Unhealthy", "InvalidRequest"].contains(&c.text(&["reason"]))
                    })
                }
            }
        }
        match stalled {
            Some(condition) => refuse(condition.text(&["message"])),
            None => Ok(matches!(goal, Goal::Ready)
                && caught_up
                && ledger.running.is_none()
                && instance.holds(READY).is_some()),
        }
    }
}

/// Shows each snapshot to `show`, the last one too.
pub async fn follow(
    client: &Client,
    owner: &Owner,
    goal: &Goal,
    patience: Duration,
    mut show: impl FnMut(&Snapshot),
) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        let snapshot = match Snapshot::take(client, owner).await {
            Ok(snapshot) => snapshot,
            // The plan goes on whether or not we can see it.
            Err(Error::Cluster(error))
                if error.code().is_none_or(|code| code >= 429) && started.elapsed() < patience =>
            {
                tokio::time::sleep(REFRESH).await;
                continue;
            }
            Err(error) => return Err(error),
        };
        show(&snapshot);
        if snapshot.judge(owner, goal)? {
            return Ok(());
        }
        if started.elapsed() >= patience {
            return refuse(format!("still not done after {} s: {}", patience.as_secs(), snapshot.message()));
        }
        client
            .await_change(
                &owner.key,
                snapshot.instance.as_ref().map_or("", Object::resource_version),
                REFRESH,
            )
            .await;
    }
}

pub async fn await_gone(client: &Client, keys: &[ObjectKey], patience: Duration) -> Result<(), Error> {
    let started = Instant::now();
    for key in keys {
        while let Some(object) = client.get(key).await? {
            if started.elapsed() >= patience {
                return refuse(format!(
                    "{key} is still there after {} s; is `davit controller` running?",
                    patience.as_secs()
                ));
            }
            client.await_change(key, object.resource_version(), REFRESH).await;
        }
    }
    Ok(())
}
