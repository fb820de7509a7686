//! `crestic schema` and `crestic completion`, judged by the programs that read them.

use std::path::Path;
use std::process::Command;

use crate::support::{BINARY, Ran, Sandbox};

/// Prints, for each YAML file after the schema, whether it is valid.
const VALIDATOR: &str = "
import json, sys, jsonschema, yaml
schema = json.load(open(sys.argv[1]))
jsonschema.Draft7Validator.check_schema(schema)
for path in sys.argv[2:]:
    print(path, jsonschema.Draft7Validator(schema).is_valid(yaml.safe_load(open(path))))
";

fn with_names() -> Sandbox {
    let sandbox = Sandbox::new("pipelines: [{ name: nightly }, { name: night shift }, { name: $(touch hit) }]");
    sandbox.write("other.yaml", "pipelines: [{ name: elsewhere }]");
    sandbox
}

fn run_shell(sandbox: &Sandbox, shell: &str, text: &str) -> String {
    sandbox.write("script", sandbox.run(&["completion", shell]).succeeds().stdout);
    let path = format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
    let mut command = Command::new(shell);
    command.args(["-c", text]).current_dir(sandbox.root()).env_clear().env("HOME", sandbox.root()).env("PATH", path);
    Ran::from(command.output().unwrap()).succeeds().stdout
}

#[test]
fn the_schema_describes_each_key() {
    let schema = Sandbox::empty().run(&["schema"]).succeeds();
    assert!(schema.json()["$schema"].as_str().unwrap().contains("draft-07"));
    schema.prints("\"catch_up_within\"").prints("Slots older than this are recorded as missed");
}

#[test]
#[ignore = "needs python3-jsonschema and python3-yaml"]
fn a_validator_takes_the_examples_and_refuses_mistakes() {
    let sandbox = Sandbox::empty();
    sandbox.write("schema.json", sandbox.run(&["schema"]).succeeds().stdout);
    sandbox.write("table", "A=1\nCRON_TZ=UTC\n0 0 */2 * 1 cat%a\n");
    sandbox.write("imported.yaml", sandbox.run(&["import", "crontab", "table"]).succeeds().stdout);
    sandbox.write(
        "flat.yaml",
        "repositories: { r: { path: r } }\njobs: [{ type: backup, cron: '@daily', from: [a], to: r, options: }]",
    );
    sandbox.write("ryacron.yaml", "timezone: UTC\njobs: [{ name: a, schedule: '0 0 2 * * *', function: f }]");
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").read_dir().unwrap();
    let examples =
        examples.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "yaml"));
    let verdicts = |files: Vec<_>| {
        let mut python = Command::new("/usr/bin/python3");
        Ran::from(python.args(["-c", VALIDATOR]).arg(sandbox.path("schema.json")).args(files).output().unwrap())
            .succeeds()
    };
    let verdict = verdicts(
        examples.chain(["imported.yaml", "flat.yaml", "ryacron.yaml"].map(|name| sandbox.path(name))).collect(),
    )
    .prints("True");
    assert!(!verdict.stdout.contains("False"), "{}", verdict.stdout);
    for keys in ["crom: '@daily'", "catch_up: twice", "jobs: [{ type: command }]"] {
        sandbox.write("bad.yaml", format!("pipelines: [{{ name: p, {keys} }}]"));
        verdicts(vec![sandbox.path("bad.yaml")]).prints("False");
    }
}

#[test]
fn bash_completes_commands_options_and_pipeline_names() {
    let sandbox = with_names();
    let offers = |words: &str| {
        let text = format!(
            r#"source ./script; COMP_WORDS=(crestic {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _crestic crestic "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; printf '%s,' "${{COMPREPLY[@]}}""#
        );
        run_shell(&sandbox, "bash", &text)
    };
    assert_eq!(offers("mis"), "missed,");
    assert_eq!(offers("status --pro"), "--prometheus,");
    assert_eq!(offers("exec-pipeline --s"), "--slot,");
    assert_eq!(offers("pause ''"), r"nightly,night\ shift,\$\(touch\ hit\),");
    assert_eq!(offers("exec-pipeline --dry-run nightl"), "nightly,");
    assert_eq!(offers("--config = '~/other.yaml' next -n 3 ''"), "elsewhere,");
    assert!(!offers("pause --until ''").contains("nightly") && !offers("pause nightly ''").contains("nightly"));
    assert!(!sandbox.path("hit").exists());
}

#[test]
#[ignore = "needs fish"]
fn fish_completes_pipeline_names() {
    let sandbox = with_names();
    let offers = |line: &str| run_shell(&sandbox, "fish", &format!("source ./script; complete -C 'crestic {line}'"));
    assert_eq!(offers("status nightl"), "nightly\tpipeline\n");
    assert_eq!(offers("-c other.yaml logs "), "elsewhere\tpipeline\n");
    assert!(offers("mis").starts_with("missed\t"));
}

#[test]
#[ignore = "needs zsh"]
fn zsh_completes_pipeline_names() {
    // Completion works only in the line editor, so a second zsh gets the keys through a terminal.
    let typing = r#"zmodload zsh/zpty; zpty inner zsh -f -i
        zpty -w inner 'autoload -U compinit; compinit -u -D; source ./script; echo rea""dy'
        zpty -r inner seen '*ready*'
        zpty -w inner $'crestic -c other.yaml exec-p\t--dry-run el\t; echo do""ne'
        zpty -r inner seen '*done*'; print -r -- $seen"#;
    let seen = run_shell(&with_names(), "zsh", typing);
    assert!(seen.contains("elsewhere: would run now"), "{seen}");
}

#[test]
fn powershell_gets_commands_and_options() {
    Sandbox::empty()
        .run(&["completion", "powershell"])
        .succeeds()
        .prints("Register-ArgumentCompleter")
        .prints("--prometheus");
}
