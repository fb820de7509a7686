//! A clock that is set back or far ahead, as libfaketime shows it to crestic alone.

use std::process::Command;

use crate::support::{BINARY, Ran, Sandbox};

/// Calls `cron` at each of these times, and returns the slots that ran.
fn slots_run(policy: &str, times: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::with_pipeline(&format!(
        "cron: '0 2 * * *', {policy}, jobs: [{{ type: command, command: 'echo $CRESTIC_SLOT >> log' }}]"
    ));
    for time in times {
        let mut command = Command::new("faketime");
        command
            .args(["--exclude-monotonic", time, BINARY, "cron"])
            .current_dir(sandbox.root())
            .env("HOME", sandbox.root())
            .env("TZ", "UTC");
        Ran::from(command.output().unwrap()).succeeds();
    }
    sandbox.lines("log").iter().map(|slot| slot[..10].to_owned()).collect()
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_set_back_repeats_no_slot() {
    for policy in ["catch_up: once", "catch_up: all"] {
        for set_back in ["2030-05-03 01:00", "2030-05-01 01:00"] {
            let times = [
                "2030-05-02 02:01",
                "2030-05-03 02:01",
                set_back,
                "2030-05-02 02:02",
                "2030-05-03 02:02",
                "2030-05-04 02:01",
            ];
            assert_eq!(slots_run(policy, &times), ["2030-05-02", "2030-05-03", "2030-05-04"], "{policy}, {set_back}");
        }
    }
}

#[test]
#[ignore = "needs faketime"]
fn a_boot_in_1970_does_not_make_sixty_years_owed() {
    let times = ["2030-05-02 02:01", "1970-01-01 00:10", "2030-05-02 03:00", "2030-05-03 02:01"];
    assert_eq!(slots_run("catch_up: all", &times), ["2030-05-02", "2030-05-03"]);
}

#[test]
#[ignore = "needs faketime"]
fn after_a_clock_far_ahead_the_real_slots_still_run() {
    let times = [
        "2030-05-02 02:01",
        "2098-01-01 12:00",
        "2030-05-02 12:00",
        "2030-05-03 02:01",
        "2030-05-03 02:02",
        "2030-05-04 09:00",
    ];
    assert_eq!(slots_run("catch_up: once", &times), ["2030-05-02", "2098-01-01", "2030-05-03", "2030-05-04"]);
}
