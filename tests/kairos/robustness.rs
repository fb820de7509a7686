//! Seeded random programs: windows can be split anywhere, and nothing panics, overflows or runs for ever.

use chrono::TimeDelta;
use crestic::kairos::{Error, ErrorKind, Mode, Program};
use crestic::time::Instant;
use fastrand::Rng;

use crate::{OFFICE, at, compile, evaluate, on_main_stack};

const BINDINGS: &str = "marks = [2027-02-10, 2027-03-01, 2027-03-31, 2027-09-09] covering: 2027-01-15..2027-11-30
terms = everyDay |> segmentBy(marks, edges: drop, empties: keep, labels: cycle [A, B] anchor: 2027-03-01)
runs = day span (n => n mod 3 == 0 ? 20 : 2)
";

const SOURCES: [&str; 6] = ["everyDay", "bizDay", "monthEnd", "weekStart", "marks", "terms(A)"];
const WINDOWS: [&str; 6] = ["week", "month", "quarter", "Fiscal.year", "terms", "runs"];
const AXES: [&str; 3] = ["bizDay", "weekStart", "marks"];

fn days(random: &mut Rng, depth: u32) -> String {
    let mut pick = |choices: &[&'static str]| random.choice(choices).copied().unwrap();
    let (source, window, axis) = (pick(&SOURCES), pick(&WINDOWS), pick(&AXES));
    let (convention, operator) = (pick(&["Following", "Preceding"]), pick(&["|", "&", "\\"]));
    if depth == 0 {
        return source.to_owned();
    }
    let (count, by, date) = (random.u8(1..6), random.i8(-9..9), format!("2027-{:02}-11", random.u8(1..13)));
    let stage = match random.u8(0..15) {
        0 => format!("within({window}) |> nth({count})"),
        1 => format!("within({window}) |> last"),
        2 => format!("roll({convention}, on: {axis})"),
        3 => format!("roll({convention}, on: {axis}) |> shift({by}, unit: {axis})"),
        4 => format!("roll(Modified({convention}, month), on: bizDay)"),
        5 => format!("shift({by}, unit: {}) |> snapTo(day)", ["day", "month", "quarter", "runs"][random.usize(..4)]),
        6 => format!("snapTo({window})"),
        7 => format!("stride({count}, from: {date})"),
        8 => format!("filter(d => ordinalIn(day, {window}, d) mod {count} == 0)"),
        9 => format!("filter(d => not coincides({axis}, {window}, d) or epochOrdinal(week, d) mod 2 == 0)"),
        10 => format!("since({date})"),
        11 => "rebase(to: \"Asia/Tokyo\") |> rebase(to: \"America/New_York\")".to_owned(),
        12 => return format!("(({} | marks) |> take({count}, from: {date}))", days(random, depth - 1)),
        13 => return format!("(({} | marks) |> takeLast({count}, until: {date}))", days(random, depth - 1)),
        _ => return format!("({} {operator} {})", days(random, depth - 1), days(random, depth - 1)),
    };
    format!("({} |> {stage})", days(random, depth - 1))
}

fn program(random: &mut Rng) -> String {
    let depth = random.u32(1..4);
    let body = days(random, depth);
    let ending = ["", "", " |> at(T02:30)", " |> shift(30, unit: hour)", " | bizClose"][random.usize(..5)];
    format!("{OFFICE}{BINDINGS}({body} | marks){ending}")
}

fn points(program: &Program, from: Instant, to: Instant, mode: Mode) -> Result<Vec<Instant>, Error> {
    program.expression(0).points(from, to, mode).collect()
}

#[test]
fn splitting_a_window_anywhere_gives_the_same_points() {
    let mut random = Rng::with_seed(4);
    let (from, to) = (at("2026-11-01"), at("2028-03-01"));
    for round in 0..250 {
        let (source, mode) = (program(&mut random), if round % 3 == 0 { Mode::Provisional } else { Mode::Strict });
        let shown = &source[OFFICE.len() + BINDINGS.len()..];
        // Each part gets a program of its own, so that none profits from what another worked out.
        let part = |from, to| {
            points(&compile(&source).unwrap(), from, to, mode).unwrap_or_else(|error| panic!("{shown}: {error}"))
        };
        let whole = part(from, to);
        assert!(whole.is_sorted_by(|one, next| one < next), "{shown}");
        let anywhere = from + TimeDelta::milliseconds(random.i64(0..(to - from).num_milliseconds()));
        let at_a_point = random.choice(&whole).map_or(from, |&point| point + TimeDelta::milliseconds(random.i64(0..2)));
        let (early, late) = (anywhere.min(at_a_point), anywhere.max(at_a_point));
        assert_eq!(
            [part(from, early), part(early, late), part(late, to)].concat(),
            whole,
            "{shown} cut at {early} and {late}"
        );
    }
}

#[test]
fn mutated_programs_give_points_or_a_located_error() {
    const SPLICED: [&str; 24] = [
        "(",
        ")",
        "[",
        "]",
        "|>",
        "..",
        ",",
        "=>",
        "=",
        "\n",
        "\"",
        "é",
        "-1",
        "0",
        "0.5",
        "999999999",
        "9999-12-31",
        "0000-01-01",
        "T23:59",
        "2900000d",
        "year",
        "first",
        "terms",
        "@Office",
    ];
    on_main_stack(|| {
        let (mut random, mut evaluated) = (Rng::with_seed(9), 0);
        for _ in 0..1500 {
            let original = program(&mut random);
            let mut words: Vec<&str> = original
                .split_inclusive([' ', '(', ')', ',', '\n'])
                .flat_map(|word| <[&str; 2]>::from(word.split_at(word.len() - 1)))
                .collect();
            let (place, other) = (random.usize(words.len() / 3..words.len()), words[random.usize(..words.len())]);
            match random.u8(0..4) {
                0 => drop(words.remove(place)),
                1 => words[place] = other,
                2 => words.insert(place, SPLICED[random.usize(..SPLICED.len())]),
                _ => words[place] = SPLICED[random.usize(..SPLICED.len())],
            }
            let source = words.concat();
            let outcome = compile(&source).and_then(|program| {
                program.expression(0).uncovered()?;
                points(&program, at("2027-02-01"), at("2027-04-01"), Mode::Strict)
            });
            match outcome {
                Ok(_) => evaluated += 1,
                Err(error) => {
                    assert!(source.get(error.span()).is_some() && !error.help().is_empty(), "{source}: {error:?}")
                }
            }
        }
        assert!(evaluated > 50, "only {evaluated} reached the evaluator");
    });
}

#[test]
fn the_ends_of_time_overflow_nothing() {
    for (body, range, expected) in [
        ("monthEnd |> shift(999999999999, unit: month)", "2027-01-01..2027-03-01", ""),
        ("monthEnd |> shift(-999999999999, unit: hour)", "2027-01-01..2027-03-01", ""),
        ("chronos grid 2900000d anchor: 2027-01-02 |> shift(999999999, unit: year)", "2027-01-01..2027-03-01", ""),
        ("day span (_ => 999999999999) phase: 20820 |> first", "2027-01-01..2027-03-01", "2027-01-02"),
        ("[0000-01-01, 9999-12-30] |> snapTo(week)", "9999-01-01..9999-12-31", "9999-12-27"),
        (
            "everyInstant |> strideBy(0.001s, from: 2027-01-01) |> within(year) |> last",
            "2027-01-01..2028-01-01",
            "2027-12-31T23:59:59.999",
        ),
    ] {
        assert_eq!(evaluate(body, range, Mode::Strict).unwrap(), expected, "{body}");
    }
}

#[test]
fn runaway_programs_meet_a_stated_limit() {
    on_main_stack(|| {
        let chain = |first: &str, link: &dyn Fn(usize) -> String, count, last: &str| {
            format!("{first}\n{}\n{last}", (1..=count).map(link).collect::<Vec<_>>().join("\n"))
        };
        for (body, message) in [
            (format!("{}everyDay{}", "(".repeat(5000), ")".repeat(5000)), "nested more than"),
            (format!("everyDay |> filter(d => {}1 == 1)", "not ".repeat(5000)), "nested more than"),
            (format!("everyDay |> filter(d => 1{} == 1)", " + 1".repeat(5000)), "nested more than"),
            (format!("everyDay{}", " |> filter(d => dayNo(d) > 0)".repeat(1000)), "nested more than"),
            (chain("a0 = everyDay", &|n| format!("a{n} = a{}", n - 1), 5000, "a5000"), "nested more than"),
            (chain("f0(s) = s", &|n| format!("f{n}(s) = f{0}(f{0}(s))", n - 1), 60, "f60(everyDay)"), "too large"),
            ("[0001-01-01..9999-01-01]".to_owned(), "more than 1000000 points"),
            (
                "everyInstant |> strideBy(0.001s, from: 2027-01-01) |> filter(t => monthNo(t) == 13)".to_owned(),
                "million steps",
            ),
        ] {
            let error = evaluate(&body, "2027-01-01..2028-01-01", Mode::Strict).unwrap_err();
            assert!(error.kind() == ErrorKind::Limit && error.message().contains(message), "{body:.60}: {error}");
        }
        for body in ["f(s) = f(s)\nf(everyDay)", "w(f) = f(f)\nw(w)", "premise { tz: \"UTC\"; wkst: wkst }\nweek"] {
            let error = evaluate(body, "2027-01-01..2028-01-01", Mode::Strict).unwrap_err();
            assert!(error.message().contains("in terms of itself"), "{body}: {error}");
        }
    });
}
