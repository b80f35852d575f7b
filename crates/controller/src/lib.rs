//! The long-running process: watches, queue and reconciliation.
//!
//! Watches wake owners. The [queue](queue::Queue) hands each to at most one pass at a time, and a pass
//! performs the engine's decisions until it rests. An Operator's pass also says which kind holds its
//! instances, and that kind's watch starts and stops accordingly.

mod pass;
mod queue;

use std::collections::HashMap;
use std::sync::Arc;

use davit_api::{GroupKind, Object, Owner};
use davit_cluster::{Cache, Change, Client, Error, Filter};
use davit_engine::Renders;
use serde_json::Value;
use tokio::task::{Id, JoinError, JoinSet};
use tokio::time::{Instant, sleep_until};

use pass::Report;
use queue::Queue;

const CONCURRENT_PASSES: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The operators to serve; all if empty.
    pub operators: Vec<String>,
}

struct Controller {
    client: Client,
    cache: Arc<Cache>,
    options: Options,
    queue: Queue<Arc<Owner>>,
    passes: JoinSet<Report>,
    running: HashMap<Id, Arc<Owner>>,
    /// The operator whose instances each watched kind holds.
    kinds: HashMap<GroupKind, String>,
    /// Kept between the passes of a run.
    renders: HashMap<Arc<Owner>, Renders>,
}

/// Runs until dropped, which is safe at any moment. It fails only if it cannot start.
pub async fn run(client: Client, options: Options) -> Result<std::convert::Infallible, Error> {
    client.require_davit().await?;
    let (cache, mut changes) = Cache::new(client.clone());
    for kind in [GroupKind::operator(), GroupKind::operator_version(), GroupKind::run()] {
        cache.watch(&kind, Filter::All);
    }
    cache.watch(&GroupKind::crd(), Filter::Marked);
    tracing::info!("controller started for {}", client.server());

    let (queue, passes, running, kinds, renders) = Default::default();
    let mut controller = Controller { client, cache, options, queue, passes, running, kinds, renders };
    loop {
        controller.start_passes();
        let due = controller.queue.next_due();
        tokio::select! {
            Some(change) = changes.recv() => controller.changed(change),
            Some(ended) = controller.passes.join_next_with_id() => controller.ended(ended),
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => controller.queue.release(Instant::now()),
            else => return Err(Error::Internal("the watches have stopped".into())),
        }
    }
}

impl Controller {
    fn start_passes(&mut self) {
        while self.running.len() < CONCURRENT_PASSES
            && let Some(owner) = self.queue.take()
        {
            let renders = self.renders.remove(&owner).unwrap_or_default();
            let pass = pass::run(self.client.clone(), self.cache.clone(), owner.clone(), renders);
            self.running.insert(self.passes.spawn(pass).id(), owner);
        }
    }

    fn changed(&mut self, change: Change) {
        let owners = match change {
            Change::Wake(owners) => owners,
            Change::Object { object, .. } => self.owner_of(&object).map(Arc::new).into_iter().collect(),
        };
        owners.into_iter().for_each(|owner| self.queue.wake(owner, Instant::now()));
    }

    fn owner_of(&self, object: &Value) -> Option<Owner> {
        let owner = match object.type_name() {
            (davit_api::GROUP, "Operator") => Owner::operator(object.name()),
            (davit_api::GROUP, "OperatorVersion") => Owner::operator(object.text(&["spec", "operator"])),
            _ => Owner { operator: self.kinds.get(&object.group_kind())?.clone(), key: object.key() },
        };
        let served = &self.options.operators;
        (served.is_empty() || served.contains(&owner.operator)).then_some(owner)
    }

    fn ended(&mut self, ended: Result<(Id, Report), JoinError>) {
        let (id, report) = ended.unwrap_or_else(|error| {
            tracing::error!("a pass ended abnormally: {error}");
            (error.id(), Report::default())
        });
        let Some(owner) = self.running.remove(&id) else { return };
        if let Some(rest) = &report.rest {
            if owner.is_operator() {
                self.serve(&owner.operator, rest.serves.as_ref());
            } else if rest.running {
                self.renders.insert(owner.clone(), report.renders);
            }
        }
        self.queue.done(owner, report.rest.is_none_or(|rest| rest.retry), Instant::now());
    }

    fn serve(&mut self, operator: &str, kind: Option<&GroupKind>) {
        for (old, _) in self.kinds.extract_if(|old, of| of == operator && Some(old) != kind) {
            tracing::info!("no longer watching {old}");
            self.cache.unwatch(&old, Filter::All);
        }
        if let Some(kind) = kind
            && self.kinds.insert(kind.clone(), operator.into()).is_none()
        {
            tracing::info!("watching {kind}");
            self.cache.watch(kind, Filter::All);
        }
    }
}
