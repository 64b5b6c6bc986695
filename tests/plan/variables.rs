//! Variables: their types, their way into commands, and outputs.

use crate::site::Site;
use testkit::*;

/// `./put JSON` is a command's output.
fn with_put(plan: &str) -> Site {
    let site = Site::new(plan);
    site.script("put", "printf %s \"$1\" > \"$PLAN_OUTPUT\"");
    site
}

fn seen(site: &Site, name: &str) -> Value {
    serde_json::from_str(&site.read(name)).unwrap()
}

#[test]
fn a_variable_has_the_type_of_its_default_and_the_command_line_wins() {
    let site = Site::new(
        "
        vars: {n: 1, version: '1.10', on: false, grid: [{id: a}], folder: 'in/{{ version }}/{{ run.date | add_days(-1) }}', needed: null}
        modules: [{module: m, vars: {own: '{{ n + 1 }}'}, run: cp \"$PLAN_VARS\" seen}]
        entries: {e: {vars: {n: 5, version: '2', needed: x}}}",
    );
    site.plan(&["check"]).ok();
    site.run().exits(2).says(&["plan.yaml:1", "`needed` has no default"]);
    site.plan(&[
        "run",
        "e",
        "--date",
        "2024-03-01",
        "--var",
        "version=1.20",
        "--var",
        "on=true",
        "--var",
        "grid=[{id: b}]",
    ])
    .ok();
    let vars = seen(&site, "seen");
    for (name, value) in [
        ("n", json!(5)),
        ("own", json!(6)),
        ("on", json!(true)),
        ("grid", json!([{"id": "b"}])),
        ("folder", json!("in/1.20/2024-02-29")),
    ] {
        assert_eq!(vars[name], value, "{name}");
    }
    assert_eq!(vars["run"], json!({"id": 1, "date": "2024-03-01", "time": "2024-03-01T00:00:00Z", "entry": "e"}));
    for (given, said) in
        [("n=x", "`n` is a number"), ("grid=a", "`grid` is a list"), ("verison=1", "`version`?"), ("n", "NAME=VALUE")]
    {
        site.plan(&["run", "e", "--var", given]).exits(2).says(&[said]);
    }
}

#[test]
fn a_value_stays_text_in_a_shell_and_in_a_list() {
    let site = Site::new(
        r#"
        vars: {v: ''}
        modules:
          - {module: bare, run: 'printf %s {{ v }} > bare'}
          - {module: double, run: 'printf %s "{{ v }}" > double'}
          - {module: single, run: "printf %s '{{ v }}' > single"}
          - {module: list, run: [sh, -c, 'printf %s "$0" > list', '{{ v }}']}
          - {module: row, for-each: {r: '[v]'}, run: 'printf %s {{ r }} > row'}"#,
    );
    let value = "../a b'; touch ran; \"$(touch ran)\" `touch ran` * \\ {{ 1 + 1 }}\n$HOME";
    site.plan(&["run", "--var", &format!("v={value}")]).ok();
    assert_eq!(["bare", "double", "single", "list", "row"].map(|name| site.read(name)), [value; 5]);
    assert!(!site.has("ran"));
}

#[test]
fn only_descendants_see_a_change_and_parents_must_agree() {
    let site = with_put(
        r#"
        vars: {x: 0}
        defaults: {run: 'echo {{ x }} > {{ module }}'}
        modules:
          - {module: one, run: [./put, '{"x": 1}']}
          - {module: two, depends-on-data: one, run: [./put, '{"x": 2}']}
          - {module: also-two, run: [./put, '{"x": 2}']}
          - {module: child, depends-on-data: one}
          - {module: beside, depends-on-keys: two}
          - {module: later-wins, depends-on-data: [child, two]}
          - {module: agreed, depends-on-data: [two, also-two]}
          - {module: torn, depends-on-data: [child, also-two]}"#,
    );
    site.run().exits(1).prints(&["1 failed", "torn: ", "disagree on `x`"]);
    assert_eq!(
        ["child", "beside", "later-wins", "agreed", "torn"].map(|name| site.read(name)),
        ["1\n", "0\n", "2\n", "2\n", ""]
    );
}

#[test]
fn outputs_of_instances_gather_into_a_list() {
    let site = with_put(
        r#"
        - {module: count, for-each: {t: [3, 1, 2]}, run: [./put, '{"rows": {{ t * 10 }}}']}
        - {module: each, for-each: {t: [3, 1, 2]}, depends-on-data: count, run: 'echo {{ rows }} > {{ t }}'}
        - {module: total, depends-on-data: [count, each], run: 'test -e go && echo {{ rows }} {{ rows | sum }} > total'}"#,
    );
    site.run().exits(1);
    site.touch("go").plan(&["resume"]).ok();
    assert_eq!(["1", "total"].map(|name| site.read(name)), ["10\n", "30 10 20 60\n"]);
}

#[test]
fn shared_names_reach_later_modules_and_the_calling_plan() {
    let site = with_put(
        r#"
        shared: [token]
        modules:
          - {module: a, run: [./put, '{"token": "t", "private": 1}']}
          - {module: call, depends-on-keys: a, plan: child.yaml}
          - {module: z, depends-on-data: call, run: test -e go && cp "$PLAN_VARS" seen}"#,
    );
    site.file(
        "child.yaml",
        r#"{shared: result, modules: [{module: x, run: [./put, '{"result": "{{ token }}!", "inner": 1}']}]}"#,
    );
    site.run().exits(1);
    site.touch("go").plan(&["resume"]).ok();
    let vars = seen(&site, "seen");
    assert_eq!(json!([vars["token"], vars["result"], vars["private"], vars["inner"]]), json!(["t", "t!", null, null]));
}

#[test]
fn an_output_that_is_wrong_fails_its_module() {
    for (command, said) in [
        ("[./put, 'not json']", "expected one JSON object"),
        ("[./put, '[1]']", "expected one JSON object"),
        ("[./put, '{\"n\": \"text\"}']", "`n` is a number"),
        ("[./put, '{\"run\": 1}']", "`run` itself"),
        ("head -c 17000000 /dev/zero > \"$PLAN_OUTPUT\"", "16 MiB"),
    ] {
        let site = with_put(&format!("vars: {{n: 1}}\nmodules:\n  - module: m\n    run: {command}"));
        site.run().exits(1).prints(&["m: in PLAN_OUTPUT", said]);
    }
}
