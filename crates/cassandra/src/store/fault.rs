//! The one place that decides, for a failed request, between trying again, rejecting and stopping.
//!
//! A record is rejected only where the reply names an error in its data. Whatever else goes wrong could hit a good
//! record too: it is tried again if it may pass by itself, and stops the writer if it cannot.

use std::fmt;

use lastword_core::error::{Code, Error};
use scylla::errors::{BadQuery, DbError, ExecutionError, PrepareError, RequestAttemptError};

use super::names::STATE_TABLE;

/// Parts of Cassandra's refusals that blame the data. Any other refusal, such as a dropped column
/// or a full disk, would hit good records too, so it never rejects one.
const DATA_FAULTS: [&str; 15] = [
    "batch too large",
    "key may not be empty",
    "key length",
    "clustering columns is too long",
    "oversized mutation",
    "request is too big",
    "can't add term",
    "cannot index value",
    "expiration date",
    "guardrail column_value_size",
    "guardrail collection_size",
    "guardrail items_per_collection",
    "guardrail sai_string_term_size",
    "guardrail sai_frozen_term_size",
    "guardrail sai_vector_term_size",
];

/// The start of Cassandra's refusal when the replicas that hold roles and permissions are down.
const CANNOT_CHECK: &str = "unable to perform auth";

/// A request that replicas have tried and failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReplicaFailure {
    pub message: String,
    /// Whether a read met more tombstones than `tombstone_failure_threshold`.
    pub too_many_tombstones: bool,
}

impl fmt::Display for ReplicaFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// What a failed request calls for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// The cluster is down or overloaded: try again. The request may have been carried out.
    Outage(String),
    /// Replicas have tried and failed, and do not say why: try again. Only a scan can do better, with a smaller page.
    Failure(ReplicaFailure),
    /// Cassandra will never take this data.
    Data(String),
    /// Trying again cannot help.
    Stop(Error),
}

impl From<ExecutionError> for Fault {
    fn from(error: ExecutionError) -> Self {
        match error {
            ExecutionError::LastAttemptError(attempt)
            | ExecutionError::PrepareError(PrepareError::AllAttemptsFailed { first_attempt: attempt }) => {
                Self::of_attempt(attempt)
            }
            ExecutionError::BadQuery(
                cause @ (BadQuery::ValuesTooLongForKey(..) | BadQuery::TooManyQueriesInBatchStatement(_)),
            ) => Self::Data(cause.to_string()),
            ExecutionError::BadQuery(cause) => Self::Stop(Error::new(Code::Internal, cause.to_string())),
            other => Self::Outage(root_cause(&other)),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Stop(error)
    }
}

impl Fault {
    fn of_attempt(error: RequestAttemptError) -> Self {
        match error {
            RequestAttemptError::DbError(code, text) => Self::of_reply(&code, text),
            RequestAttemptError::SerializationError(_) | RequestAttemptError::CqlRequestSerialization(_) => {
                Self::Stop(Error::internal(error))
            }
            // The schema is changing. A caller that prepares the statement again can succeed.
            RequestAttemptError::RepreparedIdChanged { .. } => {
                Self::Stop(Error::new(Code::CassandraUnavailable, error.to_string()))
            }
            RequestAttemptError::CqlResultParseError(cause) => Self::Stop(unreadable(root_cause(&cause))),
            other => Self::Outage(root_cause(&other)),
        }
    }

