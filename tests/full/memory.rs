//! Input that would take gigabytes if memory went by averages, or by counts of things and not their size.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use testkit::*;

const PATIENCE: Duration = Duration::from_secs(900);

/// In MiB: `--memory 16MiB`, a few pages, and room for the program itself.
const LOADER_BOUND: u64 = 256;

/// The most memory that a program has had so far, in MiB, unless it has ended.
fn peak(process: &Process) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
    let kibibytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes >> 10)
}

/// Loads a Parquet file that has `large` rows with a `v` of `size`, and then `small` rows. The loader is stopped as
/// soon as it passes its bound.
fn load_uneven(t: &Table, kind: &str, [large, size, small]: [usize; 3]) -> Outcome {
    let writer = python_script("write_uneven.py", t.sandbox.folder()).patience(PATIENCE);
    writer.args(&["a.parquet", kind, &large.to_string(), &size.to_string(), &small.to_string()]).run().ok();
    // Every row is decoded, but few are written.
    t.configure("only = 'id % 1000 = 0'");
    let mut loader = t.loader().args(&["a.parquet", "--memory", "16MiB"]).spawn();
    let deadline = Instant::now() + PATIENCE;
    while loader.is_running() && Instant::now() < deadline {
        let taken = peak(&loader).unwrap_or(0);
        assert!(taken < LOADER_BOUND, "the loader took {taken} MiB");
        std::thread::sleep(Duration::from_millis(5));
    }
    loader.wait()
}

#[test]
fn large_parquet_rows_among_small_ones_load_in_little_memory() {
    let large = sized(10_000, 1_000);
    let small = 300 * large;
    let t = Table::new(ID_AND_V);
    let counts = json!({"read": large + small, "written": (large + small) / 1000});
    load_uneven(&t, "text", [large, 1_500_000, small]).ok().counts(counts);
    assert!(t.value("v", 0) == "7".repeat(1_500_000));
    assert_eq!(t.value("v", large as i32), "7");
}

#[test]
fn a_parquet_page_beyond_the_memory_is_refused_before_it_is_unpacked() {
    let t = Table::new(ID_AND_V);
    load_uneven(&t, "one-page", [300, 1_500_000, 0]).exits(3).says(&[
        "a.parquet",
        "write_batch_size",
        "--memory 430MiB",
    ]);
}

#[test]
fn two_hundred_million_elements_load_in_many_parquet_rows() {
    let t = Table::new("id int PRIMARY KEY, v frozen<list<int>>");
    let (large, small) = sized((2_000, 1_000_000), (1_000, 100_000));
    let counts = json!({"read": large + small, "written": (large + small) / 1000});
    load_uneven(&t, "list", [large, 100_000, small]).ok().counts(counts);
    assert!(t.value("v", 0) == json!(vec![7; 100_000]));
    assert_eq!(t.value("v", large as i32), json!([7]));
}

#[test]
fn two_hundred_million_elements_are_refused_in_one_parquet_row() {
    let t = Table::new("id int PRIMARY KEY, v frozen<list<int>>");
    load_uneven(&t, "one-list", [1, 200_000_000, 0]).exits(3).says(&["a.parquet", "row 1", "128 MiB"]);
}

#[test]
fn clients_that_stop_reading_hold_only_their_places_and_lose_those() {
    const CLIENTS: usize = 300;
    const PLACES: usize = 2;
    /// In MiB. A reply takes 16, and a few times that while it is made.
    const BOUND: u64 = 512;
    let t = Table::new(ID_AND_V);
    t.deliver(
        Via::JsonLines,
        &[json!({"id": 1, "v": "x".repeat(1 << 20), "at": T1}), json!({"id": 2, "v": "x", "at": T1})],
    );
    let server = t.serve(&["--max-requests", &PLACES.to_string()]);
    let (address, body) = (server.address(), json!({"keys": vec![json!({"id": 1}); 16]}).to_string());
    let head =
        format!("POST /v1/{}/rows HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n", t.name, body.len());

    // Each client reads its status and no more, so that one reply is made at a time.
    let (mut stalled, mut refused) = (Vec::new(), 0);
    for _ in 0..CLIENTS {
        let (mut client, mut status) = (TcpStream::connect(&address).unwrap(), [0; 12]);
        client.write_all(format!("{head}{body}").as_bytes()).unwrap();
        client.read_exact(&mut status).unwrap();
        match &status {
            b"HTTP/1.1 200" => stalled.push(client),
            b"HTTP/1.1 429" => refused += 1,
            other => panic!("{}", String::from_utf8_lossy(other)),
        }
        let taken = peak(&server).unwrap();
        assert!(taken < BOUND, "the server took {taken} MiB");
    }
    assert!(stalled.len() >= PLACES && refused > 0, "{refused} were refused");

    // The stalled clients are still connected, so only the server can free their places.
    let path = format!("/v1/{}/row?id=2", t.name);
    eventually("a client that reads is served again", || server.get(&path).0 == 200);
}
