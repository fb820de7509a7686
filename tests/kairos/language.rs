//! What programs mean. The expected dates are worked out from a calendar.

use crestic::kairos::{Mode, Program, Supply};
use crestic::time::local_text;

use crate::{OFFICE, at, compile, evaluate, zone};

#[track_caller]
fn gives(body: &str, range: &str, expected: &str) {
    assert_eq!(evaluate(body, range, Mode::Strict).unwrap(), expected, "{body}");
}

fn uncovered(body: &str) -> String {
    let program = compile(&format!("{OFFICE}{body}")).unwrap();
    let annotations = program.expression(0).annotations(at("2027-06-01"), at("2028-06-01")).unwrap();
    let text = |at| local_text(at, zone());
    annotations.iter().map(|it| format!("{}..{} {}", text(it.from), text(it.to), it.coverage.source)).collect()
}

#[test]
fn modified_turns_round_at_the_edge_of_its_window() {
    // 29 and 30 May 2027 are a weekend and the 31st is a holiday. 1 May is a Saturday.
    let roll = |day, convention| format!("month |> nth({day}) |> roll({convention}, on: bizDay)");
    let spring = "2027-04-30..2027-06-02";
    gives(&roll(29, "Following"), spring, "2027-06-01");
    gives(&roll(29, "Modified"), spring, "2027-05-28");
    gives(&roll(15, "Modified"), spring, "2027-05-17");
    gives(&roll(29, "Modified(quarter)"), spring, "2027-06-01");
    gives(&roll(15, "Modified, of: week"), spring, "2027-05-14");
    gives(&roll(1, "Preceding"), spring, "2027-04-30 2027-06-01");
    gives(&roll(1, "Modified(Preceding, month)"), spring, "2027-05-03 2027-06-01");
    assert!(
        evaluate(&roll(15, "Modified(day)"), spring, Mode::Strict)
            .unwrap_err()
            .message()
            .contains("no point in the window")
    );
}

#[test]
fn wall_times_hold_across_clock_changes_and_elapsed_ones_drift() {
    gives("everyDay |> at(T02:30)", "2027-03-13..2027-03-16", "2027-03-13T02:30 2027-03-14T03:00 2027-03-15T02:30");
    gives("everyDay |> at(T01:30)", "2027-11-07..2027-11-08", "2027-11-07T01:30-04:00");
    gives(
        "everyInstant |> strideBy(24h, from: 2027-03-13T12:00)",
        "2027-03-13..2027-03-15",
        "2027-03-13T12:00 2027-03-14T13:00",
    );
}

#[test]
fn a_date_that_a_zone_skipped_is_no_day() {
    let samoa = |body| format!("premise {{ tz: \"Pacific/Apia\" }}\n{body}");
    let range = "2011-12-29T00:00Z..2012-01-01T00:00Z";
    gives(&samoa("everyDay |> at(T12:00)"), range, "2011-12-29T17:00 2011-12-30T17:00 2011-12-31T17:00");
    gives(&samoa("monthEnd |> filter(d => weekday(d) == Sat and dayNo(d) == 31)"), range, "2011-12-30T05:00");
}

#[test]
fn windows_of_every_kind_reach_far_from_1970() {
    gives("month(2) |> within(year) |> last", "2399-01-01..2401-01-01", "2399-02-28 2400-02-29");
    gives("month(2) |> within(year) |> last", "1900-01-01..1901-01-01", "1900-02-28");
    gives("Fiscal.quarter |> first", "9000-01-02..9000-08-01", "9000-04-01 9000-07-01");
    gives(
        "everyDay |> filter(d => ISOWeek.isoWeekNo(d) == 53 and ISOWeek.isoYearNo(d) != yearNo(d))",
        "2026-01-01..2028-01-01",
        "2027-01-01 2027-01-02 2027-01-03",
    );
    gives(
        "everyInstant |> strideBy(1s, from: 1970-01-01) |> stride(86400, from: 1970-01-01)",
        "2400-01-01..2400-01-02",
        "2400-01-01",
    );
}