    fn of_reply(code: &DbError, text: String) -> Self {
        let text = super::redact::without_values(&text);
        let lower = text.to_lowercase();
        let (says, begins) = (|part: &str| lower.contains(part), |start: &str| lower.starts_with(start));
        let no_table = begins("unconfigured") || ((begins("table") || begins("keyspace")) && says("does not exist"));
        match code {
            // Two writers that start together both create the state table, and a request may reach a node that does not
            // know it yet.
            DbError::Invalid if no_table && says(STATE_TABLE) => Self::Outage(text),
            // Schema errors are matched first, because a column's name may contain the words of a data error.
            DbError::Invalid if no_table => Self::Stop(Error::new(
                Code::Schema,
                format!("Cassandra refuses: {text}; create it, or take the table out of the configuration"),
            )),
            DbError::Invalid if begins("undefined column") => Self::Stop(Error::new(
                Code::Schema,
                format!(
                    "Cassandra refuses: {text}; if it was dropped on purpose, take it out of `columns` and start again"
                ),
            )),
            DbError::Invalid if DATA_FAULTS.into_iter().any(says) => Self::Data(text),
            DbError::Invalid if says("disk usage") => Self::Outage(text),
            DbError::Unauthorized | DbError::AuthenticationError if begins(CANNOT_CHECK) => Self::Outage(text),
            DbError::Invalid | DbError::SyntaxError | DbError::ConfigError | DbError::AlreadyExists { .. } => {
                Self::Stop(Error::new(Code::CassandraRefuses, format!("Cassandra refuses: {text}")))
            }
            DbError::Unauthorized | DbError::AuthenticationError => Self::Stop(Error::new(
                Code::CassandraRefuses,
                format!("Cassandra refuses: {text}; grant the role that permission"),
            )),
            DbError::ProtocolError => Self::Stop(Error::internal(format_args!("Cassandra refuses: {text}"))),
            DbError::ReadFailure { .. } | DbError::WriteFailure { .. } => {
                Self::Failure(ReplicaFailure {
                    // Version 4 of the protocol has no code for the reason, so only Cassandra's text names it.
                    too_many_tombstones: text.contains("TOMBSTONES"),
                    message: format!("{text}; the replica's log has the reason"),
                })
            }
            DbError::Unavailable { required, alive, .. } => Self::Outage(format!(
                "`consistency` needs {required} replicas, and the keyspace has {alive} that are up"
            )),
            _ => Self::Outage(text),
        }
    }

    /// The error that ends the command, where the request is not tried again.
    pub fn into_error(self) -> Error {
        match self {
            Self::Outage(cause) => {
                Error::new(Code::CassandraUnavailable, format!("Cassandra is not answering: {cause}"))
            }
            Self::Failure(cause) => {
                Error::new(Code::CassandraUnavailable, format!("Cassandra fails the request: {cause}"))
            }
            Self::Data(cause) => Error::new(Code::CassandraRefuses, format!("Cassandra refuses: {cause}")),
            Self::Stop(error) => error,
        }
    }
}

/// The driver wraps its errors many times over; the last part is the one that helps.
pub(super) fn root_cause(error: &impl std::error::Error) -> String {
    let text = error.to_string();
    text.rsplit_once("rror: ").map_or(text.as_str(), |(_, last)| last).to_owned()
}

/// The error for a reply that does not have the columns or types that its query asked for.
pub(super) fn unreadable(cause: impl fmt::Display) -> Error {
    Error::new(Code::Internal, format!("cannot read Cassandra's reply: {cause}"))
}

#[cfg(test)]
mod tests {
    use lastword_core::error::Kind;

    use super::*;

    #[test]
    fn only_bad_data_is_rejected() {
        let invalid = |text: &str| Fault::of_reply(&DbError::Invalid, text.into());
        assert!(matches!(invalid("Key may not be empty"), Fault::Data(_)));
        assert!(
            matches!(invalid("Undefined column name v in table a.b"), Fault::Stop(ref error) if error.kind() == Kind::Usage)
        );
        assert!(matches!(
            invalid("Write request failed because disk usage exceeds failure threshold"),
            Fault::Outage(_)
        ));
        for code in [DbError::Overloaded, DbError::IsBootstrapping, DbError::ServerError] {
            assert!(matches!(Fault::of_reply(&code, "Key may not be empty".into()), Fault::Outage(_)));
        }
    }

    #[test]
    fn a_dropped_column_stops_whatever_its_name() {
        for name in DATA_FAULTS.into_iter().chain(["disk usage"]) {
            let fault = Fault::of_reply(&DbError::Invalid, format!("Undefined column name \"{name}\" in table a.b"));
            assert!(matches!(fault, Fault::Stop(ref error) if error.kind() == Kind::Usage), "{name}: {fault:?}");
        }
    }

    #[test]
    fn a_missing_permission_stops_but_one_that_cannot_be_looked_up_is_waited_for() {
        let refusal = |text: &str| Fault::of_reply(&DbError::Unauthorized, text.into());
        assert!(
            matches!(refusal("User u has no MODIFY permission on <table a.b>"), Fault::Stop(ref error) if error.kind() == Kind::Usage)
        );
        let unknown = "Unable to perform authorization of permissions: Cannot achieve consistency level LOCAL_QUORUM";
        assert!(matches!(refusal(unknown), Fault::Outage(_)));
    }
}
