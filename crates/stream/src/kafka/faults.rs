//! What librdkafka reports: which failures last, and a log that is brief and free of secrets.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as KafkaCode};

use super::oauth::Tokens;
use lastword_core::config::KafkaSettings;
use lastword_core::error::{Code, Error};

/// A kind of complaint is logged once in this time.
const REPEAT_AFTER: Duration = Duration::from_secs(30);

/// A shorter value, such as `1`, is part of many words; it is hidden only if it is a credential.
const SHORTEST_HIDDEN: usize = 4;

/// Converts an error of librdkafka to one that is either retryable or permanent.
pub(super) fn fault(doing: impl std::fmt::Display, error: &KafkaError) -> Error {
    let code = match error {
        KafkaError::AdminOp(code) => Some(*code),
        other => other.rdkafka_error_code(),
    };
    let text = format!("cannot {doing}: {}", code.map_or_else(|| error.to_string(), |code| code.to_string()));
    let own_code = if code.is_some_and(lasts) { Code::KafkaRefuses } else { Code::KafkaUnavailable };
    Error::new(own_code, text).caused_by(error.clone())
}

/// Whether an error is Kafka's refusal of a message for its size.
pub fn is_too_large(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<KafkaError>());
    let code = cause.and_then(KafkaError::rdkafka_error_code);
    matches!(code, Some(KafkaCode::MessageSizeTooLarge | KafkaCode::MessageBatchTooLarge))
}

fn lasts(code: KafkaCode) -> bool {
    matches!(
        code,
        // Not allowed.
        KafkaCode::TopicAuthorizationFailed
            | KafkaCode::GroupAuthorizationFailed
            | KafkaCode::ClusterAuthorizationFailed
            | KafkaCode::SaslAuthenticationFailed
            | KafkaCode::PolicyViolation
            // A setting or a name that the broker will not take.
            | KafkaCode::InvalidTopic
            | KafkaCode::InvalidConfig
            | KafkaCode::InvalidGroupId
            | KafkaCode::InvalidSessionTimeout
            | KafkaCode::InconsistentGroupProtocol
            | KafkaCode::FencedInstanceId
            | KafkaCode::UnsupportedVersion
            // A message that the broker will not take.
            | KafkaCode::MessageSizeTooLarge
            | KafkaCode::MessageBatchTooLarge
            | KafkaCode::InvalidRecord
            | KafkaCode::InvalidTimestamp
            // Messages that librdkafka cannot read, and would step over.
            | KafkaCode::BadCompression
            | KafkaCode::BadMessage
            | KafkaCode::NotImplemented
    )
}

/// Receives one client's errors and log lines, hides secrets in them, and limits how often they are logged.
/// Under OAuth it also hands the client its tokens.
pub(super) struct Reporter {
    /// Each property's value and name, the longest value first.
    hidden: Vec<(String, String)>,
    aloud: bool,
    tokens: Option<Tokens>,
    complaints: Mutex<Complaints>,
}

#[derive(Default)]
struct Complaints {
    last: Option<String>,
    logged: HashMap<String, Instant>,
}

impl Reporter {
    /// Only remembers the last complaint, for a client whose calls return their errors.
    pub fn quiet(settings: &KafkaSettings) -> Self {
        let credential = |key: &str| ["password", "secret", "username"].iter().any(|word| key.contains(word));
        let mut hidden: Vec<(String, String)> = (settings.properties.iter())
            .filter(|(key, value)| value.len() >= if credential(key) { 1 } else { SHORTEST_HIDDEN })
            .map(|(key, value)| (value.clone(), format!("<{key}>")))
            .collect();
        hidden.sort_by_key(|(value, _)| Reverse(value.len()));
        Self { hidden, aloud: false, tokens: None, complaints: Mutex::default() }
    }

    /// Logs complaints, for a client that waits outages out.
    pub fn aloud(settings: &KafkaSettings) -> Self {
        Self { aloud: true, ..Self::quiet(settings) }
    }

