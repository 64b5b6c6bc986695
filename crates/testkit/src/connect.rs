//! A standalone worker of Kafka Connect that runs one source connector.

use std::path::PathBuf;

use super::{Process, Program, Sandbox, Topic, eventually, tool};

/// How Debezium reads one database. Each kind of source, such as [`super::Postgres`], gives one.
pub struct Connector {
    /// The name of its jars in `scripts/tools`.
    pub tool: &'static str,
    /// Its class and the way to the database, as lines of a properties file.
    pub properties: String,
}

impl Connector {
    /// With more lines of properties.
    pub fn with(self, properties: &str) -> Self {
        Self { properties: format!("{}\n{properties}", self.properties), ..self }
    }

    /// With the converters that the manual asks for.
    pub fn with_schemas(self) -> Self {
        self.with(
            "key.converter=org.apache.kafka.connect.json.JsonConverter
             value.converter=org.apache.kafka.connect.json.JsonConverter
             value.converter.replace.null.with.default=false",
        )
    }
}

/// The worker is killed on drop.
pub struct Connect {
    worker: Process,
}

impl Connect {
    /// The topic of `table`, which is named as the connector names it: `public.t` in PostgreSQL.
    /// The broker creates no topics, so create it before the worker starts.
    pub fn topic(sandbox: &Sandbox, table: &str) -> Topic {
        sandbox.topic(&format!("source.{table}"))
    }

    /// Starts a worker that writes to the sandbox's broker, in JSON without schemas unless the connector says otherwise.
    pub fn start(sandbox: &Sandbox, connector: &Connector) -> Self {
        // A folder in `plugin.path` holds one folder for each plugin.
        let plugins = sandbox.folder().join("connect-plugins");
        std::fs::create_dir_all(&plugins).unwrap();
        std::os::unix::fs::symlink(tool(connector.tool), plugins.join(connector.tool)).unwrap();

        let worker = format!(
            "bootstrap.servers={}
             listeners=http://127.0.0.1:0
             plugin.path={}
             plugin.discovery=service_load
             offset.storage.file.filename=connect.offsets
             key.converter=org.apache.kafka.connect.json.JsonConverter
             key.converter.schemas.enable=false
             value.converter=org.apache.kafka.connect.json.JsonConverter
             value.converter.schemas.enable=false
             value.converter.replace.null.with.default=false",
            sandbox.addresses.kafka,
            plugins.display()
        );
        sandbox.file("worker.properties", worker);
        let prefix = sandbox.topic("source").name;
        sandbox.file("source.properties", format!("name=source\ntopic.prefix={prefix}\n{}", connector.properties));

        let java = std::env::var_os("JAVA_HOME").map_or("java".into(), |home| PathBuf::from(home).join("bin/java"));
        let worker = Program::at(&java, sandbox.folder())
            .args(&["-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])
            .args(&["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"])
            .args(&["-cp", &format!("{}/*", tool("connect").display())])
            .args(&["org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties", "source.properties"]);
        Self { worker: worker.spawn() }
    }

    /// Waits for the first record in partition 0 of `topic`.
    #[track_caller]
    pub fn await_first_record(&mut self, topic: &Topic) {
        eventually("the connector sends a record", || {
            assert!(self.worker.is_running(), "Kafka Connect has ended");
            topic.end(0) > 0
        });
    }
}
