//! One pass over one owner: ask the engine, do as it says, and ask again until it rests.

use std::sync::Arc;

use davit_api::{GroupKind, Object, Owner};
use davit_cluster::{Cache, Client, Error, Identity, Session};
use davit_engine::{Action, Decision, Renders, Rest, Verb, World, decide};

/// Passes end, so that an owner whose steps undo each other cannot keep a worker.
const MAX_ROUNDS: usize = 500;

#[derive(Default)]
pub(crate) struct Report {
    /// `None` if the pass was cut short.
    pub rest: Option<Rest>,
    pub renders: Renders,
}

/// `world` holds what the last pass left for this one.
pub(crate) async fn run(client: Client, cache: Arc<Cache>, owner: Arc<Owner>, world: World) -> Report {
    let mut session = Session::cached(&client, &cache, &owner, Identity::Own);
    session.world = World { now: session.world.now, ..world };
    let mut result = settle(&client, &mut session, &owner).await;
    if let (Err(error), None) = (&result, &session.world.trouble) {
        // With this the engine does nothing but say so in the owner's status, if even that can be done.
        session.world.trouble = Some(error.fault());
        result = settle(&client, &mut session, &owner).await;
    }
    if let Some(fault) = &session.world.trouble {
        tracing::warn!("{}: {}", title(&owner), fault.message.replace(char::is_control, " "));
        return Report::default();
    }
    session.finish();
    Report { rest: result.ok(), renders: session.world.renders }
}

async fn settle(client: &Client, session: &mut Session, owner: &Arc<Owner>) -> Result<Rest, Error> {
    getrandom::fill(&mut session.world.entropy)
        .map_err(|e| Error::Internal(format!("no random numbers: {e}")))?;
    for _ in 0..MAX_ROUNDS {
        let troubled = session.world.trouble.is_some();
        let actions = match session.ask(|world| decide(world, owner)).await? {
            Decision::Write(actions) => actions,
            Decision::Rest(rest) => return Ok(rest),
        };
        for action in actions {
            if !session.perform(&action).await? {
                break;
            }
            announce(client, session, owner, action);
        }
        if troubled {
            break;
        }
    }
    Ok(Rest { retry: true, memory: session.world.memory.clone(), ..Rest::default() })
}

fn title(owner: &Owner) -> String {
    match owner.key.namespace.as_str() {
        "" => format!("{} {}", owner.key.kind, owner.key.name),
        namespace => format!("{} {namespace}/{}", owner.key.kind, owner.key.name),
    }
}

/// Logs an action's events, and posts them without holding up the pass.
fn announce(client: &Client, session: &Session, owner: &Arc<Owner>, action: Action) {
    tracing::debug!("{}: wrote {}", title(owner), action.key);
    let stored =
        session.world.objects.get(&action.key).and_then(Option::as_deref).map(Object::resource_version);
    if matches!(&action.verb, Verb::Apply { over, .. } if over.as_deref() == stored) {
        // It changed nothing.
        return;
    }
    for event in &action.events {
        // An Event's text can come from a package, and a log line must stay one line.
        let message = event.message.replace(char::is_control, " ");
        if event.warning {
            tracing::warn!("{}: {message}", title(owner));
        } else {
            tracing::info!("{}: {message}", title(owner));
        }
    }
    let keys = match () {
        () if action.key.group_kind() == GroupKind::operator_version() && owner.is_operator() => {
            vec![&action.key]
        }
        // Whoever has edited a twin looks there.
        () if owner.is_bridged() && action.key != owner.key => vec![&owner.key, &action.key],
        () => vec![&owner.key],
    };
    let abouts: Vec<_> =
        keys.into_iter().filter_map(|key| session.world.objects.get(key).cloned().flatten()).collect();
    if !action.events.is_empty() {
        let (client, owner) = (client.clone(), owner.clone());
        tokio::spawn(async move {
            for event in &action.events {
                for about in &abouts {
                    client.post_event(&owner, about, event).await;
                }
            }
        });
    }
}
