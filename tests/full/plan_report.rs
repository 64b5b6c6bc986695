//! `lastword plan report` in headless Chromium, with 30 modules and with 500.

use std::path::Path;

use itertools::Itertools;
use rand::prelude::*;

use crate::browser::Browser;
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

    fn pick(&self, table: &str) {
        let id = self.evaluate(&format!(
            "[...document.querySelectorAll('button.table')].find(it => it.textContent == {}).id",
            json!(table)
        ));
        self.act(&format!("#{}", id.as_str().unwrap()), "click", json!({}));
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

    browser.act("#search", "clear", json!({}));
    browser.act("#search", "value", json!({"text": "onerror"}));
    assert_eq!(browser.names(".match.table"), [HOSTILE]);
    browser.assert_quiet();
}
