//! `wait` and `until`.

use std::path::Path;
use std::time::Duration;

use chrono::Utc;
use humantime::format_duration;
use tokio::time::sleep;

use super::job::{Failure, Job, Limit};
use super::process::describe;
use crate::calendar::{Moment, Time, sleep_until};
use crate::journal::Event;
use crate::spec::{Command, Wait};
use crate::template::matches;
use crate::vars::Stored;

/// What a probe exits with for "not yet": `EX_TEMPFAIL`.
const NOT_YET: i32 = 75;

impl Job {
    /// The time first, then the files, then the probe. The timeout counts from the time.
    pub async fn wait(&self, wait: &Wait, limit: &Limit) -> Result<(), Failure> {
        if let Some((time, what)) = self.moment(wait)?.filter(|(time, _)| *time > Utc::now()) {
            self.waits(what)?;
            limit.bound(sleep_until(time)).await?;
        }
        let limit = limit.within(wait.timeout, "the wait");
        let awaiting = |what: &str, failure| match failure {
            Failure::Transient(reason) => Failure::Permanent(format!("{reason}, waiting {what}")),
            other => other,
        };
        let mut journalled = None;
        while let Some(what) = self.missing(wait)? {
            if journalled.as_ref() != Some(&what) {
                self.waits(what.clone())?;
                journalled = Some(what);
            }
            if let (Err(failure), Some(what)) = (limit.bound(sleep(wait.every)).await, self.missing(wait)?) {
                return Err(awaiting(&what, failure));
            }
        }
        let Some(probe) = &wait.probe else { return Ok(()) };
        self.waits("for its probe".into())?;
        self.poll(probe, wait, &limit).await.map(drop).map_err(|failure| awaiting("for its probe", failure))
    }

    /// Looks once, and journals what it sees. The timeout counts from the first look, or from the time if that is later.
    pub async fn poll_once(&self, wait: &Wait, limit: &Limit) -> Result<(), Failure> {
        let (moment, status) = (self.moment(wait)?, self.status(&self.name));
        let what = match (moment.clone().filter(|(time, _)| *time > Utc::now()), self.missing(wait)?, &wait.probe) {
            (Some((_, what)), ..) | (_, Some(what), _) => what,
            (.., Some(probe)) if !self.ask(probe, &limit.within(wait.timeout, "the wait")).await? => {
                "for its probe".into()
            }
            _ => return Ok(self.context.journal.append(Event::Waited { step: self.name.clone() })?),
        };
        let since = status.since.unwrap_or_else(Utc::now).max(moment.map(|(time, _)| time).unwrap_or_default());
        match wait.timeout.filter(|timeout| Utc::now() >= since + *timeout) {
            Some(timeout) => Err(Failure::Permanent(format!(
                "the wait timed out after {}, waiting {what}",
                format_duration(timeout)
            ))),
            None if status.reason == what => Ok(()),
            None => self.waits(what),
        }
    }

    /// The time of `at`, and the words for waiting until then.
    fn moment(&self, wait: &Wait) -> Result<Option<(Time, String)>, Failure> {
        let Some(text) = &wait.at else { return Ok(None) };
        let night = self.context.journal.record().head.night;
        let time = text.parse::<Moment>(&self.vars, Moment::EXPECTED)?.after(night.first, night.zone);
        Ok(Some((time, format!("until {}", time.with_timezone(&night.zone).format("%F %T %Z")))))
    }

    /// The words for waiting for the first file that is not there, or may still be growing.
    fn missing(&self, wait: &Wait) -> Result<Option<String>, Failure> {
        for text in &wait.files {
            let folder = text.at.folder();
            for pattern in text.words(&self.vars)? {
                let is_named = folder.join(&pattern).exists();
                let found =
                    if is_named { vec![(&pattern).into()] } else { matches(folder, &pattern).unwrap_or_default() };
                if found.is_empty() {
                    return Ok(Some(format!("for the file {}", pattern.escape_debug())));
                }
                if found.iter().any(|path| has_changed_within(&folder.join(path), wait.settle)) {
                    return Ok(Some(format!("for the file {} to stop changing", pattern.escape_debug())));
                }
            }
        }
        Ok(None)
    }

    /// Gives what the probe puts out when it says that the job is done.
    pub async fn until(&self, until: Option<&Wait>, limit: &Limit) -> Result<Stored, Failure> {
        match until.and_then(|until| Some((until, until.probe.as_ref()?))) {
            Some((until, probe)) => self.poll(probe, until, &limit.within(until.timeout, "`until`")).await,
            None => Ok(Stored::new()),
        }
    }

    async fn poll(&self, probe: &Command, wait: &Wait, limit: &Limit) -> Result<Stored, Failure> {
        while !self.ask(probe, limit).await? {
            limit.bound(sleep(wait.every)).await?;
        }
        self.output()
    }

    async fn ask(&self, probe: &Command, limit: &Limit) -> Result<bool, Failure> {
        match self.command(probe, limit).await?.0 {
            status if status.success() || status.code() == Some(NOT_YET) => Ok(status.success()),
            status => {
                Err(Failure::Transient(format!("the probe failed ({}; {NOT_YET} means not yet)", describe(status))))
            }
        }
    }

    fn waits(&self, reason: String) -> Result<(), Failure> {
        Ok(self.context.journal.append(Event::Waiting { step: self.name.clone(), reason, queued: false })?)
    }
}

/// Whether a file, or anything in a folder, has been written lately. An empty file with no extension is a status file,
/// such as `DONE`, and counts at once.
fn has_changed_within(path: &Path, span: Duration) -> bool {
    let Ok(found) = path.metadata() else { return false };
    if found.len() == 0 && !found.is_dir() && path.extension().is_none() {
        return false;
    }
    // A file server's clock may be ahead.
    let age = found.modified().map(|time| time.elapsed().unwrap_or_else(|ahead| ahead.duration()));
    let mut inside = path.read_dir().into_iter().flatten().flatten().filter(|entry| !entry.path().is_symlink());
    age.is_ok_and(|age| age < span) || inside.any(|entry| has_changed_within(&entry.path(), span))
}
