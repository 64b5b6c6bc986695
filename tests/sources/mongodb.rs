//! A replica set of MongoDB of one test's own, with one member.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::free_port;
use testkit::*;

/// It is killed and removed on drop.
pub struct Mongo {
    _server: Process,
    address: String,
    programs: PathBuf,
    home: TempDir,
}

impl Mongo {
    pub fn start() -> Self {
        let (programs, home, port) = (tool("mongodb"), TempDir::with_prefix("lastword-mongodb-").unwrap(), free_port());
        let server = Program::at(&programs.join("mongod"), home.path());
        let server =
            server.args(&["--bind_ip=127.0.0.1", &format!("--port={port}"), "--nounixsocket", "--replSet=one"]);
        let mut server = server.args(&["--dbpath=.", "--logpath=log", "--wiredTigerCacheSizeGB=0.25"]).spawn();
        let logged = |words| std::fs::read_to_string(home.path().join("log")).is_ok_and(|log| log.contains(words));
        eventually("MongoDB is up", || {
            assert!(server.is_running(), "MongoDB has ended");
            logged("Waiting for connections")
        });
        let address = format!("127.0.0.1:{port}");
        let initiate = json!({"replSetInitiate": {"_id": "one", "members": [{"_id": 0, "host": address}]}});
        commands(&address, "admin", &initiate.to_string());
        eventually("MongoDB takes writes", || logged("database writes are now permitted"));
        Self { _server: server, address, programs, home }
    }

    /// Debezium's connector for this server, on its defaults.
    pub fn connector(&self) -> Connector {
        let properties = format!(
            "connector.class=io.debezium.connector.mongodb.MongoDbConnector
             mongodb.connection.string=mongodb://{}/?replicaSet=one",
            self.address
        );
        Connector { tool: "debezium-mongodb", properties }
    }

    /// Runs commands in Extended JSON, with a blank line between two.
    pub fn run(&self, database: &str, script: &str) {
        commands(&self.address, database, script);
    }

    /// What `mongoexport` writes in this `--jsonFormat`.
    pub fn export(&self, spelling: &str) -> String {
        let export = Program::at(&self.programs.join("mongoexport"), self.home.path());
        export
            .args(&["--host", &self.address, "--db=shop", "--collection=t", "--jsonFormat", spelling])
            .run()
            .ok()
            .stdout
    }
}

fn commands(address: &str, database: &str, script: &str) {
    let python = Program::at(&tool("pymongo"), &root());
    python.args(&["tests/python/mongo_commands.py", address, database]).stdin(script).run().ok();
}
