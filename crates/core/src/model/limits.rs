//! What Cassandra asks of a primary key and of a row's size.

use super::{Cause, Cell, Cells, CqlType, Layout, Reject, value};

const LONGEST_KEY: usize = 65_535;

/// Cassandra's default `max_mutation_size`.
const LARGEST_MUTATION: usize = 16 << 20;

/// An allowance for what a mutation holds beside its values: the table's id, column names and write times.
const MUTATION_HEADER: usize = 4 << 10;

/// Each element of a non-frozen list is stored under a time UUID.
const LIST_POSITION: usize = 16;

/// Checks the key at the start of `cells`.
pub fn check_key(layout: &Layout, cells: &Cells) -> Result<(), Reject> {
    let mut lengths = cells.iter().map(|cell| cell.value().map_or(0, <[u8]>::len));
    // Each part of a composite partition key is stored between a length and an end mark.
    let framing = if layout.partition_len > 1 { 3 } else { 0 };
    let partition: usize = lengths.by_ref().take(layout.partition_len).map(|length| length + framing).sum();
    let clustering: usize = lengths.take(layout.key_len - layout.partition_len).sum();
    if let (0, Some(first)) = (partition, layout.columns.first()) {
        let message = "it is empty, and Cassandra takes no empty partition key";
        return Err(Reject::in_field(Cause::Key, &first.name, message));
    }
    match [("partition", partition), ("clustering", clustering)].into_iter().find(|(_, bytes)| *bytes > LONGEST_KEY) {
        Some((part, bytes)) => Err(Reject::new(
            Cause::Key,
            format!("the {part} key has {bytes} bytes, and Cassandra takes at most {LONGEST_KEY}; shorten it"),
        )),
        None => Ok(()),
    }
}

/// Checks that a row fits in one mutation.
pub fn check_size(layout: &Layout, cells: &Cells) -> Result<(), Reject> {
    let mut bytes = cells.as_bytes().len() + MUTATION_HEADER;
    if bytes > LARGEST_MUTATION / LIST_POSITION {
        for (column, cell) in layout.columns.iter().zip(cells.iter()) {
            if let (CqlType::List { frozen: false, .. }, Cell::Value(list)) = (&column.cql_type, cell) {
                bytes += LIST_POSITION * value::cell_count(list, &column.cql_type);
            }
        }
    }
    if bytes > LARGEST_MUTATION {
        let message = format!("the row needs about {bytes} bytes, and Cassandra writes at most 16 MiB at once");
        return Err(Reject::new(Cause::Size, format!("{message}; split its largest value over several rows")));
    }
    Ok(())
}
