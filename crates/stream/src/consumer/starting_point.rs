//! Decides at which offset a newly assigned partition starts, and refuses offsets that would be unsafe. No I/O.
//!
//! | There is | It begins at |
//! |---|---|
//! | `--from <TIMESTAMP>` | the first message since that time |
//! | a restate that it has not gone back for | the restate's first offset |
//! | a commit of release 0.1.0, or one that another tool has moved | that commit |
//! | a stored position | that position |
//! | `--after-group`, and the other group has a commit | that commit |
//! | none of these | where the log began when the subscription did |
//!
//! A request to write offsets again, or a load under `pause`, may then rewind it further.

use std::ops::Range;

use super::errors::RELOAD_ADVICE;
use crate::kafka::Offset;
use crate::order::OrderAtCommit;
use crate::subscription::{CommitMetadata, Position, Subscription, Timeline};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{now, show_date};

/// How far a new owner's serial starts above the last owner's, in microseconds, so that late writes of that one lose.
const SERIAL_STEP: i64 = 1_000_000;

/// The first offset whose message is stamped at or after a time.
#[derive(Debug, Clone, Copy)]
pub struct OffsetAtTime {
    pub time: i64,
    pub offset: Offset,
}

/// The position from which one partition is about to be read.
#[derive(Debug, Clone)]
pub struct StartingPoint {
    pub position: Position,
    /// The offsets that Kafka still has for the partition.
    pub held: Range<Offset>,
    /// The serial that the position was last saved with.
    pub last_serial: i64,
    /// The group's committed offset and its metadata, if there is a commit.
    commit: Option<(Offset, CommitMetadata)>,
    /// Whether `--from` or another tool has moved the offset.
    moved: bool,
}

impl StartingPoint {
    pub fn new(
        subscription: &Subscription,
        partition: i32,
        held: Range<Offset>,
        stored: Option<Position>,
        commit: Option<(Offset, CommitMetadata)>,
    ) -> Self {
        let outside = commit.clone().filter(|(_, metadata)| metadata.subscription.is_none());
        let position = match (stored, &outside) {
            (Some(stored), _) => stored,
            (None, Some((offset, metadata))) => inherit(partition, *offset, metadata.clone()),
            (None, None) => Position { partition, offset: subscription.start_of(partition), ..Position::default() },
        };
        let mut starting_point = Self { last_serial: position.serial, position, held, commit, moved: false };
        if let Some((offset, _)) = outside.filter(|(offset, _)| *offset != starting_point.position.offset) {
            starting_point.move_to(OffsetAtTime { time: now(), offset });
        }
        if starting_point.held.is_empty()
            && starting_point.held.start > Offset::ZERO
            && starting_point.position.timeline == Timeline::default()
        {
            // Retention has emptied the partition, so all its messages were published before now.
            starting_point.position.timeline.skip_to(now());
        }
        starting_point.position.serial = now().max(starting_point.position.serial + SERIAL_STEP);
        starting_point.position.metadata.subscription = Some(subscription.id.clone());
        starting_point
    }

    pub fn at(&self) -> Offset {
        self.position.offset
    }

    /// Whether the group has this very commit already.
    pub fn is_committed(&self) -> bool {
        self.commit
            .as_ref()
            .is_some_and(|(offset, metadata)| (*offset, metadata) == (self.at(), &self.position.metadata))
    }

