//! The lines of a journal. This is a stored format: add to it, and change nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::calendar::{Night, Time};
use crate::graph::{Grids, Kind};
use crate::vars::Stored;

pub const FORMAT: u32 = 1;

/// The reason of a step that a person has counted as done.
pub const MARKED_AS_DONE: &str = "marked as done";

/// For each table of a load, its counts by name. One that the loader could not tell is `None`.
pub type LoadCounts = BTreeMap<String, BTreeMap<String, Option<u64>>>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Line {
    pub at: Time,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// Always the first.
    Opened(Head),
    /// A sequencer takes the run up again, and plans it anew.
    Resumed,
    /// Steps join the run: at its start, and when a late `for-each` has its rows.
    Planned {
        steps: Vec<Outline>,
        grids: Grids,
    },
    Waiting {
        step: String,
        reason: String,
        /// Whether it only waits for a slot or for its turn, which is too common to print. It is not stored.
        #[serde(skip)]
        queued: bool,
    },
    /// A worker has seen all that the step's `wait` awaits.
    Waited {
        step: String,
    },
    /// The run is in the hands of workers, one of which takes these steps up again.
    Taken {
        steps: Vec<String>,
    },
    Started {
        step: String,
        attempt: u32,
    },
    /// The export time of a load.
    Timed {
        step: String,
        time: String,
    },
    /// The command has ended well, and its `until` is being polled.
    Submitted {
        step: String,
        output: Stored,
    },
    /// An attempt has failed; `permanent` if another would fail in the same way.
    #[serde(rename = "faltered")]
    AttemptFailed {
        step: String,
        reason: String,
        #[serde(rename = "lasting")]
        permanent: bool,
    },
    Ended {
        step: String,
        state: State,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reason: String,
        #[serde(default, skip_serializing_if = "Stored::is_empty")]
        output: Stored,
        #[serde(default, skip_serializing_if = "Stored::is_empty")]
        shared: Stored,
        #[serde(default, skip_serializing_if = "LoadCounts::is_empty")]
        loaded: LoadCounts,
    },
    /// The deadline has passed.
    Late,
    Closed {
        state: State,
        reason: String,
    },
}

/// What a run was asked to do.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Head {
    pub format: u32,
    pub run: u64,
    /// The root plan; relative to the folder that holds the state folder, if it lies in there.
    pub file: PathBuf,
    pub config: Option<PathBuf>,
    pub entry: Option<String>,
    /// Whether `--due` has started it.
    pub due: bool,
    /// The name by which its workers know it.
    pub key: Option<String>,
    pub night: Night,
    pub vars: Stored,
    /// The names of the chosen steps, or none for all.
    pub selected: Option<Vec<String>>,
}

impl Head {
    /// False if its selection has chosen nothing.
    pub fn has_steps(&self) -> bool {
        self.selected.as_ref().is_none_or(|names| !names.is_empty())
    }
}

/// A step's place in the graph.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outline {
    pub name: String,
    pub kind: Kind,
    /// Whether it is only there to pass the order on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub relay: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Done,
    Skipped,
    Failed,
    /// A step that it needs has not ended well.
    Blocked,
    Cancelled,
    Running,
    #[default]
    Waiting,
}

impl State {
    pub const ALL: [Self; 7] =
        [Self::Done, Self::Skipped, Self::Failed, Self::Blocked, Self::Cancelled, Self::Running, Self::Waiting];

    pub fn word(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
            Self::Blocked => "blocked",
            Self::Cancelled => "cancelled",
            Self::Running => "running",
            Self::Waiting => "waiting",
        }
    }

    /// What is finished blocks nothing, and is never repeated.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Skipped)
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}
