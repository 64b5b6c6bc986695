//! Where the work on one newly assigned partition begins, and why it may not. No I/O.
//!
//! | There is | It begins at |
//! |---|---|
//! | `--from TIME` | the first message since TIME |
//! | a commit of release 0.1.0, or one that another tool has moved | that commit |
//! | a stored position | that position |
//! | none of these | where the log began when the subscription did |
//!
//! A request to write again, and a load under `pause`, then send it further back.

use std::ops::Range;

use super::FRESH_START;
use crate::order::Seal;
use crate::subscription::{Note, Position, Subscription, Timeline};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{now, show_date};

/// The lead of a new owner's serial over the last owner's, in microseconds.
const SERIAL_STEP: i64 = 1_000_000;

/// The first offset whose message is stamped at or after a time.
#[derive(Debug, Clone, Copy)]
pub struct Since {
    pub time: i64,
    pub offset: i64,
}

#[derive(Debug, Clone)]
pub struct Place {
    pub position: Position,
    /// The offsets that the partition holds.
    pub held: Range<i64>,
    /// What the group has, if it was made under this subscription.
    commit: Option<(i64, Note)>,
    /// Whether somebody has moved it on purpose.
    moved: bool,
}

impl Place {
    pub fn new(
        subscription: &Subscription,
        partition: i32,
        held: Range<i64>,
        stored: Option<Position>,
        commit: Option<(i64, Note)>,
    ) -> Self {
        let outside = commit.clone().filter(|(_, note)| note.subscription.is_none());
        let position = match (stored, &outside) {
            (Some(stored), _) => stored,
            (None, Some((offset, note))) => inherit(partition, *offset, note.clone()),
            (None, None) => Position { partition, offset: subscription.start_of(partition), ..Position::default() },
        };
        let mut place = Self { position, held, commit, moved: false };
        if let Some((offset, _)) = outside.filter(|(offset, _)| *offset != place.position.offset) {
            place.move_to(Since { time: now(), offset });
        }
        if place.held.is_empty() && place.held.start > 0 && place.position.timeline == Timeline::default() {
            // Whatever the partition has had was published before now.
            place.position.timeline.skip_to(now());
        }
        place.position.serial = now().max(place.position.serial + SERIAL_STEP);
        place.position.note.subscription = Some(subscription.id.clone());
        place
    }

    pub fn at(&self) -> i64 {
        self.position.offset
    }

    /// Whether the group has this very commit already.
    pub fn is_committed(&self) -> bool {
        self.commit.as_ref().is_some_and(|(offset, note)| (*offset, note) == (self.at(), &self.position.note))
    }

    /// Fails if retention may have removed a message that was published since the time.
    pub fn check_reaches_back(&self, since: Since, cause: &str) -> Result<()> {
        let Position { timeline, reached, .. } = &self.position;
        let start = self.held.start;
        if start == 0 || start < since.offset || timeline.all_older(start, since.time, *reached) {
            return Ok(());
        }
        Err(Error::new(
            Code::StreamPosition,
            format!(
                "{cause} needs every message since {}, but retention has removed the offsets below {start}, and some of \
             them may be that recent. Load a newer export with --as-of and --sweep. If it still lies before the oldest \
             message, or you know that nothing is missing, start the consumer once with --allow-missing",
                show_date(since.time)
            ),
        ))
    }

    pub fn move_to(&mut self, since: Since) {
        if since.offset > self.position.reached {
            self.position.timeline.skip_to(since.time);
        }
        self.set_offset(since.offset);
        self.moved = true;
    }

    /// Goes back to `offset`, but never forwards.
    pub fn rewind(&mut self, offset: i64) {
        self.set_offset(self.at().min(offset.max(self.held.start)));
    }

    /// A debt belongs to the offset that it was committed with.
    fn set_offset(&mut self, offset: i64) {
        if std::mem::replace(&mut self.position.offset, offset) != offset {
            self.position.note.debt = 0;
        }
    }

