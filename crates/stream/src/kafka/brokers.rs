//! Looks up, reads, creates and deletes topics. Every call blocks, for a bounded time.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::executor::block_on;
use rdkafka::Offset as KafkaOffset;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication, TopicResult};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as KafkaCode};

use super::faults::{Reporter, fault};
use super::oauth::{Poller, Tokens};
use super::partition_lists::{ANSWER_TIME, answered, list, list_at};
use super::security::{self, RefusalDetector};
use super::settings::Fetches;
use super::settings::{Role, client};
use super::{GroupMembers, Member, Message, Offset, Offsets, Producer, Registry};
use lastword_core::config::KafkaSettings;
use lastword_core::error::{Code, Error, Result};
use lastword_formats::Schemas;

const ADMIN_TIME: Duration = Duration::from_secs(15);

/// How often a client that is connecting looks for a refusal.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// After one broker has refused the client, how long each of the others gets to accept it.
const SECOND_CHANCE: Duration = Duration::from_millis(500);

/// A connection to the cluster that belongs to no group.
pub struct Brokers {
    settings: KafkaSettings,
    tokens: Option<Tokens>,
    _poller: Option<Poller>,
    client: Arc<BaseConsumer<RefusalDetector>>,
    /// A client with the group's id. It is created only when needed, because it needs permission for the group.
    of_group: OnceLock<Result<BaseConsumer<Reporter>>>,
    registry: OnceLock<Result<Option<Arc<Registry>>>>,
}

impl Brokers {
    pub fn connect(settings: &KafkaSettings) -> Result<Self> {
        let settings = security::with_secrets(settings)?;
        let tokens = settings.oauth.as_ref().map(Tokens::start).transpose()?;
        let detector = RefusalDetector::new(Reporter::quiet(&settings).with_tokens(tokens.as_ref()));
        let client: Arc<BaseConsumer<RefusalDetector>> = Arc::new(client(&settings, Role::Asking, detector)?);
        let polled = Arc::clone(&client);
        let _poller = tokens.is_some().then(|| Poller::start(move || drain(&polled))).transpose()?;
        let brokers = Self { settings, tokens, _poller, client, of_group: OnceLock::new(), registry: OnceLock::new() };
        brokers.await_first_answer().map(|()| brokers)
    }

    /// Where the schemas of messages are, if the settings name a registry.
    pub fn schemas(&self) -> Result<Option<Arc<dyn Schemas>>> {
        let registry = self.registry.get_or_init(|| Ok(Registry::of(&self.settings)?.map(Arc::new)));
        Ok(registry.clone()?.map(|registry| registry as Arc<dyn Schemas>))
    }

    fn await_first_answer(&self) -> Result<()> {
        let (addresses, detector) = (&self.settings.brokers, self.client.context());
        let (mut deadline, mut complaint) = (Instant::now() + ANSWER_TIME, None);
        while Instant::now() < deadline {
            if self.client.client().fetch_cluster_id(LOOK_EVERY).is_some() {
                return Ok(());
            }
            complaint = self.last_complaint().or(complaint);
            if detector.refusal().is_some() {
                deadline = deadline.min(Instant::now() + SECOND_CHANCE * addresses.len().saturating_sub(1) as u32);
            }
        }
        let (addresses, cause) = (addresses.join(", "), complaint.as_deref().unwrap_or("no answer"));
        Err(match detector.refusal() {
            Some(refusal) => Error::new(Code::KafkaRefuses, format!("Kafka at {addresses} {refusal}")),
            None => Error::new(
                Code::KafkaUnavailable,
                format!(
                    "cannot reach Kafka at {addresses}: {cause}; check that it runs, and `brokers`, `tls` and the login \
                 in [kafka]"
                ),
            ),
        })
    }

    /// How many partitions a topic has, if it exists. Asking never creates it.
    pub fn partitions(&self, topic: &str) -> Result<Option<usize>> {
        let count = self.client.fetch_metadata(Some(topic), ANSWER_TIME).and_then(|metadata| {
            let Some(found) = metadata.topics().first() else { return Ok(None) };
            match found.error().map(KafkaCode::from) {
                None => Ok(Some(found.partitions().len())),
                Some(KafkaCode::UnknownTopicOrPartition) => Ok(None),
                Some(code) => Err(KafkaError::MetadataFetch(code)),
            }
        });
        self.answer(format_args!("look up topic `{topic}`"), count)
    }

