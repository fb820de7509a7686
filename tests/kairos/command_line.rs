//! `next` and `list` of a .kairos file, which need no config.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::{Ran, Sandbox};
use crate::{OFFICE, ZONE};

fn sandbox(body: &str) -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.write("s.kairos", format!("{OFFICE}{body}\n"));
    sandbox
}

fn run(body: &str, words: &str) -> Ran {
    sandbox(body).run(&words.split(' ').chain(["s.kairos", "--tz", ZONE]).collect::<Vec<_>>())
}

#[test]
fn text_has_points_then_annotations_then_coverage() {
    let ran = run("bizDay |> at(T09:00)", "list --from 2027-12-31 --to 2028-01-05").succeeds();
    let lines: Vec<&str> = ran.stdout.lines().collect();
    assert_eq!(
        lines[..2],
        [
            "2027-12-31T09:00",
            "# out of coverage 2028-01-01..2028-01-05 (Office.holidays covering 2027-01-01..2027-12-31)"
        ]
    );
    assert!(lines[2].starts_with("# points such as 2028-01-03T09:00 are left out"), "{lines:?}");
    assert_eq!(lines[3..], ["# coverage: Office.holidays covering 2027-01-01..2027-12-31; runway -4 days"]);
    let several = run("monthEnd\nyearStart", "list --from 2027-02-01 --to 2027-03-01").succeeds();
    assert_eq!(several.stdout, "# monthEnd\n2027-02-28\n# yearStart\n# nothing in 2027-02-01..2027-03-01\n");
}

#[test]
fn json_has_the_fields_that_scripts_read() {
    let mut report = run("bizDay", "next -n 2 --from 2027-12-31 --json").succeeds().json();
    let uid = report["results"][0]["uid"].take();
    assert!(uid.as_str().is_some_and(|uid| uid.len() == 42 && uid.ends_with("-series@kairos-lang.org")), "{uid}");
    let (source, covering) = ("Office.holidays", "2027-01-01..2027-12-31");
    let expected = json!({
        "command": "next", "version": env!("CARGO_PKG_VERSION"), "tz": ZONE, "from": "2027-12-31", "to": "2028-01-04",
        "requested": 2, "found": 2, "horizonYears": 10, "warnings": [],
        "results": [{
            "source": "bizDay", "line": 9, "uid": null,
            "dates": ["2027-12-31", "2028-01-03"], "points": [1_830_229_200_000_i64, 1_830_488_400_000_i64],
            "annotations": [{
                "kind": "out-of-coverage", "from": "2028-01-01", "to": "2028-01-04",
                "fromMs": 1_830_315_600_000_i64, "toMs": 1_830_574_800_000_i64, "source": source, "covering": covering,
            }],
            "grain": { "kind": "civil", "step": 1, "phase": 0, "off": 0, "tz": ZONE },
        }],
        "coverage": [{
            "source": source, "covering": covering, "concluded": false, "runwayDays": -3,
            "startMs": 1_798_779_600_000_i64, "endMs": 1_830_315_600_000_i64, "start": "2027-01-01", "end": "2028-01-01",
        }],
    });
    assert_eq!(report, expected);
}

#[test]
fn next_exits_2_with_too_few_and_still_prints_them() {
    run("bizDay |> at(T09:00)", "next -n 3 --from 2027-12-31")
        .exits(2)
        .prints("2027-12-31T09:00\n#")
        .says("found 1 of 3 within 10 years");
    run("everyDay |> filter(d => dayNo(d) == 32)", "next").exits(2).says("found 0 of 1");
    run("monthEnd\nmonthStart", "next").fails().says("exactly one body expression");
    assert_eq!(run("everyDay |> at(T09:00)", "next --from 2027-01-04T09:00").stdout, "2027-01-05T09:00\n");
}

#[test]
fn failures_have_a_kind_in_json_and_a_place_in_text() {
    let external = "premise HR { tz: \"UTC\"; source: \"HR\"; leave = external(kind: dates) }\nHR.leave";
    for (body, words, kind) in [
        ("monthEnd |> nth(", "list --json", "static"),
        (external, "list --json", "supply"),
        ("monthEnd", "list --json --supply missing.json", "supply"),
        ("monthEnd", "list --json --from 2027-02-01 --to 2027-01-01", "usage"),
    ] {
        assert_eq!(run(body, words).fails().json()["error"]["kind"], kind, "{words}");
    }
    run("monthEnd |> shfit(1)", "list").fails().says("s.kairos:9:13").says("^^^^^").says("did you mean `shift`?");
    Sandbox::empty().run(&["next", "gone.kairos"]).fails().says("cannot read gone.kairos");
    let supplied = sandbox(external);
    supplied.write("data.json", r#"{"leave": {"dates": ["2027-08-02"], "covering": "2027..2027", "asof": "May"}}"#);
    supplied
        .run(&["next", "s.kairos", "--supply", "data.json", "--from", "2027-01-01"])
        .succeeds()
        .prints("2027-08-02\n");
}

#[test]
fn on_calendar_lines_go_on_past_the_coverage() {
    let ran =
        run("bizDay |> at(T09:00)", "next -n 2 --from 2027-12-31 --format on-calendar").succeeds().says("provisional");
    assert_eq!(ran.stdout, "2027-12-31 14:00:00 UTC\n2028-01-03 14:00:00 UTC\n");
}

#[test]
fn a_listing_streams_and_survives_a_closed_pipe() {
    let sandbox = sandbox("everyInstant |> strideBy(0.001s, from: 2027-01-01)");
    let words = ["list", "s.kairos", "--from", "2027-02-01", "--to", "2127-01-01"];
    let mut child = sandbox.command(&words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let second = BufReader::new(child.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    assert_eq!(second, "2027-02-01T00:00:00.001");
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).succeeds().stderr, "");
    Ran::from(sandbox.command(&words).stdout(Stdio::null()).output().unwrap())
        .fails()
        .says("more than 100 million slots");
}

#[test]
fn ics_is_stable_and_no_name_breaks_out_of_it() {
    let name = format!(r#"a;b,\r\nEND:VEVENT {}"#, "é".repeat(60));
    let sandbox = Sandbox::new(&format!("pipelines: [{{ name: \"{name}\", cron: '0 2 * * *' }}]"));
    let ics = |from| sandbox.run(&["list", "--ics", "--from", from, "--to", "2027-01-03"]).succeeds().stdout;
    let (both, later) = (ics("2027-01-01"), ics("2027-01-02"));
    assert!(both.split_terminator("\r\n").all(|line| line.len() <= 75 && !line.contains(['\r', '\n'])), "{both}");
    assert_eq!(both.lines().filter(|line| line.starts_with("END:VEVENT")).count(), 2);
    assert!(
        both.replace("\r\n ", "").contains(&format!("SUMMARY:a\\;b\\, \\nEND:VEVENT {}\r\n", "é".repeat(60))),
        "{both}"
    );
    assert!(
        later.contains("DTSTART:20270102T020000Z\r\n")
            && both.contains(later.lines().find(|line| line.starts_with("UID:")).unwrap())
    );

    run("monthEnd", "next --ics --from 2027-01-01")
        .succeeds()
        .prints("DTSTART;VALUE=DATE:20270131\r\nDTEND;VALUE=DATE:20270201\r\n");
    assert_eq!(run("monthEnd", "list --ics --from 2027-01-01 --to 2027-01-02").exits(2).stdout, "");
}