    pub fn with_tokens(self, tokens: Option<&Tokens>) -> Self {
        Self { tokens: tokens.cloned(), ..self }
    }

    pub fn has_tokens(&self) -> bool {
        self.tokens.is_some()
    }

    pub fn redact(&self, text: &str) -> String {
        let text = self.tokens.as_ref().map_or_else(|| text.to_owned(), |tokens| tokens.redact(text));
        self.hidden.iter().fold(text, |text, (value, name)| text.replace(value, name))
    }

    pub fn take_last(&self) -> Option<String> {
        self.complaints.lock().last.take()
    }

    /// Records a complaint, and returns whether one of its kind is due to be logged.
    fn hear(&self, kind: &str, text: &str, now: Instant) -> bool {
        let mut complaints = self.complaints.lock();
        complaints.last = Some(text.to_owned());
        let due = complaints.logged.get(kind).is_none_or(|logged| now - *logged >= REPEAT_AFTER);
        if due {
            complaints.logged.insert(kind.to_owned(), now);
        }
        due
    }

    fn report(&self, kind: &str, text: &str) {
        let text = self.redact(text);
        if self.hear(kind, &text, Instant::now()) && self.aloud {
            tracing::warn!("Kafka: {text}");
        }
    }
}

impl ClientContext for Reporter {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.tokens.as_ref().map(Tokens::hand_over).ok_or_else(|| "this client has no login by OAuth".into())
    }

    fn log(&self, _: RDKafkaLogLevel, facility: &str, text: &str) {
        // All clients share the user's properties, so each warns of those meant for another.
        // And a broker that has just started asks its first producer to wait a moment.
        if facility != "CONFWARN" && !text.contains("Coordinator load in progress") {
            self.report(facility, text);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(KafkaCode::PartitionEOF | KafkaCode::AllBrokersDown) => {}
            // The same words also come as a log line of this facility.
            Some(KafkaCode::BrokerTransportFailure | KafkaCode::Resolve) => self.report("FAIL", reason),
            code => self.report(&format!("{code:?}"), reason),
        }
    }
}

impl ConsumerContext for Reporter {}

#[cfg(test)]
mod tests {
    use super::*;

    fn reporter() -> Reporter {
        let properties = [("sasl.password", "pw"), ("sasl.username", "pw-owner"), ("retries", "1")];
        let properties = properties.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        Reporter::quiet(&KafkaSettings { properties, ..KafkaSettings::default() })
    }

    #[test]
    fn values_are_replaced_by_their_names() {
        let reporter = reporter();
        reporter.log(RDKafkaLogLevel::Error, "FAIL", "broker 1 refused pw-owner:pw");
        assert_eq!(reporter.take_last().unwrap(), "broker 1 refused <sasl.username>:<sasl.password>");
    }

    #[test]
    fn each_kind_of_complaint_is_logged_once_in_a_while() {
        let (reporter, start) = (reporter(), Instant::now());
        let due = [("A", 0), ("A", 29), ("B", 29), ("A", 30), ("A", 31)]
            .map(|(kind, second)| reporter.hear(kind, "down", start + Duration::from_secs(second)));
        assert_eq!(due, [true, false, true, true, false]);
    }

    #[test]
    fn an_outage_may_pass_but_a_refusal_lasts() {
        assert_eq!(
            fault("read", &KafkaError::MessageConsumption(KafkaCode::AllBrokersDown)).kind(),
            lastword_core::error::Kind::Unavailable
        );
        assert_eq!(
            fault("read", &KafkaError::MessageConsumption(KafkaCode::BadCompression)).kind(),
            lastword_core::error::Kind::Usage
        );
        assert_eq!(
            fault("create", &KafkaError::AdminOp(KafkaCode::TopicAuthorizationFailed)).kind(),
            lastword_core::error::Kind::Usage
        );
        // This is also the answer while too few brokers are up.
        assert_eq!(
            fault("create", &KafkaError::AdminOp(KafkaCode::InvalidReplicationFactor)).kind(),
            lastword_core::error::Kind::Unavailable
        );
    }
}
