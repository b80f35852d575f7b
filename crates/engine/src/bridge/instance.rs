//! The decision for one generic Instance.

use davit_api::condition::Verdict;
use davit_api::generic::{self, Form, Link, Stage, twin_mark};
use davit_api::kudo::Handover;
use davit_api::{Ledger, Object, Owner, kudo, marks};
use serde_json::{Value, json};

use super::parting::{self, is_namespace_going, is_offered, kept_ledger};
use super::plan_status::{handover, has_run};
use super::resolve::{Twin, Wanted, candidates, find_twin, is_served, resolve};
use super::status::Report;
use super::{handback, kudo_is_in_charge, rest, safety, status, twin};
use crate::action::finalizer_patch;
use crate::{Action, Decision, Event, FaultKind, Need, Outcome, Verb, World, adopt, operator};

const PURPOSE: &str = "twin";

struct Bridge<'w> {
    world: &'w World,
    form: Form,
    instance: &'w Value,
}

pub(super) fn decide(world: &World, form: Form, instance: &Value) -> Result<Decision, Need> {
    let twin = find_twin(world, form, instance)?;
    let named = generic::named_twin(instance);
    if twin.is_none()
        && !is_served(world, form, instance)?
        && !candidates(world, instance)?.iter().any(|owner| Some(&owner.key) == named.as_ref())
    {
        return Ok(rest());
    }
    let bridge = Bridge { world, form, instance };
    if form == Form::Kudo {
        if adopt::is_released(instance) || twin.as_ref().is_some_and(|twin| adopt::is_released(twin.object)) {
            return bridge.give_back(twin);
        }
        let is_held = instance.is_terminating() && instance.has_finalizer(marks::TWIN_FINALIZER);
        if !is_held
            && (kudo_is_in_charge(world)? || bridge.is_kudos() && world.source(&kudo::settings())?.is_none())
        {
            return Ok(rest());
        }
    }
    match twin {
        Some(twin) => bridge.with_twin(twin),
        None => bridge.without_twin(),
    }
}

/// Whether all that KUDO made for it has been claimed, if it is a KUDO Instance's twin.
fn has_taken_over(typed: &Value, owner: &Owner) -> bool {
    let ledger = Ledger::read(typed, owner).ok().flatten();
    typed.annotation(marks::HANDOVER).is_none() || ledger.and_then(|l| l.succession).is_some_and(|s| s.done)
}

impl<'w> Bridge<'w> {
    /// Whether KUDO has run it and Davit has not, so that its objects would go with it.
    fn is_kudos(&self) -> bool {
        self.form == Form::Kudo && Stage::read(self.instance).is_none() && has_run(self.instance)
    }

    /// The patch that gives the Instance these annotations, and holds or frees it. `None` if it changes nothing.
    fn mark(&self, annotations: &[(&str, Option<&str>)], finalizers: &[(&str, bool)]) -> Option<Decision> {
        let (instance, mut patch) = (self.instance, Value::Null);
        for (name, value) in annotations.iter().filter(|(name, value)| instance.annotation(name) != *value) {
            patch.annotate(name, json!(value));
        }
        let mut marked = instance.clone();
        for (name, wanted) in finalizers {
            let all = finalizer_patch(&marked, name, *wanted)["metadata"]["finalizers"].take();
            marked.set(&["metadata", "finalizers"], all);
        }
        if marked.items(&["metadata", "finalizers"]) != instance.items(&["metadata", "finalizers"]) {
            patch.set(&["metadata", "finalizers"], marked["metadata"]["finalizers"].take());
        }
        (!patch.is_null()).then(|| Decision::one(Action::patch(instance, patch)))
    }

