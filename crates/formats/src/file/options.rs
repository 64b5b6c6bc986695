//! What all the files of a load are read by.

use std::sync::Arc;

use lastword_core::config::TableSettings;
use lastword_core::mapping::Mapping;

use super::csv::Style;

/// A table's mapping, and what its settings say of text files.
#[derive(Debug)]
pub struct FileOptions {
    pub mapping: Arc<Mapping>,
    pub csv: Style,
    /// What text files are declared to be in.
    pub(super) encoding: Option<&'static encoding_rs::Encoding>,
}

impl FileOptions {
    pub fn new(mapping: Arc<Mapping>, settings: &TableSettings) -> Arc<Self> {
        Arc::new(Self { csv: Style::new(settings, mapping.layout()), encoding: settings.batch.encoding, mapping })
    }
}
