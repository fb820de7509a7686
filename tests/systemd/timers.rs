//! Installed timers running pipelines.

use std::thread::sleep;
use std::time::Duration;

use chrono::{TimeDelta, Utc};

use crate::support::guest::{Guest, in_both_scopes, in_guest};
use crate::support::server::Server;
use crate::support::{daily_at, eventually};
use crate::{LOG_SLOT, NEVER, install, seconds_ahead, slot_text, wait_until};

#[test]
#[ignore = "needs root and systemd"]
fn a_job_runs_at_its_slot_and_a_second_wake_runs_nothing() {
    in_both_scopes(|guest| {
        let (server, slot) = (Server::ok(), seconds_ahead(6));
        guest.write_pipeline(&format!(
            "cron: '{}', timezone: UTC, healthcheck_url: '{}/secret-key', {LOG_SLOT}",
            daily_at(slot),
            server.url
        ));
        install(guest);
        let (timer, service) = (guest.unit("p", "timer"), guest.unit("p", "service"));
        guest.systemctl(&["list-timers"]).prints(&timer).prints(&slot.format("%T").to_string());
        guest.systemctl(&["is-enabled", &timer]).succeeds();
        eventually("both pings have come", || server.paths() == ["/secret-key/start", "/secret-key"]);
        guest.wait_for_state(&service, "inactive");

        guest.systemctl(&["start", &service]).succeeds();
        eventually("the idle wake is logged", || guest.journal(&service).contains("crestic start p"));
        assert_eq!(guest.lines("log"), [slot_text(slot)]);
        assert_eq!(guest.outcomes("p"), ["succeeded"]);
        let visible = guest.systemctl(&["show", &service]).stdout
            + &guest.systemctl(&["cat", &service]).stdout
            + &guest.journal(&service);
        assert!(!visible.contains("secret-key") && !visible.contains("CRESTIC_SLOT"));
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn slots_missed_while_the_timer_was_stopped_are_caught_up_once() {
    in_both_scopes(|guest| {
        let slots = [8, 9, 10].map(seconds_ahead);
        guest.write_pipeline(&format!("cron: {:?}, timezone: UTC, {LOG_SLOT}", slots.map(daily_at)));
        install(guest);
        guest.systemctl(&["stop", &guest.unit("p", "timer")]).succeeds();
        wait_until(slots[2] + TimeDelta::seconds(1));
        assert!(guest.lines("log").is_empty());
        guest.systemctl(&["start", &guest.unit("p", "timer")]).succeeds();
        eventually("it has caught up", || guest.outcomes("p") == ["missed", "succeeded"]);
        assert_eq!(guest.lines("log"), [slot_text(slots[2])]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_schedule_edited_to_a_time_just_past_runs_nothing() {
    in_both_scopes(|guest| {
        guest.write_pipeline(&format!("{NEVER}, {LOG_SLOT}"));
        install(guest);
        sleep(Duration::from_secs(3));
        guest.write_pipeline(&format!(
            "cron: '{}', timezone: UTC, {LOG_SLOT}",
            daily_at(Utc::now() - TimeDelta::seconds(1))
        ));
        install(guest);
        guest.systemctl(&["start", &guest.unit("p", "service")]).succeeds();
        assert!(guest.history("p").is_empty());
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn start_runs_it_now_under_systemd_and_returns_its_result() {
    in_both_scopes(|guest| {
        guest.write_pipeline(
            "jobs: [{ type: command, command: 'cat /proc/self/cgroup; echo ran >> log; test ! -e fail' }]",
        );
        guest.crestic(&["start", "p"]).fails().says("install-units");
        install(guest);
        let service = guest.unit("p", "service");
        let ran = guest.crestic(&["start", "p"]).succeeds();
        // Without a persistent journal, users cannot read theirs.
        assert!(ran.stdout.contains(&service) || guest.shell("journalctl -q -n1 | grep .").code != Some(0), "{ran:?}");
        assert!(guest.journal(&service).contains(&service));
        guest.systemctl(&["start", &service]).succeeds();
        assert_eq!(guest.lines("log").len(), 1);

        guest.write("fail", "");
        guest.crestic(&["start", "p"]).fails().says("exit status 1");
        guest.wait_for_state(&service, "failed");
        guest.systemctl(&["start", &service]).fails();
        assert_eq!(guest.property(&service, "ActiveState"), "failed");
        assert_eq!(guest.outcomes("p"), ["succeeded", "failed"]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn an_every_second_schedule_keeps_firing_and_its_failures_show() {
    in_both_scopes(|guest| {
        guest.write_pipeline(
            "cron: '* * * * * *', jobs: [{ type: command, command: 'echo $CRESTIC_SLOT >> log; test ! -e fail' }]",
        );
        install(guest);
        eventually("it has run 12 times", || guest.lines("log").len() >= 12);
        assert!(guest.lines("log").is_sorted_by(|earlier, later| earlier < later));
        guest.write("fail", "");
        guest.wait_for_state(&guest.unit("p", "service"), "failed");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn stopping_the_service_interrupts_the_job_and_cleans_up() {
    in_guest("", |root| {
        let server = Server::ok();
        root.write_pipeline(&format!(
            "cron: '{}', timezone: UTC, healthcheck_url: '{}/a', hooks: {{ always: echo cleaned >> log }},
             jobs: [{{ type: command, command: 'printf half; echo began >> log; sleep 999' }}]",
            daily_at(seconds_ahead(4)),
            server.url
        ));
        install(root);
        eventually("the job runs", || !root.lines("log").is_empty());
        root.systemctl(&["stop", &root.unit("p", "service")]).succeeds();
        assert_eq!(root.lines("log"), ["began", "cleaned"]);
        assert_eq!(root.outcomes("p"), ["interrupted"]);
        assert_eq!(server.paths(), ["/a/start", "/a/fail"]);
        eventually("the error has its priority", || {
            root.shell("journalctl -p err -o cat").stdout.contains("p: interrupted after")
        });
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_pipeline_broken_after_installing_fails_alone_and_pings() {
    in_guest("", |root| {
        let (server, cron) = (Server::ok(), daily_at(seconds_ahead(6)));
        let config = |key: &str| {
            format!(
                "timezone: UTC\npipelines:\n- {{ name: good, cron: '{cron}', {LOG_SLOT} }}\n\
                 - {{ name: bad, cron: '{cron}', healthcheck_url: '{}/a', {key}: 1h, {LOG_SLOT} }}",
                server.url
            )
        };
        root.write("crestic.yaml", &config("timeout"));
        install(root);
        root.write("crestic.yaml", &config("timeuot"));
        root.wait_for_state(&root.unit("bad", "service"), "failed");
        eventually("the other has run", || root.outcomes("good") == ["succeeded"]);
        assert_eq!(server.paths(), ["/a/fail"]);
        assert!(server.requests()[0].body.contains("unknown key `timeuot`"));

        root.write("crestic.yaml", &config("timeout"));
        eventually("the slot that stayed owed has run", || root.outcomes("bad") == ["succeeded"]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn installed_runs_overlap_up_to_their_limit_each_in_its_own_unit() {
    in_both_scopes(|guest| check_overlapping_runs(guest, &["install-units"]));
}

#[test]
#[ignore = "needs root and systemd"]
fn transient_runs_overlap_up_to_their_limit_each_in_its_own_unit() {
    in_both_scopes(|guest| check_overlapping_runs(guest, &["install-units", "--transient"]));
}

fn check_overlapping_runs(guest: &Guest, flags: &[&str]) {
    let slots = [8, 9, 10].map(seconds_ahead);
    guest.write_pipeline(&format!(
                "cron: {:?}, timezone: UTC, max_concurrent_runs: 2, overlap: skip, systemd: {{ service: {{ Nice: 7 }} }},
                 jobs: [{{ type: command, command: 'echo $CRESTIC_SLOT nice $(nice); until test -e go; do sleep 0.1; done; false' }}]",
                slots.map(daily_at)
            ));
    guest.crestic(flags).succeeds();
    eventually("the third slot is skipped", || guest.outcomes("p") == ["skipped"]);
    guest.write("go", "");
    eventually("both runs have ended", || guest.outcomes("p") == ["skipped", "failed", "failed"]);
    let workers = || guest.systemctl(&["list-units", "--failed", "--plain", "--no-legend", "crestic-p-*@*"]).stdout;
    eventually("both workers have failed", || workers().lines().count() == 2);
    for (line, slot) in workers().lines().zip(slots) {
        assert!(guest.journal(line.split(' ').next().unwrap()).contains(&format!("{} nice 7", slot_text(slot))));
    }
    guest.crestic(&["start", "p"]).fails().says("exit status 1");
    guest.crestic(&["uninstall-units"]).succeeds();
    eventually("nothing is left", || guest.units("crestic-*").is_empty());
}

#[test]
#[ignore = "needs root and systemd"]
fn a_slot_that_comes_while_the_service_waits_for_a_ping_server_still_runs() {
    in_guest("", |root| {
        let (server, slot) = (Server::answering(|_| None), seconds_ahead(10));
        root.write_pipeline(&format!(
            "cron: '{}', timezone: UTC, healthcheck_url: '{}/a', {LOG_SLOT}",
            daily_at(slot),
            server.url
        ));
        install(root);
        root.crestic(&["start", "p"]).succeeds();
        eventually("the slot has run", || root.lines("log") == [String::new(), slot_text(slot)]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn with_jitter_above_the_period_failures_show_and_uninstalling_ends_the_waiting() {
    in_guest("", |root| {
        let host = crestic::host::Host::detect().unwrap().name;
        let offset =
            |seconds: &u64| crestic::ledger::jitter_offset(Duration::from_secs(*seconds), &host, "p").num_seconds();
        let jitter = (5..).find(|seconds| (4..9).contains(&offset(seconds))).unwrap();
        root.write_pipeline(&format!(
            "cron: '*/2 * * * * *', jitter: {jitter}s, jobs: [{{ type: command, command: 'false' }}]"
        ));
        install(root);
        eventually("a failure shows", || root.journal(&root.unit("p", "service")).contains("failed after"));
        eventually("the service has ended with it", || {
            root.shell("journalctl -o cat").stdout.contains("Failed with result")
        });

        root.write_pipeline(&format!("cron: '* * * * * *', jitter: 1000d, {LOG_SLOT}"));
        install(root);
        root.wait_for_state(&root.unit("p", "service"), "activating");
        root.crestic(&["uninstall-units"]).succeeds();
        eventually("no process is left", || root.shell("pgrep -x crestic").code == Some(1));
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_password_that_a_job_prints_stays_out_of_the_journal() {
    in_guest("", |root| {
        root.write_pipeline(
            "env: { DB_PASSWORD: hunter2, GREETING: good-morning },
             jobs: [{ type: command, command: 'printf hun; sleep 0.2; printf \"ter2 $GREETING\"' }]",
        );
        install(root);
        root.crestic(&["start", "p"]).succeeds().prints("*** good-morning\n");
    });
}
