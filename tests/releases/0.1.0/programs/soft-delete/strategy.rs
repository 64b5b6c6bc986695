//! `soft-delete`: like `timestamp`, but a deleted row keeps its last content and is only flagged.
//!
//! Every write carries its version as the write time, so replay and reordering change nothing that
//! a reader sees. The table needs `version bigint` and `deleted boolean`.

use lastword::strategy::{Content, Needs, Reply, Stamp, Statement, Step, StoredRow, Strategy, Winner, Write};

pub struct SoftDelete;

impl Strategy for SoftDelete {
    fn name(&self) -> &'static str {
        "soft-delete"
    }

    fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        needs.dates = true;
        needs.whole_rows = true;
        needs.commutes = true;
        needs.version_columns = true;
        needs
    }

    fn step(&self, write: &Write, _last: Option<Reply>) -> Step {
        let content = if write.removes { Content::Untouched } else { Content::Record };
        let mut statement = Statement::new(content, Stamp::At(write.version));
        statement.version = Some(write.version);
        statement.deleted = Some(write.removes);
        Step::Send(vec![statement])
    }

    fn winner(&self, rows: &[StoredRow]) -> Option<Winner> {
        rows.first().map(|row| Winner::new(0, row.version, row.deleted == Some(false)))
    }
}
