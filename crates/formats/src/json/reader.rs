//! Both steps for a JSON object that says nothing beside its fields: decode it, and project it to a table.

use std::sync::Arc;

use lastword_core::mapping::{Mapped, MappedRow, MappingSet, Projector};

use super::decoder::{JsonDecoder, Wanted};
use crate::folders::Folders;
use crate::limits::text_of;

/// Reads JSON objects, reusing its buffers from one to the next.
#[derive(Debug)]
pub struct JsonReader {
    mappings: Arc<MappingSet>,
    decoder: JsonDecoder,
    /// One for each mapping.
    projectors: Vec<Projector>,
}

impl JsonReader {
    pub fn new(mappings: Arc<MappingSet>) -> Self {
        let projectors = mappings.mappings().iter().cloned().map(Projector::new).collect();
        Self { mappings, decoder: JsonDecoder::default(), projectors }
    }

    /// Reads one JSON object for the first table.
    pub fn read(&mut self, value: &[u8], now: i64) -> Mapped {
        self.read_in(&Folders::default(), value, now).swap_remove(0)
    }

    /// Reads one JSON object of a file that lies in these folders.
    pub(crate) fn read_in(&mut self, folders: &Folders, value: &[u8], now: i64) -> MappedRow {
        let wanted = Wanted { projection: self.mappings.projection(), mappings: self.mappings.mappings() };
        let mut slots = match text_of(value).and_then(|text| self.decoder.fields(wanted, text, &[])) {
            Ok(slots) => slots,
            Err(reject) => return self.mappings.reject_for_all(reject),
        };
        folders.fill(&mut slots);
        let mut row = MappedRow::new();
        for (projector, (_, own)) in self.projectors.iter_mut().zip(self.mappings.iter()) {
            row.push(projector.project_row(&slots[own], now));
        }
        row
    }
}
