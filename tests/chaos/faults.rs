//! Carries out the faults of a schedule, and counts the writes that each one hits.

use std::net::TcpStream;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;
use scylla::statement::Consistency;

use crate::brokers::Brokers;
use crate::cluster::Cluster;
use crate::network::{Harm, Network};
use crate::reader::has_answer;
use crate::run::Run;
use crate::schedule::{Fault, Kind};
use crate::writers::{LOADER, Writers};

/// How long writes are held before the blow. A consumer commits more often, so one that does so early has done it.
const WIND_UP: Duration = Duration::from_millis(500);

/// A fault that has struck.
pub struct Blow {
    pub kind: Kind,
    /// The writes whose replies it harmed, or that its victim had in flight.
    pub hits: u64,
}

pub struct Striker<'a> {
    pub cluster: &'a Cluster,
    pub brokers: &'a Brokers,
    pub keyspace: &'a str,
    pub network: &'a Network,
    pub writers: &'a Writers<'a>,
    pub run: &'a Run,
}

impl Striker<'_> {
    pub fn play(&self, lane: &[Fault]) -> Vec<Blow> {
        let play = |fault: &Fault| {
            sleep(fault.after);
            let hits = fault.harm.map_or_else(|| self.strike(fault), |harm| Some(self.harm_replies(fault, harm)))?;
            self.run.note(format_args!("{:?} is over, and has hit {hits} writes", fault.kind));
            Some(Blow { kind: fault.kind, hits })
        };
        lane.iter().take_while(|_| !self.run.is_over()).filter_map(play).collect()
    }

    /// Harms every request while the writers are busy, and again if no write was among them.
    fn harm_replies(&self, fault: &Fault, harm: Harm) -> u64 {
        let sent = || self.network.traffic(fault.target).sent;
        let (mut before, mut hits) = (sent(), 0);
        self.run.wait(format_args!("there is a write for {fault:?}"), || {
            if sent() > before {
                self.run.note(format_args!("{fault:?}"));
                hits = self.network.harming(fault.target, harm, |hits| {
                    sleep(fault.lasts);
                    hits.load(SeqCst)
                });
                before = sent();
            }
            hits > 0
        });
        hits
    }

    /// A writer may end between the aim and the blow, and is then aimed at again.
    fn strike(&self, fault: &Fault) -> Option<u64> {
        let mut hits = None;
        self.run.wait(format_args!("there is a victim for {fault:?}"), || {
            hits = self.try_strike(fault);
            hits.is_some() || !fault.is_aimed || self.is_too_late(fault)
        });
        hits
    }

    /// Gives `None` if the victim was not running.
    fn try_strike(&self, fault: &Fault) -> Option<u64> {
        let Fault { kind, target, lasts, .. } = *fault;
        let hits = if fault.is_aimed { self.aim(fault) } else { self.network.traffic(target).waiting };
        self.run.note(format_args!("{fault:?}"));
        let (writer, node) = (target.writers[0], target.node.unwrap_or_default());
        let name = format!("cassandra{}", node + 1);
        match kind {
            Kind::KillConsumer | Kind::KillLoader => {
                return self.writers.end(writer, Signal::KILL, lasts).then_some(hits);
            }
            Kind::Rebalance => return self.writers.end(writer, Signal::TERM, lasts).then_some(hits),
            Kind::FreezeConsumer | Kind::FreezeLoader => return self.writers.freeze(writer, lasts).then_some(hits),
            Kind::FreezeNode => {
                self.cluster.servers.signal(&name, Signal::STOP);
                sleep(lasts);
                self.cluster.servers.signal(&name, Signal::CONT);
            }
            Kind::RestartNode => {
                // The script takes a while to kill.
                self.cluster.servers.signal(&name, Signal::STOP);
                self.network.disconnect(node);
                self.restart(&name, lasts, &["up", "cassandra", "3"]);
                self.run.wait("the node listens", || TcpStream::connect(self.network.node(node)).is_ok());
                let before = self.network.traffic(target).done;
                self.network.connect(node);
                self.run.wait("the node takes writes again", || self.network.traffic(target).done > before);
            }
            Kind::RestartBroker => {
                self.cluster.servers.signal("kafka", Signal::STOP);
                self.restart("kafka", lasts, &["up", "kafka"]);
            }
            Kind::ChangeLeader => self.change_leader(lasts),
            Kind::CutLink => return Some(hits + self.cut_link(fault)),
            Kind::LostReply | Kind::LateReply | Kind::Overloaded => panic!("{fault:?} names no harm"),
        }
        Some(hits)
    }

    /// Kills a broker that leads part of the topic, and keeps it away until others lead all that it did.
    fn change_leader(&self, away: Duration) {
        let mut busiest = None;
        self.run.wait("a broker leads the topic", || {
            busiest = self.brokers.busiest();
            busiest.is_some()
        });
        let Some(id) = busiest else { return };
        let name = Brokers::name(id);
        self.cluster.servers.run(&["kill", &name]);
        self.run.wait(format_args!("other brokers lead what {name} did"), || self.brokers.have_replaced(id));
        self.run.note(format_args!("{name} is dead, and other brokers lead in its place"));
        self.restart(&name, away, &["up", "kafka"]);
        self.run.wait(format_args!("{name} is in sync again"), || self.brokers.are_in_sync());
    }

    /// Cuts the target's node off from the other data centre, and counts the writes that it is sent meanwhile.
    fn cut_link(&self, fault: &Fault) -> u64 {
        let backbone = self.cluster.backbone.as_ref().expect("two data centres");
        let cut_off = self.cluster.session(fault.target.node.expect("a node"), self.keyspace);
        let can_read_at = |level| has_answer(&cut_off, "SELECT id FROM t WHERE id = 0", level);
        self.run.wait("the data centres are linked", || backbone.crossings() > 0 && can_read_at(Consistency::Quorum));
        let before = self.network.traffic(fault.target).sent;
        backbone.cut();
        sleep(fault.lasts);
        // A node that is frozen would fail the next read too.
        self.run.wait("the isolated node answers", || can_read_at(Consistency::LocalOne));
        if can_read_at(Consistency::Quorum) {
            self.run.complain("the network was not partitioned: a read has reached the other data centre".into());
        }
        let hits = self.network.traffic(fault.target).sent - before;
        backbone.heal();
        self.run.wait("the link has healed", || can_read_at(Consistency::All));
        hits
    }

    /// Returns when the target has writes in flight, with their number.
    fn aim(&self, fault: &Fault) -> u64 {
        let (what, mut waiting) = (format!("there is a write for {fault:?}"), 0);
        self.network.harming(fault.target, Harm::Hold, |held| {
            self.run.wait(&what, || held.load(SeqCst) > 0 || self.is_too_late(fault));
            sleep(WIND_UP);
            self.run.wait(&what, || {
                waiting = self.network.traffic(fault.target).waiting;
                waiting > 0 || self.is_too_late(fault)
            });
        });
        waiting
    }

    fn is_too_late(&self, fault: &Fault) -> bool {
        fault.target.writers == [LOADER] && self.writers.has_loaded()
    }

    fn restart(&self, name: &str, away: Duration, up: &[&str]) {
        self.cluster.servers.run(&["kill", name]);
        sleep(away);
        self.cluster.servers.run(up);
        self.run.note(format_args!("{name} is up again"));
    }
}
