//! The first signal stops the work and lets hooks clean up. The second stops the hooks too.

use std::process::{Command, Stdio};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub struct Signals {
    pub stop: CancellationToken,
    pub abort: CancellationToken,
}

impl Signals {
    pub fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).map_err(|error| Error::Io(format!("cannot listen for signals: {error}")));
        let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let signals = Self::default();
        let Self { stop, abort } = signals.clone();
        if !hangups_are_ignored() {
            let (mut hangup, stop) = (listen(SignalKind::hangup())?, stop.clone());
            // A terminal that closes may send several, one from the shell and one from the kernel. None stops a hook.
            tokio::spawn(async move {
                hangup.recv().await;
                stop.cancel();
            });
        }
        tokio::spawn(async move {
            for token in [stop, abort] {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                token.cancel();
            }
        });
        Ok(signals)
    }
}

/// Whether this process was started as by `nohup`, which a handler would undo. Safe Rust cannot ask the system for
/// that, but a child inherits it: a shell that sends itself the signal survives only if it is ignored.
fn hangups_are_ignored() -> bool {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "kill -s HUP $$"]).env_clear().stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.status().is_ok_and(|status| status.success())
}
