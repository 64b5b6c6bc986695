//! Two consumers and a loader, kept running as a service manager would, and held to the exit codes of the manual.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::network::{NODES, Network, Target};
use crate::run::Run;
use crate::schedule::Seed;
use crate::workload::Workload;
use testkit::{Outcome, Process, Program, Table, Value, iso};

pub const WRITERS: usize = 3;
pub const EVERYONE: &[usize] = &[0, 1, 2];
pub const CONSUMERS: &[usize] = &[0, 1];
pub const LOADER: usize = 2;
const NAMES: [&str; WRITERS] = ["consumer-1", "consumer-2", "loader"];

const RESTART_AFTER: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Slot {
    process: Option<Process>,
    /// When it is to start, if it is not running by then.
    due: Option<Instant>,
    has_run: bool,
    /// How many writes its earlier processes have sent.
    sent_before: u64,
    /// The signal that was to end it, and how long it then stays away.
    ending: Option<(Signal, Duration)>,
}

impl Slot {
    /// Says whether there was a process to take it, other than one that has been told to end.
    fn signal(&mut self, signal: Signal) -> bool {
        let (Some(process), None) = (&mut self.process, self.ending) else { return false };
        process.is_running() && kill_process(Pid::from_raw(process.id() as i32).unwrap(), signal).is_ok()
    }
}

pub struct Writers<'a> {
    seed: Seed,
    /// A program that runs in place of the consumer.
    mutant: Option<&'a Path>,
    tables: [String; 2],
    folder: PathBuf,
    time: String,
    network: &'a Network,
    run: &'a Run,
    slots: [Mutex<Slot>; WRITERS],
    loaded: AtomicBool,
    stopping: AtomicBool,
}

impl<'a> Writers<'a> {
    /// Writes the file, and for each writer settings that name only its proxies, and its data centre.
    pub fn new(
        seed: Seed,
        mutant: Option<&'a Path>,
        table: &Table,
        workload: &Workload,
        network: &'a Network,
        run: &'a Run,
    ) -> Self {
        table.sandbox.file("late.csv", workload.file(seed.is_snapshot()));
        let folder = table.sandbox.folder().to_owned();
        let mut settings: toml::Table = std::fs::read_to_string(folder.join("lastword.toml")).unwrap().parse().unwrap();
        for (writer, name) in NAMES.iter().enumerate() {
            let proxies: Vec<_> = (0..NODES).map(|node| network.proxy(writer, node).to_string()).collect();
            settings["cassandra"]["nodes"] = proxies.into();
            settings["cassandra"]["datacenter"] = seed.datacenter_of(writer).into();
            table.sandbox.file(&format!("{name}.toml"), settings.to_string());
        }
        let (slots, loaded, stopping) = Default::default();
        Self {
            seed,
            mutant,
            tables: [table.name.clone(), crate::shelves::name(table)],
            folder,
            time: iso(workload.time),
            network,
            run,
            slots,
            loaded,
            stopping,
        }
    }

    pub fn start(&self, writer: usize, after: Duration) {
        self.slot(writer).due = Some(Instant::now() + after);
    }

    /// Whether the load has ended with exit code 0.
    pub fn has_loaded(&self) -> bool {
        self.loaded.load(SeqCst)
    }

    /// Signals a writer, to start again once it has been `away`. Says whether it was running.
    pub fn end(&self, writer: usize, signal: Signal, away: Duration) -> bool {
        let mut slot = self.slot(writer);
        let is_struck = slot.signal(signal);
        if is_struck {
            slot.ending = Some((signal, away));
        }
        is_struck
    }

    /// Says whether it was running.
    pub fn freeze(&self, writer: usize, time: Duration) -> bool {
        let mut slot = self.slot(writer);
        slot.signal(Signal::STOP) && {
            std::thread::sleep(time);
            slot.signal(Signal::CONT)
        }
    }

