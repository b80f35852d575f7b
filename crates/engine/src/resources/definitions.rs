//! A CRD among the cluster resources changes only in ways that its users survive.

use davit_api::condition::some_of;
use davit_api::{GroupKind, Object, marks};
use serde_json::Value;

use super::keep::digest;
use super::wanted::Want;
use crate::books::Books;
use crate::ownership::Claim;
use crate::{Event, Need, adopt, crd_change};

/// The warnings to post with the write over `live`, or why there must be none.
pub(super) fn judge(
    books: &Books,
    want: &Want,
    live: Option<&Value>,
) -> Result<Result<Vec<Event>, String>, Need> {
    let key = &want.key;
    if live.is_none() || key.group_kind() != GroupKind::crd() {
        return Ok(Ok(Vec::new()));
    }
    let findings = crd_change::check(books.world.whole(key)?, &want.manifest.object);
    if !findings.refused.is_empty() {
        return Ok(Err(format!("the change is refused: {}", some_of(&findings.refused, 5))));
    }
    let token = format!("{}@{}", key.name, digest(want));
    let allowed = books.object.annotation(marks::ALLOW_CRD_CHANGE).unwrap_or_default();
    if !findings.overridable.is_empty() && allowed.split(',').all(|other| other.trim() != token) {
        return Ok(Err(format!(
            "the change could break its users: {}; to allow it, annotate the Operator with {}={token}",
            some_of(&findings.overridable, 5),
            marks::ALLOW_CRD_CHANGE
        )));
    }
    let warning =
        format!("{key} changes in ways that Davit cannot judge: {}", some_of(&findings.warnings, 5));
    Ok(Ok(Vec::from_iter((!findings.warnings.is_empty()).then(|| Event::warning("CRDChanged", warning)))))
}

/// Why a CRD cannot take this form. It is asked before anything of its version is written.
pub(super) fn refusal(books: &Books, want: &Want, adopts: bool) -> Result<Option<String>, Need> {
    if want.key.group_kind() != GroupKind::crd() {
        return Ok(None);
    }
    let live = match adopt::classify(books.world.object(&want.key)?, books.owner, books.predecessors) {
        Claim::Predecessor { live, .. } if adopts && !adopt::is_taken_back(books, live) => live,
        Claim::Ours(live) | Claim::Shared { live, .. }
            if live.annotation(marks::DIGEST) != Some(&digest(want)) =>
        {
            live
        }
        _ => return Ok(None),
    };
    Ok(judge(books, want, Some(live))?.err().map(|why| format!("{}: {why}", want.key)))
}
