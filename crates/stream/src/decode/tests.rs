use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::kafka::Offset;
use crate::order::{History, Ranker};
use lastword_core::mapping::Requirements;
use lastword_core::model::{Column, ColumnKind, CqlType, Layout, OwnColumns};

/// 2024-03-01T10:00:00Z.
const T1: i64 = 1_709_287_200_000_000;
const HOUR: i64 = 3_600_000_000;

/// A decoder with the order of two partitions.
struct Consumer {
    decoder: Decoder,
    order: Order,
}

fn decoder(settings: &str, on_null: &str) -> Consumer {
    let date = if settings.contains("modified") { "" } else { "modified = { field = 'at', unit = 'us' }" };
    let settings: TableSettings =
        toml::from_str(&format!("{date}\n{settings}\n[stream]\ntopic = 't'\non-null = '{on_null}'")).unwrap();
    let column = |name: &str, kind| Column { name: name.into(), cql_type: CqlType::Int, kind };
    let columns = vec![column("id", ColumnKind::Partition), column("v", ColumnKind::Regular)];
    let layout = Arc::new(Layout::new("a.b".parse().unwrap(), columns, OwnColumns::default()));
    let mapping =
        Mapping::new(layout, &settings, Channel::Stream, Requirements { dates: true, whole_rows: false }).unwrap();
    let rules = rules_of(&settings);
    let rankers = [0, 1].map(|partition| (partition, Ranker::resume(rules, History::default(), Offset::ZERO)));
    let decoder = Decoder::new(Arc::new(mapping), &settings, None, 1, Some(rules));
    Consumer { decoder, order: Order::new(rules, rankers.into()) }
}

impl Consumer {
    fn record(&mut self, message: &Message, now: i64) -> Result<Record, Reject> {
        let mut reading = self.decoder.decode(message, now).unwrap();
        reading.rank(message, &mut self.order);
        match reading.decoded {
            Decoded::Record(record) => Ok(record),
            Decoded::Rejected(reject) => Err(reject),
            Decoded::Skipped | Decoded::Filtered => panic!("none of these is skipped"),
        }
    }
}

fn message(offset: i64, id: i32, v: &str, at: i64) -> Message {
    let mut message = Message::new(None, Some(format!(r#"{{"id":{id},"v":{v},"at":{at}}}"#).into_bytes()));
    message.offset = Offset::new(offset);
    message
}

fn versions(decoder: &mut Consumer, log: &[Message], now: i64) -> Vec<Option<i64>> {
    log.iter().map(|message| decoder.record(message, now).ok().map(|record| record.version.micros())).collect()
}

#[test]
fn ties_are_counted_by_key_and_tick() {
    let mut log = [(1, T1 + 900), (2, T1), (1, T1 + 1000), (1, T1), (1, T1)].map(|(id, at)| message(0, id, "0", at));
    (0..).zip(&mut log).for_each(|(offset, message)| message.offset = Offset::new(offset));
    (log[4].partition, log[4].timestamp) = (1, Some(T1 / 1000));
    assert_eq!(versions(&mut decoder("", "reject"), &log, T1), [1, 1, 1001, 2, 3].map(|later| Some(T1 + later)));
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
    assert_eq!(decoder.record(&message(1, 1, "0", T1), T1).unwrap().version.micros(), T1 + 2);
}

#[test]
fn a_null_value_is_a_ranked_delete_only_if_asked() {
    let mut null = Message::new(Some(b"1".to_vec()), None);
    (null.offset, null.timestamp) = (Offset::new(1), Some(T1 / 1000));
    assert!(decoder("", "reject").record(&null, T1).unwrap_err().to_string().contains("on-null"));

    let mut decoder = decoder("", "delete");
    decoder.record(&message(0, 1, "0", T1), T1).unwrap();
    let record = decoder.record(&null, T1).unwrap();
    assert_eq!((record.delete, record.version.micros()), (true, T1 + 2));
}

#[test]
fn a_day_ranks_by_offset() {
    let mut decoder = decoder("precision = 'day'", "reject");
    assert_eq!(decoder.record(&message(41, 1, "0", T1), T1).unwrap().version.micros(), T1 - 10 * HOUR + 42);
}

#[test]
fn a_date_in_whole_seconds_counts_as_their_last_tick() {
    let log = [message(0, 1, "0", T1 / 1_000_000), message(1, 1, "0", T1 / 1_000_000)];
    let versions = versions(&mut decoder("modified = { field = 'at', unit = 's' }", "reject"), &log, T1);
    assert_eq!(versions, [Some(T1 + 999_001), Some(T1 + 999_002)]);
}

/// A key, a value that may be bad or break the JSON, and the hours of the record's date and of the clock.
fn changes() -> impl Strategy<Value = Vec<(i32, &'static str, i64, i64)>> {
    prop::collection::vec((0..2, prop::sample::select(vec!["0", "\"x\"", "}"]), 0..3_i64, -1..2_i64), 1..30)
}

/// Mostly rows. A tombstone is skipped only if a flattened delete of its key has come before it.
fn rows_deletes_and_tombstones() -> impl Strategy<Value = Vec<Message>> {
    let message = |(kind, id): (i32, i32)| {
        let value = match kind {
            0 => Some(format!(r#"{{"id":{id},"at":{T1},"__deleted":"true"}}"#)),
            1 | 2 => None,
            _ => Some(format!(r#"{{"id":{id},"at":{T1},"v":{kind}}}"#)),
        };
        Message::new(Some(id.to_string().into_bytes()), value.map(String::into_bytes))
    };
    prop::collection::vec((0..16, 0..2).prop_map(message), 0..24)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn any_number_of_cores_decodes_as_one_does(
        runs in prop::collection::vec(rows_deletes_and_tombstones(), 1..12),
        cores in 2..6_usize,
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let _within = runtime.enter();
        let mut alone = decoder("", "reject").decoder;
        let mut parallel = ParallelDecoder::new(decoder("", "reject").decoder, cores);
        for run in runs {
            let expected = Vec::from_iter(run.iter().map(|message| alone.decode(message, T1)));
            let readings = parallel.decode_all(&Arc::new(run), T1);
            prop_assert_eq!(format!("{readings:?}"), format!("{expected:?}"));
        }
    }

    #[test]
    fn a_later_replay_keeps_every_version(changes in changes(), window in 1..12_usize) {
        let fresh = || decoder(&format!("tie-window = {window}"), "reject");
        let log: Vec<Message> =
            (0..).zip(&changes).map(|(offset, (id, v, hours, _))| message(offset, *id, v, T1 + hours * HOUR)).collect();
        let mut first = fresh();
        let clocks = changes.iter().map(|(.., hours)| T1 + hours * HOUR);
        let first: Vec<_> = log.iter().zip(clocks).map(|(message, now)| first.record(message, now).ok()).collect();

        for (was, is) in first.iter().zip(versions(&mut fresh(), &log, T1 + 9 * HOUR)) {
            prop_assert!(was.as_ref().is_none_or(|was| Some(was.version.micros()) == is));
        }
    }
}
