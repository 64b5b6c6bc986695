//! `lwt`: a lightweight transaction writes a record only if its version is above the row's.
//!
//! The newest whole record wins, and a replay is counted as stale. `IF version < ?` never holds for
//! a missing row and `IF version = null` only for one, so a wrong guess costs a second request:
//!
//! | Asked | Reply | Next |
//! |---|---|---|
//! | `IF version < 20` | no row | `IF version = null` |
//! | `IF version = null` | another writer came first, with 10 | `IF version < 20` |
//! | `IF version < 20` | none: the reply is lost | the same again |
//! | `IF version < 20` | the row has 20 | done: that was our own write |

use lastword_core::model::StoredRow;

use super::{Condition, Content, Needs, Reply, Stamp, Step, Strategy, Winner, Write, marked};

/// The strategy `lwt`.
pub struct Lwt;

impl Strategy for Lwt {
    fn name(&self) -> &'static str {
        "lwt"
    }

    fn needs(&self) -> Needs {
        Needs { dates: true, whole_rows: true, version_columns: true, detects_stale: true, ..Needs::default() }
    }

    fn step(&self, write: &Write, last: Option<Reply>) -> Step {
        let has_version = match last {
            None => write.row_expected,
            Some(Reply::Applied) => return Step::Applied,
            Some(Reply::NotApplied { stored, after_lost_reply }) => match stored {
                Some(stored) if stored == write.version && after_lost_reply => return Step::Applied,
                Some(stored) if stored >= write.version => return Step::Stale,
                _ => stored.is_some(),
            },
        };
        let condition = if has_version { Condition::VersionBelow(write.version) } else { Condition::NoVersion };
        let mut statements = marked::statements(write, Stamp::Server, None);
        if write.removes {
            // Columns of other clients are cleared too, so that a later insert of this key does not inherit them.
            statements.iter_mut().for_each(|marker| marker.content = Content::Blank);
        }
        Step::Ask(statements, condition)
    }

    fn overwrites(&self) -> bool {
        true
    }

    fn wins_by_write_times(&self) -> bool {
        false
    }

    fn winner(&self, rows: &[StoredRow]) -> Option<Winner> {
        marked::winner(rows)
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use lastword_core::model::Channel;

    /// Writers of one key take turns at random against a model of the row, and a third of the replies are lost.
    #[test]
    fn the_newest_of_racing_writers_wins_whatever_is_lost() {
        for seed in 0..300 {
            let mut random = StdRng::seed_from_u64(seed);
            let write = |version, row_expected| Write {
                version,
                channel: Channel::Stream,
                removes: false,
                may_expire: false,
                row_expected,
            };
            let mut writers: Vec<_> = (1..=6).map(|version| (write(version, random.random()), None, false)).collect();
            let mut stored = None;
            while !writers.is_empty() {
                let turn = random.random_range(..writers.len());
                let (write, last, lost) = &mut writers[turn];
                let Step::Ask(_, condition) = Lwt.step(write, *last) else {
                    assert!(stored >= Some(write.version), "seed {seed}: gave up early");
                    assert!(
                        write.version < 6 || Lwt.step(write, *last) == Step::Applied,
                        "seed {seed}: the winner is stale"
                    );
                    writers.swap_remove(turn);
                    continue;
                };
                let holds = match condition {
                    Condition::NoVersion => stored.is_none(),
                    Condition::VersionBelow(bound) => stored.is_some_and(|stored| stored < bound),
                };
                let reply = if holds { Reply::Applied } else { Reply::NotApplied { stored, after_lost_reply: *lost } };
                if holds {
                    assert!(stored.replace(write.version) < Some(write.version), "seed {seed}: went back");
                }
                *lost = random.random_ratio(1, 3);
                *last = if *lost { *last } else { Some(reply) };
            }
            assert_eq!(stored, Some(6), "seed {seed}");
        }
    }
}
