//! The page of `lastword compare` in headless Chromium.

use std::time::Duration;

use crate::browser::Browser;
use crate::phone;
use testkit::*;

const SMALL: &str = "compare --json --no-warm-up --rows 400 --collide 50% --stream-rate 100 --read-rate 300";

/// Plays a small night, and gives its figures and its page.
fn compare(sandbox: &Sandbox, args: &[&str]) -> (Value, Browser) {
    let program = sandbox.program("lastword").args(&Vec::from_iter(SMALL.split(' '))).args(args);
    let report = program.patience(Duration::from_secs(900)).run().ok().json();
    let browser = Browser::start(sandbox.folder());
    browser.call("url", json!({"url": format!("file://{}/compare.html", sandbox.folder().display())}));
    (report, browser)
}

/// The texts of the charts that are shown.
fn chart_texts(browser: &Browser) -> String {
    let shown =
        "[...document.querySelectorAll('figure')].filter(it => it.offsetParent).map(it => it.textContent).join()";
    browser.evaluate(shown).as_str().unwrap().into()
}

#[test]
fn the_log_axis_is_marked_and_a_phone_shows_every_column_and_label() {
    let sandbox = Sandbox::new();
    let (report, browser) = compare(&sandbox, &["--length", "6s"]);
    let strategies = report["strategies"].as_array().unwrap();
    let late = strategies.iter().filter(|it| it["load_began"].as_f64() > it["stream"]["seconds"].as_f64());
    assert_eq!(browser.evaluate("document.querySelectorAll('.warning').length"), late.count());
    assert_eq!(chart_texts(&browser).matches("(log scale)").count(), 1);
    browser.photograph("compare.png");
    browser.evaluate("document.querySelector('figure').scrollIntoView()");
    browser.photograph("compare-charts.png");

    phone::narrow(&browser, 3600);
    browser.photograph("compare-390.png");
    phone::assert_whole(&browser, "th, td, dd, svg text");
    let texts = chart_texts(&browser);
    assert!(texts.contains("(log scale)") && STRATEGIES.iter().all(|name| texts.matches(name).count() == 2), "{texts}");
    let too_small = "[...document.querySelectorAll('svg text')].filter(it => it.getClientRects().length > 0)
        .filter(it => it.getAttribute('font-size') * it.ownerSVGElement.getScreenCTM().a < 10).length";
    assert_eq!(browser.evaluate(too_small), 0, "some labels are too small to read");
    assert_eq!(browser.call("se/log", json!({"type": "browser"})), json!([]));
}

#[test]
fn a_load_that_began_after_the_stream_had_ended_is_told_of() {
    let sandbox = Sandbox::new();
    // The load waits for the consumer to catch up, and Kafka now keeps the consumer waiting for longer than the stream runs.
    sandbox.configure("kafka.properties = { 'fetch.wait.max.ms' = '8000', 'fetch.min.bytes' = '10000000' }");
    let (report, browser) = compare(&sandbox, &["--length", "3s", "--strategies", "timestamp"]);
    let warning = browser.text(".warning");
    assert!(warning.starts_with("Under timestamp the load began after the stream had ended"), "{report:#}");
    assert!(chart_texts(&browser).contains("load after stream") && report["warnings"] == json!([warning]));
    browser.photograph("compare-late.png");
    phone::narrow(&browser, 2600);
    browser.photograph("compare-late-390.png");
    phone::assert_whole(&browser, ".warning, svg text");
}
