//! Runs the real binary in a temporary home.

// Each test crate uses its own share of these.
#![allow(dead_code)]

pub mod guest;
pub mod scheduler;
pub mod server;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_crestic");

/// A folder that is the home, the working folder and the config's folder at once. Its zone is UTC.
pub struct Sandbox {
    folder: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn empty() -> Self {
        Self { folder: tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir().unwrap() }
    }

    pub fn new(config: &str) -> Self {
        let sandbox = Self::empty();
        sandbox.write("crestic.yaml", config);
        sandbox
    }

    /// A config with one pipeline `p`, whose other keys are given in flow style.
    pub fn with_pipeline(keys: &str) -> Self {
        Self::new(&format!("pipelines:\n  - {{ name: p, {keys} }}\n"))
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        self.read(name).lines().map(str::to_owned).collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments).current_dir(self.root()).env_clear().stdin(Stdio::null());
        command.env("HOME", self.root()).env("TZ", "UTC").env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// Starts it with its output thrown away.
    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    pub fn history(&self, name: &str) -> Vec<Value> {
        serde_json::from_value(self.run(&["history", name, "--json"]).succeeds().json()).unwrap()
    }

    pub fn outcomes(&self, name: &str) -> Vec<String> {
        self.history(name).iter().map(|record| record["outcome"].as_str().unwrap().to_owned()).collect()
    }

    pub fn state_file(&self) -> PathBuf {
        let config = crestic::config::ConfigId::of(&self.path("crestic.yaml"));
        crestic::ledger::state_path(&self.path(".crestic"), &config)
    }

    /// Where the ledger keeps a pipeline's history.
    pub fn book_folder(&self, name: &str) -> PathBuf {
        let tag = crestic::config::ConfigId::of(&self.path("crestic.yaml")).file_tag();
        self.path(&format!(".crestic/crestic-ledger-{tag}/pipelines/{name}"))
    }

    /// Writes a state file as Go crestic would, so that the slots since `last_run` are owed.
    pub fn set_last_run(&self, names: &[&str], last_run: DateTime<Utc>) {
        let entries: serde_json::Map<_, _> =
            names.iter().map(|name| (name.to_string(), json!({ "last_run": last_run }))).collect();
        fs::create_dir_all(self.path(".crestic")).unwrap();
        fs::write(self.state_file(), json!({ "pipelines": entries }).to_string()).unwrap();
    }
}

impl Sandbox {
    /// `p` with a daily slot two hours ago, of which the last `days` are owed. Returns them, oldest first.
    pub fn after_outage(days: i64, keys: &str) -> (Self, Vec<String>) {
        let latest = hours_ago(2);
        let sandbox = Self::with_pipeline(&format!("cron: '{}', {keys}", daily_at(latest)));
        sandbox.set_last_run(&["p"], hours_ago(24 * days - 10));
        let slot = |age| (latest - TimeDelta::days(age)).format("%FT%TZ").to_string();
        (sandbox, (0..days).rev().map(slot).collect())
    }

    /// `SLOT OUTCOME` for each entry of `crestic missed`.
    pub fn missed(&self, arguments: &[&str]) -> Vec<String> {
        let listed = self.run(&[&["missed", "--json"], arguments].concat()).succeeds().json();
        let text = |entry: &Value| format!("{} {}", entry["slot"], entry["outcome"]).replace('"', "");
        listed.as_array().unwrap().iter().map(text).collect()
    }

    /// The first pipeline's entry in `crestic status --json`, whose exit code must agree with it.
    #[track_caller]
    pub fn status(&self) -> Value {
        let ran = self.run(&["status", "--json"]);
        let entry = ran.json()[0].take();
        ran.exits(i32::from(entry["healthy"] != true));
        entry
    }

    /// Checks the first pipeline's health, and how each of its problems starts.
    #[track_caller]
    pub fn has_status(&self, healthy: bool, starts: &[&str]) {
        let entry = self.status();
        let problems = entry["problems"].as_array().unwrap();
        let fits = problems.iter().zip(starts).all(|(problem, start)| problem.as_str().unwrap().starts_with(start));
        assert!(entry["healthy"] == healthy && fits && problems.len() == starts.len(), "{entry:#}");
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\nstdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        self.exits(1)
    }

    /// Checks that stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in stderr: {}", self.stderr);
        self
    }

    /// Checks that stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in stdout: {}", self.stdout);
        self
    }

    /// Checks that stdout has no line over 80 columns, and nothing that could steer a terminal.
    #[track_caller]
    pub fn fits_the_screen(self) -> Self {
        let fits = |line: &str| line.chars().count() <= 80 && !line.contains(char::is_control);
        assert!(self.stdout.split('\n').all(fits), "{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}

/// Waits, generously, for something that must happen.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(90), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(40));
    }
}

pub fn hours_ago(hours: i64) -> DateTime<Utc> {
    Utc::now() - TimeDelta::hours(hours)
}

/// A daily cron expression in UTC that fires at the time of day of `at`.
pub fn daily_at(at: DateTime<Utc>) -> String {
    at.format("%-S %-M %-H * * *").to_string()
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}

pub fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

/// A file of the vectors that lie beside the checkout.
pub fn shared(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(name);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// For seeded tests. `$CRESTIC_TEST_SEED` tries another.
pub fn seed() -> u64 {
    std::env::var("CRESTIC_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}
