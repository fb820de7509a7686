//! `crestic calendar`

use crate::support::Sandbox;

#[test]
fn months_stand_side_by_side_with_each_slots_day_marked() {
    let arguments = ["calendar", "--cron", "0 0 13 * 5", "--from", "2026-01", "--to", "2026-03-01"];
    let expected = "\
0 0 13 * 5

        January 2026                   February 2026
 Mo  Tu  We  Th  Fr  Sa  Su      Mo  Tu  We  Th  Fr  Sa  Su
              1   2*  3   4                               1
  5   6   7   8   9* 10  11       2   3   4   5   6*  7   8
 12  13* 14  15  16* 17  18       9  10  11  12  13* 14  15
 19  20  21  22  23* 24  25      16  17  18  19  20* 21  22
 26  27  28  29  30* 31          23  24  25  26  27* 28

* slot
";
    assert_eq!(Sandbox::empty().run(&arguments).succeeds().stdout, expected);
}

#[test]
fn past_days_show_their_outcome_and_coming_ones_a_pause() {
    let (sandbox, slots) = Sandbox::after_outage(4, "jobs: [{ type: command, command: test -e mended }]");
    let shows = |marks: [char; 4]| {
        let shown = sandbox.run(&["calendar", "p"]).succeeds().fits_the_screen();
        let cell = |(slot, mark): (&String, char)| format!("{}{mark}", slot[8..10].trim_start_matches('0'));
        slots.iter().zip(marks).map(cell).fold(shown, |shown, cell| shown.prints(&cell))
    };
    shows(['m', 'm', 'm', '!']).prints("> today").prints("* slot");
    sandbox.run(&["cron"]).fails();
    sandbox.write("mended", "");
    sandbox.run(&["exec-pipeline", "p", "--slot", &slots[1]]).succeeds();
    sandbox.run(&["pause", "p"]).succeeds();
    assert!(!shows(['m', '+', 'm', 'F']).prints("p paused slot").stdout.contains("* slot"));
}

#[test]
fn a_single_month_is_this_one() {
    let sandbox = Sandbox::with_pipeline("cron: '@daily'");
    sandbox.run(&["calendar", "p", "--months", "1"]).succeeds().prints("> today");
}
