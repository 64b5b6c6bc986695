//! The fields that `NAME=VALUE` folders give to every row of a file, as Spark and Hive partition an export.
//!
//! Each row of `out/zone=n%2Fa/part-0.csv` has the field `zone`, with the value `n/a`, unless it has its own.

use percent_encoding::percent_decode_str;

use lastword_core::mapping::projection::{Projection, Slots, fold};
use lastword_core::model::Datum;
use lastword_core::model::value::excerpt;

use crate::lakes;

/// What Hive and Spark name the folder of a null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The name and the value of a `NAME=VALUE` folder.
pub type Partition = (String, Option<String>);

/// Those of a file's folders that a mapping wants.
#[derive(Debug, Clone, Default)]
pub struct Folders {
    pub partitions: Vec<Partition>,
    /// Each slot that one fills, and which that is.
    slots: Vec<(usize, usize)>,
}

impl Folders {
    /// Of two folders of one name, the nearer to the file counts. A file of a table has none, as its log has the values.
    pub fn of(path: &str, projection: &Projection) -> Result<Self, String> {
        let mut folders = Self::default();
        if lakes::is_table_file(path) {
            return Ok(folders);
        }
        for (name, value) in path.rsplit('/').skip(1).filter_map(|folder| folder.split_once('=')) {
            let name = percent_decode_str(name).decode_utf8_lossy();
            let is_repeated = folders.partitions.iter().any(|(known, _)| fold(known) == fold(&name));
            let Some(route) = projection.find(&name).filter(|_| !is_repeated) else { continue };
            let not_text = |_| format!("the folder's value for {} is not UTF-8; rename it", excerpt(&name));
            let decoded = percent_decode_str(value).decode_utf8().map_err(not_text)?;
            let index = folders.partitions.len();
            folders.slots.extend(projection.route(route).slots.iter().map(|(slot, _)| (*slot, index)));
            folders.partitions.push((name.into_owned(), (value != NULL_PARTITION).then(|| decoded.into_owned())));
        }
        Ok(folders)
    }

    pub fn feed(&self, slot: usize) -> bool {
        self.slots.iter().any(|(fed, _)| *fed == slot)
    }

    /// Fills the slots for which a row has no field of its own.
    pub fn fill<'a>(&'a self, slots: &mut Slots<'a>) {
        for (slot, index) in &self.slots {
            let value = self.partitions[*index].1.as_deref();
            slots[*slot].get_or_insert_with(|| value.map_or(Datum::Null, |value| Datum::Text(value.into())));
        }
    }
}

/// A folder is part of a file's content, and so of a load's digest.
pub fn as_path((name, value): &Partition) -> String {
    format!("{name}={}/", value.as_deref().unwrap_or(NULL_PARTITION))
}