    /// The finalizers of an Instance whose deletion has nothing more to wait for.
    const FREE: [(&'static str, bool); 2] = [(marks::TWIN_FINALIZER, false), (kudo::FINALIZER, false)];

    fn report(&self, typed: Option<(&Owner, &Value)>, verdict: Option<Verdict>) -> Result<Decision, Need> {
        status::write(self.world, self.form, self.instance, Report { typed, verdict })
    }

    /// Proposes a write of the twin, or says why there is to be none in this pass.
    fn write(&self, action: Action) -> Result<Decision, Verdict> {
        let key = &action.key;
        match self.world.outcome(PURPOSE, key) {
            Some(Outcome::Refused(fault)) if fault.kind == FaultKind::Transient => {
                Err(Verdict::waiting(status::RETRYING, format!("cannot write {key} yet: {}", fault.message)))
            }
            Some(Outcome::Refused(fault)) => {
                Err(Verdict::stalled(status::REFUSED, format!("cannot write {key}: {}", fault.message)))
            }
            Some(Outcome::Done { .. }) => {
                Err(Verdict::waiting(status::RETRYING, format!("{key} has not stayed as it was written")))
            }
            None => Ok(Decision::one(action.purpose(PURPOSE))),
        }
    }

    fn without_twin(&self) -> Result<Decision, Need> {
        let Self { world, form, instance } = *self;
        let wanted = resolve(world, instance)?;
        let named = generic::named_twin(instance);
        let owner = match &wanted {
            Ok(wanted) => Some(wanted.owner.clone()),
            Err(_) => {
                candidates(world, instance)?.into_iter().find(|owner| named.as_ref() == Some(&owner.key))
            }
        };
        let object = owner.as_ref().map(|owner| world.confirmed(&owner.key)).transpose()?.flatten();
        let typed = owner.as_ref().zip(object);

        let is_former = |typed: &Value| typed.annotation(marks::RELEASED_BY) == Some(instance.uid());
        let stands_alone = typed.is_some_and(|(owner, typed)| {
            let is_safe = !self.is_kudos()
                || typed.annotation(marks::HANDOVER).is_some() && has_taken_over(typed, owner);
            Link::read(typed).is_none() && is_safe
        });
        let is_recalled = object.is_some_and(|typed| parting::recalls(instance, typed))
            && !is_namespace_going(world, instance)?;
        if parting::is_leaving(world, instance)?
            && (stands_alone || Stage::read(instance) == Some(Stage::Released))
            && !is_recalled
        {
            let name = owner.as_ref().map(|owner| twin_mark(&owner.key));
            let mut marked = vec![(marks::STAGE, Some(Stage::Released.as_str())), (marks::LEDGER, None)];
            marked.extend(name.as_deref().map(|name| (marks::TWIN, Some(name))));
            let verdict = object.and_then(|typed| status::ignored(&wanted, typed));
            return self.mark(&marked, &Self::FREE).map_or_else(|| self.report(typed, verdict), Ok);
        }
        if instance.is_terminating() {
            // Only a twin can run `cleanup`, and remove what there is.
            let is_owed = self.is_kudos() && instance.has_finalizer(kudo::FINALIZER)
                || kept_ledger(instance).is_some() && typed.is_none();
            let is_excused = wanted.is_err() && instance.annotation(marks::SKIP_CLEANUP) == Some("true");
            if !is_owed || is_excused || is_namespace_going(world, instance)? {
                return Ok(self.mark(&[], &Self::FREE).unwrap_or_else(rest));
            }
        }
        let wanted = match wanted {
            Ok(wanted) => wanted,
            Err(mut verdict) => {
                if instance.is_terminating() {
                    verdict.message +=
                        &format!("; {}=true deletes it, and leaves its objects", marks::SKIP_CLEANUP);
                }
                return self.report(None, Some(verdict));
            }
        };
        let Wanted { owner, .. } = &wanted;
        let crd = operator::crd_of(world, &owner.operator)?;
        if !crd.is_some_and(|crd| {
            operator::kind_of(crd) == owner.key.group_kind() && crd.holds("Established").is_some()
        }) {
            return self.report(None, Some(status::unpublished(world, owner)?));
        }
        let is_free = |typed| is_offered(typed) || is_former(typed) || is_recalled;
        if let Some(typed) = object.filter(|typed| Link::read(typed).is_some() || !is_free(typed)) {
            let holder = match Link::read(typed) {
                Some(link) => format!("is the twin of {}", link.title(typed)),
                None => format!(
                    "exists; to make it the twin, annotate it with {}={}",
                    marks::MIGRATE,
                    generic::TO_GENERIC
                ),
            };
            return self.report(
                None,
                Some(Verdict::stalled("NameTaken", format!("{} already {holder}", owner.key))),
            );
        }

        let name = twin_mark(&owner.key);
        if let Some(marking) = self.mark(&[(marks::TWIN, Some(&name))], &[(marks::TWIN_FINALIZER, true)]) {
            return Ok(marking);
        }
        let action = match object {
            Some(typed) => {
                let mut twin = twin::follow(world, form, instance, Some(&wanted), typed);
                twin.unset(&["metadata", "annotations", marks::KUDO_VERSION]);
                Action::new(typed.key(), Verb::Replace(twin))
            }
            None => {
                let left = if form == Form::Kudo {
                    handover(world, instance, &wanted.package)?
                } else {
                    Handover::default()
                };
                Action::new(
                    owner.key.clone(),
                    Verb::Create(twin::first(world, form, instance, &wanted, &left)),
                )
            }
        };
        self.write(action).or_else(|verdict| self.report(None, Some(verdict)))
    }

    fn with_twin(&self, twin: Twin) -> Result<Decision, Need> {
        let Self { world, form, instance } = *self;
        let (object, typed) = (twin.object, Some((&twin.owner, twin.object)));
        let is_whole = has_taken_over(object, &twin.owner);
        let wanted = resolve(world, instance)?;
        let is_held = object.is_terminating() && parting::held(world, object)?.is_some();
        // It stays, and keeps its ledger, until another can take its place.
        let is_remade = is_held && wanted.is_ok() && !instance.is_terminating();

        let name = twin_mark(&twin.owner.key);
        let mut marked =
            vec![(marks::TWIN, Some(name.as_str())), (marks::STAGE, Some(Stage::Linked.as_str()))];
        marked.push((marks::LEDGER, object.annotation(marks::LEDGER).filter(|_| is_remade)));
        marked.extend([(marks::KUDO_SPEC, None), (marks::SERVED, None)].into_iter().filter(|_| is_whole));
        if let Some(marking) = self.mark(&marked, &[(marks::TWIN_FINALIZER, true)]) {
            return Ok(marking);
        }
        if is_remade && object.has_finalizer(marks::CLEANUP_FINALIZER) {
            let mut action = Action::patch(object, finalizer_patch(object, marks::CLEANUP_FINALIZER, false));
            let how = format!("to remove it, delete {}", twin.link.title(object));
            action.events.push(Event::warning(
                "EditReverted",
                format!("{} was deleted, and is made anew; {how}", object.key()),
            ));
            return Ok(Decision::one(action));
        }

        // A watch leaves out a field that the CRD has just gained.
        let is_edited = twin.link.is_edited(object);
        if is_edited {
            world.direct(&twin.owner.key)?;
        }
        let is_leaving = parting::is_leaving(world, instance)?;
        let mut verdict = wanted.as_ref().err().cloned();
        // In a cut-over, that edit may be the typed manifest.
        let followed = twin::follow(
            world,
            form,
            instance,
            wanted.as_ref().ok().filter(|_| !(is_leaving && is_edited)),
            object,
        );
        if followed != *object && !is_remade {
            let is_reverted = is_edited && generic::spec_digest(&followed) != generic::spec_digest(object);
            let mut action = Action::new(object.key(), Verb::Replace(followed));
            let reverted =
                format!("an edit of the spec is reverted: {}", twin::where_to_edit(&twin.link, object));
            action.events.extend(is_reverted.then(|| Event::warning("EditReverted", reverted)));
            match self.write(action) {
                Ok(decision) => return Ok(decision),
                Err(trouble) if trouble.reason == status::RETRYING => {
                    return self.report(typed, Some(trouble));
                }
                Err(trouble) => verdict = Some(trouble),
            }
        }

        if is_leaving && is_whole && !is_held {
            let mut action = parting::let_go(world, instance, object)?;
            action.events.push(Event::normal(
                generic::RELEASED,
                format!("{} no longer follows {}", object.key(), twin.link.title(object)),
            ));
            return Ok(Decision::one(action));
        }
        if instance.is_terminating() && !is_leaving {
            let is_excused = || {
                Ok(instance.annotation(marks::SKIP_CLEANUP) == Some("true")
                    || is_namespace_going(world, instance)?)
            };
            if let Some(doubt) = safety::doubt(form, instance, object)
                && !is_namespace_going(world, instance)?
            {
                let reason = verdict.map_or("InvalidArguments", |verdict| verdict.reason);
                return self.report(typed, Some(Verdict::stalled(reason, doubt)));
            }
            if !object.is_terminating() && (is_whole || is_excused()?) {
                return Ok(Decision::one(Action::delete(object)));
            }
            verdict = None;
        }
        self.report(typed, verdict)
    }

    /// A released twin hands all back as it is deleted. Then the Instance is as KUDO left it.
    fn give_back(&self, twin: Option<Twin>) -> Result<Decision, Need> {
        let instance = self.instance;
        let Some(twin) = twin else {
            if !instance.has_finalizer(marks::TWIN_FINALIZER) && Stage::read(instance).is_none() {
                return Ok(rest());
            }
            if let Some(action) = status::as_kudos(instance) {
                return Ok(Decision::one(action));
            }
            let own = [marks::TWIN, marks::STAGE, marks::LEDGER].map(|name| (name, None));
            return Ok(self.mark(&own, &[(marks::TWIN_FINALIZER, false)]).unwrap_or_else(rest));
        };
        // KUDO adds its finalizer only to a new Instance.
        let package = crate::target::package(self.world, &twin.owner, &twin.ledger().version)?.ok();
        let cleans = package.is_some_and(|package| package.plans.contains_key(davit_package::CLEANUP));
        let finalizers = if cleans { &[(kudo::FINALIZER, true)][..] } else { &[] };
        // If it is taken over again, an edit whose plan has not run is owed one.
        let (seen, served) = (instance.annotation(marks::KUDO_SPEC), handback::served(instance, &twin));
        let spec =
            seen.map_or_else(|| handback::standing_spec(self.world, instance, &twin), |it| Ok(it.into()))?;
        let mut marked = vec![(marks::KUDO_SPEC, Some(spec.as_str()))];
        marked.extend(served.as_deref().map(|request| (marks::SERVED, Some(request))));
        // Once it has been marked, taking that annotation off is a wish to have it taken over again afterwards.
        marked.extend(seen.is_none().then_some((marks::RELEASE, Some("true"))));
        if let Some(marking) = self.mark(&marked, finalizers) {
            return Ok(marking);
        }
        if !adopt::is_released(twin.object) {
            return Ok(Decision::one(Action::patch(
                twin.object,
                json!({"metadata": {"annotations": {marks::RELEASE: "true"}}}),
            )));
        }
        if !twin.object.is_terminating() {
            return Ok(Decision::one(Action::delete(twin.object)));
        }
        match twin.object.holds(davit_api::condition::STALLED).filter(|stall| stall["reason"] == "Releasing")
        {
            Some(_) => self.report(Some((&twin.owner, twin.object)), None),
            None => Ok(rest()),
        }
    }
}
