//! Finds what wrong settings have written and the right ones would not write over. No I/O.
//!
//! The value that such a write replaced is gone, and no message since the `--from` time has it. For one key:
//!
//! | Offset | The wrong settings wrote | The right ones write | Left over |
//! |---|---|---|---|
//! | 7 | `name`, `phone` | `name` | `phone` |
//! | 8 | a delete | nothing | the row, `name`, `phone` |
//! | 9 | `name` | `name` | `phone` |
//! | 10 | `phone` | `phone` | nothing |
//!
//! A restate is right if nothing is left over at the end.

use std::collections::HashMap;

use crate::kafka::Offset;
use lastword_core::model::{Tick, Version};

/// How many keys are held in memory.
pub const MOST_KEYS: usize = 1_000_000;

/// A message's partition and offset.
pub type Place = (i32, Offset);

/// A write to one row, or to one partition's static columns.
#[derive(Debug, Clone)]
pub struct Effect<'t> {
    /// A hash of the key.
    pub key: u64,
    pub tick: Tick,
    /// The version, if the write is a delete.
    pub delete: Option<Version>,
    /// The columns that it sets or clears.
    pub columns: Vec<&'t str>,
}

/// Why a restate would leave a wrong row.
#[derive(Debug, PartialEq, Eq)]
pub enum Obstacle<'t> {
    /// No message writes over what this one wrote to the column. With no column, that is the row's existence.
    LeftOver {
        place: Place,
        column: Option<&'t str>,
    },
    /// This message brought back a row whose delete, written again, would take what others have stored in it since.
    ComesBack {
        place: Place,
    },
    TooManyKeys,
}

/// The wrong writes to one key that nothing has written over so far.
struct Leftover<'t> {
    /// Of the last message that added to it.
    place: Place,
    /// Only a message of this tick or a later one is sure to get a higher version.
    tick: Tick,
    columns: Vec<&'t str>,
}

/// Is shown the messages of a restate, each partition's in order.
pub struct Leftovers<'t> {
    by_key: HashMap<u64, Leftover<'t>>,
    /// The version of each key's last delete. It is `None` unless others have columns in the rows.
    deletes: Option<HashMap<u64, Version>>,
}

impl<'t> Leftovers<'t> {
    /// `is_shared` says whether other sources or other clients have columns in the rows.
    pub fn new(is_shared: bool) -> Self {
        Self { by_key: HashMap::new(), deletes: is_shared.then(HashMap::new) }
    }

    /// Takes what one message may have written, and what the restate will write for it.
    pub fn see(&mut self, place: Place, former: Vec<Effect<'t>>, present: &[Effect<'t>]) -> Result<(), Obstacle<'t>> {
        for effect in present {
            self.write_over(effect);
            self.check_comeback(place, effect, !former.is_empty())?;
        }
        for mut written in former {
            let own = present.iter().find(|effect| effect.key == written.key);
            if let Some(own) = own {
                remove(&mut written.columns, &own.columns);
            }
            if own.is_none() || !written.columns.is_empty() {
                self.add(place, written);
            }
        }
        let held = self.by_key.len() + self.deletes.as_ref().map_or(0, HashMap::len);
        if held > MOST_KEYS { Err(Obstacle::TooManyKeys) } else { Ok(()) }
    }

    /// Fails with the first leftover, if there is one.
    pub fn finish(self) -> Result<(), Obstacle<'t>> {
        match self.by_key.into_values().min_by_key(|leftover| leftover.place) {
            Some(Leftover { place, columns, .. }) => {
                Err(Obstacle::LeftOver { place, column: columns.first().copied() })
            }
            None => Ok(()),
        }
    }

    fn add(&mut self, place: Place, Effect { key, tick, mut columns, .. }: Effect<'t>) {
        let leftover = self.by_key.entry(key).or_insert(Leftover { place, tick, columns: Vec::new() });
        remove(&mut columns, &leftover.columns);
        leftover.columns.extend(columns);
        (leftover.place, leftover.tick) = (place, leftover.tick.max(tick));
    }

    /// Any write settles whether the row exists, so a leftover goes with its last column.
    fn write_over(&mut self, effect: &Effect<'t>) {
        let Some(leftover) = self.by_key.get_mut(&effect.key).filter(|leftover| leftover.tick <= effect.tick) else {
            return;
        };
        remove(&mut leftover.columns, &effect.columns);
        if leftover.columns.is_empty() {
            self.by_key.remove(&effect.key);
        }
    }

    /// A delete that is written again may lie above the stored row that followed it, until that is written again too.
    fn check_comeback(&mut self, place: Place, effect: &Effect<'t>, was_written: bool) -> Result<(), Obstacle<'t>> {
        let Some(deletes) = &mut self.deletes else { return Ok(()) };
        if let Some(version) = effect.delete {
            deletes.insert(effect.key, version);
            return Ok(());
        }
        let is_hidden = deletes.get(&effect.key).is_some_and(|deleted| *deleted >= effect.tick.first_version());
        if was_written && is_hidden { Err(Obstacle::ComesBack { place }) } else { Ok(()) }
    }
}

