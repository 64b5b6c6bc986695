//! A relay in front of the tests' Cassandra node that loses the reply to a write which has been carried out.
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
const RESULT: u8 = 0x08;
const EXECUTE: u8 = 0x0A;
const BATCH: u8 = 0x0D;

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
    let (streams, state) = (watched.clone(), shared.clone());
    pass(&client, &node, move |request| {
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

fn write_timeout(reply: &[u8]) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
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
    [&[reply[0], 0][..], &stream_id(reply), &[ERROR], &(body.len() as u32).to_be_bytes(), &body].concat()
}