    /// Fails unless the log has the offset to begin at.
    pub fn check_in_log(&self) -> Result<()> {
        let (at, held) = (self.at(), &self.held);
        let fault = if at < held.start {
            format!("retention has removed offsets {at} to {} before they were written to this table", held.start - 1)
        } else if at > held.end {
            format!("the committed offset {at} lies past the end, {}, as when a topic is made again", held.end)
        } else {
            return Ok(());
        };
        Err(Error::new(Code::StreamPosition, format!("{fault}; {FRESH_START}")))
    }

    /// Notes that the messages from here on give other values than before. Those that were not committed may have
    /// been written all the same.
    pub fn change_mapping(&mut self) {
        let position = &mut self.position;
        position.mapped_from = position.reached;
        position.lift = position.lift.again(position.reached..self.held.end);
    }

    /// Fails if a message would be written again, at its version, with other values.
    pub fn check_mapping(&mut self, setting: Option<&str>) -> Result<()> {
        let Position { offset, mapped_from, inherited_below, lift, .. } = &mut self.position;
        if offset < mapped_from {
            let settings = setting.map_or_else(|| "the settings have".into(), |setting| format!("`{setting}` has"));
            return Err(Error::new(
                Code::StreamPosition,
                format!(
                    "{settings} changed since offsets {offset} to {} were written, and writing them again would mix old \
                 and new values in their rows. Leave out --from, or give it a later time; to mend the rows, load a \
                 fresh export with --as-of and --restate",
                    *mapped_from - 1
                ),
            ));
        }
        // Nothing says which settings these were written with.
        if self.moved && offset < inherited_below {
            *lift = lift.again(*offset..*inherited_below);
        }
        Ok(())
    }
}

/// The position of a commit that came with none.
fn inherit(partition: i32, offset: i64, note: Note) -> Position {
    let mut position = Position { partition, offset, note, ..Position::default() };
    if offset > 0 {
        (position.reached, position.inherited_below) = (offset, offset);
        position.seal = Some(Seal::unknown_below(offset));
        position.timeline.skip_to(now());
    }
    position
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(stored: Option<i64>, commit: Option<(i64, Option<&str>)>) -> Place {
        let subscription = Subscription { id: "ours".into(), starts: [(0, 350)].into(), ..Subscription::default() };
        let stored = stored.map(|offset| Position { offset, reached: offset, ..Position::default() });
        let note = |id: Option<&str>| Note { subscription: id.map(str::to_owned), ..Note::default() };
        Place::new(&subscription, 0, 350..900, stored, commit.map(|(offset, id)| (offset, note(id))))
    }

    #[test]
    fn the_stored_position_counts_unless_another_tool_has_committed() {
        assert_eq!(place(Some(500), None).at(), 500);
        assert_eq!(place(Some(500), Some((800, Some("ours")))).at(), 500);
        assert_eq!(place(Some(500), Some((400, None))).at(), 400);
        assert_eq!(place(None, Some((800, None))).position.inherited_below, 800);
        assert_eq!(place(None, Some((800, Some("earlier")))).at(), 350);
        let committed = |commit| place(Some(500), Some(commit)).is_committed();
        assert_eq!([(500, Some("ours")), (499, Some("ours")), (500, None)].map(committed), [true, false, false]);
    }

    #[test]
    fn a_position_outside_the_log_needs_a_move() {
        for stored in [349, 901] {
            let mut place = place(Some(stored), None);
            assert!(place.check_in_log().unwrap_err().to_string().contains("--from"));
            place.move_to(Since { time: 0, offset: 400 });
            assert_eq!((place.check_in_log(), place.at()), (Ok(()), 400));
        }
    }

    #[test]
    fn a_time_needs_an_older_message_in_the_log_or_in_memory() {
        let mut place = place(Some(350), None);
        let reaches = |place: &Place, time, offset| place.check_reaches_back(Since { time, offset }, "it").is_ok();
        assert!(reaches(&place, 10, 351) && !reaches(&place, 10, 350));
        place.position.timeline.see(349, 9);
        assert!(reaches(&place, 10, 350) && !reaches(&place, 9, 350));
    }
}
