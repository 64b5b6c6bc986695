//! One member of a consumer group.
//!
//! librdkafka announces a rebalance in a callback and then waits for an answer. The callback here only
//! notes it. [`Member::poll`] returns it as an [`Event`], and the caller answers when it is ready:
//!
//! | Event | The caller | Answer |
//! |---|---|---|
//! | `Offered([0, 1])` | finds where each partition is to be read from | [`Member::accept`] |
//! | `Revoked` | finishes its writes and commits | [`Member::release`] |

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset as KafkaOffset, TopicPartitionList};

use super::faults::{Reporter, fault};
use super::partition_lists::{ANSWER_TIME, answered, list, list_at};
use super::settings::{Role, client};
use super::{Message, Offset, Offsets};
use lastword_core::config::KafkaSettings;
use lastword_core::error::Result;

/// The metadata that was committed with each of some offsets.
pub type MetadataTexts = BTreeMap<i32, String>;

/// What a poll found.
#[derive(Debug)]
pub enum Event {
    /// The next message of its partition.
    Message(Message),
    /// A partition has no more messages below `offset`. Transaction markers and aborted or compacted messages leave
    /// gaps, so this can lie well past its last message.
    End { partition: i32, offset: Offset },
    /// The group hands this member these partitions, perhaps none.
    Offered(Vec<i32>),
    /// The group takes back every partition.
    Revoked,
    /// A partition no longer has the offset that was to be read next, and is not being read.
    OutOfRange,
}

/// Dropping a member leaves the group and commits nothing.
pub struct Member {
    consumer: BaseConsumer<Listener>,
    topic: String,
}

impl Member {
    pub(super) fn join(settings: &KafkaSettings, reporter: Reporter, role: Role<'_>, topic: &str) -> Result<Self> {
        let listener = Listener { reporter, events: Mutex::default() };
        let member = Self { consumer: client(settings, role, listener)?, topic: topic.to_owned() };
        member.answer("subscribe to", member.consumer.subscribe(&[topic]))?;
        Ok(member)
    }

    /// Waits up to `wait` for an event. Failures that may pass are logged, and librdkafka tries again.
    pub fn poll(&self, wait: Duration) -> Result<Option<Event>> {
        let events = || self.consumer.context().events();
        // `renew_login` may have met one.
        if let Some(rebalance) = events().rebalance.take() {
            return Ok(Some(rebalance));
        }
        match self.consumer.poll(wait) {
            Some(Ok(message)) => Ok(Some(Event::Message(Message::copy_of(&message)))),
            None => Ok(events().rebalance.take()),
            Some(Err(KafkaError::PartitionEOF(partition))) => {
                Ok(events().end.take().map(|offset| Event::End { partition, offset }))
            }
            Some(Err(KafkaError::MessageConsumption(Code::AutoOffsetReset))) => Ok(Some(Event::OutOfRange)),
            Some(Err(error)) => match fault(format_args!("read topic `{}`", self.topic), &error) {
                passing if passing.is_retryable() && !matches!(error, KafkaError::MessageConsumptionFatal(_)) => {
                    Ok(None)
                }
                lasting => Err(lasting),
            },
        }
    }

    /// Lets a member that cannot yet [accept](Self::accept) its partitions take a new OAuth token, without which its
    /// questions would fail for ever. This may drop a message, so `accept` must come before the next poll.
    pub fn renew_login(&self) {
        if self.consumer.context().reporter.has_tokens() {
            // librdkafka puts its request for a token ahead of other events.
            self.consumer.poll(Duration::ZERO);
        }
    }

    /// Reads these partitions, and no others, from these offsets.
    pub fn accept(&self, from: &Offsets) -> Result<()> {
        self.answer("start reading", list_at(&self.topic, from).and_then(|from| self.consumer.assign(&from)))
    }

    /// Stops reading every partition.
    pub fn release(&self) -> Result<()> {
        self.answer("stop reading", self.consumer.unassign())
    }

    /// Stops or restarts the flow of messages, while polls keep the member in its group.
    pub fn set_paused(&self, paused: bool) -> Result<()> {
        let set = self.consumer.assignment().and_then(|held| match paused {
            true => self.consumer.pause(&held),
            false => self.consumer.resume(&held),
        });
        self.answer("pause or resume", set)
    }

    /// The group's committed offsets and their metadata, for the partitions that have a commit.
    pub fn committed(&self, partitions: &[i32]) -> Result<(Offsets, MetadataTexts)> {
        if partitions.is_empty() {
            return Ok(Default::default());
        }
        let committed = list(&self.topic, partitions.iter().map(|partition| (*partition, KafkaOffset::Invalid)))
            .and_then(|question| self.consumer.committed_offsets(question, ANSWER_TIME))
            .and_then(|list| {
                let notes = list.elements().iter().map(|one| (one.partition(), one.metadata().to_owned())).collect();
                Ok((answered(list)?, notes))
            });
        self.answer("find the committed offsets of", committed)
    }

    /// Commits the next offsets to read, forwards or back, and waits for the broker's answer.
    pub fn commit(&self, offsets: &Offsets, notes: &MetadataTexts) -> Result<()> {
        let commit = list_at(&self.topic, offsets).and_then(|list| {
            for mut one in list.elements() {
                if let Some(metadata) = notes.get(&one.partition()) {
                    one.set_metadata(metadata);
                }
            }
            self.consumer.commit(&list, CommitMode::Sync)
        });
        self.answer("commit the offsets of", commit)
    }

    fn answer<T>(&self, doing: &str, answer: KafkaResult<T>) -> Result<T> {
        answer.map_err(|error| fault(format_args!("{doing} topic `{}`", self.topic), &error))
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.consumer.context().events().leaving = true;
        // Closing waits for the answer to a rebalance that is under way.
        if let Err(error) = self.release() {
            tracing::debug!("{error}");
        }
    }
}

struct Listener {
    reporter: Reporter,
    events: Mutex<CallbackEvents>,
}

/// What librdkafka's callbacks record for the poll during which they ran.
#[derive(Default)]
struct CallbackEvents {
    rebalance: Option<Event>,
    end: Option<Offset>,
    leaving: bool,
}

impl Listener {
    fn events(&self) -> MutexGuard<'_, CallbackEvents> {
        self.events.lock()
    }
}

impl ClientContext for Listener {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, config: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.reporter.generate_oauth_token(config)
    }

    fn log(&self, level: RDKafkaLogLevel, facility: &str, text: &str) {
        self.reporter.log(level, facility, text);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(Code::PartitionEOF) => self.events().end = end_offset(reason),
            _ => self.reporter.error(error, reason),
        }
    }
}

impl ConsumerContext for Listener {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, kind: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let mut events = self.events();
        if events.leaving {
            if let Err(error) = consumer.unassign() {
                tracing::debug!("cannot give up partitions while leaving: {error}");
            }
        } else if kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            events.rebalance = Some(Event::Offered(partitions.elements().iter().map(|one| one.partition()).collect()));
        } else {
            events.rebalance = Some(Event::Revoked);
        }
    }
}

/// rdkafka drops the offset of an end-of-partition event, so it is read from the event's text.
/// The consumer's position is no substitute: it stays behind a tail that compaction has emptied.
fn end_offset(reason: &str) -> Option<Offset> {
    reason.split_once("at offset ")?.1.split(' ').next()?.parse().ok().map(Offset::new)
}
