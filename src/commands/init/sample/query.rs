//! The proposal for a query. Its types and its key are the source's own, so nothing is guessed from values.

use std::collections::HashSet;

use itertools::Itertools;
use lastword_batch::input::Inputs;
use lastword_batch::input::postgres::SourceShape;
use lastword_core::error::Result;
use lastword_core::model::{Column, ColumnKind, CqlType, Notation, TableShape};

use super::fields::FileSample;
use super::section::{TomlSection, setting, text};
use super::{Proposal, Proposer, columns, schema};

impl Proposer<'_> {
    /// Proposes the settings that mirror a query, and tries them on its first rows. This blocks.
    pub fn propose_for_query(&self, source: &SourceShape, inputs: &Inputs) -> Result<Proposal> {
        let [mut main, mut mappings] = <[TomlSection; 2]>::default();
        let names = source.columns.iter().map(|(name, _)| name.clone()).collect_vec();
        let fields = FileSample::of_csv(&names, &[vec![None; names.len()]], Notation::default());
        let shape = match &self.shape {
            Some(shape) => {
                columns::of_table(shape, &fields, None, None, &mut mappings);
                shape.clone()
            }
            None => self.table_like(source, &fields, &mut mappings),
        };

        main.note(
            "There is no `modified`: a load dates its rows by the export time, and Debezium an event by its commit.",
        );
        main.note("For Debezium's events, add these with your connector's topic.prefix:");
        let topic = format!("PREFIX.{}", source.table.as_deref().unwrap_or("SCHEMA.TABLE"));
        main.note(&format!("stream = {{ {}, format = \"debezium\" }}", setting("topic", &text(&topic))));
        if source.columns.iter().any(|(_, cql_type)| cql_type.has(&[CqlType::Duration])) {
            main.note("For the intervals, give the connector interval.handling.mode=string.");
        }
        let origin = if source.key.is_empty() {
            "The types are the source's."
        } else {
            "The types and the primary key are the source's. The key's first column is the partition key."
        };
        self.finish(vec![(main, ""), (mappings, ".columns")], &shape, origin, inputs, 0)
    }

    fn table_like(&self, source: &SourceShape, fields: &FileSample, mappings: &mut TomlSection) -> TableShape {
        if source.key.is_empty() {
            mappings.decide(
                "the query does not have the whole primary key of one table, or repeats it; fill in the PRIMARY KEY",
                &[],
            );
        }
        let others = (0..source.columns.len()).filter(|place| !source.key.contains(place));
        let (mut taken, mut columns) = (HashSet::new(), Vec::new());
        for (rank, place) in source.key.iter().copied().chain(others).enumerate() {
            let (path, cql_type) = &source.columns[place];
            let kind = match rank {
                _ if rank >= source.key.len() => ColumnKind::Regular,
                0 => ColumnKind::Partition,
                _ => ColumnKind::Clustering { descending: false },
            };
            let name = schema::unused_name(path, &mut taken);
            if !schema::is_found_by_name(fields, &name, path) {
                mappings.guess("the source names it so.", &name, &text(path));
            }
            let is_key = rank < source.key.len();
            if is_key && source.fine_times.contains(&place) {
                let question = format!(
                    "the key's {name} may have microseconds, and a timestamp keeps milliseconds. A load refuses keys \
                     that differ only below that; if they can, make the column text, or query it as a bigint"
                );
                mappings.decide(&question, &[]);
            }
            // Cassandra takes no duration in a key.
            let cql_type = if is_key && cql_type.has(&[CqlType::Duration]) { CqlType::Text } else { cql_type.clone() };
            columns.push(Column { name, cql_type, kind });
        }
        schema::new_table(self.name, columns)
    }
}
