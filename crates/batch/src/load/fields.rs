//! The safety checks that compare an input with the table's earlier ones. A field that has disappeared would leave its
//! column's old values for ever, and a file that has lost its final line break may have lost a part of its last value.

use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::fields::{InputKind, KnownFields};
use lastword_core::error::{Error, Result};
use lastword_core::mapping::{FileEnds, MappedColumn, Mapping, NEEDS_WHOLE_ROWS};

use super::guards::refuse;
use crate::stage::ColumnPresence;

/// The fields of one input. A mapping that is not [tracking them](Mapping::tracking_presence) has shown none.
pub struct InputFields<'a> {
    pub table: &'a Table,
    pub mapping: &'a Mapping,
    pub presence: &'a ColumnPresence,
    pub kind: InputKind,
    /// Whether the load is to notice a truncated file, as it sweeps or has a row count.
    pub must_be_complete: bool,
}

impl InputFields<'_> {
    pub async fn check(&self, store: &Store) -> Result<()> {
        let Self { table, mapping, presence, kind, .. } = *self;
        if !presence.has_rows() {
            return Ok(());
        }
        if table.whole_rows() {
            let absent_field = mapping
                .mapped_columns(&table.layout)
                .find(|mapped| !presence.is_given(mapped.place))
                .map(|mapped| mapped.field);
            if let Some(field) = absent_field.or(mapping.unseen_expiry()) {
                return Err(refuse(
                    &format!("no row has the field `{field}`, and {NEEDS_WHOLE_ROWS}"),
                    "Export it, name its new field in the settings, or set absent = \"null\" if it is null in every row",
                ));
            }
        }
        let earlier = KnownFields::read(store, table).await?;
        self.check_file_ends(&earlier)?;
        let lacking = || {
            mapping
                .mapped_columns(&table.layout)
                .filter_map(|mapped| Some((mapped, presence.file_without(mapped.place, mapping.has_stray_fields())?)))
        };
        if let Some((mapped, file)) = lacking().find(|(mapped, _)| earlier.columns.contains(mapped.column)) {
            return Err(missing_field_error(file, mapped));
        }
        if let Some(field) =
            mapping.lost_delete_mark().filter(|_| earlier.delete_marks.contains(&kind) || mapping.marks_live_rows())
        {
            return Err(refuse(
                &format!(
                    "a file lacks the field `{field}`, which earlier loads or other files had, so any deletes would be stored as rows"
                ),
                "If it has a new name, give that in `delete-when`. If files may lack it, set absent = \"keep\" in the \
                 table's batch section",
            ));
        }
        // Changes often have a field for `delete-when` that a whole export lacks.
        let was_read = |(setting, field): &(&str, &str)| {
            let mut before = earlier.expression_fields.iter();
            before
                .any(|(of, its, name)| (&**its, &**name) == (*setting, *field) && (*of == kind || its != "delete-when"))
        };
        if let Some((setting, field)) = mapping.lost_expression_fields().find(was_read) {
            return Err(refuse(
                &format!("the input lacks the field `{field}`, which earlier loads had, and `{setting}` reads"),
                "If it has a new name, write that in the expression. If it is null in every row, set absent = \"null\" in the table's batch section",
            ));
        }
        lacking().for_each(|(mapped, _)| mapping.warn_unfilled(mapped));
        Ok(())
    }

    /// A file that is truncated within its last value still has the right number of rows. Some programs never write a
    /// final line break, so its absence counts only if the settings or earlier files of this kind promise one.
    fn check_file_ends(&self, earlier: &KnownFields) -> Result<()> {
        let FileEnds::Open(file) = self.mapping.notices().file_ends() else { return Ok(()) };
        let as_earlier_files = self.must_be_complete && earlier.final_line_breaks.contains(&self.kind);
        if !self.table.settings.batch.final_line_break.unwrap_or(as_earlier_files) {
            return Ok(());
        }
        Err(refuse(
            &format!(
                "{file} lacks the final line break that this table's files have, so its last value may be truncated"
            ),
            "Fetch the file again. If it is whole, add the line break, or set final-line-break = false in the table's batch section",
        ))
    }

    /// Records the fields, so that later loads are expected to have them.
    pub async fn record(&self, store: &Store) -> Result<()> {
        let Self { table, mapping, presence, kind, .. } = *self;
        if !presence.has_rows() {
            return Ok(());
        }
        let in_all = mapping
            .mapped_columns(&table.layout)
            .filter(|mapped| presence.file_without(mapped.place, mapping.has_stray_fields()).is_none());
        let columns = in_all.map(|mapped| mapped.column.to_owned()).collect();
        let delete_marks = mapping.marks_live_rows().then_some(kind).into_iter().collect();
        let expression_fields =
            mapping.seen_expression_fields().map(|(setting, field)| (kind, setting.into(), field.into())).collect();
        let has_line_breaks = mapping.notices().file_ends() == FileEnds::LineBreak;
        let final_line_breaks = has_line_breaks.then_some(kind).into_iter().collect();
        KnownFields { columns, delete_marks, expression_fields, final_line_breaks }.record(store, table).await
    }
}

fn missing_field_error(file: &str, MappedColumn { column, field, .. }: MappedColumn<'_>) -> Error {
    refuse(
        &format!(
            "{file} lacks the field `{field}`, so the column `{column}`, which earlier loads filled, would keep its \
             old values"
        ),
        &format!(
            "If the field has a new name, give that in `columns`; if it is gone for good, set columns.{column} = false. \
             If files leave out what is null, set absent = \"null\" in the table's batch section, and if they are \
             partial, absent = \"keep\""
        ),
    )
}
