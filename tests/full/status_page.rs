//! The status page in headless Chromium.

use itertools::Itertools;

use crate::browser::Browser;
use testkit::*;

const HOSTILE: &str = r#""><script>document.title = 'run'</script><img src=x onerror="document.title = 'run'">"#;

/// A browser that looks at one server.
struct Page {
    browser: Browser,
    address: String,
}

impl Page {
    fn open(t: &Table, server: &Process, query: &str) -> Self {
        let page = Self { browser: Browser::start(t.sandbox.folder()), address: server.address() };
        page.go(query);
        page
    }

    fn of_table(t: &Table, server: &Process) -> Self {
        Self::open(t, server, &format!("?table={}", t.name))
    }

    fn go(&self, query: &str) {
        self.browser.call("url", json!({"url": format!("http://{}/{query}", self.address)}));
    }

    fn devtools(&self, command: &str, parameters: Value) {
        self.browser.call("goog/cdp/execute", json!({"cmd": command, "params": parameters}));
    }

    /// Types a value for each column of the key, presses Explain, and waits for the new page.
    fn look_up(&self, key: &[(&str, &str)]) {
        for (column, value) in key {
            let field = format!("input[name='key.{column}']");
            self.browser.act(&field, "clear", json!({}));
            self.browser.act(&field, "value", json!({"text": value}));
        }
        self.browser.evaluate("window.isOld = true");
        self.browser.act("button", "click", json!({}));
        eventually("the answer is shown", || {
            self.browser.evaluate("!window.isOld && document.readyState == 'complete'") == true
        });
    }

    #[track_caller]
    fn shows(&self, selector: &str, words: &[&str]) {
        let text = self.browser.text(selector);
        assert!(words.iter().all(|word| text.contains(word)), "{selector} lacks some of {words:?}: {text}");
    }

    /// Waits, with no reload, until the page has refreshed itself to show `words`.
    #[track_caller]
    fn comes_to_show(&self, selector: &str, words: &str) {
        eventually(&format!("{selector} shows {words:?}"), || self.browser.text(selector).contains(words));
    }

    /// A property, such as `className`, of each element that matches.
    fn each(&self, selector: &str, property: &str) -> Vec<String> {
        let all =
            self.browser.evaluate(&format!("[...document.querySelectorAll({selector:?})].map(it => it.{property})"));
        serde_json::from_value(all).unwrap()
    }

    #[track_caller]
    fn has_verdict(&self, health: &str) {
        assert_eq!(self.each("#verdict", "className"), [health], "{}", self.browser.text("main"));
    }

    /// Photographs the page on a desk and on a phone. Nothing may stick out of either.
    #[track_caller]
    fn photograph(&self, name: &str) {
        for (width, height) in [(390, 1600), (1400, 1000)] {
            let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
            self.devtools("Emulation.setDeviceMetricsOverride", screen);
            self.browser.photograph(&format!("status-{name}-{width}.png"));
            let outside =
                "[...document.querySelectorAll('main *')].filter(it => it.getBoundingClientRect().right > innerWidth)";
            assert_eq!(
                self.browser.evaluate(&format!("{outside}.map(it => it.outerHTML)")),
                json!([]),
                "at {width} px"
            );
        }
    }
}

fn without_stream() -> Table {
    let t = Table::new(ID_AND_V);
    t.configure("stream = {}");
    t.init();
    t
}

fn rows(count: i32) -> String {
    format!("id,v,at\n{}", (0..count).map(|id| format!("{id},x,{T1}\n")).join(""))
}

