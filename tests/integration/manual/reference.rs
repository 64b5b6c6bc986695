//! The manual's settings parse, and it leaves out no flag or key.

use itertools::Itertools;
use testkit::*;

use super::pages;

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
fn every_toml_example_is_a_valid_configuration() {
    let mut tried = 0;
    for (path, page) in pages() {
        for (_, example) in manual::blocks(&page).filter(|(language, _)| *language == "toml") {
            let said = complaint(example.parse().unwrap_or_else(|error| panic!("{path:?}: {error}")));
            assert!(said.contains("has no section [tables.'no.table']"), "{path:?}:\n{example}\n{said}");
            tried += 1;
        }
    }
    assert!(tried > 0);
}

#[test]
fn every_key_is_in_the_reference() {
    let reference = std::fs::read_to_string(root().join("docs/reference/configuration.md")).unwrap();
    let in_table = ["", ".batch", ".stream", ".modified", ".delete-when", ".columns.c"];
    let sections = in_table.map(|rest| format!("tables.'a.b'{rest}"));
    for section in sections.iter().map(String::as_str).chain(["cassandra", "kafka", "s3"]) {
        // The refusal of an unknown key lists the known ones.
        let said = complaint(format!("{section}.unheard-of = 1").parse().unwrap());
        let (_, known) = said.split_once("expected").unwrap_or_else(|| panic!("{section}: {said}"));
        let keys = known.split('`').skip(1).step_by(2).collect_vec();
        let missing = keys.iter().filter(|key| !reference.contains(&format!("`{key}`"))).collect_vec();
        assert!(
            !keys.is_empty() && missing.is_empty(),
            "docs/reference/configuration.md lacks {missing:?} of {section}: {said}"
        );
    }
}

#[test]
fn every_flag_is_in_the_manual() {
    let manual = pages().into_iter().map(|(_, page)| page).join("\n");
    let flags = manual::flags();
    assert!(flags.contains("lastword plan run --due"), "{flags:?}");
    let parts = flags
        .iter()
        .flat_map(|line| line.split_once(" --").map(|(command, flag)| [command.into(), format!("--{flag}")]))
        .flatten();
    assert_eq!(parts.unique().filter(|name| !manual.contains(name)).collect_vec(), [""; 0], "not in the manual");
}
