//! A server of MySQL or MariaDB of one test's own.

use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use tempfile::TempDir;

use crate::free_port;
use testkit::*;

/// It has the database `shop`, and is killed and removed on drop.
pub struct Mysql {
    _server: Process,
    client: Box<dyn Fn() -> Program>,
    connector: &'static str,
    class: &'static str,
    port: u16,
    home: TempDir,
}

impl Mysql {
    pub fn start() -> Self {
        let (programs, home) = (tool("mysql"), TempDir::with_prefix("lastword-mysql-").unwrap());
        let folder = home.path().to_owned();
        let program = move |name: &str| Program::at(&programs.join(name), &folder).without_env("MYSQL");
        server(program("mysqld"), home.path()).args(&["--initialize-insecure"]).run().ok();
        let mysqld = server(program("mysqld"), home.path());
        let mysqld = mysqld.args(&["--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"]);
        Self::run(mysqld, Box::new(move || program("mysql")), ["debezium-mysql", "mysql.MySqlConnector"], home)
    }

    pub fn start_mariadb() -> Self {
        let (usr, home) = (tool("mariadb").join("usr"), TempDir::with_prefix("lastword-mariadb-").unwrap());
        let (folder, base) = (home.path().to_owned(), format!("--basedir={}", usr.display()));
        let libraries = PathBuf::from(format!("lib/{}-linux-gnu", std::env::consts::ARCH));
        let libraries = format!("{}:{}", usr.join(&libraries).display(), usr.with_file_name(&libraries).display());
        let program = move |name: &str| {
            Program::at(&usr.join(name), &folder).without_env("MYSQL").env("LD_LIBRARY_PATH", &libraries)
        };
        let install = server(program("bin/mariadb-install-db"), home.path());
        install.args(&[&base, "--auth-root-authentication-method=normal", "--skip-test-db"]).run().ok();
        let mariadbd = server(program("sbin/mariadbd"), home.path()).args(&[&base]);
        let connector = ["debezium-mariadb", "mariadb.MariaDbConnector"];
        Self::run(mariadbd, Box::new(move || program("bin/mariadb")), connector, home)
    }

    fn run(
        server: Program,
        client: Box<dyn Fn() -> Program>,
        [connector, class]: [&'static str; 2],
        home: TempDir,
    ) -> Self {
        let port = free_port();
        let server = server.args(&["--bind-address=127.0.0.1", &format!("--port={port}"), "--socket=socket"]);
        let server =
            server.args(&["--server-id=1", "--log-bin=log", "--binlog-format=ROW", "--default-time-zone=+00:00"]);
        let mut server = server.args(&[&format!("--secure-file-priv={}", home.path().display())]).spawn();
        eventually("the database is up", || {
            assert!(server.is_running(), "the database has ended: {}", server.stderr());
            server.stderr().contains("ready for connections")
        });
        let mysql = Self { _server: server, client, connector, class, port, home };
        mysql.session("CREATE DATABASE shop CHARACTER SET utf8mb4");
        mysql
    }

    /// Debezium's connector for this server, on its defaults.
    pub fn connector(&self) -> Connector {
        let properties = format!(
            "connector.class=io.debezium.connector.{}
             database.hostname=127.0.0.1
             database.port={}
             database.user=root
             database.server.id=2
             database.include.list=shop
             include.schema.changes=false
             schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory
             schema.history.internal.file.filename=schema.history",
            self.class, self.port
        );
        Connector { tool: self.connector, properties }
    }

    #[track_caller]
    pub fn sql(&self, script: &str) {
        self.session(&format!("USE shop; {script}"));
    }

    /// What a query writes with `INTO OUTFILE`.
    pub fn outfile(&self, query: &str) -> Vec<u8> {
        let file = self.home.path().join("export");
        self.sql(&format!("{query} INTO OUTFILE '{}'", file.display()));
        std::fs::read(file).unwrap()
    }

    #[track_caller]
    fn session(&self, script: &str) {
        let client = (self.client)().args(&["--no-defaults", "--host=127.0.0.1", &format!("--port={}", self.port)]);
        client.args(&["--user=root", "--default-character-set=utf8mb4"]).stdin(script).run().ok();
    }
}

/// With the options that making the data folder and serving it share.
fn server(program: Program, home: &Path) -> Program {
    let program = program.args(&["--no-defaults", &format!("--datadir={}", home.join("data").display())]);
    if geteuid().is_root() { program.args(&["--user=root"]) } else { program }
}
