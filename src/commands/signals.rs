//! SIGTERM, SIGINT and SIGXFSZ.

use std::sync::LazyLock;

use lastword_core::error::{Code, Error, Result};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// There is one token for the process, so that code which starts listening late still sees an earlier signal.
static STOP: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

/// From now on, neither SIGTERM nor SIGINT ends the process by itself.
pub fn stop_on_signal() -> Result<CancellationToken> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = signal(kind).map_err(cannot_listen)?;
        tokio::spawn(async move {
            if signals.recv().await.is_some() {
                STOP.cancel();
            }
        });
    }
    Ok(STOP.child_token())
}

/// From now on, a write past `ulimit -f` fails with an error, and does not end the process without a word.
pub fn survive_file_size_limit() -> Result<()> {
    signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop).map_err(cannot_listen)
}

fn cannot_listen(error: std::io::Error) -> Error {
    Error::new(Code::Internal, format!("cannot listen for signals: {error}"))
}
