//! Parts of error messages that several of the consumer's checks share.

use lastword_cassandra::table::data_loss::DataLoss;
use lastword_core::error::{Code, Error};
use lastword_core::model::TableName;

/// What the user should do when the topic no longer has the messages that the table lacks.
pub const RELOAD_ADVICE: &str =
    "load a fresh export with --as-of <EXPORT_TIME> and --sweep, and start the consumer once with --from <EXPORT_TIME>";

/// Prefixes an error with the name of the table that it concerns.
pub fn in_table(error: Error, name: &TableName) -> Error {
    let place = format!("table {name}");
    if error.to_string().starts_with(&format!("{place}:")) { error } else { error.within(place) }
}

/// The error for a table that was dropped or truncated, or lost a column, while the consumer ran.
pub fn data_loss_error(loss: &DataLoss) -> Error {
    let remedy = match loss {
        DataLoss::Column(_) => "Start the consumer again, and load a fresh export with --as-of <EXPORT_TIME>".into(),
        DataLoss::Dropped | DataLoss::Truncated => format!(
            "Start the consumer again, to read the topic from its start; if it has written rows since, truncate the \
             table first. If retention has removed part of the topic, {RELOAD_ADVICE}"
        ),
    };
    Error::new(Code::TableReplaced, format!("it has {loss}, and lacks what was written before. {remedy}"))
}

/// The error of a restate that is told to stop while it is still starting.
pub fn restate_not_begun() -> Error {
    Error::new(Code::Interrupted, "stopped before the restate began; run it again")
}
