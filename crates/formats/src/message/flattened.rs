//! Debezium's events once `ExtractNewRecordState` has taken their envelope off. They come as plain rows, but may
//! still be deletes.

use serde::Deserialize;
use serde_json::Value;

use lastword_core::mapping::projection::Projection;

const DELETED: &str = "__deleted";

#[derive(Deserialize)]
struct Marks {
    #[serde(rename = "__deleted")]
    deleted: Value,
}

/// `None` if the row has no mark, or the settings name it and so have the say.
pub fn is_delete(row: &str, projection: &Projection) -> Option<bool> {
    if !row.contains(DELETED) || projection.find(DELETED).is_some() {
        return None;
    }
    serde_json::from_str(row).ok().map(|Marks { deleted }| deleted == true || deleted == "true")
}
