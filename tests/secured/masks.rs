//! No command takes a column's mask for its value.

use crate::cluster::*;
use crate::writers::*;
use testkit::*;

#[test]
fn masked_columns_are_refused_unless_the_role_can_read_them() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    loader(&t, 1).run().ok();
    t.cql("ALTER TABLE t ALTER v MASKED WITH DEFAULT");
    let keyspace = &t.sandbox.keyspace;
    let log_in_as = |role: &str| t.sandbox.configure(&format!("cassandra.username = '{role}'"));
    let export = || t.sandbox.lastword(&["export", &t.name]);

    let [user, group, admin] = ["User", "group", "admin"].map(|name| format!("{keyspace}_{name}"));
    create_role(&t.sandbox, &format!("'{user}'"));
    // SELECT_MASKED lets a role search by a masked column, but not read it.
    for permission in ["SELECT", "MODIFY", "SELECT_MASKED"] {
        t.cql(&format!("GRANT {permission} ON KEYSPACE {keyspace} TO '{user}'"));
    }
    log_in_as(&user);
    for run in [
        export(),
        loader(&t, 1).run(),
        loader(&t, 1).args(&["--as-of", &from_now(0)]).run(),
        t.verifier("rows.csv", &from_now(0)).run(),
        t.sandbox.lastword(&["rejects", "replay", &t.name, "--only", "rows"]),
    ] {
        run.exits(2).says(&["`v`", "GRANT UNMASK"]);
    }
    t.sandbox.lastword(&["get", &t.name, "id=1"]).ok().prints(&["****"]);

    t.cql(&format!("CREATE ROLE {group}"));
    t.cql(&format!("GRANT UNMASK ON KEYSPACE {keyspace} TO {group}"));
    t.cql(&format!("GRANT {group} TO '{user}'"));
    export().ok().prints(&["file"]);

    t.cql(&format!("REVOKE {group} FROM '{user}'"));
    t.cql(&format!("CREATE ROLE {admin} WITH SUPERUSER = true"));
    t.cql(&format!("GRANT {admin} TO '{user}'"));
    export().ok().prints(&["file"]);

    t.cql(&format!("REVOKE {admin} FROM '{user}'"));
    export().exits(2);
    t.configure("columns.v = false");
    export().ok();

    // A sweep does not save the mask as the value.
    let sweep = loader(&t, 2).args(&["--as-of", &from_now(0), "--sweep", "--max-deletes", "1"]).run().ok().json();
    t.sandbox.lastword(&["unsweep", &t.name, sweep["swept_file"].as_str().unwrap()]).exits(1).says(&["masked column"]);
    assert_eq!(t.row(1), json!({"id": 1, "v": null}));
}
