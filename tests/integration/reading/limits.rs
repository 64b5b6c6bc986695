//! The server's stated limits.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use super::server::{one_row, read};
use super::ways::load;
use testkit::*;

/// Sends the start of a request, and no more.
fn begin(server: &Process, start: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream.write_all(start.as_bytes()).unwrap();
    stream
}

fn status(stream: TcpStream) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap().split(' ').nth(1).unwrap().into()
}

fn post(t: &Table, length: usize) -> String {
    format!("POST /v1/{}/rows HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n", t.name)
}

#[test]
fn too_much_is_refused() {
    let t = one_row();
    load(&t, [json!({"id": "large", "v": "x".repeat(1 << 20), "at": T1})]);
    let (server, path) = (t.serve(&[]), format!("/v1/{}/rows", t.name));
    let keys =
        |id: &str, count| server.ask("POST", &path, &[], &json!({"keys": vec![json!({"id": id}); count]}).to_string());
    assert_eq!(keys("needle", 1000).json()["rows"].as_array().unwrap().len(), 1000);
    keys("needle", 1001).is_problem(413, "too_large", "at most 1000");
    keys("large", 40).is_problem(413, "too_large", "32 MiB");
    keys(&"k".repeat(65_536), 1).is_problem(400, "bad_request", "at most 65535");
    assert_eq!(status(begin(&server, &post(&t, (1 << 20) + 1))), "413");
    assert_eq!(status(begin(&server, &format!("GET / HTTP/1.1\r\nX: {}", "x".repeat(128 << 10)))), "431");
    let deep = format!(r#"{{"keys": [{{"id": {}{}}}]}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(server.ask("POST", &path, &[], &deep).status, 400);
    assert_eq!(read(&t, &server).status, 200);
}

#[test]
fn a_full_server_refuses_at_once_and_a_slow_client_gives_its_place_up() {
    let t = one_row();
    let server = t.serve(&["--max-requests", "1"]);
    let mut slow = None;
    eventually("the one place is taken", || {
        slow = Some(begin(&server, &post(&t, 10)));
        server.get("/healthz").0 == 200 && read(&t, &server).status == 429
    });
    read(&t, &server).is_problem(429, "busy", "--max-requests");
    assert_eq!(["/healthz", "/readyz", "/metrics"].map(|path| server.get(path).0), [200; 3]);
    assert_eq!(status(slow.unwrap()), "408");
    assert_eq!(read(&t, &server).status, 200);
}
