//! The reasons for which a key is a conflict, each with its explanation and its remedy for the user.

use std::ops::AddAssign;

/// Why it is not known whether a record or the stored row is right. [`Conflict::cause`] has the full wording.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conflict {
    /// Both have the same date, and different content.
    SameDate,
    /// The stored row is newer than the file's, but old enough that the snapshot should have had it.
    BeforeTime,
    /// The stream may have raised the stored version from a date before the snapshot's cutoff.
    RaisedByStream,
    /// The stored version, or a tombstone, was not written by lastword.
    OtherWriter,
    /// The stored version was made under an earlier contract.
    Replaced,
    /// The record is dated before one of its columns was dropped.
    DroppedColumn,
    /// The record is another source's, and is dated before a delete of its whole row.
    DeletedRow,
    /// A later complete export did not have the key.
    Swept,
    /// Cassandra may have purged the tombstone of a later delete.
    ForgottenDelete,
    /// A later snapshot may have confirmed the stored row without writing it.
    MayBeConfirmed,
    /// Two live rows have the same key in a `unique` follower.
    NotUnique,
    /// A follower can have no row for the stored one.
    NotFollowed,
}

impl Conflict {
    const ALL: [Self; 12] = [
        Self::SameDate,
        Self::BeforeTime,
        Self::RaisedByStream,
        Self::OtherWriter,
        Self::Replaced,
        Self::DroppedColumn,
        Self::DeletedRow,
        Self::Swept,
        Self::ForgottenDelete,
        Self::MayBeConfirmed,
        Self::NotUnique,
        Self::NotFollowed,
    ];

    /// Whether the only objection is the record's age, which `--allow-old` overrides.
    pub fn is_age(self) -> bool {
        matches!(self, Self::Swept | Self::ForgottenDelete)
    }

    pub fn cause(self) -> &'static str {
        match self {
            Self::SameDate => "the table has other content of the same date, and nothing says which came later",
            Self::BeforeTime => {
                "the table has other content that is dated after the file's row, and yet before --as-of: \
                 either that time is later than the export, or the stored row is wrong, as when another client still \
                 writes to the table"
            }
            Self::RaisedByStream => {
                "the table has other content from a message that is dated before --as-of, but that got a version after it \
                 in order to beat an earlier message of its key"
            }
            Self::OtherWriter => {
                "the record is hidden by a write or delete that no later record explains: another client's, or a \
                 delete of the same date"
            }
            Self::Replaced => "the table has other content whose version was made under an earlier contract",
            Self::DroppedColumn => {
                "the record is dated before one of its columns was dropped, so Cassandra would hide it"
            }
            Self::DeletedRow => "the record is dated before a delete of its whole row, so Cassandra hides it",
            Self::NotUnique => {
                "several live rows have the same key in a `unique` follower, which can show only one of them"
            }
            Self::MayBeConfirmed => {
                "a later undated snapshot has left its unchanged rows unwritten, and columns or older rows have been \
                 added since, so it is not known whether the stored row is newer"
            }
            Self::NotFollowed => "a follower's settings fail on the stored row, so it has no row there",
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
                "If the input is right, load it or a fresh export with `--as-of <EXPORT_TIME> --restate`. The export \
                 time is when the export began. Rounded down to the table's `precision`, it must be later than the \
                 rows' dates and than any earlier export time; at `day` precision that means a later day. So if \
                 this export time has been used with --restate before, take a new export"
            }
            Self::RaisedByStream | Self::DroppedColumn | Self::DeletedRow | Self::MayBeConfirmed => {
                "Export the source again, and load that with `--as-of <EXPORT_TIME> --restate`"
            }
            Self::NotUnique | Self::NotFollowed => {
                "`lastword verify` with the follower's name shows them. Correct the rows or the follower"
            }
            Self::OtherWriter | Self::Replaced => {
                "Stop any other writer, export the source again, and load that with `--as-of <EXPORT_TIME> --restate \
                 --sweep`"
            }
            Self::Swept | Self::ForgottenDelete => {
                "Load a fresh export with `--as-of <EXPORT_TIME>`. For a backfill of keys that the table never had, \
                 add --allow-old"
            }
        }
    }
}

/// The number of keys for each kind of conflict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ConflictCounts([u64; Conflict::ALL.len()]);

impl ConflictCounts {
    pub fn add(&mut self, conflict: Conflict, keys: u64) {
        self.0[conflict as usize] += keys;
    }

    pub fn count(&self, conflict: Conflict) -> u64 {
        self.0[conflict as usize]
    }

    /// The kinds of conflict that have occurred, with their counts.
    pub fn iter(&self) -> impl Iterator<Item = (Conflict, u64)> {
        Conflict::ALL.into_iter().zip(self.0).filter(|(_, count)| *count > 0)
    }
}

impl AddAssign for ConflictCounts {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}
