//! Everything that happens in a run is a line of its journal. `status`, `resume` and the live view know nothing else.

mod event;
mod folder;
mod lock;
mod prune;
mod record;

use std::cell::{Cell, Ref, RefCell};
use std::fs::File;
use std::io::Write;

use chrono::Utc;

pub use self::event::{Event, FORMAT, Head, Line, LoadCounts, MARKED_AS_DONE, Outline, State};
pub use self::folder::{Folder, RunFolder};
pub use self::lock::Lock;
pub use self::record::{Phase, RunRecord, Status};
use crate::error::{Error, Result, cannot};

/// Is called with each line that this process writes, before the line is applied to the record.
pub type Watcher = Box<dyn FnMut(&Line, &RunRecord)>;

/// The journal of a run whose lock is held, or shared.
pub struct Journal {
    pub folder: RunFolder,
    file: File,
    record: RefCell<RunRecord>,
    watcher: RefCell<Watcher>,
    /// The first write that failed. Nothing is written after it, as it may have left half a line.
    fault: RefCell<Option<Error>>,
    /// How many bytes of the file the record holds. `None` while no other process can write: in a sequencer, and in
    /// a worker that holds the file's lock.
    known: Cell<Option<u64>>,
}

impl Journal {
    pub fn start(folder: RunFolder, head: Head, watcher: Watcher) -> Result<Self> {
        let journal = Self::new(folder, RunRecord::new(head.clone(), Utc::now()), watcher)?;
        journal.append(Event::Opened(head))?;
        journal.folder.sync().map_err(cannot("write", &journal.folder.journal()))?;
        Ok(journal)
    }

    pub fn reopen(folder: RunFolder, watcher: Watcher) -> Result<Self> {
        let journal = Self::join(folder, watcher)?;
        journal.known.set(None);
        Ok(journal)
    }

    /// For one of several workers.
    pub fn join(folder: RunFolder, watcher: Watcher) -> Result<Self> {
        let found = folder.read_up_to(usize::MAX)?;
        let (record, length) = found.ok_or_else(|| Error::Io(format!("{} is gone", folder.journal().display())))?;
        let journal = Self { known: Some(length).into(), ..Self::new(folder, record, watcher)? };
        journal.catch_up()?;
        Ok(journal)
    }

    fn new(folder: RunFolder, record: RunRecord, watcher: Watcher) -> Result<Self> {
        let path = folder.journal();
        let file = File::options().append(true).create(true).open(&path).map_err(cannot("open", &path))?;
        Ok(Self {
            folder,
            file,
            record: record.into(),
            watcher: watcher.into(),
            fault: None.into(),
            known: None.into(),
        })
    }

    /// Does `work` with the record up to date, while no other worker writes.
    pub fn exclusively<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let Some(known) = self.known.take() else { return work() };
        self.write_unless_failed(File::lock)?;
        let caught_up = self.folder.read_on(&mut self.record.borrow_mut(), known);
        // Half a line, which a crash has left, is removed.
        let ready = caught_up.and_then(|length| self.write_unless_failed(|file| file.set_len(length)));
        let done = match ready {
            Ok(()) => work(),
            Err(fault) => {
                *self.fault.borrow_mut() = Some(fault.clone());
                Err(fault.into())
            }
        };
        self.known.set(Some(self.file.metadata().map_or(known, |file| file.len())));
        let _ = self.file.unlock();
        done
    }

    /// Reads the lines that other workers have added.
    pub fn catch_up(&self) -> Result<()> {
        self.exclusively(|| Ok(()))
    }

    pub fn record(&self) -> Ref<'_, RunRecord> {
        self.record.borrow()
    }

    /// The line outlives the process. To outlive a power failure it needs [`Self::sync`].
    pub fn append(&self, event: Event) -> Result<()> {
        self.exclusively(|| {
            let line = Line { at: Utc::now(), event };
            self.write_unless_failed(|mut file| file.write_all(&[serde_json::to_vec(&line)?, vec![b'\n']].concat()))?;
            self.watcher.borrow_mut()(&line, &self.record());
            self.record.borrow_mut().apply(line);
            Ok(())
        })
    }

    pub fn sync(&self) -> Result<()> {
        self.write_unless_failed(File::sync_data)
    }

    fn write_unless_failed(&self, write: impl FnOnce(&File) -> std::io::Result<()>) -> Result<()> {
        let mut fault = self.fault.borrow_mut();
        if fault.is_none() {
            *fault = write(&self.file).err().map(|error| cannot("write", &self.folder.journal())(error));
        }
        fault.clone().map_or(Ok(()), Err)
    }
}