    /// The first offset that each partition still holds.
    pub fn starts(&self, topic: &str, partitions: &[i32]) -> Result<Offsets> {
        self.find(topic, partitions, KafkaOffset::Beginning)
    }

    /// The offset after each partition's last message, or that of its first open transaction.
    pub fn ends(&self, topic: &str, partitions: &[i32]) -> Result<Offsets> {
        self.find(topic, partitions, KafkaOffset::End)
    }

    /// The offsets of the group whose whole name is `group` in this connection's settings.
    pub fn committed(&self, topic: &str, partitions: &[i32]) -> Result<Offsets> {
        let client = self.of_group.get_or_init(|| self.reader(&self.settings, 0)).as_ref().map_err(Error::clone)?;
        self.committed_through(client, topic, partitions)
    }

    /// The offsets of any group. It takes a connection of its own for the question.
    pub fn committed_by(&self, group: &str, topic: &str, partitions: &[i32]) -> Result<Offsets> {
        let client = self.reader(&KafkaSettings { group: group.into(), ..self.settings.clone() }, 0)?;
        self.committed_through(&client, topic, partitions)
    }

    /// The consumers that are in a group now. One that was killed counts until its session has timed out.
    pub fn members(&self, group: &str) -> Result<GroupMembers> {
        let found = self.client.fetch_group_list(Some(group), ANSWER_TIME).map(|list| GroupMembers::of(&list));
        self.answer(format_args!("find the members of group `{group}`"), found)
    }

    fn committed_through(&self, client: &BaseConsumer<Reporter>, topic: &str, partitions: &[i32]) -> Result<Offsets> {
        if self.tokens.is_some() {
            // The client's request for a token comes ahead of its other events.
            client.poll(Duration::ZERO);
        }
        let found = list(topic, partitions.iter().map(|partition| (*partition, KafkaOffset::Invalid)))
            .and_then(|question| client.committed_offsets(question, ANSWER_TIME))
            .and_then(answered);
        // Without permission for the group the request only times out, and the real cause arrives as an event.
        let events = std::iter::from_fn(|| client.poll(Duration::from_millis(1))).filter_map(Result::err);
        let refusal =
            events.filter(|error| error.rdkafka_error_code() == Some(KafkaCode::GroupAuthorizationFailed)).last();
        let found = found.map_err(|error| refusal.unwrap_or(error));
        self.answer(format_args!("find the committed offsets of topic `{topic}`"), found)
    }

    /// The first offset whose message is stamped at or after `time`, in microseconds; else the end.
    pub fn offsets_at(&self, topic: &str, partitions: &[i32], time: i64) -> Result<Offsets> {
        // The ends come first, so that a message that arrives in between is not stepped over.
        let mut offsets = self.ends(topic, partitions)?;
        offsets.extend(self.find(topic, partitions, KafkaOffset::Offset(time.max(0) / 1000))?);
        Ok(offsets)
    }

    fn find(&self, topic: &str, partitions: &[i32], wanted: KafkaOffset) -> Result<Offsets> {
        if partitions.is_empty() {
            return Ok(Offsets::new());
        }
        let found = list(topic, partitions.iter().map(|partition| (*partition, wanted)))
            .and_then(|question| self.client.offsets_for_times(question, ANSWER_TIME))
            .and_then(answered)
            .and_then(|found| match wanted {
                KafkaOffset::Beginning | KafkaOffset::End if found.len() < partitions.len() => {
                    Err(KafkaError::MetadataFetch(KafkaCode::OffsetNotAvailable))
                }
                _ => Ok(found),
            });
        self.answer(format_args!("find the offsets of topic `{topic}`"), found)
    }

    /// Up to `count` of a topic's last messages, oldest first. No group's offsets move.
    pub fn newest(&self, topic: &str, count: usize) -> Result<Vec<Message>> {
        let partitions: Vec<i32> = (0..).take(self.partitions(topic)?.unwrap_or(0)).collect();
        let (starts, ends) = (self.starts(topic, &partitions)?, self.ends(topic, &partitions)?);
        let from: Offsets = (partitions.iter().filter(|partition| starts[partition] < ends[partition]))
            .map(|partition| (*partition, starts[partition].max(ends[partition].back_by(count as i64))))
            .collect();
        let mut newest: VecDeque<Message> = VecDeque::new();
        self.read(topic, from, &ends, |message| {
            let place = newest.partition_point(|kept| kept.timestamp <= message.timestamp);
            newest.insert(place, message);
            if newest.len() > count {
                newest.pop_front();
            }
            Ok(())
        })?;
        Ok(newest.into())
    }

