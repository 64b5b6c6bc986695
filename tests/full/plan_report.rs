//! `lastword plan report` in headless Chromium, with 30 modules, with 500, and after a bad night.

use std::path::Path;

use itertools::Itertools;
use rand::prelude::*;

use crate::browser::Browser;
use crate::phone;
use testkit::*;

fn plan(folder: &Path, args: &[&str]) -> Outcome {
    Program::new("lastword", folder).args(&["plan"]).args(args).run()
}

fn write(folder: &Path, name: &str, text: &str) {
    std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    std::fs::write(folder.join(name), text).unwrap();
}

fn open_report(folder: &Path) -> Browser {
    plan(folder, &["report"]).ok();
    let browser = Browser::start(folder);
    browser.call("url", json!({"url": format!("file://{}/plan-report.html", folder.display())}));
    browser
}

impl Browser {
    /// The texts of the visible elements that fit, in order of name.
    fn names(&self, selector: &str) -> Vec<String> {
        let all = format!(
            "[...document.querySelectorAll({selector:?})].filter(it => it.offsetParent).map(it => it.textContent)"
        );
        serde_json::from_value::<Vec<String>>(self.evaluate(&all)).unwrap().into_iter().sorted().collect()
    }

    fn pick(&self, node: &str) {
        let id = self.evaluate(&format!(
            "[...document.querySelectorAll('button.node')].find(it => it.textContent == {}).id",
            json!(node)
        ));
        self.act(&format!("#{}", id.as_str().unwrap()), "click", json!({}));
    }

    fn search(&self, words: &str) {
        self.act("#search", "clear", json!({}));
        self.act("#search", "value", json!({"text": words}));
    }

    fn assert_quiet(&self) {
        let traces = "[document.title, document.scripts.length, document.images.length, performance.getEntriesByType('resource')]";
        assert_eq!(self.evaluate(traces), json!(["lastword plan report", 1, 0, []]));
        assert_eq!(self.call("se/log", json!({"type": "browser"})), json!([]));
    }
}

#[test]
fn the_warehouse_shows_its_lineage_its_critical_path_its_trends_and_its_logs() {
    let site = tempfile::tempdir().unwrap();
    let folder = site.path();
    manual::files_of("examples/warehouse").for_each(|(name, text)| write(folder, &name, &text));
    let own = "include: warehouse.yaml\nvars: {via: 'true', slow: 0.1}\nmodules:
  - {module: dim_store, run: 'echo slow; sleep {{ slow }}'}
  - {module: fact_sales, run: sleep 0.3}
  - {module: conversion, run: 'test {{ attempt }} = 2', retries: 1, retry-delay: 1s}
  - {module: clean_shifts, run: 'test {{ slow }} != 1.5'}";
    let example = std::fs::read_to_string(folder.join("plan.yaml")).unwrap();
    write(folder, "warehouse.yaml", example.split("modules:").next().unwrap());
    write(folder, "plan.yaml", own);
    for (slow, code) in [("0.1", 0), ("0.2", 0), ("1.5", 1)] {
        plan(folder, &["run", "--var", &format!("slow={slow}")]).exits(code);
    }
    let browser = open_report(folder);
    assert!(browser.text("#headline").contains("27 done, 1 failed, 2 blocked"));
    assert_eq!(
        (browser.names("#canvas .module").len(), browser.names("#canvas .failed")),
        (30, vec!["clean_shifts".into()])
    );
    browser.photograph("report-30.png");

    browser.pick("stg.rates");
    assert_eq!(browser.names("#canvas .before"), ["clean_rates", "import_rates", "raw.rates"]);
    let after = browser.names("#canvas .after");
    assert!(after.contains(&"dw.customer_value".into()) && !after.contains(&"dw.dim_customer".into()), "{after:?}");
    assert_eq!(browser.evaluate("document.querySelectorAll('#edges .before').length"), 3);
    browser.photograph("report-30-picked.png");

    let path = browser.names("#timeline tr.critical th");
    assert!(["conversion", "dim_store", "fact_sales"].iter().all(|name| path.contains(&(*name).into())), "{path:?}");
    assert!(
        path.len() == 5 && browser.names("#timeline tr.critical .waited").iter().any(|waited| waited.starts_with("1.")),
        "{path:?}"
    );
    assert_eq!((browser.text("#trends tbody th"), browser.names("#trends .runs div").len()), ("dim_store".into(), 3));
    for section in ["timeline", "trends"] {
        browser.evaluate(&format!("scrollTo(0, document.getElementById('{section}').offsetTop - 80)"));
        browser.photograph(&format!("report-30-{section}.png"));
    }
    browser.act("#search", "value", json!({"text": "DIM_st"}));
    assert_eq!(browser.names(".match, #timeline tbody th"), ["dim_store", "dim_store", "dw.dim_store"]);
    browser.assert_quiet();
    browser.act("#timeline tr:not([hidden]) a", "click", json!({}));
    eventually("the log is shown", || browser.text("body").trim() == "slow");
}

