//! What the threads of one seed share: a log, the complaints so far, and whether to stop.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio_util::sync::{CancellationToken, DropGuard};

use testkit::from_now;

/// How long anything may take before it counts as hung.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Run {
    log: Mutex<File>,
    complaints: Mutex<Vec<String>>,
    over: CancellationToken,
}

impl Run {
    pub fn logging_to(path: &str) -> Self {
        let log = Mutex::new(File::create(path).unwrap_or_else(|error| panic!("{path}: {error}")));
        Self { log, complaints: Mutex::default(), over: CancellationToken::new() }
    }

    pub fn note(&self, text: impl Display) {
        writeln!(self.log.lock().unwrap(), "{} {text}", from_now(0)).unwrap();
    }

    /// Fails the seed, and ends it.
    pub fn complain(&self, text: String) {
        self.note(&text);
        self.complaints.lock().unwrap().push(text);
        self.over.cancel();
    }

    pub fn complaints(&self) -> Vec<String> {
        self.complaints.lock().unwrap().clone()
    }

    pub fn is_over(&self) -> bool {
        self.over.is_cancelled()
    }

    pub fn end_on_drop(&self) -> DropGuard {
        self.over.clone().drop_guard()
    }

    /// Waits until `condition` holds or the seed is over, and complains if that takes too long.
    pub fn wait(&self, what: impl Display, mut condition: impl FnMut() -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !self.is_over() && !condition() {
            if Instant::now() > deadline {
                self.complain(format!("gave up waiting until {what}"));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Does `work` again and again until the seed is over. A panic ends the seed.
    pub fn repeat(&self, rest: Duration, mut work: impl FnMut()) {
        let _end = self.end_on_drop();
        while !self.is_over() {
            work();
            std::thread::sleep(rest);
        }
    }
}
