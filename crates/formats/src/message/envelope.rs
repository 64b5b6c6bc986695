//! Debezium's envelope: what happened to a row, and when its transaction committed.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::logical;
use crate::json::syntax;
use lastword_core::model::{Cause, Datum, MICROS_PER_SECOND, Reason, Reject, value};

#[derive(Deserialize)]
struct Envelope<'a> {
    op: Option<String>,
    #[serde(borrow)]
    before: Option<&'a RawValue>,
    #[serde(borrow)]
    after: Option<&'a RawValue>,
    #[serde(borrow)]
    source: Option<&'a RawValue>,
}

/// The envelope has times of these names too, but those say when the connector saw the change.
#[derive(Default, Deserialize)]
struct Source<'a> {
    #[serde(borrow)]
    connector: Option<&'a RawValue>,
    #[serde(borrow)]
    snapshot: Option<&'a RawValue>,
    ts_us: Option<i64>,
    ts_ms: Option<i64>,
}

pub const POSTGRESQL: &str = "postgresql";
pub const MONGODB: &str = "mongodb";

/// The connectors whose `after` is the whole row. Others, such as ScyllaDB's, send only what has changed.
const KNOWN: [&str; 7] = [POSTGRESQL, "mysql", "mariadb", MONGODB, "sqlserver", "oracle", "db2"];

/// The connectors whose databases may date a change in whole seconds.
const WHOLE_SECONDS: [&str; 4] = ["mysql", "mariadb", "oracle", MONGODB];

/// A change to one row.
pub struct Event<'a> {
    pub delete: bool,
    pub update: bool,
    /// The row before an update or a delete, as far as the source tells it.
    pub before: Option<&'a RawValue>,
    /// Such as `postgresql`.
    pub connector: Option<&'a str>,
    /// The microseconds in the unit of the commit time, where that is coarse; else 0.
    pub resolution: i64,
    /// The row afterwards, or for a delete the row before, which may be missing.
    pub row: Option<&'a RawValue>,
    pub source: Option<&'a RawValue>,
    /// Whether its converter is seen to send defaults in place of nulls. The connector leaves `source.snapshot` null
    /// outside a snapshot, and its default is `false`.
    pub has_defaults_for_nulls: bool,
    /// The commit time in microseconds, or why there is none.
    pub committed: Result<i64, &'static str>,
}

impl<'a> Event<'a> {
    pub fn parse(json: &'a str) -> Result<Self, Reject> {
        let reject = |message: &str| Reject::new(Cause::Syntax, message);
        let foreign = || {
            reject(
                "it is not a Debezium envelope, with `op`, `after` and `source`; \
                 if the connector flattens its events, turn that off, or set `format` to \"json\" or \"avro\"",
            )
        };
        // serde would fill a struct from an array too, field by field.
        if json.trim_ascii_start().starts_with('[') {
            return Err(foreign());
        }
        let Envelope { op, before, after, source } =
            serde_json::from_str(json).map_err(|error| if error.is_data() { foreign() } else { syntax(&error) })?;
        let op = op.ok_or_else(foreign)?;
        let object = source.map(RawValue::get).filter(|source| source.starts_with('{'));
        let Source { connector, snapshot, ts_us, ts_ms } =
            object.and_then(|source| serde_json::from_str(source).ok()).unwrap_or_default();
        let connector = connector.and_then(|name| name.get().strip_prefix('"')?.strip_suffix('"'));
        let (delete, row) = match op.as_str() {
            "u" if after.is_none() && connector == Some(MONGODB) => {
                return Err(reject(
                    "the update has no document; give the connector capture.mode=change_streams_update_full. If it has \
                     that, the document was deleted before it could be looked up, and nothing is lost",
                ));
            }
            "c" | "r" | "u" => (false, Some(after.ok_or_else(foreign)?)),
            "d" => (true, before),
            "t" => {
                return Err(reject(
                    "the source table was truncated, and that is not mirrored; load a fresh export with --sweep",
                ));
            }
            other => {
                let op = Reason::new("the `op`", format!("the `op` {}", value::excerpt(other)));
                return Err(Reject::new(Cause::Syntax, op.map(|op| format!("{op} is not a change to a row"))));
            }
        };
        let committed = ts_us.or(ts_ms.map(|millis| millis.saturating_mul(1000)));
        let may_be_seconds = connector.is_some_and(|name| WHOLE_SECONDS.contains(&name));
        let resolution = match committed {
            Some(time) if may_be_seconds && time % MICROS_PER_SECOND == 0 => MICROS_PER_SECOND,
            Some(_) if ts_us.is_none() || connector == Some(MONGODB) => 1_000,
            _ => 0,
        };
        let undated = "the event has no commit time in `source.ts_us` or `source.ts_ms`; keep `source` in the envelope";
        Ok(Self {
            delete,
            update: op == "u",
            before,
            connector,
            resolution,
            row,
            source,
            has_defaults_for_nulls: snapshot.is_some_and(|snapshot| snapshot.get() == "\"false\""),
            committed: committed.ok_or(undated),
        })
    }

    /// Why it cannot be taken for a whole row, unless its connector is known or `accepted`.
    pub fn unknown_connector(&self, accepted: Option<&str>) -> Option<String> {
        let name = value::excerpt(self.connector.filter(|name| !KNOWN.contains(name) && Some(*name) != accepted)?);
        Some(format!(
            "lastword does not know the connector {name}, whose nulls may stand for columns that have not changed; if \
             its `after` is always the whole row, set `connector` to that name in the stream section"
        ))
    }
}

/// Gives a decimal that carries its own scale its point, which takes no schema.
pub fn unpack_decimals(slots: &mut [Option<Datum<'_>>]) {
    for datum in slots {
        let mut digits = String::new();
        if matches!(datum, Some(Datum::Json(raw)) if logical::variable_decimal(raw.get(), &mut digits).is_some()) {
            *datum = Some(Datum::Text(digits.into()));
        }
    }
}

/// The `source` of an event of any kind, even one that changes no row.
pub fn source_of(envelope: &str) -> Option<Box<RawValue>> {
    #[derive(serde::Deserialize)]
    struct Envelope {
        source: Box<RawValue>,
    }
    serde_json::from_str::<Envelope>(envelope).ok().map(|envelope| envelope.source)
}