#[test]
fn five_hundred_modules_can_be_narrowed_to_one_tables_lineage_and_names_stay_text() {
    const HOSTILE: &str = r#""'></script><img src=x onerror="document.title='run'"><!--"#;
    let (site, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(1));
    let mut modules = vec![json!({"module": HOSTILE.replace('/', ""), "produces": HOSTILE, "run": "true"})];
    for (layer, index) in (0..5).cartesian_product(0..100) {
        let mut near = || format!("layer{}.table_{}", layer - 1, (index / 25 * 25 + random.random_range(0..25)));
        let needs = if layer == 0 { Vec::new() } else { vec![near(), near()] };
        let (name, table) = (format!("build_{layer}_{index}"), format!("layer{layer}.table_{index}"));
        modules.push(json!({"module": name, "produces": table, "depends-on-data": needs, "run": "true"}));
    }
    write(site.path(), "plan.yaml", &json!(modules).to_string());
    plan(site.path(), &["run"]).ok();
    let browser = open_report(site.path());
    assert_eq!(browser.names("#canvas .node").len(), 1002);
    browser.photograph("report-500.png");

    browser.act("#search", "value", json!({"text": "layer2.table_77"}));
    browser.pick("layer2.table_77");
    let selected = plan(site.path(), &["run", "--dry-run", "-s", "+build_2_77+"]).ok().stdout;
    assert_eq!(browser.names("#canvas .module"), selected.lines().sorted().collect_vec());
    assert_eq!(browser.names("#timeline tbody th"), browser.names("#canvas .module"));
    browser.photograph("report-500-picked.png");

    browser.search("onerror");
    assert_eq!(browser.names(".match.table"), [HOSTILE]);
    browser.assert_quiet();
}

const LONG: &str = "rebuild_the_customer_lifetime_value_mart_for_the_northern_european_region_of_tenant";

/// Two runs, in the second of which a row that one of three shards rejects fails the load.
fn bad_night() -> Table {
    let t = Table::new(ID_AND_V);
    let modules = json!([
        {"module": "load", "load": {"table": t.name, "files": "in.csv", "shards": 3}},
        {"module": "report", "depends-on-data": "load", "run": "true"},
        {"module": LONG, "for-each": {"t": ["acme", "beta"]}, "run": "sleep 0.1"},
    ]);
    t.sandbox.file("plan.yaml", modules.to_string());
    for (date, code) in [(T1, 0), ("never", 1)] {
        t.sandbox.file("in.csv", format!("id,v,at\n1,x,{date}\n"));
        plan(t.sandbox.folder(), &["run"]).exits(code);
    }
    t
}

