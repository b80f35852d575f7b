//! The long-running process: watches, queue and reconciliation.
//!
//! Watches wake owners. The [queue](queue::Queue) hands each to at most one pass at a time, and a pass
//! performs the engine's decisions until it rests. An Operator's pass also says which kinds hold its
//! instances and their operations, and those kinds' watches start and stop accordingly.

mod alarms;
mod metrics;
mod pass;
mod queue;
mod webhook;

use std::collections::HashMap;
use std::sync::Arc;

use davit_api::generic::Form;
use davit_api::operation::instance_of;
use davit_api::{GroupKind, Object, Owner, kudo};
use davit_cluster::{Cache, Change, Client, Error, Filter};
use davit_engine::{Memory, Renders, Rest, World};
use davit_package::Package;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::{Id, JoinError, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};

use alarms::Alarms;
use pass::Report;
use queue::Queue;
pub use webhook::{Route, Webhook};

const CONCURRENT_PASSES: usize = 16;
const KEPT_RENDERS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The operators to serve; all if empty.
    pub operators: Vec<String>,
    /// The packages to install unasked, once the CRDs that they require are there.
    pub builtins: Vec<Arc<Package>>,
    /// Where to serve the admission webhooks, if anywhere.
    pub webhook: Option<Webhook>,
    /// The image that reads the files of a Pipe task that names none. Empty for the default.
    pub pipe_image: String,
    /// Where to serve metrics, if anywhere.
    pub metrics: Option<std::net::SocketAddr>,
}

struct Controller {
    client: Client,
    cache: Arc<Cache>,
    options: Options,
    queue: Queue<Arc<Owner>>,
    passes: JoinSet<Report>,
    running: HashMap<Id, Arc<Owner>>,
    alarms: Alarms<Arc<Owner>>,
    /// For each watched kind, of instances or of operations: its operator, and the kind of that one's instances.
    kinds: HashMap<GroupKind, (String, GroupKind)>,
    memories: HashMap<Arc<Owner>, Memory>,
    /// Kept between the passes of a run, and between an Operator's.
    renders: HashMap<Arc<Owner>, Renders>,
    certificates: watch::Sender<metrics::Certificates>,
}

/// Runs until dropped, which is safe at any moment. It fails only if it cannot start.
pub async fn run(client: Client, options: Options) -> Result<std::convert::Infallible, Error> {
    client.require_davit().await?;
    let (cache, mut changes) = Cache::new(client.clone());
    for kind in [
        GroupKind::operator(),
        GroupKind::operator_version(),
        GroupKind::run(),
        GroupKind::schedule(),
        Form::Davit.kind(),
    ] {
        cache.watch(&kind, Filter::All);
    }
    cache.watch(&GroupKind::crd(), Filter::Marked);
    let _webhook = match &options.webhook {
        Some(webhook) => Some(webhook::start(&client, &cache, webhook, &options.operators).await?),
        None => None,
    };
    let (certificates, known) = watch::channel(Default::default());
    let _metrics = match options.metrics {
        Some(address) => Some(metrics::start(address, known).await?),
        None => None,
    };
    tracing::info!("controller started for {}", client.server());

    let (queue, passes, running, alarms, kinds, memories, renders) = Default::default();
    let mut controller = Controller {
        client,
        cache,
        options,
        queue,
        passes,
        running,
        alarms,
        kinds,
        memories,
        renders,
        certificates,
    };
    // Its pass says whether KUDO's kinds are there to be watched.
    controller.queue.wake(Arc::new(Owner::bridged(kudo::settings())), Instant::now());
    for package in &controller.options.builtins {
        let served = &controller.options.operators;
        if served.is_empty() || served.contains(&package.name) {
            controller.queue.wake(Arc::new(Owner::operator(&package.name)), Instant::now());
        }
    }
    loop {
        while let Some(owner) = controller.alarms.take_due(Timestamp::now()) {
            controller.queue.wake(owner, Instant::now());
        }
        controller.start_passes();
        let (due, alarm) = (controller.queue.next_due(), controller.alarms.delay(Timestamp::now()));
        tokio::select! {
            Some(change) = changes.recv() => controller.changed(change),
            Some(ended) = controller.passes.join_next_with_id() => controller.ended(ended),
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => controller.queue.release(Instant::now()),
            () = sleep(alarm.unwrap_or_default()), if alarm.is_some() => {}
            else => return Err(Error::Internal("the watches have stopped".into())),
        }
    }
}

impl Controller {
    fn start_passes(&mut self) {
        while self.running.len() < CONCURRENT_PASSES
            && let Some(owner) = self.queue.take()
        {
            let world = World {
                renders: self.renders.remove(&owner).unwrap_or_default(),
                memory: self.memories.get(&owner).cloned().unwrap_or_default(),
                operators: self.options.operators.clone(),
                pipe_image: self.options.pipe_image.clone(),
                builtin: self.options.builtins.iter().find(|package| package.name == owner.operator).cloned(),
                ..World::default()
            };
            let pass = pass::run(self.client.clone(), self.cache.clone(), owner.clone(), world);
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
            (davit_api::GROUP, "PlanSchedule") => return Some(Owner::schedule(object.key())),
            (davit_api::GROUP | kudo::GROUP, "Instance") | (kudo::GROUP, "OperatorVersion") => {
                return Some(Owner::bridged(object.key()));
            }
            _ => {
                let (operator, kind) = self.kinds.get(&object.group_kind())?;
                let name = if *kind == object.group_kind() { object.name() } else { instance_of(object) };
                Owner { operator: operator.clone(), key: kind.named(object.namespace(), name) }
            }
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
            self.alarms.set(&owner, rest.until);
            self.certificates.send_modify(|known| match rest.certificates.is_empty() {
                // A pass that was cut short says nothing of them.
                true if rest.retry => {}
                true => drop(known.remove(&*owner)),
                false => drop(known.insert(Owner::clone(&owner), rest.certificates.clone())),
            });
            if rest.memory == Memory::default() {
                self.memories.remove(&owner);
            } else {
                self.memories.insert(owner.clone(), rest.memory.clone());
            }
            if owner.is_operator() {
                self.serve(&owner.operator, rest);
            } else if owner.is_bridged() {
                rest.operations.iter().for_each(|kind| self.cache.watch(kind, Filter::All));
            }
            // An Operator has no run whose end would drop those of earlier arguments.
            if rest.running && (!owner.is_operator() || report.renders.len() <= KEPT_RENDERS) {
                self.renders.insert(owner.clone(), report.renders);
            }
        }
        self.queue.done(owner, report.rest.is_none_or(|rest| rest.retry), Instant::now());
    }

    fn serve(&mut self, operator: &str, rest: &Rest) {
        let wanted: Vec<_> =
            rest.serves.iter().flat_map(|kind| [kind].into_iter().chain(&rest.operations)).collect();
        for (old, _) in self.kinds.extract_if(|old, (of, _)| of == operator && !wanted.contains(&old)) {
            tracing::info!("no longer watching {old}");
            self.cache.unwatch(&old, Filter::All);
        }
        let Some(instances) = &rest.serves else { return };
        for kind in wanted {
            if self.kinds.insert(kind.clone(), (operator.into(), instances.clone())).is_none() {
                tracing::info!("watching {kind}");
                self.cache.watch(kind, Filter::All);
            }
        }
    }
}