#[test]
fn the_page_shows_how_a_table_stands_and_why_a_value_won() {
    let t = Table::keyed(&Sandbox::new(), "person", "split-row", "id text, name text, phone text", ("id", &[]), 1);
    let record = |id: &str, name: &str, at: &str| json!({"id": id, "name": name, "phone": "555-0100", "at": at});
    t.deliver(Via::JsonLines, &[record("1", "Ada", T1), record(HOSTILE, HOSTILE, T1)]);
    t.try_load("<script>.csv", format!("id,name,phone,at\n1,x,x,{HOSTILE:?}\n").replace("\\\"", "\"\""), &[]).exits(3);
    t.topic.send([Message::json(&record("1", "Ada Lovelace", T2)), Message::new("{broken")]);
    t.consume();
    t.topic.send((0..1234).map(|_| Message::json(&record("2", "Bo", T2))));

    let server = t.serve(&[]);
    let page = Page::open(&t, &server, "");
    page.browser.act("#tables a", "click", json!({}));
    page.comes_to_show("[data-fact=strategy]", "split-row");
    page.shows("[data-fact=lag]", &["1,234"]);
    page.shows("[data-fact='dead letters']", &["1 waiting"]);
    page.shows(".loads", &["refused", "<script>.csv", "done", "2 written"]);

    page.look_up(&[("id", "1")]);
    page.shows("#reason", &[&format!("the stream's record of {T2}, is newer than a file's record of {T1}")]);
    page.shows(".cells", &["Ada Lovelace", "the stream"]);
    page.shows(".stored .loses", &["\"Ada\"", "the load of records.jsonl"]);
    page.photograph("table");

    page.look_up(&[("id", HOSTILE)]);
    page.shows(".cells", &[&json!(HOSTILE).to_string()]);
    assert_eq!(page.each("label input", "value"), [HOSTILE]);
    // Only the page's own script, nothing fetched but the page, and nothing that its policy had to stop.
    let others = "performance.getEntriesByType('resource').filter(it => new URL(it.name).pathname != '/')";
    let traces =
        page.browser.evaluate(&format!("[document.title, document.scripts.length, document.images.length, {others}]"));
    assert_eq!(traces, json!(["Trouble in 1 of 1 table · lastword", 1, 0, []]));
    assert_eq!(page.browser.call("se/log", json!({"type": "browser"})), json!([]));
}

#[test]
fn a_hundred_tables_have_a_line_each_and_the_worst_come_first() {
    let t = without_stream();
    let name = |number: i32| format!("{}.orders_of_region_{number:02}", t.sandbox.keyspace);
    for number in 1..100 {
        t.cql(&format!("CREATE TABLE {} ({ID_AND_V})", name(number)));
        let stream = if number > 97 { format!("stream.topic = '{}'", t.topic.name) } else { String::new() };
        t.sandbox.configure(&format!("[tables.'{}']\nmodified.field = 'at'\n{stream}", name(number)));
    }
    t.sandbox.lastword(&["init"]).ok();
    let load = |number, content: String| {
        t.sandbox.file("night.csv", content);
        t.sandbox.program("batch-loader").args(&["--table", &name(number), "night.csv"]).run()
    };
    load(1, rows(3)).ok();
    load(50, rows(0)).ok();
    load(70, "id,v,at\nx,x,x\n".into()).exits(3);

    let server = t.serve(&[]);
    let page = Page::open(&t, &server, "");
    let verdict = "Trouble in 3 of 100 tables, and warnings for 1";
    page.shows("h1", &[verdict]);
    let listed = page.each("#tables a", "innerText");
    assert_eq!((listed.len(), &listed[..5]), (100, &[70, 98, 99, 50, 1].map(name)[..]));
    assert_eq!(page.each("#tables li", "className")[..5], ["trouble", "trouble", "trouble", "warning", "ok"]);
    page.photograph("hundred");
    assert!(page.browser.evaluate("document.body.scrollHeight").as_i64() < Some(100 * 40));

    let printed = t.sandbox.lastword(&["status"]).exits(1).stdout;
    assert_eq!(printed.lines().next(), Some(verdict));
    assert_eq!(
        printed.lines().skip(2).take(100).filter_map(|line| line.split_whitespace().nth(1)).collect_vec(),
        listed
    );
}

