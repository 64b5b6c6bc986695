//! The state folder: `locks/`, and for each run `runs/N/` with `journal.jsonl`, `lock`, `logs/` and `work/`.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::event::FORMAT;
use super::{Event, Head, Line, Lock, RunRecord};
use crate::error::{Error, Result, cannot};

#[derive(Debug, Clone)]
pub struct Folder(PathBuf);

#[derive(Debug, Clone)]
pub struct RunFolder(PathBuf);

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The folder is its owner's alone, as logs and variables may hold anything.
    pub fn create(&self) -> Result<()> {
        for path in [self.0.join("locks"), self.0.join("runs")] {
            DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(cannot("create", &path))?;
        }
        for ignore in
            ["locks", "runs"].map(|part| self.0.join(part).join(".gitignore")).iter().filter(|path| !path.exists())
        {
            fs::write(ignore, "*\n").map_err(cannot("write", ignore))?;
        }
        Ok(())
    }

    pub fn lock(&self, kind: &str, name: &str) -> Result<Option<Lock>> {
        Lock::take(&self.lock_file(kind, name))
    }

    /// A lock that the workers of one `owner` hold together, and against all others.
    pub fn lock_for(&self, kind: &str, name: &str, owner: &str) -> Result<Option<Lock>> {
        let (path, note) = (self.lock_file(kind, name), self.lock_file(&format!("owner-of-{kind}"), name));
        let Some(_deciding) = Lock::take(&note)? else { return Ok(None) };
        if Lock::take(&path)?.is_some() {
            fs::write(&note, owner).map_err(cannot("write", &note))?;
        }
        let ours = fs::read(&note).map_err(cannot("read", &note))? == owner.as_bytes();
        if ours { Lock::by(&path, File::try_lock_shared) } else { Ok(None) }
    }

    fn lock_file(&self, kind: &str, name: &str) -> PathBuf {
        self.0.join("locks").join(format!("{kind}-{}", file_name(name)))
    }

    /// How a journal names a plan, so that a project can be moved with its state.
    pub fn relative(&self, file: &Path) -> PathBuf {
        self.0.parent().and_then(|project| file.strip_prefix(project).ok()).unwrap_or(file).into()
    }

    pub fn absolute(&self, file: &Path) -> PathBuf {
        self.0.with_file_name("").join(file)
    }

    pub fn run(&self, run: u64) -> RunFolder {
        RunFolder(self.0.join("runs").join(run.to_string()))
    }

    /// Newest first.
    pub fn runs(&self) -> Result<Vec<u64>> {
        let path = self.0.join("runs");
        let entries = match fs::read_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(cannot("read", &path))?,
        };
        Ok(entries.iter().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).sorted().rev().collect())
    }

    /// The newest run of this plan that fits.
    pub fn latest(&self, file: &Path, fits: impl Fn(&Head) -> bool) -> Result<Option<Head>> {
        let file = self.relative(file);
        let heads = self.runs()?.into_iter().map(|run| self.run(run).read_up_to(1));
        heads
            .flatten_ok()
            .map_ok(|(record, _)| record.head)
            .filter_ok(|head| head.file == file && fits(head))
            .next()
            .transpose()
    }
}

