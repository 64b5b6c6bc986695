//! The port: how many connections it has, how long they may idle or keep a reply waiting, and draining them.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::HttpService;
use hyper_util::rt::{TokioIo, TokioTimer};
use lastword_core::error::{Code, Error, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::impatient::{Impatient, Patience};
use super::timeouts::STATUS_TIME;

/// The connections allowed beyond `--max-requests`. Further clients wait to be accepted.
const SPARE_CONNECTIONS: usize = 512;
/// Longer than load balancers keep an idle connection.
const IDLE_TIME: Duration = Duration::from_secs(75);
const REPLY_TIME: Patience = Patience { pause: Duration::from_secs(10), whole: Duration::from_secs(60) };
const LARGEST_HEAD: usize = 128 << 10;
const DRAIN_TIME: Duration = STATUS_TIME;

pub async fn serve<S>(address: SocketAddr, routes: S, max_requests: usize, stop: CancellationToken) -> Result<()>
where
    S: HttpService<Incoming, ResBody = Body, Error = Infallible, Future: Send> + Clone + Send + 'static,
{
    let refused = |error| {
        Error::new(Code::Arguments, format!("cannot listen on {address}: {error}; give --listen another address"))
            .caused_by(error)
    };
    let mut listener = TcpListener::bind(address).await.map_err(refused)?;
    tracing::info!("listening on http://{}", TcpListener::local_addr(&listener).map_err(refused)?);
    let (permits, open) = (Arc::new(Semaphore::new(max_requests + SPARE_CONNECTIONS)), TaskTracker::new());
    let mut accept = async || (permits.clone().acquire_owned().await, Listener::accept(&mut listener).await.0);
    while let Some((permit, stream)) = stop.run_until_cancelled(accept()).await {
        let serving = serve_connection(stream, routes.clone(), stop.child_token());
        open.spawn(async move {
            serving.await;
            drop(permit);
        });
    }
    drop(listener);
    open.close();
    tracing::info!("stopping once the requests that have begun are answered");
    if tokio::time::timeout(DRAIN_TIME, open.wait()).await.is_err() {
        tracing::warn!("{} clients have not finished a request or taken its reply, and are disconnected", open.len());
    }
    Ok(())
}

/// Serves one connection until it closes or the server stops. Its errors only concern the client, and are ignored.
async fn serve_connection(
    stream: TcpStream,
    routes: impl HttpService<Incoming, ResBody = Body>,
    stop: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let mut settings = http1::Builder::new();
    settings.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME).max_buf_size(LARGEST_HEAD);
    // Otherwise a reply could be copied to a buffer, and so give up its permit before it is sent.
    settings.writev(true);
    let mut connection = pin!(settings.serve_connection(TokioIo::new(Impatient::new(stream, REPLY_TIME)), routes));
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
