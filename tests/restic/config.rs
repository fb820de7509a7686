//! Reading repositories, restic jobs and Go crestic's older forms. These need no restic.

use crate::rig::Rig;
use crate::support::server::Server;
use crate::support::{Ran, Sandbox, daily_at, hours_ago};

#[test]
fn the_sample_config_is_valid_even_without_restic() {
    let sandbox = Sandbox::empty();
    sandbox.write("crestic.yaml", sandbox.run(&["config.example"]).succeeds().stdout);
    let ran = Ran::from(sandbox.command(&["validate"]).env("PATH", "/none").output().unwrap());
    ran.succeeds().says("warning: found no program `restic`");
}

#[test]
fn faults_name_their_place_and_cause() {
    for (repository, job, message) in [
        ("", "type: backup, from: x, to: aa", "there is no repository `aa`"),
        ("", "type: backup, to: a", "nothing to back up"),
        ("", "type: backup, from: x, stdin_command: y, to: a", "either files or a command's output"),
        ("", "type: backup, from: x, to: a, options: { repo: /b }", "crestic sets `--repo` itself"),
        ("", "type: backup, from: x, to: a, options: { tag: { a: b } }", "expected a flag's value, found a map"),
        ("", "type: check, to: a, options: { password-command: x }", "would show in restic's arguments"),
        ("", "type: copy, from: a, to: a", "into itself"),
        ("", "type: prune", "`to` is missing"),
        ("forget_options: { keep_daily: 7 }", "type: check, to: a", "did you mean `keep-daily`"),
        ("forget_options: { keep-daily: all }", "type: check, to: a", "not an amount to keep"),
        ("password_file: x", "type: check, to: a", "two passwords"),
    ] {
        let sandbox = Sandbox::new(&Rig::config(repository, &[&format!("name: p, jobs: [{{ {job} }}]")]));
        let place = if repository.is_empty() { "crestic.yaml:5:" } else { "crestic.yaml:2:" };
        sandbox.run(&["validate"]).fails().says(message).says(place);
    }
}

#[test]
fn a_faulty_repository_breaks_only_its_own_pipelines() {
    let config = |pipelines: &str| format!("repositories:\n  a: {{ pth: a }}\npipelines:\n{pipelines}");
    let other = "  - { name: other, jobs: [{ type: command, command: echo ran }] }\n";
    let sandbox = Sandbox::new(&config(&format!("{other}  - {{ name: p, jobs: [{{ type: check, to: a }}] }}")));
    sandbox.run(&["exec-pipeline", "other"]).succeeds().prints("ran");
    sandbox.run(&["exec-pipeline", "p"]).fails().says("unknown key `pth`");
    sandbox.run(&["check", "-r", "a"]).fails().says("unknown key `pth`");
    sandbox.run(&["validate"]).fails().says("has 1 fault");
    sandbox.write("crestic.yaml", config(other));
    sandbox.run(&["validate"]).fails().says("has 1 fault");
}

/// Its source is missing, so it fails after its `before` hook and needs no restic.
fn flat_job(keys: &str) -> String {
    let hooks = "hooks: { before: ['echo $CRESTIC_JOB_NAME >> log'] }";
    format!("  - {{ type: backup, from: [gone], to: a, {hooks}, {keys} }}\n")
}

#[test]
fn each_flat_job_is_a_pipeline_with_a_bare_name() {
    let server = Server::ok();
    let jobs = ["name: docs".to_owned(), format!("name: docs, healthcheck_url: '{0}/own'", server.url), String::new()];
    let sandbox = Sandbox::new(&format!(
        "healthcheck_url: {}/shared\nrepositories: {{ a: {{ path: a }} }}\njobs:\n{}",
        server.url,
        jobs.map(|keys| flat_job(&keys)).concat()
    ));
    sandbox.run(&["validate"]).succeeds().says("this one's pipeline is `docs-2`").says("3 pipelines");
    sandbox.run(&["backup", "-j", "backup-3,docs", "--healthcheck"]).fails();
    assert_eq!(sandbox.lines("log"), ["backup-3", "docs", "docs"]);
    assert_eq!(server.paths().iter().filter(|path| *path == "/shared/fail").count(), 2);
    assert!(server.paths().contains(&"/own/fail".to_owned()));
}

#[test]
fn the_flat_forms_single_state_file_is_honoured_once() {
    let cron = |name, hours| flat_job(&format!("name: {name}, cron: '{}'", daily_at(hours_ago(hours))));
    let sandbox =
        Sandbox::new(&format!("repositories: {{ a: {{ path: a }} }}\njobs:\n{}{}", cron("done", 4), cron("owed", 2)));
    for hours in [3, 5] {
        sandbox.write(
            ".crestic/crestic-cron-state.json",
            format!(r#"{{"last_run":"{}"}}"#, hours_ago(hours).to_rfc3339()),
        );
        sandbox.run(&["cron"]);
        assert_eq!(sandbox.lines("log"), ["owed"]);
    }
}

#[test]
fn a_top_level_address_serves_pipelines_too() {
    let server = Server::ok();
    let sandbox = Sandbox::new(&format!("healthcheck_url: {}/all\npipelines: [{{ name: p }}]", server.url));
    sandbox.run(&["backup", "--all", "--healthcheck"]).succeeds();
    assert_eq!(server.paths(), ["/all/start", "/all"]);
}

#[test]
fn a_password_command_that_fails_stops_the_job() {
    for (command, cause) in [("exit 7", "password_command: exit status 7"), ("cat none | cat", "the password is empty")]
    {
        let config = Rig::config("", &["name: p, jobs: [{ type: backup, from: ., to: a }]"]);
        let sandbox = Sandbox::new(&config.replace("cat password", command));
        sandbox.run(&["backup", "-a"]).fails().says(&format!("repository a: {cause}"));
        assert!(!sandbox.path("a").exists());
    }
}
