use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::format::Demands;
use crate::model::{Cause, Channel, Column, ColumnKind, CqlType, Layout, OwnColumns};

/// 2024-03-01T10:00:00Z.
const T1: i64 = 1_709_287_200_000_000;
const HOUR: i64 = 3_600_000_000;

fn decoder(settings: &str, on_null: &str) -> Decoder {
    let settings: TableSettings = toml::from_str(&format!(
        "modified = {{ field = 'at', unit = 'us' }}\n{settings}\n[stream]\ntopic = 't'\non-null = '{on_null}'"
    ))
    .unwrap();
    let column = |name: &str, kind| Column { name: name.into(), cql_type: CqlType::Int, kind };
    let columns = vec![column("id", ColumnKind::Partition), column("v", ColumnKind::Regular)];
    let layout = Arc::new(Layout::new("a.b".parse().unwrap(), columns, OwnColumns::default()));
    let mapping = Mapping::new(layout, &settings, Channel::Stream, Demands { dates: true, whole_rows: false }).unwrap();
    Decoder::new(Arc::new(mapping), &settings, None, 1, Ranking::of(&settings, true))
}

impl Decoder {
    fn record(&mut self, message: &Message, now: i64) -> Result<Record, Reject> {
        match self.decode(message, now).unwrap() {
            Decoded::Record(record) => Ok(record),
            Decoded::Rejected(reject) => Err(reject),
            Decoded::Skipped => panic!("plain JSON is never skipped"),
        }
    }
}

fn message(offset: i64, id: i32, v: &str, at: i64) -> Message {
    let mut message = Message::new(None, Some(format!(r#"{{"id":{id},"v":{v},"at":{at}}}"#).into_bytes()));
    message.offset = offset;
    message
}

fn versions(decoder: &mut Decoder, log: &[Message], now: i64) -> Vec<Option<i64>> {
    log.iter().map(|message| decoder.record(message, now).ok().map(|record| record.version)).collect()
}

#[test]
fn ties_are_counted_by_partition_key_and_tick() {
    let mut log = [(1, T1 + 900), (2, T1), (1, T1 + 1000), (1, T1), (1, T1)].map(|(id, at)| message(0, id, "0", at));
    (0..).zip(&mut log).for_each(|(offset, message)| message.offset = offset);
    log[4].partition = 1;
    assert_eq!(versions(&mut decoder("", "reject"), &log, T1), [1, 1, 1001, 2, 1].map(|later| Some(T1 + later)));
}

#[test]
fn a_record_with_a_bad_value_keeps_its_place() {
    let log = [message(0, 1, "\"x\"", T1), message(1, 1, "0", T1)];
    assert_eq!(versions(&mut decoder("", "reject"), &log, T1), [None, Some(T1 + 2)]);
}

#[test]
fn a_record_that_came_too_early_keeps_its_place() {
    let mut decoder = decoder("", "reject");
    assert_eq!(decoder.record(&message(0, 1, "0", T1), T1 - 2 * HOUR).unwrap_err().cause, Cause::Date);
    assert_eq!(decoder.record(&message(1, 1, "0", T1), T1).unwrap().version, T1 + 2);
}

#[test]
fn a_null_value_is_a_ranked_delete_only_if_asked() {
    let mut null = Message::new(Some(b"1".to_vec()), None);
    (null.offset, null.timestamp) = (1, Some(T1 / 1000));
    assert!(decoder("", "reject").record(&null, T1).unwrap_err().message.contains("on-null"));

    let mut decoder = decoder("", "delete");
    decoder.recall(&message(0, 1, "0", T1)).unwrap();
    let record = decoder.record(&null, T1).unwrap();
    assert_eq!((record.delete, record.version), (true, T1 + 2));
}

#[test]
fn a_day_ranks_by_offset_with_nothing_read_back() {
    let mut decoder = decoder("precision = 'day'", "reject");
    assert_eq!(decoder.record(&message(41, 1, "0", T1), T1).unwrap().version, T1 - 10 * HOUR + 42);
    assert_eq!(decoder.ranking.read_back(), 0);
}

#[test]
fn the_thousandth_tie_of_a_millisecond_overflows() {
    let mut decoder = decoder("", "reject");
    let log: Vec<Message> = (0..1002).map(|offset| message(offset, 1, "0", T1)).collect();
    versions(&mut decoder, &log[..999], T1);
    assert_eq!(decoder.take_overflows(), 0);
    versions(&mut decoder, &log[999..], T1);
    assert_eq!(decoder.take_overflows(), 3);
}

/// A key, a value that may be bad or break the JSON, and the hours of the record's date and of the clock.
fn changes() -> impl Strategy<Value = Vec<(i32, &'static str, i64, i64)>> {
    prop::collection::vec((0..2, prop::sample::select(vec!["0", "\"x\"", "}"]), 0..3_i64, -1..2_i64), 1..30)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn a_later_replay_from_any_offset_keeps_every_version(changes in changes(), window in 1..12_usize) {
        let fresh = || decoder(&format!("tie-window = {window}"), "reject");
        let log: Vec<Message> =
            (0..).zip(&changes).map(|(offset, (id, v, hours, _))| message(offset, *id, v, T1 + hours * HOUR)).collect();
        let mut first = fresh();
        let clocks = changes.iter().map(|(.., hours)| T1 + hours * HOUR);
        let first: Vec<_> = log.iter().zip(clocks).map(|(message, now)| first.record(message, now).ok()).collect();

        for restart in 0..log.len() {
            let mut again = fresh();
            log[restart.saturating_sub(window)..restart].iter().for_each(|message| again.recall(message).unwrap());
            let again = versions(&mut again, &log[restart..], T1 + 9 * HOUR);
            for (was, is) in first[restart..].iter().zip(again) {
                prop_assert!(was.as_ref().is_none_or(|was| Some(was.version) == is));
            }
        }
    }
}
