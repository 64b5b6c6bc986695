//! Where the header of a CSV file stands, judged by shape alone: a load knows it by the key's name, and a sample has
//! no key yet.

use std::cmp::Reverse;

use itertools::Itertools;
use lastword_batch::input::RawRow;

/// How many full rows may lie above the header.
const TITLE_ROWS: usize = 10;

/// The fields of one CSV row. A null is `None`.
pub type CsvRow = Vec<Option<String>>;

/// The rows that have the commonest number of fields.
pub struct Grid {
    pub width: usize,
    pub rows: Vec<CsvRow>,
}

impl Grid {
    pub fn of(rows: Vec<RawRow>) -> Self {
        let cells = |row| if let RawRow::Csv(cells) = row { Some(cells) } else { None };
        let mut rows = rows.into_iter().filter_map(cells).collect_vec();
        let widths = rows.iter().map(Vec::len).counts();
        let width = widths.into_iter().max_by_key(|(width, count)| (*count, *width)).map_or(0, |(width, _)| width);
        rows.retain(|row| row.len() == width);
        Self { width, rows }
    }

    /// A score that is lower if the delimiter and quoting fit more rows. Rows of one field score worst, because any
    /// delimiter produces those.
    pub fn misfit(&self) -> impl Ord + use<> {
        Reverse((self.width > 1, self.rows.len(), self.width))
    }

    /// Whether this grid has more rows than the other, or splits rows that the other leaves whole. Being wider is not
    /// enough.
    pub fn explains_more_than(&self, other: &Self) -> bool {
        let (rows, other_rows) = (self.rows.len(), other.rows.len());
        self.width > 1 && (rows > other_rows || (rows == other_rows && other.width == 1))
    }

    /// Removes the header, if there is one, with all above it and their repeats in further files.
    pub fn take_header(&mut self) -> Option<Vec<String>> {
        let filled = |row: &CsvRow| row.iter().flatten().filter(|cell| !cell.trim().is_empty()).count();
        let most = self.rows.iter().map(filled).max()?;
        let full = self.rows.iter().positions(|row| 2 * filled(row) > most).take(TITLE_ROWS);
        let at = full.into_iter().find_or_first(|at| !self.rows[*at].iter().flatten().any(|cell| is_data(cell)))?;
        if !self.is_header(at) {
            return None;
        }
        let top = self.rows[..=at].to_vec();
        self.rows.retain(|row| !top.contains(row));
        let names = top[at].iter().map(|name| name.clone().unwrap_or_default()).collect_vec();
        if names.iter().skip(1).all(|name| name.starts_with(' ')) {
            for cell in self.rows.iter_mut().flat_map(|row| &mut row[1..]) {
                let unpadded = cell.as_deref().and_then(|text| text.strip_prefix(' ')).map(str::to_owned);
                *cell = unpadded.map_or(cell.take(), |text| Some(text).filter(|text| !text.is_empty()));
            }
        }
        Some(names.iter().map(|name| name.trim().to_owned()).collect())
    }

    /// A header may have a name such as `2024`, if another of its names is a word above numbers or times.
    fn is_header(&self, at: usize) -> bool {
        let (row, below) = (&self.rows[at], &self.rows[at + 1..]);
        let heads_data = |column: usize| {
            let mut values = below.iter().filter_map(|row| row[column].as_deref()).peekable();
            row[column].as_deref().is_some_and(|name| !is_data(name)) && values.peek().is_some() && values.all(is_data)
        };
        !row.iter().flatten().any(|cell| is_data(cell)) || (0..self.width).any(heads_data)
    }
}

/// A number, a date or a UUID.
fn is_data(cell: &str) -> bool {
    cell.trim_start_matches([' ', '-', '+']).starts_with(|c: char| c.is_ascii_digit())
        || cell.parse::<uuid::Uuid>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_is_found_by_shape() {
        for (file, header, rows) in [
            ("id,v 1,a 2,b", Some("id,v"), 2),
            ("Title Report,, Made,2024, id,v,at 1,,9", Some("id,v,at"), 1),
            (",id,v 0,1,a 1,2,b", Some(",id,v"), 2),
            ("id,2023,2024 1,5,6", Some("id,2023,2024"), 1),
            ("id,v 1,a id,v 2,b 3", Some("id,v"), 2),
            ("1,a 2,b", None, 2),
        ] {
            let cell = |text: &str| (!text.is_empty()).then(|| text.to_owned());
            let mut grid =
                Grid::of(file.split(' ').map(|row| RawRow::Csv(row.split(',').map(cell).collect())).collect());
            assert_eq!(grid.take_header().map(|names| names.join(",")).as_deref(), header, "{file}");
            assert_eq!(grid.rows.len(), rows, "{file}");
        }
    }
}
