//! An operation, against the version of its instance.

use davit_api::catalog::default_version;
use davit_api::condition::Verdict;
use davit_api::operation::{Record, fields_of, instance_of};
use davit_api::{Ledger, Object, Owner, marks};
use serde_json::Value;

use super::{Answer, Write, judge};
use crate::operator::{crd_of, kind_of};
use crate::{Need, World, target};

pub(super) fn review(world: &World, operator: &str, name: &str, write: &Write) -> Result<Answer, Need> {
    // One with a record is history. A schedule's must be made, so that its failure is on record.
    if Record::read(&write.object).is_some() || write.object.label(marks::SCHEDULE).is_some() {
        return Ok(Answer::default());
    }
    let fault_of = |object: &Value| fault(world, operator, name, object);
    judge(write, fault_of(&write.object)?, false, fault_of)
}

fn fault(world: &World, operator: &str, name: &str, object: &Value) -> Result<Option<Verdict>, Need> {
    let Some(crd) = crd_of(world, operator)? else { return Ok(None) };
    let key = kind_of(crd).named(object.namespace(), instance_of(object));
    let Some(instance) = world.object(&key)? else {
        return Ok(Some(Verdict::waiting("InstanceMissing", format!("there is no {key}"))));
    };
    let owner = Owner { operator: operator.into(), key };
    let ledger = Ledger::read(instance, &owner).ok().flatten();
    let default = world.object(&Owner::operator(operator).key)?.and_then(default_version);
    let chosen = target::chosen_version(instance, ledger.as_ref()).or(default);
    let standing = ledger.iter().flat_map(Ledger::standing).map(|set| set.version.as_str());

    // While the instance is between versions, the operation may run with either.
    let mut first = None;
    for version in chosen.into_iter().chain(standing) {
        let package = match target::package(world, &owner, version)? {
            Ok(package) => package,
            Err(verdict) => return Ok(Some(verdict)),
        };
        let fault = match package.operations.get(name).map(|declared| declared.arguments(&fields_of(object)))
        {
            Some(Ok(_)) => return Ok(None),
            Some(Err(error)) => Verdict::stalled("InvalidArguments", error.0),
            None => Verdict::waiting("NotOffered", format!("{operator} {version} has no operation {name}")),
        };
        first.get_or_insert(fault);
    }
    Ok(first)
}
