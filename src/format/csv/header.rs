//! Finds a file's header, and with it the delimiter.
//!
//! The header is the first line that names the key's fields and the date's. For a key `id`, dated by `at`:
//!
//! ```text
//! Customers, March            a title: no delimiter makes it name both
//! ID;Name;At                  the header, and so the delimiter is `;`
//! ```

use itertools::Itertools;

use super::RowReader;
use super::fields::Splitter;
use crate::error::suggest;
use crate::format::Mapping;
use crate::format::projection::Claims;
use crate::format::rows::{is_blank, measure};
use crate::model::{Reject, now, value};

/// How many lines that are not blank are tried.
const TOP_LINES: usize = 50;

/// How many of a line's names a message shows.
const SHOWN_NAMES: usize = 12;

const DELIMITERS: [u8; 4] = *b",;\t|";

/// A header, bound to a mapping's slots.
#[derive(Debug)]
pub struct Header {
    pub raw: Vec<u8>,
    pub delimiter: u8,
    /// The offset and the line of the first row under it.
    pub rows_start: (usize, u64),
    /// How many fields each row has.
    pub(super) width: usize,
    /// For each slot, the field that fills it.
    pub(super) positions: Vec<Option<usize>>,
}

impl Header {
    /// Whether a space follows every delimiter, as in `id, name, phone`. The rows are then read that way too.
    pub(super) fn is_padded(&self) -> bool {
        self.raw.split(|byte| *byte == self.delimiter).skip(1).all(|name| name.starts_with(b" "))
    }
}

/// A line tried as the header, with one delimiter.
struct Candidate {
    header: Header,
    line: u64,
    names: Vec<String>,
    /// The required slots that it does not fill.
    lacks: Vec<usize>,
    doubt: Result<(), Reject>,
}

/// Looks in `top`, the start of a file or (if `last`) all of it. Answers with `None` if all is blank, and
/// fails with a line and what is wrong there.
pub fn find_header(
    top: &[u8],
    last: bool,
    delimiter: Option<u8>,
    usual: u8,
    mapping: &Mapping,
) -> Result<Option<Header>, (u64, String)> {
    let delimiters =
        delimiter.map_or_else(|| [usual].into_iter().chain(DELIMITERS).unique().collect(), |set| vec![set]);
    let mut splitters: Vec<_> = delimiters.into_iter().map(|each| (each, Splitter::new(each))).collect();
    let (mut offset, mut line) = (0, 1);
    let mut above: Vec<(u64, &[u8])> = Vec::new();
    let mut closest: Option<Candidate> = None;
    while offset < top.len() && above.len() < TOP_LINES {
        let Ok(extent) = measure(&top[offset..], None, last) else { break };
        let text = &top[offset..offset + extent.length];
        if let Some(declared) = declared_delimiter(text).filter(|_| above.is_empty()) {
            if delimiter.is_none() {
                splitters = vec![(declared, Splitter::new(declared))];
            }
        } else if !splitters.iter().any(|(delimiter, _)| is_blank(text, Some(*delimiter))) {
            let tried = splitters.iter_mut().filter_map(|(delimiter, splitter)| {
                Candidate::read(top, last, (offset, line), *delimiter, splitter, mapping)
            });
            let best = tried.min_by_key(|tried| (tried.lacks.len(), usize::MAX - tried.header.width));
            match best {
                Some(found) if found.lacks.is_empty() => return found.accept(&above, mapping).map(Some),
                _ => closest = closest.into_iter().chain(best).min_by_key(Candidate::distance),
            }
            above.push((line, text));
        }
        (offset, line) = (offset + extent.next, line + 1);
    }
    match (closest, above.first()) {
        (Some(closest), _) => Err((closest.line, closest.shortfall(mapping))),
        (None, Some((line, _))) => Err((*line, "the header cannot be read; check its quotes".into())),
        (None, None) if last => Ok(None),
        (None, None) => Err((line, "no header ends within the first MiB; check that this is a CSV file".into())),
    }
}

