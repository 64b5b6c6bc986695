//! Progress bars. They show only on a terminal, and clear themselves when dropped.

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

/// A bar over input bytes; standard input has no known length.
pub fn bytes(phase: &'static str, total: Option<u64>) -> ProgressBar {
    match total {
        Some(_) => bar(phase, total, "{msg:9} {wide_bar} {bytes}/{total_bytes}  {bytes_per_sec}  {eta} left"),
        None => bar(phase, total, "{msg:9} {spinner} {bytes}  {bytes_per_sec}"),
    }
}

pub fn rows(phase: &'static str, total: u64) -> ProgressBar {
    bar(phase, Some(total), "{msg:9} {wide_bar} {human_pos}/{human_len} rows  {rate} rows/s  {eta} left")
}

/// A count of rows whose total is not known.
pub fn counted(phase: &'static str) -> ProgressBar {
    bar(phase, None, "{msg:9} {spinner} {human_pos} rows  {rate} rows/s")
}

fn bar(phase: &'static str, total: Option<u64>, template: &str) -> ProgressBar {
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = write!(out, "{}", indicatif::HumanCount(state.per_sec() as u64));
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style.with_key("rate", rate)).with_message(phase).with_finish(ProgressFinish::AndClear)
}
