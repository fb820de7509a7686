//! One Lambda call, and how punctual and how small the foreground scheduler is.

// The tests use the rest of it.
#[allow(dead_code)]
#[path = "../tests/lambda/watch.rs"]
mod watch;

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::measure::{self, median, millis, peer, print_ratio, race};
use crate::support::scheduler::Scheduler;
use crate::support::{Sandbox, daily_at};
use watch::{EVENT, FUNCTION, Watch};

const PIPELINES: usize = 1_000;

pub fn call() {
    if !watch::program().exists() {
        println!("not measured: `tests/run` installs cargo-lambda and builds the function");
        return;
    }
    let watch = Watch::start();
    let job = format!("type: lambda, function: {FUNCTION}, endpoint: '{}'", watch.endpoint());
    let sandbox = Sandbox::with_pipeline(&format!("jobs: [{{ {job} }}]"));
    let invoke = |program: &str| {
        let mut command = Command::new(program);
        command.args(["lambda", "invoke", FUNCTION, "--data-ascii", EVENT, "--invoke-address", "127.0.0.1"]);
        command.args(["--invoke-port", &watch.port.to_string()]).env("PATH", watch::search_path());
        command.env("NO_PROXY", "127.0.0.1").env("XDG_CONFIG_HOME", sandbox.root());
        command
    };
    let [ours, theirs, _] = race(
        100,
        [
            ("exec-pipeline of one warm Lambda job", &|| sandbox.command(&["exec-pipeline", "p"])),
            ("cargo lambda invoke", &|| invoke("cargo")),
            ("cargo-lambda lambda invoke", &|| invoke("cargo-lambda")),
        ],
    );
    print_ratio("share of the time of `cargo lambda invoke`", ours.wall, theirs.wall, "at most 0.25");
}

pub fn foreground() {
    lateness("run, one pipeline", "pipelines:\n");
    lateness("run, beside 1,000 other pipelines", &measure::config(PIPELINES));

    let sandbox = Sandbox::new(&measure::config(PIPELINES));
    let scheduler = Scheduler::start(&sandbox);
    print_idle_size("run, idle with 1,000 pipelines", scheduler.child.id());
    drop(scheduler);

    let cron = daily_at(chrono::Utc::now());
    let pipeline =
        |index| format!("  - {{ name: p{index}, cron: '{cron}', jobs: [{{ type: command, command: ['true'] }}] }}\n");
    let sandbox = Sandbox::new(&format!("pipelines:\n{}", (0..PIPELINES).map(pipeline).collect::<String>()));
    let scheduler = Scheduler::start(&sandbox);
    scheduler.wait_for("succeeded", PIPELINES);
    print_idle_size("run, idle after all 1,000 ran at once", scheduler.child.id());
    println!("=> target: within 25 ms at the median, and under 16 MiB");

    if let Some(yacron) = peer("yacron") {
        sandbox.write("yacron.yaml", measure::yacron_config(PIPELINES));
        let mut command = Command::new(yacron);
        command.arg("-c").arg(sandbox.path("yacron.yaml")).stdout(Stdio::null()).stderr(Stdio::null());
        let mut yacron = command.spawn().unwrap();
        // It takes several seconds to read its config.
        sleep(Duration::from_secs(20));
        print_idle_size("yacron, idle with 1,000 jobs", yacron.id());
        yacron.kill().and_then(|()| yacron.wait()).unwrap();
    }
}

/// From the slot to the moment at which the job's own program reads the clock.
fn lateness(label: &str, config_so_far: &str) {
    const SLOTS: usize = 20;
    let job = "{ type: command, command: [date, '+clock %s %N'] }";
    let sandbox = Sandbox::new(&format!(
        "{config_so_far}  - {{ name: t, cron: '* * * * * *', catch_up: none, jobs: [{job}] }}\n"
    ));
    let scheduler = Scheduler::start(&sandbox);
    // Watching the log would compete with what is measured.
    sleep(Duration::from_secs(SLOTS as u64));
    scheduler.wait_for("t: succeeded", SLOTS);
    let slots = sandbox.history("t").into_iter().filter(|record| record["outcome"] == "succeeded");
    let slots = slots.map(|record| chrono::DateTime::parse_from_rfc3339(record["slot"].as_str().unwrap()).unwrap());
    let log = scheduler.log();
    let readings = log.lines().filter_map(|line| line.strip_prefix("clock ")?.split_once(' '));
    let delays: Vec<Duration> = slots
        .zip(readings)
        .map(|(slot, (seconds, nanoseconds))| {
            let whole = seconds.parse::<u64>().unwrap() - slot.timestamp().cast_unsigned();
            Duration::new(whole, nanoseconds.parse().unwrap())
        })
        .collect();
    let (usual, worst) = (median(delays.iter().copied()), *delays.iter().max().unwrap());
    println!("{label:<52} {:>9.1} ms after the slot {:>9.1} ms at worst", millis(usual), millis(worst));
}

fn print_idle_size(label: &str, pid: u32) {
    sleep(Duration::from_secs(5));
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")).unwrap();
    println!("{label:<52} {:>9.1} MiB resident", resident.parse::<f64>().unwrap() / 1024.0);
}
