//! `scylla-proxy` in front of the tests' Cassandra node, to stop chosen writes on their way to it.

use std::net::TcpListener;
use std::time::Duration;

use scylla::errors::DbError;
use scylla_proxy::{
    Condition, Node, Reaction, RequestFrame, RequestOpcode, RequestReaction, RequestRule, RunningProxy, ShardAwareness,
    TargetShard,
};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Sandbox, block_on};

/// What becomes of a write.
#[derive(Clone, Debug)]
pub enum Mishap {
    /// It is never carried out, and never answered.
    Hang,
    Delay(Duration),
    /// It is answered with this error and message, and not carried out.
    Refusal(DbError, &'static str),
}

impl Mishap {
    pub const OVERLOADED: Self = Self::Refusal(DbError::Overloaded, "Server is in overloaded state");
}

pub struct Proxy {
    running: RunningProxy,
    struck: UnboundedReceiver<(RequestFrame, Option<TargetShard>)>,
}

impl Proxy {
    /// Starts a proxy, and points the sandbox's `lastword.toml` at it.
    pub fn before(sandbox: &Sandbox) -> Self {
        // The proxy binds its port itself, and another test may take it first.
        let start = |_| {
            let address = TcpListener::bind("127.0.0.1:0").and_then(|port| port.local_addr()).ok()?;
            let node =
                Node::new(sandbox.addresses.cassandra.parse().unwrap(), address, ShardAwareness::Unaware, None, None);
            Some((address, block_on(scylla_proxy::Proxy::new([node]).run()).ok()?))
        };
        let (address, running) = (0..5).find_map(start).expect("a free port");
        sandbox.configure(&format!("cassandra.nodes = ['{address}']"));
        Self { running, struck: unbounded_channel().1 }
    }

    /// From now on, of the writes that hold `text`, the first `spared` pass and the others meet with `mishap`.
    pub fn strike(&mut self, text: &str, spared: usize, mishap: Mishap) {
        self.strike_bytes(text.as_bytes(), spared, mishap);
    }

    /// The same for any prepared request that holds `bytes`.
    pub fn strike_bytes(&mut self, bytes: &[u8], spared: usize, mishap: Mishap) {
        let is_write = Condition::any([RequestOpcode::Execute, RequestOpcode::Batch].map(Condition::RequestOpcode));
        let chosen = is_write.and(Condition::BodyContainsCaseSensitive(bytes.into()));
        let reaction = match mishap {
            Mishap::Hang => RequestReaction::drop_frame(),
            Mishap::Delay(time) => RequestReaction::delay(time),
            Mishap::Refusal(error, text) => RequestReaction::forge_with_error_and_message(error, Some(text.into())),
        };
        let (feedback, struck) = unbounded_channel();
        self.struck = struck;
        self.running.running_nodes[0].change_request_rules(Some(vec![
            RequestRule(chosen.clone().and(Condition::TrueForLimitedTimes(spared)), RequestReaction::noop()),
            RequestRule(chosen, reaction.with_feedback_when_performed(feedback)),
        ]));
    }

    /// How many writes have met with the latest mishap.
    pub fn struck(&self) -> usize {
        self.struck.len()
    }

    /// Lets every write pass.
    pub fn relent(&mut self) {
        self.running.turn_off_rules();
    }
}
