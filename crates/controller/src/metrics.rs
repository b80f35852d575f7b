//! `/metrics`, in Prometheus' text format.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use davit_api::{Expiry, Owner};
use davit_cluster::Error;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const EXPIRATION: &str = "davit_certificate_expiration_timestamp_seconds";
const MAX_CONNECTIONS: usize = 32;
/// For a whole connection, which carries one request.
const DEADLINE: Duration = Duration::from_secs(10);

pub(crate) type Certificates = BTreeMap<Owner, Vec<Expiry>>;

/// Serves until the task is dropped. It fails only if it cannot listen.
pub(crate) async fn start(
    address: SocketAddr,
    known: watch::Receiver<Certificates>,
) -> Result<JoinSet<()>, Error> {
    let failed = |error| Error::Internal(format!("metrics cannot be served on {address}: {error}"));
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    tracing::info!("metrics are at http://{}/metrics", listener.local_addr().map_err(failed)?);
    let mut task = JoinSet::new();
    task.spawn(serve(listener, known));
    Ok(task)
}

async fn serve(listener: TcpListener, known: watch::Receiver<Certificates>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let known = known.clone();
        let service =
            service_fn(move |request| std::future::ready(Ok::<_, Infallible>(respond(&request, &known))));
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        connections.spawn(timeout(DEADLINE, connection));
    }
}

fn respond(request: &Request<Incoming>, known: &watch::Receiver<Certificates>) -> Response<Full<Bytes>> {
    let (status, body) = match request.uri().path() {
        "/metrics" => (StatusCode::OK, text(&known.borrow())),
        _ => (StatusCode::NOT_FOUND, "this serves /metrics\n".into()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4"));
    response
}

/// Every label is an object's name, so none needs escaping. `instance` is Prometheus' own.
fn text(known: &Certificates) -> String {
    let mut text = format!("# HELP {EXPIRATION} When a certificate expires.\n# TYPE {EXPIRATION} gauge\n");
    for (Owner { operator, key }, certificates) in known {
        for Expiry { name, is_ca, not_after, .. } in certificates {
            let labels =
                format!(r#"namespace="{}",operator="{operator}",owner="{}""#, key.namespace, key.name);
            text += &format!(
                "{EXPIRATION}{{{labels},secret=\"{name}\",ca=\"{is_ca}\"}} {}\n",
                not_after.as_second()
            );
        }
    }
    text
}
