//! The configs and commands that README and the manual show.

use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::guest::in_guest;
use crate::support::{Ran, Sandbox};
use crate::{project, read};

/// What the pages' commands refer to.
const CONFIG: &str = "pipelines:
- &nightly { name: nightly, cron: '0 2 * * *', jobs: [{ type: command, command: 'true' }] }
- { <<: *nightly, name: payroll }";

const HOLIDAYS: &str =
    "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART;VALUE=DATE:20261225\nRRULE:FREQ=YEARLY\nEND:VEVENT\nEND:VCALENDAR\n";

fn files_in(folder: &str) -> impl Iterator<Item = String> {
    fs::read_dir(project(folder))
        .unwrap()
        .map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
}

fn pages() -> impl Iterator<Item = String> {
    files_in("docs").chain(["README.md".to_owned()])
}

/// Each code block's language and text.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = read(page);
    let events: Vec<Event<'_>> = Parser::new(&text).collect();
    let block = |pair: &[Event<'_>]| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), Event::Text(code)] => {
            Some((language.to_string(), code.to_string()))
        }
        _ => None,
    };
    events.windows(2).filter_map(block).collect()
}

/// A page may show only a job, or only the calendars.
fn whole_config(shown: &str) -> String {
    let before_job =
        "repositories: { local: { path: /repo, password_command: cat pw } }\npipelines:\n- name: p\n  jobs:\n  ";
    match shown {
        job if job.starts_with("- ") => before_job.to_owned() + &job.replace('\n', "\n  "),
        part if !part.contains("jobs:") => format!("{part}{CONFIG}"),
        whole => whole.to_owned(),
    }
}

#[test]
fn every_config_is_valid() {
    let shown = pages().flat_map(|page| blocks(&page)).filter(|(language, _)| language == "yaml").map(|(_, text)| text);
    let examples = files_in("examples").filter(|name| name.ends_with(".yaml")).map(|name| read(&name));
    let mut checked = 0;
    for text in shown.chain(examples) {
        let sandbox = Sandbox::empty();
        files_in("examples").for_each(|name| sandbox.write(name.trim_start_matches("examples/"), read(&name)));
        sandbox.write("holidays.ics", HOLIDAYS);
        sandbox.write("crestic.yaml", whole_config(&text));
        let ran = sandbox.run(&["next"]);
        assert_eq!(ran.code, Some(0), "{text}\n{}", ran.stderr);
        checked += 1;
    }
    assert!(checked >= 10);
}

#[test]
fn every_link_leads_to_a_page() {
    for page in pages() {
        for event in Parser::new(&read(&page)) {
            let Event::Start(Tag::Link { dest_url, .. }) = event else { continue };
            let target = project(&page).with_file_name(dest_url.split('#').next().unwrap());
            assert!(dest_url.contains("://") || target.exists(), "{page} links to {dest_url}");
        }
    }
}

#[test]
#[ignore = "needs root and systemd"]
fn every_command_works() {
    let stand_ins = "ln -sf true /usr/bin/notify-send
        printf '#!/bin/sh\\necho @daily true\\n' > /usr/bin/crontab; chmod +x /usr/bin/crontab";
    in_guest(stand_ins, |root| {
        let mut checked = 0;
        for page in pages() {
            Ran::from(root.command("cp").arg("-r").arg(project("examples")).arg(".").output().unwrap()).succeeds();
            root.shell("rm -rf .crestic").succeeds();
            ["crestic.yaml", "jobs.yaml"].iter().for_each(|name| root.write(name, CONFIG));
            root.crestic(&["install-units"]).succeeds();
            for line in
                blocks(&page).iter().filter(|(language, _)| language != "yaml").flat_map(|(_, code)| code.lines())
            {
                let line = line.trim_start_matches("$ ").replace("cargo run --release --", "crestic");
                // The Kairos tests check what is shown for `example.kairos`, and brackets mark a synopsis.
                if !(line.starts_with("crestic ") || line.starts_with("systemd-run "))
                    || line.contains("example.kairos")
                    || line.contains(" [-")
                {
                    continue;
                }
                let runs_until_stopped = line.starts_with("crestic run");
                let ran = root.shell(&if runs_until_stopped {
                    format!("timeout --preserve-status 3 {line}")
                } else {
                    line.clone()
                });
                assert_eq!(ran.code, Some(0), "{page}: {line}\n{}{}", ran.stdout, ran.stderr);
                checked += 1;
            }
            root.crestic(&["uninstall-units", "--all"]).succeeds();
        }
        assert!(checked >= 20);
    });
}