#[test]
fn a_stopped_consumer_is_trouble_with_or_without_messages_waiting() {
    let t = Table::new(ID_AND_V);
    let (consumer, server) = (t.watched_consumer(), t.serve(&[]));
    eventually("the consumer is at work", || consumer.state(&t) == "working");
    let page = Page::open(&t, &server, "");
    page.has_verdict("ok");

    consumer.kill();
    page.comes_to_show("#tables", &format!("No consumer is running for {}, with 0 messages waiting", t.topic.name));
    page.has_verdict("trouble");
    t.topic.send([1, 2].map(|id| Message::json(&json!({"id": id, "at": T1}))));
    page.comes_to_show("#tables", "with 2 messages waiting");
    page.has_verdict("trouble");
}

#[test]
fn a_refresh_keeps_what_is_typed_and_tells_when_the_server_is_gone() {
    let t = without_stream();
    let server = t.serve(&[]);
    let page = Page::of_table(&t, &server);
    page.browser.act("label input", "value", json!({"text": "12"}));
    t.load("a.csv", rows(1));
    page.comes_to_show(".loads", "a.csv");
    assert_eq!(page.each("label input", "value"), ["12"]);
    page.has_verdict("ok");

    server.terminate().ok();
    page.comes_to_show("h1", "The server does not answer");
    page.has_verdict("trouble");
    page.photograph("gone");
}

#[test]
fn explain_reads_the_row_again_each_time() {
    let t = without_stream();
    t.load("a.csv", format!("id,v,at\n1,old,{T1}\n"));
    let server = t.serve(&[]);
    let page = Page::of_table(&t, &server);
    page.look_up(&[("id", "1")]);
    page.shows(".cells", &["\"old\""]);
    t.load("b.csv", format!("id,v,at\n1,new,{T2}\n"));
    page.look_up(&[]);
    page.shows(".cells", &["\"new\"", "the load of b.csv"]);
}

#[test]
fn a_frozen_cassandra_is_named_on_the_page() {
    let t = without_stream();
    let mut proxy = Proxy::before(&t.sandbox);
    let server = t.serve(&[]);
    let page = Page { address: server.address(), browser: Browser::start(t.sandbox.folder()) };
    proxy.strike_bytes(&[0], 0, Mishap::Hang);
    page.go(&format!("?table={}&key.id=1", t.name));
    page.has_verdict("trouble");
    page.shows("#findings", &["Cassandra is not answering"]);
    page.shows("#mistake", &["no answer"]);
    page.photograph("frozen");
    proxy.relent();
    page.comes_to_show("h1", "All is well");
}

#[test]
fn a_wrong_token_and_an_unknown_table_are_named_on_the_page() {
    const TOKEN: &str = "correct-horse-battery-staple";
    let t = without_stream();
    t.sandbox.file("token", TOKEN);
    let server = t.serve(&["--token-file", "token"]);
    let page = Page { browser: Browser::start(t.sandbox.folder()), address: server.address() };
    // A browser shows this page once its login box is cancelled, which WebDriver cannot do.
    page.go("healthz");
    page.browser.evaluate(
        "fetch('/', {credentials: 'omit', headers: {accept: 'text/html', authorization: 'Basic ' + btoa('ada:wrong')}})
            .then(reply => reply.text()).then(html => { document.write(html); document.close(); })",
    );
    page.comes_to_show("h1", "The token is missing or wrong");
    assert!(!page.browser.text("main").contains(&t.sandbox.keyspace));
    page.photograph("token");

    page.browser.call("url", json!({"url": format!("http://ada:{TOKEN}@{}/", page.address)}));
    page.has_verdict("ok");
    t.load("a.csv", rows(1));
    page.comes_to_show("#tables", "load done");

    page.go(&format!("?table={}x", t.name));
    page.shows("#notice", &["is served", &format!("did you mean `{}`", t.name)]);
    page.shows("#tables", &[&t.name]);
    page.go(&format!("?table={}", escaped(HOSTILE)));
    page.shows("#notice", &["<script>"]);
}

