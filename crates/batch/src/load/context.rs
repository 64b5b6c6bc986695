//! What all the steps of one load share.

use std::sync::Arc;

use lastword_cassandra::merge::MergeRules;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;

use super::adopt::Adoption;
use super::options::LoadOptions;
use super::staging::Staging;
use crate::pause::StreamPause;
use crate::stage::JsonLinesFile;

/// The table, options and output files of one load.
pub struct LoadContext<'a> {
    pub(super) store: &'a Arc<Store>,
    pub(super) table: &'a Arc<Table>,
    pub(super) options: &'a LoadOptions,
    pub(super) staging: Staging<'a>,
    pub(super) swept: Arc<JsonLinesFile>,
    pub(super) rules: MergeRules,
    pub(super) pause: Option<StreamPause>,
    pub(super) adoption: Option<Adoption<'a>>,
}
