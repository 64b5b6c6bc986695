//! Finds a file's header, and with it the delimiter.
//!
//! The header is the first line that names the key's fields and the date's. For a key `id`, dated by `at`:
//!
//! ```text
//! Customers, March            a title: no delimiter makes it name both
//! ID;Name;At                  the header, and so the delimiter is `;`
//! ```

use itertools::Itertools;

use super::decimal_marks::SeenMarks;
use super::fields::Splitter;
use super::{Grammar, Header, RowReader};
use crate::file::options::FileOptions;
use crate::file::text::rows::{is_blank, measure};
use crate::folders::Folders;
use lastword_core::config::FileFormat;
use lastword_core::error::suggest;
use lastword_core::mapping::Mapped;
use lastword_core::mapping::projection::{Claims, fold};
use lastword_core::model::{Reject, now, value};

/// How many lines that are not blank are tried.
const TOP_LINES: usize = 50;

/// How many of a line's names a message shows.
const SHOWN_NAMES: usize = 12;

const DELIMITERS: [&str; 4] = [",", ";", "\t", "|"];

/// A line tried as the header, with one delimiter.
struct Candidate {
    header: Header,
    line: u64,
    names: Vec<String>,
    /// The required slots that it does not fill.
    lacks: Vec<usize>,
    ambiguity: Result<(), Reject>,
}

/// Looks in `top`, the start of a file or (if `last`) all of it. Answers with `None` if all is blank, and
/// fails with a line and what is wrong there.
pub fn find_header(
    top: &[u8],
    last: bool,
    format: Option<FileFormat>,
    options: &FileOptions,
    folders: &Folders,
) -> Result<Option<Header>, (u64, String)> {
    let style = &options.csv;
    let usual = if format == Some(FileFormat::Tsv) { "\t" } else { &style.grammar.delimiter };
    let splitter = |delimiter: &str| Splitter::new(style.grammar.with_delimiter(delimiter));
    let delimiter = style.delimiter.as_deref();
    if let Some(names) = &style.names {
        return given_header(top, last, names, splitter(delimiter.unwrap_or(usual)), options, folders).map(Some);
    }
    let delimiters =
        delimiter.map_or_else(|| [usual].into_iter().chain(DELIMITERS).unique().collect(), |set| vec![set]);
    let mut splitters: Vec<_> = delimiters.into_iter().map(splitter).collect();
    let (mut offset, mut line) = (0, 1);
    let mut above: Vec<(u64, &[u8])> = Vec::new();
    let mut closest: Option<Candidate> = None;
    while offset < top.len() && above.len() < TOP_LINES {
        let Ok(extent) = measure(&top[offset..], None, last) else { break };
        let text = &top[offset..offset + extent.length];
        if let Some(declared) = declared_delimiter(text).filter(|_| above.is_empty()) {
            if delimiter.is_none() {
                splitters = vec![splitter(declared)];
            }
        } else if !splitters.iter().any(|each| is_blank(text, Some(&each.grammar))) {
            let tried = splitters
                .iter_mut()
                .filter_map(|each| Candidate::read(top, last, (offset, line), each, options, folders));
            let best = tried.min_by_key(|tried| (tried.lacks.len(), usize::MAX - tried.header.width));
            match best {
                Some(found) if found.lacks.is_empty() && found.names_a_field() => {
                    return found.accept(&above, options).map(Some);
                }
                _ => closest = closest.into_iter().chain(best).min_by_key(Candidate::distance),
            }
            above.push((line, text));
        }
        (offset, line) = (offset + extent.next, line + 1);
    }
    match (closest, above.first()) {
        (Some(closest), _) => Err((closest.line, closest.shortfall(options))),
        (None, Some((line, _))) => Err((*line, "the header cannot be read; check its quotes".into())),
        (None, None) if last => Ok(None),
        (None, None) => Err((line, "no header ends within the first MiB; check that this is a CSV file".into())),
    }
}

/// The header of a file that should have none, and whose fields have these `names`.
fn given_header(
    top: &[u8],
    last: bool,
    names: &[String],
    mut splitter: Splitter,
    options: &FileOptions,
    folders: &Folders,
) -> Result<Header, (u64, String)> {
    let unsaid = options.csv.header_unsaid;
    let found = match Candidate::read(top, last, (0, 1), &mut splitter, options, folders) {
        Some(first) if first.names.iter().map(|name| fold(name)).eq(names.iter().map(|name| fold(name))) => first,
        Some(first) if unsaid && first.lacks.is_empty() && first.names_a_field() => {
            if !first.names.iter().all(|name| names.contains(name)) {
                return Err((1, "this line could be a header or a row; set `header` to true or false".into()));
            }
            first
        }
        _ => {
            let raw = names.join(&splitter.grammar.delimiter).into_bytes();
            Candidate::bind(raw, names.to_vec(), splitter.grammar, 1, options, folders)
        }
    };
    match found.lacks.first().map(|slot| options.mappings.projection().name(*slot)) {
        None => found.accept(&[], options),
        Some(name) => Err((
            1,
            format!(
                "with no header the fields are {}, and none is `{name}`; list the file's fields in `header`",
                found.shown_names()
            ),
        )),
    }
}

/// The header of a query's rows, whose columns have these `names`.
pub(super) fn named_header(raw: Vec<u8>, names: Vec<String>, options: &FileOptions) -> Result<Header, String> {
    let found = Candidate::bind(raw, names, options.csv.grammar.clone(), 1, options, &Folders::default());
    match found.lacks.first().map(|slot| options.mappings.projection().name(*slot)) {
        None => found.accept(&[], options).map_err(|(_, message)| message),
        Some(name) => Err(format!(
            "the query's columns are {}, and none is `{name}`; select it, or name the fields in `columns` and `modified`",
            found.shown_names()
        )),
    }
}

