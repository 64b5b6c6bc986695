//! Kafka's ACLs. rdkafka has no call for them, and Kafka's own tool takes seconds to start for each.

use std::io::{Read, Write};
use std::net::TcpStream;

use testkit::eventually;

const DESCRIBE_ACLS: i16 = 29;
const CREATE_ACLS: i16 = 30;
const ALLOW: u8 = 3;

#[derive(Clone, Copy)]
pub enum Resource {
    Topic = 2,
    Group = 3,
}

/// Returns when the broker has the ACL. A `name` that ends in `*` is a prefix.
pub fn allow(broker: &str, principal: &str, operation: &str, resource: Resource, name: &str) {
    let (name, pattern) = name.strip_suffix('*').map_or((name, 3), |prefix| (prefix, 4));
    let operation = match operation {
        "Read" => 3,
        "Write" => 4,
        "Create" => 5,
        "Delete" => 6,
        "Describe" => 8,
        other => panic!("Kafka has no operation `{other}`"),
    };
    let acl = [vec![resource as u8], text(name), vec![pattern], text(principal), text("*"), vec![operation, ALLOW]];
    let acl = acl.concat();
    // The answer's error code follows its correlation id, a throttle time and the count of results.
    let answer = ask(broker, CREATE_ACLS, &[&1_i32.to_be_bytes()[..], &acl].concat());
    assert_eq!(answer[12..14], [0, 0], "{}", String::from_utf8_lossy(&answer));
    eventually("the broker has the ACL", || {
        String::from_utf8_lossy(&ask(broker, DESCRIBE_ACLS, &acl)).contains(principal)
    });
}

/// Sends version 1 of a request.
fn ask(broker: &str, kind: i16, body: &[u8]) -> Vec<u8> {
    let request = [&kind.to_be_bytes()[..], &1_i16.to_be_bytes(), &0_i32.to_be_bytes(), &text("tests"), body].concat();
    let mut socket = TcpStream::connect(broker).unwrap();
    socket.write_all(&[&(request.len() as u32).to_be_bytes()[..], &request].concat()).unwrap();
    let mut size = [0; 4];
    socket.read_exact(&mut size).unwrap();
    let mut answer = vec![0; u32::from_be_bytes(size) as usize];
    socket.read_exact(&mut answer).unwrap();
    answer
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes()[..], text.as_bytes()].concat()
}
