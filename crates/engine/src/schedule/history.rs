//! The operations that a schedule has made.

use davit_api::operation::{Record, state_of};
use davit_api::run::State;
use davit_api::schedule::{label, time_of};
use davit_api::{Object, Owner, marks};
use jiff::Timestamp;
use serde_json::Value;

use crate::operator::{kind_of, operation_crds};
use crate::{Action, Need, Query, World};

pub(super) struct Made<'w> {
    pub time: Timestamp,
    pub state: State,
    pub object: &'w Value,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct History<'w>(Vec<Made<'w>>);

impl<'w> History<'w> {
    /// It looks at all of the operator's kinds, since `spec.operation` may have been edited.
    pub fn read(world: &'w World, schedule: &str, instance: &Owner, fresh: bool) -> Result<Self, Need> {
        let mut made = Vec::new();
        for (_, crd) in operation_crds(world, &instance.operator)? {
            let query = Query {
                namespace: instance.key.namespace.clone(),
                labels: [(marks::SCHEDULE.into(), label(schedule))].into(),
                fresh,
                ..Query::all(kind_of(crd))
            };
            made.extend(world.list(&query)?.into_iter().filter_map(|object| {
                Some(Made { time: time_of(schedule, object)?, state: state_of(object), object })
            }));
        }
        made.sort_by_key(|made| made.time);
        Ok(Self(made))
    }

    pub fn last(&self) -> Option<&Made<'w>> {
        self.0.last()
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Made<'w>> {
        self.0.iter().filter(|made| !made.state.has_ended() && !made.object.is_terminating())
    }

    fn last_success(&self) -> Option<&Made<'w>> {
        self.0.iter().rfind(|made| made.state == State::Succeeded && !made.object.is_terminating())
    }

    pub fn last_success_time(&self) -> Option<Timestamp> {
        let made = self.last_success()?;
        let finished = Record::read(made.object).and_then(|record| record.progress.finished_at);
        Timestamp::from_second(finished.unwrap_or(made.time).as_second()).ok()
    }

    /// Deletes the ended ones but for the latest `limit` and the latest that succeeded.
    pub fn trim(&self, limit: usize) -> Vec<Action> {
        let kept = self.last_success().map(|made| made.object.uid());
        let ended =
            self.0.iter().rev().filter(|made| made.state.has_ended() && !made.object.is_terminating());
        let excess = ended.skip(limit).filter(|made| Some(made.object.uid()) != kept);
        excess.map(|made| Action::delete(made.object)).collect()
    }
}
