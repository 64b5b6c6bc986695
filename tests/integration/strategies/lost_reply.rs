//! A write is carried out, and its writer never hears of it.

use itertools::Itertools;
use rand::prelude::*;

use super::{at, rows, set, snapshot};
use testkit::*;

fn the_write_is_sent_again_and_counted_once(strategy: &str) {
    // Where a non-frozen list is allowed, writing it again must not double it.
    let list = if ["timestamp", "split-row"].contains(&strategy) { "frozen<list<text>>" } else { "list<text>" };
    let t = Table::under(strategy, &format!("v {list}"));
    let relay = Relay::before(&t.sandbox);
    let mut expected = Vec::new();
    for (id, (via, loss)) in [Via::JsonLines, Via::Stream].into_iter().cartesian_product(LOSSES).enumerate() {
        let text = format!("unanswered {id}");
        let record = [json!({"id": id, "v": [text], "at": at("03:00")})];
        relay.lose_reply_to(&text, loss);
        let outcome = if via == Via::Stream { t.stream(&record) } else { snapshot(&t, &at("04:00"), &record, &[]) };
        outcome.counts(json!({"read": 1, "written": 1})).says(&["tried again"]);
        relay.assert_tried_again();
        expected.push(json!({"id": id, "v": [text]}));
        assert_eq!(t.seen(), expected, "{via:?}, {loss:?}");
    }
    assert_eq!(t.committed(), [2]);
}

const LOSSES: [Loss; 2] = [Loss::HangUp, Loss::TimeOut];

for_each_strategy!(the_write_is_sent_again_and_counted_once);

#[test]
fn under_lwt_the_newest_of_fifty_racing_versions_wins() {
    let t = Table::under("lwt", "v text");
    let relay = Relay::before(&t.sandbox);
    let consumer = t.consumer().args(&["--listen", "127.0.0.1:0"]).spawn();
    eventually("the consumer is ready", || consumer.get("/readyz").0 == 200);
    let mut rng = StdRng::seed_from_u64(1);
    // The newest version comes by the stream for key 0, and in a file for key 1.
    for (id, loss) in (0..).zip(LOSSES) {
        let version = |n: i32| set(id, if n == 49 { "the newest" } else { "older" }, &format!("01:{n:02}"));
        let mut numbers = (0..50).collect_vec();
        numbers.shuffle(&mut rng);
        let (loaded, streamed): (Vec<_>, Vec<_>) = numbers.into_iter().partition(|n| n % 2 == id);
        relay.lose_reply_to("the newest", loss);
        // A load writes only the newest row of a key, so several run at once.
        let start = |share: &[i32]| {
            let file = format!("{}.jsonl", share[0]);
            t.sandbox.file(&file, share.iter().copied().map(version).join("\n"));
            t.loader().args(&[&file]).spawn()
        };
        let mut loaders = Vec::new();
        for (file, messages) in loaded.chunks(5).zip(streamed.chunks(5)) {
            loaders.push(start(file));
            t.topic.send(messages.iter().map(|n| Message::json(&version(*n))));
        }
        for loader in loaders {
            loader.wait().ok().counts(json!({"read": 5, "rejected": 0}));
        }
        eventually("the consumer has caught up", || t.committed() == [25 * i64::from(id + 1)]);
        relay.assert_tried_again();
        assert_eq!(t.value("version", id), micros(&at("01:49")) + i64::from(id == 0));
    }
    consumer.terminate().ok().counts(json!({"read": 50, "rejected": 0}));
    assert_eq!(t.seen(), rows(&[(0, "the newest"), (1, "the newest")]));
}
