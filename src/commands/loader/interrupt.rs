//! Ending a load at SIGTERM or SIGINT, wherever it stands.

use std::sync::Arc;
use std::time::Duration;

use lastword_batch::input::Inputs;
use lastword_batch::load;
use lastword_batch::load::{LoadOptions, LoadReport, interrupted};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_core::error::{Code, Error, Result};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

/// The stack size of a main thread.
const STACK_BYTES: usize = 8 << 20;
/// How long an interrupted load gets to release a stream that it has paused.
const RELEASE_TIME: Duration = Duration::from_secs(7);

pub async fn load(
    store: Arc<Store>,
    tables: Vec<Arc<Table>>,
    inputs: Inputs,
    options: LoadOptions,
    stop: &CancellationToken,
) -> (Vec<LoadReport>, Result<()>) {
    let holds_stream = tables.iter().any(|table| table.mode.holds_stream());
    let loading = move || async move { load::load(&store, &tables, &inputs, &options).await };
    let ended = if holds_stream {
        // A load that has paused the stream handles the signal itself, so that it can release the lease.
        let given_up = async {
            stop.cancelled().await;
            tokio::time::sleep(RELEASE_TIME).await;
        };
        on_own_thread(loading, given_up).await
    } else {
        until_stopped(stop, loading).await
    };
    ended.unwrap_or_else(|error| (Vec::new(), Err(error)))
}

/// Does work that a signal may interrupt at any point.
pub async fn until_stopped<T: Send + 'static, F: Future<Output = T>>(
    stop: &CancellationToken,
    work: impl FnOnce() -> F + Send + 'static,
) -> Result<T> {
    let stopped = stop.clone();
    let work = move || async move { stopped.run_until_cancelled(work()).await };
    on_own_thread(work, stop.cancelled()).await?.ok_or_else(interrupted)
}

/// Work that is sorting, or waiting for a pipe, cannot watch for signals. So it gets a thread that can be left behind.
async fn on_own_thread<T: Send + 'static, F: Future<Output = T>>(
    work: impl FnOnce() -> F + Send + 'static,
    given_up: impl Future<Output = ()>,
) -> Result<T> {
    let (runtime, (sender, receiver)) = (Handle::current(), oneshot::channel());
    let run = move || drop(sender.send(runtime.block_on(work())));
    let started = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run);
    started.map_err(|error| Error::new(Code::Internal, format!("cannot start: {error}")))?;
    tokio::select! {
        biased;
        ended = receiver => ended.map_err(|_| Error::new(Code::Internal, "the load ended early")),
        () = given_up => Err(interrupted()),
    }
}
