//! One-shot timers.

use crate::support::guest::{in_both_scopes, in_guest};
use crate::support::{daily_at, eventually};
use crate::{LOG_SLOT, install, seconds_ahead, slot_text, wait_until};

#[test]
#[ignore = "needs root and systemd"]
fn a_command_runs_once_with_its_arguments_as_typed() {
    in_both_scopes(|guest| {
        let slot = seconds_ahead(5);
        let script = r#"printf '%s\n' "$@" >> log"#;
        let ran = guest.crestic(&[
            "once",
            "--cron",
            &daily_at(slot),
            "--tz",
            "UTC",
            "--",
            "sh",
            "-c",
            script,
            "-",
            "$HOME ${X}",
            "100%h",
            ";",
            "",
        ]);
        let timer = ran.succeeds().prints(&slot_text(slot)).stdout.split(' ').next().unwrap().to_owned();
        guest.systemctl(&["daemon-reload"]).succeeds();
        assert_eq!(guest.units("crestic-once-*.timer"), [timer]);
        eventually("it has run and gone", || guest.units("crestic-once-*").is_empty());
        assert_eq!(guest.lines("log"), ["$HOME ${X}", "100%h", ";", ""]);

        guest.crestic(&["once", "--cron", "0 0 30 2 *", "--", "true"]).fails().says("never fires");
        guest.crestic(&["once", "--cron", "@daily", "--", "no-such-program"]).fails().says("no program");
        guest.write_pipeline(LOG_SLOT);
        guest.crestic(&["once", "p"]).fails().says("no next slot");
        assert_eq!(guest.units("crestic-once-*"), [""; 0]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_series_outlives_failures_and_never_overlaps() {
    in_both_scopes(|guest| {
        let script = "echo began >> log; sleep 1.5; echo ended >> log; false";
        guest.crestic(&["once", "--repeat", "--cron", "* * * * * *", "--", "sh", "-c", script]).succeeds();
        eventually("it has run three times", || guest.lines("log").len() >= 6);
        assert_eq!(guest.lines("log")[..6], ["began", "ended"].repeat(3));
        guest.systemctl(&["--failed"]).prints("crestic-once-");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_pipeline_runs_through_its_ledger_so_its_own_timer_does_not_double_it() {
    in_both_scopes(|guest| {
        let slots = [5, 12].map(seconds_ahead);
        guest.write_pipeline(&format!("cron: {:?}, timezone: UTC, {LOG_SLOT}", slots.map(daily_at)));
        guest.crestic(&["once", "p"]).succeeds();
        eventually("the first slot has run", || guest.outcomes("p") == ["succeeded"]);
        install(guest);
        guest.crestic(&["once", "p"]).succeeds();
        wait_until(slots[1]);
        eventually("both have woken", || guest.outcomes("p").len() == 2 && guest.units("crestic-once-*").is_empty());
        assert_eq!(guest.lines("log"), slots.map(slot_text));
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn systemd_run_takes_the_next_slot_whatever_the_hosts_zone() {
    in_guest("ln -sf /usr/share/zoneinfo/Asia/Kathmandu /etc/localtime", |root| {
        let cron = daily_at(seconds_ahead(5) + chrono::TimeDelta::hours(9));
        let next = format!("crestic next --cron '{cron}' --tz Asia/Tokyo --format on-calendar");
        root.shell(&format!(
            "systemd-run --timer-property=AccuracySec=1s --on-calendar=\"$({next})\" sh -c 'echo ran > /root/log'"
        ))
        .succeeds();
        eventually("it has run", || root.lines("log") == ["ran"]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_pipeline_that_outlasts_its_period_still_runs_only_once() {
    in_guest("", |root| {
        root.write_pipeline("cron: '*/2 * * * * *', jobs: [{ type: command, command: sleep 3 }]");
        root.crestic(&["once", "p"]).succeeds();
        eventually("it has run and gone", || root.units("crestic-once-*").is_empty());
        assert_eq!(root.outcomes("p").iter().filter(|outcome| *outcome == "succeeded").count(), 1);
    });
}
