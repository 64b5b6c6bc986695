//! Both steps for a JSON object that says nothing beside its fields: decode it, and project it to a table.

use std::sync::Arc;

use lastword_core::mapping::{Change, Mapping, Projector, Rejected};
use lastword_core::model::Record;

use super::decoder::{JsonDecoder, Wanted};
use crate::folders::Folders;
use crate::limits::text_of;

/// Reads JSON objects, reusing its buffers from one to the next.
#[derive(Debug)]
pub struct JsonReader {
    decoder: JsonDecoder,
    projector: Projector,
}

impl JsonReader {
    pub fn new(mapping: Arc<Mapping>) -> Self {
        Self { decoder: JsonDecoder::default(), projector: Projector::new(mapping) }
    }

    /// Reads one JSON object.
    pub fn read(&mut self, value: &[u8], now: i64) -> Result<Record, Rejected> {
        self.read_in(&Folders::default(), value, now)
    }

    /// Reads one JSON object of a file that lies in these folders.
    pub(crate) fn read_in(&mut self, folders: &Folders, value: &[u8], now: i64) -> Result<Record, Rejected> {
        let mut slots = self.decoder.fields(Wanted::by(self.projector.mapping()), text_of(value)?, &[])?;
        folders.fill(&mut slots);
        self.projector.project(&slots, Change::default(), now)
    }
}
