//! Starts a run, freezing its inputs.

use davit_api::catalog::version_key;
use davit_api::condition::Verdict;
use davit_api::run::{Cause, Inputs, Previous, RunSpec, RunStatus};
use davit_api::{Instance, Object, Request, Run, marks};

use crate::books::Books;
use crate::select::{Choice, same};
use crate::target::{self, Target};
use crate::{Event, Need, progress, seed};

pub(crate) fn start(
    books: &mut Books,
    instance: &Instance,
    target: &Target,
    choice: Choice,
) -> Result<Verdict, Need> {
    let Books { world, owner, object, .. } = *books;
    let version = &target.inputs.version;
    let held =
        |stored: &serde_json::Value| stored.has_finalizer(marks::IN_USE_FINALIZER) || stored.is_terminating();
    if !world.object(&version_key(&owner.operator, version))?.is_some_and(held) {
        return Ok(Verdict::waiting("Starting", format!("version {version} has yet to be accepted")));
    }
    let package = match target::package(world, owner, choice.plan_version.as_ref().unwrap_or(version))? {
        Ok(package) => package,
        Err(verdict) => return Ok(verdict),
    };
    let secret = package.uses_randomness().then(|| owner.seed_key().name);
    if secret.is_some()
        && let Err(verdict) = seed::ensure(books)?
    {
        return Ok(verdict);
    }

    let sequence = books.next_sequence()?;
    let ledger = &mut books.ledger;
    if !target::is_bound(ledger) {
        ledger.partial.clear();
    }
    ledger
        .failure
        .take_if(|failure| failure.requested || !same(&target.package, &failure.inputs, &target.inputs));
    if let Cause::Requested { request } = &choice.cause {
        ledger.serve(&Request { subject: choice.plan.clone(), text: request.clone() });
    } else if let Some(request) =
        Request::trigger(object).filter(|r| r.subject == choice.plan && !ledger.has_served(r))
    {
        // The plan that was asked for is due anyway, and one run does for both.
        ledger.serve(&request);
    }
    (ledger.sequence, ledger.uid, ledger.running) =
        (sequence, object.uid().into(), Some(target.inputs.clone()));
    (ledger.version, ledger.pinned) = (version.clone(), target.pinned.clone());

    let previous =
        books.runs.iter().find(|run| run.spec.sequence == ledger.settled_by).map(|run| &run.spec.inputs);
    let mut arguments = target.arguments.clone();
    // A rollback is the departing version's, and may need parameters that the target does not have.
    if let Some(last) =
        books.runs.iter().rfind(|run| Some(&run.spec.inputs.version) == choice.plan_version.as_ref())
    {
        let own =
            last.spec.inputs.arguments.iter().filter(|(name, _)| target.package.parameter(name).is_none());
        arguments.extend(own.map(|(name, value)| (name.clone(), value.clone())));
    }
    let inputs = Inputs {
        version: version.clone(),
        arguments,
        previous: previous.map(|inputs| Previous {
            version: inputs.version.clone(),
            arguments: inputs.arguments.clone(),
            ..Previous::default()
        }),
        start_time: world.now,
        secret,
        secrets: Default::default(),
        external: Vec::new(),
        operation: None,
        failure: None,
    };
    books
        .events
        .push(Event::normal("PlanStarted", format!("plan {} started: {}", choice.plan, choice.cause)));
    let spec = RunSpec {
        operator: owner.operator.clone(),
        instance: owner.key.name.clone(),
        instance_uid: object.uid().into(),
        sequence,
        plan: choice.plan,
        plan_version: choice.plan_version,
        cause: choice.cause,
        inputs,
    };
    books.run = Some(Run { name: owner.run_key(sequence).name, spec, status: RunStatus::default() });
    books.milestone = true;
    progress::advance(books, instance)
}
