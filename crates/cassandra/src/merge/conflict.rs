//! Why a key is a conflict, and what mends it.

use std::ops::AddAssign;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conflict {
    SameDate,
    BeforeTime,
    Lead,
    OtherWriter,
    Replaced,
    DroppedColumn,
    Swept,
    ForgottenDelete,
}

impl Conflict {
    const ALL: [Self; 8] = [
        Self::SameDate,
        Self::BeforeTime,
        Self::Lead,
        Self::OtherWriter,
        Self::Replaced,
        Self::DroppedColumn,
        Self::Swept,
        Self::ForgottenDelete,
    ];

    /// Whether the record is old, and so needs the user's word.
    pub fn is_age(self) -> bool {
        matches!(self, Self::Swept | Self::ForgottenDelete)
    }

    pub fn cause(self) -> &'static str {
        match self {
            Self::SameDate => "the table has other content of the same date, and nothing says which came later",
            Self::BeforeTime => {
                "the table has other content that is dated after the file's row, and yet before --as-of: \
                 either that time is later than the export, or the stored row is wrong"
            }
            Self::Lead => "the table has other content at a version that the stream has carried past --as-of",
            Self::OtherWriter => {
                "the record is hidden by a write or delete that no later record explains: another client's, or a \
                 delete of the same date"
            }
            Self::Replaced => "the table has other content whose version was made under an earlier contract",
            Self::DroppedColumn => {
                "the record is dated before one of its columns was dropped, so Cassandra would hide it"
            }
            Self::Swept => "the key has no row, and a later export that had every key has been loaded with --sweep",
            Self::ForgottenDelete => {
                "the table lacks the row or a value, and Cassandra may have forgotten a later delete of it \
                 (gc_grace_seconds)"
            }
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::SameDate | Self::BeforeTime => {
                "If the input is right, load it or a fresh export with `--as-of TIME --restate`. TIME is when the \
                 export began. It must lie in a later tick than the rows' dates and than any earlier TIME, which at \
                 `day` precision means a later day"
            }
            Self::Lead | Self::DroppedColumn => "Export the source again, and load that with `--as-of TIME --restate`",
            Self::OtherWriter | Self::Replaced => {
                "Stop any other writer, export the source again, and load that with `--as-of TIME --restate --sweep`"
            }
            Self::Swept | Self::ForgottenDelete => {
                "Load a fresh export with `--as-of TIME`. For a backfill of keys that the table never had, add --allow-old"
            }
        }
    }
}

/// How many keys have each doubt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ConflictCounts([u64; Conflict::ALL.len()]);

impl ConflictCounts {
    pub fn add(&mut self, conflict: Conflict, keys: u64) {
        self.0[conflict as usize] += keys;
    }

    pub fn count(&self, conflict: Conflict) -> u64 {
        self.0[conflict as usize]
    }

    /// Those that occur, with their counts.
    pub fn iter(&self) -> impl Iterator<Item = (Conflict, u64)> {
        Conflict::ALL.into_iter().zip(self.0).filter(|(_, count)| *count > 0)
    }
}

impl AddAssign for ConflictCounts {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}
