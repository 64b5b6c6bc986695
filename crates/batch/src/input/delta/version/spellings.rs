//! A safety check against a log that writes the path of one file in two ways, as two writers of one table may.
//!
//! If a file is added as `a+b.parquet` and removed as `a%2Bb.parquet`, the kernel takes those for two files, and
//! the removed rows come back.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use delta_kernel::engine_data::TypedGetData;
use delta_kernel::expressions::ColumnName;
use delta_kernel::schema::{ColumnNamesAndTypes, DataType, SchemaRef, StructField, StructType};
use delta_kernel::{Engine, GetData, KernelResult, RowVisitor, Snapshot};
use itertools::Itertools;
use lastword_core::error::Result;
use object_store::path::Path as Key;

use super::kernel::{self, RESTORE, refusal};
use super::live_files::LiveFile;
use super::location::Location;

/// Of each action in a commit, only this is read.
static REMOVED_PATH: LazyLock<SchemaRef> = LazyLock::new(|| {
    let remove = StructType::new_unchecked([StructField::nullable("path", DataType::STRING)]);
    Arc::new(StructType::new_unchecked([StructField::nullable("remove", remove)]))
});

/// Fails if a file is live twice, or was removed with its path written another way, or is out of reach.
pub fn check(snapshot: &Snapshot, engine: &dyn Engine, location: &Location, files: &[LiveFile]) -> Result<()> {
    let mut removals = Removals { location, live: HashMap::new(), missed: None };
    for file in files {
        if removals.live.insert(location.key_of_file(&file.path)?, &file.path).is_some() {
            return Err(refusal(format!("its log has {} twice; {RESTORE}", file.path)));
        }
    }
    let commits = &snapshot.log_segment().listed.ascending_commit_files;
    let commits = commits.iter().map(|commit| commit.location.clone()).collect_vec();
    kernel::call(|| {
        for actions in engine.json_handler().read_json_files(&commits, Arc::clone(&REMOVED_PATH), None)? {
            removals.visit_rows_of(actions?.as_ref())?;
        }
        Ok(())
    })?;
    removals.missed.map_or(Ok(()), |path| {
        Err(refusal(format!(
            "its log removes {path}, but writes that path differently from the commit that added it; have Spark write \
             a checkpoint of it"
        )))
    })
}

struct Removals<'a> {
    location: &'a Location,
    /// How the log writes the path of each file that the kernel takes for live.
    live: HashMap<Key, &'a str>,
    /// One of those that a commit removes with its path written another way.
    missed: Option<&'a str>,
}

impl RowVisitor for Removals<'_> {
    fn selected_column_names_and_types(&self) -> (&'static [ColumnName], &'static [DataType]) {
        static COLUMNS: LazyLock<ColumnNamesAndTypes> = LazyLock::new(|| REMOVED_PATH.leaves(None));
        COLUMNS.as_ref()
    }

    fn visit<'a>(&mut self, rows: usize, getters: &[&'a dyn GetData<'a>]) -> KernelResult<()> {
        for row in 0..rows {
            let removed: Option<String> = getters[0].get_opt(row, "remove.path")?;
            let Some(removed) = removed else { continue };
            let live = self.location.key_of_file(&removed).ok().and_then(|key| self.live.get(&key).copied());
            self.missed = self.missed.or(live.filter(|live| *live != removed));
        }
        Ok(())
    }
}
