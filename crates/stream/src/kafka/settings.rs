//! librdkafka's properties: those that lastword fixes, its defaults, and the user's.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use super::faults::Reporter;
use super::security;
use lastword_core::config::KafkaSettings;
use lastword_core::error::{Code, Error, Result};

type Properties = &'static [(&'static str, &'static str)];

const FIXED: Properties = &[("allow.auto.create.topics", "false"), ("enable.metrics.push", "false")];

const FIXED_FOR_READING: Properties = &[
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("isolation.level", "read_committed"),
    // Together these make every rebalance take all partitions away before it hands any out.
    ("group.protocol", "classic"),
    ("partition.assignment.strategy", "range"),
];

const FIXED_FOR_WRITING: Properties = &[
    ("acks", "all"),
    ("enable.idempotence", "true"),
    ("delivery.report.only.error", "false"),
    // No limit: an outage is waited out.
    ("message.timeout.ms", "0"),
];

/// Other names for what is fixed above or set from `[kafka]`, and what would undo it.
const ALSO_RESERVED: &[&str] = &[
    // Without it the protocol is one that has no transactions or headers.
    "api.version.request",
    "auto.commit.enable",
    "bootstrap.servers",
    "delivery.timeout.ms",
    "enabled_events",
    "group.id",
    "group.protocol.type",
    // Without it librdkafka writes its log itself, with nothing hidden.
    "log.queue",
    "metadata.broker.list",
    "offset.store.method",
    "request.required.acks",
    "test.mock.num.brokers",
    "transactional.id",
];

const DEFAULTS: Properties = &[("client.id", "lastword"), ("reconnect.backoff.max.ms", "2000")];

const DEFAULTS_FOR_READING: Properties = &[
    // A killed member keeps its partitions for this long.
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "1000"),
    ("topic.metadata.refresh.interval.ms", "30000"),
    // A small prefetch queue, topped up as soon as it has room.
    ("queued.max.messages.kbytes", "8192"),
    ("queued.min.messages", "50000"),
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
];

/// The most that one fetch asks of a broker, in bytes as they are sent.
///
/// librdkafka unpacks a whole fetch at once, and only then sees whether its queue is full. JSON with schemas grows a
/// hundredfold when it is unpacked, so it is this size, and not the queue's, that bounds memory.
const FETCH_BYTES: usize = 512 << 10;

/// A broker fills a fetch partition by partition, and after a full queue librdkafka always names the same one first.
/// So each gets only a share. A smaller one than this would hold few of a producer's batches, or none.
const SMALLEST_SHARE: usize = 64 << 10;

/// Whoever sets one of these has taken over the size of fetches.
const FETCH_SIZES: [&str; 4] =
    ["fetch.max.bytes", "fetch.message.max.bytes", "fetch.min.bytes", "max.partition.fetch.bytes"];

/// How much a member of a group asks of a broker at a time.
#[derive(Debug, Clone, Copy)]
pub enum Fetches {
    /// [`FETCH_BYTES`], shared among the topic's partitions.
    Small { partitions: usize },
    /// librdkafka's own sizes, which hold a batch of each partition, so that none runs far ahead.
    OfEveryPartition,
}

/// Added to the session timeout, which counts from the last heartbeat, and that may be some seconds old.
const SESSION_MARGIN: Duration = Duration::from_secs(5);

/// librdkafka's default, which may not lie below the session.
const POLL_LIMIT: Duration = Duration::from_secs(300);

/// The largest that librdkafka takes, which leaves the limit to the topic.
const DEFAULTS_FOR_WRITING: Properties = &[("message.max.bytes", "1000000000")];

/// What a client is for.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Admin,
    /// Asks about topics as a reader would see them, and so needs no right to any group.
    Asking,
    /// Reads as a member of a group.
    Reading {
        group: &'a str,
        fetches: Fetches,
        /// For how long a silent member must keep its partitions, if the default may be too short.
        outlasting: Option<Duration>,
    },
    /// Joins no group, and reads only what is there already.
    Rereading {
        partitions: usize,
    },
    Writing,
}

