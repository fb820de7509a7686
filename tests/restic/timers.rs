//! Backups from timers on a real systemd.

use std::fs;
use std::time::Duration;

use chrono::{SubsecRound, TimeDelta, Utc};

use crate::locks::SLOW_JOB;
use crate::rig::{PASSWORD, Rig, programs};
use crate::support::guest::{Guest, in_guest};
use crate::support::{daily_at, eventually};

/// Runs `test` in one guest for each version, in a home that is emptied in between.
fn in_guest_with_each_restic(test: impl Fn(&Guest)) {
    in_guest("useradd -m worker", |root| {
        for program in programs() {
            root.shell(&format!("ln -sf '{}' /usr/local/bin/restic", program.display())).succeeds();
            root.write("password", PASSWORD);
            test(root);
            root.crestic(&["uninstall-units"]).succeeds();
            root.shell("rm -rf a b data out go .crestic /home/worker/*").succeeds();
        }
    });
}

/// Units take the `PATH` of whoever installs them.
fn crestic(guest: &Guest, arguments: &str) -> String {
    guest.shell(&format!("PATH=/usr/local/bin:$PATH crestic {arguments}")).succeeds().stdout
}

fn count(guest: &Guest, folder: &str) -> usize {
    fs::read_dir(guest.home.join(folder)).map_or(0, Iterator::count)
}

#[test]
#[ignore = "needs restic, root and systemd"]
fn timers_back_up_copy_and_thin_and_a_restore_is_identical() {
    in_guest_with_each_restic(|root| {
        root.shell("mkdir -p data/sub; head -c 3M /dev/urandom > data/sub/big; ln -s sub data/link").succeeds();
        let jobs = "jobs: [{ type: backup, from: data, to: a }, { type: copy, from: a, to: b }]";
        let configure = |schedule: &str| {
            let pipelines = [
                format!("name: p, {schedule} {jobs}"),
                format!("name: q, {schedule} jobs: [{{ type: check, to: a }}]"),
            ];
            root.write(
                "crestic.yaml",
                &Rig::config("forget_options: { keep-last: 1 }", &[&pipelines[0], &pipelines[1]]),
            );
        };
        configure("");
        crestic(root, "backup --all");
        root.write("data/späte Datei", "later");

        configure(&format!(
            "timezone: UTC, cron: '{}',",
            daily_at(Utc::now().trunc_subsecs(0) + TimeDelta::seconds(6))
        ));
        crestic(root, "install-units");
        eventually("both timers have run", || root.outcomes("p").len() == 2 && root.outcomes("q").len() == 1);
        assert_eq!([root.outcomes("p"), root.outcomes("q")].concat(), ["succeeded"; 3]);
        assert_eq!((count(root, "a/snapshots"), count(root, "b/snapshots")), (1, 1));
        crestic(root, "restore -r b -t out");
        root.shell("diff -r --no-dereference data out/data").succeeds();
        let journal = root.journal(&root.unit("p", "service"));
        assert!(
            journal.contains("saved: 1 new file")
                && !journal.contains(PASSWORD)
                && !journal.contains("unable to open cache")
        );
    });
}

#[test]
#[ignore = "needs restic, root and systemd"]
fn stopping_the_service_interrupts_another_users_restic_cleanly() {
    in_guest_with_each_restic(|root| {
        let cron = daily_at(Utc::now() + TimeDelta::seconds(6));
        let config = Rig::config(
            "",
            &[&format!("name: p, user: worker, workdir: '~', timezone: UTC, cron: '{cron}', jobs: [{SLOW_JOB}]")],
        );
        root.write(
            "crestic.yaml",
            &config.replace("path: a, password_command: cat password", "path: ~/a, password_file: password"),
        );
        root.shell("cp --remove-destination \"$(realpath /usr/local/bin/restic)\" /usr/local/bin/restic").succeeds();
        crestic(root, "install-units");
        eventually("restic has its lock", || count(root, "/home/worker/a/locks") == 1);
        std::thread::sleep(Duration::from_secs(1));
        let service = root.unit("p", "service");
        root.systemctl(&["stop", &service]);
        eventually("restic's words are in the journal", || {
            root.journal(&service).contains("signal interrupt received")
        });
        assert_eq!((count(root, "/home/worker/a/locks"), count(root, "/home/worker/a/snapshots")), (0, 0));
        assert_eq!(root.outcomes("p"), ["interrupted"]);
        assert_eq!(root.shell("find /home/worker/a ! -user worker").succeeds().stdout, "");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn root_refuses_secrets_and_scripts_that_others_can_change() {
    in_guest("", |root| {
        root.shell("echo A=b > open; chmod 777 open").succeeds();
        for (repository, input) in [
            ("password_command: ./open", "from: data"),
            ("password_file: open", "from: data"),
            ("env_file: open", "from: data"),
            ("", "stdin_command: ./open"),
        ] {
            let pipeline = format!("{{ name: p, cron: '@daily', jobs: [{{ type: backup, to: a, {input} }}] }}");
            root.write(
                "crestic.yaml",
                &format!("repositories: {{ a: {{ path: a, {repository} }} }}\npipelines: [{pipeline}]"),
            );
            root.crestic(&["install-units"]).fails().says("chmod go-w /root/open");
        }
    });
}
