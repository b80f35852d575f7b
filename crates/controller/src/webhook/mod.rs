//! The admission webhooks: a server, and the upkeep of its certificate and its registration.

mod address;
mod certificate;
mod review;
mod server;
mod upkeep;

use std::net::SocketAddr;
use std::sync::Arc;

use davit_api::Object;
use davit_cluster::{Cache, Client, Error};
use davit_engine::admission::registration;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use address::{Route, Webhook};

use review::Reviewer;

/// Serves until the tasks are dropped. It fails only if it cannot listen.
pub(crate) async fn start(
    client: &Client,
    cache: &Arc<Cache>,
    webhook: &Webhook,
    operators: &[String],
) -> Result<JoinSet<()>, Error> {
    let failed = |e| Error::Internal(format!("the webhook cannot listen on {}: {e}", webhook.listen));
    let listener = listen(client, webhook.listen, operators).await.map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    let route = webhook.route.clone().unwrap_or_else(|| Route::direct(bound));

    let (offer, tls) = watch::channel(None);
    let reviewer =
        Arc::new(Reviewer { client: client.clone(), cache: cache.clone(), operators: operators.into() });
    let mut tasks = JoinSet::new();
    tasks.spawn(server::run(listener, tls, reviewer));
    tasks.spawn(upkeep::run(client.clone(), route, operators.into(), offer));
    Ok(tasks)
}

/// Where any port will do, the registered one comes first, so that a restart has nothing to write.
async fn listen(client: &Client, address: SocketAddr, operators: &[String]) -> std::io::Result<TcpListener> {
    let [key, _] = registration::keys(operators);
    if address.port() == 0
        && let Ok(Some(live)) = client.get(&key).await
        && let Ok(Route::Url(url)) = Route::url(live["webhooks"][0].text(&["clientConfig", "url"]))
        && let Some(port) = url.port_u16()
        && let Ok(listener) = TcpListener::bind((address.ip(), port)).await
    {
        return Ok(listener);
    }
    TcpListener::bind(address).await
}