/// The delimiter of a line such as `sep=;`, which Excel reads and some programs write for it.
fn declared_delimiter(line: &[u8]) -> Option<u8> {
    match line.strip_prefix(b"sep=").or_else(|| line.strip_prefix(b"\"sep=")?.strip_suffix(b"\""))? {
        [delimiter] if delimiter.is_ascii() && *delimiter != b'"' => Some(*delimiter),
        _ => None,
    }
}

impl Candidate {
    fn read(
        top: &[u8],
        last: bool,
        (offset, line): (usize, u64),
        delimiter: u8,
        splitter: &mut Splitter,
        mapping: &Mapping,
    ) -> Option<Self> {
        let extent = measure(&top[offset..], Some(delimiter), last).ok()?;
        let raw = top[offset..offset + extent.length].to_vec();
        let text = String::from_utf8_lossy(&raw);
        let fields = splitter.split(&text, usize::MAX).ok()?;
        let names: Vec<String> = (0..fields.count).map(|at| fields.get(at).unwrap_or_default().to_owned()).collect();

        let projection = &mapping.projection;
        let mut positions = vec![None; projection.empty_slots().len()];
        let mut claims = Claims::default();
        claims.reset(projection);
        for (position, name) in names.iter().enumerate() {
            for &(slot, fit) in projection.find(name).iter().flat_map(|route| &projection.route(*route).slots) {
                if claims.claim(slot, fit, name) {
                    positions[slot] = Some(position);
                }
            }
        }
        Some(Self {
            lacks: mapping.required_slots().filter(|slot| positions[*slot].is_none()).collect(),
            doubt: claims.settle(projection),
            header: Header {
                raw,
                delimiter,
                width: names.len(),
                positions,
                rows_start: (offset + extent.next, line + extent.lines),
            },
            line,
            names,
        })
    }

    /// How far the line is from being the header.
    fn distance(&self) -> (usize, usize) {
        (self.lacks.len(), self.header.positions.iter().filter(|position| position.is_none()).count())
    }

    fn accept(self, above: &[(u64, &[u8])], mapping: &Mapping) -> Result<Header, (u64, String)> {
        self.doubt.map_err(|reject| (self.line, format!("in the header, {reject}")))?;
        let header = self.header;
        if let Some((line, _)) = above.iter().find(|(_, text)| is_data(text, &header, mapping)) {
            return Err((*line, format!("this row is above the header, on line {}; move the header up", self.line)));
        }
        if let Some((_, first)) = above.first() {
            mapping.notices.title(first, above.len());
        }
        for (position, name) in self.names.iter().enumerate() {
            if !name.is_empty() && !header.positions.contains(&Some(position)) {
                mapping.notices.unused_field(name);
            }
        }
        mapping.report_unfed(|slot| header.positions[slot].is_some());
        Ok(header)
    }

    fn shortfall(&self, mapping: &Mapping) -> String {
        let names = self.lacks.iter().map(|slot| mapping.projection.name(*slot)).unique().collect_vec();
        let hint = suggest(names[0], self.names.iter().map(String::as_str).filter(|name| name.len() < 100));
        let found = self.names.iter().take(SHOWN_NAMES).map(|name| value::excerpt(name));
        let found = found.chain((self.names.len() > SHOWN_NAMES).then(|| "...".into())).join(", ");
        format!(
            "no header names {}: split at {:?}, this line has {found}; add a header, set `delimiter`, \
             or name the fields in `columns` and `modified`{hint}",
            names.iter().map(|name| format!("`{name}`")).join(" and "),
            char::from(self.header.delimiter),
        )
    }
}

/// Whether a line above the header is a record, as in a file that was sorted header and all. A title has one cell.
fn is_data(line: &[u8], header: &Header, mapping: &Mapping) -> bool {
    let cells = line.split(|byte| *byte == header.delimiter).filter(|cell| !cell.is_empty()).count();
    cells > 1
        && measure(line, Some(header.delimiter), true).is_ok()
        && RowReader::new(mapping, header).read(line, now()).map_or_else(|bad| bad.tick.is_some(), |_| true)
}
