//! Importing, looking and steering, with real timers and a real journal.

use std::fs::File;

use crate::support::guest::{Guest, in_both_scopes, in_guest};
use crate::support::{daily_at, eventually};
use crate::{LOG_SLOT, NEVER, install, seconds_ahead, slot_text};

fn problems(guest: &Guest) -> String {
    let status = guest.crestic(&["status", "--json"]);
    let problems = status.json()[0]["problems"].to_string();
    status.exits(i32::from(problems != "[]"));
    problems
}

#[test]
#[ignore = "needs root and systemd"]
fn a_crontab_is_on_timers_in_two_commands() {
    in_both_scopes(|guest| {
        guest.write("table", "@reboot touch booted\n* * * * * (echo $LOGNAME $PWD $PATH; cat) >> log%a%b\n");
        guest.shell("crestic import crontab table > crestic.yaml").succeeds();
        install(guest);
        eventually("the job has run", || guest.lines("log").len() >= 3);
        let user = guest.shell("id -un").stdout;
        let surroundings = format!("{} {} /usr/bin:/bin", user.trim(), guest.home.display());
        assert_eq!(guest.lines("log")[..3], [&surroundings, "a", "b"]);
        guest.systemctl(&["daemon-reload"]).succeeds();
        guest.crestic(&["sync"]).succeeds();
        guest.crestic(&["status"]).succeeds();
        assert!(guest.history("touch").is_empty());
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn status_tells_what_is_wrong_with_a_timer() {
    in_both_scopes(|guest| {
        guest.write_pipeline(&format!("{NEVER}, {LOG_SLOT}"));
        assert!(problems(guest).contains("timer missing"));
        install(guest);
        assert_eq!(problems(guest), "[]");

        // Otherwise sync would mend each fault before it is seen.
        let sync = format!("crestic-{}", guest.hash_of("crestic.yaml"));
        guest
            .systemctl(&["stop", &format!("{sync}.path"), &format!("{sync}.timer"), &format!("{sync}.service")])
            .succeeds();
        guest.write_pipeline(&format!("cron: '1 1 29 2 *', {LOG_SLOT}"));
        assert!(problems(guest).contains("timer out of step"));
        guest.systemctl(&["stop", &guest.unit("p", "timer")]).succeeds();
        assert!(problems(guest).contains("timer inactive"));
        guest.crestic(&["sync"]).succeeds();
        assert_eq!(problems(guest), "[]");

        guest.crestic(&["uninstall-units"]).succeeds();
        assert!(problems(guest).contains("timer missing"));
        guest.crestic(&["cron"]).succeeds();
        assert_eq!(problems(guest), "[]");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn user_timers_without_lingering_are_unhealthy() {
    in_guest("", |root| {
        let user = Guest::new_user();
        user.write_pipeline(&format!("{NEVER}, {LOG_SLOT}"));
        install(&user);
        root.shell("rm /var/lib/systemd/linger/*").succeeds();
        assert!(problems(&user).contains("no lingering"));
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn logs_shows_the_last_run_only_and_can_follow_later_ones() {
    in_guest("", |guest| {
        guest.write_pipeline("jobs: [{ type: command, command: cat word }]");
        install(guest);
        guest.crestic(&["logs", "p"]).succeeds().says("has not run yet");
        let run = |word: &str| {
            guest.write("word", word);
            guest.crestic(&["start", "p"]).succeeds();
        };
        run("first\n");
        run("second \u{1b}[2J\n");
        let logs = || guest.crestic(&["logs", "p"]).succeeds();
        eventually("the journal has the run", || logs().stdout.contains("second"));
        assert!(!logs().fits_the_screen().stdout.contains("first"));

        let seen = File::create(guest.home.join("seen")).unwrap();
        let mut follower = guest.command("crestic").args(["logs", "p", "-f"]).stdout(seen).spawn().unwrap();
        let count = |word: &str| guest.lines("seen").iter().filter(|line| line.starts_with(word)).count();
        eventually("it shows the last run", || count("second") > 0);
        run("third\n");
        run("fourth\n");
        eventually("it shows the later runs", || count("fourth") > 0);
        follower.kill().unwrap();
        follower.wait().unwrap();
        assert_eq!(["first", "second", "third", "fourth"].map(count), [0, 1, 1, 1]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_held_slot_gets_a_timer_that_tries_it_again() {
    in_both_scopes(|guest| {
        let slot = seconds_ahead(8);
        guest.write_pipeline(&format!(
            "cron: '{}', timezone: UTC, conditions: {{ command: test -e ready }}, {LOG_SLOT}",
            daily_at(slot)
        ));
        guest.crestic(&["cron"]).succeeds();
        install(guest);
        let retries = || guest.units("crestic-p-*later*.timer");
        eventually("there is a timer for the retry", || !retries().is_empty());
        guest.wait_for_state(&guest.unit("p", "service"), "inactive");
        guest.crestic(&["status"]).succeeds().prints("held back");

        let timer = retries().remove(0);
        let due = guest.shell(&format!("date +%s -d '{}'", guest.property(&timer, "NextElapseUSecRealtime"))).stdout;
        let wait = due.trim().parse::<i64>().unwrap() - slot.timestamp();
        assert!((900..1_000).contains(&wait), "{wait} seconds");
        guest.write("ready", "");
        guest.systemctl(&["start", &guest.property(&timer, "Triggers")]).succeeds();
        eventually("the slot has run", || guest.outcomes("p") == ["succeeded"]);
        assert_eq!(guest.lines("log"), [slot_text(slot)]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_paused_pipelines_timer_records_skips_and_fails_nothing() {
    in_both_scopes(|guest| {
        guest.write_pipeline(&format!("cron: '*/2 * * * * *', {LOG_SLOT}"));
        guest.crestic(&["pause", "p"]).succeeds();
        install(guest);
        eventually("two slots are skipped", || guest.outcomes("p").len() >= 2);
        guest.crestic(&["status"]).succeeds().prints("paused");
        assert_eq!(guest.property(&guest.unit("p", "service"), "Result"), "success");
        assert!(guest.lines("log").is_empty());
        guest.crestic(&["resume", "p"]).succeeds();
        eventually("it runs again", || !guest.lines("log").is_empty());
    });
}
