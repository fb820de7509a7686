//! Faults point at their place and say how to mend it.

use crestic::kairos::Mode;

use crate::{OFFICE, compile, evaluate, on_main_stack};

#[test]
fn each_fault_names_its_place_and_a_fix() {
    on_main_stack(|| {
        for (body, place, message, help) in [
            ("everyDay |> withn(month)", "withn", "unknown name", "did you mean `within`?"),
            ("everyDay |> filter(d => weekday(d) == Monday)", "Monday", "unknown name", "did you mean `Mon`?"),
            ("holidays", "holidays", "unknown name", "write `Office.holidays`"),
            ("monthEnd |> roll(Preceding, onn: bizDay)", "onn", "takes no `onn:`", "did you mean `on:`?"),
            ("monthEnd |> roll(Preceeding, on: bizDay)", "Preceeding", "does not fit", "did you mean `Preceding`?"),
            ("everyDay |> nth(2)", "nth(2)", "needs a window", "within(month) |> nth(2)"),
            ("month |> nth(0)", "0", "1 or more", "starts at 1"),
            ("[2027-02-29]", "2027-02-29", "no such date", "year-month-day"),
            ("[2027-03-14T02:30]", "2027-03-14T02:30", "does not exist in America/New_York", "`at`"),
            ("[2027-03-01, 2027-02-01]", "2027-02-01", "does not come after", "ascending"),
            ("everyDay |> at(T9:00)", "T9:00", "not a time of day", "Thh:mm"),
            ("everyDay |> at(09:00)", "09:00", "needs a `T`", "T09:00"),
            ("everyDay |> filter(d => dayNo(d) = 1)", "=", "found `=`", "`==`"),
            ("everyDay |> filter(d => dayNo(d) == Mon)", "dayNo(d) == Mon", "cannot compare", "number"),
            ("bizDay | monthEnd & everyDay", "&", "mixed", "parentheses"),
            (
                "everyDay |> at(T09:00) |> filter(on: bizDay)",
                "filter(on: bizDay)",
                "cannot be matched",
                "add the time last",
            ),
            ("everyInstant |> strideBy(1d12h, from: 2027-01-01)", "1d12h", "mixes days", "36h"),
            ("premise { tz: \"Europe/Berln\" }\neveryDay", "\"Europe/Berln\"", "unknown time zone", "`Europe/Berlin`"),
            ("premise { tz: \"UTC\" }\nweek", "week", "no `wkst:`", "wkst: Mon"),
            ("premise { wkst: Mon }\nmonthEnd", "monthEnd", "needs a time zone", "tz:"),
            ("a = b\nb = a\na", "a", "a -> b -> a", "no recursion"),
            ("monthEnd |> shift(1, unit: bizDay)", "shift(1, unit: bizDay)", "2027-01-31 is not on the axis", "roll"),
            ("everyDay |> filter(d => 1 / (dayNo(d) - 9) > 0)", "1 / (dayNo(d) - 9)", "division by zero", "guard"),
        ] {
            let error = evaluate(body, "2027-01-25..2027-02-20", Mode::Strict).expect_err(body);
            assert_eq!(&format!("{OFFICE}{body}")[error.span()], place, "{error}");
            assert!(error.message().contains(message) && error.help().contains(help), "{body}: {error}");
        }
    });
}

#[test]
fn a_legal_surprise_is_a_warning() {
    let program = compile(&format!("{OFFICE}monthEnd |> shift(1, unit: week)")).unwrap();
    assert!(program.warnings()[0].help().contains("shift(7, unit: day)"));
}

#[test]
fn comments_and_layout_are_no_part_of_the_canonical_text() {
    let canonical = |source: &str| crestic::kairos::canonical(source).unwrap();
    let plain = canonical(&format!("{OFFICE}monthEnd |> at(T09:00)"));
    assert_eq!(plain, canonical(&format!("\u{feff}# pay\r\n\r\n{OFFICE}monthEnd # last day\n  |>at( T09:00 )\n\n")));
    assert_ne!(plain, canonical(&format!("{OFFICE}monthEnd |> at(T09:01)")));
    assert_eq!(plain, canonical(&plain));
    compile(&plain).unwrap();
}
