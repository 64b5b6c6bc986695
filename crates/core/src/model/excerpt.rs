//! Text from a user or a row, made fit for a message.

/// A user's text as a message shows it: in backquotes, on one line, and truncated if it is long.
///
/// For a name, or for what the reader has typed. A row's value goes into a [`Reason`](super::Reason).
pub fn excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 60;
    let mut shown = String::from('`');
    let mut characters = text.chars();
    for character in characters.by_ref().take(MAX_CHARACTERS) {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown + if characters.next().is_some() { "...`" } else { "`" }
}
