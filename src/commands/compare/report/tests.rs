use super::*;
use crate::commands::compare::judge::{Percentiles, Scores};

/// A strategy that did nothing wrong.
fn sound(strategy: &'static str, p99: f64, rate: u64) -> Figures {
    let verdict = Scores { delay_ms: Some(Percentiles { p50: 1.0, p99, worst: p99 }), ..Scores::default() };
    let work = Throughput::new(rate, 1.0, 10);
    let needs = StrategyNeeds { guards_order: true, ..StrategyNeeds::default() };
    Figures { strategy, needs, load: work, backlog: work, verdict, ..Figures::default() }
}

fn with(mut figures: Figures, edit: fn(&mut Figures)) -> Figures {
    edit(&mut figures);
    figures
}

fn report(all: &[Figures]) -> BenchmarkReport {
    BenchmarkReport::new(Workload::small(), "k".into(), [("dc".into(), 1)].into(), all.into())
}

/// Which of two is chosen, whichever ran first.
fn choice(a: Figures, b: Figures) -> Option<&'static str> {
    let chosen = report(&[a.clone(), b.clone()]).recommendation.strategy;
    assert_eq!(chosen, report(&[b, a]).recommendation.strategy);
    chosen
}

#[test]
fn being_right_by_luck_earns_no_recommendation() {
    let lucky = with(sound("a", 1.0, 9000), |figures| figures.needs.guards_order = false);
    assert_eq!(choice(lucky, sound("b", 9000.0, 1)), Some("b"));
}

#[test]
fn a_wrong_row_rules_a_strategy_out() {
    let wrong = |name| with(sound(name, 1.0, 9000), |figures| figures.verdict.wrong_rows = 1);
    assert_eq!(choice(wrong("a"), sound("b", 9000.0, 1)), Some("b"));
    assert_eq!(choice(wrong("a"), wrong("b")), None);
    assert!(report(&[wrong("a")]).page().unwrap().contains("None of these strategies is recommended"));
}

#[test]
fn going_back_in_time_counts_before_freshness_and_that_before_speed() {
    let backward = |name, p99| with(sound(name, p99, 9000), |figures| figures.verdict.backward_reads = 1);
    assert_eq!(choice(backward("a", 1.0), sound("b", 9000.0, 1)), Some("b"));
    assert_eq!(choice(backward("a", 1.0), backward("b", 9000.0)), Some("a"));
    assert_eq!(choice(sound("a", 5000.0, 9000), sound("b", 50.0, 100)), Some("b"));
    assert_eq!(choice(sound("a", 90.0, 9000), sound("b", 20.0, 100)), Some("a"));
}

#[test]
fn extra_columns_must_buy_more_than_noise() {
    let wide = |rate| with(sound("wide", 50.0, rate), |figures| figures.needs.extra_columns = 2);
    assert_eq!(choice(wide(1100), sound("plain", 50.0, 1000)), Some("plain"));
    assert_eq!(choice(wide(2000), sound("plain", 50.0, 1000)), Some("wide"));
}

#[test]
fn a_name_stays_text_on_the_page_and_in_its_charts() {
    let page = report(&[sound("<script>&", 5.0, 10), sound("b", 5.0, 1)]).page().unwrap();
    assert!(!page.contains("<script") && page.contains("&lt;script&gt;&amp;"));
    assert_eq!(page.matches("<svg").count(), 4);
}

#[test]
fn only_a_load_that_began_after_the_last_change_is_warned_of() {
    let began_at =
        |name, load_began| Figures { load_began, stream: Throughput::new(1, 3.0, 1), ..sound(name, 5.0, 10) };
    let report = report(&[began_at("early", 2.9), began_at("late", 3.2)]);
    assert_eq!(report.warnings.len(), 1);
    assert!(
        report.to_string().contains("Under late the load began after the stream had ended, at 3.2 s against 3.0 s")
    );
}