/// Makes a client. Its errors name properties, never their values.
pub(super) fn client<C, T>(settings: &KafkaSettings, role: Role<'_>, context: C) -> Result<T>
where
    C: rdkafka::ClientContext,
    T: FromClientConfigAndContext<C>,
{
    config(settings, role)?.create_with_context(context).map_err(|error| {
        Error::new(
            Code::Config,
            match error {
                KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, _, key, _) => {
                    format!("[kafka.properties] `{key}` is not a property of librdkafka")
                }
                KafkaError::ClientConfig(_, _, key, _) => {
                    format!("[kafka.properties] `{key}` has a value that this build of librdkafka does not take")
                }
                error => format!("[kafka.properties]: {}", Reporter::quiet(settings).redact(&error.to_string())),
            },
        )
    })
}

fn config(settings: &KafkaSettings, role: Role<'_>) -> Result<ClientConfig> {
    if let Some(key) = settings.properties.keys().find(|key| is_reserved(key)) {
        return Err(Error::new(
            Code::Config,
            format!(
                "[kafka.properties] may not set `{key}`: lastword sets it, and relies on its value; remove the line"
            ),
        ));
    }
    let (defaults, fixed): (Properties, Properties) = match role {
        Role::Admin => (&[], &[]),
        Role::Asking | Role::Reading { .. } | Role::Rereading { .. } => (DEFAULTS_FOR_READING, FIXED_FOR_READING),
        Role::Writing => (DEFAULTS_FOR_WRITING, FIXED_FOR_WRITING),
    };
    let mut config = ClientConfig::new();
    for (key, value) in DEFAULTS.iter().chain(defaults) {
        config.set(*key, *value);
    }
    let mut own: BTreeMap<&str, &str> =
        settings.properties.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    match role {
        Role::Reading { group, fetches, outlasting } => {
            config.set("group.id", group);
            if let Some(session) = outlasting.map(|time| time + SESSION_MARGIN) {
                config.set("session.timeout.ms", session.as_millis().to_string());
                config.set("max.poll.interval.ms", session.max(POLL_LIMIT).as_millis().to_string());
            }
            if let Fetches::Small { partitions } = fetches {
                limit_fetches(&mut config, &mut own, partitions);
            }
        }
        Role::Rereading { partitions } => {
            // librdkafka wants a group's name even of a reader that joins none.
            config.set("group.id", settings.group.as_str());
            // Kafka must not wait for more messages, which could outlast the reader's patience.
            own.remove("fetch.min.bytes");
            limit_fetches(&mut config, &mut own, partitions);
        }
        Role::Admin | Role::Asking | Role::Writing => {}
    }
    for (key, value) in own.into_iter().chain(FIXED.iter().chain(fixed).copied()).chain(security::properties(settings))
    {
        config.set(key, value);
    }
    config.set("bootstrap.servers", settings.brokers.join(",")).set_log_level(RDKafkaLogLevel::Warning);
    Ok(config)
}

/// Bounds a reader's fetches, unless the user's `own` properties size them.
fn limit_fetches(config: &mut ClientConfig, own: &mut BTreeMap<&str, &str>, partitions: usize) {
    // This limits only what is sent, yet librdkafka refuses a smaller fetch. A larger message is still fetched.
    own.remove("message.max.bytes");
    config.set("message.max.bytes", SMALLEST_SHARE.to_string());
    if !own.keys().any(|key| FETCH_SIZES.contains(key)) {
        let share = (FETCH_BYTES / partitions.max(1)).max(SMALLEST_SHARE);
        config.set("fetch.max.bytes", FETCH_BYTES.to_string()).set("max.partition.fetch.bytes", share.to_string());
    }
}

fn is_reserved(key: &str) -> bool {
    // librdkafka also takes a topic's properties with this in front.
    let key = key.strip_prefix("topic.").unwrap_or(key);
    let fixed = FIXED.iter().chain(FIXED_FOR_READING).chain(FIXED_FOR_WRITING).map(|(key, _)| key);
    fixed.chain(ALSO_RESERVED).any(|reserved| *reserved == key)
}

#[cfg(test)]
mod tests {
    use rdkafka::consumer::{BaseConsumer, DefaultConsumerContext};