    /// Calls `each` with the messages from `time` up to now. Returns true if retention has surely removed none of them.
    pub fn read_since(&self, topic: &str, time: i64, each: impl FnMut(Message) -> Result<()>) -> Result<bool> {
        let missing = || Error::new(Code::NoTopic, format!("Kafka has no topic `{topic}`; correct `topic`"));
        let partitions: Vec<i32> = (0..).take(self.partitions(topic)?.ok_or_else(missing)?).collect();
        let (starts, mut from) = (self.starts(topic, &partitions)?, self.offsets_at(topic, &partitions, time)?);
        let complete = from.iter().all(|(partition, first)| *first == Offset::ZERO || starts[partition] < *first);
        let ends = self.ends(topic, &partitions)?;
        from.retain(|partition, first| *first < ends[partition]);
        self.read(topic, from, &ends, each).map(|()| complete)
    }

    /// Each partition's start and end, if the topic exists.
    pub fn extent(&self, topic: &str) -> Result<Option<(Offsets, Offsets)>> {
        let Some(count) = self.partitions(topic)? else { return Ok(None) };
        let partitions: Vec<i32> = (0..).take(count).collect();
        Ok(Some((self.starts(topic, &partitions)?, self.ends(topic, &partitions)?)))
    }

    /// A partition's first message among some offsets.
    pub fn first_in(&self, topic: &str, partition: i32, offsets: Range<Offset>) -> Result<Option<Message>> {
        let mut first = None;
        self.read(topic, [(partition, offsets.start)].into(), &[(partition, offsets.end)].into(), |message| {
            first.get_or_insert(message);
            Ok(())
        })?;
        Ok(first)
    }

    /// Whether Kafka may compact a topic. Where its settings cannot be read, that must be assumed.
    pub fn may_compact(&self, topic: &str) -> Result<bool> {
        let Some(admin) = self.admin()? else { return Ok(true) };
        let answer = block_on(admin.describe_configs([&ResourceSpecifier::Topic(topic)], &admin_options()));
        let settings = answer.into_iter().flatten().flatten().next();
        let policy = settings.as_ref().and_then(|settings| settings.get("cleanup.policy")?.value.as_deref());
        Ok(policy.is_none_or(|policy| policy.contains("compact")))
    }

