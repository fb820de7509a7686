//! Kairos schedules as timers.

use std::process::Command;

use chrono::{DateTime, Datelike, TimeDelta, Utc};

use crate::support::guest::{Guest, in_both_scopes, in_guest};
use crate::support::server::Server;
use crate::support::{Ran, Sandbox, eventually};
use crate::{LOG_SLOT, install, seconds_ahead, slot_text};

const BUSINESS_DAYS: &str = "premise Office { source: \"HR\"; holidays = external(kind: dates)
  nonWorking = holidays | (everyDay |> filter(d => weekday(d) in [Sat, Sun])) }
everyDay |> filter(on: Office)";

const GENERATED: &str =
    "mkdir -p /etc/crestic/conf.d /usr/lib/systemd/system-generators; cd /etc/crestic/conf.d; export HOME=/root
    ln -s /usr/bin/crestic /usr/lib/systemd/system-generators/crestic-generator";

/// The weekdays from tomorrow on.
fn weekdays() -> impl Iterator<Item = chrono::NaiveDate> {
    Utc::now().date_naive().iter_days().skip(1).filter(|day| day.weekday().number_from_monday() <= 5)
}

fn shows_next(guest: &Guest, day: chrono::NaiveDate) -> bool {
    let listed = guest.systemctl(&["list-timers", "--output=json", &guest.unit("p", "timer")]).succeeds().json();
    let next = listed[0]["next"].as_i64().and_then(DateTime::from_timestamp_micros);
    next == Some(day.and_time(chrono::NaiveTime::MIN).and_utc())
}

