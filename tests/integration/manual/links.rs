//! Every link leads to a file and a heading, both on the site that mdbook builds and in the Markdown files.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use testkit::*;

use super::pages;

/// The targets of a page's links and pictures, but for those on other sites.
fn targets(page: &str) -> Vec<String> {
    let target = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.to_string()),
        _ => None,
    };
    let all = Parser::new_ext(page, Options::ENABLE_TABLES).filter_map(target);
    all.filter(|target| !target.contains("://")).collect()
}

fn headings(page: &str) -> Vec<String> {
    let (mut headings, mut is_in_heading) = (Vec::new(), false);
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => {
                headings.push(String::new());
                is_in_heading = true;
            }
            Event::End(TagEnd::Heading(_)) => is_in_heading = false,
            Event::Text(text) | Event::Code(text) if is_in_heading => headings.last_mut().unwrap().push_str(&text),
            _ => {}
        }
    }
    headings
}

/// The anchors that mdbook and GitHub both give to a page's headings. A heading that repeats gets a number.
fn anchors(page: &str) -> BTreeSet<String> {
    let mut earlier = HashMap::<String, u32>::new();
    let anchor = |heading: String| {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let repeats = *earlier.entry(name.clone()).and_modify(|count| *count += 1).or_default();
        if repeats == 0 { name } else { format!("{name}-{repeats}") }
    };
    headings(page).into_iter().map(anchor).collect()
}

fn docs() -> PathBuf {
    root().join("docs").canonicalize().unwrap()
}

/// The file that a link on the page `from` leads to, or what is wrong with the link.
fn resolve(from: &Path, target: &str) -> Result<PathBuf, &'static str> {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = if file.is_empty() { from.to_owned() } else { from.with_file_name(file) };
    let file = file.canonicalize().map_err(|_| "there is no such file")?;
    if from.canonicalize().unwrap().starts_with(docs()) && !file.starts_with(docs()) {
        return Err("the site has only the files of docs/");
    }
    if !anchor.is_empty() && !anchors(&std::fs::read_to_string(&file).unwrap()).contains(anchor) {
        return Err("there is no such heading");
    }
    Ok(file)
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        for target in targets(&page) {
            if let Err(cause) = resolve(&path, &target) {
                broken.push(format!("{} links to {target}, but {cause}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn a_broken_link_is_found() {
    let page = docs().join("concepts/glossary.md");
    assert_eq!(targets("| a |\n|---|\n| [rank](#rank) |\n\n`[code](no.md)` ![chart](a.svg)"), ["#rank", "a.svg"]);
    assert_eq!(Vec::from_iter(anchors("# The `--as-of` time\n## A, b\n## A, b")), ["a-b", "a-b-1", "the---as-of-time"]);
    assert_eq!(resolve(&page, "#rank"), Ok(page.clone()));
    for target in ["#no-such-term", "no-such-page.md", "../../README.md"] {
        assert!(resolve(&page, target).is_err(), "{target}");
    }
}

#[test]
fn every_page_is_in_the_table_of_contents() {
    let summary = docs().join("SUMMARY.md");
    let listed = targets(&std::fs::read_to_string(&summary).unwrap());
    let listed = BTreeSet::from_iter(listed.iter().map(|target| resolve(&summary, target).unwrap()));
    let files = pages().into_iter().map(|(path, _)| path.canonicalize().unwrap());
    assert_eq!(listed, files.filter(|path| path.starts_with(docs()) && *path != summary).collect());
}
