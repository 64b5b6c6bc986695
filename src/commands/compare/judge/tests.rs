use super::ReadResult::{Absent, Garbled, Row};
use super::*;
use crate::commands::compare::night::StreamChange;

/// Key 0 gets state 2 at 1 s, is deleted (3) at 2 s, and gets state 4 at 3 s. Only the snapshot changes key 1 and
/// deletes key 2.
fn night() -> Night {
    let changes =
        [(1000, false), (2000, true), (3000, false)].map(|(tick, deleted)| StreamChange { key: 0, tick, deleted });
    Night::new(vec![None, Some(false), Some(true)], changes.into(), 1)
}

/// Reads that begin at these milliseconds, and take 10 each.
fn reads(reads: &[(u64, ReadResult)]) -> Vec<TimedRead> {
    let ms = Duration::from_millis;
    reads.iter().map(|&(at, seen)| TimedRead { began: ms(at), ended: ms(at + 10), seen }).collect()
}

fn verdict(edit: impl FnOnce(&mut Observations)) -> Scores {
    let sent = [1, 2, 3].map(Duration::from_secs).into();
    let mut observed = Observations { sent, at_end: vec![Row(4), Row(1), Absent], ..Observations::default() };
    edit(&mut observed);
    judge(&night(), &observed)
}

fn stale_and_backward(seen: &[(u64, ReadResult)]) -> (u64, u64) {
    let verdict = verdict(|observed| observed.watched = vec![(0, reads(seen))]);
    assert_eq!(verdict.reads, seen.len() as u64);
    (verdict.stale_reads, verdict.backward_reads)
}

#[test]
fn each_kind_of_wrong_row_is_found() {
    assert_eq!(verdict(|_| ()).wrong_rows, 0);
    for (key, seen) in [(0, Row(2)), (0, Absent), (0, Garbled), (1, Row(0)), (2, Row(0)), (2, Row(1))] {
        assert_eq!(verdict(|observed| observed.at_end[key] = seen).wrong_rows, 1, "{key} {seen:?}");
    }
    assert_eq!(verdict(|observed| observed.unknown_keys = 2).wrong_rows, 2);
    assert_eq!(verdict(|observed| observed.at_end.clear()).wrong_rows, 3);
}

#[test]
fn a_reader_who_keeps_up_is_never_stale() {
    assert_eq!(stale_and_backward(&[(500, Row(0)), (1500, Row(2)), (2500, Absent), (3500, Row(4))]), (0, 0));
}

#[test]
fn a_read_that_overlaps_a_change_may_see_either_side() {
    assert_eq!(stale_and_backward(&[(995, Row(0))]), (0, 0));
    assert_eq!(stale_and_backward(&[(995, Row(2))]), (0, 0));
}

#[test]
fn lagging_is_stale_but_not_backward() {
    assert_eq!(stale_and_backward(&[(1500, Row(0)), (2500, Row(2)), (3500, Absent), (4000, Row(4))]), (3, 0));
}

#[test]
fn an_undone_change_is_backward_until_it_is_mended() {
    assert_eq!(stale_and_backward(&[(1100, Row(2)), (1200, Row(0)), (1300, Row(0)), (1400, Row(2))]), (2, 2));
    assert_eq!(stale_and_backward(&[(2100, Absent), (2200, Row(2))]), (1, 1));
    assert_eq!(stale_and_backward(&[(3100, Row(4)), (3200, Absent)]), (1, 1));
}

#[test]
fn what_the_source_never_had_counts_against_the_strategy() {
    for seen in [Garbled, Absent, Row(1), Row(3), Row(4), Row(99)] {
        assert_eq!(stale_and_backward(&[(1500, seen)]), (1, 1), "{seen:?}");
    }
}

#[test]
fn stale_reads_are_charted_where_they_began() {
    let verdict = verdict(|observed| observed.watched = vec![(0, reads(&[(100, Row(0)), (1200, Row(0))]))]);
    let steps = verdict.timeline.iter().map(|step| (step.second, step.reads, step.stale)).collect_vec();
    assert_eq!(steps, [(0.0, 1, 0), (0.5, 0, 0), (1.0, 1, 1)]);
}

#[test]
fn a_change_shows_with_whatever_overtakes_it_or_never() {
    let verdict = verdict(|observed| {
        observed.followed = vec![
            (0, reads(&[(1000, Row(0)), (1040, Row(2))])),
            (1, reads(&[(2000, Row(2)), (3190, Row(4))])),
            (2, reads(&[(3000, Absent), (9000, Row(2))])),
        ];
    });
    assert_eq!((verdict.followed, verdict.never_shown), (3, 1));
    assert_eq!(verdict.delay_ms, Some(Percentiles { p50: 50.0, p99: 1200.0, worst: 1200.0 }));
}

#[test]
fn a_change_that_shows_in_the_middle_of_the_load_is_counted() {
    let while_loading = |shown_at| {
        let verdict = verdict(|observed| {
            observed.watched = vec![(1, reads(&[(1500, Row(1))])), (2, reads(&[(2500, Row(0)), (2800, Absent)]))];
            observed.followed = vec![(0, reads(&[(1600, Row(2))])), (1, reads(&[(shown_at, Absent)]))];
        });
        verdict.while_loading
    };
    assert_eq!(while_loading(2100), WhileLoading { sent: 1, shown: 1 });
    assert_eq!(while_loading(2600), WhileLoading { sent: 1, shown: 0 });
}

#[test]
fn percentiles_are_by_nearest_rank() {
    let times = (1..=200).rev().map(Duration::from_millis);
    assert_eq!(spread(times), Some(Percentiles { p50: 100.0, p99: 198.0, worst: 200.0 }));
    assert_eq!(spread(std::iter::empty()), None);
}
