//! Follows an instance until it gets where it is going, or cannot.

use std::time::Duration;

use davit_api::condition::{READY, STALLED};
use davit_api::operation::{Record, state_of};
use davit_api::run::{Cause, State};
use davit_api::{Ledger, Object, ObjectKey, Owner, RESERVED_KEY, Request, Run};
use davit_cluster::Client;
use davit_engine::Query;
use serde_json::Value;
use tokio::time::Instant;

use crate::{Error, refuse};

/// A run can advance without the instance changing, so it is looked at this often too.
pub(crate) const REFRESH: Duration = Duration::from_millis(500);

pub enum Goal {
    Ready,
    /// The run that this request starts has succeeded.
    Served(Request),
    /// The instance with this UID has gone.
    Gone(String),
    /// This request has been acted on by a run later than `after`, and the instance is ready again.
    Settled {
        request: Request,
        after: u64,
    },
    /// The run of this name has been cancelled.
    Cancelled(String),
    /// This operation has ended in this state.
    Operation(ObjectKey, State),
}

/// Why an instance is stalled, where a request is made to mend just that. They say nothing of how it will go.
const MENDABLE: [&str; 5] = ["PlanFailed", "PlanCancelled", "RolledBack", "Unhealthy", "InvalidRequest"];
pub(crate) const UNSEEN: &str = "no controller has seen this change yet; is `davit controller` running?";

pub struct Snapshot {
    pub instance: Option<Value>,
    /// Oldest first.
    pub runs: Vec<Run>,
    /// The operation that is followed, if one is.
    pub operation: Option<Value>,
}

impl Snapshot {
    /// The runs are read second, so they are at least as new as the status that tells of them.
    pub async fn take(client: &Client, owner: &Owner) -> Result<Self, Error> {
        let instance = client.get(&owner.key).await?;
        let runs = Run::all_of(owner, &client.list(&Query::runs(owner)).await?);
        Ok(Self { instance, runs, operation: None })
    }

    async fn take_for(client: &Client, owner: &Owner, goal: &Goal) -> Result<Self, Error> {
        let operation = if let Goal::Operation(key, _) = goal { client.get(key).await? } else { None };
        Ok(Self { operation, ..Self::take(client, owner).await? })
    }

    /// The run with this name or number.
    pub fn run(&self, owner: &Owner, name: &str) -> Result<&Run, Error> {
        let found = self.runs.iter().find(|run| run.name == name || run.spec.sequence.to_string() == name);
        found.map_or_else(
            || refuse(format!("{} has no run {name}; `davit plan history` lists them", owner.key)),
            Ok,
        )
    }

    /// The instance, if its status is about its latest spec.
    fn current(&self) -> Option<&Value> {
        self.instance
            .as_ref()
            .filter(|object| object.int(&["status", "observedGeneration"]) >= object.generation())
    }

    /// What the operation, or else the instance, says of itself.
    pub fn message(&self) -> &str {
        let ready = self.operation.as_ref().or(self.current()).and_then(|object| object.condition(READY));
        ready.map_or(UNSEEN, |c| c.text(&["message"]))
    }

    pub fn is_paused(&self) -> bool {
        self.instance.as_ref().is_some_and(|object| object["spec"][RESERVED_KEY]["paused"] == true)
    }

    /// Why the operation has not started. Or why the instance is not ready, unless it is, has gone or has
    /// stalled, or a run has more to say.
    pub fn awaited(&self) -> Option<&str> {
        if let Some(operation) = &self.operation {
            return (state_of(operation) == State::Pending).then(|| self.message());
        }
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
            (Goal::Operation(key, wanted), instance) => {
                return self.judge_operation(key, *wanted, instance.is_some(), owner);
            }
            (Goal::Cancelled(name), Some(_)) => {
                return match self.run(owner, name)?.state() {
                    State::Cancelled => Ok(true),
                    state if state.has_ended() => {
                        refuse(format!("{name} ended before it was cancelled: {state}"))
                    }
                    _ => Ok(false),
                };
            }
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

        let unmendable = |condition: &&Value| !MENDABLE.contains(&condition.text(&["reason"]));
        if let Goal::Settled { request, after } = goal
            && !(ledger.has_served(request) && ledger.sequence > *after)
        {
            return stalled
                .filter(unmendable)
                .map_or(Ok(false), |condition| refuse(condition.text(&["message"])));
        }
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
                _ => stalled = stalled.filter(unmendable),
            }
        }
        match stalled {
            Some(condition) => refuse(condition.text(&["message"])),
            None => Ok(matches!(goal, Goal::Ready | Goal::Settled { .. })
                && caught_up
                && ledger.running.is_none()
                && instance.holds(READY).is_some()),
        }
    }

    fn judge_operation(
        &self,
        key: &ObjectKey,
        wanted: State,
        has_instance: bool,
        owner: &Owner,
    ) -> Result<bool, Error> {
        let Some(operation) = &self.operation else { return refuse(format!("{key} was deleted")) };
        // The record is written before the status, which is what the user is then shown.
        let state = state_of(operation);
        if !state.has_ended() || operation["status"]["state"] != state.to_string() {
            return if has_instance { Ok(false) } else { refuse(format!("{} was deleted", owner.key)) };
        }
        let message =
            Record::read(operation).map(|record| record.progress.message).filter(|text| !text.is_empty());
        let message = message.as_deref().unwrap_or(self.message());
        match state {
            _ if state == wanted => Ok(true),
            _ if wanted == State::Cancelled => {
                refuse(format!("{key} ended before it was cancelled: {state}"))
            }
            State::Failed => refuse(format!("{key} failed: {message}")),
            _ => refuse(format!("{key} was cancelled")),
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
        let snapshot = match Snapshot::take_for(client, owner, goal).await {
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
        match snapshot.operation.as_ref().or(snapshot.instance.as_ref()) {
            Some(object) => client.await_change(&object.key(), object.resource_version(), REFRESH).await,
            None => tokio::time::sleep(REFRESH).await,
        }
    }
}

pub async fn await_gone(client: &Client, keys: &[ObjectKey], patience: Duration) -> Result<(), Error> {
    let started = Instant::now();
    for key in keys {
        // One that is not being deleted is a new one, as when a default package comes back.
        while let Some(object) = client.get(key).await?.filter(Object::is_terminating) {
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
