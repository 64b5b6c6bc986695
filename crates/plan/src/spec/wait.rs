//! The settings of `wait` and `until`.

use std::time::Duration;

use itertools::chain;

use super::fields::{Command, Fields, duration, positive_duration, template_of};
use crate::calendar::Moment;
use crate::error::Result;
use crate::template::Template;
use crate::yaml::{Data, Node};

#[derive(Debug, Clone)]
pub struct Wait {
    pub at: Option<Template>,
    pub files: Vec<Template>,
    /// How long the files must have been left alone.
    pub settle: Duration,
    pub probe: Option<Command>,
    pub every: Duration,
    pub timeout: Option<Duration>,
}

impl Wait {
    const PROBE_EVERY: Duration = Duration::from_secs(10);
    const SETTLE: Duration = Duration::from_secs(10);

    pub(super) fn read(node: &Node, what: &str, known: &[&str]) -> Result<Self> {
        let fields = Fields::new(node, what, known)?;
        let probe = fields.get("probe", Command::read)?;
        let every = if probe.is_some() { Self::PROBE_EVERY } else { Duration::from_secs(1) };
        let wait = Self {
            at: fields.get("at", |node| template_of::<Moment>(node, Moment::EXPECTED))?,
            files: fields.list("file", Template::read)?,
            settle: fields.get("settle", duration)?.unwrap_or(Self::SETTLE),
            probe,
            every: fields.get("every", positive_duration)?.unwrap_or(every),
            timeout: fields.get("timeout", positive_duration)?,
        };
        if wait.templates().next().is_none() {
            let needed = known.split(|key| *key == "every").next().unwrap_or(known).join("` or `");
            return Err(node.at.invalid(format_args!("{what} has nothing to wait for; give it `{needed}`")));
        }
        Ok(wait)
    }

    pub(super) fn until(node: &Node) -> Result<Self> {
        if matches!(node.data, Data::Map(_)) {
            return Self::read(node, "`until`", &["probe", "every", "timeout"]);
        }
        let probe = Some(Command::read(node)?);
        Ok(Self { at: None, files: Vec::new(), settle: Self::SETTLE, probe, every: Self::PROBE_EVERY, timeout: None })
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        chain!(&self.at, &self.files, self.probe.iter().flat_map(Command::templates))
    }
}
