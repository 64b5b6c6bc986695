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

/// Runs a load on its own thread, because a load that is sorting or waiting for a pipe cannot watch for signals.
pub async fn load(
    store: Arc<Store>,
    tables: Vec<Arc<Table>>,
    inputs: Inputs,
    options: LoadOptions,
    stop: &CancellationToken,
) -> (Vec<LoadReport>, Result<()>) {
    let holds_stream = tables.iter().any(|table| table.mode.holds_stream());
    let (runtime, stopped, (sender, receiver)) = (Handle::current(), stop.clone(), oneshot::channel());
    let run = move || {
        let load = load::load(&store, &tables, &inputs, &options);
        // A load that has paused the stream handles the signal itself, so that it can release the lease.
        let ended = if holds_stream {
            Some(runtime.block_on(load))
        } else {
            runtime.block_on(stopped.run_until_cancelled(load))
        };
        drop(sender.send(ended));
    };
    let failed = |error| (Vec::new(), Err(error));
    if let Err(error) = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run) {
        return failed(Error::new(Code::Internal, format!("cannot start: {error}")));
    }
    let given_up = async {
        stop.cancelled().await;
        tokio::time::sleep(if holds_stream { RELEASE_TIME } else { Duration::ZERO }).await;
    };
    tokio::select! {
        biased;
        ended = receiver => match ended {
            Ok(ended) => ended.unwrap_or_else(|| failed(interrupted())),
            Err(_) => failed(Error::new(Code::Internal, "the load ended early")),
        },
        () = given_up => failed(interrupted()),
    }
}
