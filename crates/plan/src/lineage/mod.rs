//! Finds the tables that a source file reads and writes. It does no I/O.

mod patterns;
mod sql;
#[cfg(test)]
mod tests;
mod traced;
mod variables;

use indexmap::IndexMap;

pub use self::patterns::Patterns;
pub use self::sql::Dialect;
pub use self::traced::Traced;
pub use self::variables::{Lookup, REFERENCE, assignments, expand, unknown};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// Each table with the first line that names it.
#[derive(Debug, Default)]
pub struct Lineage {
    pub reads: IndexMap<String, u32>,
    pub writes: IndexMap<String, u32>,
    /// The lines at which the tables are only a guess, each with the cause.
    pub guesses: IndexMap<u32, String>,
}

impl Lineage {
    fn add(&mut self, access: Access, name: &str, line: u32) {
        let with_unknowns_named = variables::with_unknowns_named(name);
        if with_unknowns_named.contains('$') {
            self.guess(line, format!("the name `{with_unknowns_named}` holds a variable whose value is not known"));
        }
        if access == Access::Read { &mut self.reads } else { &mut self.writes }
            .entry(with_unknowns_named)
            .or_insert(line);
    }

    pub fn guess(&mut self, line: u32, cause: impl AsRef<str>) {
        let short = || variables::with_unknowns_named(cause.as_ref()).chars().take(200).collect::<String>();
        self.guesses.entry(line).or_insert_with(|| short().replace(char::is_control, " "));
    }
}

/// A table's name as lineage writes it: in lower case, but for the parts in quotes, which lose them.
pub fn fold(name: &str) -> String {
    let parts = name.split(['"', '`']).enumerate();
    parts.map(|(index, part)| if index % 2 == 0 { part.to_lowercase() } else { part.into() }).collect()
}
