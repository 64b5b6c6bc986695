//! What a process costs, as GNU time sees it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use testkit::SERVER_WARNS;

pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// Runs a program, which must succeed, and returns its cost and its standard output.
pub fn measure(program: &Path, args: &[&str], folder: &Path) -> (Cost, String) {
    let usage = folder.join("usage");
    let mut command = Command::new("time");
    command.args(["--format", "%U %S %M", "--output"]).arg(&usage).arg(program).args(args);
    command.current_dir(folder).stdin(Stdio::null());
    let started = Instant::now();
    let output = command.output().expect("GNU time is missing. To install it: sudo apt-get install time");
    let seconds = started.elapsed().as_secs_f64();
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(!log.contains(SERVER_WARNS), "{log}");
    let usage = std::fs::read_to_string(usage).unwrap();
    let numbers: Vec<f64> = usage.split_whitespace().map(|number| number.parse().unwrap()).collect();
    let [user, system, peak_kib] = numbers[..] else { panic!("GNU time printed: {usage}") };
    let cost = Cost { seconds, cpu_seconds: user + system, peak_mib: peak_kib / 1024.0 };
    (cost, String::from_utf8(output.stdout).unwrap())
}