    /// Calls `each` with the messages from the offsets `from` up to `ends`. Each start must lie below its end.
    pub fn read(
        &self,
        topic: &str,
        from: Offsets,
        ends: &Offsets,
        mut each: impl FnMut(Message) -> Result<()>,
    ) -> Result<()> {
        if from.is_empty() {
            return Ok(());
        }
        let failed = |error| fault(format_args!("read topic `{topic}`"), &error);
        let reader = self.reader(&self.settings, from.len())?;
        list_at(topic, &from).and_then(|from| reader.assign(&from)).map_err(failed)?;

        let mut unread: BTreeSet<i32> = from.into_keys().collect();
        let mut deadline = Instant::now() + ANSWER_TIME;
        while !unread.is_empty() {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Err(failed(KafkaError::MessageConsumption(KafkaCode::OperationTimedOut)));
            };
            match reader.poll(left).map(|polled| polled.map(|message| Message::copy_of(&message))) {
                Some(Ok(message)) if message.offset < ends[&message.partition] => each(message)?,
                Some(Ok(Message { partition, .. }) | Err(KafkaError::PartitionEOF(partition))) => {
                    // Its backlog would otherwise be fetched for as long as another partition is read.
                    if unread.remove(&partition) && !unread.is_empty() {
                        list(topic, [(partition, KafkaOffset::Invalid)])
                            .and_then(|done| reader.pause(&done))
                            .map_err(failed)?;
                    }
                }
                // The reader never joins its group, so it needs no permission for it.
                Some(Err(KafkaError::MessageConsumption(KafkaCode::GroupAuthorizationFailed))) | None => continue,
                Some(Err(error)) => return Err(failed(error)),
            }
            deadline = Instant::now() + ANSWER_TIME;
        }
        Ok(())
    }

    /// Creates a topic with the cluster's default replication. One that exists is left as it is.
    pub fn create_topic(&self, topic: &str, partitions: i32, config: &[(&str, &str)]) -> Result<()> {
        let new = NewTopic { config: config.to_vec(), ..NewTopic::new(topic, partitions, TopicReplication::Fixed(-1)) };
        let admin = self.admin()?.ok_or_else(|| no_admin("create", topic, config))?;
        let answer = block_on(admin.create_topics([&new], &admin_options()));
        admin_answer(answer, KafkaCode::TopicAlreadyExists)
            .map_err(|error| fault(format_args!("create topic `{topic}`"), &error))
    }

    /// Fails if a topic is missing and this login is of a kind that can create none.
    pub fn check_creatable(&self, topic: &str, config: &[(&str, &str)]) -> Result<()> {
        if self.tokens.is_some() && self.partitions(topic)?.is_none() {
            return Err(no_admin("create", topic, config));
        }
        Ok(())
    }

    /// Deletes a topic, if it exists.
    pub fn delete_topic(&self, topic: &str) -> Result<()> {
        let admin = self.admin()?.ok_or_else(|| no_admin("delete", topic, &[]))?;
        let answer = block_on(admin.delete_topics(&[topic], &admin_options()));
        admin_answer(answer, KafkaCode::UnknownTopicOrPartition)
            .map_err(|error| fault(format_args!("delete topic `{topic}`"), &error))
    }

    pub fn producer(&self) -> Result<Producer> {
        Producer::new(&self.settings, self.aloud())
    }

    /// Starts to join a consumer group that reads one topic. If the member stops responding, it keeps its partitions
    /// for longer than `outlasting`.
    pub fn join(&self, group: &str, topic: &str, fetches: Fetches, outlasting: Option<Duration>) -> Result<Member> {
        Member::join(&self.settings, self.aloud(), Role::Reading { group, fetches, outlasting }, topic)
    }

    /// There is none under OAuth, as rdkafka cannot hand it a token.
    fn admin(&self) -> Result<Option<AdminClient<Reporter>>> {
        if self.tokens.is_some() {
            return Ok(None);
        }
        client(&self.settings, Role::Admin, Reporter::quiet(&self.settings)).map(Some)
    }

    /// A client that has the name of the group in `settings` but does not join it, to fetch from so many `partitions`.
    fn reader(&self, settings: &KafkaSettings, partitions: usize) -> Result<BaseConsumer<Reporter>> {
        client(settings, Role::Rereading { partitions }, Reporter::quiet(settings).with_tokens(self.tokens.as_ref()))
    }

    fn aloud(&self) -> Reporter {
        Reporter::aloud(&self.settings).with_tokens(self.tokens.as_ref())
    }

    fn answer<T>(&self, doing: std::fmt::Arguments<'_>, answer: KafkaResult<T>) -> Result<T> {
        let complaint = self.last_complaint();
        answer.map_err(|error| match (fault(doing, &error), complaint) {
            (error, Some(complaint)) if error.is_retryable() => {
                Error::new(error.code(), format!("{error}; {complaint}"))
            }
            (error, _) => error,
        })
    }

    /// The last error event of the client, if there was one since this was last asked.
    fn last_complaint(&self) -> Option<String> {
        drain(&self.client);
        self.client.context().reporter.take_last()
    }
}

/// Serves the events of the client that asks, which has no loop of its own.
fn drain(client: &BaseConsumer<RefusalDetector>) {
    while client.poll(Duration::from_millis(1)).is_some() {}
}

fn no_admin(verb: &str, topic: &str, config: &[(&str, &str)]) -> Error {
    let mut remedy = format!("{verb} it with Kafka's own tools");
    if !config.is_empty() {
        let settings: Vec<String> = config.iter().map(|(key, value)| format!("{key}={value}")).collect();
        remedy = format!("{remedy}, with the settings {}", settings.join(", "));
    }
    Error::new(
        Code::KafkaRefuses,
        format!("cannot {verb} topic `{topic}`: lastword cannot do so under OAuth; {remedy}"),
    )
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(ADMIN_TIME)).operation_timeout(Some(ANSWER_TIME))
}

fn admin_answer(answer: KafkaResult<Vec<TopicResult>>, harmless: KafkaCode) -> KafkaResult<()> {
    let refusal = answer?.into_iter().filter_map(TopicResult::err).find(|(_, code)| *code != harmless);
    refusal.map_or(Ok(()), |(_, code)| Err(KafkaError::AdminOp(code)))
}