#[test]
#[ignore = "needs root and systemd"]
fn the_timer_shows_the_true_next_business_day_and_follows_its_calendar() {
    in_both_scopes(|guest| {
        let days: Vec<_> = weekdays().take(4).collect();
        guest.write("days.kairos", BUSINESS_DAYS);
        guest.write("holidays.txt", &format!("{}\n", days[0]));
        let pipeline = format!("{{ name: p, kairos_file: days.kairos, {LOG_SLOT} }}");
        guest.write(
            "crestic.yaml",
            &format!("timezone: UTC\ncalendars: {{ holidays: {{ file: holidays.txt }} }}\npipelines: [{pipeline}]"),
        );
        install(guest);
        assert!(shows_next(guest, days[1]));
        guest.write("holidays.txt", &format!("{}\n{}\n", days[0], days[1]));
        eventually("the timer follows the calendar", || shows_next(guest, days[2]));
        guest.write("days.kairos", &format!("{BUSINESS_DAYS} |> since({})", days[3]));
        eventually("the timer follows the program", || shows_next(guest, days[3]));
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_slot_missed_while_the_machine_was_off_runs_after_the_timer_is_generated_anew() {
    let before_boot = format!(
        r#"{GENERATED}
        date -u -d '2 seconds' +%FT%T > /root/slot
        echo "[$(cat /root/slot)] covering: .." > /root/once.kairos
        echo "pipelines: [{{ name: p, timezone: UTC, kairos_file: /root/once.kairos, jobs: [{{ type: command, command: 'echo \$CRESTIC_SLOT >> /root/log' }}] }}]" > a.yaml
        crestic cron -c a.yaml; sleep 4; test ! -e /root/log"#
    );
    in_guest(&before_boot, |root| {
        root.shell("ln -s /etc/crestic/conf.d/a.yaml crestic.yaml").succeeds();
        eventually("the missed slot has run", || root.outcomes("p") == ["succeeded"]);
        assert_eq!(root.lines("log"), [format!("{}Z", root.lines("slot")[0])]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_generated_timer_gets_its_commands_calendar_from_sync() {
    let days: Vec<_> = weekdays().take(2).collect();
    let before_boot = format!(
        "{GENERATED}
        echo '{BUSINESS_DAYS}' > /root/days.kairos
        echo 'timezone: UTC' > a.yaml
        echo 'calendars: {{ holidays: {{ command: cat /proc/self/cgroup >> /root/runs; echo {} }} }}' >> a.yaml
        echo 'pipelines: [{{ name: p, kairos_file: /root/days.kairos }}]' >> a.yaml",
        days[0]
    );
    in_guest(&before_boot, |root| {
        root.shell("ln -s /etc/crestic/conf.d/a.yaml crestic.yaml").succeeds();
        eventually("the timer is there", || shows_next(root, days[1]));
        let sync = format!("crestic-{}.service", root.hash_of("crestic.yaml"));
        let runs: Vec<String> = root.lines("runs").into_iter().filter(|line| line.starts_with("0::")).collect();
        assert!(runs.len() == 1 && runs[0].ends_with(&sync), "{runs:?}");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_calendar_script_that_others_can_change_is_not_run() {
    in_guest("", |root| {
        root.write("days.kairos", BUSINESS_DAYS);
        root.write("fetch.sh", "touch /root/ran; echo 2027-01-01");
        root.write(
            "crestic.yaml",
            "calendars: { holidays: { command: sh ./fetch.sh } }\npipelines: [{ name: p, kairos_file: days.kairos }]",
        );
        root.shell("chmod o+w fetch.sh").succeeds();
        root.crestic(&["install-units"]).fails().says("chmod go-w");
        root.crestic(&["exec-pipeline", "p", "--if-due", "--service", "system"]).fails().says("chmod go-w");
        assert!(!root.home.join("ran").exists());
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn provisional_slots_show_in_record_log_and_ping() {
    in_guest("", |root| {
        let (server, slot) = (Server::ok(), seconds_ahead(8));
        let (last_day, time) = ((slot - TimeDelta::days(3)).date_naive(), slot.format("%T"));
        root.write("s.kairos", &format!("closed = [] covering: 2020..{last_day}\n(everyDay \\ closed) |> at(T{time})"));
        let pipeline = |name| {
            format!(
                "- {{ name: {name}, uncovered: {name}, kairos_file: s.kairos, healthcheck_url: '{}/{name}', {LOG_SLOT} }}\n",
                server.url
            )
        };
        root.write(
            "crestic.yaml",
            &format!("timezone: UTC\npipelines:\n{}", ["run", "skip", "fail"].map(pipeline).concat()),
        );
        root.crestic(&["install-units"]).succeeds().says("has run out");
        for (name, outcome) in [("run", "succeeded"), ("skip", "skipped"), ("fail", "failed")] {
            eventually(&format!("`{name}` has its outcome"), || root.outcomes(name) == [outcome]);
            assert!(root.history(name)[0]["reason"].as_str().unwrap().contains("provisional"));
            eventually("the log says so", || root.journal(&root.unit(name, "service")).contains("provisional"));
        }
        for path in ["/run", "/fail/fail"] {
            eventually("the ping says so", || {
                server.requests().iter().any(|ping| ping.path == path && ping.body.contains("provisional"))
            });
        }
        root.wait_for_state(&root.unit("fail", "service"), "failed");
        assert_eq!(root.lines("log"), [slot_text(slot)]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn once_takes_a_file_and_goes_past_its_coverage() {
    in_guest("", |root| {
        let time = seconds_ahead(5).format("%T");
        root.write("s.kairos", &format!("premise {{ tz: \"UTC\" }}\n(everyDay \\ [2020-01-01]) |> at(T{time})"));
        root.crestic(&["once", "s.kairos", "--", "sh", "-c", "echo fired > log"]).succeeds().says("provisional");
        eventually("it has fired", || root.lines("log") == ["fired"]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_timer_that_is_never_refreshed_still_wakes_at_each_slot() {
    let example = format!("{}/examples/payday.kairos", env!("CARGO_MANIFEST_DIR"));
    let sandbox = Sandbox::with_pipeline(&format!("kairos_file: '{example}', {LOG_SLOT}"));
    sandbox.run(&["install-units", "--user", "--unit-dir", "units"]).succeeds();
    let hash = crestic::config::ConfigId::of(&sandbox.path("crestic.yaml")).short_hash().to_owned();
    let timer = sandbox.read(&format!("units/crestic-p-{hash}.timer"));
    let lines: Vec<&str> = timer.lines().filter_map(|line| line.strip_prefix("OnCalendar=")).collect();
    let slots = sandbox.run(&["next", "p", "-n", "400", "--horizon", "40", "--json"]).succeeds().json();
    for slot in slots["results"][0]["points"].as_array().unwrap().iter().step_by(7) {
        let slot = DateTime::from_timestamp_millis(slot.as_i64().unwrap()).unwrap();
        let mut analyze = Command::new("systemd-analyze");
        analyze.env("TZ", "UTC").args(["calendar", &format!("--base-time=@{}", slot.timestamp() - 1)]).args(&lines);
        Ran::from(analyze.output().unwrap()).succeeds().prints(&slot.format("Next elapse: %a %F %T UTC").to_string());
    }
}
