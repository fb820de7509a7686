//! Tests on a real systemd. Each runs itself again inside a throw-away machine of its own.

use std::env;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{BINARY, Ran, eventually};

const INSIDE: &str = "CRESTIC_TEST_IN_GUEST";
const USER: &str = "tester";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    System,
    User,
}

/// Root with the system manager, or an ordinary user with their own.
pub struct Guest {
    pub scope: Scope,
    pub home: PathBuf,
    uid: u32,
}

/// Runs `test` in a new guest, once as root and once as a user.
pub fn in_both_scopes(test: impl Fn(&Guest) + Sync) {
    in_guest("", |root| {
        let user = Guest::new_user();
        std::thread::scope(|threads| {
            std::thread::Builder::new().name("user scope".to_owned()).spawn_scoped(threads, || test(&user)).unwrap();
            test(root);
        });
    });
}

/// Runs `test` as root in a new guest. `before_boot` is shell text.
pub fn in_guest(before_boot: &str, test: impl FnOnce(&Guest)) {
    if is_inside() {
        let _journal = JournalOnFailure;
        return test(&Guest::root());
    }
    let mut command = this_program(before_boot);
    command.args(["--exact", std::thread::current().name().unwrap(), "--include-ignored", "--nocapture"]);
    Ran::from(command.output().unwrap()).succeeds().prints("1 passed");
}

pub fn is_inside() -> bool {
    env::var_os(INSIDE).is_some()
}

/// The running program again, in a new guest that has /usr/bin/crestic.
/// `$CRESTIC_TEST_ROOT` names another system to boot in place of this one.
pub fn this_program(before_boot: &str) -> Command {
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = Command::new(project.join("tests/with-systemd"));
    if let Some(root) = env::var_os("CRESTIC_TEST_ROOT") {
        command.arg("--root").arg(root);
    }
    command.arg("--bind").arg(project).arg("--bind").arg(Path::new(BINARY).parent().unwrap());
    command.args(["--before-boot", &format!("install -m 755 '{BINARY}' /usr/bin/crestic\n{before_boot}"), "--"]);
    command.arg(env::current_exe().unwrap()).env(INSIDE, "1").current_dir(project);
    command
}

struct JournalOnFailure;

impl Drop for JournalOnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = Command::new("journalctl").args(["--no-pager", "-o", "short-precise", "-n", "120"]).status();
        }
    }
}

impl Guest {
    pub fn root() -> Self {
        Self { scope: Scope::System, home: "/root".into(), uid: 0 }
    }

    pub fn new_user() -> Self {
        let setup = format!("useradd -m -u 4242 {USER} && loginctl enable-linger {USER} && systemctl start user@4242");
        Ran::from(Command::new("sh").args(["-c", &setup]).output().unwrap()).succeeds();
        Self { scope: Scope::User, home: Path::new("/home").join(USER), uid: 4242 }
    }

    /// `program` as this user, in their home.
    pub fn command(&self, program: &str) -> Command {
        use std::os::unix::process::CommandExt;
        let mut command = Command::new(program);
        command.uid(self.uid).gid(self.uid).current_dir(&self.home).stdin(Stdio::null()).env_clear();
        command.env("HOME", &self.home).env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("LANG", "C.UTF-8");
        if self.scope == Scope::User {
            command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", self.uid));
        }
        command
    }

    pub fn crestic(&self, arguments: &[&str]) -> Ran {
        self.command("crestic").args(arguments).output().unwrap().into()
    }

    pub fn shell(&self, text: &str) -> Ran {
        self.command("sh").args(["-ec", text]).output().unwrap().into()
    }

    pub fn scope_flag(&self) -> &'static str {
        if self.scope == Scope::User { "--user" } else { "--system" }
    }

    pub fn systemctl(&self, arguments: &[&str]) -> Ran {
        self.command("systemctl").arg(self.scope_flag()).args(arguments).output().unwrap().into()
    }

    pub fn property(&self, unit: &str, name: &str) -> String {
        self.systemctl(&["show", "--value", "-p", name, "--", unit]).succeeds().stdout.trim().to_owned()
    }

    #[track_caller]
    pub fn wait_for_state(&self, unit: &str, state: &str) {
        eventually(&format!("{unit} is {state}"), || self.property(unit, "ActiveState") == state);
    }

    /// The names of the loaded units that match `pattern`.
    pub fn units(&self, pattern: &str) -> Vec<String> {
        let listed = self.systemctl(&["list-units", "--all", "--plain", "--no-legend", "--full", pattern]).succeeds();
        listed.stdout.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
    }

    pub fn journal(&self, unit: &str) -> String {
        let flag = if self.scope == Scope::User { "_SYSTEMD_USER_UNIT" } else { "_SYSTEMD_UNIT" };
        Ran::from(Command::new("journalctl").args(["-o", "cat", &format!("{flag}={unit}")]).output().unwrap()).stdout
    }

    /// Saves a file as editors do, by renaming. `name` starts from the home.
    pub fn write(&self, name: &str, contents: &str) {
        let path = self.home.join(name);
        let folder = path.parent().unwrap();
        Ran::from(self.command("mkdir").arg("-p").arg(folder).output().unwrap()).succeeds();
        let file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o644)).tempfile_in(folder).unwrap();
        fs::write(&file, contents).unwrap();
        std::os::unix::fs::chown(&file, Some(self.uid), Some(self.uid)).unwrap();
        file.persist(path).unwrap();
    }

    /// Writes ~/crestic.yaml with one pipeline `p`, whose other keys are given in flow style.
    pub fn write_pipeline(&self, keys: &str) {
        self.write("crestic.yaml", &format!("pipelines:\n  - {{ name: p, {keys} }}\n"));
    }

    /// Empty if there is no such file.
    pub fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.home.join(name)).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    pub fn hash_of(&self, config: &str) -> String {
        crestic::config::ConfigId::of(&self.home.join(config)).short_hash().to_owned()
    }

    /// The name of a pipeline's unit, for ~/crestic.yaml.
    pub fn unit(&self, pipeline: &str, kind: &str) -> String {
        format!("crestic-{pipeline}-{}.{kind}", self.hash_of("crestic.yaml"))
    }

    pub fn history(&self, name: &str) -> Vec<Value> {
        serde_json::from_value(self.crestic(&["history", name, "--json"]).succeeds().json()).unwrap()
    }

    pub fn outcomes(&self, name: &str) -> Vec<String> {
        self.history(name).iter().map(|record| record["outcome"].as_str().unwrap().to_owned()).collect()
    }
}
