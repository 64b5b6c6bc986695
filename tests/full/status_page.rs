//! The status page in headless Chromium.

use crate::browser::Browser;
use testkit::*;

const HOSTILE: &str = r#""><script>document.title = 'run'</script><img src=x onerror="document.title = 'run'">"#;

impl Browser {
    fn look_up(&self, section: &str, key: &str) {
        self.act(&format!("{section} label input"), "clear", json!({}));
        self.act(&format!("{section} label input"), "value", json!({"text": key}));
        self.act(&format!("{section} button"), "click", json!({}));
        eventually("the answer is shown", || self.evaluate("new URL(location).searchParams.get('key.id')") == key);
    }
}

#[test]
fn the_page_shows_how_tables_stand_and_why_a_value_won() {
    let t = Table::keyed(&Sandbox::new(), "person", "split-row", "id text, name text, phone text", ("id", &[]), 1);
    Table::create(&t.sandbox, "orders", ID_AND_V, 1);
    let record = |id: &str, name: &str, at: &str| json!({"id": id, "name": name, "phone": "555-0100", "at": at});
    t.deliver(Via::JsonLines, &[record("1", "Ada", T1), record(HOSTILE, HOSTILE, T1)]);
    t.try_load("<script>.csv", format!("id,name,phone,at\n1,x,x,{HOSTILE:?}\n").replace("\\\"", "\"\""), &[]).exits(3);
    t.topic.send([Message::json(&record("1", "Ada Lovelace", T2)), Message::new("{broken")]);
    t.consume();
    t.topic.send((0..1234).map(|_| Message::json(&record("2", "Bo", T2))));

    let (server, browser) = (t.serve(&[]), Browser::start(t.sandbox.folder()));
    browser.call("url", json!({"url": format!("http://{}/", server.address())}));
    let place =
        browser.evaluate("[...document.querySelectorAll('h2')].findIndex(it => it.innerText.endsWith('person')) + 1");
    let (ours, other) = (format!("#table-{place}"), format!("#table-{}", 3 - place.as_i64().unwrap()));
    let shows = |selector: &str, words: &[&str]| {
        let text = browser.text(&format!("{ours} {selector}"));
        assert!(words.iter().all(|word| text.contains(word)), "{selector} lacks some of {words:?}: {text}");
    };
    shows(".strategy", &["split-row"]);
    shows(".lag", &["1,234"]);
    shows(".letters", &["1", "waiting"]);
    shows(".loads", &["refused", "<script>.csv", "done", "2 written"]);

    browser.look_up(&ours, "1");
    shows(".reason", &[&format!("the stream's record of {T2}, is newer than a file's record of {T1}")]);
    shows(".cells", &["Ada Lovelace"]);
    shows(".stored .loses", &["\"Ada\"", "file"]);
    browser.photograph("status.png");

    browser.look_up(&ours, HOSTILE);
    shows(".cells", &[&json!(HOSTILE).to_string()]);
    assert_eq!(browser.evaluate(&format!("document.querySelector('{ours} label input').value")), HOSTILE);
    // No script, nothing fetched, and nothing that the page's policy had to stop.
    let traces =
        "[document.title, document.scripts.length, document.images.length, performance.getEntriesByType('resource')]";
    assert_eq!(browser.evaluate(traces), json!(["lastword status", 0, 0, []]));
    assert_eq!(browser.call("se/log", json!({"type": "browser"})), json!([]));

    browser.look_up(&other, "<b>");
    assert!(browser.text(&format!("{other} .fault")).contains("<b>"));
}
