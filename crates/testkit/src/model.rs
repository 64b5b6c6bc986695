//! What the seeded model tests share.

use itertools::Itertools;
use rand::prelude::*;
use serde_json::Value;

/// Plays the history of each of `seeds`, or only that of `LASTWORD_SEED`.
pub fn for_each_seed(seeds: &[u64], mut play: impl FnMut(&mut StdRng)) {
    let chosen = std::env::var("LASTWORD_SEED").ok().map(|seed| [seed.parse().expect("LASTWORD_SEED is a number")]);
    for seed in chosen.as_ref().map_or(seeds, |seed| seed) {
        let test = std::thread::current().name().unwrap_or("model").to_owned();
        println!("to repeat this history: LASTWORD_SEED={seed} cargo test {test}");
        play(&mut StdRng::seed_from_u64(*seed));
    }
}

/// Reads a list such as `1-5,9`.
pub fn seed_list(list: &str) -> Option<Vec<u64>> {
    let mut seeds = Vec::new();
    for part in list.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let range = first.trim().parse::<u64>().ok()?..=last.trim().parse().ok()?;
        seeds.extend(Some(range).filter(|range| !range.is_empty())?);
    }
    Some(seeds)
}

/// Like `assert_eq!`, but shows only the first rows that differ.
#[track_caller]
pub fn assert_same_rows(stored: &[Value], expected: &[Value], when: &str) {
    let only_in =
        |these: &[Value], others: &[Value]| these.iter().filter(|row| !others.contains(row)).take(10).join("\n  ");
    assert!(
        stored == expected,
        "{when}: {} rows are stored and {} expected\nstored, not expected:\n  {}\nexpected, not stored:\n  {}",
        stored.len(),
        expected.len(),
        only_in(stored, expected),
        only_in(expected, stored)
    );
}
