//! How fast each format is read, with no server: `make bench-formats`.
//!
//! | Group | Threads | Work |
//! |---|---|---|
//! | `cut` | 1 | What only one thread can do: unpacking a file and finding its rows |
//! | `convert` | 1 | That, and making each row a record in CQL's wire form |
//! | `stage` | every core | That, and sorting the records to disk: all that a load does before it writes |
//! | `partial-rows` | 1 | Reducing 2,000 partial rows of one key, at three widths of the table |

mod partial_rows;
mod reading;

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use testkit::rows::{self, Row};

use self::reading::Reading;

/// As in the writers.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: i32 = 200_000;
const FORMATS: [&str; 6] = ["csv", "csv.gz", "csv.zst", "jsonl", "parquet", "avro"];

type Step = fn(&Reading) -> Result<u64, String>;

fn formats(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let inputs = FORMATS.map(|format| {
        let path = folder.path().join(format!("rows.{format}"));
        rows::write(&path, (0..ROWS).map(Row::new));
        (format, Reading::new(rows::COLUMNS, "modified.field = 'at'", &path).unwrap(), path.metadata().unwrap().len())
    });
    for (name, step) in [("cut", Reading::cut as Step), ("convert", Reading::convert), ("stage", Reading::stage)] {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(ROWS as u64)).sampling_mode(SamplingMode::Flat).sample_size(10);
        group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(3));
        for (format, input, bytes) in &inputs {
            let whole = if name == "cut" { *bytes } else { ROWS as u64 };
            group.bench_function(*format, |bencher| bencher.iter(|| assert_eq!(step(input), Ok(whole))));
        }
    }
}

criterion_group!(benches, formats, partial_rows::partial_rows);
criterion_main!(benches);
