//! Keeps the Secret and the two configurations as they should be, and says which certificate to serve.

use std::sync::Arc;
use std::time::Duration;

use davit_api::{GroupKind, Object, ObjectKey, Owner};
use davit_cluster::{Cache, Client, Error, Filter, Identity, Session};
use davit_engine::admission::registration;
use davit_engine::{Action, Need, Verb};
use jiff::Timestamp;
use rustls::ServerConfig;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::Route;
use super::certificate::{self, Certificate};

/// How long API servers get to learn of a new authority before its certificate replaces one that works.
const SETTLE: Duration = Duration::from_secs(3);
/// A timer stands still while the machine sleeps, and certificates do not.
const LONGEST_REST: Duration = Duration::from_secs(600);
const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

struct Upkeep {
    client: Client,
    /// One of its own, whose changes wake nothing else.
    cache: Arc<Cache>,
    route: Route,
    operators: Vec<String>,
    secret: ObjectKey,
    offer: watch::Sender<Option<Arc<ServerConfig>>>,
    served: Option<Certificate>,
    /// The one that is to take over, and since when both configurations have covered it.
    next: Option<(Certificate, Instant)>,
    /// The configurations as they were last wanted.
    wanted: [Value; 2],
    /// Whether this round has undone what someone else did.
    repaired: bool,
}

pub(super) async fn run(
    client: Client,
    route: Route,
    operators: Vec<String>,
    offer: watch::Sender<Option<Arc<ServerConfig>>>,
) {
    let (cache, mut changes) = Cache::new(client.clone());
    let secret = GroupKind::new("", "Secret").named(davit_api::NAMESPACE, &registration::name(&operators));
    let (served, next, wanted, repaired) = Default::default();
    let mut upkeep =
        Upkeep { client, cache, route, operators, secret, offer, served, next, wanted, repaired };
    let (mut delay, mut troubled, mut complaint) = (FIRST_DELAY, Instant::now(), String::new());
    loop {
        while changes.try_recv().is_ok() {}
        let result = upkeep.round().await;
        match &result {
            Ok(_) => complaint.clear(),
            // Another replica came first.
            Err(error) if error.code() == Some(409) => {}
            Err(error) if error.to_string() == complaint => {}
            Err(error) => {
                complaint = error.to_string();
                let cause = complaint.replace(char::is_control, " ");
                tracing::warn!(
                    "cannot register the webhooks, so writes may go unchecked until they are stored: {cause}"
                );
            }
        }
        // Two controllers with different addresses would otherwise take turns as fast as they can.
        if result.is_err() || upkeep.repaired {
            delay = if troubled.elapsed() > LONGEST_DELAY { FIRST_DELAY } else { delay };
            sleep(delay).await;
            (delay, troubled) = ((delay * 2).min(LONGEST_DELAY), Instant::now());
        }
        if let Ok(rest) = result {
            let _ = timeout(rest.min(LONGEST_REST), changes.recv()).await;
        }
    }
}

async fn read(session: &mut Session, key: &ObjectKey) -> Result<Option<Value>, Error> {
    let fresh = session.ask(|world| match world.direct.contains(key) {
        true => Ok(world.object(key)?.cloned()),
        false => Err(Need::Direct(key.clone())),
    });
    fresh.await
}

impl Upkeep {
    /// Says how long it can rest if nothing changes.
    async fn round(&mut self) -> Result<Duration, Error> {
        self.repaired = false;
        let owner = Arc::new(Owner { operator: String::new(), key: self.secret.clone() });
        let mut session = Session::cached(&self.client, &self.cache, &owner, Identity::Own);
        session.world.operators.clone_from(&self.operators);
        let now = session.world.now;

        // Without the right to register, not even a Secret is made.
        let keys = registration::keys(&self.operators);
        let mut live = [read(&mut session, &keys[0]).await?, read(&mut session, &keys[1]).await?];
        let stored = read(&mut session, &self.secret).await?;
        let certificate = self.certificate(stored.as_ref(), now).await?;

        let client_config = self.route.client_config(&certificate.bundle(self.served.as_ref(), now));
        let wanted = session.ask(|world| registration::configurations(world, &client_config)).await?;
        let before = std::mem::replace(&mut self.wanted, wanted.clone());
        let mut failure = None;
        for ((wanted, before), live) in wanted.iter().zip(&before).zip(&mut live) {
            if !live.as_ref().is_some_and(|live| registration::is_met(wanted, live)) {
                self.repaired |= wanted == before;
                match self.client.apply(wanted).await {
                    Ok(written) => *live = Some(written),
                    Err(error) => failure = Some(error),
                }
                tracing::debug!("webhooks: applied {}", wanted.key());
            }
        }

        let mut rest = now.duration_until(certificate.next_change(now)).unsigned_abs();
        let covers =
            |live: &Value| certificate.is_covered_by(live["webhooks"][0].text(&["clientConfig", "caBundle"]));
        if live.iter().any(Option::is_some) && live.iter().flatten().all(covers) {
            rest = self.take_up(certificate).unwrap_or(rest);
        } else {
            self.next = None;
        }
        failure.map_or(Ok(()), Err)?;

        // Only now, as a watch that is not permitted complains for ever.
        self.cache.watch(&GroupKind::crd(), Filter::Marked);
        keys.iter()
            .chain([&self.secret])
            .for_each(|key| self.cache.watch(&key.group_kind(), Filter::Changes));
        Ok(rest)
    }

    /// The stored certificate, or a new one that has been stored.
    async fn certificate(&mut self, stored: Option<&Value>, now: Timestamp) -> Result<Certificate, Error> {
        let (key, host) = (&self.secret, self.route.host());
        let due = match certificate::appraise(stored, &host, now) {
            Ok(certificate) => return Ok(certificate),
            Err(due) => due,
        };
        let unmade = |why: String| Error::Internal(format!("cannot make a certificate for {host}: {why}"));
        let data = certificate::issue(stored, self.served.as_ref(), &host, now)
            .map_err(|e| unmade(e.to_string()))?;
        let action = match stored {
            Some(live) => Action::patch(live, json!({"data": data})),
            None => {
                let metadata = json!({"namespace": key.namespace, "name": key.name});
                let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/tls", "data": data});
                Action::new(key.clone(), Verb::Create(secret))
            }
        };
        self.repaired = self.served.is_some();
        let written = self.client.perform(&action).await?.object;
        tracing::info!("made a certificate for the webhooks in {key}, as {}", due.why());
        certificate::appraise(written.as_ref(), &host, now).map_err(|due| unmade(due.why().into()))
    }

    /// Serves a certificate that is covered. If that would replace another too soon, says when to ask again.
    fn take_up(&mut self, certificate: Certificate) -> Option<Duration> {
        let next = self.next.take().filter(|(next, _)| next.is(&certificate));
        let since = next.map_or_else(Instant::now, |(_, since)| since);
        match &self.served {
            Some(served) if served.is(&certificate) => return None,
            Some(_) if since.elapsed() < SETTLE => {
                self.next = Some((certificate, since));
                return Some(SETTLE.saturating_sub(since.elapsed()));
            }
            Some(_) => tracing::info!("the webhooks now serve the new certificate"),
            None => tracing::info!("serving the webhooks {} at {}", self.secret.name, self.route),
        }
        self.offer.send_replace(Some(certificate.tls.clone()));
        self.served = Some(certificate);
        // The bundle may no longer need the authority of the last.
        Some(Duration::ZERO)
    }
}
