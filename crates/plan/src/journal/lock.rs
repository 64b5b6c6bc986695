//! A lock on a file of the state folder.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::error::{Result, cannot};

const TRY_EVERY: Duration = Duration::from_millis(20);

/// Dies with the last process that holds its file.
#[derive(Debug)]
pub struct Lock(pub File);

impl Lock {
    /// Time enough for the watchdogs of a killed process to kill its steps, and so free their locks.
    pub const AFTER_A_KILL: Duration = Duration::from_secs(2);

    /// Tries until `take` gives its locks. None if they are still held after `patience`.
    pub async fn retry_for<T>(
        longest_wait: Duration,
        mut take: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let began = Instant::now();
        loop {
            match take()? {
                None if began.elapsed() < longest_wait => tokio::time::sleep(TRY_EVERY).await,
                taken => return Ok(taken),
            }
        }
    }

    /// None if another holds it.
    pub(super) fn take(path: &Path) -> Result<Option<Self>> {
        Self::by(path, File::try_lock)
    }

    pub(super) fn by(path: &Path, lock: fn(&File) -> Result<(), TryLockError>) -> Result<Option<Self>> {
        let file = File::options().append(true).create(true).open(path).map_err(cannot("open", path))?;
        match lock(&file) {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(cannot("lock", path)(error)),
        }
    }

    pub(super) fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not be enough while a watchdog that is on its way out still has the file.
        let _ = self.0.unlock();
    }
}
