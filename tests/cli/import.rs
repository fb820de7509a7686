//! `crestic import crontab`, judged by what the imported pipelines do.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use crate::support::{Ran, Sandbox, daily_at, hours_ago};

/// Imports `crontab` as the config `conf/crestic.yaml`, which `./crestic.yaml` links to.
fn import(crontab: impl AsRef<[u8]>, flags: &[&str]) -> (Sandbox, Ran) {
    let sandbox = Sandbox::empty();
    sandbox.write("table", crontab);
    let ran = sandbox.run(&[&["import", "crontab", "table"], flags].concat());
    sandbox.write("conf/crestic.yaml", &ran.stdout);
    std::os::unix::fs::symlink("conf/crestic.yaml", sandbox.path("crestic.yaml")).unwrap();
    sandbox.run(&["validate"]).succeeds();
    (sandbox, ran)
}

fn output_of(sandbox: &Sandbox, name: &str) -> String {
    sandbox.run(&["exec-pipeline", name]).succeeds().stdout
}

fn slots(sandbox: &Sandbox, name: &str, count: &str) -> String {
    sandbox.run(&["next", name, "-n", count, "--from", "2026-01-01"]).succeeds().stdout.replace('\n', " ")
}

#[test]
fn variables_are_literal_and_hold_for_later_lines_only() {
    let (sandbox, _) = import(
        "@daily echo \"[$A] $PATH $SHELL $PWD\"\nA = ' one '\nPATH=$HOME/bin\n@daily echo \"[$A] $PATH\"\n\
         A=no\nHOME=/tmp\nSHELL=/bin/bash\n@daily echo $A $PWD ${BASH_VERSION:+bash} # not said\n",
        &[],
    );
    assert_eq!(output_of(&sandbox, "echo"), format!("[] /usr/bin:/bin /bin/sh {}\n", sandbox.root().display()));
    assert_eq!(output_of(&sandbox, "echo-2"), "[ one ] $HOME/bin\n");
    assert_eq!(output_of(&sandbox, "echo-3"), "no /tmp bash\n");
}

#[test]
fn percent_starts_standard_input_unless_it_is_escaped() {
    let (sandbox, _) = import("09,39\t*\t* * *\tcat%a%b\n@hourly printf '\\%s: #\\%s' a b\n", &[]);
    assert_eq!(output_of(&sandbox, "cat"), "a\nb\n");
    assert_eq!(output_of(&sandbox, "printf"), "a: #b");
}

#[test]
fn schedules_keep_their_meaning() {
    let (sandbox, _) = import(
        "0 0 13 * 5 either\n0 0 */2 * 1 both\n0 0 1,* * 1 always\n@weekly sundays\nTZ=Asia/Tokyo\n0 9 * * * here\n\
         CRON_TZ=Asia/Tokyo\n0 10 * * * there\nCRON_TZ=\"\"\n0 11 * * * back\n",
        &[],
    );
    assert_eq!(slots(&sandbox, "either", "4"), "2026-01-02 2026-01-09 2026-01-13 2026-01-16 ");
    assert_eq!(slots(&sandbox, "both", "2"), "2026-01-05 2026-01-19 ");
    assert_eq!(slots(&sandbox, "always", "2"), "2026-01-01 2026-01-02 ");
    assert_eq!(slots(&sandbox, "sundays", "1"), "2026-01-04 ");
    assert_eq!(slots(&sandbox, "here", "1"), "2026-01-01T09:00 ");
    assert_eq!(slots(&sandbox, "there", "1"), "2026-01-01T01:00 ");
    assert_eq!(slots(&sandbox, "back", "1"), "2026-01-01T11:00 ");
}

