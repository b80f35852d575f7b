//! Takes a run through its phases and steps.

use std::collections::HashSet;
use std::sync::Arc;

use davit_api::condition::{Verdict, clip};
use davit_api::ledger::EntryState;
use davit_api::run::{Cause, PhaseStatus, State, StepStatus};
use davit_api::{DeletionPolicy, Instance, Object, ObjectKey, Run, digest};
use davit_package::{Package, Step, Strategy};
use davit_render::{Context, Form, Manifest, RenderError, RenderedPlan, Work};
use serde_json::json;

use crate::apply::{self, Applier};
use crate::books::Books;
use crate::health::Health;
use crate::remove::{Data, Remover};
use crate::select::Attempt;
use crate::target::{self, Checked, checked};
use crate::{Need, World, restart, seed};

/// A run with all that its steps need.
struct Runner<'r> {
    run: &'r Run,
    package: Arc<Package>,
    seed: [u8; 32],
    policy: DeletionPolicy,
}

pub(crate) fn failed(plan: &str, message: &str) -> Verdict {
    Verdict::stalled("PlanFailed", format!("plan {plan} failed: {message}"))
}

/// Does what can be done now for the run in `books`.
pub(crate) fn advance(books: &mut Books, instance: &Instance) -> Result<Verdict, Need> {
    let Some(run) = books.run.clone().filter(|run| !run.state().has_ended()) else {
        return Ok(Verdict::waiting("Starting", "the next plan is about to start"));
    };
    Ok(match Runner::new(books, &run, instance)? {
        Ok(runner) => runner.advance(books)?,
        Err(verdict) => verdict,
    })
}

/// Where a rendered object goes, if its kind is served. An instance writes in its own namespace only.
pub(crate) fn locate(world: &World, home: &str, manifest: &Manifest) -> Result<Option<ObjectKey>, Need> {
    let kind = manifest.object.group_kind();
    Ok(world
        .kind(&kind)?
        .map(|served| kind.named(if served.namespaced { home } else { "" }, manifest.object.name())))
}

impl<'r> Runner<'r> {
    fn new(books: &mut Books, run: &'r Run, instance: &Instance) -> Checked<Self> {
        let package = checked!(target::package(books.world, books.owner, run.package_version()));
        let seed = if run.spec.inputs.secret.is_some() { checked!(seed::ensure(books)) } else { [0; 32] };
        Ok(Ok(Self { run, package, seed, policy: instance.settings.deletion_policy }))
    }

    fn attempt<'a, 'w: 'a>(&'a self, books: &Books<'w>) -> Attempt<'a> {
        let inputs = books.ledger.running.clone().unwrap_or_default();
        Attempt { world: books.world, owner: books.owner, run: self.run, package: &self.package, inputs }
    }

