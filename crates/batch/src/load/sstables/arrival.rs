//! Finds out whether imported files have reached the table. Cassandra's tools exit with 0 even when they skip a file.
//!
//! A sample of each file's writes is read from every replica, before the import and after it. A write that is still
//! lacking has either not arrived, or is hidden by a tombstone. To tell which, it is sent by CQL at the same version,
//! which changes nothing if it had arrived, and is read once more.

use std::ops::RangeInclusive;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_cassandra::merge::{WinningRow, differences};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::imports::{Evidence, StoredWitness};
use lastword_cassandra::write::Writer;
use lastword_cassandra::write::sstables::{FileContents, Witness};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{StoredRow, Token, now};

/// The note of a pending import keeps this many witnesses, for this many files.
const STORED_WITNESSES: usize = 16;
const STORED_FILES: usize = 32;

/// The sample of one table's files, with what the table showed of it before the import.
pub struct ImportCheck<'a> {
    store: &'a Store,
    table: &'a Table,
    files: Vec<SampledFile>,
}

struct SampledFile {
    contents: FileContents,
    /// For each witness. One that was not lacking before the import cannot prove it.
    was_lacking: Vec<bool>,
}

/// What is known after an import that has not been caught failing.
#[derive(Default)]
pub struct Arrival {
    /// The tokens of the files whose sample proves nothing. Their rows must be sent by CQL.
    pub unproved: Vec<RangeInclusive<Token>>,
    /// Whether some of the sample is hidden or outdated.
    pub has_unseen: bool,
}

impl Arrival {
    pub fn is_proved(&self, token: Token) -> bool {
        !self.unproved.iter().any(|tokens| tokens.contains(&token))
    }
}

/// What the replicas answer for one witness.
struct Answers {
    evidence: Vec<Evidence>,
    /// Whether a cell has the witness's version, and another value.
    differs: bool,
}

impl Answers {
    fn count(&self, wanted: Evidence) -> usize {
        self.evidence.iter().filter(|evidence| **evidence == wanted).count()
    }

    fn are_all(&self, wanted: Evidence) -> bool {
        self.count(wanted) == self.evidence.len()
    }
}

impl<'a> ImportCheck<'a> {
    pub async fn before_import(store: &'a Store, table: &'a Table, files: Vec<FileContents>) -> Result<Self> {
        let mut check = Self { store, table, files: Vec::new() };
        for contents in files {
            let answers = check.look(contents.witnesses.iter()).await?;
            let was_lacking = answers.iter().map(|answers| answers.are_all(Evidence::Lacking)).collect();
            check.files.push(SampledFile { contents, was_lacking });
        }
        Ok(check)
    }

    /// The witnesses by which a later program can tell whether the files have been imported.
    pub fn to_stored(&self) -> Vec<Vec<StoredWitness>> {
        let of_file = |file: &SampledFile| {
            let witnesses = file.contents.witnesses.iter().zip(&file.was_lacking);
            let telling = witnesses.filter(|(_, was_lacking)| **was_lacking).map(|(witness, _)| witness).collect_vec();
            let store =
                |it: &Witness| StoredWitness::new(&self.table.layout, it.token, &it.record.cells, it.expectation);
            spread(telling, STORED_WITNESSES).map(store).collect_vec()
        };
        let files = self.files.iter().map(of_file).filter(|witnesses| !witnesses.is_empty()).collect_vec();
        spread(files, STORED_FILES).collect()
    }

    /// Fails if a file has not arrived on some replica.
    pub async fn after_import(&self, writer: &Writer) -> Result<Arrival> {
        let mut arrival = Arrival::default();
        for SampledFile { contents: FileContents { tokens, witnesses }, was_lacking } in &self.files {
            let answers = self.look(witnesses.iter()).await?;
            if answers.iter().any(|answers| answers.differs) {
                return Err(self.failure(
                    "a row reads back with other values than were written. Load the same input \
                     without --sstables, which finds the rows that differ",
                ));
            }
            let all = || witnesses.iter().zip(&answers);
            let lacking = all().filter(|(_, answers)| answers.count(Evidence::Lacking) > 0).collect_vec();
            let are_hidden = self.check_hidden(&lacking, writer).await?;
            let proves = |(answers, was_lacking): (&Answers, &bool)| *was_lacking && answers.are_all(Evidence::Shown);
            if !are_hidden || !answers.iter().zip(was_lacking).any(proves) {
                arrival.unproved.push(tokens.clone());
            }
            arrival.has_unseen |=
                witnesses.is_empty() || !answers.iter().all(|answers| answers.are_all(Evidence::Shown));
        }
        Ok(arrival)
    }

    /// Fails if a lacking write shows once it is sent by CQL. Answers whether all are known to be hidden.
    async fn check_hidden(&self, lacking: &[(&Witness, &Answers)], writer: &Writer) -> Result<bool> {
        let whole = lacking.iter().filter(|(witness, _)| witness.is_whole).collect_vec();
        let mut are_hidden = whole.len() == lacking.len();
        // One goes ahead alone, as that is mostly enough to show an import that has failed.
        let (first, others) = whole.split_at(whole.len().min(1));
        for sent in [first, others].into_iter().filter(|sent| !sent.is_empty()) {
            writer.write(sent.iter().map(|(witness, _)| witness.record.clone()).collect()).await?;
            let afterwards = self.look(sent.iter().map(|(witness, _)| *witness)).await?;
            let mut answers = sent.iter().map(|(_, before)| before).zip(&afterwards);
            if answers.any(|(before, after)| after.count(Evidence::Shown) > before.count(Evidence::Shown)) {
                return Err(self.failure(
                    "the --import command has ended, but a replica lacks their rows. It must import the folder \
                     $LASTWORD_SSTABLES into every node that holds some of it. Fix the command, and run the load \
                     again",
                ));
            }
            are_hidden &= afterwards.iter().all(|answers| answers.count(Evidence::Shown) == 0);
        }
        Ok(are_hidden)
    }

    fn failure(&self, cause: &str) -> Error {
        Error::new(Code::NotImported, format!("the SSTables of {} are not imported: {cause}", self.table.name))
    }

    async fn look(&self, witnesses: impl Iterator<Item = &Witness>) -> Result<Vec<Answers>> {
        let reads = witnesses.map(|witness| self.look_at(witness)).collect_vec();
        stream::iter(reads).buffered(self.store.reads_in_flight()).try_collect().await
    }

    async fn look_at(&self, Witness { record, expectation, .. }: &Witness) -> Result<Answers> {
        let layout = &self.table.layout;
        let replicas = self.store.rows_on_each_replica(layout, &record.cells).await?;
        let seen = || replicas.iter().map(|rows| WinningRow::of(self.table, rows));
        let differs = |row: &StoredRow| {
            differences(layout, record, row).any(|other| row.cells[other.index].written == Some(expectation.version))
        };
        Ok(Answers {
            evidence: seen().map(|seen| expectation.evidence(seen, now())).collect(),
            differs: seen().flatten().any(|seen| differs(seen.row)),
        })
    }
}

/// At most `count` of the items, from all over the list.
fn spread<T>(items: Vec<T>, count: usize) -> impl Iterator<Item = T> {
    let step = items.len().div_ceil(count).max(1);
    items.into_iter().step_by(step)
}
