//! An Operator's cluster resources.
//!
//! There are no runs. Each pass renders what every installed version wants, and compares that with the Operator's
//! ledger and with the cluster, so versions, arguments and toggles may change in any order.

mod arguments;
pub(crate) mod builtin;
mod definitions;
mod forecast;
mod keep;
mod retire;
mod walk;
mod wanted;

use std::collections::BTreeMap;
use std::sync::Arc;

use davit_api::condition::{Verdict, clip, some_of};
use davit_api::ledger::Entry;
use davit_api::{Object, Owner, marks};
use davit_package::Package;
use serde_json::{Value, json};

pub use self::forecast::forecast;
use self::keep::Notes;
use self::walk::Walker;
use self::wanted::Wanted;
use crate::books::{Books, Opened};
use crate::health::Health;
use crate::{Decision, Need, Rest, World, adopt, drift, jobs, operator, requests, spare};

/// The most that `status.skipped` lists.
const MOST_SKIPPED: usize = 200;

/// An operator's versions, by what is to become of their objects.
#[derive(Default)]
struct Catalog {
    staying: Vec<Arc<Package>>,
    /// Deleted, and used by no instance.
    leaving: Vec<Arc<Package>>,
    /// So is the Operator itself.
    is_ending: bool,
    /// A version that cannot be used.
    doubt: Option<String>,
}

impl Catalog {
    fn read(world: &World, object: &Value) -> Result<Self, Need> {
        let name = object.name();
        let is_ending = object.is_terminating() && operator::users(world, name, None)?.is_empty();
        let mut catalog = Self { is_ending, ..Self::default() };
        for (stored, package) in operator::appraise(world, name)? {
            let version = stored.text(&["spec", "version"]);
            let is_leaving = is_ending
                || stored.is_terminating() && operator::users(world, name, Some(version))?.is_empty();
            match package {
                Ok(package) if is_leaving => catalog.leaving.push(package),
                Ok(package) => catalog.staying.push(package),
                Err(_) if is_leaving => {}
                Err(_) => catalog.doubt = Some(format!("the version {version} cannot be used")),
            }
        }
        Ok(catalog)
    }

    fn is_leaving(&self, version: &str) -> bool {
        self.leaving.iter().any(|package| package.version.as_str() == version)
    }

    fn has_lost_its_version(&self, entry: &Entry) -> bool {
        entry.prune || self.is_leaving(&entry.version)
    }
}

/// How the cluster resources stand, once no write is due.
#[derive(Default)]
pub(crate) struct Report {
    /// Why they are not ready.
    pub trouble: Option<Verdict>,
    /// The same for each version.
    pub troubles: BTreeMap<String, Verdict>,
    /// Why each version that is being removed must stay.
    pub held: BTreeMap<String, String>,
    /// What to add to a message that all is well.
    pub remarks: Vec<String>,
    /// Fields of the Operator's status.
    pub status: BTreeMap<&'static str, Value>,
    pub rest: Rest,
}

/// The report, or the decision that comes before it.
pub(crate) fn tend(world: &World, owner: &Owner, object: &Value) -> Result<Result<Report, Decision>, Need> {
    let catalog = Catalog::read(world, object)?;
    let has_any = catalog.staying.iter().chain(&catalog.leaving).any(|package| package.cluster.is_some());
    if !has_any && object.annotation(marks::LEDGER).is_none() {
        return Ok(Ok(Report::default()));
    }
    let mut books = match Books::open(world, owner, object, Vec::new())? {
        Opened::Books(books) => *books,
        Opened::Due(decision) => return Ok(Err(decision)),
    };
    if !catalog.is_ending
        && let Some(action) = spare::update(&books)?
    {
        return Ok(Err(Decision::one(action)));
    }
    drift::forget_repairs(&mut books);
    requests::allow_recreation(&mut books);
    if let Some(request) = books.open_request(marks::ADOPT) {
        adopt::start_afresh(&mut books.ledger);
        books.serve(&request);
    }
    let mut report = advance(&mut books, &catalog)?;
    Ok(match books.flush()? {
        Opened::Due(decision) => Err(decision),
        Opened::Books(books) => {
            if catalog.is_ending
                && report.trouble.is_none()
                && let Some(action) = spare::remove(&books)?
            {
                return Ok(Err(Decision::one(action)));
            }
            let verdicts = report.trouble.iter_mut().chain(report.troubles.values_mut());
            verdicts.for_each(|verdict| verdict.message = books.mask.text(&verdict.message));
            let Books { retry, until, memory, .. } = *books;
            Ok(Report { rest: Rest { retry, until, memory, running: true, ..Rest::default() }, ..report })
        }
    })
}