    fn render<'w>(
        &self,
        books: &Books<'w>,
        plan: &str,
    ) -> Result<&'w Result<Arc<RenderedPlan>, RenderError>, Need> {
        let inputs = &self.run.spec.inputs;
        let id = digest(&json!([self.run.name, self.run.package_version(), plan, inputs, self.seed]));
        books.world.render(id, &self.package, || Context {
            instance: books.owner.key.name.clone(),
            namespace: books.owner.home().into(),
            plan: plan.into(),
            arguments: inputs.arguments.clone(),
            now: inputs.start_time,
            seed: self.seed,
            form: Form::Prepared,
        })
    }

    fn advance(&self, books: &mut Books) -> Result<Verdict, Need> {
        let name = &self.run.spec.plan;
        let health = match self.render(books, name)? {
            Err(error) => Health::Failed(error.to_string()),
            Ok(rendered) => match rendered.unsupported() {
                Some(reason) => Health::Failed(reason.into()),
                None => {
                    rendered.warnings.iter().for_each(|warning| books.warn(warning));
                    if books.ledger.settled.is_none() && self.run.state() == State::Pending {
                        restart::take_stock(books, rendered)?;
                    }
                    self.phases(books, rendered)?
                }
            },
        };
        let message = health.message();
        if let Some(run) = &mut books.run {
            run.status.progress.enter(State::Running, books.world.now);
            run.status.progress.message = clip(message);
        }
        Ok(match health {
            Health::Healthy => {
                self.succeed(books)?;
                Verdict::waiting("PlanRunning", format!("plan {name} has finished"))
            }
            Health::Waiting(_) => Verdict::waiting("PlanRunning", format!("plan {name}, {message}")),
            Health::Blocked(_) => Verdict::stalled("PlanBlocked", format!("plan {name}, {message}")),
            Health::Failed(_) => {
                books.end(State::Failed, message);
                failed(name, message)
            }
        })
    }

    fn phases(&self, books: &mut Books, rendered: &RenderedPlan) -> Result<Health, Need> {
        let now = books.world.now;
        let mut phases = self.run.status.phases.clone();
        phases.resize_with(rendered.plan.phases.len(), PhaseStatus::default);
        for (status, phase) in phases.iter_mut().zip(&rendered.plan.phases) {
            status.name.clone_from(&phase.name);
            status.steps.resize_with(phase.steps.len(), StepStatus::default);
            status
                .steps
                .iter_mut()
                .zip(&phase.steps)
                .for_each(|(status, step)| status.name.clone_from(&step.name));
        }

        let mut all = Vec::new();
        for (p, (status, phase)) in phases.iter_mut().zip(&rendered.plan.phases).enumerate() {
            let mut open = Vec::new();
            let steps = status.steps.iter_mut().zip(&phase.steps).enumerate();
            for (s, (status, step)) in
                steps.filter(|(_, (status, _))| status.progress.state != State::Succeeded)
            {
                let path = format!("{}/{}", phase.name, step.name);
                let health = self.step(books, step, status, &path, &format!("{}/{p}/{s}", self.run.id()))?;
                status.progress.enter(state_of(&health), now);
                status.progress.message = clip(health.message());
                status.blocked = matches!(health, Health::Blocked(_));
                if health == Health::Healthy {
                    status.applied.clear();
                    books.milestone = true;
                    continue;
                }
                open.push(health.about(format_args!("step {path}")));
                if phase.strategy == Strategy::Serial {
                    break;
                }
            }
            status.progress.enter(state_of(&Health::worst(open.iter().cloned())), now);
            all.append(&mut open);
            if !all.is_empty() && rendered.plan.strategy == Strategy::Serial {
                break;
            }
        }
        if let Some(run) = &mut books.run {
            run.status.phases = phases;
        }
        Ok(Health::worst(all))
    }

    /// A step's tasks do not wait for each other. It is done when all of them are at once.
    fn step(
        &self,
        books: &mut Books,
        step: &Step<Work>,
        status: &mut StepStatus,
        path: &str,
        purpose: &str,
    ) -> Result<Health, Need> {
        let (world, home) = (books.world, books.owner.home());
        let by_policy = if self.policy == DeletionPolicy::Delete { Data::Delete } else { Data::Keep };
        let mut all = Vec::new();
        let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
        for work in &step.tasks {
            match work {
                Work::Apply(manifests) => {
                    for manifest in manifests {
                        match apply::unserved(books, manifest)? {
                            Some(health) => all.push(health),
                            None => wanted.extend(locate(world, home, manifest)?.map(|key| (key, manifest))),
                        }
                    }
                }
                Work::Delete(manifests) | Work::Withdraw(manifests) => {
                    // A Delete task asks for it in so many words, but on deletion the user's policy rules.
                    let explicit = matches!(work, Work::Delete(_)) && !books.object.is_terminating();
                    for manifest in manifests {
                        let data = if explicit { Data::Delete } else { by_policy };
                        unwanted.extend(locate(world, home, manifest)?.map(|key| (key, data)));
                    }
                }
                Work::Nothing => {}
                Work::Wait(reason) => all.push(Health::Waiting(reason.clone())),
                Work::Fail(reason) | Work::Unsupported(reason) => all.push(Health::Failed(reason.clone())),
            }
        }
        // If a step names an object twice, applying beats deleting and the later form beats the earlier.
        let mut seen = HashSet::new();
        wanted.reverse();
        wanted.retain(|(key, _)| seen.insert(key.clone()));
        wanted.reverse();
        unwanted.retain(|(key, _)| seen.insert(key.clone()));
        world.require(&seen, Need::Objects)?;

        let proposed = books.writes.len() + books.late_writes.len();
        let mut applier = Applier { books, run: self.run, status, path, purpose, wanted: &wanted };
        for (key, manifest) in &wanted {
            all.push(applier.apply(key, manifest)?);
        }
        for (key, data) in &unwanted {
            all.push(Remover { books, purpose }.remove(key, *data)?);
        }
        if books.writes.len() + books.late_writes.len() > proposed {
            books.milestone |= self.attempt(books).touch(&mut books.ledger)?;
        }

        let health = Health::worst(all);
        if health == Health::Healthy {
            let keys: HashSet<_> = wanted.iter().map(|(key, _)| key).collect();
            let entries = books.ledger.inventory.iter_mut().filter(|entry| keys.contains(&entry.key));
            entries.for_each(|entry| entry.state = EntryState::Standing);
        }
        Ok(health)
    }

    fn succeed(&self, books: &mut Books) -> Result<(), Need> {
        if self.run.spec.cause == Cause::Deleted || books.object.is_terminating() {
            books.ledger.cleaned = true;
        } else {
            self.attempt(books).settle(&mut books.ledger)?;
            self.retire(books)?;
        }
        books.end(State::Succeeded, "");
        Ok(())
    }

    /// Marks what no plan renders any more, so that its health no longer counts, and forgets it once gone.
    fn retire(&self, books: &mut Books) -> Result<(), Need> {
        let world = books.world;
        let seed = books.owner.seed_key();
        let mut older: HashSet<_> = (books.ledger.inventory.iter())
            .filter(|entry| entry.run != self.run.spec.sequence && entry.key != seed)
            .map(|entry| entry.key.clone())
            .collect();
        for plan in self.package.plans.keys() {
            if older.is_empty() || self.run.spec.plan_version.is_some() {
                return Ok(());
            }
            // Without every plan's objects there is no telling what is unwanted.
            let Ok(rendered) = self.render(books, plan)? else { return Ok(()) };
            for key in rendered.applied().map(|manifest| manifest.object.key()) {
                older.remove(&key.group_kind().named("", &key.name));
                older.remove(&key);
            }
        }
        world.require(&older, Need::Objects)?;
        books.ledger.inventory.retain_mut(|entry| {
            if older.contains(&entry.key) {
                entry.state = EntryState::Leftover;
                return !entry.claims.is_empty() || !matches!(world.object(&entry.key), Ok(None));
            }
            true
        });
        Ok(())
    }
}

fn state_of(health: &Health) -> State {
    match health {
        Health::Healthy => State::Succeeded,
        Health::Waiting(_) | Health::Blocked(_) => State::Running,
        Health::Failed(_) => State::Failed,
    }
}
