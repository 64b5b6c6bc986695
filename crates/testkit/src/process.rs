//! Running a binary, and judging what it printed.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{PATIENCE, Reply, eventually, request};

/// A command line that has not started yet.
pub struct Program {
    command: Command,
    input: Option<Vec<u8>>,
    patience: Duration,
}

impl Program {
    /// One of this package's binaries, to run in `folder`.
    pub fn new(binary: &str, folder: &Path) -> Self {
        Self::at(&super::from_cargo(&format!("CARGO_BIN_EXE_{binary}")), folder)
    }

    pub fn at(path: &Path, folder: &Path) -> Self {
        let mut command = Command::new(path);
        command.current_dir(folder);
        // No test may use the keys of whoever runs it.
        Self { command, input: None, patience: PATIENCE }.without_env("AWS_")
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs as another user and group, which only root can ask for.
    pub fn user(mut self, user: u32, group: u32) -> Self {
        self.command.uid(user).gid(group);
        self
    }

    /// Leaves out the inherited variables whose names begin with `prefix`.
    pub fn without_env(mut self, prefix: &str) -> Self {
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
                self.command.env_remove(name);
            }
        }
        self
    }

    /// Feeds standard input through a pipe.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// Makes a write fail, as on a full disk, once its file has `blocks` of 512 bytes.
    pub fn file_size_limit(self, blocks: u32) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", &format!(r#"ulimit -f {blocks}; exec "$0" "$@""#)]);
        command.arg(self.command.get_program()).args(self.command.get_args());
        command.envs(self.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(self.command.get_current_dir().unwrap());
        Self { command, ..self }
    }

    /// Gives a big job more time before it counts as hung.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    pub fn spawn(mut self) -> Process {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let writer = |file: &NamedTempFile| File::create(file.path()).unwrap();
        self.command.stdout(writer(&stdout)).stderr(writer(&stderr));
        self.command.stdin(if self.input.is_some() { Stdio::piped() } else { Stdio::null() });
        let mut child = self.command.spawn().expect("the binary starts");
        if let (Some(mut pipe), Some(input)) = (child.stdin.take(), self.input) {
            // A program that refuses to start closes the pipe; its exit code tells the test.
            std::thread::spawn(move || pipe.write_all(&input));
        }
        let line = format!("{:?}", self.command);
        Process { child, line, stdout, stderr, patience: self.patience }
    }
}

/// A running binary. Dropping it is `kill -9`.
pub struct Process {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    patience: Duration,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the program to end by itself.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let deadline = Instant::now() + self.patience;
        while self.is_running() {
            assert!(Instant::now() < deadline, "{} hung:\n{}", self.line, self.stderr());
            std::thread::sleep(Duration::from_millis(5));
        }
        let outcome = Outcome {
            line: self.line.clone(),
            code: self.child.wait().unwrap().code(),
            stdout: read(&self.stdout),
            stderr: self.stderr(),
        };
        assert!(!outcome.stderr.contains("panicked at"), "{outcome}");
        outcome
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Its resident memory, unless it has ended.
    pub fn mebibytes(&self) -> Option<u64> {
        let listing = Command::new("ps").args(["-o", "rss=", "-p", &self.id().to_string()]).output().expect("ps runs");
        String::from_utf8_lossy(&listing.stdout).trim().parse().ok().map(|kibibytes: u64| kibibytes >> 10)
    }

    /// Sends SIGTERM and waits.
    #[track_caller]
    pub fn terminate(mut self) -> Outcome {
        assert!(self.is_running(), "{} ended early:\n{}", self.line, self.stderr());
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Sends SIGKILL to a program that should still be running.
    #[track_caller]
    pub fn kill(mut self) {
        assert!(self.is_running(), "{} ended early:\n{}", self.line, self.stderr());
    }

    /// `HOST:PORT` of a program started with `--listen 127.0.0.1:0`.
    pub fn address(&self) -> String {
        self.word_after("listening on http://")
    }

    /// Waits for the program to print `start`, and gives what follows up to a space.
    pub fn word_after(&self, start: &str) -> String {
        let mut word = None;
        eventually(&format!("the program prints {start:?}"), || {
            let printed = self.stderr() + &read(&self.stdout);
            word = printed
                .split_once(start)
                .and_then(|(_, rest)| Some(rest.split_once(char::is_whitespace)?.0.to_owned()));
            word.is_some()
        });
        word.unwrap()
    }

    /// The status and body of a GET.
    pub fn get(&self, path: &str) -> (u16, String) {
        let Reply { status, body, .. } = self.ask("GET", path, &[], "");
        (status, body)
    }

    pub fn ask(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        request(method, &format!("http://{}{path}", self.address()), headers, body)
    }

    /// The sum of the samples of metric `name` that carry all `labels`; `None` if there is none.
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let (status, page) = self.get("/metrics");
        assert_eq!(status, 200, "{page}");
        let samples = page.lines().filter_map(|line| line.rsplit_once(' '));
        samples
            .filter(|(series, _)| series.split('{').next() == Some(name))
            .filter(|(series, _)| labels.iter().all(|(k, v)| series.contains(&format!("{k}={v:?}"))))
            .map(|(_, value)| value.parse::<f64>().expect("a number"))
            .reduce(|sum, value| sum + value)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
        if std::thread::panicking() {
            eprintln!("--- log of {}\n{}", self.line, self.stderr());
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned()
}

/// A finished run. The checks return it, so that they chain.
pub struct Outcome {
    line: String,
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit code {code} from {self}");
        self
    }

    /// Standard error holds each of `words`.
    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stderr.contains(word), "expected {word:?} on stderr of {self}");
        }
        self
    }

    /// Standard output holds each of `words`.
    #[track_caller]
    pub fn prints(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stdout.contains(word), "expected {word:?} on stdout of {self}");
        }
        self
    }

    /// Standard output, which must be exactly one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected one JSON value ({error}) from {self}"),
        }
    }

    /// The printed object has the `expected` entries.
    #[track_caller]
    pub fn reports(self, expected: Value) -> Self {
        let summary = self.json();
        for (name, count) in expected.as_object().expect("an object of counts") {
            assert!(summary.get(name) == Some(count), "expected {name} = {count} from {self}");
        }
        self
    }

    /// The writer's summary has the `expected` entries, and its outcomes add up to `read`.
    #[track_caller]
    pub fn counts(self, expected: Value) -> Self {
        let summary = self.json();
        let outcomes =
            "written deleted unchanged stale repaired conflict superseded skipped rejected filtered orphan erased";
        let sum: u64 = outcomes.split(' ').filter_map(|name| summary[name].as_u64()).sum();
        assert!(summary["read"] == sum, "the outcomes do not add up in {self}");
        self.reports(expected)
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { line, code, stdout, stderr } = self;
        write!(f, "{line}\nexit code: {code:?}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
