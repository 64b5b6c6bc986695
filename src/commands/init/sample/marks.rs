//! The field that marks a row as a delete.

use itertools::Itertools;
use lastword_core::model::CqlType;

use super::fields::{Field, FileSample};
use super::section::{TomlSection, inline, setting};

const FLAGS: [&str; 4] = ["deleted", "isdeleted", "delete", "deleteflag"];
const OPERATIONS: [&str; 6] = ["op", "operation", "optype", "action", "changetype", "cdcop"];
const DELETES: [&str; 4] = ["d", "del", "delete", "deleted"];

/// Proposes the delete flag's field and returns it, or returns `None` if there is none or the user has to choose.
pub fn propose<'a>(sample: &'a FileSample, section: &mut TomlSection) -> Option<&'a Field> {
    let found = sample.fields.iter().filter_map(|field| Some((field, delete_value(field)?))).collect_vec();
    let when = |field: &Field, equals: &str| inline([("field", field.path.as_str()), ("equals", equals)]);
    match &found[..] {
        [] => None,
        [(field, Some(equals))] => {
            let why = format!("{} marks the rows that are to be deleted.", field.shown());
            section.guess(&why, "delete-when", &when(field, equals));
            Some(field)
        }
        _ => {
            let answers = found.iter().map(|(field, equals)| when(field, equals.as_deref().unwrap_or("D")));
            let answers = answers.map(|value| setting("delete-when", &value)).collect_vec();
            section.decide("does a field mark deletes, and with which value?", &answers);
            None
        }
    }
}

/// `Some` for a field that may be a mark, with its value for a delete if the sample shows that.
fn delete_value(field: &Field) -> Option<Option<String>> {
    let name = field.name();
    if FLAGS.contains(&name.as_str()) {
        return Some(field.fits(&CqlType::Boolean).then(|| "true".into()));
    }
    let deletes = field.texts().filter(|text| DELETES.iter().any(|word| text.eq_ignore_ascii_case(word)));
    OPERATIONS.contains(&name.as_str()).then(|| deletes.unique_by(|text| text.to_lowercase()).exactly_one().ok())
}
