//! A real `cargo lambda watch` that serves the function in `function/`. `tests/setup/lambda.sh` provides both.

use std::env;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

pub const FUNCTION: &str = "tinyfn";

/// The least that the function takes for an event.
pub const EVENT: &str = r#"{"source":"test","detail-type":"Test","detail":{}}"#;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn program() -> PathBuf {
    in_project("target/cargo-lambda/bin/cargo-lambda")
}

/// A `PATH` that starts with the folder of cargo-lambda.
pub fn search_path() -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    env::join_paths([program().parent().unwrap().to_owned()].into_iter().chain(env::split_paths(&inherited))).unwrap()
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Watch {
    pub port: u16,
    process: Child,
    _config_home: tempfile::TempDir,
}

impl Watch {
    pub fn start() -> Self {
        Self::start_on("127.0.0.1", free_port())
    }

    /// Returns once the function has answered a first call.
    pub fn start_on(address: &str, port: u16) -> Self {
        let config_home = tempfile::tempdir().unwrap();
        let process = Command::new(program())
            .args(["lambda", "watch", "--ignore-changes", "--invoke-address", address])
            .args(["--invoke-port", &port.to_string()])
            .current_dir(in_project("tests/lambda/function/.package"))
            .env("CARGO_TARGET_DIR", in_project("target/lambda-function"))
            .env("XDG_CONFIG_HOME", config_home.path())
            .envs([("AWS_ACCESS_KEY_ID", "none"), ("AWS_SECRET_ACCESS_KEY", "none"), ("AWS_REGION", "us-east-1")])
            .envs([("AWS_EC2_METADATA_DISABLED", "true"), ("CARGO_NET_OFFLINE", "true"), ("DO_NOT_TRACK", "1")])
            .env("NO_PROXY", "127.0.0.1,::1")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("tests/setup/lambda.sh installs cargo-lambda");
        let watch = Self { port, process, _config_home: config_home };
        let start = Instant::now();
        while !answers(address, port).unwrap_or(false) {
            assert!(start.elapsed() < Duration::from_secs(120), "`cargo lambda watch` does not serve the function");
            thread::sleep(Duration::from_millis(50));
        }
        watch
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

fn answers(address: &str, port: u16) -> std::io::Result<bool> {
    let mut stream = TcpStream::connect((address, port))?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    let head = format!("POST /2015-03-31/functions/{FUNCTION}/invocations HTTP/1.1\r\nhost: localhost\r\n");
    write!(stream, "{head}content-length: {}\r\n\r\n{EVENT}", EVENT.len())?;
    let mut status = [0; 12];
    stream.read_exact(&mut status)?;
    Ok(status.ends_with(b"200"))
}

impl Drop for Watch {
    /// On SIGTERM it ends its function too.
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
        let start = Instant::now();
        while self.process.try_wait().is_ok_and(|status| status.is_none()) && start.elapsed().as_secs() < 10 {
            thread::sleep(Duration::from_millis(20));
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
