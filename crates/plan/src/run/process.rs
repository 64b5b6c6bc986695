//! Runs a command in a process group that cannot outlive the sequencer.
//!
//! The group's leader is a watchdog: a shell that reads from a pipe which only the sequencer holds. If the sequencer
//! dies, however that happens, the watchdog kills the group. It also has the step's locks open, so they are free only then.

use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::io::dup;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::journal::Lock;

const WATCHDOG: &str = "trap '' HUP INT QUIT TERM; read -r _; kill -s KILL 0";

/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(5);

/// Dropping it kills the group, unless it has been released.
pub struct ProcessGroup {
    /// Is never waited for, so that the group's number cannot pass to another.
    watchdog: Child,
    /// The watchdog kills the group when this closes.
    _watchdog_pipe: PipeWriter,
    main: Child,
    /// Every process of the command inherits the other end, so this ends when they all have.
    presence: Option<OwnedFd>,
}

impl ProcessGroup {
    /// Processes are started by one thread only, so no other inherits what is meant for these.
    pub fn start<'a>(command: &mut Command, locks: impl Iterator<Item = &'a Lock>) -> io::Result<Self> {
        let (watchdog_input, watchdog_pipe) = io::pipe()?;
        let inherited = locks.map(|lock| dup(&lock.0)).collect::<Result<Vec<_>, _>>()?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_clear().stdin(watchdog_input).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = watchdog.process_group(0).spawn()?;
        drop(inherited);
        let (presence, mark) = io::pipe()?;
        let _inherited = dup(&mark)?;
        let leader = watchdog.id().and_then(|id| i32::try_from(id).ok()).ok_or(io::ErrorKind::NotFound)?;
        let main = command.stdin(Stdio::null()).process_group(leader).spawn()?;
        Ok(Self { watchdog, _watchdog_pipe: watchdog_pipe, main, presence: Some(presence.into()) })
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.main.wait().await
    }

    /// Lets what a command has left in the background live on.
    pub fn release(&mut self) {
        let _ = self.watchdog.start_kill();
    }

    /// Asks every process of the group to end, and kills those that do not.
    pub async fn stop(&mut self) {
        let group = self.watchdog.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let mut presence = self.presence.take().and_then(|end| Receiver::from_owned_fd(end).ok());
        for (signal, longest_wait) in [(Signal::TERM, GRACE), (Signal::KILL, Duration::from_secs(1))] {
            if let Some(group) = group {
                let _ = kill_process_group(group, signal);
            }
            let gone = async {
                let _ = self.main.wait().await;
                if let Some(presence) = &mut presence {
                    while presence.read(&mut [0; 256]).await.is_ok_and(|count| count > 0) {}
                }
            };
            let _ = timeout(longest_wait, gone).await;
        }
    }
}

pub fn describe(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exit {code}"),
        None => format!("killed by signal {}", status.signal().unwrap_or_default()),
    }
}
