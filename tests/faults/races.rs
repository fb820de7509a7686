//! Many runners at once, some of them killed.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde_json::Value;

use crate::support::guest::{Guest, in_guest};
use crate::support::{daily_at, eventually};

const POLICIES: [&str; 8] = [
    "catch_up: once",
    "catch_up: all",
    "catch_up: none",
    "overlap: skip",
    "rerun_interrupted: true",
    "rerun_interrupted: true, catch_up: all",
    "jitter: 500ms",
    "catch_up_within: 2s",
];

fn second(time: &Value) -> Option<i64> {
    Some(time.as_str()?.parse::<DateTime<Utc>>().unwrap().timestamp())
}

#[test]
#[ignore = "needs root and systemd"]
fn killed_and_racing_runners_lose_and_double_nothing() {
    in_guest("", |root| {
        let mut random = fastrand::Rng::with_seed(crate::support::seed());
        // A job keeps its lock for as long as any of its processes lives.
        let job = "n=$CRESTIC_PIPELINE_NAME; exec 9> $n.lock; flock -n 9 || echo $n >> overlaps; echo ${CRESTIC_SLOT-hand} >> $n.log; sleep 0.3";
        let pipeline = |(index, policy): (usize, &&str)| {
            format!(
                "- {{ name: p{index}, cron: '* * * * * *', {policy}, jobs: [{{ type: command, command: '{job}' }}] }}\n"
            )
        };
        root.write(
            "crestic.yaml",
            &("pipelines:\n".to_owned() + &POLICIES.iter().enumerate().map(pipeline).collect::<String>()),
        );
        root.crestic(&["install-units"]).succeeds();

        let runs = || (0..POLICIES.len()).map(|index| root.lines(&format!("p{index}.log")).len()).sum::<usize>();
        let (began, mut runners) = (Instant::now(), Vec::<Child>::new());
        while runs() < 600 {
            assert!(began.elapsed() < Duration::from_secs(600), "only {} runs", runs());
            let name = format!("p{}", random.usize(..POLICIES.len()));
            let commands = [&["cron"][..], &["run"], &["exec-pipeline", &name], &["exec-pipeline", &name, "--if-due"]];
            runners.retain_mut(|runner| runner.try_wait().unwrap().is_none());
            match random.u8(..10) {
                0..4 if runners.len() < 6 => {
                    let mut command = root.command("crestic");
                    runners.push(
                        command
                            .args(commands[random.usize(..4)])
                            .stdout(Stdio::null())
                            .stderr(Stdio::null())
                            .spawn()
                            .unwrap(),
                    );
                }
                0..7 if !runners.is_empty() => {
                    let victim = random.usize(..runners.len());
                    runners[victim].kill().unwrap();
                }
                _ => drop(root.systemctl(&["kill", "--signal=KILL", "--kill-whom=main", &root.unit(&name, "service")])),
            }
            sleep(Duration::from_millis(random.u64(..150)));
        }
        root.crestic(&["uninstall-units"]).succeeds();
        for runner in &mut runners {
            runner.kill().and_then(|()| runner.wait()).unwrap();
        }
        root.systemctl(&["stop", "crestic-*.service"]).succeeds();
        let ended = Utc::now().timestamp();
        assert!(!root.crestic(&["cron"]).succeeds().stderr.contains("damaged"));

        assert_eq!(root.lines("overlaps"), [""; 0]);
        assert_eq!(root.shell("ls .crestic | grep damaged").stdout, "");
        let interrupted: usize = POLICIES
            .iter()
            .enumerate()
            .map(|(index, policy)| check_account(root, &format!("p{index}"), policy, ended))
            .sum();
        assert!(interrupted >= 50, "only {interrupted} kills hit a run");
    });
}

/// Returns how many runs were interrupted.
fn check_account(root: &Guest, name: &str, policy: &str, ended: i64) -> usize {
    let (history, log) = (root.history(name), root.lines(&format!("{name}.log")));
    let mut by_slot: BTreeMap<i64, Vec<&str>> = BTreeMap::new();
    for record in &history {
        let Some(first) = second(&record["slot"]) else { continue };
        for slot in first..=second(&record["last_slot"]).unwrap_or(first) {
            by_slot.entry(slot).or_default().push(record["outcome"].as_str().unwrap());
        }
    }
    let started: Vec<i64> =
        log.iter().filter(|line| *line != "hand").filter_map(|line| second(&line.as_str().into())).collect();
    for slot in *by_slot.keys().next().unwrap().min(&started[0])..ended - 1 {
        let outcomes = by_slot.get(&slot).unwrap_or_else(|| panic!("{policy}: the slot {slot} has no outcome"));
        let (last, earlier) = outcomes.split_last().unwrap();
        let may_repeat = policy.contains("rerun") && earlier.iter().all(|outcome| *outcome == "interrupted");
        assert!(earlier.is_empty() || may_repeat, "{policy}: the slot {slot} has {outcomes:?}");
        let times = started.iter().filter(|started| **started == slot).count();
        let runs = outcomes.iter().filter(|outcome| !["missed", "skipped"].contains(outcome)).count();
        assert!(
            times <= runs && (times > 0 || *last != "succeeded"),
            "{policy}: the slot {slot} ran {times} times, with {outcomes:?}"
        );
    }
    history.iter().filter(|record| record["outcome"] == "interrupted").count()
}

#[test]
#[ignore = "needs root and systemd"]
fn two_hundred_pipelines_due_in_one_second_all_run_and_are_recorded() {
    in_guest("", |root| {
        let slot = Utc::now().trunc_subsecs(0) + TimeDelta::seconds(15);
        let job = "{ type: command, command: 'echo $CRESTIC_PIPELINE_NAME >> log' }";
        let pipelines: String = (0..200)
            .map(|index| format!("- {{ name: p{index}, cron: '{}', jobs: [{job}] }}\n", daily_at(slot)))
            .collect();
        root.write("crestic.yaml", &format!("timezone: UTC\npipelines:\n{pipelines}"));
        root.crestic(&["install-units"]).succeeds();
        eventually("all have run", || root.lines("log").len() >= 200);
        eventually("all have ended", || root.systemctl(&["list-jobs", "--no-legend"]).stdout.is_empty());

        let mut ran = root.lines("log");
        ran.sort();
        assert!(ran.len() == 200 && ran.is_sorted_by(|earlier, later| earlier < later));
        let history = root.crestic(&["history", "--json"]).json();
        assert_eq!(
            history.as_array().unwrap().iter().map(|record| &record["outcome"]).collect::<Vec<_>>(),
            ["succeeded"; 200]
        );
        let state = root.shell("cat .crestic/crestic-cron-state-*.json").json();
        let last_runs: Vec<_> =
            state["pipelines"].as_object().unwrap().values().map(|entry| second(&entry["last_run"])).collect();
        assert_eq!(last_runs, [Some(slot.timestamp()); 200]);
        assert_eq!(root.systemctl(&["--failed", "--no-legend", "*crestic*"]).stdout, "");
    });
}
