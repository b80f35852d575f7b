//! Whose an object is. An instance's namespaced object names its one owner; any other lists its holders.

use davit_api::adoption::Signature;
use davit_api::{Object, Owner, marks, short_digest};
use serde_json::{Value, json};

use crate::Action;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Claim<'a> {
    Absent,
    /// Ours and nobody else's.
    Ours(&'a Value),
    /// An object with holders that we do not hold alone. With no holder at all, it is data
    /// that its last holder left behind.
    Shared {
        live: &'a Value,
        holding: bool,
        others: Vec<&'a str>,
    },
    /// A declared predecessor's. If it bears our mark too, it has been taken back.
    Predecessor {
        live: &'a Value,
        name: String,
    },
    /// Another owner's, or not Davit's at all.
    Foreign {
        owner: Option<&'a str>,
    },
    Terminating {
        live: &'a Value,
        ours: bool,
    },
}

pub(crate) fn classify<'a>(live: Option<&'a Value>, owner: &Owner) -> Claim<'a> {
    let Some(live) = live else { return Claim::Absent };
    let mark = owner.mark();
    let claim = match (live.annotation(marks::OWNER), live.annotation(marks::HOLDERS)) {
        (Some(named), _) if named == mark => Claim::Ours(live),
        (None, Some(holders)) if live.namespace().is_empty() || owner.is_operator() => {
            let (ours, others): (Vec<_>, Vec<_>) =
                holders.split(',').filter(|holder| !holder.is_empty()).partition(|holder| *holder == mark);
            let holding = !ours.is_empty();
            let is_left = !holding && others.is_empty() && live.annotation(marks::LEFT_BY).is_some();
            if holding && others.is_empty() || is_left && leavers(live).any(|leaver| leaver == mark) {
                Claim::Ours(live)
            } else if is_left {
                Claim::Foreign { owner: None }
            } else {
                Claim::Shared { live, holding, others }
            }
        }
        (owner, holders) => {
            Claim::Foreign { owner: owner.or_else(|| holders?.split(',').find(|h| !h.is_empty())) }
        }
    };
    let claim = match Signature::taker(live).filter(|_| !matches!(claim, Claim::Foreign { .. })) {
        Some(Signature { name, .. }) => Claim::Predecessor { live, name },
        None => claim,
    };
    if live.is_terminating() {
        Claim::Terminating { live, ours: matches!(claim, Claim::Ours(_)) }
    } else {
        claim
    }
}

/// `Zookeeper team/zk` for the mark `Zookeeper.zookeeper.davit.dev/team/zk`.
pub(crate) fn describe(mark: &str) -> String {
    let (kind, name) = mark.split_once('/').unwrap_or(("", mark));
    format!("{} {}", kind.split('.').next().unwrap_or(kind), name.trim_start_matches('/'))
}

/// What holders must agree on: all but the marks that are about one of them.
pub(crate) fn content_digest(object: &Value) -> String {
    let mut content = object.clone();
    for label in [marks::INSTANCE, marks::OPERATOR, "kudo.dev/instance", "kudo.dev/operator"] {
        content.unset(&["metadata", "labels", label]);
    }
    if content.unset(&["metadata", "annotations", marks::PREDECESSORS]).is_some()
        && content.map_mut(&["metadata", "annotations"]).is_empty()
    {
        content.unset(&["metadata", "annotations"]);
    }
    short_digest(&content)
}

/// Marks an object, which is to replace `live`, as this owner's alone.
pub(crate) fn mark(object: &mut Value, owner: &Owner, live: Option<&Value>) {
    if object.namespace().is_empty() || owner.is_operator() {
        let digest = content_digest(object);
        object.annotate(marks::DIGEST, digest);
        object.annotate(marks::HOLDERS, owner.mark());
        if live.is_some_and(|live| live.annotation(marks::WANTED).is_some()) {
            object.annotate(marks::WANTED, "");
        }
    } else {
        object.annotate(marks::OWNER, owner.mark());
    }
}

pub(crate) fn set_holders(live: &Value, holders: &[&str]) -> Action {
    Action::patch(live, json!({"metadata": {"annotations": {marks::HOLDERS: holders.join(",")}}}))
}

pub(crate) fn leavers(live: &Value) -> impl Iterator<Item = &str> {
    live.annotation(marks::LEFT_BY).unwrap_or_default().split(',').filter(|mark| !mark.is_empty())
}

/// Leaves an object to its `others` holders, if any. What an Operator leaves, none but itself may take or delete.
pub(crate) fn leave(live: &Value, owner: &Owner, others: &[&str]) -> Action {
    let (mark, mut patch) = (owner.mark(), Value::Null);
    patch.annotate(marks::HOLDERS, others.join(","));
    if owner.is_operator() {
        let all: Vec<_> = leavers(live).filter(|leaver| *leaver != mark).chain([mark.as_str()]).collect();
        patch.annotate(marks::LEFT_BY, all.join(","));
    }
    Action::patch(live, patch)
}
