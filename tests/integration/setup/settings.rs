//! Settings that vary by environment, by table, or that come from flags.

use testkit::*;

#[test]
fn a_pipeline_checks_a_file_with_no_server_and_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let check = |table: &str| {
        let servers = "cassandra = { nodes = ['127.0.0.1:1'], username = 'ada', password-file = 'absent' }\n\
                       kafka = { brokers = ['127.0.0.1:1'], properties.'ssl.key.password' = '${UNSET_PASSWORD}' }";
        std::fs::write(folder.path().join("prod.toml"), format!("{servers}\n[tables.'${{SPACE}}.t']\n{table}"))
            .unwrap();
        let program = Program::new("lastword", folder.path()).args(&["check", "--offline"]);
        program.env("LASTWORD_CONFIG", "prod.toml").env("SPACE", "shop").env("LASTWORD_LOG_FORMAT", "json").run()
    };
    check("modified.field = 'at'\nstream.topic = 't'").ok().prints(&["table shop.t"]);
    check("stream.topic = 't'").exits(1).prints(&["ERROR", "modified"]);
    check("strategy = 'newest'").exits(1).prints(&["ERROR", "newest"]);
    check("columns.v.sql = 'trim(lowr(v))'").exits(1).prints(&["columns.v", "did you mean `lower`"]);
    let line: Value = check("where = 'v >'").exits(2).stderr.parse().unwrap();
    assert_eq!(line["level"], "ERROR");
    assert!(line["message"].as_str().unwrap().starts_with("prod.toml: line 4: tables.\"shop.t\".where: "), "{line}");

    let schema = Program::new("lastword", folder.path()).args(&["config-schema"]).run().ok().json();
    assert!(schema["properties"]["cassandra"].is_object());
}

/// One node cannot answer at THREE, so any request that keeps the general level fails.
#[test]
fn a_tables_consistency_reaches_every_request_about_it() {
    let t = Table::new(ID_AND_V);
    let follower = format!("{}.by_v", t.sandbox.keyspace);
    t.cql(&format!("CREATE TABLE {follower} (v text, id int, PRIMARY KEY (v, id))"));
    t.sandbox.configure(&format!("tables.'{follower}'.follows = '{}'", t.name));
    t.sandbox.configure("cassandra.consistency = 'THREE'\ncassandra.give-up-after = '1s'");
    t.configure("consistency = 'QUORUM'");

    let rows: String = (1..=30).map(|id| format!("{id},x,{T1}\n")).collect();
    t.try_load("a.csv", format!("id,v,at\n{rows}"), &["--as-of", &from_now(0), "--verify"]).ok();
    t.stream(&[json!({"id": 1, "v": "y", "at": from_now(1)})]);
    t.sandbox.lastword(&["get", &follower, "v=y", "id=1"]).ok().prints(&["\"y\""]);
    t.sandbox.lastword(&["export", &t.name]).ok().prints(&["\"y\""]);

    t.configure("consistency = {}");
    t.sandbox.lastword(&["export", &t.name]).exits(4).says(&["consistency"]);
}

#[test]
fn flags_do_for_a_file_until_a_file_has_loaded_the_table() {
    let (t, folder) = (Table::new(ID_AND_V), tempfile::tempdir().unwrap());
    let host = Addresses::shared().cassandra;
    std::fs::write(folder.path().join("a.csv"), format!("id,v,at,other\n1,x,{T1},{T1}\n")).unwrap();
    let load = |field: &str| {
        let flags = ["--host", &host, "--table", &t.name, "--modified", field, "a.csv"];
        Program::new("batch-loader", folder.path()).args(&flags)
    };
    let undated = Program::new("batch-loader", folder.path()).args(&["--host", &host, "--table", &t.name, "a.csv"]);
    undated.run().exits(2).says(&["--modified FIELD"]);
    load("at").env("LASTWORD_CONFIG", "").env("LASTWORD_LOG", "").run().ok();
    assert_eq!(t.value("v", 1), "x");
    load("other").run().exits(2).says(&["contract", "modified.field"]);
    assert_eq!(load("at").args(&["--log", "error"]).run().ok().stderr, "");
    let export = Program::new("lastword", folder.path()).args(&["export", &t.name, "--host", &host]);
    export.run().ok().prints(&["\"x\""]);

    load("at").env("LASTWORD_CONFIG", "prod.toml").run().exits(2).says(&["--host", "prod.toml"]);
    t.loader().args(&["--host", &host, "a.csv"]).run().exits(2).says(&["--host", "lastword.toml"]);

    t.configure("stream = {}");
    t.load("b.csv", format!("id,v,at\n2,y,{T1}\n"));
    for _twice in 0..2 {
        load("at").run().exits(2).says(&["load it with its configuration file"]);
    }
}
