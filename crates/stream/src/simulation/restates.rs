//! Histories in which wrong settings are deployed and then undone, around the real [`Leftovers`] and [`VersionFloor`].
//!
//! A restate may be killed, run twice, or have wrong settings itself. Each history must end as the right settings' messages
//! add up, unless a restate is refused.

use rand::prelude::*;

use super::consumer::{Consumer, Rule};
use super::loader::{LoadKind, Loader};
use super::log::{Kind, Log, Message, RIGHT};
use super::nights::{TICKS, end_of_tick, export};
use super::{LOGS, failures, judge};
use crate::consumer::restate::leftovers::{Effect, Leftovers};
use crate::kafka::Offset;
use crate::order::{Placement, Summary, VersionFloor};
use lastword_core::model::{Tick, Version};

const COLUMNS: [&str; 2] = ["first", "second"];

/// The real way, and two with a part left out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Whole,
    WithNoFloor,
    WithNoSurvey,
}

/// A log, and the consumers that read it with one set of settings after another.
struct Deploys {
    log: Log,
    consumer: Consumer,
    loader: Loader,
    /// Every set since the first bad deploy, the present one last.
    settings: Vec<u64>,
    /// The offset at which that began.
    bad_from: i64,
}

impl Deploys {
    fn present(&self) -> Log {
        self.log.read_with(self.settings.last().copied().unwrap_or(RIGHT))
    }

    /// Takes some steps of an ordinary day. The files' settings are always right.
    fn go_on(&mut self, random: &mut StdRng) {
        for _ in 0..random.random_range(0..12) {
            match random.random_range(0..12) {
                0..=2 => self.log.publish(random),
                3..=8 => self.consumer.work(&self.present(), random),
                9 => self.consumer.kill(),
                10 => self.log.clean(self.bad_from, random),
                _ if self.log.kind == Kind::Late => {
                    let as_of = end_of_tick(random.random_range(TICKS));
                    let file = export(&self.log.read_with(RIGHT), as_of);
                    self.loader.load(&mut self.consumer.table, &file, LoadKind::Snapshot(as_of));
                }
                _ => {}
            }
        }
    }

    /// Returns false if it is refused.
    fn restate(&mut self, settings: u64, method: Method) -> bool {
        self.consumer.kill();
        let (from, end) = (self.bad_from, self.log.end());
        let formers = Vec::from_iter(self.settings.iter().map(|former| self.log.read_with(*former)));
        let mut written = self.consumer.history(from).summary();
        for former in &formers {
            written.merge(&self.consumer.rank_again(former, from, None).0);
        }
        if method == Method::WithNoFloor {
            written = Summary::default();
        }
        let floor = VersionFloor { offsets: Offset::new(from)..Offset::new(end), written };

        let present = self.log.read_with(settings);
        let (_, placements) = self.consumer.rank_again(&present, from, Some(floor.clone()));
        let mut leftovers = Leftovers::new(false);
        for offset in from..end {
            let former = formers.iter().filter_map(|former| former.at(offset)).map(effect).collect();
            let present = present.at(offset).and_then(|message| match placements[&offset] {
                Placement::At(_) => Some(effect(message)),
                Placement::Superseded => Some(Effect { columns: COLUMNS.to_vec(), ..effect(message) }),
                Placement::Unknown => None,
            });
            leftovers.see((0, Offset::new(offset)), former, present.as_slice()).unwrap();
        }
        if leftovers.finish().is_err() && method != Method::WithNoSurvey {
            return false;
        }
        self.consumer.restate(floor);
        self.settings.push(settings);
        true
    }
}

fn effect(message: &Message) -> Effect<'static> {
    let is_written = |(index, _): &(usize, &str)| message.row.is_none_or(|row| row[*index].is_some());
    Effect {
        key: message.key,
        tick: Tick::from_micros(message.tick),
        delete: message.row.is_none().then_some(Version::UNDATED),
        columns: COLUMNS.into_iter().enumerate().filter(is_written).map(|(_, name)| name).collect(),
    }
}

/// A restate refuses a compacted log. It also ends a block, which one with late messages and no room cannot have.
fn restatable_log(random: &mut StdRng) -> Log {
    loop {
        let log = Log::random(random);
        if !log.is_compacted && log.kind != Kind::LateAndDense {
            return log;
        }
    }
}

/// Plays one history. Returns whether its restates were carried out, or says what is wrong with its end.
fn play(seed: u64, method: Method) -> Result<bool, String> {
    let random = &mut StdRng::seed_from_u64(seed);
    let log = restatable_log(random);
    let (consumer, loader) = (Consumer::new(&log, Rule::Present), Loader::new(false));
    let mut deploys = Deploys { log, consumer, loader, settings: Vec::new(), bad_from: 0 };
    deploys.go_on(random);
    deploys.consumer.catch_up(&deploys.present(), random);

    deploys.consumer.kill();
    deploys.bad_from = deploys.consumer.committed().max(deploys.log.end());
    deploys.consumer.skip_to(deploys.bad_from);
    deploys.settings.push(random.random());
    deploys.log.publish(random);
    deploys.go_on(random);

    let first_tries = [vec![], vec![RIGHT], vec![random.random()]];
    for settings in first_tries.choose(random).unwrap().iter().chain([&RIGHT]) {
        if !deploys.restate(*settings, method) {
            return Ok(false);
        }
        deploys.go_on(random);
    }
    while deploys.log.has_more() {
        deploys.go_on(random);
    }
    let right = deploys.present();
    deploys.consumer.catch_up(&right, random);

    let (found, expected) = (deploys.consumer.table.rows(), judge(right.kind, right.published()));
    if found != expected {
        return Err(format!("seed {seed}: the table has {found:?}, not {expected:?}, after {right:?}"));
    }
    if right.kind == Kind::Late && !deploys.consumer.has_kept_to_the_ticks(&right) {
        return Err(format!("seed {seed}: a version has left its tick, in {right:?}"));
    }
    Ok(true)
}

#[test]
fn a_restate_ends_as_the_right_settings_give_or_is_refused() {
    let wrong = failures(LOGS / 4, |seed| play(seed, Method::Whole).map(drop));
    let shortest = wrong.iter().min_by_key(|fault| fault.len());
    assert!(wrong.is_empty(), "{} histories end wrong; the shortest is {shortest:?}", wrong.len());

    let carried_out = (0..LOGS / 40).filter(|seed| play(*seed, Method::Whole) == Ok(true)).count() as u64;
    assert!(carried_out > LOGS / 100, "only {carried_out} of {} are carried out", LOGS / 40);
}

#[test]
fn the_judge_fails_a_restate_with_no_floor_and_one_with_no_survey() {
    let wrong = |method| failures(LOGS / 40, |seed| play(seed, method).map(drop)).len() as u64;
    let counts = [Method::WithNoFloor, Method::WithNoSurvey].map(wrong);
    println!("{counts:?} of {} histories each end wrong", LOGS / 40);
    assert!(counts.iter().all(|count| *count > LOGS / 4000), "only {counts:?} histories end wrong");
}
