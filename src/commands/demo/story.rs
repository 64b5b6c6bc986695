//! What happens in the demo, and what it should lead to.

use chrono::{DateTime, Duration, NaiveTime, SecondsFormat, Utc};
use lastword_core::model::Channel;

pub const NAME: &str = "Ada";
const OLD_PHONE: &str = "555-0100";
const NEW_PHONE: &str = "555-0199";

/// One delivery of the customer's record.
pub struct Event {
    pub caption: &'static str,
    pub channel: Channel,
    pub phone: &'static str,
    pub modified_at: String,
    /// The phone that each of [`super::setup::TABLES`] should then hold.
    pub expected: [&'static str; 2],
}

/// The story, set in the last night that is over at `now`.
pub fn events(now: DateTime<Utc>) -> [Event; 3] {
    let midnight = (now - Duration::minutes(150)).date_naive().and_time(NaiveTime::MIN).and_utc();
    let after_midnight = |time: Duration| (midnight + time).to_rfc3339_opts(SecondsFormat::Secs, true);
    let signed_up = after_midnight(Duration::hours(-36));
    [
        Event {
            caption: "Yesterday's file is loaded",
            channel: Channel::Batch,
            phone: OLD_PHONE,
            modified_at: signed_up.clone(),
            expected: [OLD_PHONE, OLD_PHONE],
        },
        Event {
            caption: "02:05  The customer changes her number, and Kafka carries the change",
            channel: Channel::Stream,
            phone: NEW_PHONE,
            modified_at: after_midnight(Duration::minutes(125)),
            expected: [NEW_PHONE, NEW_PHONE],
        },
        Event {
            caption: "02:30  Tonight's file lands. It was extracted at 02:00, before the change",
            channel: Channel::Batch,
            phone: OLD_PHONE,
            modified_at: signed_up,
            expected: [NEW_PHONE, OLD_PHONE],
        },
    ]
}

pub const STATUSES: [&str; 3] = ["NEW", "PAID", "SHIPPED"];

/// Each is a caption, a channel, the status that it brings with its date, and the status that the order then has.
pub fn order_events(now: DateTime<Utc>) -> [(&'static str, Channel, &'static str, String, &'static str); 3] {
    let ago = |minutes| (now - Duration::minutes(minutes)).to_rfc3339_opts(SecondsFormat::Secs, true);
    let [new, paid, shipped] = STATUSES;
    [
        ("A file brings a new order", Channel::Batch, new, ago(30), new),
        ("Kafka says that it has been shipped", Channel::Stream, shipped, ago(10), shipped),
        ("A late file says that it has been paid", Channel::Batch, paid, ago(20), shipped),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_change_is_never_dated_in_the_future() {
        let change = |now: &str| events(now.parse().unwrap())[1].modified_at.clone();
        assert_eq!(change("2024-03-02T02:00:00Z"), "2024-03-01T02:05:00Z");
        assert_eq!(change("2024-03-02T02:30:00Z"), "2024-03-02T02:05:00Z");
    }
}
