//! What one run costs, and reading a config.

use std::process::Command;

use crate::measure::{self, peer, print_ratio, race};
use crate::support::Sandbox;
use crate::support::server::Server;

pub fn one_run() {
    let server = Server::ok();
    let sandbox = Sandbox::with_pipeline(&format!(
        "healthcheck_url: '{}/a', jobs: [{{ type: command, command: 'true' }}]",
        server.url
    ));
    let ours = ("exec-pipeline of `true`, two pings", &(|| sandbox.command(&["exec-pipeline", "p"])) as _);
    let Some((flock, _)) = peer("flock").zip(peer("curl")) else {
        race(100, [ours]);
        return;
    };
    let wrapped = || {
        let mut command = Command::new(&flock);
        let ping = format!("curl -fsS --noproxy '*' -d p {}/a", server.url);
        command.arg(sandbox.path("lock")).args(["-c", &format!("{ping}/start; true; {ping}")]);
        command
    };
    let [ours, theirs] = race(100, [ours, ("flock, `true`, two curl calls", &wrapped)]);
    print_ratio("share of the peer's CPU", ours.cpu, theirs.cpu, "at most 0.5, and under 10 MiB");
}

pub fn validate() {
    let sandbox = Sandbox::new(&measure::config(1_000));
    let ours = ("validate, 1,000 pipelines", &(|| sandbox.command(&["validate"])) as _);
    let Some(yacron) = peer("yacron") else {
        race(20, [ours]);
        return;
    };
    sandbox.write("yacron.yaml", measure::yacron_config(1_000));
    let checked = || {
        let mut command = Command::new(&yacron);
        command.arg("--validate-config").arg("-c").arg(sandbox.path("yacron.yaml"));
        command
    };
    let [ours, theirs] = race(5, [ours, ("yacron --validate-config, 1,000 jobs", &checked)]);
    print_ratio("times faster", theirs.wall, ours.wall, "at least 50");
}