fn advance(books: &mut Books, catalog: &Catalog) -> Result<Report, Need> {
    let wanted = Wanted::survey(books, catalog, false)?;
    let mut report = Report::default();
    // A release waits neither for health nor for a version that renders.
    let (release, gone) = if adopt::is_released(books.object) {
        adopt::hand_back_all(books)?
    } else {
        (Health::Healthy, Vec::new())
    };
    books.ledger.inventory.retain(|entry| !gone.contains(&entry.key));
    let (notes, groups, healths) = Default::default();
    let mut walker = Walker { books, catalog, wanted: &wanted, notes, groups, healths };
    for (position, edition) in wanted.editions.iter().enumerate() {
        let Some(mut verdict) = walker.walk(position, edition)? else { continue };
        report.troubles.insert(edition.version().into(), verdict.clone());
        if wanted.editions.len() > 1 {
            verdict.message = format!("version {}: {}", edition.version(), verdict.message);
        }
        report.trouble.get_or_insert(verdict);
    }
    let Walker { notes: Notes { mut skipped, taken }, groups, .. } = walker;
    if books.proposed() == 0 {
        jobs::tend(books)?;
    }

    let exits = retire::exits(books, catalog, &wanted, report.trouble.is_none());
    let removal = retire::retire(books, catalog, &exits)?;
    // A version waits for its objects to go, but not for others' health: it may be needed back, as in a revert.
    for entry in books.ledger.inventory.iter_mut().filter(|entry| catalog.is_leaving(&entry.version)) {
        entry.prune = true;
        if removal != Health::Healthy
            && exits.iter().any(|exit| exit.entry.key == entry.key && exit.hindrance.is_none())
        {
            report.held.insert(entry.version.clone(), removal.message().into());
        }
    }
    let removal = match Health::worst([removal, release]) {
        Health::Healthy => None,
        Health::Waiting(message) => Some(Verdict::waiting("Removing", message)),
        Health::Blocked(message) | Health::Failed(message) => Some(Verdict::stalled("Removing", message)),
    };
    let taken = taken.first().map(|(name, _)| {
        let keys: Vec<_> = taken.iter().map(|(_, key)| key).collect();
        Verdict::stalled("TakenBack", adopt::taken_back(some_of(&keys, 5), name, books))
    });
    report.trouble = report.trouble.take().or(removal).or(taken);

    if let Some(hindrance) = exits.iter().find_map(|exit| exit.hindrance.as_ref()) {
        let keys: Vec<_> =
            exits.iter().filter(|exit| exit.hindrance.is_some()).map(|exit| &exit.entry.key).collect();
        let remark = format!("{} will not be deleted while {hindrance}", some_of(&keys, 3));
        // One of them may be what stands in the way of its successor.
        if let Some(trouble) = report.trouble.as_mut().filter(|trouble| trouble.reason == "ResourcesBlocked")
        {
            trouble.message = clip(&format!("{}; {remark}", trouble.message));
        }
        report.remarks.push(remark);
    }
    if !skipped.is_empty() {
        report.remarks.push(format!("left untouched: {}", some_of(&skipped, 3)));
        skipped.truncate(MOST_SKIPPED);
        report.status.insert("skipped", json!(skipped));
    }
    let off =
        groups.iter().filter(|group| group["state"] == "Off" && group["version"] == books.ledger.version);
    report
        .remarks
        .extend(off.map(|group| format!("group {}: {}", group.text(&["name"]), group.text(&["message"]))));
    if !groups.is_empty() {
        report.status.insert("groups", json!(groups));
    }
    if let Some(outputs) =
        books.ledger.resources.provided.get(&books.ledger.version).filter(|all| !all.is_empty())
    {
        report.status.insert("outputs", json!(outputs));
    }
    Ok(report)
}