    /// Ends the consumers for good.
    pub fn stop(&self) {
        self.stopping.store(true, SeqCst);
        for writer in CONSUMERS {
            self.end(*writer, Signal::TERM, Duration::ZERO);
        }
        self.run.wait("the consumers have stopped", || CONSUMERS.iter().all(|one| self.slot(*one).process.is_none()));
    }

    /// Judges the writers that have ended, and starts those that are due.
    pub fn tend(&self) {
        // A frozen writer is locked.
        for (writer, mut slot) in (0..WRITERS).filter_map(|writer| Some((writer, self.slots[writer].try_lock().ok()?)))
        {
            if let Some(process) = slot.process.take_if(|process| !process.is_running()) {
                self.see_off(writer, &mut slot, &process.wait());
            }
            if !self.stopping.load(SeqCst) && slot.due.take_if(|due| *due <= Instant::now()).is_some() {
                self.run.note(format_args!("{} starts", NAMES[writer]));
                slot.process = Some(self.program(writer, slot.has_run).spawn());
                slot.has_run = true;
            }
        }
    }

    fn see_off(&self, writer: usize, slot: &mut Slot, outcome: &Outcome) {
        let name = NAMES[writer];
        self.run.note(format_args!("{name} has ended: {outcome}"));
        self.network.forget(writer);
        let sent = self.network.traffic(Target::of(&EVERYONE[writer..=writer])).sent;
        let had_written = std::mem::replace(&mut slot.sent_before, sent) < sent;
        let (signal, away) = slot.ending.take().unzip();
        let has_lease = writer == LOADER && self.seed.strategy() == "pause";
        let is_allowed = match outcome.code {
            // SIGTERM can come before the program has begun to listen for it.
            None => signal == Some(Signal::KILL) || (signal.is_some() && !had_written),
            Some(0) => writer == LOADER || signal.is_some(),
            // The lease of the killed loader has yet to expire.
            Some(3) => has_lease && outcome.stderr.contains("holds the lease"),
            // A writer that has begun waits an outage out, unless it is told to stop or loses its lease.
            Some(4) => !had_written || signal.is_some() || (has_lease && outcome.stderr.contains("the lease is lost")),
            Some(_) => false,
        };
        let has_rejected =
            serde_json::from_str(&outcome.stdout).is_ok_and(|summary: Value| summary["rejected"].as_u64() > Some(0));
        if has_rejected {
            self.run.complain(format!("{name} has rejected a valid record: {outcome}"));
        } else if !is_allowed {
            self.run.complain(format!("{name} should not have ended like this: {outcome}"));
        } else if writer == LOADER && outcome.code == Some(0) {
            self.loaded.store(true, SeqCst);
        } else {
            slot.due = Some(Instant::now() + away.unwrap_or(RESTART_AFTER));
        }
    }

    fn program(&self, writer: usize, is_retry: bool) -> Program {
        let settings = format!("{}.toml", NAMES[writer]);
        let mut args = vec!["--config", &settings, "--table", &self.tables[0], "--table", &self.tables[1], "--json"];
        if writer != LOADER {
            let sound = || Program::new("stream-consumer", &self.folder);
            return self.mutant.map_or_else(sound, |path| Program::at(path, &self.folder)).args(&args);
        }
        args.extend(["late.csv", "--rate", self.seed.load_rate()]);
        args.extend(is_retry.then_some("--resume"));
        if self.seed.is_snapshot() {
            args.extend(["--as-of", &self.time, "--sweep", "--max-deletes", "100%"]);
        }
        Program::new("batch-loader", &self.folder).args(&args)
    }

    fn slot(&self, writer: usize) -> MutexGuard<'_, Slot> {
        self.slots[writer].lock().unwrap()
    }
}

impl Drop for Writers<'_> {
    fn drop(&mut self) {
        for (name, slot) in NAMES.iter().zip(&mut self.slots) {
            if let Ok(Slot { process: Some(process), .. }) = slot.get_mut() {
                self.run.note(format_args!("{name} was still running:\n{}", process.stderr()));
            }
        }
    }
}
