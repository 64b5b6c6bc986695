//! The format of a rejects file.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use chrono::{DateTime, SubsecRound, Utc};
use lastword_cassandra::table::Table;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cause, Cells, Reason, Reject, Version, now};
use lastword_formats::{Origin, Rereader};
use serde::{Deserialize, Serialize};

use super::RebuiltRow;

const FORMAT: u32 = 1;

/// A line of a rejects file.
#[derive(Serialize, Deserialize)]
pub struct RejectedRow {
    format: u32,
    file: String,
    line: u64,
    field: Option<String>,
    cause: Cause,
    reason: String,
    #[serde(flatten)]
    pub raw: Raw,
    header: Option<String>,
    /// The header's own bytes, if they are not UTF-8.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "as_base64")]
    header_base64: Vec<u8>,
    /// `raw` is a [`RebuiltRow`](super::RebuiltRow) row.
    pub rebuilt: bool,
    /// The row's number in the load, which breaks ties between equal dates.
    pub row: u64,
    /// The cutoff of a snapshot whose rows have no dates.
    pub version: Option<Version>,
    pub(super) load: String,
    pub rejected_at: DateTime<Utc>,
}

/// A line that cannot be parsed as a rejected row, such as the half line that a killed load leaves.
pub struct DamagedLine {
    pub bytes: Vec<u8>,
    pub reject: Reject,
}

/// The original bytes of a rejected row, as text if they are UTF-8.
#[derive(Serialize, Deserialize)]
pub enum Raw {
    #[serde(rename = "raw")]
    Text(String),
    #[serde(rename = "raw_base64", with = "as_base64")]
    Bytes(Vec<u8>),
}

impl Raw {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

mod as_base64 {
    use base64::prelude::*;
    use serde::de::Error as _;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(input)?).map_err(D::Error::custom)
    }
}

impl RejectedRow {
    pub(super) fn new(load: &str, version: Option<Version>, row: u64, origin: &Origin<'_>, reject: &Reject) -> Self {
        Self {
            format: FORMAT,
            file: origin.file.to_owned(),
            line: origin.line,
            field: reject.field.clone(),
            cause: reject.cause,
            reason: reject.message.with_values().into(),
            raw: String::from_utf8(origin.raw.to_vec()).map_or_else(|bad| Raw::Bytes(bad.into_bytes()), Raw::Text),
            header: origin.header.map(|header| String::from_utf8_lossy(header).into_owned()),
            header_base64: origin.header.filter(|header| str::from_utf8(header).is_err()).unwrap_or_default().into(),
            rebuilt: matches!(reject.cause, Cause::Refused | Cause::Orphan),
            row,
            version,
            load: load.into(),
            rejected_at: Utc::now().trunc_subsecs(3),
        }
    }

    /// The rows of a rejects file, each with its line there.
    pub fn read(path: &Path) -> Result<impl Iterator<Item = Result<(u64, Result<Self, DamagedLine>)>>> {
        let unreadable =
            move |error| Error::new(Code::NoInput, format!("cannot read {}: {error}", path.display())).caused_by(error);
        let lines = (1..).zip(BufReader::new(File::open(path).map_err(unreadable)?).split(b'\n'));
        let lines = lines.filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
        Ok(lines.map(move |(number, line)| {
            let rejected_row = Self::parse(line.map_err(unreadable)?);
            Ok((number, rejected_row.map_err(|error| error.within(format_args!("{}, line {number}", path.display())))?))
        }))
    }

    /// Fails if the line is in a format that this release does not know.
    pub(crate) fn parse(bytes: Vec<u8>) -> Result<Result<Self, DamagedLine>> {
        #[derive(Deserialize)]
        struct Numbered {
            format: u32,
        }
        let line = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let parsed = match serde_json::from_slice(line) {
            Ok(Numbered { format: FORMAT }) | Err(_) => serde_json::from_slice(line),
            Ok(Numbered { format }) => {
                return Err(Error::new(
                    Code::StoredFormat,
                    format!("its format is {format}; use the release of lastword that wrote it"),
                ));
            }
        };
        Ok(parsed.map_err(|error| {
            let fault = if error.is_eof() {
                "the line is truncated, as by a load that was killed or is still running".into()
            } else {
                Reason::new("this is not a rejected row", format!("this is not a rejected row ({error})"))
            };
            let message = fault.map(|fault| format!("{fault}; fix or delete the line, or load its input again"));
            DamagedLine { bytes, reject: Reject::new(Cause::Syntax, message) }
        }))
    }

    /// The row's key in a table, if today's settings can read that.
    pub(crate) fn key(&self, reader: &mut Rereader, table: &Table) -> Option<Cells> {
        if self.rebuilt {
            return RebuiltRow::key(self.raw.bytes(), table);
        }
        reader.read(&self.origin(), now()).map_or_else(|rejected| rejected.key, |record| Some(record?.cells))
    }

    pub fn origin(&self) -> Origin<'_> {
        let own_bytes = Some(&self.header_base64[..]).filter(|bytes| !bytes.is_empty());
        let header = own_bytes.or(self.header.as_deref().map(str::as_bytes));
        Origin { file: &self.file, line: self.line, raw: self.raw.bytes(), header }
    }

    pub fn place(&self) -> String {
        self.origin().place()
    }

    pub fn reject(&self) -> Reject {
        Reject { cause: self.cause, field: self.field.clone(), message: Reason::kept(&self.reason) }
    }

    /// Replaces the reason with the one for which the row is rejected now.
    pub fn set_reason(&mut self, reject: &Reject) {
        (self.cause, self.field, self.reason) =
            (reject.cause, reject.field.clone(), reject.message.with_values().into());
    }
}
