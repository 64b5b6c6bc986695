//! The manual is true: its commands run, its settings parse, and it leaves out no flag or key.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use itertools::Itertools;

use crate::support::*;

/// Parts the outputs of the tutorial's commands, which share one shell.
const END: &str = "<end of command>\n";

/// The README and each page of `docs/`, with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let docs = glob::glob(root().join("docs/*.md").to_str().unwrap()).unwrap().map(Result::unwrap);
    let read = |path: PathBuf| (path.clone(), std::fs::read_to_string(path).unwrap());
    docs.chain([root().join("README.md")]).map(read).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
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

/// Whether a line is as shown, where `...` stands for any text.
fn fits(shown: &str, line: &str) -> bool {
    glob::Pattern::new(&shown.split("...").map(glob::Pattern::escape).join("*")).unwrap().matches(line)
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    follow("docs/tutorial.md", "cql/timestamp.cql", "examples/tutorial");
}

#[test]
fn the_mirror_of_postgresql_prints_what_it_shows() {
    follow("docs/mirror-postgresql.md", "cql/mirror.cql", "examples/postgres");
}

/// Runs a page's commands on its table, in a copy of its folder of examples.
fn follow(page: &str, cql: &str, examples: &str) {
    // The page's keyspace, and so its topic, become this test's own.
    let sandbox = Sandbox::new();
    let own = |path: &str| {
        std::fs::read_to_string(root().join(path)).unwrap().replace("shop.", &format!("{}.", sandbox.keyspace))
    };
    sandbox.cassandra.execute(&own(cql));
    for entry in root().join(examples).read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        sandbox.file(&name, own(&format!("{examples}/{name}")));
    }
    let commands = blocks(&own(page), "console").into_iter().flat_map(transcript).collect_vec();
    assert!(commands.iter().any(|(command, _)| command.starts_with("stream-consumer")));

    let script: String = commands.iter().map(|(command, _)| format!("{command}printf '{END}'\n")).collect();
    let binaries = PathBuf::from(std::env::var_os("CARGO_BIN_EXE_lastword").unwrap()).with_file_name("");
    let path =
        format!("{}:{}:{}", binaries.display(), root().join("scripts").display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-ec", &format!("exec 2>&1\n{script}")]).env("PATH", path).current_dir(sandbox.folder());
    let output = shell.stdin(Stdio::null()).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}");
    assert_eq!(printed.matches(END).count(), commands.len(), "{printed}");
    for ((command, shown), printed) in commands.iter().zip(printed.split(END)) {
        // A server that has just started can add warnings to the log.
        let mut lines = printed.lines();
        let found = shown.lines().all(|shown| lines.any(|line| fits(shown, line)));
        assert!(found, "$ {command}--- shown\n{shown}--- printed\n{printed}");
    }
}

/// What `lastword` says of a configuration when asked for a table that it lacks. No server is contacted.
fn complaint(mut config: toml::Table) -> String {
    let Addresses { cassandra, kafka } = Addresses::shared();
    for (section, key, address) in [("cassandra", "nodes", cassandra), ("kafka", "brokers", kafka)] {
        let section = config.entry(section).or_insert_with(|| toml::Table::new().into());
        section.as_table_mut().unwrap().insert(key.into(), vec![address].into());
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("lastword.toml"), config.to_string()).unwrap();
    Program::new("lastword", folder.path()).args(&["init", "no.table"]).run().exits(2).stderr
}

#[test]
fn every_toml_example_is_a_sound_configuration() {
    let mut tried = 0;
    for (path, page) in pages() {
        for example in blocks(&page, "toml") {
            let said = complaint(example.parse().unwrap_or_else(|error| panic!("{path:?}: {error}")));
            assert!(said.contains("has no section [tables.'no.table']"), "{path:?}:\n{example}\n{said}");
            tried += 1;
        }
    }
    assert!(tried > 0);
}

#[test]
fn every_key_is_in_the_reference() {
    let reference = std::fs::read_to_string(root().join("docs/configuration.md")).unwrap();
    let in_table = ["", ".batch", ".stream", ".modified", ".delete-when", ".columns.c"];
    let sections = in_table.map(|rest| format!("tables.'a.b'{rest}"));
    for section in sections.iter().map(String::as_str).chain(["cassandra", "kafka", "s3"]) {
        // The refusal of an unknown key lists the known ones.
        let said = complaint(format!("{section}.unheard-of = 1").parse().unwrap());
        let (_, known) = said.split_once("expected").unwrap_or_else(|| panic!("{section}: {said}"));
        let keys = known.split('`').skip(1).step_by(2).collect_vec();
        let missing = keys.iter().filter(|key| !reference.contains(&format!("`{key}`"))).collect_vec();
        assert!(!keys.is_empty() && missing.is_empty(), "docs/configuration.md lacks {missing:?} of {section}: {said}");
    }
}

#[test]
fn every_flag_is_in_the_manual() {
    let manual = pages().into_iter().map(|(_, page)| page).join("\n");
    let help = |binary, args: &[&str]| Program::new(binary, &root()).args(args).args(&["--help"]).run().ok().stdout;
    let overview = help("lastword", &[]);
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let commands = commands.filter(|command| *command != "help").collect_vec();
    assert!(commands.contains(&"init"), "{overview}");

    let of_commands = commands.iter().map(|command| help("lastword", &[command]));
    let helps = of_commands.chain(["batch-loader", "stream-consumer"].map(|binary| help(binary, &[]))).join("\n");
    let flags = helps.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| word.starts_with("--"));
    let names = flags.map(str::to_owned).chain(commands.iter().map(|command| format!("lastword {command}")));
    assert_eq!(names.unique().filter(|name| !manual.contains(name)).collect_vec(), [""; 0], "not in the manual");
}

#[test]
fn every_link_leads_to_a_file() {
    for (path, page) in pages() {
        let targets = page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(path.with_file_name(target).exists(), "{path:?} links to {target}");
        }
    }
}
