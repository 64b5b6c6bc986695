//! One test's own keyspace, topics, folder and `lastword.toml`, all removed on drop.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;
use tempfile::TempDir;

use super::{Addresses, Cassandra, Program, Topic, block_on, kafka};

const BINARIES: [&str; 3] = ["batch-loader", "stream-consumer", "lastword"];

pub struct Sandbox {
    /// Also the start of every topic's and group's name.
    pub keyspace: String,
    pub addresses: Addresses,
    /// A session that uses the keyspace.
    pub cassandra: Cassandra,
    folder: TempDir,
    config: RefCell<toml::Table>,
}

impl Sandbox {
    pub fn new() -> Rc<Self> {
        Self::on(Addresses::shared())
    }

    pub fn on(addresses: Addresses) -> Rc<Self> {
        Self::through(Cassandra::connect(&addresses.cassandra), addresses)
    }

    /// With a session that the caller has opened, such as one that has logged in.
    pub fn through(cassandra: Cassandra, addresses: Addresses) -> Rc<Self> {
        Self::with_keyspace(cassandra, addresses, format!("test_{:012x}", rand::random::<u64>() >> 16))
    }

    /// For a copy of an earlier sandbox, whose stored hashes depend on its name. Only one test may use a name.
    pub fn named(keyspace: &str) -> Rc<Self> {
        let addresses = Addresses::shared();
        let cassandra = Cassandra::connect(&addresses.cassandra);
        // A run that was killed has left them.
        cassandra.execute(&format!("DROP KEYSPACE IF EXISTS {keyspace}"));
        kafka::delete_topics(&addresses.kafka, keyspace).unwrap();
        Self::with_keyspace(cassandra, addresses, keyspace.to_owned())
    }

    fn with_keyspace(cassandra: Cassandra, addresses: Addresses, keyspace: String) -> Rc<Self> {
        cassandra.execute(&format!(
            "CREATE KEYSPACE {keyspace} \
             WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': 1}}"
        ));
        block_on(cassandra.session.use_keyspace(&keyspace, false)).expect("the new keyspace");
        // The short time-outs let a group get over a killed consumer quickly.
        let settings = format!(
            r#"
            cassandra.nodes = ["{}"]
            kafka.brokers = ["{}"]
            kafka.group = "{keyspace}"
            kafka.properties."session.timeout.ms" = "3000"
            kafka.properties."heartbeat.interval.ms" = "300"
            "#,
            addresses.cassandra, addresses.kafka
        );
        let folder = TempDir::with_prefix("lastword-test-").unwrap();
        let sandbox = Self { keyspace, addresses, cassandra, folder, config: RefCell::default() };
        sandbox.configure(&settings);
        Rc::new(sandbox)
    }

    /// Merges TOML into `lastword.toml`.
    pub fn configure(&self, settings: &str) {
        self.edit_config(|config| merge(config, parse(settings)));
    }

    pub fn edit_config(&self, edit: impl FnOnce(&mut toml::Table)) {
        let mut config = self.config.borrow_mut();
        edit(&mut config);
        self.file("lastword.toml", config.to_string());
    }

    /// Writes a file in the folder where the binaries run.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A handle on the topic `KEYSPACE-name`, which this does not create.
    pub fn topic(&self, name: &str) -> Topic {
        Topic::named(&self.addresses.kafka, format!("{}-{name}", self.keyspace))
    }

    pub fn program(&self, binary: &str) -> Program {
        let link = self.folder().join(binary);
        if link.is_symlink() { Program::at(&link, self.folder()) } else { Program::new(binary, self.folder()) }
    }

    /// From now on, a program of `examples/` runs in place of the three binaries, under their names.
    pub fn use_example(&self, name: &str) {
        let example = super::example(name);
        for binary in BINARIES {
            std::os::unix::fs::symlink(&example, self.folder().join(binary)).unwrap();
        }
    }

    /// From now on, the three binaries of another build run in place of this one's.
    pub fn use_programs_in(&self, folder: &Path) {
        for binary in BINARIES {
            std::os::unix::fs::symlink(folder.join(binary), self.folder().join(binary)).unwrap();
        }
    }

    /// Goes back to this build's binaries.
    pub fn use_own_programs(&self) {
        for binary in BINARIES {
            std::fs::remove_file(self.folder().join(binary)).unwrap();
        }
    }

    /// Runs the `lastword` binary.
    #[track_caller]
    pub fn lastword(&self, args: &[&str]) -> super::Outcome {
        self.program("lastword").args(args).run()
    }

    /// The lines of a JSON Lines file that a binary wrote.
    pub fn read_lines(&self, name: &str) -> Vec<Value> {
        let text = std::fs::read_to_string(self.folder().join(name)).unwrap_or_else(|error| panic!("{name}: {error}"));
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Takes the rejects that loads have left in `folder`, so that the next call sees only new ones.
    pub fn take_rejects(&self, folder: &str) -> Vec<Value> {
        let pattern = self.folder().join(folder).join("*.jsonl");
        let mut rejects = Vec::new();
        for path in glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap) {
            rejects.extend(self.read_lines(path.to_str().unwrap()));
            std::fs::remove_file(path).unwrap();
        }
        rejects
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Err(error) = self.cassandra.try_execute(&format!("DROP KEYSPACE {}", self.keyspace)) {
            eprintln!("keyspace {} is left behind: {error}", self.keyspace);
        }
        if let Err(error) = kafka::delete_topics(&self.addresses.kafka, &self.keyspace) {
            eprintln!("the topics of {} are left behind: {error}", self.keyspace);
        }
    }
}

pub(super) fn parse(settings: &str) -> toml::Table {
    settings.parse().unwrap_or_else(|error| panic!("the test's settings: {error}"))
}

/// Tables merge key by key, and an empty one removes its key; any other value replaces.
pub(super) fn merge(into: &mut toml::Table, from: toml::Table) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (_, toml::Value::Table(table)) if table.is_empty() => drop(into.remove(&key)),
            (Some(toml::Value::Table(old)), toml::Value::Table(new)) => merge(old, new),
            (_, value) => drop(into.insert(key, value)),
        }
    }
}
