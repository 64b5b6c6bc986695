//! Runs the examples of a page of the manual.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};

use itertools::Itertools;

use super::{Program, Sandbox, from_cargo, root};

/// Parts the outputs of a page's commands, which share one shell.
const END: &str = "<end of command>\n";

/// Each fenced block of a page, with its language.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// The commands of a `console` block, each with the output shown below it.
fn transcript(block: &str) -> Vec<(String, String)> {
    let mut commands: Vec<(String, String)> = Vec::new();
    for line in block.split_inclusive('\n') {
        if let Some(command) = line.strip_prefix("$ ") {
            commands.push((command.into(), String::new()));
            continue;
        }
        let (command, output) = commands.last_mut().expect("a block starts with a command");
        let continues = command.ends_with("\\\n") || (command.contains("<<EOF") && !command.ends_with("\nEOF\n"));
        if continues { command } else { output }.push_str(line);
    }
    commands
}

/// The command that saves a block whose first line is a comment with a file's name.
fn saving(block: &str) -> Option<(String, String)> {
    let (first, rest) = block.split_once('\n')?;
    let name = first.strip_prefix("# ").or(first.strip_prefix("-- ")).filter(|name| !name.contains(' '))?;
    Some((format!("mkdir -p \"$(dirname {name})\"; cat > {name} <<'EOF'\n{first}\n{rest}EOF\n"), String::new()))
}

/// Whether a line is as shown, where `...` stands for any text.
fn fits(shown: &str, line: &str) -> bool {
    glob::Pattern::new(&shown.split("...").map(glob::Pattern::escape).join("*")).unwrap().matches(line)
}

/// One command of a page that has been run.
pub struct Step {
    /// The output below it on the page.
    pub shown: String,
    pub printed: String,
}

/// Runs a page in `folder`. Each command must print the lines that the page shows.
pub fn follow(page: &str, folder: &Path) {
    for step in run(page, folder) {
        assert_shown(&step.shown, &step.printed);
    }
}

/// Saves a page's files and runs its commands in `folder`. All must succeed.
pub fn run(page: &str, folder: &Path) -> Vec<Step> {
    let commands = blocks(page).flat_map(|(language, block)| match language {
        "console" => transcript(block),
        _ => Vec::from_iter(saving(block)),
    });
    let commands = commands.collect_vec();
    assert!(commands.iter().any(|(_, shown)| !shown.is_empty()));

    let script: String = commands.iter().map(|(command, _)| format!("{command}printf '{END}'\n")).collect();
    let binaries = from_cargo("CARGO_BIN_EXE_lastword").with_file_name("");
    let path =
        format!("{}:{}:{}", binaries.display(), root().join("scripts").display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    let prelude = "exec 2>&1; trap 'kill $(jobs -p) 2> /dev/null || true' EXIT";
    shell.args(["-ec", &format!("{prelude}\n{script}")]).env("PATH", path).current_dir(folder);
    let output = shell.stdin(Stdio::null()).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}");
    assert_eq!(printed.matches(END).count(), commands.len(), "{printed}");
    commands
        .into_iter()
        .zip(printed.split(END))
        .map(|((_, shown), printed)| Step { shown, printed: printed.into() })
        .collect()
}

/// Other lines may come between: a server that has just started can add warnings to the log.
pub fn assert_shown(shown: &str, printed: &str) {
    let mut lines = printed.lines();
    assert!(shown.lines().all(|shown| lines.any(|line| fits(shown, line))), "--- shown\n{shown}--- printed\n{printed}");
}

/// Each command, such as `lastword plan run`, with its `--help`.
pub fn helps() -> Vec<(String, String)> {
    let mut commands = ["lastword", "batch-loader", "stream-consumer"].map(String::from).to_vec();
    let mut helps = Vec::new();
    while let Some(command) = commands.pop() {
        let words = command.split(' ').collect_vec();
        let help = Program::new(words[0], &root()).args(&words[1..]).args(&["--help"]).run().ok().stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let inner = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        commands.extend(inner.filter(|inner| *inner != "help").map(|inner| format!("{command} {inner}")));
        helps.push((command, help));
    }
    helps
}

/// Each command with each of its flags, such as `lastword plan run --due`.
pub fn flags() -> BTreeSet<String> {
    let mut flags = BTreeSet::new();
    for (command, help) in helps() {
        let own =
            help.lines().filter_map(|line| line.get(6..)?.split(' ').next().filter(|word| word.starts_with("--")));
        flags.extend(own.map(|flag| format!("{command} {flag}")));
    }
    flags
}

/// The files in a folder of the repository, each with its name in there and its text.
pub fn files_of(folder: &str) -> impl Iterator<Item = (String, String)> + use<> {
    let top = root().join(folder);
    let files = walkdir::WalkDir::new(&top).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files.map(move |entry| {
        let name = entry.path().strip_prefix(&top).unwrap().to_str().unwrap().to_owned();
        (name, std::fs::read_to_string(entry.path()).unwrap())
    })
}

impl Sandbox {
    /// A file of the repository, in which the keyspace `shop`, and so its topics, have become this sandbox's.
    pub fn own(&self, path: &str) -> String {
        std::fs::read_to_string(root().join(path)).unwrap().replace("shop.", &format!("{}.", self.keyspace))
    }

    /// Copies a folder of examples, made [its own](Self::own).
    pub fn copy(&self, examples: &str) {
        for (name, _) in files_of(examples) {
            self.file(&name, self.own(&format!("{examples}/{name}")));
        }
    }
}
