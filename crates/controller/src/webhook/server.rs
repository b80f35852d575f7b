//! HTTPS for the API server's calls. Each connection has a task and deadlines of its own.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::review::Reviewer;

/// A review holds two objects, and etcd takes none over 1.5 MiB.
const MAX_BODY: usize = 4 << 20;
const MAX_HEAD: usize = 64 << 10;
/// One more ends the oldest, so clients that only hold connections open keep nobody out.
const MAX_CONNECTIONS: usize = 128;
/// For the handshake, and for a body.
const DEADLINE: Duration = Duration::from_secs(5);
/// Longer than the API server keeps a connection idle, so that none is closed under its next call.
const IDLE: Duration = Duration::from_secs(100);

pub(super) async fn run(
    listener: TcpListener,
    tls: watch::Receiver<Option<Arc<ServerConfig>>>,
    reviewer: Arc<Reviewer>,
) {
    let (mut tasks, mut open) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::debug!("webhooks: cannot accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        // Until there is a certificate, the API server is turned away at once, and admits the write.
        let Some(tls) = tls.borrow().clone() else { continue };
        while tasks.try_join_next().is_some() {}
        open.retain(|task| !task.is_finished());
        if open.len() >= MAX_CONNECTIONS {
            open.pop_front().inspect(|oldest| oldest.abort());
        }
        let reviewer = reviewer.clone();
        open.push_back(tasks.spawn(async move {
            if let Err(error) = converse(stream, tls, &reviewer).await {
                tracing::debug!("webhooks: a connection ended: {error}");
            }
        }));
    }
}

async fn converse(stream: TcpStream, tls: Arc<ServerConfig>, reviewer: &Reviewer) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let stream = timeout(DEADLINE, TlsAcceptor::from(tls).accept(stream)).await??;
    let service = service_fn(|request| async { Ok::<_, Infallible>(respond(request, reviewer).await) });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(MAX_HEAD);
    http.serve_connection(TokioIo::new(stream), service).await.map_err(std::io::Error::other)
}

async fn respond(request: Request<Incoming>, reviewer: &Reviewer) -> Response<Full<Bytes>> {
    let (status, kind, body) = match answer(request, reviewer).await {
        Ok(review) => (StatusCode::OK, "application/json", review.to_string()),
        Err(status) => (status, "text/plain", format!("{status}: this takes a POST of an AdmissionReview\n")),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

/// The path does not matter: the kind under review tells which webhook is meant.
async fn answer(request: Request<Incoming>, reviewer: &Reviewer) -> Result<Value, StatusCode> {
    if request.method() != Method::POST {
        return Err(StatusCode::METHOD_NOT_ALLOWED);
    } else if request.body().size_hint().lower() > MAX_BODY as u64 {
        return Err(StatusCode::PAYLOAD_TOO_LARGE);
    }
    let body = match timeout(DEADLINE, Limited::new(request.into_body(), MAX_BODY).collect()).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(StatusCode::PAYLOAD_TOO_LARGE),
        Ok(Err(_)) => return Err(StatusCode::BAD_REQUEST),
        Err(_) => return Err(StatusCode::REQUEST_TIMEOUT),
    };
    let review = serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    reviewer.reply(review).await.ok_or(StatusCode::BAD_REQUEST)
}