#[test]
fn a_failed_shard_is_found_from_the_headline_by_a_search_and_by_a_click_on_its_load() {
    const FAILED: &str = "load/shard-0-of-3";
    let t = bad_night();
    let browser = open_report(t.sandbox.folder());
    browser.photograph("report-failed.png");
    let cause = browser.text("#failures");
    assert!(cause.starts_with(FAILED) && cause.contains("rows are rejected, and --max-rejects is 0"), "{cause}");

    for words in ["failed", "shard-0"] {
        browser.search(words);
        assert_eq!(browser.names(".match, #timeline tbody th"), ["load", FAILED], "{words}");
    }
    browser.search("report");
    browser.act("#headline a", "click", json!({}));
    assert_eq!(browser.names("#timeline tr:target th"), [FAILED]);

    // The link has scrolled the box under the header.
    browser.evaluate("scrollTo(0, 0)");
    browser.act("#only", "click", json!({}));
    browser.pick("load");
    let rows = browser.names("#timeline tbody th");
    assert_eq!(rows, [FAILED, "load/shard-1-of-3", "load/shard-2-of-3", "report"]);
    browser.photograph("report-failed-picked.png");
    browser.assert_quiet();
    for link in ["#timeline tr[data-state=failed] a", "#failures .log"] {
        browser.act(link, "click", json!({}));
        eventually("the log is shown", || browser.text("body").contains("rejected: in.csv, line 2"));
        browser.call("back", json!({}));
    }
}

#[test]
fn long_names_are_shown_whole_and_a_phone_shows_every_column() {
    let t = bad_night();
    let browser = open_report(t.sandbox.folder());
    assert_eq!(browser.names("#trends tbody th").iter().filter(|name| name.starts_with(LONG)).count(), 2);
    phone::assert_whole(&browser, "button.node, th, .name, td");
    phone::narrow(&browser, 1900);
    browser.photograph("report-failed-390.png");
    phone::assert_whole(&browser, "#headline, #search, #failures li, th, .name, td");
}

#[test]
fn the_time_before_a_resume_is_not_run_time() {
    const JOURNAL: &str = ".lastword-plan/runs/2/journal.jsonl";
    let site = tempfile::tempdir().unwrap();
    let folder = site.path();
    let modules =
        "modules: [{module: a, run: sleep 0.2}, {module: b, depends-on-data: a, run: 'sleep 0.2; ! test -e broken'}]";
    write(folder, "plan.yaml", &format!("{modules}\nentries: {{night: {{}}}}"));
    plan(folder, &["run", "night"]).ok();
    write(folder, "broken", "");
    plan(folder, &["run", "night"]).exits(1);
    // The run failed five hours ago, and its deadline has passed since.
    let earlier = |line: &str| {
        let mut line: Value = line.parse().unwrap();
        line["at"] = iso(micros(line["at"].as_str().unwrap()) - 5 * 3_600_000_000).into();
        format!("{line}\n")
    };
    write(folder, JOURNAL, &std::fs::read_to_string(folder.join(JOURNAL)).unwrap().lines().map(earlier).join(""));
    write(folder, "plan.yaml", &format!("{modules}\nentries: {{night: {{deadline: '{T1}'}}}}"));
    std::fs::remove_file(folder.join("broken")).unwrap();
    plan(folder, &["resume"]).ok().prints(&["missed its deadline"]);

    let browser = open_report(folder);
    browser.photograph("report-resumed.png");
    assert!(browser.text("#idle").starts_with("5h") && !browser.text("#took").contains('h'));
    assert!(!browser.text("#trends .runs").contains('h'));
    let bars = "[...document.querySelectorAll('.track i')].map(bar => bar.style).map(it => [it.left, it.width].map(parseFloat))";
    let bars: Vec<[f64; 2]> = serde_json::from_value(browser.evaluate(bars)).unwrap();
    // Beside five hours, each would be under a hundredth of one per cent.
    assert!(bars.len() == 3 && bars.iter().all(|[left, width]| *width > 0.1 && left + width < 100.1), "{bars:?}");
    assert_eq!(browser.evaluate("document.querySelectorAll('.track .cut').length"), 2);
}
