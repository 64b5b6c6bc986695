//! The file, and the order that follows from it.

use crate::site::Site;
use testkit::*;

#[test]
fn a_bare_list_runs_in_the_order_of_its_dependencies_with_no_configuration() {
    let site = Site::new(
        "
        - {module: a, depends-on-data: [sales], run: echo a >> trace}
        - {module: b, depends-on-data: c, produces: sales, run: [sh, -c, 'echo $0 >> trace', b]}
        - {module: c, depends-on-data: ['external:erp.orders'], run: echo c >> trace}
        - {module: all, depends-on-data: [a]}",
    );
    site.plan(&["check"]).ok().prints(&["plan.yaml is valid: modules 4"]);
    site.plan(&["check", "--json"]).ok().reports(json!({"modules": 4, "steps": 4, "entries": 0, "warnings": []}));
    assert_eq!(site.dry_run(&[]), "c b a all");
    site.plan(&["run", "--dry-run", "--json"]).ok().reports(json!({"steps": ["c", "b", "a", "all"]}));
    assert!(!site.has(".lastword-plan") && !site.has("trace"));
    site.run().ok().prints(&["run 1 for ", "done (4 done)"]).says(&["running   c", "done      c"]);
    assert_eq!(site.trace(), "c b a");
    let summary = site.plan(&["run", "--json"]).ok().reports(json!({"format": 1, "run": 2, "state": "done"})).json();
    assert_eq!((&summary["counts"]["done"], &summary["steps"][0]["attempts"]), (&json!(4), &json!(1)));
}

#[test]
fn a_failed_parent_blocks_by_data_and_not_by_keys() {
    let site = Site::traced(
        "
        modules:
          - {module: a, depends-on-keys: z}
          - {module: b, depends-on-data: z}
          - {module: c, depends-on-data: b}
          - {module: d, depends-on-keys: b}
          - {module: z}",
    );
    site.touch("z.broken").run().exits(1).prints(&["z: exit 1", "lastword plan resume 1"]);
    assert_eq!((site.trace(), site.states()), ("z a d".into(), "a:done b:blocked c:blocked d:done z:failed".into()));
    site.sees("c", "blocked", "by z");
    site.plan(&["run", "-s", "+a"]).ok();
    assert_eq!(site.trace(), "a");
}

#[test]
fn a_reader_waits_for_every_writer_and_may_read_its_own_output() {
    for writers in [2, 12] {
        let plain = (0..writers).map(|n| format!("  - {{module: w{n:02}, produces: t}}\n")).collect::<String>();
        let site = Site::traced(&format!(
            "modules:\n{plain}  - {{module: a, depends-on-data: t}}\n  - {{module: b, depends-on-data: t}}
  - {{module: m1, depends-on-data: t, produces: t}}\n  - {{module: m2, depends-on-data: t, produces: t}}
  - {{module: own, depends-on-data: own, produces: own}}"
        ));
        let first = (0..writers).map(|n| format!("w{n:02} ")).collect::<String>();
        site.run().ok();
        assert_eq!(site.trace(), format!("own {first}m1 m2 a b"));
        site.touch("w01.broken").run().exits(1);
        site.sees("b", "blocked", "by w01");
        assert_eq!(site.dry_run(&["-s", "w00+1"]), "w00 m1 m2 a b");
    }
}

#[test]
fn a_cycle_is_printed_as_a_path() {
    let site = Site::traced(
        "
        modules:
          - {module: free}
          - {module: a, depends-on-data: c.out}
          - {module: b, depends-on-keys: a}
          - {module: c, depends-on-data: b, produces: c.out}",
    );
    for command in ["check", "run"] {
        site.plan(&[command]).exits(2).says(&["plan.yaml:5", "cycle: a -> b -> c -> a", "plan.yaml:7"]);
    }
    assert_eq!(site.trace(), "");
    Site::new("- {module: a, depends-on-data: a}").run().exits(2).says(&["cycle: a -> a"]);
}

#[test]
fn commands_run_in_the_folder_of_the_file_that_declares_them() {
    let site = Site::new("");
    site.file(
        "night/plan.yaml",
        "include: [parts/*.yaml, parts/a.yaml]\ndefaults: {run: ./tool}\nmodules: [{module: top, depends-on-data: b}]",
    );
    site.file("night/parts/a.yaml", "- {module: a, run: touch a.ran}");
    site.file(
        "night/parts/b.yaml",
        "defaults: {run: [./tool, '{{ module }}']}\nmodules: [{module: b, depends-on-data: a}]",
    );
    site.script("night/tool", "touch top.ran").script("night/parts/tool", "test -e a.ran && touch $1.ran");
    site.plan(&["run", "--file", "night/plan.yaml"]).ok();
    assert!(["night/top.ran", "night/parts/b.ran", "night/.lastword-plan"].iter().all(|name| site.has(name)));
    site.plan(&["--file", "night/plan.yaml", "status"]).ok().prints(&["3 done"]);
    site.plan(&["status"]).exits(2).says(&["plan.yaml has no run"]);
    site.plan(&["run", "--file", "night/plan.yaml", "--state", "elsewhere"]).ok().prints(&["run 1 "]);
    assert!(site.has("elsewhere/runs/1/journal.jsonl"));
}

#[test]
fn defaults_yield_to_a_modules_own_keys() {
    let site = Site::new(
        "
        defaults: {run: 'echo {{ module }}{{ x }}{{ y }} >> trace', tags: all, vars: {x: 1, y: 2}}
        modules:
          - {module: a, vars: {y: 3}, tags: own}
          - {module: b, depends-on-data: a, run: echo mine >> trace}
          - {module: c, depends-on-data: b, run: null}",
    );
    site.plan(&["run", "-s", "tag:all"]).ok().prints(&["3 done"]);
    assert_eq!((site.trace(), site.dry_run(&["-s", "tag:own"])), ("a13 mine".into(), "a".into()));
}

#[test]
fn a_plan_saved_on_windows_is_the_same_plan() {
    let text = "\u{feff}---\r\n# Café\r\n\r\n- module: a\r\n  run: |\r\n    echo é >> trace\r\n    echo b >> trace\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let site = Site::new("");
        std::fs::write(site.path("plan.yaml"), bytes).unwrap();
        site.run().ok();
        assert_eq!(site.trace(), "é b");
    }
}

#[test]
fn a_terminal_shows_what_is_under_way() {
    let site = Site::new("- {module: slow, run: ./await go}\n- {module: later, wait: {file: go, every: 20ms}}");
    let terminal = "import fcntl, os, pty, struct, sys, termios
pid, fd = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
fcntl.ioctl(fd, termios.TIOCSWINSZ, struct.pack('HHHH', 24, 100, 0, 0))
try:
    while data := os.read(fd, 4096): os.write(2, data)
except OSError: pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))";
    let lastword = std::env::var("CARGO_BIN_EXE_lastword").unwrap();
    let run = Program::at("python3".as_ref(), site.folder()).args(&["-c", terminal, &lastword, "plan", "run"]);
    let run = run.env("TERM", "xterm").spawn();
    let shown = ["0 of 2 steps have ended", "  running   slow", "  waiting   later  for the file go"];
    eventually("the live view is drawn", || shown.iter().all(|line| run.stderr().contains(line)));
    site.touch("go");
    run.wait().ok().says(&["done      slow", "done (2 done)"]);
    assert!(!site.run().ok().stderr.contains(['\x1b', '\r']));
}
