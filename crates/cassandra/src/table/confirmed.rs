//! Lets an undated snapshot leave its unchanged rows unwritten, and still have them count as dated at its cutoff.
//!
//! Monday's export has `a` for a key, Tuesday's `b`, and Wednesday's `a` again. Wednesday's is loaded before Tuesday's,
//! and *confirms* the row instead of writing it. The row keeps Monday's write time, so Cassandra would let `b` in.
//! Therefore Wednesday's load ends by recording a mark: for these tokens, every stored cell counts as written at its
//! cutoff, or later. The merge rules and the consumer honour that mark.
//!
//! The mark holds only if nobody has written since the comparison, and nobody is still writing who does not know of it.
//! So the writers of such a table record their turns in the same document, and each change is a compare-and-set:
//!
//! | Another writer | What happens |
//! |---|---|
//! | has a turn open when the snapshot starts | The snapshot confirms nothing |
//! | opens a turn before the mark is recorded | The mark is not recorded, and the snapshot writes the rows after all |
//! | opens a turn after that | It sees the mark. A load that has planned without it stops before it writes |
//! | never ends its turn, as after a crash | A snapshot that writes every row above it closes that turn |

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use lastword_core::error::Result;
use lastword_core::model::{Channel, Part, StoredRow, Token, Version, now};
use serde::{Deserialize, Serialize};

use super::Table;
use super::adoption::WHOLE_RING;
use super::lease::new_name;
use super::marks::share_tokens;
use super::watermark::SKEW;
use crate::ring::TokenRanges;
use crate::store::{StateDocument, Store};

/// The name of the one turn that all writers share which are not loads. They never end it.
const NOT_A_LOAD: &str = "";

/// What a snapshot has confirmed about the stored rows of a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Confirmed {
    pub cut: Version,
    /// Whether the snapshot has confirmed every stored cell that is older than its cutoff. That ends once a column is
    /// added, or `--allow-old` has let older rows in.
    pub is_exact: bool,
}

impl Confirmed {
    /// Gives a row the write times that it would have if the snapshot had written it, its nulls included.
    pub fn raise(self, row: &mut StoredRow) {
        for cell in &mut row.cells {
            cell.written = cell.written.max(Some(self.cut));
        }
    }
}

/// The marks, as they apply to the columns that a table has now.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ConfirmedRanges(Vec<(RangeInclusive<Token>, Confirmed)>);

