//! What all the steps of one load share.

use std::sync::Arc;

use lastword_cassandra::merge::MergeRules;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::erasures::ErasedKeys;
use lastword_core::error::Result;

use super::adopt::Adoption;
use super::options::LoadOptions;
use super::staging::Staging;
use crate::pause::StreamPause;
use crate::stage::JsonLinesFile;

/// The options and output files with which a load writes one table, or the static columns of one.
pub struct LoadContext<'a> {
    pub(super) store: &'a Arc<Store>,
    pub(super) table: &'a Arc<Table>,
    pub(super) options: &'a LoadOptions,
    pub(super) staging: &'a Staging<'a>,
    pub(super) swept: Arc<JsonLinesFile>,
    /// As they were before the input was read.
    pub(super) erased: Arc<ErasedKeys>,
    pub(super) rules: MergeRules,
    pub(super) pause: Option<StreamPause>,
    pub(super) adoption: Option<Adoption<'a>>,
}

impl<'a> LoadContext<'a> {
    /// `before` is the load of the table whose static columns these may be.
    pub(super) async fn new(
        store: &'a Arc<Store>,
        staging: &'a Staging<'a>,
        options: &'a LoadOptions,
        before: Option<&Self>,
    ) -> Result<Self> {
        let table = staging.table;
        if options.snapshot.is_some() {
            store.check_scans_see_all(&table.name)?;
        }
        let erased = table.read_erasures(store).await?;
        let swept = match before.filter(|_| staging.is_of_statics()) {
            Some(of_rows) => of_rows.swept.clone(),
            None => {
                let kind = if options.dry_run { "dry-run" } else { "swept" };
                Arc::new(JsonLinesFile::new(&options.staging.rejects_dir, &table.name, kind))
            }
        };
        let plain = MergeRules { allow_old: options.allow_old, ..MergeRules::plain(table) };
        let rules = match options.snapshot.zip(staging.cut) {
            Some((snapshot, cut)) => {
                MergeRules { restate: snapshot.restate, sweep: snapshot.sweep.is_some(), ..plain.up_to(cut) }
            }
            None => plain,
        };
        let pause = StreamPause::of(store, table, options)?;
        let adoption = Adoption::of(store, table, options).await?;
        let rules = MergeRules { adopts: adoption.is_some(), ..rules };
        Ok(Self { adoption, store, table, options, staging, swept, erased, rules, pause })
    }
}
