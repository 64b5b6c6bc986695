//! `scripts/servers` hands out only the addresses of servers that it runs.

use std::net::TcpListener;
use std::process::Command;

use testkit::*;

/// Runs the script as if `kafka_port` were its Kafka's, and returns its complaint.
fn refusal(kafka_port: u16, args: &[&str]) -> String {
    let output = Command::new(root().join("scripts/servers"))
        .args(args)
        .env("LASTWORD_PORT_OFFSET", (kafka_port - 9092).to_string())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(output.stdout.is_empty(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_port_that_another_program_holds_is_refused() {
    // Just above the ports of the private servers, and so still this checkout's own.
    let shared = Addresses::shared().kafka;
    let port = shared.rsplit_once(':').unwrap().1.parse::<u16>().unwrap() + 40;
    let _holder = TcpListener::bind(("127.0.0.1", port)).unwrap();

    let message = refusal(port, &["up", "kafka"]);
    assert!(message.contains(&format!("127.0.0.1:{port}")), "{message}");
    assert!(message.contains("LASTWORD_PORT_OFFSET"), "{message}");
    let message = refusal(port, &["env"]);
    assert!(message.contains("scripts/servers up"), "{message}");
}
