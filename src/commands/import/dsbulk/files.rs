//! The options of DSBulk's connectors: which files are read, and how their text is taken apart.

use std::path::Path;

use crate::commands::import::job::Section;
use crate::commands::import::notes::Effect;
use crate::commands::import::options::Options;

/// The path for `batch-loader`. `connector` is `csv` or `json`.
pub fn path(options: &mut Options, connector: &str) -> String {
    let name = |option: &str| format!("connector.{connector}.{option}");
    let endings = [("none", ""), ("gzip", ".gz"), ("zstd", ".zstd")];
    let ending = options.choice(&name("compression"), &endings, "lastword unpacks only gzip and zstd").unwrap_or("");
    let pattern = options.word(&name("fileNamePattern")).unwrap_or_else(|| format!("**/*.{connector}{ending}"));
    let below = if options.flag(&name("recursive"), false) { "**/" } else { "" };
    let url = options.word(&name("url")).unwrap_or_else(|| "-".into());
    let path = url.strip_prefix("file://").or_else(|| url.strip_prefix("file:")).unwrap_or(&url);
    if path.starts_with("s3://") {
        options.note(Effect::Changed, &name("url"), "the region goes in [s3], and the keys in the environment");
        return path.split('?').next().unwrap_or(path).to_owned();
    }
    if path.contains("://") {
        options.differs(&name("url"), "lastword fetches no such address; pipe its content to batch-loader");
        return "-".into();
    }
    if !is_folder(path) {
        return path.to_owned();
    }
    let file_name = pattern.strip_prefix("**/").filter(|rest| !rest.contains(['/', '{']));
    if file_name.is_none() {
        options.differs(&name("fileNamePattern"), "give batch-loader a glob that finds the same files");
    }
    format!("{}/{below}{}", path.trim_end_matches('/'), file_name.unwrap_or("*"))
}

/// A path that is not on this machine is judged by its name.
fn is_folder(path: &str) -> bool {
    let on_disk = Path::new(path);
    path != "-" && if on_disk.exists() { on_disk.is_dir() } else { on_disk.extension().is_none() }
}

/// What both connectors have.
pub fn translate_text(options: &mut Options, connector: &str, batch: &mut Section) {
    let name = |option: &str| format!("connector.{connector}.{option}");
    batch.set("format", connector);
    let encodings = [
        ("UTF-8", "utf-8"),
        ("UTF8", "utf-8"),
        ("US-ASCII", "utf-8"),
        ("UTF-16", "utf-16be"),
        ("UTF-16BE", "utf-16be"),
        ("UTF-16LE", "utf-16le"),
        ("ISO-8859-2", "iso-8859-2"),
        ("ISO-8859-15", "iso-8859-15"),
        ("windows-1250", "windows-1250"),
        ("windows-1251", "windows-1251"),
        ("windows-1252", "windows-1252"),
    ];
    let remedy =
        "set `encoding` yourself: some names, such as ISO-8859-1, mean slightly different characters to lastword";
    batch.set("encoding", options.choice(&name("encoding"), &encodings, remedy).unwrap_or("utf-8"));
    options.only(&name("skipRecords"), "0", "lastword reads every record; remove them first, as with `tail`");
    options.only(&name("maxRecords"), "-1", "lastword reads every record; remove the rest first, as with `head`");
    let limits = ["maxConcurrentFiles", "maxCharsPerColumn", "maxColumns", "fileNameFormat"].map(name);
    options.dismiss(&limits.each_ref().map(String::as_str), Effect::Unneeded, "lastword needs no such setting");
    options.dismiss(&["connector.json.mode"], Effect::Unneeded, "lastword reads both lines of JSON and an array");
}

/// Answers whether the files have a header.
pub fn translate_csv(options: &mut Options, null_strings: &[String], batch: &mut Section) -> bool {
    let name = |option: &str| format!("connector.csv.{option}");
    batch.set("dialect", "dsbulk");
    batch.set("delimiter", options.text(&name("delimiter")).unwrap_or_else(|| ",".into()));
    options.only(&name("quote"), "\"", "lastword knows only double quotes");
    batch.set("quotes", true);
    let escapes = [("\\", "backslash-in-quotes"), ("\"", "none")];
    let escape = options.choice(&name("escape"), &escapes, "lastword escapes only by a backslash or a second quote");
    batch.set("escapes", escape.unwrap_or("backslash-in-quotes"));
    let line_ends = [("auto", None), ("\n", Some("lf")), ("\r\n", Some("crlf"))];
    if let Some(Some(line_end)) = options.choice(&name("newline"), &line_ends, "`line-end` takes only LF and CRLF") {
        batch.set("line-end", line_end);
    }
    let mut nulls = vec![""];
    nulls.extend(null_strings.iter().map(String::as_str).filter(|text| !text.is_empty()));
    batch.set("null", nulls);
    let marks = [
        ("en_US", "."),
        ("en_GB", "."),
        ("de_DE", ","),
        ("es_ES", ","),
        ("fr_FR", ","),
        ("it_IT", ","),
        ("nl_NL", ","),
        ("pt_BR", ","),
    ];
    let mark = options.choice("codec.locale", &marks, "set `decimal-mark` to this locale's");
    batch.set("decimal-mark", mark.unwrap_or("."));

    options.only(&name("comment"), "\0", "lastword knows no comments in CSV; remove those lines first");
    options.only(&name("normalizeLineEndingsInQuotes"), "false", "lastword keeps a value's line breaks as they are");
    for option in ["nullValue", "emptyValue"] {
        options.only(&name(option), "AUTO", "give each such column its default by `sql` in `columns`");
    }
    for side in
        ["LeadingWhitespaces", "TrailingWhitespaces", "LeadingWhitespacesInQuotes", "TrailingWhitespacesInQuotes"]
    {
        let remedy = "lastword keeps the blanks around text; give each such column { sql = \"trim(FIELD)\" }";
        options.only(&name(&format!("ignore{side}")), "false", remedy);
    }
    options.flag(&name("header"), true)
}
