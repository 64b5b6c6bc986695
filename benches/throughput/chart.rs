//! The README's chart, from the figures of this run.

use std::path::Path;

use plotters::prelude::*;

use crate::ledger::{Ledger, RATE, brief};
use crate::targets::{BARE, CQLSH, CSV, DSBULK, DSBULK_AGAIN, SWEEP};

const OURS: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const PEER: RGBColor = RGBColor(0x9c, 0xa3, 0xaf);
const INK: RGBColor = RGBColor(0x1f, 0x29, 0x37);
const LABELS: i32 = 280;
const LONGEST: f64 = 500.0;

/// Each group's title, and its bars with their labels.
const GROUPS: [(&str, &[(&str, &str)]); 2] = [
    (
        "Loading an empty table, rows a second",
        &[(CSV, "lastword"), (DSBULK, "DSBulk, tuned"), (CQLSH, "cqlsh COPY"), (BARE, "Bare client, nothing to parse")],
    ),
    ("The next night, with 1% changed", &[(SWEEP, "lastword --as-of --sweep"), (DSBULK_AGAIN, "DSBulk, tuned")]),
];

/// Draws nothing unless every bar was measured.
pub fn draw(ledger: &Ledger) {
    let rates = GROUPS.iter().flat_map(|(_, bars)| *bars).map(|(subject, _)| ledger.get(subject, RATE));
    let Some(rates) = rates.collect::<Option<Vec<f64>>>() else { return };
    let highest = rates.iter().copied().fold(0.0, f64::max);
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("speed.svg");
    let area = SVGBackend::new(&path, (880, 310)).into_drawing_area();
    area.fill(&WHITE).unwrap();
    let (plain, bold) = (("sans-serif", 19).into_font(), ("sans-serif", 21, FontStyle::Bold).into_font());
    let (mut top, mut rates) = (16, rates.into_iter());
    for (title, bars) in GROUPS {
        area.draw_text(title, &bold.color(&INK), (16, top)).unwrap();
        for ((_, label), rate) in bars.iter().zip(&mut rates) {
            top += 33;
            let end = LABELS + (LONGEST * rate / highest) as i32;
            let colour = if label.starts_with("lastword") { OURS } else { PEER };
            area.draw_text(label, &plain.color(&INK), (16, top + 5)).unwrap();
            area.draw(&Rectangle::new([(LABELS, top), (end, top + 24)], colour.filled())).unwrap();
            area.draw_text(&brief(rate), &plain.color(&INK), (end + 8, top + 5)).unwrap();
        }
        top += 50;
    }
    area.present().unwrap();
    println!("\nThe chart is in {}", path.display());
}
