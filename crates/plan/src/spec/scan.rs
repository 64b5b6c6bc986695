//! The rules of `scan`, each of which makes a module of every file that it finds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use glob::Pattern;
use itertools::{Itertools, chain};
use regex::{Regex, RegexBuilder};

use super::fields::Fields;
use super::keys::module_keys;
use crate::error::{Origin, Place, Result, hint};
use crate::lineage::{Dialect, Patterns};
use crate::template::{Template, Vars, matches, pattern};
use crate::vars::check_name;
use crate::yaml::{Data, Node};

const KEYS: [&str; 5] = ["files", "dialect", "patterns", "params", "ignore"];

/// A capture, or a wildcard.
static OPEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{(\w+)\}|\*\*/|\*|\?"));

#[derive(Debug)]
pub struct Rule {
    pub at: Place,
    files: Vec<(String, Place)>,
    pub dialect: Dialect,
    /// With none, the files are SQL.
    pub patterns: Option<Patterns>,
    pub params: Vec<Template>,
    ignore: Vec<Pattern>,
    name: Option<Template>,
    /// The keys of its modules.
    keys: Node,
}

/// A file that a rule has found.
pub struct Match {
    /// From the folder of the rule's file.
    pub file: PathBuf,
    pub captures: Vars,
}

impl Rule {
    pub fn read(node: &Node) -> Result<Self> {
        let fields = Fields::new(node, "a rule of `scan`", &chain!(KEYS, module_keys()).collect_vec())?;
        let mut keys = node.pairs()?.clone();
        keys.retain(|key, _| !KEYS.contains(&key.as_str()));
        let glob = |node: &Node| Pattern::new(node.text()?).map_err(|_| node.expected("a name or a glob"));
        Ok(Self {
            at: node.at.clone(),
            files: fields.need("files", |_| fields.list("files", |node| Ok((node.text()?.into(), node.at.clone()))))?,
            dialect: fields.get("dialect", dialect)?.unwrap_or(Dialect::Ansi),
            patterns: fields.get("patterns", patterns)?,
            params: fields.list("params", Template::read)?,
            ignore: fields.list("ignore", glob)?,
            name: fields.get("module", Template::read)?,
            keys: Node { at: node.at.clone(), data: Data::Map(keys) },
        })
    }

    pub fn ignores_table(&self, name: &str) -> bool {
        let options = glob::MatchOptions { case_sensitive: false, ..Default::default() };
        self.ignore.iter().any(|glob| glob.matches_with(name, options))
    }

    pub fn ignores_file(&self, file: &Path) -> bool {
        let name = Path::new(file.file_name().unwrap_or_default());
        self.ignore.iter().any(|glob| glob.matches_path(file) || glob.matches_path(name))
    }

    pub fn find(&self) -> Result<Vec<Match>> {
        let mut found = Vec::new();
        for (files, at) in &self.files {
            let files = files.trim_start_matches("./");
            let (glob, captures) = (glob_of(files), captures_of(files, at)?);
            for file in matches(at.folder(), &glob).map_err(|cause| at.invalid(cause))? {
                let text = file.to_string_lossy();
                let Some(taken) = captures.captures(&text).filter(|_| at.folder().join(&file).is_file()) else {
                    continue;
                };
                let captures =
                    captures.capture_names().flatten().map(|name| (name.into(), taken[name].into())).collect();
                found.extend((!self.ignores_file(&file)).then(|| Match { file: file.clone(), captures }));
            }
        }
        Ok(found)
    }

    /// The files that lie in the rule's own folders, whether it takes them or not.
    pub fn neighbours(&self) -> BTreeSet<PathBuf> {
        let roots = self.files.iter().filter_map(|(files, _)| Some(OPEN.split(files).next()?.rsplit_once('/')?.0));
        let globs = roots.filter(|root| *root != ".").map(|root| format!("{}/**/*", Pattern::escape(root)));
        let files = globs.flat_map(|glob| matches(self.at.folder(), &glob).unwrap_or_default());
        files.filter(|file| self.at.folder().join(file).is_file()).collect()
    }

    /// The keys of the module for a file. With no `module`, it is named like the file, less its ending.
    pub fn declaration(&self, found: &Match) -> Result<(String, Node)> {
        let stem = || Ok(found.file.file_stem().unwrap_or_default().to_string_lossy().into_owned());
        let name = self.name.as_ref().map_or_else(stem, |name| name.render(&found.captures))?;
        let (mut keys, at) = (self.keys.pairs()?.clone(), self.place(&found.file));
        let node = Node { at: at.clone(), data: Data::Scalar(name.as_str().into(), name.clone()) };
        keys.insert("module".into(), (at.clone(), node));
        Ok((name, Node { at, data: Data::Map(keys) }))
    }

    /// A file as a whole, as messages name it.
    pub fn place(&self, file: &Path) -> Place {
        let name = Path::new(&self.at.origin.name).with_file_name("").join(file).display().to_string();
        Place { origin: Arc::new(Origin { name, folder: self.at.folder().clone() }), line: 0 }
    }
}

fn glob_of(files: &str) -> String {
    let wild = OPEN.find_iter(files).map(|open| if open.as_str().starts_with('{') { "*" } else { open.as_str() });
    let glob = OPEN.split(files).map(Pattern::escape).interleave(wild.map(String::from)).join("");
    // Two captures side by side are one wildcard.
    glob.split('/')
        .map(|part| {
            if part == "**" {
                part.into()
            } else {
                part.chars().dedup_by(|a, b| (*a, *b) == ('*', '*')).collect::<String>()
            }
        })
        .join("/")
}

fn captures_of(files: &str, at: &Place) -> Result<Regex> {
    let open = OPEN.captures_iter(files).map(|open| match (open.get(1), &open[0]) {
        (Some(name), _) => check_name(name.as_str()).map(|()| format!("(?<{}>[^/]+)", name.as_str())),
        (None, "**/") => Ok("(?:.*/)?".into()),
        (None, _) => Ok("[^/]*".into()),
    });
    let open: Vec<_> = open.try_collect().map_err(|cause| at.invalid(cause))?;
    let source = OPEN.split(files).map(regex::escape).interleave(open).join("");
    Regex::new(&format!("(?s)^{source}$")).map_err(|_| at.invalid("each `{capture}` needs a name of its own"))
}

fn dialect(node: &Node) -> Result<Dialect> {
    let name = node.text()?;
    let hint = || hint(name, Dialect::NAMES);
    Dialect::named(name).ok_or_else(|| node.at.invalid(format_args!("there is no dialect `{name}`{}", hint())))
}

fn patterns(node: &Node) -> Result<Patterns> {
    let fields = Fields::new(node, "`patterns`", &["depends-on-data", "produces", "sql"])?;
    let read = |node: &Node| {
        RegexBuilder::new(node.text()?).multi_line(true).crlf(true).build().map_err(|error| {
            let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            node.at.invalid(format_args!("this is no regular expression: {cause}"))
        })
    };
    Ok(Patterns {
        reads: fields.list("depends-on-data", read)?,
        writes: fields.list("produces", read)?,
        sql: fields.list("sql", read)?,
    })
}
