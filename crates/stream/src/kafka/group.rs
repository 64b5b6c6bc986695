//! Who is in a consumer group, as its coordinator describes it.

use rdkafka::groups::GroupList;

/// The topics of each member. Kafka does not tell them while the group rebalances.
pub struct GroupMembers(Vec<Option<Vec<String>>>);

impl GroupMembers {
    pub(super) fn of(list: &GroupList) -> Self {
        let members = list.groups().iter().flat_map(|group| group.members());
        Self(members.map(|member| member.metadata().and_then(subscribed_topics)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many members read a topic, or may do so.
    pub fn reading(&self, topic: &str) -> usize {
        let has_topic = |topics: &Vec<String>| topics.iter().any(|name| name == topic);
        self.0.iter().filter(|topics| topics.as_ref().is_none_or(has_topic)).count()
    }
}

/// In Kafka's consumer protocol a subscription begins with a version, a count, and that many names with their lengths.
fn subscribed_topics(subscription: &[u8]) -> Option<Vec<String>> {
    let (_version, rest) = subscription.split_first_chunk::<2>()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let mut topics = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let (length, after_length) = rest.split_first_chunk()?;
        let (name, after_name) = after_length.split_at_checked(u16::from_be_bytes(*length).into())?;
        topics.push(String::from_utf8_lossy(name).into_owned());
        rest = after_name;
    }
    Some(topics)
}
