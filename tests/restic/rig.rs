//! A sandbox with one version of restic on its `PATH`, and ways to look into its repositories.

use std::ops::Deref;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::{env, fs};

use serde_json::Value;

use crate::support::{Ran, Sandbox, eventually};

pub const PASSWORD: &str = "correct-h0rse";

/// Debian's, and a current release.
pub fn programs() -> [PathBuf; 2] {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/restic-current/bin/restic");
    ["/usr/bin/restic".into(), env::var_os("CRESTIC_TEST_CURRENT_RESTIC").map_or(installed, PathBuf::from)]
}

pub fn with_each_restic(test: impl Fn(&Rig)) {
    for program in programs() {
        println!("with {}", program.display());
        test(&Rig::new(&program));
    }
}

pub struct Rig {
    sandbox: Sandbox,
}

impl Deref for Rig {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Rig {
    fn new(program: &Path) -> Self {
        assert!(program.exists(), "there is no {}; tests/run installs it", program.display());
        let sandbox = Sandbox::empty();
        sandbox.write("password", format!("{PASSWORD}\n"));
        sandbox.write("data/file", "one");
        sandbox.write("more/file", "two");
        fs::create_dir(sandbox.path("bin")).unwrap();
        symlink(program, sandbox.path("bin/restic")).unwrap();
        Self { sandbox }
    }

    /// A config with the repositories `a` and `b` in folders of those names, both with the keys in `more`.
    pub fn config(more: &str, pipelines: &[&str]) -> String {
        let repository = |name| format!("  {name}: {{ path: {name}, password_command: cat password, {more} }}\n");
        let pipelines: String = pipelines.iter().map(|keys| format!("  - {{ {keys} }}\n")).collect();
        format!("repositories:\n{}{}pipelines:\n{pipelines}", repository("a"), repository("b"))
    }

    /// Such a config with one pipeline `p`.
    pub fn configure(&self, more: &str, jobs: &str) {
        self.write("crestic.yaml", Self::config(more, &[&format!("name: p, jobs: [{jobs}]")]));
    }

    /// An empty repository. `restic init` takes seconds, so they are all copies of one.
    pub fn create(&self, repository: &str) {
        static MODEL: OnceLock<Vec<(PathBuf, Vec<u8>)>> = OnceLock::new();
        let files = MODEL.get_or_init(|| {
            let rig = Self::new(&programs()[0]);
            rig.restic("model", &["init"]).succeeds();
            let key = Path::new("keys").join(&rig.list("model/keys")[0]);
            [key, "config".into()].map(|name| (name.clone(), fs::read(rig.path("model").join(name)).unwrap())).into()
        });
        for folder in ["data", "index", "keys", "locks", "snapshots"] {
            fs::create_dir_all(self.path(repository).join(folder)).unwrap();
        }
        files.iter().for_each(|(name, bytes)| fs::write(self.path(repository).join(name), bytes).unwrap());
    }

    /// Puts a script in restic's place, in which `$REAL` is the program.
    pub fn wrap(&self, script: &str) {
        let path = self.path("bin/restic");
        let real = fs::read_link(&path).unwrap();
        fs::remove_file(&path).unwrap();
        fs::write(&path, format!("#!/bin/sh\nREAL='{}'\n{script}\n", real.display())).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn search_path(&self) -> String {
        format!("{}:/usr/bin:/bin", self.path("bin").display())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.command(arguments);
        command.env("PATH", self.search_path());
        command
    }

    /// Another program, in the same surroundings.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(self.root()).env_clear().env("HOME", self.root()).env("PATH", self.search_path());
        command.stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn back_up(&self) -> Ran {
        self.run(&["backup", "-p", "p", "--print-commands"])
    }

    /// Starts it with its messages going to the file `log`.
    pub fn spawn(&self, arguments: &[&str], log: &str) -> Child {
        let log = fs::File::create(self.path(log)).unwrap();
        self.command(arguments).stdout(Stdio::null()).stderr(log).spawn().unwrap()
    }

    fn restic_command(&self, repository: &str, arguments: &[&str]) -> Command {
        let mut command = self.program("restic");
        command.args(["-r", repository]).args(arguments).env("RESTIC_PASSWORD", PASSWORD);
        command
    }

    pub fn restic(&self, repository: &str, arguments: &[&str]) -> Ran {
        self.restic_command(repository, arguments).output().unwrap().into()
    }

    /// Makes a snapshot without crestic, and returns its id.
    pub fn seed(&self, repository: &str, arguments: &[&str]) -> String {
        let before = self.snapshots(repository);
        self.restic(repository, &[&["backup"], arguments].concat()).succeeds();
        self.snapshots(repository).into_iter().find(|id| !before.contains(id)).unwrap()
    }

    /// Leaves the lock of a killed restic that crestic did not start, and returns its id.
    pub fn leave_stale_lock(&self, repository: &str) -> String {
        let before = self.locks(repository);
        let mut command = self.restic_command(repository, &["backup", "--stdin"]);
        let mut restic = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let input = restic.stdin.take();
        eventually("restic has its lock", || self.locks(repository).len() > before.len());
        restic.kill().unwrap();
        restic.wait().unwrap();
        drop(input);
        self.locks(repository).into_iter().find(|id| !before.contains(id)).unwrap()
    }

    pub fn snapshots(&self, repository: &str) -> Vec<String> {
        self.list(&format!("{repository}/snapshots"))
    }

    pub fn locks(&self, repository: &str) -> Vec<String> {
        self.list(&format!("{repository}/locks"))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| name.len() == 64);
        names.sort();
        names
    }

    /// The first job of `p`'s latest run.
    pub fn last_job(&self) -> Value {
        self.history("p").pop().unwrap()["jobs"][0].take()
    }
}

/// The restic commands that `--print-commands` showed.
pub fn calls(ran: &Ran) -> Vec<&str> {
    ran.stderr.lines().filter_map(|line| line.strip_prefix("+ restic ")?.split(' ').next()).collect()
}
