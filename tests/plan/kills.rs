//! Random graphs, with steps that fail and a sequencer that is killed. The steps' own trace is the witness.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use itertools::Itertools;
use rand::prelude::*;

use crate::site::Site;
use testkit::*;

const POOLS: [(&str, usize); 2] = [("default", 3), ("heavy", 1)];

/// `./step NAME SECONDS FAILURES` is a child of the step's shell, so that it would outlive a careless kill. While it
/// lives it writes to the trace, so an orphan would show there beside its rerun.
const STEP: &str = r#"
    echo "start $1 $$" >> trace
    for beat in 1 2 3; do sleep "$2"; echo "beat $1 $$" >> trace; done
    if test "$(grep -c "^fail $1 " trace)" -lt "$3"; then echo "fail $1 $$" >> trace; exit 1; fi
    echo "end $1 $$" >> trace"#;

struct Step {
    data: Vec<usize>,
    keys: Vec<usize>,
    pool: usize,
    resource: Option<usize>,
}

fn draw(random: &mut StdRng) -> (Vec<Step>, String) {
    let (mut steps, mut modules) = (Vec::new(), Vec::new());
    for n in 0..24 {
        let mut earlier = |most| (0..n).sample(random, most).into_iter().collect_vec();
        let (data, keys) = (earlier(n % 3), earlier(n % 2));
        let step = Step {
            data,
            keys,
            pool: random.random_bool(0.25).into(),
            resource: random.random_bool(0.4).then(|| random.random_range(0..2)),
        };
        let names = |steps: &[usize]| steps.iter().map(|n| format!("m{n}")).collect_vec();
        modules.push(json!({
            "module": format!("m{n}"),
            "run": format!("./step {n} 0.0{} {}; exit $?", random.random_range(0..4), random.random_range(0..8_u8).saturating_sub(5)),
            "depends-on-data": names(&step.data),
            "depends-on-keys": names(&step.keys),
            "produces": step.resource.map(|resource| format!("r{resource}")),
            "pool": POOLS[step.pool].0,
            "priority": random.random_bool(0.3).then(|| random.random_range(-3..4)),
            "retries": random.random_range(0..2),
        }));
        steps.push(step);
    }
    modules.shuffle(random);
    (steps, json!({"pools": HashMap::from(POOLS), "modules": modules}).to_string())
}

#[test]
fn random_nights_with_failures_and_kills_keep_every_promise() {
    let mut cut_short = 0;
    for_each_seed(&[1, 2, 3, 4, 5, 6], |random| {
        let (steps, plan) = draw(random);
        let site = Site::new(&plan);
        site.script("step", STEP).touch("trace");
        let note = |line: String| {
            let mut trace = std::fs::File::options().append(true).open(site.path("trace")).unwrap();
            std::io::Write::write_all(&mut trace, line.as_bytes()).unwrap();
        };
        for round in 0.. {
            assert!(round < 60, "the night does not end");
            let length = site.read("trace").len();
            let mut run = site.program(&[if round == 0 { "run" } else { "resume" }]).spawn();
            if round < 6 {
                eventually("a step runs", || site.read("trace")[length..].contains("start") || !run.is_running());
                std::thread::sleep(Duration::from_millis(random.random_range(0..150)));
                drop(run);
            } else if run.wait().code == Some(0) {
                break;
            }
            // The next sequencer starts at once: it is the one that must keep clear of orphans.
            let journal = site.read(".lastword-plan/runs/1/journal.jsonl");
            let lines = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let done = lines.filter(|line| line["event"] == "ended" && line["state"] == "done");
            note(done.map(|line| format!("journalled {} 0\n", &line["step"].as_str().unwrap()[1..])).collect());
            note("round 0 0\n".into());
        }
        cut_short += judge(&steps, &site.read("trace"));
    });
    assert!(cut_short > 0, "no kill has hit a step");
}

/// Gives the number of attempts that a kill has cut short.
fn judge(steps: &[Step], trace: &str) -> usize {
    let lines = trace.lines().map(|line| line.split(' ').collect_tuple().unwrap());
    let lines = lines.map(|(what, n, pid): (&str, &str, &str)| (what, n.parse::<usize>().unwrap(), pid)).collect_vec();
    // A process lives from its first line to its last.
    let last: HashMap<_, _> = lines.iter().enumerate().map(|(index, (_, n, pid))| ((*n, *pid), index)).collect();
    let (mut alive, mut ended, mut journalled) = (Vec::<(usize, &str)>::new(), HashSet::new(), HashSet::new());
    for (index, &(what, n, pid)) in lines.iter().enumerate() {
        alive.retain(|process| last[process] >= index);
        let (step, context) = (&steps[n], format!("step {n} at line {} of\n{trace}", index + 1));
        match what {
            "start" => {
                assert!(!journalled.contains(&n), "repeated: {context}");
                assert!(step.data.iter().all(|parent| ended.contains(parent)), "before a parent has ended: {context}");
                let mut later = lines[index..].iter().take_while(|(what, ..)| *what != "round");
                // A start with no line after it may be the last word of the round before.
                let overtaken = later.any(|(what, other, _)| *what == "start" && step.keys.contains(other));
                assert!(!overtaken || last[&(n, pid)] == index, "before a parent by keys: {context}");
                for (other, _) in &alive {
                    assert!(*other != n, "beside its orphan: {context}");
                    assert!(!step.data.contains(other) && !step.keys.contains(other), "beside a parent: {context}");
                    assert!(
                        step.resource.is_none() || steps[*other].resource != step.resource,
                        "two writers: {context}"
                    );
                }
                alive.push((n, pid));
                let in_pool = alive.iter().filter(|(other, _)| steps[*other].pool == step.pool).count();
                assert!(in_pool <= POOLS[step.pool].1, "an overfilled pool: {context}");
            }
            "end" => ended.extend([n]),
            "journalled" => {
                assert!(ended.contains(&n), "journalled, but not ended: {context}");
                journalled.insert(n);
            }
            _ => {}
        }
    }
    assert_eq!(ended.len(), steps.len(), "forgotten:\n{trace}");
    last.values().filter(|&&index| ["start", "beat"].contains(&lines[index].0)).count()
}
