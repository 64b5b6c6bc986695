//! Headless Chromium, driven over WebDriver.

use std::path::Path;

use base64::Engine;

use testkit::*;

pub struct Browser {
    session: String,
    _driver: Process,
}

impl Browser {
    pub fn start(folder: &Path) -> Self {
        let driver = Program::at(Path::new("chromedriver"), folder).args(&["--port=0"]).spawn();
        let url =
            format!("http://127.0.0.1:{}/session", driver.word_after("successfully on port ").trim_end_matches('.'));
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1400,1100",
        ];
        // Chromium's own sandbox does not start under root.
        args.extend(rustix::process::getuid().is_root().then_some("--no-sandbox"));
        let wishes = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        let reply = request("POST", &url, &[], &json!({"capabilities": {"alwaysMatch": wishes}}).to_string());
        let id = reply.json()["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{reply:?}")).to_owned();
        Self { session: format!("{url}/{id}"), _driver: driver }
    }

    pub fn call(&self, path: &str, body: Value) -> Value {
        let (method, body) = if body.is_null() { ("GET", String::new()) } else { ("POST", body.to_string()) };
        let reply = request(method, &format!("{}/{path}", self.session), &[], &body);
        assert_eq!(reply.status, 200, "{path}: {reply:?}");
        reply.json()["value"].take()
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    pub fn text(&self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({selector:?})?.innerText ?? ''")).as_str().unwrap().into()
    }

    pub fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self.call("element", json!({"using": "css selector", "value": selector}));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("element/{id}/{action}"), body);
    }

    /// Saves what the window shows, for a person to look at.
    pub fn photograph(&self, name: &str) {
        let picture =
            base64::engine::general_purpose::STANDARD.decode(self.call("screenshot", Value::Null).as_str().unwrap());
        std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), picture.unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        request("DELETE", &self.session, &[], "");
    }
}
