//! Why an SSTable could not be written.

use std::io;

/// No message holds a key or a value.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the partitions of an SSTable must come in rising order of their tokens, each once")]
    PartitionOrder,
    #[error("a partition of an SSTable was given the same row twice")]
    RepeatedRow,
    #[error("a partition key is empty, which Cassandra does not allow")]
    EmptyKey,
    #[error("{what} is longer than the {limit} bytes that Cassandra allows")]
    TooLong { what: &'static str, limit: usize },
    #[error("a value has {found} bytes, and its column's type takes {expected}")]
    ValueLength { expected: usize, found: usize },
    #[error("a write time is the lowest 64-bit number, which Cassandra keeps to mean that there is none")]
    ReservedTimestamp,
    #[error("a TTL must be from 1 second to 20 years")]
    Ttl,
    #[error("an SSTable holds only times of expiry and deletion from 1970 until 2038-01-19")]
    TimeOutOfRange,
    #[error("an SSTable must hold at least one partition")]
    NoPartitions,
    /// The caller broke a rule of this crate, whatever the data was.
    #[error("the SSTable writer was misused: {0}")]
    Misuse(&'static str),
}

impl Error {
    /// The file system's error, if it was one.
    pub fn io(&self) -> Option<&io::Error> {
        match self {
            Error::Io(error) => Some(error),
            _ => None,
        }
    }

    /// Refuses `what` if its `length` is over `limit`.
    pub(crate) fn check_length(what: &'static str, length: usize, limit: usize) -> Result<(), Error> {
        if length > limit { Err(Error::TooLong { what, limit }) } else { Ok(()) }
    }
}
