//! `calendars:`, which feeds `external`.

use crate::support::{Ran, Sandbox, hours_ago};

/// `p` runs on the calendar's days, and `q` has nothing to do with it.
fn sandbox(calendar: &str) -> Sandbox {
    Sandbox::new(&format!(
        "calendars:\n  days: {{ {calendar} }}\npipelines:\n  - name: p\n    jobs: [{{ type: command, command: 'true' }}]\n    kairos: |\n      \
         premise HR {{ source: \"HR\"; days = external(kind: dates) }}\n      HR.days\n  - {{ name: q, cron: '0 2 * * *' }}\n"
    ))
}

fn list(sandbox: &Sandbox) -> Ran {
    sandbox.run(&["list", "p", "--json", "--from", "2027-01-01", "--to", "2029-01-01"])
}

/// The dates and then the coverage.
fn listed(sandbox: &Sandbox) -> String {
    let report = list(sandbox).succeeds().json();
    let words = report["results"][0]["dates"].as_array().unwrap().iter().chain([&report["coverage"][0]["covering"]]);
    words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn from_file(contents: &str) -> Sandbox {
    let sandbox = sandbox("file: data");
    sandbox.write("data", contents);
    sandbox
}

fn feed(events: &[&str]) -> String {
    let events: String = events.iter().map(|event| format!("BEGIN:VEVENT\n{event}\nEND:VEVENT\n")).collect();
    format!("BEGIN:VCALENDAR\nBEGIN:VTIMEZONE\nBEGIN:STANDARD\nDTSTART:19701025T030000\nEND:STANDARD\nEND:VTIMEZONE\n{events}END:VCALENDAR\n").replace('\n', "\r\n")
}

#[test]
fn an_ics_feed_gives_its_all_day_events() {
    let sandbox = from_file(&feed(&[
        "DTSTART;VALUE=DATE:2027\n 0101\nBEGIN:VALARM\nDURATION:P5D\nEND:VALARM",
        "DTSTART;VALUE=DATE:20270326\nDTEND;VALUE=DATE:20270328",
        "DTSTART;TZID=\"GMT+01:00\":20270501T000000\nDURATION:P1D",
        "DTSTART;VALUE=DATE:20270601\nSTATUS:CANCELLED",
        "DTSTART:20270602T100000Z\nDTEND:20270602T110000Z",
        "DTSTART;VALUE=DATE:20250704\nRRULE:FREQ=YEARLY\nEXDATE;VALUE=DATE:20270704",
        "UID:x\nDTSTART;VALUE=DATE:20251225\nRRULE:FREQ=YEARLY",
        "UID:x\nRECURRENCE-ID;VALUE=DATE:20271225\nDTSTART;VALUE=DATE:20271227",
    ]));
    // Yearly events go on, but the feed vouches only for the years in which it lists others.
    assert_eq!(
        listed(&sandbox),
        "2027-01-01 2027-03-26 2027-03-27 2027-05-01 2027-12-27 2028-07-04 2028-12-25 2025-01-01..2027-12-31"
    );
    sandbox.run(&["validate"]).succeeds().says("1 event with a time of day");
    let only_yearly = from_file(&feed(&["DTSTART;VALUE=DATE:20201225\nRRULE:FREQ=YEARLY"]));
    assert_eq!(listed(&only_yearly), "2027-12-25 2028-12-25 2020-01-01..2199-12-31");
}

#[test]
fn a_duration_of_whole_days_counts_however_it_is_written() {
    for duration in ["P2D", "+P2D", "P2DT0H0M0S", "P1DT24H", "PT2880M"] {
        for start in ["DTSTART;VALUE=DATE:20270301", "DTSTART:20270301T000000"] {
            let events = [&format!("{start}\nDURATION:{duration}"), "DTSTART:20270601T000000\nDURATION:PT1H"];
            let sandbox = from_file(&feed(&events));
            assert_eq!(listed(&sandbox), "2027-03-01 2027-03-02 2027-01-01..2027-12-31", "{duration}");
        }
    }
}

#[test]
fn lists_csv_and_json_give_the_same_days() {
    for contents in [
        "2028-12-25\n2027-01-13\n2027-01-13\n",
        "\u{feff}# closed\r\n2027-01-13 Founders' Day\r\n\r\n2028-12-25  # Christmas\r\n",
        "Holidays 2027\nName;Date;Entered\n\"Founders; \"\"old\"\"\nday\";13.01.2027;2026-01-01\nChristmas;25 Dec 2028;2026-01-01\n;;\n",
        "2027-01-13, 2028-12-25",
        "January 13, 2027\nDecember 25, 2028",
        r#"["2027-01-13", "2028-12-25"]"#,
        r#"{"HR.days": {"dates": ["2027-01-13", "2028-12-25"], "covering": "2027..2028", "asof": "x"}}"#,
        r#"{"dates": ["2027-01-13", "2028-12-25"]}"#,
    ] {
        assert_eq!(listed(&from_file(contents)), "2027-01-13 2028-12-25 2027-01-01..2028-12-31", "{contents}");
    }
    let bounded = sandbox("file: data, covering: 2027-01-01..2027-06-30");
    bounded.write("data", "2027-01-13..2027-01-14\n2028-12-25");
    assert_eq!(listed(&bounded), "2027-01-13 2027-01-14 2028-12-25 2027-01-01..2027-06-30");
}

#[test]
fn bad_data_is_refused_by_place_and_breaks_only_its_users() {
    let cut_short = feed(&["DTSTART;VALUE=DATE:20270101"]).replace("END:VCALENDAR", "");
    for (contents, message) in [
        ("date\n2027-01-13\n03/04/2027\n", "data:3:1: the date 03/04/2027 is ambiguous"),
        ("2027-01-13\n2027-O2-01\n", "data:2:1: this line has no date"),
        ("start,end\n2027-12-24,2027-12-26\n", "data:2:1: this line has several dates"),
        ("2027-01-13T23:00:00Z", "has a time of day"),
        ("", "it has no dates"),
        ("New Year 2027-01-01\n2027-12-25", "data:1:1: this line has a date in the middle"),
        ("// note\n[\"2027-01-01\", \"2027-12-25\"]", "data:1:1: expected value"),
        ("<html>Not found</html>", "web page"),
        (r#"{"other": {"dates": []}}"#, "no key `HR.days` or `days`"),
        (&cut_short, "cut short"),
        (&feed(&["DTSTART:20270101\nDURATION:P1M"]), "`P1M` is not a duration"),
        (&feed(&["DTSTART:20270101\nDURATION:P4000000000W"]), "limit of three years"),
        (&feed(&["DTSTART:20270101\nDURATION:P1000D\nRRULE:FREQ=DAILY"]), "too many days"),
        (&feed(&["DTSTART:20270101\nRRULE:FREQ=HOURLY"]), "cannot follow `FREQ=HOURLY`"),
    ] {
        let sandbox = from_file(contents);
        sandbox.run(&["validate"]).fails().says(message);
        sandbox.run(&["next", "q"]).succeeds();
    }
    let misspelt = sandbox("fiel: data");
    misspelt.run(&["next", "q"]).succeeds();
    misspelt.run(&["validate"]).fails().says("did you mean `file`?");
    misspelt.run(&["exec-pipeline", "p"]).fails().says("did you mean `file`?");
}

#[test]
fn the_last_good_copy_serves_when_a_command_fails() {
    let sandbox = sandbox("command: '. ./script', timeout: 1s");
    sandbox.write("script", "echo offline >&2; exit 3");
    list(&sandbox).fails().prints("offline, and there is no earlier copy");
    sandbox.write("script", "echo 2027-01-13");
    assert_eq!(listed(&sandbox), "2027-01-13 2027-01-01..2027-12-31");
    for (script, message) in [
        ("echo 2027-02-02; exit 3", "exit status: 3"),
        ("false | cat", "printed no dates"),
        ("echo 03/04/2027", "ambiguous"),
        (r#"echo '{"dates": ["2027-02-30"]}'"#, "no such date"),
        ("sleep 600", "did not finish within 1s"),
    ] {
        sandbox.write("script", script);
        list(&sandbox).succeeds().prints("2027-01-13").says(message).says("using the last good copy");
    }
    sandbox.write("script", "echo 2028-01-13");
    assert_eq!(listed(&sandbox), "2028-01-13 2028-01-01..2028-12-31");
}

#[test]
fn status_tells_of_a_command_that_keeps_failing() {
    let sandbox = sandbox("command: cat data");
    sandbox.write("data", "2070-01-13\n2020-01-13");
    sandbox.run(&["cron"]).succeeds();
    std::fs::remove_file(sandbox.path("data")).unwrap();
    list(&sandbox).succeeds();
    sandbox.has_status(true, &["calendar not refreshed: `days`, since"]);
    sandbox.run(&["status", "p"]).prints("No such file");

    let copies = std::fs::read_dir(sandbox.path(".crestic/calendars")).unwrap().map(|file| file.unwrap().path());
    let note = copies.into_iter().find(|path| path.extension().unwrap() == "tried").unwrap();
    let mut tried: serde_json::Value = serde_json::from_slice(&std::fs::read(&note).unwrap()).unwrap();
    tried["failure"]["since"] = serde_json::json!(hours_ago(8 * 24));
    std::fs::write(note, tried.to_string()).unwrap();
    list(&sandbox).succeeds();
    sandbox.has_status(false, &["calendar not refreshed"]);

    sandbox.write("data", "2070-01-13\n2020-01-13");
    list(&sandbox).succeeds();
    sandbox.has_status(true, &[]);
}

#[test]
fn status_tells_of_a_slot_that_fresh_data_moved_after_it_ran() {
    let days = |slot: &str| format!("2020-01-13\n{slot}\n2070-01-13");
    let sandbox = from_file(&days(&hours_ago(24).date_naive().to_string()));
    sandbox.set_last_run(&["p"], hours_ago(72));
    sandbox.run(&["cron"]).succeeds();
    sandbox.has_status(true, &[]);
    sandbox.write("data", days(&hours_ago(-48).date_naive().to_string()));
    sandbox.has_status(true, &["calendar changed: the slot"]);

    sandbox.write("crestic.yaml", sandbox.read("crestic.yaml").replace("HR.days\n", "HR.days |> at(T09:00)\n"));
    sandbox.has_status(true, &[]);
}

#[test]
fn wakes_run_a_command_at_most_once_an_hour_and_the_generator_never() {
    let sandbox = sandbox("command: 'echo ran >> runs; echo 2100-01-13'");
    let generate = || {
        let mut command = sandbox.command(&["generate", "--user", "out"]);
        Ran::from(command.env("CRESTIC_CONF_PATH", sandbox.root()).output().unwrap()).succeeds()
    };
    generate().says("has not run yet");
    assert!(!sandbox.path("runs").exists() && !sandbox.path(".crestic").exists());
    sandbox.run(&["cron", "--dry-run"]).succeeds();
    assert!(!sandbox.path(".crestic").exists());
    for words in [&["cron"][..], &["exec-pipeline", "p", "--if-due"], &["history"], &["cron"]] {
        sandbox.run(words).succeeds();
    }
    assert_eq!(generate().stderr, "");
    assert_eq!(sandbox.lines("runs").len(), 2);
    for file in std::fs::read_dir(sandbox.path(".crestic/calendars")).unwrap() {
        std::fs::File::open(file.unwrap().path()).unwrap().set_modified(hours_ago(2).into()).unwrap();
    }
    sandbox.run(&["cron"]).succeeds();
    assert_eq!(sandbox.lines("runs").len(), 3);
}

#[test]
fn fresh_data_is_no_change_of_schedule() {
    let sandbox = from_file("2020-01-13");
    sandbox.run(&["cron"]).succeeds();
    let mut state: serde_json::Value = serde_json::from_slice(&std::fs::read(sandbox.state_file()).unwrap()).unwrap();
    state["pipelines"]["p"]["last_run"] = serde_json::json!(hours_ago(72));
    std::fs::write(sandbox.state_file(), state.to_string()).unwrap();
    sandbox.write("data", hours_ago(24).date_naive().to_string());
    sandbox.run(&["cron"]).succeeds();
    assert_eq!(sandbox.outcomes("p"), ["succeeded"]);
}

#[test]
fn an_event_that_lasts_for_centuries_is_a_mistyped_year() {
    let event = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20271224\nDTEND:22071227\nRRULE:FREQ=YEARLY\nEND:VEVENT\nEND:VCALENDAR\n";
    for text in [event, "2027-12-24..2207-12-27"] {
        let fault = crestic::schedule::calendar_data::CalendarData::parse(text).unwrap_err();
        assert!(fault.message.contains("limit of three years"), "{fault}");
    }
}
