//! Repositories on a REST server on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::locks::{SLOW_JOB, kill_with_its_restic, start_slow_backup};
use crate::rig::{PASSWORD, Rig, calls, with_each_restic};
use crate::support::eventually;
use crate::support::server::Server;

const USER: &str = "key-7391";
const SECRET: &str = "s3cr3t-4826";

/// Serves the rig's folder.
struct RestServer(Child);

impl RestServer {
    fn start(rig: &Rig, port: u16) -> Self {
        let mut rclone = rig.program("rclone");
        rclone.args(["serve", "restic", ".", "--cache-objects=false", "--addr", &format!("127.0.0.1:{port}")]);
        let server =
            Self(rclone.env("RCLONE_USER", USER).env("RCLONE_PASS", SECRET).stderr(Stdio::null()).spawn().unwrap());
        eventually("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }
}

impl Drop for RestServer {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Puts the repository `a` on a free port, and returns that.
fn configure(rig: &Rig, keys: &str) -> u16 {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let config = Rig::config("forget_options: { keep-last: 1 }", &[&format!("name: p, {keys}")]);
    let address = format!("path: 'rest:http://{USER}:{SECRET}@127.0.0.1:{port}/a',");
    rig.write("crestic.yaml", config.replace("path: a,", &address));
    port
}

#[test]
#[ignore = "needs restic and rclone"]
fn a_job_outlasts_a_late_network_but_not_a_wrong_password() {
    with_each_restic(|rig| {
        let job = "{ type: backup, from: data, to: a, retry_delay: 3s }";
        let port = configure(rig, &format!("jobs: [{job}]"));
        let mut runner = rig.spawn(&["exec-pipeline", "p"], "log");
        eventually("the first try has failed", || rig.read("log").contains("connection refused"));
        let _server = RestServer::start(rig, port);
        assert!(runner.wait().unwrap().success(), "{}", rig.read("log"));
        assert_eq!(calls(&rig.back_up().succeeds()).len(), 4);
        assert_eq!(rig.snapshots("a").len(), 1);

        rig.write("password", "another");
        rig.back_up().fails().says("wrong password");
        assert_eq!(rig.last_job()["attempts"], 1);
    });
}

#[test]
#[ignore = "needs restic and rclone"]
fn retries_repeat_only_what_failed_and_show_no_credentials() {
    with_each_restic(|rig| {
        let pings = Server::ok();
        let job = "{ type: backup, from: data, to: a, retry_delay: 10ms }";
        let hooks = "hooks: { failure: 'echo \"$CRESTIC_ERROR\"' }";
        let _server = RestServer::start(
            rig,
            configure(rig, &format!("healthcheck_url: '{}', {hooks}, jobs: [{job}]", pings.url)),
        );
        rig.create("a");
        rig.leave_stale_lock("a");
        rig.back_up().fails().says("retry 3 of 3");
        assert_eq!(rig.snapshots("a").len(), 1);

        std::fs::rename(rig.path("a"), rig.path("unmounted")).unwrap();
        let ran = rig.run(&["exec-pipeline", "p", "--print-commands"]).fails().says("it has existed before");
        assert!(!rig.path("a").exists());
        let told = [ran.stdout, ran.stderr, pings.requests()[1].body.clone(), format!("{:?}", rig.history("p"))];
        for text in told {
            assert!(
                text.contains("127.0.0.1") && ![USER, SECRET, PASSWORD].iter().any(|it| text.contains(it)),
                "{text}"
            );
        }
    });
}

#[test]
#[ignore = "needs restic and rclone"]
fn a_killed_runs_lock_is_cleared_unless_a_strangers_would_go_with_it() {
    with_each_restic(|rig| {
        rig.create("a");
        let job = SLOW_JOB.replace("to: a,", "to: a, retries: 0,");
        let _server = RestServer::start(rig, configure(rig, &format!("jobs: [{job}]")));
        let strangers = rig.leave_stale_lock("a");
        kill_with_its_restic(start_slow_backup(rig));
        rig.run(&["check", "-r", "a"]).fails().says("which stays");
        assert_eq!(rig.locks("a").len(), 2);

        std::fs::remove_file(rig.path("a/locks").join(strangers)).unwrap();
        rig.write("go", "");
        rig.back_up().succeeds().says("cleared the lock");
        assert!(rig.locks("a").is_empty());
    });
}
