//! The selector `changed:`.

use crate::site::Site;
use testkit::*;

#[test]
fn a_module_is_changed_with_its_keys_its_variables_and_its_files() {
    let site = Site::new("");
    let git = |args: &[&str]| {
        let git = Program::at("git".as_ref(), site.folder()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(&["-c", "user.name=test", "-c", "user.email=test@localhost"]).args(args).run().ok()
    };
    let plan = "
        vars: {region: eu}
        scan: [{files: '*.hql', params: p.properties}]
        modules:
          - {module: a, run: 'sh sql/{{ module }}.sh'}
          - {module: b, depends-on-data: a, run: [echo, '{{ region }}']}
          - {module: c, run: [echo, one]}
          - {module: d, plan: child.yaml}
          - {module: e, run: [hive, --file=sql/new.sql]}";
    site.file("n/scanned.hql", "SELECT 1").touch("n/p.properties");
    site.file("n/plan.yaml", plan).file("n/sql/a.sh", "true").file("n/child.yaml", "[{module: x}, {module: y}]");
    let changed = |selector: &str| site.dry_run(&["--file", "n/plan.yaml", "-s", selector]);
    site.plan(&["run", "--file", "n/plan.yaml", "-s", "changed:HEAD"]).exits(2).says(&["git cannot compare"]);
    for args in [&["init"][..], &["add", "."], &["commit", "-m", "First"]] {
        git(args);
    }
    site.plan(&["run", "--file", "n/plan.yaml", "-s", "changed:HEAD"]).ok().prints(&["nothing is selected"]);
    assert_eq!(git(&["status", "--short"]).stdout, "");

    for (file, text) in [("n/scanned.hql", "SELECT 1"), ("n/p.properties", "")] {
        site.file(file, "-- edited");
        assert_eq!(changed("changed:HEAD"), "scanned");
        site.file(file, text);
    }
    site.file("n/sql/a.sh", ": edited");
    assert_eq!((changed("changed:HEAD"), changed("changed:HEAD+")), ("a".into(), "a b".into()));
    git(&["commit", "-am", "Second"]);
    site.file(
        "n/plan.yaml",
        &format!("{} # a comment\n          - {{module: f}}", plan.replace("eu", "us").replace("one", "two")),
    );
    site.file("n/child.yaml", "[{module: x}, {module: y, retries: 1}]").touch("n/sql/new.sql");
    assert_eq!(changed("changed:HEAD"), "b c d/y e f");
    assert_eq!(changed("changed:HEAD~1 and not changed:HEAD"), "a");
    for revision in ["changed:nowhere", "changed:--output=x"] {
        site.plan(&["run", "--file", "n/plan.yaml", "-s", revision]).exits(2).says(&["git cannot compare"]);
    }
}
