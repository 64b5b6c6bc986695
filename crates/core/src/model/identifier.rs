//! Names as CQL writes them.

/// A name in double quotes, which CQL takes letter for letter.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
