//! Debezium's events once `ExtractNewRecordState` has taken their envelope off. They come as plain rows, but may
//! still be deletes, and may still lack a large value.

use serde::Deserialize;
use serde_json::Value;

use super::placeholder;
use crate::format::projection::{Projection, Slots};

const DELETED: &str = "__deleted";

#[derive(Deserialize)]
struct Marks {
    #[serde(rename = "__deleted")]
    deleted: Value,
}

/// Whether the row is marked as deleted. Settings that name the mark have the say.
pub fn is_delete(row: &str, projection: &Projection) -> bool {
    row.contains(DELETED)
        && projection.find(DELETED).is_none()
        && serde_json::from_str(row).is_ok_and(|Marks { deleted }| deleted == true || deleted == "true")
}

/// The slots that hold only the placeholder.
pub fn withheld(row: &str, slots: &Slots<'_>, projection: &Projection) -> Vec<usize> {
    let places = slots.iter().enumerate().filter(|(_, datum)| datum.as_ref().is_some_and(placeholder::is));
    places.map(|(slot, _)| slot).chain(placeholder::slots_inside(row, projection)).collect()
}
