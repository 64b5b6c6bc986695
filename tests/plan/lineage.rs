//! The tables that `scan` finds in SQL: the corpus, another parser's opinion, and scripts that are damaged or huge.

use itertools::Itertools;
use rand::prelude::*;

use crate::site::Site;
use testkit::*;

const DIALECTS: [&str; 8] = ["ansi", "hive", "spark", "postgres", "mysql", "snowflake", "bigquery", "cql"];

/// Each with its dialect, what it must give, and its text.
fn corpus() -> Vec<(&'static str, String, String)> {
    let cases = |dialect| {
        let text = std::fs::read_to_string(root().join(format!("tests/plan/corpus/{dialect}.sql"))).unwrap();
        let cases = text.split("-- case ").skip(1).map(|case| case.split_once('\n').unwrap());
        cases.map(|(expected, script)| (dialect, expected.into(), script.into())).collect_vec()
    };
    DIALECTS.into_iter().flat_map(cases).collect()
}

/// The module of each script, in order. Those that make a cycle together are scanned apart.
fn scan<'a>(scripts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Value> {
    let (site, mut plan, scripts) = (Site::new(""), String::new(), Vec::from_iter(scripts));
    for (index, (dialect, script)) in scripts.iter().enumerate() {
        site.file(&format!("{index}.yaml"), &format!("scan: [{{files: {index}.sql, dialect: {dialect}}}]"));
        std::fs::write(site.path(&format!("{index}.sql")), script).unwrap();
        plan += &format!("- {{module: m{index:05}, plan: {index}.yaml}}\n");
    }
    let drawn = site.file("plan.yaml", &plan).plan(&["graph", "--json"]);
    if drawn.stderr.contains("which is a cycle") && scripts.len() > 1 {
        return scripts.chunks(scripts.len().div_ceil(4)).flat_map(|part| scan(part.to_vec())).collect();
    }
    let modules = drawn.ok().json()["modules"].as_array().unwrap().clone();
    modules.into_iter().sorted_by_key(|module| module["name"].to_string()).collect()
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|name| name.as_str().unwrap())
}

fn summary(module: &Value) -> String {
    let guessed = (module["guessed"] == true).then_some("?");
    names(&module["reads"]).chain([">"]).chain(names(&module["writes"])).chain(guessed).join(" ")
}

#[test]
fn each_script_of_the_corpus_gives_its_tables_however_it_is_saved() {
    let corpus = corpus();
    let spellings: [fn(&str) -> String; 3] =
        [str::to_owned, |text| text.replace('\n', "\r"), |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))];
    for spell in spellings {
        let scripts = corpus.iter().map(|(_, _, script)| spell(script)).collect_vec();
        let found = scan(corpus.iter().zip(&scripts).map(|((dialect, ..), script)| (*dialect, script.as_str())));
        let wrong = corpus.iter().zip_eq(&found).filter(|((_, expected, _), module)| summary(module) != *expected);
        let mut wrong = wrong.map(|((dialect, expected, script), module)| {
            format!("{dialect}: {script}expected {expected}\nfound    {}  {}\n", summary(module), module["guesses"])
        });
        let wrong = wrong.join("\n");
        assert!(wrong.is_empty(), "{wrong}");
    }
}

#[test]
fn no_table_that_sqlglot_finds_is_missed_in_silence() {
    let made = python_script("sqlglot_tables.py", &root()).run().ok().stdout;
    let cases: Vec<Value> = made.lines().map(|line| line.parse().unwrap()).collect();
    let found = scan(cases.iter().map(|case| (case["dialect"].as_str().unwrap(), case["sql"].as_str().unwrap())));
    let verdict = |(case, module): (&Value, &Value)| {
        let lacks = |side| names(&case[side]).any(|name| !names(&module[side]).contains(name));
        let verdict = match (module["guessed"] == true, lacks("reads") || lacks("writes")) {
            (true, false) => "guessed",
            (true, true) => "guessed, and not whole",
            (false, true) => "missed",
            _ if ["reads", "writes"].iter().all(|side| case[side] == module[side]) => "exact",
            _ => "more",
        };
        if verdict != "exact" {
            println!("{verdict}: {case}\n  {}  {}", summary(module), module["guesses"]);
        }
        verdict
    };
    let counts = cases.iter().zip_eq(&found).map(verdict).counts();
    let count = |verdict| counts.get(verdict).copied().unwrap_or(0);
    assert_eq!((count("missed"), count("more")), (0, 0), "{counts:?}");
    let (exact, guessed) = (count("exact"), count("guessed") + count("guessed, and not whole"));
    let figures = format!("{} statements: {exact} exact, {guessed} guessed, 0 missed", cases.len());
    assert!(
        std::fs::read_to_string(root().join("docs/plans/dataflow.md")).unwrap().contains(&figures),
        "the manual lacks `{figures}`"
    );
}

/// Whatever else is cut out or put in, a plain statement before it keeps its tables.
#[test]
fn a_damaged_script_is_no_error_and_hides_nothing_before_it() {
    let (corpus, mut random) = (corpus(), StdRng::seed_from_u64(1));
    let junk = [
        "(", ")", "'", "\"", ";", ",", ".", "é", "\\", "${", "{{", "{%", "\0", "\u{1}", "FROM", "TABLE", "WITH", "/*",
        "$$",
    ];
    let mut damage = |script: &str| {
        let mut words = script.split(' ').collect_vec();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..=words.len());
            match random.random_range(0..3) {
                0 => words.truncate(at),
                1 if at < words.len() => drop(words.remove(at)),
                _ => words.insert(at, junk.choose(&mut random).unwrap()),
            }
        }
        format!("INSERT INTO kept SELECT * FROM source;\n{}", words.join(" "))
    };
    let damaged = corpus.iter().cycle().take(600).map(|(dialect, _, script)| (*dialect, damage(script))).collect_vec();
    let found = scan(damaged.iter().map(|(dialect, script)| (*dialect, script.as_str())));
    for ((_, script), module) in damaged.iter().zip_eq(found) {
        let whole = names(&module["reads"]).contains("source") && names(&module["writes"]).contains("kept");
        assert!(whole && !module["guesses"].to_string().contains("parser has failed"), "{script}\n{module}");
    }
}

#[test]
fn a_statement_that_is_too_deep_or_too_long_is_a_guess() {
    let deep = format!("INSERT INTO t SELECT * FROM {}a{}", "(SELECT * FROM ".repeat(5000), ") x".repeat(5000));
    let brackets = format!("INSERT INTO t SELECT {}1{} FROM a", "(".repeat(20_000), ")".repeat(20_000));
    let sum = |terms| format!("INSERT INTO t SELECT 1{} FROM a", " + 1".repeat(terms));
    let rows = format!("INSERT INTO t VALUES {}(0)", "(1, 'x'), ".repeat(150_000));
    let doubling = format!("SET x=a;{}INSERT INTO t SELECT '${{x}}' FROM a", "SET x=${x}${x};".repeat(60));
    let found =
        scan([deep, brackets, sum(40_000), sum(60_000), rows, doubling].iter().map(|script| ("hive", script.as_str())));
    assert_eq!(found.iter().map(summary).collect_vec()[..5], ["a > t ?", "a > t ?", "a > t", "a > t ?", "> t ?"]);
    assert_eq!(found[5]["writes"], json!(["t"]));
}
