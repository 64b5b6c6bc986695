//! `resume`, `status` and the journal.

use crate::site::Site;
use testkit::*;

const JOURNAL: &str = ".lastword-plan/runs/1/journal.jsonl";

#[test]
fn a_resume_keeps_the_selection_the_variables_and_the_rows_and_reads_the_mended_plan() {
    let plan = |command: &str| {
        format!(
            "vars: {{v: default}}\nmodules:
  - {{module: a, run: ./await go}}
  - {{module: b, for-each: {{f: \"glob('*.csv')\"}}, produces: '{{{{ f }}}}', depends-on-data: a, run: '{command}'}}
  - {{module: left-out, run: echo left-out >> trace}}"
        )
    };
    let site = Site::new(&plan("exit 1"));
    let run = site.touch("1.csv").program(&["run", "-s", "+b", "--var", "v=given", "--date", "2024-03-01"]).spawn();
    site.sees("a", "running", "");
    site.plan(&["resume"]).exits(3).says(&["run 1 is under way"]);
    run.kill();
    site.sees("a", "cancelled", "the sequencer was killed");
    site.touch("2.csv").touch("go").file("plan.yaml", &plan("echo {{ f }} {{ v }} {{ run.date }} >> trace"));
    for trace in ["1.csv given 2024-03-01", ""] {
        site.plan(&["resume", "1"]).ok().prints(&["run 1 for 2024-03-01: done (2 done)"]);
        assert_eq!(site.trace(), trace);
    }
    site.plan(&["resume", "7"]).exits(2).says(&["no run `7`"]);
}

#[test]
fn a_resume_can_be_narrowed_and_can_mark_steps_as_done() {
    let site = Site::traced(
        "modules: [{module: a}, {module: b}, {module: c, depends-on-data: a}, {module: d, depends-on-data: b}]",
    );
    site.touch("a.broken").touch("b.broken").run().exits(1);
    site.remove("a.broken").trace();
    site.plan(&["resume", "-s", "a or c or d"]).exits(1);
    assert_eq!((site.trace(), site.states()), ("a c".into(), "a:done b:failed c:done d:blocked".into()));
    site.plan(&["resume", "--mark-done", "nothing"]).exits(2);
    site.plan(&["resume", "--mark-done", "state:failed"]).ok();
    assert_eq!(site.trace(), "d");
    site.sees("b", "done", "marked as done");
}

#[test]
fn a_project_can_be_moved_with_its_state() {
    let site = Site::new("");
    site.file("old/plan.yaml", "- {module: m, run: test -e ../go && touch ran}");
    site.plan(&["run", "--file", "old/plan.yaml"]).exits(1).prints(&["lastword plan resume 1 --file old/plan.yaml"]);
    std::fs::rename(site.path("old"), site.path("new")).unwrap();
    site.touch("go").plan(&["resume", "--file", "new/plan.yaml"]).ok();
    assert!(site.has("new/ran"));
}

#[test]
fn a_journal_cut_at_any_line_is_resumed_and_a_damaged_one_is_named() {
    let site = Site::traced(
        r#"
        modules:
          - {module: a, run: 'echo a >> trace; echo ''{"rows": [1, 2]}'' > "$PLAN_OUTPUT"'}
          - {module: b, depends-on-data: a, for-each: {r: rows}}
          - {module: c, depends-on-data: b}"#,
    );
    site.run().ok();
    let (whole, all) = (site.read(JOURNAL), site.trace());
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    for kept in 1..lines.len() {
        let start = lines[..kept].concat();
        site.file(JOURNAL, &format!("{start}{}", &lines[kept][..lines[kept].len() / 2]));
        site.plan(&["resume"]).ok().prints(&["4 done"]);
        let left = all.split(' ').filter(|step| !start.contains(&format!(r#""event":"ended","step":"{step}""#)));
        assert_eq!(site.trace(), left.collect::<Vec<_>>().join(" "), "{kept} lines");
        site.plan(&["status", "--json"]).ok().reports(json!({"state": "done"}));
    }
    site.file(JOURNAL, &whole.replacen("\"ended\"", "garbled", 1));
    site.plan(&["resume"]).exits(4).says(&["journal.jsonl:", "restore the file"]);
    site.file(JOURNAL, &whole.replacen("\"format\":1", "\"format\":2", 1));
    site.plan(&["status"]).exits(3).says(&["format 2"]);
}
