//! `batch-loader --sstables` on the three nodes that [`crate::nodes`] starts.

use itertools::Itertools;

use testkit::*;

/// Cassandra has no views by default, and its schema shows a table's `cdc` only if the node has that on too.
pub const SERVER_SETTINGS: &str = "materialized_views_enabled: true\ncdc_enabled: true\n";

const ROWS: i32 = 20_000;
const SSTABLELOADER: &str = r#"sstableloader --no-progress "$LASTWORD_SSTABLES""#;

/// A row's key, value and write time.
type Row = (i32, String, i64);

fn rows() -> impl Iterator<Item = Row> {
    let first = micros(T1);
    (0..ROWS).map(move |id| (id, format!("name {id}"), first + 1_000 * i64::from(id)))
}

/// An empty table, and beside it the file `rows.csv`.
fn table(servers: &PrivateServers, copies: u32) -> Table {
    let sandbox = Sandbox::on(servers.addresses());
    let replication = format!("{{'class': 'SimpleStrategy', 'replication_factor': {copies}}}");
    sandbox.cassandra.execute(&format!("ALTER KEYSPACE {} WITH replication = {replication}", sandbox.keyspace));
    let lines = rows().map(|(id, v, at)| format!("{id},{v},{}\n", iso(at))).join("");
    sandbox.file("rows.csv", format!("id,v,at\n{lines}"));
    Table::create(&sandbox, "t", ID_AND_V, 1)
}

#[track_caller]
fn load(t: &Table, args: &[&str]) -> Outcome {
    t.loader().args(&["rows.csv", "--sstables", "out"]).args(args).run()
}

/// Writes the files, and gives the commands that are proposed for them.
fn proposed_commands(t: &Table) -> String {
    load(t, &[]).ok().json()["sstables"]["commands"].to_string()
}

#[track_caller]
fn assert_sstableloader_imports(servers: &PrivateServers, t: &Table) {
    let summary = load(t, &["--import", &servers.command(SSTABLELOADER)]).ok().counts(json!({"read": ROWS})).json();
    assert_eq!(summary["sstables"]["imported"], true, "{summary}");
    let stored = t.sandbox.cassandra.query::<Row>("SELECT id, v, WRITETIME(v) FROM t");
    itertools::assert_equal(stored.into_iter().sorted(), rows());
    // `sstableloader` removes nothing by itself.
    let pattern = t.sandbox.folder().join("out/*/t/*");
    assert_eq!(glob::glob(pattern.to_str().unwrap()).unwrap().count(), 0, "files are left after the import");
}

/// With one copy, a row that is on another node than its own cannot be read.
pub fn sstableloader_takes_each_row_to_its_node(servers: &PrivateServers) {
    let t = table(servers, 1);
    let commands = proposed_commands(&t);
    assert!(commands.contains("sstableloader") && !commands.contains("nodetool import"), "{commands}");
    assert_sstableloader_imports(servers, &t);
}

/// The node that gets the files is the one that the settings name.
pub fn an_import_into_one_of_three_replicas_is_caught(servers: &PrivateServers) {
    let t = table(servers, 3);
    let commands = proposed_commands(&t);
    assert!(commands.contains("sstableloader") && commands.contains("nodetool import"), "{commands}");
    let into_one = format!("{} && touch succeeded", servers.command(NODETOOL_IMPORT));
    let caught = load(&t, &["--import", &into_one]).exits(4).says(&["not imported"]);
    assert!(t.sandbox.folder().join("succeeded").exists(), "nodetool itself has failed in {caught}");
    assert_sstableloader_imports(servers, &t);
}

pub fn a_view_and_cdc_are_refused(servers: &PrivateServers) {
    let t = table(servers, 1);
    t.cql("ALTER TABLE t WITH cdc = true");
    load(&t, &[]).exits(2).says(&["CDC"]);
    t.cql("ALTER TABLE t WITH cdc = false");
    t.cql(
        "CREATE MATERIALIZED VIEW by_v AS SELECT * FROM t WHERE v IS NOT NULL AND id IS NOT NULL PRIMARY KEY (v, id)",
    );
    load(&t, &[]).exits(2).says(&["view"]);
    assert_eq!(t.ids(), [0; 0]);
}
