//! The manual and the help use the words of the field, and not words that only this project's authors would know.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use testkit::*;

use super::pages;

const PRIVATE_WORDS: &str = "mend mends mended mending sound spelled spelling spellings feed feeds fed flood debt cut \
                             blend blends blended marker markers guard guards fault faults";

/// A text's private words. What it has in backticks or in a block of code is a name, and may be anything.
fn private_words(markdown: &str) -> Vec<String> {
    let (mut prose, mut is_in_code) = (String::new(), false);
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
            Event::End(TagEnd::CodeBlock) => is_in_code = false,
            Event::Text(text) if !is_in_code => prose += &format!("{text} "),
            _ => {}
        }
    }
    let is_private = |word: &&str| *word == "TIME" || PRIVATE_WORDS.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    prose
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(is_private)
        .map(String::from)
        .collect()
}

#[test]
fn the_manual_and_the_help_have_no_private_word() {
    assert_eq!(private_words("Mend the TIME of `cut`, on time.\n\n```\nfault\n```"), ["Mend", "TIME"]);
    let pages = pages().into_iter().map(|(path, page)| (path.display().to_string(), page));
    // An indented line would count as code.
    let unindented = |help: String| Vec::from_iter(help.lines().map(str::trim_start)).join("\n");
    let helps = manual::helps().into_iter().map(|(command, help)| (command, unindented(help)));
    let found = pages.chain(helps).map(|(place, text)| (place, private_words(&text)));
    assert_eq!(Vec::from_iter(found.filter(|(_, words)| !words.is_empty())), []);
}
