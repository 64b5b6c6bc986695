//! What is wrong with an expression, and where.

/// A place in an expression's text. Both numbers count from 1, and columns count characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

#[derive(Debug)]
pub struct Mistake {
    place: Place,
    message: String,
}

impl Place {
    pub fn mistake(self, message: impl Into<String>) -> Mistake {
        Mistake { place: self, message: message.into() }
    }

    pub fn refuse<T>(self, message: impl Into<String>) -> Result<T, Mistake> {
        Err(self.mistake(message))
    }
}

impl Mistake {
    /// The place and the message, and then that part of `text` with a caret under it.
    pub fn show(&self, text: &str) -> String {
        const CONTEXT: usize = 50;
        let Place { line, column } = self.place;
        let before = column.saturating_sub(1);
        let skipped = before.saturating_sub(CONTEXT);
        let characters = text.split('\n').nth(line.saturating_sub(1)).unwrap_or("").chars().skip(skipped);
        let shown: String = characters.take(2 * CONTEXT).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let indent = " ".repeat(before - skipped);
        format!("line {line}, column {column}: {}\n    {}\n    {indent}^", self.message, shown.trim_end())
    }
}

/// Why something such as `now()` is refused.
pub fn not_repeatable(what: &str) -> String {
    format!(
        "{what} depends on the clock or on chance, and a record must give the same row whenever it is read; use a \
         field of the record, or a constant"
    )
}
