//! Finding and checking a config.

use std::fs;

use crate::support::{Ran, Sandbox};

const CLEAN: &str = r#"timezone: Europe/Berlin
pipelines:
  - name: "123"
    cron: ["0 2 * * MON-FRI"]
    catch_up: all
    hooks: { before: [echo été] }
    jobs:
      - { type: command, name: a, command: echo ran, timeout: 1h }
"#;

/// What the config means: its slots, its units and its output.
fn meaning(sandbox: &Sandbox) -> (String, String) {
    sandbox.run(&["validate"]).succeeds();
    let slots = sandbox.run(&["list", "123", "--from", "2027-03-20", "--to", "2027-04-05"]).succeeds().stdout;
    (slots, sandbox.run(&["exec-pipeline", "123"]).succeeds().stdout)
}

#[test]
fn files_as_people_save_them_load_like_clean_ones() {
    let expected = meaning(&Sandbox::new(CLEAN));
    assert_eq!(expected.1, "été\nran\n");
    let utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let merged = "x-job: &job { type: command, timeout: 1h, command: overridden }\n".to_owned()
        + &CLEAN.replace("type: command,", "<<: *job,").replace(", timeout: 1h", "");
    let texts = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "  \n\n"),
        format!("---\n{}", CLEAN.trim_end()),
        CLEAN.replace("\"123\"", "123"),
        CLEAN.replace("[\"0 2 * * MON-FRI\"]", "0  2 * * mon-Fri").replace("[echo été]", "echo été"),
        CLEAN.replace("all", "ALL").replace("type: command", "type: Command").replace("Europe/Berlin", "europe/berlin"),
        merged,
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let sandbox = Sandbox::empty();
        sandbox.write("crestic.yaml", &bytes);
        assert_eq!(meaning(&sandbox), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn every_fault_is_reported_at_once_with_its_line_and_a_suggestion() {
    let sandbox = Sandbox::new(
        "pipelines:
  - name: a
    cron: 0 25 * * *
    catchup: all
    timezone: Europe/Berln
    jobs:
      - { type: comand, command: x }
  - name: a
    cron: 0 0 30 2 *
    timeout: 30
    healthcheck_url: hc-ping.com/x
",
    );
    let mut ran = sandbox.run(&["validate"]).fails();
    for expected in [
        "crestic.yaml:3:13",
        "cron: 0 25 * * *",
        "0-23",
        "crestic.yaml:4:5",
        "`catch_up`",
        "crestic.yaml:5:15",
        "`Europe/Berlin`",
        "crestic.yaml:7:17",
        "`command`",
        "two pipelines are named `a`",
        "never fires",
        "`30` has no unit",
        "crestic.yaml:11:22",
        "8 faults",
    ] {
        ran = ran.says(expected);
    }
    assert_eq!(ran.stdout, "");
    sandbox.run(&["install-units", "--user", "--unit-dir", "units"]).fails();
    assert_eq!(fs::read_dir(sandbox.root()).unwrap().count(), 1);
}

#[test]
fn what_is_not_a_config_is_refused_with_its_cause() {
    for (bytes, cause) in [
        (&b""[..], "empty"),
        (b"pipelines:\n", "`pipelines` is missing or empty"),
        (b"pipelines:\n\t- name: a\n", "crestic.yaml:2:"),
        (b"pipelines:\n- name: caf\xe9\n", "line 2 is not UTF-8"),
        (b"pipelines:\n- name: a\n  name: b\n", "given twice"),
        (b"pipelines:\n- name: a\n  cron: */5 * * * *\n", "quote"),
        (b"pipelines:\n- { name: a, cron: 0 0 */2 * 1 }\n", "days:"),
        (b"pipelines: []\n---\npipelines: []\n", "document"),
    ] {
        let sandbox = Sandbox::empty();
        sandbox.write("crestic.yaml", bytes);
        sandbox.run(&["validate"]).fails().says(cause);
    }
}

#[test]
fn the_config_is_searched_for_in_go_crestics_order() {
    let sandbox = Sandbox::empty();
    sandbox.write("work/.keep", "");
    let validate = || Ran::from(sandbox.command(&["validate"]).current_dir(sandbox.path("work")).output().unwrap());
    validate().fails().says("found no config");
    for name in [".config/crestic/crestic.yaml", ".crestic/crestic.yaml", "crestic.yaml", "work/crestic.yaml"] {
        sandbox.write(name, "pipelines: []");
        validate().succeeds().says(&sandbox.path(name).display().to_string());
    }
    sandbox.run(&["validate", "-c", "other.yaml"]).fails().says("other.yaml");
}

#[test]
fn past_a_limit_the_refusal_is_clear() {
    let mut bomb = "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    (1..12).for_each(|level| {
        bomb += &format!("x-{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "))
    });
    for text in [bomb + "pipelines: *a11", format!("pipelines: {}", "[".repeat(100_000)), "#".repeat(17 << 20)] {
        Sandbox::new(&text).run(&["validate"]).fails().says("limit");
    }
}

#[test]
fn endless_faults_are_cut_short_and_endless_warnings_are_no_fault() {
    let config = |keys: &str| {
        format!(
            "pipelines:\n{}",
            (0..1_500).map(|index| format!("- {{ name: p{index}, {keys} }}\n")).collect::<String>()
        )
    };
    Sandbox::new(&config("jobz: []")).run(&["validate"]).fails().says("limit of faults");
    Sandbox::new(&config("jobs: []")).run(&["validate"]).succeeds().says("valid: 1500 pipelines");
    Sandbox::with_pipeline(&format!("cron: {:?}", ["@daily"; 1_001])).run(&["validate"]).fails().says("limit of 1000");
}

#[test]
fn thousands_of_jobs_may_share_an_anchor() {
    let pipelines: String =
        (0..5_000).map(|index| format!("- {{ name: p{index}, jobs: [*job, {{ <<: *job, name: b }}] }}\n")).collect();
    let sandbox = Sandbox::new(&format!("x-job: &job {{ type: command, command: 'true' }}\npipelines:\n{pipelines}"));
    sandbox.run(&["validate"]).succeeds().says("5000 pipelines");
}

#[test]
fn wrong_usage_exits_2_and_the_version_reads_as_go_crestics() {
    let sandbox = Sandbox::with_pipeline("jobs: []");
    sandbox.run(&["exec-pipeline"]).exits(2);
    sandbox.run(&["exec-pipeline", "pp"]).fails().says("did you mean `p`");
    assert_eq!(sandbox.run(&["list", "--json", "--from", "2027-02-30"]).exits(2).json()["error"]["kind"], "usage");
    assert!(sandbox.run(&["next", "--help"]).succeeds().stdout.lines().all(|line| line.len() <= 80));
    sandbox.run(&["-v"]).succeeds().prints("crestic version ");
}
