//! The example programs, and those in the documentation.

use crate::support::Sandbox;

fn listed(example: &str, zone: &str, from: &str, to: &str) -> String {
    let file = format!("{}/examples/{example}.kairos", env!("CARGO_MANIFEST_DIR"));
    let ran = Sandbox::empty().run(&["list", &file, "--tz", zone, "--from", from, "--to", to]).succeeds();
    ran.stdout.lines().collect::<Vec<_>>().join(" ")
}

#[test]
fn federal_holidays_are_the_observed_ones() {
    // 2021 has Juneteenth and Christmas on a Saturday, 4 July on a Sunday, and the New Year's Day of 2022.
    assert_eq!(
        listed("us-federal-holidays", crate::ZONE, "2021-01-01", "2022-01-02"),
        "2021-01-01 2021-01-18 2021-02-15 2021-05-31 2021-06-18 2021-07-05 2021-09-06 2021-10-11 2021-11-11 2021-11-25 \
         2021-12-24 2021-12-31"
    );
    // The calendar repeats every 400 years.
    assert_eq!(
        listed("us-federal-holidays", crate::ZONE, "2421-11-20", "2422-01-02"),
        "2421-11-25 2421-12-24 2421-12-31"
    );
}

#[test]
fn payday_steps_back_over_weekends_and_holidays() {
    assert_eq!(
        listed("payday", crate::ZONE, "2027-09-01", "2028-01-01"),
        "2027-09-24T09:00 2027-10-25T09:00 2027-11-24T09:00 2027-12-23T09:00"
    );
}

#[test]
fn month_end_close_counts_business_days() {
    assert_eq!(listed("month-end-close", crate::ZONE, "2027-11-01", "2028-01-01"), "2027-11-24T18:00 2027-12-27T18:00");
}

#[test]
fn patch_tuesday_plus_two_may_be_the_third_thursday() {
    assert_eq!(
        listed("patch-tuesday", "America/Los_Angeles", "2025-09-01", "2025-11-01"),
        "2025-09-11T22:00 2025-10-16T22:00"
    );
}

#[test]
fn fiscal_quarters_follow_their_year() {
    assert_eq!(
        listed("fiscal-quarter", "Europe/London", "2027-01-01", "2028-01-01"),
        "2027-01-29T17:00 2027-04-30T17:00 2027-07-30T17:00 2027-10-29T17:00"
    );
}

/// A `kairos` block is saved as `example.kairos`. A `console` block is a command and what it prints.
#[test]
fn the_documentation_shows_what_happens() {
    let (sandbox, mut commands) = (Sandbox::empty(), 0);
    for page in [include_str!("../../docs/kairos-tutorial.md"), include_str!("../../docs/kairos-reference.md")] {
        for (language, block) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
            if language == "kairos" {
                sandbox.write("example.kairos", block);
                sandbox.run(&["list", "example.kairos", "--from", "2027-01-01"]).succeeds();
            } else if language == "console" {
                let (command, printed) = block.split_once('\n').unwrap();
                let ran = sandbox.run(&command.split(' ').skip(2).collect::<Vec<_>>());
                assert_eq!(ran.stdout + &ran.stderr, printed, "{command}");
                commands += 1;
            }
        }
    }
    assert!(commands >= 4);
}