#[test]
fn replacing_a_word_changes_the_words_built_on_it() {
    // With a leap day in 2100 as well, March starts a day late.
    let julian = "premise J = Gregorian with { isLeap = y => y mod 4 == 0 }\nJ.monthStart";
    gives(julian, "2100-02-01..2100-04-01", "2100-02-01 2100-03-02");
    let own_epoch =
        "premise P { epoch: 2027-01-05; day = chronos grid 1d; run = day span (n => n + 1) }\nP.run |> first";
    gives(own_epoch, "2027-01-05..2027-01-12", "2027-01-05 2027-01-06 2027-01-08 2027-01-11");
}

#[test]
fn sugar_takes_values_streams_and_other_sugar() {
    let program = "twice(f) = s => f(f(s))\nlater(by: n) = s => s |> shift(n, unit: day)\nnthOf(n) = within(month) |> nth(n)\n\
                   everyDay |> nthOf(2) |> twice(twice(later(by: 3)))";
    gives(program, "2027-01-01..2027-02-01", "2027-01-14");
    let inner_uses_outer =
        "everyDay |> filter(d => coincides(everyDay |> filter(x => dayNo(x) == monthNo(d)), day, d))";
    gives(inner_uses_outer, "2027-01-01..2027-04-01", "2027-01-01 2027-02-02 2027-03-03");
}

#[test]
fn a_night_session_belongs_to_the_day_it_opens_on() {
    gives("bizClose", "2027-01-08..2027-01-13", "2027-01-08T03:00 2027-01-09T03:00 2027-01-12T03:00");
    gives(
        "everyDay |> at(T01:00) |> filter(t => isOpen(t))",
        "2027-01-09..2027-01-13",
        "2027-01-09T01:00 2027-01-12T01:00",
    );
}

#[test]
fn missing_data_drops_points_only_in_the_strict_meaning() {
    let (timed, range) = ("bizDay |> at(T09:00)", "2027-12-31..2028-01-04");
    gives("bizDay", range, "2027-12-31 2028-01-03");
    gives(timed, range, "2027-12-31T09:00");
    assert_eq!(evaluate(timed, range, Mode::Provisional).unwrap(), "2027-12-31T09:00 2028-01-03T09:00");
    assert_eq!(uncovered(timed), "2028-01-01..2028-06-01 Office.holidays");
}

#[test]
fn each_stage_carries_uncovered_time() {
    assert_eq!(uncovered("bizDay |> shift(-3, unit: bizDay)"), "2027-12-29..2028-06-01 Office.holidays");
    assert_eq!(uncovered("bizDay |> within(week) |> last"), "2027-12-27..2028-06-01 Office.holidays");
    assert_eq!(uncovered("bizDay |> take(3, from: 2027-07-01)"), "");
    assert_eq!(uncovered("everyDay |> filter(d => weekday(d) == Mon)"), "");
}

#[test]
fn only_externals_that_are_used_need_data() {
    let source = "premise P { tz: \"UTC\"; source: \"HR\"; a = external(kind: dates, labels: [x, y]); b = external(kind: dates) }\n@P\na";
    let json = r#"{"P.a": {"dates": ["2027-02-01"], "labels": ["y"], "covering": "2027..2027", "asof": "now"}}"#;
    let program = Program::compile(source, &mut Supply::from_json(json).unwrap(), None).unwrap();
    let points: Vec<_> =
        program.expression(0).points(at("2027-01-01"), at("2028-01-01"), Mode::Strict).map(Result::unwrap).collect();
    assert_eq!(points, [at("2027-02-01T00:00Z")]);
    assert_eq!(program.expression(0).labels(&points).unwrap(), ["y"]);
}

#[test]
fn threads_can_share_a_program() {
    let program = compile(&format!("{OFFICE}bizDay |> stride(3, from: 2027-01-04)")).unwrap();
    let count = || program.expression(0).points(at("2027-02-01"), at("2027-02-22"), Mode::Strict).count();
    let counts = std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(count)).map(|thread| thread.join().unwrap()));
    assert_eq!(counts, [5; 3]);
}
