//! The generator, and how systemd fares with crestic's timers.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::measure::{self, median, millis, peer, print_ratio, race};
use crate::support::guest::{self, Guest};
use crate::support::{Sandbox, eventually};

/// Runs `group` of this benchmark inside a throw-away machine, and says whether this process is that one.
fn is_in_guest(group: &str) -> bool {
    if !guest::is_inside() {
        if crestic::host::is_root() {
            assert!(guest::this_program("").arg(group).status().unwrap().success());
        } else {
            println!("not measured: it needs root");
        }
    }
    guest::is_inside()
}

pub fn generator() {
    if !is_in_guest("generator") {
        return;
    }
    let (sandbox, output) = (Sandbox::empty(), Path::new("/run/generated"));
    let emptied = || {
        let _ = fs::remove_dir_all(output);
        fs::create_dir(output).unwrap();
        output.to_str().unwrap()
    };
    let generate = |count: usize| {
        let folder = sandbox.path(&count.to_string());
        sandbox.write(&format!("{count}/a.yaml"), measure::config(count));
        let (sandbox, emptied) = (&sandbox, &emptied);
        move || {
            let mut command = sandbox.command(&["generate", emptied()]);
            command.env("CRESTIC_CONF_PATH", &folder).env_remove("TZ");
            command
        }
    };
    let (thousand, many) = (generate(1_000), generate(10_000));
    let ours = ("generate, 1,000 pipelines", &thousand as _);
    let [few, many] = race(10, [ours, ("generate, 10,000 pipelines", &many)]);
    print_ratio("cost of ten times as many", many.wall, few.wall, "at most 12");

    let Some(program) = peer("systemd-crontab-generator") else { return };
    let line = |(index, cron): (usize, &String)| format!("{cron} root echo {index}\n");
    let _ = fs::remove_dir_all("/etc/cron.d");
    fs::create_dir_all("/etc/cron.d").unwrap();
    fs::write("/etc/cron.d/bench", measure::schedules(1_000).iter().enumerate().map(line).collect::<String>()).unwrap();
    let theirs = || {
        let mut command = Command::new(&program);
        command.arg(emptied());
        command
    };
    let [ours, theirs] = race(30, [ours, ("systemd-cron's generator, 1,000 lines", &theirs)]);
    assert!(fs::read_dir(output).unwrap().count() > 2_000, "the peer wrote too few units");
    print_ratio("share of the peer's wall time", ours.wall, theirs.wall, "at most 0.5");
}

pub fn timers() {
    if !is_in_guest("timers") {
        return;
    }
    let root = Guest::root();
    root.write_pipeline(
        "cron: '* * * * * *', jobs: [{ type: command, command: 'echo $CRESTIC_SLOT $(date -Ins) >> log' }]",
    );
    root.crestic(&["install-units"]).succeeds();
    eventually("it has run 30 times", || root.lines("log").len() >= 30);
    root.crestic(&["uninstall-units"]).succeeds();
    let delay = |line: &String| {
        let time = |text: &str| text.replace(',', ".").parse::<DateTime<Utc>>().unwrap();
        line.split_once(' ').and_then(|(slot, began)| (time(began) - time(slot)).to_std().ok()).unwrap()
    };
    println!(
        "=> from slot to job, median of 30: {:.1} ms (target: at most 50)",
        millis(median(root.lines("log").iter().map(delay)))
    );

    for zone in ["UTC", "Europe/Berlin"] {
        root.write("crestic.yaml", &format!("timezone: {zone}\n{}", measure::config(200)));
        root.crestic(&["install-units"]).succeeds();
        let ours = reload(&root, &format!("daemon-reload, 200 of crestic's timers, {zone}"));
        root.crestic(&["uninstall-units"]).succeeds();
        for index in 0..200 {
            let write = |kind: &str, text: &str| root.write(&format!("/etc/systemd/system/plain{index}.{kind}"), text);
            write("timer", &format!("[Timer]\nOnCalendar=*-*-* {}:{} {zone}\n", index % 24, index % 60));
            write("service", "[Service]\nType=oneshot\nExecStart=/bin/true\n");
        }
        root.shell("cd /etc/systemd/system; systemctl daemon-reload; systemctl start plain*.timer").succeeds();
        let plain = reload(&root, &format!("daemon-reload, 200 one-line timers, {zone}"));
        root.shell("cd /etc/systemd/system; systemctl stop plain*.timer; rm plain*").succeeds();
        print_ratio("times as long", ours, plain, "at most 3");
    }
}

fn reload(root: &Guest, label: &str) -> Duration {
    let reload = || {
        let mut command = root.command("systemctl");
        command.arg("daemon-reload");
        command
    };
    race(7, [(label, &reload)])[0].wall
}