#[test]
fn a_slot_of_an_outage_is_not_caught_up() {
    let five_fields = daily_at(hours_ago(3)).split_once(' ').unwrap().1.to_owned();
    let (sandbox, _) = import(format!("{five_fields} touch ran\n"), &[]);
    sandbox.set_last_run(&["touch"], hours_ago(10));
    sandbox.run(&["cron"]).succeeds();
    assert_eq!(sandbox.outcomes("touch"), ["skipped"]);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn comments_stay_with_their_jobs() {
    let (_, ran) = import(
        "# Edit this file to introduce tasks to be run by cron.\n#\n# m h  dom mon dow   command\n\
         # Rotate: keep a week\n@reboot /opt/rotate.sh\n# the end\u{2028}x: [\n",
        &[],
    );
    let ran = ran.succeeds().prints("  # Rotate: keep a week\n  - name: rotate\n").prints("cron: \"@reboot\"");
    assert!(!ran.prints("# the end").stdout.contains("Edit this file"));
}

#[test]
fn what_is_lost_or_doubtful_is_reported_with_its_line() {
    let (_, ran) = import(
        "MAILTO=me\n\n0 3 * * * root test -e /run/systemd/system || scrub\n0 4 * * * root serve &\n\
         0 5 * * * root tar cf $(date +%F).tar .\n0 0 30 2 * root off\n",
        &["--system"],
    );
    ran.succeeds()
        .says("table, line 1: MAILTO")
        .says("line 3: the command tests for /run/systemd/system")
        .says("line 4: the command ends in `&`")
        .says("line 5: cron cuts this command off")
        .says("line 6: `0 0 30 2 *` never fires")
        .prints("# CHECK, crontab line 4:")
        .prints("user: root");
}

#[test]
fn a_line_that_is_left_out_fails_the_import_and_costs_no_other() {
    let (sandbox, ran) =
        import("0 25 * * * late\n@daily echo fine\n* * * * *\nCRON_TZ=Europe/Berlim\n@daily elsewhere", &[]);
    ran.fails()
        .says("line 1: left out: `25` is not a valid hour")
        .says("line 3: left out: expected NAME=value")
        .says("line 5: left out: CRON_TZ")
        .says("imported 1 job, and left out 3 lines")
        .prints("#   0 25 * * * late");
    assert_eq!(output_of(&sandbox, "echo"), "fine\n");
}

#[test]
fn a_crontab_without_jobs_gives_a_valid_config() {
    import("# nothing\nA=b\n", &[]).1.succeeds().says("has no jobs");
}

#[test]
fn reads_standard_input_or_the_users_own_crontab() {
    let sandbox = Sandbox::empty();
    sandbox.write("table", "\u{feff}@daily piped\r\n");
    let mut from_input = sandbox.command(&["import", "crontab", "-"]);
    Ran::from(from_input.stdin(File::open(sandbox.path("table")).unwrap()).output().unwrap())
        .succeeds()
        .prints("command: piped\n");

    let own = || Ran::from(sandbox.command(&["import", "crontab"]).env("PATH", sandbox.root()).output().unwrap());
    own().fails().says("cannot run `crontab -l`");
    sandbox.write("crontab", "#!/bin/sh\n. ./answer\n");
    fs::set_permissions(sandbox.path("crontab"), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.write("answer", "echo \"@daily mine $1\"");
    own().succeeds().prints("command: mine -l\n");
    sandbox.write("answer", "echo no crontab for you >&2; exit 1");
    own().fails().says("no crontab for you");
}

#[test]
fn carriage_returns_alone_end_lines_too() {
    for crontab in ["# old\r@daily echo one\r@daily printf two\r", "@daily echo one\r@daily printf two\r\n"] {
        let (sandbox, ran) = import(crontab, &[]);
        ran.succeeds().says("end in carriage returns").says("imported 2 jobs");
        assert_eq!(output_of(&sandbox, "echo"), "one\n");
    }
}

#[test]
fn bytes_that_are_not_utf_8_cost_at_most_their_line() {
    import(b"# caf\xe9\n@daily echo fine\n", &[]).1.succeeds().prints("# caf").says("imported 1 job");
    let (sandbox, ran) = import(b"A=caf\xe9\n@daily echo \"[$A]\"\n@daily ls caf\xe9\n", &[]);
    ran.fails().says("line 1: left out: it is not UTF-8").says("line 3: left out").says("imported 1 job,");
    assert_eq!(output_of(&sandbox, "echo"), "[]\n");
}