    /// Fails if retention may have removed a message that was published since the time.
    pub fn check_reaches_back(&self, since: OffsetAtTime, cause: &str) -> Result<()> {
        let Position { timeline, reached, .. } = &self.position;
        let start = self.held.start;
        if start == Offset::ZERO || start < since.offset || timeline.all_older(start, since.time, *reached) {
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

    /// A move forwards gives up an unfinished restate, as is right once an export has repaired the rows.
    pub fn move_to(&mut self, since: OffsetAtTime) {
        let skips = since.offset > self.at();
        if self.position.restating_to.take_if(|end| skips || since.offset >= *end).is_some() {
            let partition = self.position.partition;
            tracing::warn!(
                "partition {partition} gives up an unfinished restate; unless an export has repaired its rows, run \
                 that again"
            );
        }
        if since.offset > self.position.reached {
            self.position.timeline.skip_to(since.time);
        }
        self.set_offset(since.offset);
        self.moved = true;
    }

    /// Goes to the first of the offsets that a restate writes again.
    pub fn begin_restate(&mut self, offsets: &Range<Offset>) {
        self.set_offset(offsets.start);
        self.position.restating_to = Some(offsets.end);
    }

    /// Goes back to `offset`, but never forwards.
    pub fn rewind(&mut self, offset: Offset) {
        self.set_offset(self.at().min(offset.max(self.held.start)));
    }

    /// Moving the offset resets the reject level, which counted the messages just before the old offset.
    fn set_offset(&mut self, offset: Offset) {
        if std::mem::replace(&mut self.position.offset, offset) != offset {
            self.position.metadata.reject_level = 0;
        }
    }

    /// Fails unless the log has the offset to begin at.
    pub fn check_in_log(&self) -> Result<()> {
        let (at, held) = (self.at(), &self.held);
        let fault = if at < held.start {
            format!(
                "retention has removed offsets {at} to {} before they were written to this table",
                held.start.previous()
            )
        } else if at > held.end {
            format!("the committed offset {at} lies past the end, {}, as when a topic is made again", held.end)
        } else {
            return Ok(());
        };
        Err(Error::new(Code::StreamPosition, format!("{fault}; {RELOAD_ADVICE}")))
    }

    /// Records that the mapping settings have changed. Uncommitted messages may already have been written with the old
    /// settings, so they get higher versions, and their new values replace the old ones.
    pub fn change_mapping(&mut self) {
        let position = &mut self.position;
        position.mapped_from = position.reached;
        position.boost = position.boost.again(position.reached..self.held.end);
    }

    /// Records that the messages from here on are written with the stored settings of this name.
    pub fn note_settings(&mut self, name: String) {
        let position = &mut self.position;
        position.spans.note(name, position.offset, position.reached, &self.held);
    }

    /// Fails if a committed message would be written again with the same version but other values. Cassandra would then
    /// mix cells of both writes in one row.
    pub fn check_mapping(&mut self, setting: Option<&str>) -> Result<()> {
        let Position { offset, mapped_from, inherited_below, boost, .. } = &mut self.position;
        if offset < mapped_from {
            let settings = setting.map_or_else(|| "the settings have".into(), |setting| format!("`{setting}` has"));
            return Err(Error::new(
                Code::StreamPosition,
                format!(
                    "{settings} changed since offsets {offset} to {} were written, and writing them again would mix old \
                 and new values in their rows. Leave out --from, or give it a later time; if the earlier settings were \
                 wrong, add --restate",
                    mapped_from.previous()
                ),
            ));
        }
        // The settings that these offsets were written with are unknown, so they are written at higher versions.
        if self.moved && offset < inherited_below {
            *boost = boost.again(*offset..*inherited_below);
        }
        Ok(())
    }
}

/// Makes a position for a commit of release 0.1.0 or of another tool, which stored none.
pub fn inherit(partition: i32, offset: Offset, metadata: CommitMetadata) -> Position {
    let mut position = Position { partition, offset, metadata, ..Position::default() };
    if offset > Offset::ZERO {
        (position.reached, position.inherited_below) = (offset, offset);
        position.snapshot = Some(OrderAtCommit::unknown_below(offset));
        position.timeline.skip_to(now());
    }
    position
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starting_point(stored: Option<i64>, commit: Option<(i64, Option<&str>)>) -> StartingPoint {
        let subscription =
            Subscription { id: "ours".into(), starts: [(0, Offset::new(350))].into(), ..Subscription::default() };
        let stored = stored.map(Offset::new).map(|offset| Position { offset, reached: offset, ..Position::default() });
        let metadata =
            |id: Option<&str>| CommitMetadata { subscription: id.map(str::to_owned), ..CommitMetadata::default() };
        StartingPoint::new(
            &subscription,
            0,
            Offset::new(350)..Offset::new(900),
            stored,
            commit.map(|(offset, id)| (Offset::new(offset), metadata(id))),
        )
    }

    #[test]
    fn the_stored_position_counts_unless_another_tool_has_committed() {
        assert_eq!(starting_point(Some(500), None).at().get(), 500);
        assert_eq!(starting_point(Some(500), Some((800, Some("ours")))).at().get(), 500);
        assert_eq!(starting_point(Some(500), Some((400, None))).at().get(), 400);
        assert_eq!(starting_point(None, Some((800, None))).position.inherited_below.get(), 800);
        assert_eq!(starting_point(None, Some((800, Some("earlier")))).at().get(), 350);
        let committed = |commit| starting_point(Some(500), Some(commit)).is_committed();
        assert_eq!([(500, Some("ours")), (499, Some("ours")), (500, None)].map(committed), [true, false, false]);
    }

    #[test]
    fn a_position_outside_the_log_needs_a_move() {
        for stored in [349, 901] {
            let mut starting_point = starting_point(Some(stored), None);
            assert!(starting_point.check_in_log().unwrap_err().to_string().contains("--from"));
            starting_point.move_to(OffsetAtTime { time: 0, offset: Offset::new(400) });
            assert_eq!((starting_point.check_in_log(), starting_point.at().get()), (Ok(()), 400));
        }
    }

    #[test]
    fn a_time_needs_an_older_message_in_the_log_or_in_memory() {
        let mut starting_point = starting_point(Some(350), None);
        let reaches = |starting_point: &StartingPoint, time, offset| {
            starting_point.check_reaches_back(OffsetAtTime { time, offset: Offset::new(offset) }, "it").is_ok()
        };
        assert!(reaches(&starting_point, 10, 351) && !reaches(&starting_point, 10, 350));
        starting_point.position.timeline.see(Offset::new(349), 9);
        assert!(reaches(&starting_point, 10, 350) && !reaches(&starting_point, 9, 350));
    }
}