fn remove(columns: &mut Vec<&str>, others: &[&str]) {
    // Nearly always they are the same, which is quicker to see.
    if columns == others {
        columns.clear();
    } else {
        columns.retain(|column| !others.contains(column));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(tick: i64, columns: &[&'static str]) -> Vec<Effect<'static>> {
        vec![Effect { key: 1, tick: Tick::from_micros(tick), delete: None, columns: columns.to_vec() }]
    }

    fn delete(tick: i64) -> Vec<Effect<'static>> {
        vec![Effect { delete: Some(Version::from_micros(tick + 1)), ..set(tick, &["name", "phone"]).remove(0) }]
    }

    /// Each message's former and present effects, from offset 7 on.
    fn survey(is_shared: bool, messages: &[[Vec<Effect<'static>>; 2]]) -> Result<(), Obstacle<'static>> {
        let mut leftovers = Leftovers::new(is_shared);
        for (offset, [former, present]) in (7..).zip(messages) {
            leftovers.see((0, Offset::new(offset)), former.clone(), present)?;
        }
        leftovers.finish()
    }

    fn left_over(offset: i64, column: Option<&str>) -> Result<(), Obstacle<'_>> {
        Err(Obstacle::LeftOver { place: (0, Offset::new(offset)), column })
    }

    #[test]
    fn the_example_above() {
        let messages = [
            [set(0, &["name", "phone"]), set(0, &["name"])],
            [delete(0), Vec::new()],
            [set(0, &["name"]), set(0, &["name"])],
            [set(0, &["phone"]), set(0, &["phone"])],
        ];
        assert_eq!(survey(false, &messages[..1]), left_over(7, Some("phone")));
        assert_eq!(survey(false, &messages[..3]), left_over(8, Some("phone")));
        assert_eq!(survey(false, &messages), Ok(()));
    }

    #[test]
    fn a_row_of_only_its_key_is_left_over_too_and_an_older_message_does_not_mend_it() {
        let after = |tick| survey(false, &[[set(1000, &[]), Vec::new()], [Vec::new(), delete(tick)]]);
        assert_eq!([after(0), after(1000)], [left_over(7, None), Ok(())]);
    }

    #[test]
    fn a_shared_row_may_come_back_only_above_its_delete() {
        let back_at = |is_shared, tick| survey(is_shared, &[[delete(0), delete(0)], [set(tick, &[]), set(tick, &[])]]);
        assert_eq!(back_at(true, 0), Err(Obstacle::ComesBack { place: (0, Offset::new(8)) }));
        assert_eq!([back_at(true, 1000), back_at(false, 0)], [Ok(()), Ok(())]);
    }
}
