//! Backup jobs: what they save, and when they refuse to call it a success.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::rig::{PASSWORD, Rig, calls, with_each_restic};
use crate::support::server::Server;
use crate::support::{BINARY, Ran, daily_at, hours_ago};

const KEEP_ONE: &str = "forget_options: { keep-last: 1 }";

#[test]
#[ignore = "needs restic"]
fn a_backup_makes_three_calls_and_reports_its_snapshot() {
    with_each_restic(|rig| {
        let server = Server::ok();
        let keys =
            format!("name: p, healthcheck_url: '{}', jobs: [{{ type: backup, from: ~/data, to: a }}]", server.url);
        rig.write("crestic.yaml", Rig::config(KEEP_ONE, &[&keys]));
        assert_eq!(calls(&rig.back_up().succeeds()), ["init", "backup", "check", "forget"]);
        assert!(server.requests().is_empty());

        let mut random = fastrand::Rng::with_seed(1);
        rig.write("data/new", (0..50_000).map(|_| random.u8(..)).collect::<Vec<_>>());
        let ran = rig.run(&["backup", "--all", "--healthcheck", "--print-commands"]).succeeds();
        assert_eq!(calls(&ran), ["backup", "check", "forget"]);
        let (details, snapshots) = (&rig.last_job()["details"], rig.snapshots("a"));
        assert!(snapshots.len() == 1 && snapshots[0].starts_with(details["snapshot_id"].as_str().unwrap()));
        assert_eq!([&details["files_new"], &details["files_unmodified"], &details["snapshots_removed"]], [1, 1, 1]);
        assert!((50_000..60_000).contains(&details["bytes_added"].as_u64().unwrap()));
        let body = &server.requests()[1].body;
        assert!(body.contains(&snapshots[0][..8]) && body.contains(&format!("bytes_added={}", details["bytes_added"])));
    });
}

#[test]
#[ignore = "needs restic"]
fn options_become_flags_in_the_order_written() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.write("-dash/skip.tmp", "");
        rig.write("-dash/kept", "");
        let options = "verbose: 2, exclude: ['*.tmp', 7], force: false, -x: true, skip-if-unchanged: true";
        rig.configure("", &format!("{{ type: backup, from: [-dash], to: a, check: false, options: {{ {options} }} }}"));
        let flags = "'--verbose=2' '--exclude=*.tmp' '--exclude=7' -x --skip-if-unchanged -- -dash";
        rig.back_up().succeeds().says(&format!("+ restic backup {flags}\n"));
        assert_eq!(rig.last_job()["details"]["files_new"], 1);
    });
}

#[test]
#[ignore = "needs restic"]
fn a_missing_or_emptied_source_fails_the_job() {
    with_each_restic(|rig| {
        rig.create("a");
        let job = |more| format!("{{ type: backup, from: [data, disk], to: a, check: false, {more} }}");
        rig.configure("", &job(""));
        assert!(calls(&rig.back_up().fails().says("/disk does not exist")).is_empty());

        fs::create_dir_all(rig.path("disk/mount point")).unwrap();
        rig.back_up().succeeds().says("/disk is empty");
        rig.write("disk/file", "");
        rig.back_up().succeeds();
        fs::remove_file(rig.path("disk/file")).unwrap();
        for _ in 0..2 {
            rig.back_up().fails().says("/disk held files last time and is empty now");
        }
        // With no notes, as after a move from Go crestic, the latest snapshot tells.
        fs::remove_dir_all(rig.path(".crestic")).unwrap();
        rig.back_up().fails().says("/disk held files last time");
        assert_eq!(rig.snapshots("a").len(), 2);
        rig.configure("", &job("allow_empty: true"));
        rig.back_up().succeeds();

        fs::create_dir(rig.path("new")).unwrap();
        rig.configure("", "{ type: backup, from: [data, ~/new], to: a, check: false }");
        assert_eq!(calls(&rig.back_up().succeeds()), ["ls", "backup"]);
        assert_eq!(calls(&rig.back_up().succeeds()), ["backup"]);

        rig.write("list", "data\ngone\n");
        rig.configure("", "{ type: backup, to: a, options: { files-from-verbatim: list } }");
        rig.back_up().fails().says("lacks sources that do not exist: gone");
    });
}

#[test]
#[ignore = "needs restic"]
fn a_repository_that_was_ever_seen_is_not_created_again() {
    with_each_restic(|rig| {
        rig.configure("", "{ type: backup, from: data, to: a }");
        rig.run(&["check", "-r", "a"]).fails();
        assert!(!rig.path("a").exists());

        rig.create("disk/repository");
        std::os::unix::fs::symlink("disk/repository", rig.path("a")).unwrap();
        rig.run(&["exec", "-r", "a", "snapshots"]).succeeds();
        fs::remove_file(rig.path("a")).unwrap();
        fs::create_dir(rig.path("a")).unwrap();
        assert_eq!(calls(&rig.back_up().fails().says("it has existed before")), ["backup"]);
        assert!(!rig.path("a/config").exists());
    });
}