/// The delimiter of a line such as `sep=;`, which Excel reads and some programs write for it.
fn declared_delimiter(line: &[u8]) -> Option<&str> {
    match line.strip_prefix(b"sep=").or_else(|| line.strip_prefix(b"\"sep=")?.strip_suffix(b"\""))? {
        delimiter @ [byte] if *byte != b'"' => str::from_utf8(delimiter).ok(),
        _ => None,
    }
}

impl Candidate {
    fn read(
        top: &[u8],
        last: bool,
        (offset, line): (usize, u64),
        splitter: &mut Splitter,
        options: &FileOptions,
        folders: &Folders,
    ) -> Option<Self> {
        let extent = measure(&top[offset..], Some(&splitter.grammar), last).ok()?;
        let raw = top[offset..offset + extent.length].to_vec();
        let text = String::from_utf8_lossy(&raw);
        let fields = splitter.split(text.as_bytes(), usize::MAX).ok()?;
        let name = |at: usize| fields.get(at).and_then(|field| field.text).unwrap_or_default().to_owned();
        let names: Vec<String> = (0..fields.count).map(name).collect();
        let padded = text.split(&splitter.grammar.delimiter).skip(1).all(|name| name.starts_with(' '));
        let mut read = Self::bind(raw, names, splitter.grammar.clone(), line, options, folders);
        let rows_start = (offset + extent.next, line + extent.lines);
        read.header = Header { in_file: true, padded, rows_start, ..read.header };
        Some(read)
    }

    /// Finds the slots of `names`, as for a file whose rows start at its top.
    fn bind(
        raw: Vec<u8>,
        names: Vec<String>,
        grammar: Grammar,
        line: u64,
        options: &FileOptions,
        folders: &Folders,
    ) -> Self {
        let projection = options.mappings.projection();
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
        Self {
            lacks: options
                .mappings
                .required_slots()
                .filter(|slot| positions[*slot].is_none() && !folders.feed(*slot))
                .collect(),
            ambiguity: claims.check_unambiguous(projection),
            header: Header {
                raw,
                in_file: false,
                grammar,
                padded: false,
                width: names.len(),
                marks: positions.iter().map(|_| SeenMarks::default()).collect(),
                positions,
                time_slots: Vec::new(),
                folders: folders.clone(),
                has_slashed_nulls: false,
                rows_start: (0, 1),
            },
            line,
            names,
        }
    }

    /// Where folders give the key and the date, any line would otherwise pass for the header.
    fn names_a_field(&self) -> bool {
        self.header.positions.iter().any(Option::is_some)
    }

    /// How far the line is from being the header.
    fn distance(&self) -> (usize, usize) {
        (self.lacks.len(), self.header.positions.iter().filter(|position| position.is_none()).count())
    }

    fn accept(self, above: &[(u64, &[u8])], options: &FileOptions) -> Result<Header, (u64, String)> {
        self.ambiguity.map_err(|reject| (self.line, format!("in the header, {reject}")))?;
        let header = self.header;
        if let Some((line, _)) = above.iter().find(|(_, text)| is_data(text, &header, options)) {
            return Err((*line, format!("this row is above the header, on line {}; move the header up", self.line)));
        }
        if !above.is_empty() {
            options.mappings.note_title(above.len());
        }
        for (position, name) in self.names.iter().enumerate() {
            if !name.is_empty() && !header.positions.contains(&Some(position)) {
                options.mappings.note_unused_field(name);
            }
        }
        options.mappings.report_unfilled(|slot| header.positions[slot].is_some() || header.folders.feed(slot));
        Ok(header)
    }

    fn shown_names(&self) -> String {
        let shown = self.names.iter().take(SHOWN_NAMES).map(|name| value::excerpt(name));
        shown.chain((self.names.len() > SHOWN_NAMES).then(|| "...".into())).join(", ")
    }

    fn shortfall(&self, options: &FileOptions) -> String {
        let names = self.lacks.iter().map(|slot| options.mappings.projection().name(*slot)).unique().collect_vec();
        let Some(first) = names.first() else {
            return "no header names a field that is mapped to a column; set `header` or `delimiter`".into();
        };
        let hint = suggest(first, self.names.iter().map(String::as_str).filter(|name| name.len() < 100));
        // In a file with no header this line is a row, whose values belong in no log.
        let named = self.header.positions.iter().flatten().unique().count();
        let is_header = named > 1 || self.lacks.len() < options.mappings.required_slots().count();
        let found = if is_header { self.shown_names() } else { format!("{} field(s)", self.names.len()) };
        format!(
            "no header names {}: split at '{}', this line has {found}; set `header` or `delimiter`, \
             or name the fields in `columns` and `modified`{hint}",
            names.iter().map(|name| format!("`{name}`")).join(" and "),
            self.header.grammar.delimiter.escape_debug(),
        )
    }
}

/// Whether a line above the header is a record, as in a file that was sorted header and all. A title has one cell.
fn is_data(line: &[u8], header: &Header, options: &FileOptions) -> bool {
    let cells = String::from_utf8_lossy(line).split(&header.grammar.delimiter).filter(|cell| !cell.is_empty()).count();
    let has_date = |mapped: &Mapped| mapped.as_ref().map_or_else(|rejected| rejected.tick.is_some(), Option::is_some);
    cells > 1
        && measure(line, Some(&header.grammar), true).is_ok()
        && RowReader::new(options, header).read(line, now()).is_ok_and(|row| row.iter().any(has_date))
}
