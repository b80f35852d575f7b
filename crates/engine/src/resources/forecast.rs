//! What would become of each cluster resource, given an Operator and versions that may not be stored yet.

use davit_api::condition::Standing;
use davit_api::{Object, Owner, marks};

use super::keep::{digest, has_run};
use super::wanted::Wanted;
use super::{Catalog, definitions, retire};
use crate::books::{Books, Opened};
use crate::forecast::{Fate, Prospect, arrival, departure};
use crate::ownership::Claim;
use crate::share::{Move, next_move};
use crate::{Need, World, adopt};

/// All that would change or be skipped, or why nothing would. Health is taken for granted.
pub fn forecast(world: &World, operator: &str) -> Result<Result<Vec<Prospect>, String>, Need> {
    let owner = &Owner::operator(operator);
    let Some(object) = world.object(&owner.key)? else {
        return Ok(Err(format!("there is no Operator {operator}")));
    };
    let Opened::Books(mut books) = Books::open(world, owner, object, Vec::new())? else {
        return Ok(Err(format!(
            "the records of the Operator {operator} are not up to date; is `davit controller` running?"
        )));
    };
    let catalog = Catalog::read(world, object)?;
    let wanted = Wanted::survey(&mut books, &catalog, true)?;
    world.require(
        wanted.winners.keys().chain(books.ledger.inventory.iter().map(|entry| &entry.key)),
        Need::Objects,
    )?;
    let (mut prospects, is_released) = (Vec::new(), adopt::is_released(object));
    for (position, edition) in wanted.editions.iter().enumerate() {
        let rendering = match &edition.rendering {
            Ok(rendering) => rendering,
            Err(verdict) if verdict.standing == Standing::Stalled && !is_released => {
                return Ok(Err(format!("version {}: {}", edition.version(), verdict.message)));
            }
            Err(verdict) => {
                let key = davit_api::catalog::version_key(operator, edition.version());
                prospects.push(Prospect { fate: Fate::Wait, key, note: verdict.message.clone() });
                continue;
            }
        };
        books.predecessors = rendering.predecessors;
        for (group, want) in
            rendering.groups.iter().flat_map(|group| group.objects.iter().map(move |want| (group, want)))
        {
            if wanted.winners.get(&want.key) != Some(&position) {
                continue;
            }
            let (claim, digest) =
                (adopt::classify(world.object(&want.key)?, owner, rendering.predecessors), digest(want));
            let (fate, note) = match (definitions::refusal(&books, want, group.adopts)?, claim) {
                (Some(refusal), _) => (Fate::Stall, refusal),
                (_, claim) if !group.adopts && adopt::is_returnable(&claim) => {
                    (Fate::HandBack, String::new())
                }
                (_, Claim::Predecessor { name, .. }) if !group.adopts => (Fate::Skip, format!("{name}'s")),
                (_, Claim::Absent) if has_run(&books, &want.key, &digest) => continue,
                (_, Claim::Shared { live, .. })
                    if !group.adopts && live.annotation(marks::ADOPTED).is_some() =>
                {
                    continue;
                }
                (_, Claim::Ours(live)) if live.annotation(marks::DIGEST) == Some(&digest) => continue,
                (_, Claim::Shared { live, holding, others }) => {
                    match next_move(owner, &digest, live, holding, &others) {
                        Move::None | Move::Tidy(_) => continue,
                        Move::Join(_) => (Fate::Share, String::new()),
                        Move::Write(_) => (Fate::Update, String::new()),
                        Move::Conflict(conflict, _) => (Fate::Stall, conflict.message().into()),
                    }
                }
                (_, claim) => arrival(&books, &want.key, &claim),
            };
            prospects.push(Prospect { fate, key: want.key.clone(), note });
        }
    }
    let policy = retire::policy(&books, &catalog);
    for exit in retire::exits(&books, &catalog, &wanted, true) {
        let prospect = departure(&books, &exit.entry, exit.goes_back, policy)?;
        prospects.extend(prospect.map(|prospect| match exit.hindrance {
            Some(note) if !is_released || prospect.fate != Fate::HandBack => {
                Prospect { fate: Fate::Keep, note, ..prospect }
            }
            _ => prospect,
        }));
    }
    Ok(Ok(prospects))
}
