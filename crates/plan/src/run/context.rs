//! What all parts of a run share.

use super::signals::Signals;
use crate::Host;
use crate::journal::{Folder, Journal, Lock};

pub struct RunContext {
    pub host: Host,
    pub folder: Folder,
    pub journal: Journal,
    pub signals: Signals,
    /// The locks of the run and of its entry, which are held until this is dropped.
    pub locks: Vec<Lock>,
}
