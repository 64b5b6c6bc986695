//! The source system: a night's history as files and messages.

use std::fs::File;
use std::io::BufWriter;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::StreamExt;
use futures::TryStreamExt;
use futures::stream;
use lastword_core::error::Code;
use lastword_core::error::Error;
use lastword_core::error::Result;
use lastword_core::model::now;
use lastword_core::model::show_date;
use lastword_stream::kafka::Message;
use lastword_stream::kafka::Producer;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::night::KeyState;
use super::night::Night;
use super::night::RowId;
use super::night::Serial;
use super::night::YESTERDAY;
use super::night::body;

/// The data columns of every table, and the settings that map files and messages to them.
pub const COLUMNS: [(&str, &str); 3] = [("id", "bigint"), ("serial", "bigint"), ("body", "text")];
pub const MAPPING: &str = "modified = { field = 'at', unit = 'ms' }\ndelete-when = { field = 'op', equals = 'D' }";

/// A key that is not part of the night. Its delete is sent first, and shows when the consumer is running.
pub const WARM_UP_KEY: i64 = -1;

const HOUR_MS: i64 = 3_600_000;
const IN_FLIGHT: usize = 10_000;

/// A moment, by the monotonic clock and by the calendar.
#[derive(Debug, Clone, Copy)]
pub struct StartTime {
    pub instant: Instant,
    date_ms: i64,
}

impl StartTime {
    /// The date is never ahead of the instant, so no message is sent before its date.
    pub fn now() -> Self {
        Self { date_ms: now() / 1000, instant: Instant::now() }
    }

    pub fn elapsed(self) -> Duration {
        self.instant.elapsed()
    }
}

/// Produces the export files and the Kafka messages of a night.
#[derive(Clone)]
pub struct SourceSystem {
    pub night: Arc<Night>,
    pub row_size: u32,
    /// The history before the night is dated back from here.
    pub set_up: StartTime,
}

impl SourceSystem {
    /// Writes yesterday's export, and returns its time.
    pub async fn export_yesterday(&self, path: &Path) -> Result<String> {
        self.export(path, self.set_up, |_, _| KeyState { serial: YESTERDAY, deleted: false }).await?;
        Ok(show_date((self.set_up.date_ms - 23 * HOUR_MS) * 1000))
    }

    /// Writes the snapshot of the night that started at `origin`, and returns its time.
    pub async fn export_snapshot(&self, path: &Path, origin: StartTime) -> Result<String> {
        self.export(path, origin, |night, key| night.after(key, night.in_snapshot)).await?;
        let time = origin.date_ms * 1000 + self.night.snapshot_taken().as_micros() as i64;
        // The file is made ahead of its time, and a load refuses one that is older than its export time.
        let taken = SystemTime::UNIX_EPOCH + Duration::from_micros(time.unsigned_abs());
        File::open(path).and_then(|file| file.set_modified(taken)).map_err(|error| cannot_write(path, error))?;
        Ok(show_date(time))
    }

    async fn export(&self, path: &Path, origin: StartTime, state_of: fn(&Night, RowId) -> KeyState) -> Result<()> {
        let failed = |error| cannot_write(path, error);
        let (source, mut file) = (self.clone(), BufWriter::new(File::create(path).map_err(failed)?));
        let write = move || {
            writeln!(file, "id,serial,body,at,op")?;
            let rows = source.night.keys().map(|key| (key, state_of(&source.night, key)));
            for (key, state) in rows.filter(|(_, state)| !state.deleted) {
                let body = body(key, state.serial, source.row_size);
                writeln!(file, "{key},{},{body},{},U", state.serial, source.date(state, origin))?;
            }
            file.flush()
        };
        tokio::task::spawn_blocking(write).await.map_err(Error::of_worker)?.map_err(failed)
    }

    fn date(&self, state: KeyState, origin: StartTime) -> i64 {
        match state.change() {
            Some(change) => origin.date_ms + i64::from(self.night.changes[change].tick),
            None if state.serial == YESTERDAY => self.set_up.date_ms - 24 * HOUR_MS,
            None => self.set_up.date_ms - 12 * HOUR_MS,
        }
    }

    pub fn warm_up_message(&self) -> Message {
        delete(WARM_UP_KEY, self.set_up.date_ms)
    }

    /// Sends each change when it is due, and returns when each was sent. `handed` and `stored` count those that
    /// Kafka has been given and has acknowledged.
    pub async fn stream(
        &self,
        producer: &Producer,
        topic: &str,
        origin: StartTime,
        handed: &watch::Sender<usize>,
        stored: &watch::Sender<usize>,
    ) -> Result<Vec<Duration>> {
        let due = stream::iter(self.night.changes.iter().enumerate()).then(async |(index, change)| {
            let due = origin.instant + Duration::from_millis(change.tick.into());
            if due > Instant::now() {
                tokio::time::sleep_until(due).await;
            }
            let (state, sent) = (self.night.state_of(index), origin.elapsed());
            let date = self.date(state, origin);
            handed.send_replace(index + 1);
            (
                if state.deleted { delete(change.key.into(), date) } else { self.row(change.key, state.serial, date) },
                sent,
            )
        });
        let sends = due.map(async |(message, sent)| producer.send(topic, &message).await.map(|()| sent));
        sends.buffered(IN_FLIGHT).inspect_ok(|_| stored.send_modify(|count| *count += 1)).try_collect().await
    }

    /// Sends a new state of every key, as fast as Kafka takes them.
    pub async fn backlog(&self, producer: &Producer, topic: &str) -> Result<()> {
        let date = now() / 1000;
        let sends = self.night.keys().map(async |key| producer.send(topic, &self.row(key, Serial::MAX, date)).await);
        stream::iter(sends).buffered(IN_FLIGHT).try_collect().await
    }

    fn row(&self, key: RowId, serial: Serial, date: i64) -> Message {
        let row =
            json!({ "id": key, "serial": serial, "body": body(key, serial, self.row_size), "at": date, "op": "U" });
        Message::new(Some(key.to_string().into()), Some(row.to_string().into()))
    }
}

fn delete(key: i64, date: i64) -> Message {
    Message::new(Some(key.to_string().into()), Some(json!({ "id": key, "at": date, "op": "D" }).to_string().into()))
}

fn cannot_write(path: &Path, error: std::io::Error) -> Error {
    Error::new(Code::Disk, format!("cannot write {}: {error}", path.display())).caused_by(error)
}
