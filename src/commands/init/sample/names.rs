//! Turns the name of a field into that of a column.

use itertools::Itertools;

/// `first_name` for `First Name` and for `firstName`.
pub fn column_name(path: &str) -> String {
    let mut spaced = String::new();
    for (before, c) in " ".chars().chain(path.chars()).tuple_windows() {
        spaced.extend((before.is_lowercase() && c.is_uppercase()).then_some(' '));
        spaced.push(c);
    }
    let name = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).join("_").to_lowercase();
    if name.is_empty() { "field".into() } else { name }
}
