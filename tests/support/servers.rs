//! Where the servers are. Every address comes from `scripts/servers env`.

use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// `HOST:PORT` of each server.
#[derive(Clone, Debug)]
pub struct Addresses {
    pub cassandra: String,
    pub kafka: String,
}

impl Addresses {
    /// The servers that all tests share.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Result<Addresses, String>> = LazyLock::new(|| Addresses::at(shared_offset()));
        SHARED.clone().unwrap_or_else(|error| panic!("{error}"))
    }

    fn at(offset: u16) -> Result<Self, String> {
        let listing = script(offset, &["env"])?;
        let find = |prefix: &str| {
            let address = listing.lines().find_map(|line| line.strip_prefix(prefix));
            address.map(str::to_owned).ok_or(format!("no {prefix} in: {listing}"))
        };
        Ok(Self { cassandra: find("LASTWORD_CASSANDRA=")?, kafka: find("LASTWORD_KAFKA=")? })
    }
}

/// A Cassandra and a Kafka that one test may crash. They are removed on drop.
pub struct PrivateServers {
    offset: u16,
}

impl PrivateServers {
    /// Tests that may run at the same time each need their own `slot`, from 1 to 3.
    pub fn start(slot: u16) -> Self {
        assert!((1..=3).contains(&slot), "slot {slot} would take another server's ports");
        let servers = Self { offset: shared_offset() + 10 * slot };
        servers.run(&["down"]);
        servers.run(&["up"]);
        servers
    }

    pub fn addresses(&self) -> Addresses {
        Addresses::at(self.offset).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Runs `scripts/servers` on this set, as in `run(&["kill", "kafka"])`.
    pub fn run(&self, args: &[&str]) -> String {
        script(self.offset, args).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Drop for PrivateServers {
    fn drop(&mut self) {
        if let Err(error) = script(self.offset, &["down"]) {
            eprintln!("{error}");
        }
    }
}

/// Runs Cassandra's `nodetool` on the shared server.
pub fn nodetool(args: &[&str]) {
    script(shared_offset(), &[&["nodetool"], args].concat()).unwrap_or_else(|error| panic!("{error}"));
}

/// How a writer begins to pass on a warning that came with a reply.
pub const SERVER_WARNS: &str = "Cassandra warns";

/// The shared server's warnings that mention `name`.
pub fn server_warnings(name: &str) -> Vec<String> {
    let log = script(shared_offset(), &["log"]).unwrap_or_else(|error| panic!("{error}"));
    log.lines().filter(|line| line.contains("WARN") && line.contains(name)).map(str::to_owned).collect()
}

fn shared_offset() -> u16 {
    match std::env::var("LASTWORD_PORT_OFFSET") {
        Ok(text) if !text.is_empty() => text.parse().expect("LASTWORD_PORT_OFFSET is a number"),
        _ => 0,
    }
}

fn script(offset: u16, args: &[&str]) -> Result<String, String> {
    let output = Command::new(super::root().join("scripts/servers"))
        .args(args)
        .env("LASTWORD_PORT_OFFSET", offset.to_string())
        .env("CASSANDRA_HEAP", "1g")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("cannot run scripts/servers: {error}"))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}