#[test]
fn the_first_of_twelve_shards_is_shown_to_have_failed() {
    let t = without_stream();
    t.loader().args(&["absent.csv", "--shard", "0/12"]).run().exits(2);
    for shard in 1..12 {
        t.try_load("night.csv", rows(100), &["--shard", &format!("{shard}/12")]).ok();
    }
    let server = t.serve(&[]);
    let page = Page::open(&t, &server, "");
    page.has_verdict("trouble");
    page.shows("#tables", &["The load of absent.csv (shard 0/12) failed"]);
    page.go(&format!("?table={}", t.name));
    page.shows(".loads .trouble", &["failed", "shard 0/12"]);
    page.photograph("shards");
}

#[test]
fn a_killed_load_is_told_from_a_running_one() {
    let t = without_stream();
    let [killed, _running] = ["killed.csv", "running.csv"].map(|file| {
        t.sandbox.file(file, rows(5000));
        let loader = t.loader().args(&[file, "--rate", "10"]).spawn();
        eventually("the load is on record", || t.sandbox.lastword(&["status"]).stdout.contains(file));
        loader
    });
    let server = t.serve(&[]);
    let page = Page::of_table(&t, &server);
    assert_eq!(page.each(".state", "innerText"), ["running", "running"]);
    // So the load that goes on will be older than the longest silence when the other is missed.
    let seen = || t.sandbox.lastword(&["status", "--json"]).json()["tables"][0]["loads"].take();
    let began = micros(seen()[0]["started"].as_str().unwrap());
    eventually("the first has outlived the second's start", || micros(seen()[1]["seen"].as_str().unwrap()) > began);
    killed.kill();
    page.comes_to_show("#findings", "The load of killed.csv was killed");
    assert_eq!(page.each(".state", "innerText"), ["running", "killed"]);
    page.has_verdict("trouble");
}

#[test]
fn a_load_of_no_rows_or_only_of_rejects_is_marked() {
    let t = without_stream();
    t.load("good.csv", rows(1));
    t.load("empty.csv", rows(0));
    let server = t.serve(&[]);
    let page = Page::of_table(&t, &server);
    page.has_verdict("warning");
    page.shows("#findings", &["The load of empty.csv had no rows"]);

    t.try_load("bad.csv", format!("id,v,at\nx,x,{T1}\n"), &["--max-rejects", "100%"]).ok();
    page.comes_to_show("#findings", "The load of bad.csv rejected every row");
    page.has_verdict("trouble");
    assert_eq!(page.each(".state", "innerText"), ["only rejects", "no rows", "done"]);
    assert_eq!(page.each(".loads tbody tr", "className"), ["trouble", "warning", "ok"]);
}

#[test]
fn a_blank_or_ill_typed_key_is_told_what_is_wrong() {
    let t = Table::new("p int, c text, v text, PRIMARY KEY (p, c)");
    t.deliver(Via::JsonLines, &[json!({"p": 1, "c": "", "v": "under a blank", "at": T1})]);
    let server = t.serve(&[]);
    let page = Page::of_table(&t, &server);
    for (p, c, mistake) in [
        ("", "a", "`p` is blank; type its value"),
        ("2", "", "`c` is blank; type its value"),
        ("1,5", "a", "key column `p`: `1,5` is not of type int; give a whole number from -2147483648 to 2147483647"),
        ("<b>", "a", "key column `p`: `<b>` is not of type int; give a whole number from -2147483648 to 2147483647"),
    ] {
        page.look_up(&[("p", p), ("c", c)]);
        assert_eq!(page.browser.text("#mistake"), mistake);
    }
    page.look_up(&[("p", "1"), ("c", "")]);
    page.shows(".cells", &["under a blank"]);
}
