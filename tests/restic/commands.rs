//! Go crestic's commands.

use std::fs;

use crate::rig::{Rig, calls, with_each_restic};
use crate::support::{BINARY, Ran};

#[test]
#[ignore = "needs restic"]
fn backup_runs_what_is_named_in_the_order_typed() {
    with_each_restic(|rig| {
        rig.create("a");
        let job = |name, from| {
            let hooks = "hooks: { before: 'echo $CRESTIC_JOB_NAME >> log' }";
            format!("{{ type: backup, name: {name}, from: {from}, to: a, check: false, {hooks} }}")
        };
        let (good, bad) = (job("good", "data"), job("bad", "gone"));
        let pipelines = [
            &format!("name: p, hooks: {{ before: echo p >> log }}, jobs: [{bad}, {good}]"),
            &format!("name: q, jobs: [{good}]"),
            "name: payroll, jobs: [{ type: command, command: echo paid >> log }]",
        ];
        rig.write("crestic.yaml", Rig::config("", &pipelines));
        for (arguments, code, log) in [
            (&["-a"][..], 1, &["p", "p/bad", "q/good"][..]),
            (&["-p", "q,p"], 1, &["q/good", "p", "p/bad"]),
            (&["-j", "p/bad", "-j", "q/good"], 1, &["p/bad"]),
            (&["--job", "p/good"], 0, &["p/good"]),
            (&["-p", "q,typo"], 1, &[]),
            (&["-j", "q/good,good"], 1, &[]),
            (&["-a", "-p", "q"], 2, &[]),
            (&[], 2, &[]),
        ] {
            rig.write("log", "");
            rig.run(&[&["backup"], arguments].concat()).exits(code);
            assert_eq!(rig.lines("log"), log, "{arguments:?}");
        }
        // One job's success does not clear its pipeline's failure.
        assert!(rig.run(&["status", "--json"]).json()[0]["last_success"].is_null());
    });
}

#[test]
#[ignore = "needs restic"]
fn repositories_are_restored_checked_and_thinned_by_hand() {
    with_each_restic(|rig| {
        ["a", "b"].iter().for_each(|name| rig.create(name));
        let first = rig.seed("a", &["data"]);
        rig.write("data/file", "changed");
        rig.seed("a", &["data"]);
        rig.configure("forget_options: { keep-last: 1, prune: true }", "");
        let from_below = |arguments: &[&str]| {
            let mut command = rig.command(arguments);
            Ran::from(command.current_dir(rig.path("more")).output().unwrap()).succeeds()
        };
        from_below(&["restore", "-r", "a", "-t", "new"]);
        from_below(&["restore", "--repo", "a", "--target", "old", "-s", &first[..8]]);
        from_below(&["exec", "-r", "a", "restore", "latest", "--", "--target", "raw"]);
        let restored = ["new", "old", "raw"].map(|folder| rig.read(&format!("more/{folder}/data/file")));
        assert_eq!(restored, ["changed", "one", "changed"]);

        rig.run(&["forget", "-r", "a", "--dry-run"]).succeeds().prints(&first[..8]);
        assert_eq!(rig.snapshots("a").len(), 2);
        assert!(!rig.run(&["forget", "-r", "a", "--print-commands"]).succeeds().stderr.contains("--prune"));
        assert_eq!(rig.snapshots("a").len(), 1);
        rig.run(&["forget", "-r", "b", "--prune", "--print-commands"]).succeeds().says("--prune");

        rig.run(&["check", "-r", "a,typo"]).fails().says("no repository named `typo`");
        fs::remove_dir_all(rig.path("a/index")).unwrap();
        let ran = rig.run(&["check", "-a", "--print-commands"]).fails().says("repository a: restic check failed");
        assert_eq!(calls(&ran), ["check", "check"]);
    });
}

#[test]
#[ignore = "needs restic and script"]
fn a_terminal_shows_restics_progress_and_the_totals_are_still_recorded() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.configure("", "{ type: backup, to: a, check: false, stdin_command: 'seq 300000; sleep 1' }");
        let mut script = rig.program("script");
        script.args(["-qec", &format!("stty cols 100; '{BINARY}' backup -a"), "/dev/null"]).env("TERM", "xterm");
        Ran::from(script.output().unwrap()).succeeds().prints("\x1b[2K[0:0").prints("processed 1 files");
        let details = &rig.last_job()["details"];
        assert_eq!(details["snapshot_id"], rig.snapshots("a")[0][..8]);
        assert!((1_900_000..2_100_000).contains(&details["bytes_added"].as_u64().unwrap()));
    });
}

#[test]
#[ignore = "needs restic"]
fn a_repository_command_finds_the_password_where_its_job_does() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.configure("", "{ type: backup, from: file, to: a, workdir: data }");
        std::fs::rename(rig.path("password"), rig.path("data/password")).unwrap();
        rig.run(&["check", "-r", "a"]).succeeds();

        std::fs::rename(rig.path("data/password"), rig.path("password")).unwrap();
        std::fs::remove_dir_all(rig.path("data")).unwrap();
        rig.run(&["check", "-r", "a"]).succeeds();
    });
}
