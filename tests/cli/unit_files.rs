//! The files of `install-units --unit-dir` and of the generator.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use crate::support::{BINARY, Ran, Sandbox};

const WRITE: &[&str] = &["install-units", "--user", "--unit-dir", "units"];

/// The names in a folder, with each config's hash as `H`.
fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let without_hash =
        |name: String| match name.rsplit_once('-').and_then(|(start, rest)| Some((start, rest.split_at_checked(8)?))) {
            Some((start, (hash, end))) if hash.chars().all(|c| c.is_ascii_hexdigit()) => format!("{start}-H{end}"),
            _ => name,
        };
    let entries = fs::read_dir(sandbox.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| without_hash(entry.unwrap().file_name().into_string().unwrap())).collect();
    names.sort();
    names
}

fn hash(sandbox: &Sandbox) -> String {
    crestic::config::ConfigId::of(&sandbox.path("crestic.yaml")).short_hash().to_owned()
}

#[test]
fn a_pipelines_units_read_as_pinned() {
    let sandbox = Sandbox::with_pipeline(
        "cron: '0 2 * * 1-5', env: { KEY: secret }, systemd: { service: { Nice: 10 }, unit: { After: [a.mount, b.mount] } },
         jobs: [{ type: command, command: private }]",
    );
    Ran::from(sandbox.command(WRITE).env("PATH", "/opt/bin:relative:/usr/bin").output().unwrap()).succeeds();
    let text = |kind: &str| {
        let text = sandbox.read(&format!("units/crestic-p-{}.{kind}", hash(&sandbox)));
        text.replace(&hash(&sandbox), "HASH")
            .replace(sandbox.root().to_str().unwrap(), "/home/u")
            .replace(BINARY, "/usr/bin/crestic")
    };
    assert_eq!(text("service"), include_str!("../expected/pipeline.service"));
    assert_eq!(text("timer"), include_str!("../expected/pipeline.timer"));
    assert!(!sandbox.path(".crestic").exists());
}

#[test]
fn only_what_differs_is_touched_and_only_our_own_files() {
    let sandbox = Sandbox::new("pipelines: [{ name: a, cron: '@daily' }, { name: b, cron: '@daily' }]");
    let foreign = format!("units/crestic-mine-{}.timer", hash(&sandbox));
    sandbox.write(&foreign, "[Timer]");
    sandbox.run(WRITE).succeeds();
    let inode = || fs::metadata(sandbox.path(&format!("units/crestic-a-{}.timer", hash(&sandbox)))).unwrap().ino();
    let before = inode();

    sandbox.write("crestic.yaml", "pipelines: [{ name: a, cron: '@daily' }, { name: c }]");
    let listed = names(&sandbox, "units");
    sandbox
        .run(&[WRITE, &["--dry-run"]].concat())
        .succeeds()
        .prints("-Description=crestic timer for b")
        .prints("+Description=crestic pipeline c");
    assert_eq!(names(&sandbox, "units"), listed);
    sandbox.run(WRITE).succeeds();
    assert_eq!(inode(), before);
    let expected = "crestic-H.path crestic-H.service crestic-H.timer crestic-a-H.service crestic-a-H.timer crestic-c-H.service crestic-mine-H.timer";
    assert_eq!(names(&sandbox, "units").join(" "), expected);

    sandbox.write("crestic.yaml", "pipelines: [{ name: mine, cron: '@daily' }]");
    sandbox.run(WRITE).fails().says("did not write");
    assert_eq!(names(&sandbox, "units").join(" "), expected);
    assert_eq!(sandbox.read(&foreign), "[Timer]");
}

#[test]
fn the_generator_follows_overrides_and_masks_and_writes_only_its_output() {
    let sandbox = Sandbox::empty();
    let config = |name: &str| format!("pipelines: [{{ name: {name}, cron: '@daily' }}]");
    for (file, name) in [
        ("etc/a.yaml", "over"),
        ("lib/a.yaml", "under"),
        ("lib/b.yml", "plain"),
        ("lib/c.yaml", "masked"),
        ("lib/d.yaml", "emptied"),
    ] {
        sandbox.write(file, config(name));
    }
    sandbox.write("etc/e.yaml.dpkg-old", config("old"));
    sandbox.write("etc/.e.yaml", config("hidden"));
    sandbox.write("etc/d.yaml", "");
    sandbox.write("etc/broken.yaml", "pipelines: [");
    symlink("/dev/null", sandbox.path("etc/c.yaml")).unwrap();
    symlink("a.yaml", sandbox.path("etc/link.yaml")).unwrap();
    symlink(BINARY, sandbox.path("crestic-generator")).unwrap();

    let mut generator = std::process::Command::new(sandbox.path("crestic-generator"));
    generator.args(["out", "early", "late"]).current_dir(sandbox.root()).env("HOME", sandbox.root());
    Ran::from(generator.env("SYSTEMD_SCOPE", "user").env("CRESTIC_CONF_PATH", "etc:missing:lib").output().unwrap())
        .succeeds()
        .says("broken.yaml:1:");
    let mut wanted = names(&sandbox, "out/timers.target.wants");
    assert_eq!(wanted.iter().filter(|name| *name == "crestic-H.service").count(), 3);
    wanted.retain(|name| !name.starts_with("crestic-H."));
    assert_eq!(wanted, ["crestic-conf.d.path", "crestic-over-H.timer", "crestic-plain-H.timer"]);
    assert_eq!(names(&sandbox, "."), ["crestic-generator", "etc", "lib", "out"]);
}
