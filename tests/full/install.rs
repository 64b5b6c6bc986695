//! The release archive, unpacked away from the checkout. It holds this build's programs, where `make dist` has optimised ones.

use std::path::Path;

use testkit::*;

#[test]
fn the_archive_has_its_manuals_and_its_units_run_the_main_job() {
    let t = Table::new(ID_AND_V);
    let folder = t.sandbox.folder();
    let run = |program: &Path, args: &[&str]| Program::at(program, folder).args(args).run().ok();
    let binaries = Path::new(env!("CARGO_BIN_EXE_lastword")).parent().unwrap().to_str().unwrap();
    let archive = run(&root().join("scripts/dist"), &[binaries, "dist"]).stdout;
    std::fs::create_dir(folder.join("local")).unwrap();
    run("tar".as_ref(), &["-xzf", archive.trim(), "-C", "local", "--strip-components", "1"]);

    let read = |path: &str| std::fs::read_to_string(folder.join("local").join(path)).unwrap();
    for (page, flag) in [("batch-loader", "sweep"), ("stream-consumer", "listen"), ("lastword-plan-run", "due")] {
        assert!(read(&format!("share/man/man1/{page}.1")).contains(flag), "{page}");
    }
    assert!(
        read("share/zsh/site-functions/_lastword").contains("--due")
            && read("share/fish/vendor_completions.d/lastword.fish").contains("due")
    );
    let complete = ". local/share/bash-completion/completions/lastword.bash; COMP_WORDS=(lastword plan res); COMP_CWORD=2; \
                    _lastword lastword res plan; echo $COMPREPLY";
    assert_eq!(run("bash".as_ref(), &["-c", complete]).stdout, "resume\n");

    // Each unit is moved into the sandbox, checked by systemd, and its command is run.
    let here = folder.to_str().unwrap();
    let command = |name: &str| {
        let unit = read(&format!("lib/systemd/system/{name}")).replace("/usr/local", &format!("{here}/local"));
        let unit = unit.replace("/etc/lastword", here).replace("/var/lib/lastword", here);
        t.sandbox.file(name, &unit);
        let checked = run("systemd-analyze".as_ref(), &["verify", &format!("./{}", name.replace('@', "@month-end"))]);
        assert!(!checked.stderr.contains("lastword"), "{checked}");
        let line = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap_or("true");
        let line = line.replace("%i", "month-end").replace(":9464", ":0");
        let words = Vec::from_iter(line.split(' '));
        Program::at(words[0].as_ref(), "/".as_ref()).args(&words[1..])
    };
    let consumer = command("lastword-consumer.service").spawn();
    t.topic.send([Message::json(&json!({"id": 1, "v": "stream", "at": T2}))]);
    eventually("the change is stored", || t.value("v", 1) == "stream");
    assert_eq!(consumer.get("/healthz").0, 200);
    t.sandbox.file("late.csv", format!("id,v,at\n1,file,{T1}\n2,file,{T1}\n"));
    let plan = format!(
        "modules: [{{module: load, load: {{table: {}, files: late.csv}}}}]\nentries: {{month-end: {{cron: '0 2 * * *'}}}}",
        t.name
    );
    t.sandbox.file("plan.yaml", plan);
    command("lastword-plan@.service").run().ok().prints(&["1 done"]);
    command("lastword-plan@.timer");
    assert_eq!(t.rows(), [json!({"id": 1, "v": "stream"}), json!({"id": 2, "v": "file"})]);
    consumer.terminate().ok();
}
