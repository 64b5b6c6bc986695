//! Seeded histories with no server: the real steps of the write path, against a model of Cassandra.
//!
//! Writers run as tasks on a [`cluster`] that lands their requests late and in any order, and may crash at any request.
//! The judges know nothing of the steps: they work out the rows from the records alone.

mod cluster;
mod followers;
mod keyspace;
mod sources;
mod table;

/// Plays the seeds below `count` on two threads, and returns what went wrong.
fn failures(count: u64, play: impl Fn(u64) -> Result<(), String> + Sync) -> Vec<String> {
    let play_half = |first: u64| -> Vec<String> {
        (first..count).step_by(2).filter_map(|seed| Some(format!("seed {seed}: {}", play(seed).err()?))).collect()
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| play_half(1));
        [play_half(0), other.join().unwrap()].concat()
    })
}

#[track_caller]
fn assert_none(wrong: &[String]) {
    let shortest = wrong.iter().min_by_key(|fault| fault.len());
    assert!(wrong.is_empty(), "{} histories end wrong; the shortest is {shortest:?}", wrong.len());
}