    use super::*;

    const READING: Role = Role::Reading { group: "g", fetches: Fetches::Small { partitions: 1 }, outlasting: None };

    fn settings(key: &str, value: &str) -> KafkaSettings {
        KafkaSettings { properties: [(key.into(), value.into())].into(), ..KafkaSettings::default() }
    }

    fn refusal(key: &str, value: &str) -> String {
        match client::<_, BaseConsumer>(&settings(key, value), READING, DefaultConsumerContext) {
            Err(error) if error.code() == Code::Config => error.to_string(),
            _ => panic!("`{key}` was not refused"),
        }
    }

    #[test]
    fn what_correctness_needs_is_refused_under_each_of_its_names() {
        let names = "enable.auto.commit auto.commit.enable enable.auto.offset.store auto.offset.reset group.id \
                     isolation.level acks request.required.acks message.timeout.ms delivery.timeout.ms \
                     enable.idempotence bootstrap.servers metadata.broker.list offset.store.method log.queue";
        for key in names.split(' ').flat_map(|name| [name.to_owned(), format!("topic.{name}")]) {
            assert!(refusal(&key, "1").contains(&format!("may not set `{key}`")));
        }
        // The names that get past the list mean nothing to librdkafka.
        for key in ["topic.topic.acks", "ACKS", " acks", "acks ", "enable_auto_commit"] {
            assert!(refusal(key, "1").contains("is not a property"), "{key}");
        }
    }

    #[test]
    fn a_wrong_property_is_named_without_its_value() {
        for key in ["sasl.pasword", "session.timeout.ms", "security.protocol", "debug"] {
            let text = refusal(key, "hunter2");
            assert!(text.contains(key) && !text.contains("hunter2"), "{text}");
        }
    }

    #[test]
    fn a_session_outlasts_any_lease_unless_the_user_sets_it() {
        let session = |settings: &KafkaSettings, lease| {
            let role = Role::Reading {
                group: "g",
                fetches: Fetches::Small { partitions: 1 },
                outlasting: Some(Duration::from_secs(lease)),
            };
            let config = config(settings, role).unwrap();
            ["session.timeout.ms", "max.poll.interval.ms"].map(|key| config.get(key).unwrap().to_owned())
        };
        assert_eq!(session(&KafkaSettings::default(), 30), ["35000", "300000"]);
        assert_eq!(session(&KafkaSettings::default(), 600), ["605000", "605000"]);
        assert_eq!(session(&settings("session.timeout.ms", "6000"), 30), ["6000", "300000"]);
    }

    #[test]
    fn partitions_share_a_small_fetch_unless_the_user_sizes_it() {
        let sizes = |settings: &KafkaSettings, role: Role<'_>| {
            let config = config(settings, role).unwrap();
            let kibibytes = |key: &str| config.get(key).map(|bytes| bytes.parse::<usize>().unwrap() >> 10);
            ["fetch.max.bytes", "max.partition.fetch.bytes", "fetch.min.bytes"].map(kibibytes)
        };
        let (none, patient) = (KafkaSettings::default(), settings("fetch.min.bytes", "1048576"));
        assert_eq!(sizes(&none, READING), [Some(512), Some(512), None]);
        assert_eq!(sizes(&none, Role::Rereading { partitions: 100 }), [Some(512), Some(64), None]);
        assert_eq!(sizes(&patient, READING), [None, None, Some(1024)]);
        assert_eq!(sizes(&patient, Role::Rereading { partitions: 4 }), [Some(512), Some(128), None]);
    }

    #[test]
    fn the_size_of_a_dead_letter_does_not_hinder_a_reader() {
        let settings = settings("message.max.bytes", "20000000");
        assert!(client::<_, BaseConsumer>(&settings, READING, DefaultConsumerContext).is_ok());
    }

    #[test]
    fn a_default_gives_way_to_the_user() {
        let config = config(&settings("session.timeout.ms", "6000"), READING).unwrap();
        assert_eq!(config.get("session.timeout.ms"), Some("6000"));
        assert_eq!(config.get("enable.metrics.push"), Some("false"));
    }
}
