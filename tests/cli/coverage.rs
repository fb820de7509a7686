//! What the looking commands say of Kairos schedules and of calendars that run out.

use chrono::{DateTime, TimeDelta, Utc};

use crate::support::{Sandbox, hours_ago};

/// Daily at the time of day of `slot`, by a table that covers `days` more days.
fn program(slot: DateTime<Utc>, days: i64) -> String {
    let last = (Utc::now() + TimeDelta::days(days)).date_naive();
    format!("closed = [] covering: 2020..{last}\n(everyDay \\ closed) |> at(T{})\n", slot.format("%T"))
}

fn with_program(text: &str) -> Sandbox {
    let sandbox = Sandbox::with_pipeline("kairos_file: s.kairos, jobs: [{ type: command, command: 'true' }]");
    sandbox.write("s.kairos", text);
    sandbox
}

#[test]
fn a_calendar_that_runs_out_is_first_a_notice_and_then_unhealthy() {
    let warning = ["calendar running out: `closed`"];
    for (days, healthy, problems) in
        [(400, true, &[][..]), (45, true, &warning), (10, false, &warning), (-5, false, &warning)]
    {
        let sandbox = with_program(&program(hours_ago(2), days));
        sandbox.run(&["cron"]).succeeds();
        sandbox.has_status(healthy, problems);
    }
}

#[test]
fn uncovered_days_are_marked_with_a_slot_or_without() {
    let sandbox = with_program(
        "closed = [2090-01-03] covering: 2020..2090-01-10\n(everyDay \\ closed) |> filter(d => weekday(d) == Tue)\n",
    );
    let shown = sandbox.run(&["calendar", "p", "--from", "2090-01", "--months", "1"]).succeeds();
    shown.prints("  2   3   4   5   6   7   8\n  9  10* 11~ 12~ 13~ 14~ 15~\n 16~ 17? 18~").prints("~ uncovered day");
}

#[test]
fn a_stretch_is_listed_by_slot_until_its_program_changes_and_then_by_its_ends() {
    let sandbox = with_program(&program(hours_ago(2), 400));
    sandbox.set_last_run(&["p"], hours_ago(90));
    sandbox.run(&["cron"]).succeeds();
    let listed = sandbox.missed(&[]);
    assert_eq!(listed.len(), 3);

    sandbox.write("s.kairos", program(hours_ago(5), 400));
    assert_eq!(sandbox.missed(&[]), listed[..1]);
    sandbox.run(&["exec-pipeline", "p", "--slot", &hours_ago(40).to_rfc3339()]).fails().says("not one of");
}

#[test]
fn looking_keeps_no_copy_of_a_calendar_that_a_command_prints() {
    let sandbox = Sandbox::new(
        "calendars: { days: { command: echo 2090-01-13 } }\npipelines: [{ name: p, kairos_file: s.kairos, jobs: [] }]",
    );
    sandbox.write("s.kairos", "premise HR { source: \"HR\"; days = external(kind: dates) }\nHR.days\n");
    sandbox.run(&["calendar", "--from", "2090-01"]).succeeds().prints("13*");
    assert_eq!(sandbox.status()["schedule"], "HR.days");
    for command in ["history", "missed", "logs"] {
        sandbox.run(&[command, "p"]).succeeds();
    }
    assert!(!sandbox.path(".crestic").exists());
}

#[test]
fn a_calendar_that_cannot_be_read_adds_no_missed_slots() {
    let sandbox = Sandbox::new("calendars: { days: { file: days } }\npipelines: [{ name: p, kairos_file: s.kairos }]");
    sandbox.write("s.kairos", "premise HR { source: \"HR\"; days = external(kind: dates) }\nHR.days\n");
    sandbox.write("days", format!("{}..{}", hours_ago(72).date_naive(), hours_ago(48).date_naive()));
    sandbox.set_last_run(&["p"], hours_ago(200));
    sandbox.run(&["cron"]).succeeds();
    let recorded = sandbox.missed(&[]);
    assert_eq!(recorded.len(), 1);

    sandbox.write("days", "03/04/2027");
    sandbox.run(&["missed"]).succeeds().says("its config is broken");
    assert_eq!(sandbox.missed(&[]), recorded);
}
