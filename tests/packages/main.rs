//! The packages, built from the binary under test, and the crate as `cargo install` sees it.

#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use support::guest::{self, Guest, in_guest};
use support::{BINARY, Ran, Sandbox, eventually};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

fn run(command: &mut Command) -> Ran {
    Ran::from(command.output().unwrap()).succeeds()
}

fn shell(text: &str) -> Ran {
    run(Command::new("bash").args(["-euo", "pipefail", "-c", text]).current_dir(PROJECT))
}

/// The package's path. Its name is fixed, so builds take turns.
fn build(kind: &str, folder: &Path) -> String {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap();
    let folder = folder.display();
    let text = format!(
        "strip -o {folder}/crestic '{BINARY}'; mv \"$(BINARY={folder}/crestic packaging/build {kind})\" {folder}/package.{kind}"
    );
    shell(&text);
    format!("{folder}/package.{kind}")
}

#[test]
#[ignore = "needs dpkg-dev, rpm and lintian"]
fn each_package_holds_everything_and_the_deb_passes_lintian() {
    let sandbox = Sandbox::empty();
    let [deb, rpm, tar] = ["deb", "rpm", "tar"].map(|kind| build(kind, sandbox.root()));
    let stage = format!(
        "DESTDIR={0}/stage PREFIX=/usr BINARY={0}/crestic packaging/install; find {0}/stage",
        sandbox.root().display()
    );
    for listing in [format!("dpkg-deb -c {deb}"), format!("rpm -qlp {rpm}"), format!("tar -tf {tar}"), stage] {
        let listed = shell(&listing).stdout;
        for part in [
            "bin/crestic",
            "system-generators/crestic-generator",
            "user-generators/crestic-generator",
            "etc/crestic/conf.d",
            "lib/crestic/conf.d",
            "man1/crestic.1",
            "man5/crestic.yaml.5",
            "man7/crestic-kairos.7",
            "man8/crestic-generator.8",
            "completions/crestic",
            "/_crestic",
            "crestic.fish",
            "crestic.schema.json",
            "examples/crestic.yaml",
        ] {
            assert!(listed.contains(part), "`{listing}` lacks {part}");
        }
    }
    shell(&format!("lintian --allow-root --fail-on error {deb}"));
    assert_eq!(shell("for page in man/*; do LC_ALL=C.UTF-8 man --warnings -l $page; done").stderr, "");
}

#[test]
#[ignore = "needs root, systemd and dpkg-dev"]
fn the_deb_installs_upgrades_under_a_running_job_and_leaves_no_timer() {
    // The guest sees the build folder.
    let folder = Path::new(BINARY).with_file_name("package-test");
    if !guest::is_inside() {
        std::fs::create_dir_all(&folder).unwrap();
        build("deb", &folder);
    }
    in_guest("rm /usr/bin/crestic", |root| {
        let (user, install) = (Guest::new_user(), format!("dpkg -i '{}/package.deb'", folder.display()));
        root.shell(&install).succeeds();
        let config = "/etc/crestic/conf.d/a.yaml";
        let job = "echo began >> /root/log; until test -e /root/go; do sleep 0.1; done";
        root.write(
            config,
            &format!(
                "pipelines: [{{ name: p, cron: '*/2 * * * * *', jobs: [{{ type: command, command: '{job}' }}] }}]"
            ),
        );
        user.write(".config/crestic/conf.d/b.yaml", "pipelines: [{ name: generated, cron: '@yearly' }]");
        for guest in [root, &user] {
            guest.write_pipeline("cron: '@yearly'");
            guest.crestic(&["install-units"]).succeeds();
        }
        eventually("the user's generated timer exists", || user.units("crestic-generated-*.timer").len() == 1);
        eventually("the job runs", || !root.lines("log").is_empty());

        root.shell(&install).succeeds();
        root.write("go", "");
        let history = || root.crestic(&["history", "-c", config, "--json"]).succeeds().stdout;
        eventually("it has run again", || history().matches("\"run_id\"").count() >= 2);
        assert!(!history().contains("interrupted") && !history().contains("failed"), "{}", history());

        root.shell("dpkg --purge crestic").succeeds();
        for guest in [root, &user] {
            eventually("no timer is left", || {
                guest.units("*crestic*.timer").is_empty() && guest.units("*crestic*.path").is_empty()
            });
        }
        assert_eq!(root.shell("find /etc/systemd /home /run/systemd/generator* -name 'crestic*.timer'").stdout, "");
        root.shell(&format!("test -e {config}; ls .crestic/crestic-cron-state-a-*.json")).succeeds();
    });
}

#[test]
#[ignore = "builds crestic twice more"]
fn cargo_installs_it_from_the_crate_and_from_git() {
    let sandbox = Sandbox::empty();
    let (root, target) = (sandbox.root().display(), format!("{PROJECT}/target/cargo-install"));
    shell(&format!(
        "cargo package --locked --allow-dirty --no-verify --target-dir {target}; tar -C {root} -xf {target}/package/crestic-*.crate"
    ));
    // A repository of the checkout as it stands, committed or not.
    shell(&format!(
        "mkdir {root}/repository; git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C {root}/repository
         cd {root}/repository; git init -q; git add -A; git -c user.name=test -c user.email=test@example.org commit -qm all"
    ));
    sandbox.write("crestic.yaml", include_str!("../../examples/crestic.yaml"));
    for (index, source) in
        [format!("--path {root}/crestic-*"), format!("--git file://{root}/repository")].iter().enumerate()
    {
        shell(&format!(
            "cd {root}; cargo install --locked --debug --target-dir {target} --root installed-{index} {source}"
        ));
        let mut installed = Command::new(sandbox.path(&format!("installed-{index}/bin/crestic")));
        run(installed.args(["exec-pipeline", "hello"]).current_dir(sandbox.root()).env("HOME", sandbox.root()))
            .prints("Hello from crestic");
    }
}
