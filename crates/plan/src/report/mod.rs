//! One offline page about a run: its lineage, its timeline, and how its durations compare with earlier runs.

mod clock;
mod layout;
mod timeline;
mod trends;

use std::path::{Path, PathBuf};

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::error::{Error, Result};
use crate::journal::{Folder, RunRecord, State};
use crate::picture::Dataflow;
use crate::run::view::seconds;

const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub struct Report<'a> {
    pub plan: String,
    pub headline: Option<String>,
    /// Or why the plan cannot be read now.
    pub flow: Result<Dataflow, String>,
    pub record: Option<RunRecord>,
    /// Oldest first.
    pub earlier: Vec<RunRecord>,
    pub state: &'a Folder,
    /// Where the page will lie. Its links start there.
    pub folder: &'a Path,
}

impl Report<'_> {
    pub fn page(&self) -> Result<String> {
        let record = self.record.as_ref();
        let link = |step: &str, attempt| self.link_to(self.state.run(record?.head.run).log(step, attempt));
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment
            .add_filter("seconds", |length: f64| if length < 1.0 { format!("{length:.2}s") } else { seconds(length) });
        let context = context! {
            plan => &self.plan,
            headline => Serde(&self.headline),
            reason => record.map_or("", |record| record.reason.as_str()),
            has_ended_badly => record.is_some_and(|record| matches!(record.state, State::Failed | State::Cancelled)),
            own_log => Serde(record.and_then(|record| self.link_to(self.state.run(record.head.run).own_log()))),
            lineage => Serde(self.flow.as_ref().ok().map(|flow| layout::lay_out(flow, record))),
            fault => Serde(self.flow.as_ref().err()),
            timeline => Serde(record.map(|record| timeline::Timeline::of(record, &link))),
            trends => Serde(record.map(|record| trends::Trends::of(record, &self.earlier))),
            style => include_str!("page.css"),
            script => include_str!("page.js"),
        };
        // The name's ending turns escaping on.
        let page = environment.render_named_str("page.html", include_str!("page.html"), context);
        page.map_err(|error| Error::Io(format!("cannot make the report: {error}")))
    }

    fn link_to(&self, log: PathBuf) -> Option<String> {
        let log = Some(log).filter(|log| log.exists())?;
        let path = pathdiff::diff_paths(&log, self.folder).unwrap_or(log);
        Some(percent_encode(path.as_os_str().as_encoded_bytes(), NOT_IN_A_PATH).to_string())
    }
}