/// On a small file system of its own, as a root who cannot read others' files. The names of the
/// attributes of `disk/odd` are too many to list.
fn back_up_awkward_files(rig: &Rig, setup: &str) -> Ran {
    let script = format!(
        "mkdir -p disk && mount -t tmpfs tmpfs disk && echo > disk/odd && echo > disk/plain && {setup}
         (echo '# file: disk/odd'; seq -f 'trusted.%0240g=\"\"' 300) | setfattr --restore=-
         exec setpriv --bounding-set -dac_override,-dac_read_search '{BINARY}' backup -a --print-commands"
    );
    rig.program("unshare").args(["--mount", "sh", "-ec", &script]).output().unwrap().into()
}

#[test]
#[ignore = "needs restic and root"]
fn only_extended_attribute_errors_can_be_forgiven() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.configure(KEEP_ONE, "{ type: backup, from: disk, to: a, retries: 1 }");
        assert_eq!(calls(&back_up_awkward_files(rig, "true").fails().says("[exit code 3]")), ["backup"]);

        rig.configure(KEEP_ONE, "{ type: backup, from: disk, to: a, ignore_x_attrs_error: true }");
        let ran = back_up_awkward_files(rig, "chmod 0 disk/plain").fails().says("disk/plain: permission denied");
        assert_eq!((calls(&ran), rig.snapshots("a").len()), (vec!["backup"], 2));
        assert_eq!(rig.last_job()["exit_code"], 3);

        back_up_awkward_files(rig, "true").succeeds().says("ignoring 1 extended-attribute error");
        assert_eq!(rig.snapshots("a").len(), 1);
    });
}

#[test]
#[ignore = "needs restic"]
fn passwords_come_in_every_form_and_reach_no_argument() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.write("vars", format!("RESTIC_PASSWORD={PASSWORD}\n"));
        rig.write("spy", "#!/bin/sh\ncat /proc/$PPID/cmdline >> arguments\ncat");
        fs::set_permissions(rig.path("spy"), fs::Permissions::from_mode(0o755)).unwrap();
        for keys in [
            format!("password_command: 'echo {PASSWORD} | ./spy 2> /dev/null'"),
            format!("password_command: 'echo \"$WORD\"', env: {{ WORD: {PASSWORD} }}"),
            "password_file: password".to_owned(),
            "password_command: '', env_file: vars".to_owned(),
        ] {
            rig.write("crestic.yaml", format!("repositories: {{ a: {{ path: a, {keys} }} }}"));
            let mut command = rig.command(&["exec", "-a", "--print-commands", "cat", "config"]);
            let ran = Ran::from(command.env("RESTIC_PASSWORD_FILE", "/none").output().unwrap());
            assert!(!ran.succeeds().prints("chunker_polynomial").stderr.contains(PASSWORD));
        }
        let arguments = String::from_utf8_lossy(&fs::read(rig.path("arguments")).unwrap()).into_owned();
        assert!(arguments.contains("eval") && !arguments.contains(PASSWORD));
    });
}

#[test]
#[ignore = "needs restic"]
fn a_dry_run_changes_nothing() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.seed("a", &["--no-cache", "data"]);
        rig.configure(
            KEEP_ONE,
            "{ type: backup, from: data, to: a }, { type: backup, from: data, to: b },
             { type: copy, from: a, to: b }, { type: prune, to: a }",
        );
        let listing = || Ran::from(rig.program("find").args([".", "-printf", "%p %T@\n"]).output().unwrap()).stdout;
        let before = listing();
        let ran = rig.run(&["backup", "-a", "--dry-run"]).succeeds();
        ran.prints("would save a snapshot").prints("would create the repository b").prints("would copy");
        assert_eq!(listing(), before);
    });
}

#[test]
#[ignore = "needs restic"]
fn go_crestics_state_file_is_honoured() {
    with_each_restic(|rig| {
        rig.create("a");
        let keys =
            format!("name: p, cron: '{}', jobs: [{{ type: backup, from: [data], to: a }}]", daily_at(hours_ago(2)));
        rig.write("crestic.yaml", Rig::config("", &[&keys]));
        fs::create_dir(rig.path(".crestic")).unwrap();
        for (hours, snapshots) in [(1, 0), (3, 1)] {
            let berlin = hours_ago(hours).with_timezone(&chrono_tz::Europe::Berlin);
            let state = format!(r#"{{"pipelines":{{"p":{{"last_run":"{}"}}}}}}"#, berlin.format("%FT%T%.9f%:z"));
            fs::write(rig.state_file(), state).unwrap();
            rig.run(&["cron"]).succeeds();
            rig.run(&["cron"]).succeeds();
            assert_eq!(rig.snapshots("a").len(), snapshots);
        }
    });
}
