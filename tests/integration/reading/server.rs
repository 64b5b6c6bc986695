//! `lastword serve`: wrong requests, who may ask, outages, changes under its feet, and its end.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::Signal;
use scylla::errors::DbError;

use super::ways::{each_way, load, row};
use testkit::*;

pub fn one_row() -> Table {
    let t = Table::new("id text PRIMARY KEY, v text");
    load(&t, [json!({"id": "needle", "v": "x", "at": T1})]);
    t
}

pub fn read(t: &Table, server: &Process) -> Reply {
    server.ask("GET", &format!("/v1/{}/row?id=needle", t.name), &[], "")
}

#[test]
fn a_wrong_request_is_told_why() {
    let t = Table::new("p int, c date, v text, PRIMARY KEY (p, c)");
    load(&t, [1, 2].map(|day| json!({"p": 1, "c": format!("2024-03-0{day}"), "at": T1})));
    let server = t.serve(&[]);
    let ask = |method, rest: &str, body| server.ask(method, &format!("/v1/{}{rest}", t.name), &[], body);
    let cursor = ask("GET", "/rows?p=1&limit=1", "").json()["cursor"].as_str().unwrap().to_owned();
    for (rest, words) in [
        ("/row?p=1", "`c` is missing; the key of"),
        ("/row?p=one&c=2024-03-01", "key column `p`: `one` is not of type int; give a whole number from"),
        ("/row?p=1&c=01/03/2024", "is not of type date; give a day such as 2024-03-01"),
        ("/row?p=1&p=2&c=2024-03-01", "`p` is given twice"),
        ("/row?p=1&c=2024-03-01&v=x", "is not a key column"),
        ("/row?p=1&c=2024-03-01&explain=maybe", "true or false"),
        ("/row?p=%ff&c=2024-03-01", "UTF-8"),
        ("/rows?c=2024-03-01", "p=VALUE [c=VALUE]"),
        ("/rows?p=1&limit=0", "from 1 to 1000"),
        ("/rows?p=1&limit=1001", "from 1 to 1000"),
        ("/rows?p=1&cursor=AAAA", "the cursor is not"),
        (&format!("/rows?p=2&cursor={cursor}"), "the cursor is not"),
    ] {
        ask("GET", rest, "").is_problem(400, "bad_request", words);
    }
    for (body, words) in [
        ("[", "the body must be"),
        (r#"{"key": []}"#, "unknown field `key`"),
        (r#"{"keys": [{"p": 1, "c": "2024-03-01"}, {"p": 1}]}"#, "keys[1]: `c` is missing"),
        (r#"{"keys": [{"p": null, "c": "2024-03-01"}]}"#, "`p` is empty"),
        (r#"{"keys": [{"p": 1, "p": 2, "c": "2024-03-01"}]}"#, "`p` is given twice"),
        (r#"{"keys": [7]}"#, "not a JSON object"),
    ] {
        ask("POST", "/rows", body).is_problem(400, "bad_request", words);
    }
    ask("GET", "/row?P=1&c=2024-03-09", "").is_problem(404, "no_row", "no row");
    ask("GET", "x/row?p=1", "").is_problem(404, "no_table", &format!("did you mean `{}`", t.name));
    ask("GET", "/nothing", "").is_problem(404, "no_route", "/openapi.json");
    t.untouched_by(|| {
        ["PUT", "DELETE"].map(|method| ask(method, "/rows", "").is_problem(405, "wrong_method", "only reads"))
    });
    let counted = server.metric("lastword_reads_total", &[("route", "keys"), ("status", "400"), ("table", &t.name)]);
    assert_eq!(counted, Some(6.0));
}

#[test]
fn only_the_chosen_tables_are_served() {
    let t = one_row();
    let other = Table::create(&t.sandbox, "other", ID_AND_V, 1);
    let server = t.serve(&["--table", &t.name]);
    assert_eq!(read(&t, &server).json(), json!({"id": "needle", "v": "x"}));
    for name in [other.name.as_str(), "system.local", &format!("{}.lastword_state", t.sandbox.keyspace)] {
        server.ask("GET", &format!("/v1/{name}/rows?id=1"), &[], "").is_problem(404, "no_table", "is served");
    }
    assert!(!server.get("/openapi.json").1.contains(&other.name) && !server.get("/").1.contains(&other.name));
    t.serve(&["--table", "system.local"]).wait().exits(2).says(&["has no section"]);
}

#[test]
fn it_starts_without_the_tables_that_cannot_be_read_and_serves_them_once_they_can() {
    let t = one_row();
    let [absent, follower] = ["absent", "by_v"].map(|name| format!("{}.{name}", t.sandbox.keyspace));
    t.cql("CREATE TABLE by_v (v text, id text, PRIMARY KEY (v, id))");
    t.sandbox
        .configure(&format!("tables.'{follower}'.follows = '{}'\ntables.'{absent}'.modified.field = 'at'", t.name));
    let server = t.serve(&[]);
    let ask = |table: &str, key: &str| server.ask("GET", &format!("/v1/{table}/row?{key}"), &[], "");
    assert_eq!((read(&t, &server).status, server.get("/readyz").0), (200, 200));
    ask(&absent, "id=1").is_problem(500, "misconfigured", "absent");
    ask(&follower, "v=x&id=needle").is_problem(500, "misconfigured", "not yet built");
    assert_eq!(server.metric("lastword_table_readable", &[("table", &follower)]), Some(0.0));
    assert!(!server.ask("GET", "/openapi.json", &[], "").json().to_string().contains(&absent));
    let (status, page) = server.get(&format!("/?table={follower}"));
    assert!(status == 200 && page.contains("not yet built"), "{page}");

    t.cql(&format!("CREATE TABLE absent ({ID_AND_V})"));
    t.sandbox.lastword(&["rebuild", &follower]).ok();
    eventually("both are served", || {
        [ask(&absent, "id=1").status, ask(&follower, "v=x&id=needle").status] == [404, 200]
    });
}

#[test]
fn names_that_need_quotes_or_look_like_options_can_be_read() {
    let t =
        Table::create(&Sandbox::new(), "\"Odd\"", r#""limit" int, "a b&c" text, PRIMARY KEY ("limit", "a b&c")"#, 1);
    let rows = ["x", "y"].map(|text| json!({"limit": 5, "a b&c": text}));
    load(&t, ["x", "y"].map(|text| json!({"limit": 5, "a b&c": text, "at": T1})));
    each_way(&t, |way| assert_eq!(way.get(&row(&rows[1])), Some(row(&rows[1]))));
    let server = t.serve(&[]);
    let document = server.ask("GET", "/openapi.json", &[], "").json();
    let (path, routes) =
        document["paths"].as_object().unwrap().iter().find(|(path, _)| path.ends_with("/rows")).unwrap();
    assert_eq!(routes["get"]["parameters"][2]["name"], "_limit");
    assert_eq!(server.ask("GET", &format!("{path}?limit=5&_limit=1"), &[], "").json()["rows"], json!([rows[0]]));
}

#[test]
fn a_token_guards_all_but_the_probes_and_is_never_shown() {
    const TOKEN: &str = "correct-horse-battery-staple";
    let t = one_row();
    t.sandbox.file("token", format!("{TOKEN}\n"));
    let server = t.serve(&["--token-file", "token"]);
    for path in ["/", "/v1/status", "/metrics", "/openapi.json", &format!("/v1/{}/row?id=needle", t.name)] {
        server.ask("GET", path, &[], "").is_problem(401, "unauthorized", "Bearer");
        server.ask("GET", path, &[("authorization", "Bearer wrong")], "").is_problem(401, "unauthorized", "Bearer");
        let reply = server.ask("GET", path, &[("authorization", &format!("Bearer {TOKEN}"))], "");
        assert!(reply.status == 200 && !reply.body.contains(TOKEN), "{reply:?}");
    }
    assert_eq!(["/healthz", "/readyz"].map(|path| server.get(path).0), [200, 200]);
    assert!(!server.terminate().ok().stderr.contains(TOKEN));
    t.serve(&["--token-env", "LASTWORD_TEST_UNSET"]).wait().exits(2).says(&["`--token-env` names is not set"]);
}

#[test]
fn without_a_token_it_answers_only_under_a_local_name() {
    let t = one_row();
    let named = |server: Process| server.ask("GET", "/metrics", &[("host", "shop.example")], "");
    named(t.serve(&[])).is_problem(403, "wrong_host", "localhost");
    assert_eq!(named(t.serve(&["--no-token"])).status, 200);
    let forwarded = |server: Process| server.ask("GET", "/v1/status", &[("x-forwarded-for", "192.0.2.1")], "");
    forwarded(t.serve(&[])).is_problem(403, "forwarded", "--no-token");
    assert_eq!(forwarded(t.serve(&["--no-token"])).status, 200);
}

#[test]
fn an_outage_is_a_503_and_passes() {
    let t = one_row();
    let mut proxy = Proxy::before(&t.sandbox);
    let server = t.serve(&[]);
    assert_eq!(read(&t, &server).status, 200);
    proxy.strike_bytes(&[0], 0, Mishap::Refusal(DbError::IsBootstrapping, "not yet"));
    let reply = read(&t, &server);
    reply.is_problem(503, "unavailable", "Cassandra is not answering");
    assert!(reply.headers.contains_key("retry-after"));
    eventually("it is not ready", || server.get("/readyz").0 == 503);
    assert_eq!((server.get("/healthz").0, server.metric("lastword_table_readable", &[])), (200, Some(0.0)));
    let (status, page) = server.get("/");
    assert!(status == 200 && page.contains("Cassandra is not answering"), "{page}");
    proxy.relent();
    assert_eq!(read(&t, &server).status, 200);
    eventually("it is ready", || server.get("/readyz").0 == 200);
}

#[test]
fn a_new_column_is_picked_up_and_a_new_strategy_is_not_misread() {
    let t = one_row();
    let server = t.serve(&[]);
    assert_eq!(read(&t, &server).status, 200);
    t.cql("ALTER TABLE t ADD (version bigint, deleted boolean)");
    eventually("the column is served", || read(&t, &server).json().get("deleted").is_some());
    t.replace_contract("strategy = 'lwt'");
    eventually("it stops serving", || read(&t, &server).status == 500);
    read(&t, &server).is_problem(500, "misconfigured", "differs from the table's contract");
    t.configure("strategy = 'timestamp'");
    t.sandbox.lastword(&["get", &t.name, "id=needle"]).exits(2).says(&["contract"]);
    t.sandbox.lastword(&["export", &t.name]).exits(2).says(&["contract"]);
    t.serve(&[]).wait().exits(2).says(&["contract"]);
}

#[test]
fn sigterm_finishes_the_requests_that_have_begun() {
    let t = one_row();
    let mut proxy = Proxy::before(&t.sandbox);
    let server = t.serve(&[]);
    let [mut busy, _idle] = [(); 2].map(|()| TcpStream::connect(server.address()).unwrap());
    proxy.strike("needle", 0, Mishap::Delay(Duration::from_secs(2)));
    write!(busy, "GET /v1/{}/row?id=needle HTTP/1.1\r\nHost: localhost\r\n\r\n", t.name).unwrap();
    eventually("the read is under way", || proxy.struck() == 1);
    server.signal(Signal::TERM);
    let mut reply = String::new();
    busy.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200") && reply.ends_with(r#"{"id":"needle","v":"x"}"#), "{reply}");
    assert!(!server.wait().ok().stderr.contains("are disconnected"));
}
