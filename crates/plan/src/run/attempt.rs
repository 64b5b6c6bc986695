//! One attempt at a module's body.

use std::time::Duration;

use super::job::{Failure, Job, Limit};
use super::process::{ProcessGroup, describe};
use super::summary::{self, LoadSummary};
use crate::journal::{Event, Lock, Status};
use crate::spec::{Body, Load, Module};
use crate::vars::{Stored, restore};
use crate::yaml::read_text;

/// A shard's place in its load.
pub struct Shard {
    /// The step of the whole load.
    pub whole: String,
    pub index: usize,
    pub count: usize,
}

impl Job {
    pub async fn attempt(&mut self, module: &Module, part: Option<Shard>, limit: &Limit) -> Result<Stored, Failure> {
        let until = module.until.as_ref().filter(|_| part.is_none());
        let Status { submitted, output, .. } = self.status(&self.name);
        // A command with `until` may leave processes in the background. They inherit this lock, so that a resume
        // can wait for them if the sequencer dies.
        self.inherited_lock =
            if until.is_some() && !submitted { Some(self.await_earlier_attempt(limit).await?) } else { None };
        // After a crash, a remote job that was started is polled, and not started again.
        let (mut output, mut group) = match (submitted.then_some(output), &module.body) {
            (Some(output), _) => (output, None),
            (None, Body::Run(command)) => match self.command(command, limit).await? {
                (status, group) if status.success() => (self.output()?, Some(group)),
                (status, _) => return Err(Failure::Transient(describe(status))),
            },
            (None, Body::Load(load)) => (Stored::new(), Some(self.load(load, part, limit).await?)),
            (None, Body::None | Body::Plan(_)) => (Stored::new(), None),
        };
        if until.is_some() {
            self.context.journal.append(Event::Submitted { step: self.name.clone(), output: output.clone() })?;
            self.context.journal.sync()?;
            self.vars.extend(restore(&output));
        }
        let polled = self.until(until, limit).await;
        if let (Err(Failure::Transient(_) | Failure::Permanent(_)), Some(group)) = (&polled, &mut group) {
            group.stop().await;
        }
        output.extend(polled?);
        Ok(output)
    }

    /// Waits for the processes of an attempt that an earlier sequencer has started.
    async fn await_earlier_attempt(&self, limit: &Limit) -> Result<Lock, Failure> {
        let take = || self.context.journal.folder.step_lock(&self.name, "job");
        if take()?.is_none() {
            let reason = "for what an earlier attempt has left running".into();
            self.context.journal.append(Event::Waiting { step: self.name.clone(), reason, queued: false })?;
        }
        limit.bound(Lock::retry_for(Duration::MAX, take)).await??.ok_or(Failure::Cancelled)
    }

    async fn load(&self, load: &Load, part: Option<Shard>, limit: &Limit) -> Result<ProcessGroup, Failure> {
        let (host, shard) = (&self.context.host, part.as_ref().map(|part| (part.index, part.count)));
        let time = self
            .context
            .journal
            .exclusively(|| self.time(load, part.as_ref().map_or(&self.name, |part| &part.whole)))?;
        let mut words = vec![host.loader_program.to_string_lossy().into_owned()];
        let config =
            self.context.journal.record().head.config.as_ref().map(|config| self.context.folder.absolute(config));
        words.extend(config.filter(|_| !load.sets("config")).map(|config| format!("--config={}", config.display())));
        let summary_file = self.context.journal.folder.work(&self.name, summary::FILE);
        words.push(format!("--{}={}", Load::SUMMARY_FILE, summary_file.display()));
        words.extend(load.arguments(&self.vars, time.as_deref(), shard, &host.loader)?);

        // A load that was interrupted goes on from its checkpoint. The loader refuses that if the files have changed.
        let before = self.status(&self.name);
        let takes_resume = !load.sets("resume") && !load.sets("dry-run") && !load.sets("sstables");
        let mut resume = before.attempts > 1 && !before.permanent && takes_resume;
        loop {
            let mut words = words.clone();
            if resume {
                words.insert(1, "--resume".into());
            }
            let _ = std::fs::remove_file(&summary_file);
            let (status, group) = self.execute(&words, load.at.folder(), limit).await?;
            let reason = || match LoadSummary::read(&summary_file).ok().and_then(|summary| summary.cause()) {
                Some(cause) => format!("the loader failed ({}): {cause}", describe(status)),
                None => format!("the loader failed ({})", describe(status)),
            };
            match status.code() {
                Some(0) => return Ok(group),
                Some(3) if resume => resume = false,
                Some(2 | 3) => return Err(Failure::Permanent(reason())),
                _ => return Err(Failure::Transient(reason())),
            }
        }
    }

    /// A load's export time is read once. A later one could claim more than the files hold, and sweep rows that are
    /// alive.
    fn time(&self, load: &Load, whole: &str) -> Result<Option<String>, Failure> {
        let time = match (self.status(whole).time, &load.as_of, &load.as_of_file) {
            (_, None, None) => return Ok(None),
            (Some(time), ..) => return Ok(Some(time)),
            (None, Some(text), _) => text.render(&self.vars)?,
            (None, _, Some(text)) => {
                let file = text.render(&self.vars)?;
                let read = read_text(&text.at.folder().join(&file));
                let time =
                    read.map_err(|error| Failure::Transient(format!("cannot read the `as-of-file` {file}: {error}")))?;
                time.trim().chars().take(100).collect()
            }
        };
        load.arguments(&self.vars, Some(&time), None, &self.context.host.loader)?;
        self.context.journal.append(Event::Timed { step: whole.into(), time: time.clone() })?;
        self.context.journal.sync()?;
        Ok(Some(time))
    }

    pub(super) fn status(&self, step: &str) -> Status {
        self.context.journal.record().steps.get(step).cloned().unwrap_or_default()
    }
}