impl ConfirmedRanges {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The highest mark that any of the tokens has.
    pub fn of(&self, tokens: &RangeInclusive<Token>) -> Option<Confirmed> {
        let marks = self.0.iter().filter(|(marked, _)| share_tokens(marked, tokens));
        marks.map(|(_, confirmed)| *confirmed).max_by_key(|confirmed| (confirmed.cut, !confirmed.is_exact))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Mark {
    tokens: RangeInclusive<Token>,
    cut: Version,
    /// The mapped columns, apart from the key.
    columns: BTreeSet<String>,
    /// Whether rows from before the cutoff may have been added since.
    has_older_rows: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct OpenTurn {
    name: String,
    tokens: TokenRanges,
    /// The writer writes nothing above this.
    version: Version,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct EndedTurn {
    name: String,
    tokens: RangeInclusive<Token>,
}

/// The stored document: a table's marks, and the turns of its writers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confirmations {
    marks: Vec<Mark>,
    open: Vec<OpenTurn>,
    /// The latest of each shard.
    ended: Vec<EndedTurn>,
}

impl StateDocument for Confirmations {
    const KIND: &'static str = "confirmed";
    const FORMAT: u64 = 1;
}

fn may_have_marks(table: &Table) -> bool {
    table.mode.has_cell_versions() && table.layout.part == Part::Rows
}

/// Whether a snapshot may confirm the table's rows, so that all its writers must record their turns.
pub fn takes_turns(table: &Table) -> bool {
    may_have_marks(table) && !table.is_dated(Channel::Batch)
}

impl Confirmations {
    /// `lastword_state` must exist.
    pub(super) async fn read(store: &Store, table: &Table) -> Result<Self> {
        Self::change(store, table, |_| ()).await
    }

    /// Opens a turn for a consumer, which no snapshot can close. Returns the marks that it must honour.
    pub(crate) async fn admit_stream(store: &Store, table: &Table) -> Result<Self> {
        Self::admit(store, table, Version::MAX).await
    }

    /// Opens a turn for a writer that brings back rows of earlier loads. Returns the marks that it must honour.
    /// `oldest_allowed` is given if it may create rows although they are old.
    pub async fn admit_old_rows(store: &Store, table: &Table, oldest_allowed: Option<Version>) -> Result<Self> {
        if !may_have_marks(table) || !store.state(&table.name).exists().await? {
            return Ok(Self::default());
        }
        if let Some(oldest) = oldest_allowed {
            Self::allow_old(store, table, &WHOLE_RING, oldest).await?;
        }
        Self::admit(store, table, Version::from_micros(now() + SKEW)).await
    }

    async fn admit(store: &Store, table: &Table, version: Version) -> Result<Self> {
        if !takes_turns(table) {
            return Self::read(store, table).await;
        }
        Self::change(store, table, |stored| stored.open_for_others(version)).await
    }

    /// Records that rows as old as `oldest` may be created, which no later snapshot has confirmed.
    pub async fn allow_old(
        store: &Store,
        table: &Table,
        tokens: &RangeInclusive<Token>,
        oldest: Version,
    ) -> Result<()> {
        Self::change(store, table, |stored| stored.note_older_rows(tokens, oldest)).await.map(drop)
    }

    /// Applies `edit` atomically, and returns the document as it then stands. An edit may be applied again after a lost
    /// reply. One that changes nothing only reads.
    async fn change(store: &Store, table: &Table, edit: impl Fn(&mut Self)) -> Result<Self> {
        if !may_have_marks(table) {
            return Ok(Self::default());
        }
        let edited = |old: Option<&Self>| {
            let old = old.cloned().unwrap_or_default();
            let mut new = old.clone();
            edit(&mut new);
            Ok((new != old).then_some(new))
        };
        let (state, name) = (store.state(&table.name), table.generation.name());
        Ok(state.update::<Self>(&name, edited).await?.unwrap_or_default())
    }

    pub fn ranges(&self, table: &Table) -> ConfirmedRanges {
        let range = |mark: &Mark| {
            let has_all_columns = table.layout.data().iter().all(|column| mark.columns.contains(&column.name));
            let is_exact = has_all_columns && table.layout.statics.is_none() && !mark.has_older_rows;
            (mark.tokens.clone(), Confirmed { cut: mark.cut, is_exact })
        };
        ConfirmedRanges(self.marks.iter().map(range).collect())
    }

    /// Whether nobody may be writing these tokens.
    pub fn is_quiet(&self, tokens: &RangeInclusive<Token>) -> bool {
        !self.open.iter().any(|open| open.tokens.meets(tokens))
    }

    fn open_for_others(&mut self, version: Version) {
        let tokens = TokenRanges::of(WHOLE_RING);
        match self.open.iter_mut().find(|open| open.name == NOT_A_LOAD) {
            Some(open) => (open.tokens, open.version) = (tokens, open.version.max(version)),
            None => self.open.push(OpenTurn { name: NOT_A_LOAD.into(), tokens, version }),
        }
    }

    fn note_older_rows(&mut self, tokens: &RangeInclusive<Token>, oldest: Version) {
        for mark in &mut self.marks {
            mark.has_older_rows |= oldest < mark.cut && share_tokens(&mark.tokens, tokens);
        }
    }
}

/// The time in which one undated snapshot writes.
pub struct Turn {
    name: String,
    tokens: RangeInclusive<Token>,
    cut: Version,
    /// The document as it was before the snapshot read any row.
    before: Confirmations,
}

impl Turn {
    pub fn new(tokens: RangeInclusive<Token>, cut: Version, before: Confirmations) -> Self {
        Self { name: new_name(), tokens, cut, before }
    }

    /// Returns false, and opens no turn, if rows have been confirmed that the snapshot's plan could undo.
    pub async fn begin(&self, store: &Store, table: &Table) -> Result<bool> {
        let stored = Confirmations::change(store, table, |stored| self.open_in(stored)).await?;
        Ok(!self.is_overtaken(&stored))
    }

    /// Ends the turn with a mark, unless another writer has been there. Returns whether it has done so.
    pub async fn confirm(&self, store: &Store, table: &Table) -> Result<bool> {
        let mark = self.mark(table.layout.data().iter().map(|column| column.name.clone()).collect());
        let stored = Confirmations::change(store, table, |stored| self.confirm_in(stored, &mark)).await?;
        Ok(stored.marks.contains(&mark))
    }

    /// Ends the turn with no mark. `has_written_all` says that no cell of the tokens is older than the cutoff any more.
    /// Returns false if rows have been confirmed meanwhile that the snapshot may have undone.
    pub async fn end(&self, store: &Store, table: &Table, has_written_all: bool) -> Result<bool> {
        let stored = Confirmations::change(store, table, |stored| self.end_in(stored, has_written_all)).await?;
        Ok(!self.is_overtaken(&stored))
    }

    fn mark(&self, columns: BTreeSet<String>) -> Mark {
        Mark { tokens: self.tokens.clone(), cut: self.cut, columns, has_older_rows: false }
    }

    fn is_overtaken(&self, stored: &Confirmations) -> bool {
        let was_known = |mark: &Mark| self.before.marks.iter().any(|it| it.tokens == mark.tokens && it.cut == mark.cut);
        stored
            .marks
            .iter()
            .any(|mark| mark.cut >= self.cut && share_tokens(&mark.tokens, &self.tokens) && !was_known(mark))
    }

    fn open_in(&self, stored: &mut Confirmations) {
        if !self.is_overtaken(stored) && stored.open.iter().all(|open| open.name != self.name) {
            let tokens = TokenRanges::of(self.tokens.clone());
            stored.open.push(OpenTurn { name: self.name.clone(), tokens, version: self.cut });
        }
    }

    fn confirm_in(&self, stored: &mut Confirmations, mark: &Mark) {
        let is_writing = |open: &OpenTurn| open.name != self.name && open.tokens.meets(&self.tokens);
        let has_written =
            |ended: &EndedTurn| share_tokens(&ended.tokens, &self.tokens) && !self.before.ended.contains(ended);
        if stored.open.iter().any(is_writing) || stored.ended.iter().any(has_written) {
            return;
        }
        stored.marks.retain(|earlier| earlier.tokens != mark.tokens || earlier.cut > mark.cut);
        stored.marks.push(mark.clone());
        self.end_in(stored, false);
    }

    fn end_in(&self, stored: &mut Confirmations, has_written_all: bool) {
        if has_written_all {
            // Whatever these writers still send loses to the rows' own write times.
            for open in stored.open.iter_mut().filter(|open| open.version <= self.cut) {
                open.tokens.remove(&self.tokens);
            }
        }
        stored.open.retain(|open| open.name != self.name && !open.tokens.is_empty());
        stored.ended.retain(|ended| ended.tokens != self.tokens);
        stored.ended.push(EndedTurn { name: self.name.clone(), tokens: self.tokens.clone() });
    }
}

#[cfg(test)]
mod tests;
