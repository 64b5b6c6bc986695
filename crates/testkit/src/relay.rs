//! A relay in front of the tests' Cassandra node that loses the reply to a write which has been carried out,
//! turns batches away as an overloaded node does, or adds a warning to replies.
//!
//! It reads only the nine-byte header of each frame of the native protocol, version 4.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::Sandbox;

const HEADER: usize = 9;
const ERROR: u8 = 0x00;
const OPTIONS: u8 = 0x05;
const SUPPORTED: u8 = 0x06;
const RESULT: u8 = 0x08;
const EXECUTE: u8 = 0x0A;
const BATCH: u8 = 0x0D;
const HAS_WARNINGS: u8 = 0x08;
/// The body of the reply to a plain write.
const VOID: [u8; 4] = [0, 0, 0, 1];

/// What the writer gets in place of its reply.
#[derive(Clone, Copy, Debug)]
pub enum Loss {
    /// The connection closes.
    HangUp,
    /// Cassandra's error for a write whose outcome it does not know.
    TimeOut,
}

/// What became of the requests that held the chosen text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub lost: usize,
    /// Those that were answered after the loss.
    pub answered: usize,
}

struct Trap {
    text: String,
    loss: Loss,
    tally: Tally,
}

#[derive(Default)]
struct Shared {
    trap: Option<Trap>,
    /// How many more batches may be in flight.
    room: Option<usize>,
    refused: usize,
    warning: Option<String>,
    closed: bool,
}

pub struct Relay {
    address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
}

impl Relay {
    /// Starts a relay, and points the sandbox's `lastword.toml` at it.
    pub fn before(sandbox: &Sandbox) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let relay = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        sandbox.configure(&format!("cassandra.nodes = ['{}']", relay.address));
        let (node, shared) = (sandbox.addresses.cassandra.clone(), relay.shared.clone());
        thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !shared.lock().unwrap().closed) {
                join(client.expect("a client"), TcpStream::connect(&node).expect("the node"), &shared);
            }
        });
        relay
    }

    /// Loses the next successful reply to a request that holds `text`.
    pub fn lose_reply_to(&self, text: &str, loss: Loss) {
        self.shared.lock().unwrap().trap = Some(Trap { text: text.into(), loss, tally: Tally::default() });
    }

    /// Refuses each batch that arrives while `limit` are in flight.
    pub fn overload_above(&self, limit: usize) {
        self.shared.lock().unwrap().room = Some(limit);
    }

    /// Adds a warning to the reply to every write.
    pub fn warn(&self, warning: &str) {
        self.shared.lock().unwrap().warning = Some(warning.into());
    }

    pub fn refused(&self) -> usize {
        self.shared.lock().unwrap().refused
    }

    /// The reply was lost, and its request was sent again.
    #[track_caller]
    pub fn assert_tried_again(&self) {
        let tally = self.shared.lock().unwrap().trap.as_ref().expect("a reply to lose").tally;
        assert!(tally.lost == 1 && tally.answered > 0, "{tally:?}");
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.lock().unwrap().closed = true;
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

fn join(client: TcpStream, node: TcpStream, shared: &Arc<Mutex<Shared>>) {
    let watched = Arc::new(Mutex::new(HashSet::new()));
    let counted = Arc::new(Mutex::new(HashSet::new()));
    let (streams, batches, state) = (watched.clone(), counted.clone(), shared.clone());
    pass(&client, &node, move |request| {
        if let (BATCH, Shared { room: Some(room), .. }) = (request[4], &mut *state.lock().unwrap()) {
            batches.lock().unwrap().insert(stream_id(&request));
            // The node is asked something harmless instead, and its answer is replaced.
            let Some(left) = room.checked_sub(1) else { return Some(frame(&request, OPTIONS, &[])) };
            *room = left;
        }
        let holds = |trap: &Trap| memchr::memmem::find(&request, trap.text.as_bytes()).is_some();
        if [EXECUTE, BATCH].contains(&request[4]) && state.lock().unwrap().trap.as_ref().is_some_and(holds) {
            streams.lock().unwrap().insert(stream_id(&request));
        }
        Some(request)
    });
    let state = shared.clone();
    pass(&node, &client, move |reply| {
        let chosen = watched.lock().unwrap().remove(&stream_id(&reply)) && reply[4] == RESULT;
        let mut state = state.lock().unwrap();
        if counted.lock().unwrap().remove(&stream_id(&reply)) {
            if reply[4] == SUPPORTED {
                state.refused += 1;
                return Some(frame(&reply, ERROR, &[&0x1001_u32.to_be_bytes()[..], &text("Overloaded")].concat()));
            }
            state.room = state.room.map(|room| room + 1);
        }
        if let Some(warning) = state.warning.as_ref().filter(|_| reply[4] == RESULT && reply[HEADER..] == VOID) {
            let mut reply = frame(&reply, RESULT, &[&1_u16.to_be_bytes()[..], &text(warning), &VOID].concat());
            reply[1] = HAS_WARNINGS;
            return Some(reply);
        }
        let Some(Trap { loss, tally, .. }) = state.trap.as_mut().filter(|_| chosen) else { return Some(reply) };
        if tally.lost > 0 {
            tally.answered += 1;
            return Some(reply);
        }
        tally.lost += 1;
        match loss {
            Loss::HangUp => None,
            Loss::TimeOut => Some(write_timeout(&reply)),
        }
    });
}

/// Forwards frames through `edit` until either side closes, or it returns `None`.
fn pass(from: &TcpStream, to: &TcpStream, mut edit: impl FnMut(Vec<u8>) -> Option<Vec<u8>> + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        while read_frame(&mut from).ok().and_then(&mut edit).is_some_and(|frame| to.write_all(&frame).is_ok()) {}
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}

fn read_frame(from: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; HEADER];
    from.read_exact(&mut frame)?;
    let length = u32::from_be_bytes(*frame.last_chunk().unwrap());
    frame.resize(HEADER + length as usize, 0);
    from.read_exact(&mut frame[HEADER..])?;
    Ok(frame)
}

fn stream_id(frame: &[u8]) -> [u8; 2] {
    [frame[2], frame[3]]
}

/// A frame to stand in for `other`.
fn frame(other: &[u8], opcode: u8, body: &[u8]) -> Vec<u8> {
    [&[other[0], 0][..], &stream_id(other), &[opcode], &(body.len() as u32).to_be_bytes(), body].concat()
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

fn write_timeout(reply: &[u8]) -> Vec<u8> {
    let (code, local_quorum, received, required) = (0x1100_u32, 6_u16, 0_u32, 1_u32);
    let body = [
        &code.to_be_bytes()[..],
        &text("Operation timed out"),
        &local_quorum.to_be_bytes(),
        &received.to_be_bytes(),
        &required.to_be_bytes(),
        &text("SIMPLE"),
    ]
    .concat();
    frame(reply, ERROR, &body)
}
