//! A page on a screen of 390 pixels.

use crate::browser::Browser;
use testkit::*;

/// Fails unless each visible element that fits `selector` lies whole on the screen, with none of its text cut off.
#[track_caller]
pub fn assert_whole(browser: &Browser, selector: &str) {
    let faults = format!(
        "(() => {{
            const all = [...document.querySelectorAll({selector:?})].filter(it => it.getClientRects().length > 0);
            const isCut = it => {{
                const box = it.getBoundingClientRect();
                const overflows = it instanceof HTMLElement && it.scrollWidth > it.clientWidth + 1;
                return box.left < 0 || box.right > document.documentElement.clientWidth || overflows;
            }};
            return all.length > 0 ? all.filter(isCut).map(it => it.textContent) : ['there is none'];
        }})()"
    );
    assert_eq!(browser.evaluate(&faults), json!([]), "{selector}");
}

/// Chromium's window cannot be made so narrow, so the screen is emulated.
pub fn narrow(browser: &Browser, height: u32) {
    let screen = json!({"width": 390, "height": height, "deviceScaleFactor": 1, "mobile": false});
    browser.call("goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen}));
    browser.call("refresh", json!({}));
    assert_eq!(
        browser.evaluate("[innerWidth, document.documentElement.scrollWidth <= innerWidth]"),
        json!([390, true])
    );
}