impl RunFolder {
    /// False if another sequencer has just taken this number.
    pub fn create(&self) -> Result<bool> {
        match fs::create_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            made => made.map_err(cannot("create", &self.0))?,
        }
        self.fill().map(|()| true)
    }

    /// Creates `logs/` and `work/`, which a run that was archived may lack.
    pub fn fill(&self) -> Result<()> {
        ["logs", "work"]
            .iter()
            .try_for_each(|part| fs::create_dir_all(self.0.join(part)))
            .map_err(cannot("fill", &self.0))
    }

    /// The caller must hold the run's lock.
    pub(super) fn remove(&self) -> Result<()> {
        fs::remove_dir_all(&self.0).map_err(cannot("remove", &self.0))
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal.jsonl")
    }

    pub fn log(&self, step: &str, attempt: u32) -> PathBuf {
        self.0.join("logs").join(format!("{}.{attempt}.log", file_name(step)))
    }

    /// What the entry's own hooks print.
    pub fn own_log(&self) -> PathBuf {
        self.0.join("run.log")
    }

    pub fn work(&self, step: &str, ending: &str) -> PathBuf {
        self.0.join("work").join(format!("{}.{ending}", file_name(step)))
    }

    pub fn lock(&self) -> Result<Option<Lock>> {
        Lock::take(&self.0.join("lock"))
    }

    /// The run's lock, as its workers hold it together.
    pub fn share(&self) -> Result<Option<Lock>> {
        Lock::by(&self.0.join("lock"), File::try_lock_shared)
    }

    /// A lock that belongs to one step.
    pub fn step_lock(&self, step: &str, ending: &str) -> Result<Option<Lock>> {
        Lock::take(&self.work(step, ending))
    }

    /// So that the journal can be found after a power failure.
    pub fn sync(&self) -> io::Result<()> {
        self.0.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())
    }

    /// Reads the run without taking its lock. What a killed process has left running is shown as cancelled.
    pub fn look(&self) -> Result<Option<RunRecord>> {
        let held = Lock::is_held(&self.0.join("lock"));
        let mut record = self.read_up_to(usize::MAX)?.map(|(record, _)| record);
        if let Some(record) = record.as_mut().filter(|record| !held && record.state.is_open()) {
            if record.has_workers {
                record.abandon_steps(|step| Lock::is_held(&self.work(step, "worker")));
            } else {
                record.abandon();
            }
        }
        Ok(record)
    }

    /// Adds the whole lines after the first `known` bytes, and gives the new length.
    pub(super) fn read_on(&self, record: &mut RunRecord, mut known: u64) -> Result<u64> {
        let (path, mut bytes) = (self.journal(), Vec::new());
        let mut file = BufReader::new(File::open(&path).map_err(cannot("open", &path))?);
        file.seek(SeekFrom::Start(known)).map_err(cannot("read", &path))?;
        while file.read_until(b'\n', &mut bytes).map_err(cannot("read", &path))? > 0 && bytes.ends_with(b"\n") {
            record.apply(serde_json::from_slice(&bytes).map_err(|error| cannot("read", &path)(error.into()))?);
            known += std::mem::take(&mut bytes).len() as u64;
        }
        Ok(known)
    }

    /// Also gives the length of the lines that were read. A last line that a crash has truncated does not count.
    pub(super) fn read_up_to(&self, lines: usize) -> Result<Option<(RunRecord, u64)>> {
        let path = self.journal();
        let mut file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => BufReader::new(file.map_err(cannot("open", &path))?),
        };
        let (mut record, mut length, mut bytes) = (None::<RunRecord>, 0, Vec::new());
        for number in (1..).take(lines) {
            bytes.clear();
            length += match file.read_until(b'\n', &mut bytes).map_err(cannot("read", &path))? {
                count if bytes.ends_with(b"\n") => count as u64,
                _ => break,
            };
            let damaged = |cause: &dyn std::fmt::Display| {
                Error::Io(format!("{}:{number}: {cause}; restore the file, or move its folder away", path.display()))
            };
            if number == 1
                && let Some(format) = later_format(&bytes)
            {
                let path = path.display();
                return Err(Error::NewerJournal(format!(
                    "{path} has format {format}, which only a later lastword can read"
                )));
            }
            match (serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?, &mut record) {
                (line, Some(record)) => record.apply(line),
                (Line { at, event: Event::Opened(head) }, None) => record = Some(RunRecord::new(head, at)),
                _ => return Err(damaged(&"the first line is missing")),
            }
        }
        Ok(record.map(|record| (record, length)))
    }
}

fn later_format(line: &[u8]) -> Option<u64> {
    serde_json::from_slice::<serde_json::Value>(line).ok()?["format"].as_u64().filter(|format| *format > FORMAT.into())
}

/// Readable, and different for each name even where letter case does not count.
fn file_name(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c.to_ascii_lowercase() } else { '_' };
    match name.chars().take(100).map(plain).collect::<String>() {
        same if same == name => same,
        other => format!("{other}~{:016x}", xxh3_64(name.as_bytes())),
    }
}
