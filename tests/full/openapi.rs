//! Schemathesis finds no 5xx, and no reply outside the OpenAPI document.

use std::time::Duration;

use testkit::*;

const TOKEN: &str = "a-token-for-this-test";
const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,\
                      response_schema_conformance,ignored_auth,unsupported_method";

#[test]
fn the_server_keeps_to_its_document() {
    let sandbox = Sandbox::new();
    sandbox.cassandra.execute("CREATE TYPE addr (city text, zip int)");
    // Its keys are few, so that made-up requests find rows.
    let values = "t text, i varint, d decimal, f double, b blob, u uuid, w timestamp, l duration, m map<int, text>, \
                  s set<inet>, x tuple<int, date>, a frozen<addr>, v vector<float, 2>";
    let few =
        Table::keyed(&sandbox, "few", "split-row", &format!("p boolean, c tinyint, {values}"), ("p", &["c DESC"]), 1);
    few.configure("absent = 'null'");
    let full = |c| {
        json!({"p": true, "c": c, "t": "x", "i": 1, "d": 1.5, "f": "NaN", "b": "0x00", "w": T1, "l": "1d", "m": {"1": "x"},
            "u": "123e4567-e89b-42d3-a456-426614174000", "s": ["::1"], "x": [1, null], "a": {"zip": 1}, "v": [1, 2], "at": T1})
    };
    let sparse = |c: i8| json!({"p": c % 2 == 0, "c": c, "op": if c % 3 == 0 { "D" } else { "" }, "at": T2});
    few.deliver(Via::JsonLines, &Vec::from_iter((-128..=127).map(full)));
    few.stream(&Vec::from_iter((-128..=127).step_by(5).map(sparse)));
    let key = "t text, b blob, d decimal, f float, w timestamp, n inet, u timeuuid, i varint, h time, l frozen<list<addr>>, \
               m frozen<map<date, int>>, v vector<float, 2>";
    Table::create(&sandbox, "many", &format!("{key}, PRIMARY KEY (t, b, d, f, w, n, u, i, h, l, m, v)"), 1);

    sandbox.file("token", TOKEN);
    let server = few.serve(&["--token-file", "token"]);
    let (url, header) = (format!("http://{}/openapi.json", server.address()), format!("Authorization: Bearer {TOKEN}"));
    let schemathesis = Program::at(&tool("schemathesis"), sandbox.folder()).patience(Duration::from_secs(600));
    let run = schemathesis.args(&[
        "run",
        &url,
        "--header",
        &header,
        "--checks",
        CHECKS,
        "--seed",
        "1",
        "--max-examples",
        "60",
    ]);
    println!("{}", run.args(&["--phases", "coverage,fuzzing", "--no-color"]).run().ok().stdout);

    let metrics = server.ask("GET", "/metrics", &[("authorization", &format!("Bearer {TOKEN}"))], "").body;
    for route in ["row", "partition", "keys"] {
        assert!(metrics.contains(&format!(r#"route="{route}",status="200",table="{}""#, few.name)), "{metrics}");
    }
    server.terminate().ok();
}
