//! Timing commands in turns, so that a noisy moment hits them all alike.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

/// Medians.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub wall: Duration,
    /// With that of the children that it waited for.
    pub cpu: Duration,
    /// Of the largest process, in one run.
    pub peak_bytes: u64,
}

/// A label, and a way to set up one run. Setting up is not timed.
pub type Contestant<'a> = (&'a str, &'a dyn Fn() -> Command);

/// Runs each `rounds` times after a warm-up that measures memory, prints a line for each, and returns their costs.
pub fn race<const N: usize>(rounds: usize, contestants: [Contestant<'_>; N]) -> [Cost; N] {
    race_to_exit(0, rounds, contestants)
}

/// The same for commands that must end with this exit status.
pub fn race_to_exit<const N: usize>(code: i32, rounds: usize, contestants: [Contestant<'_>; N]) -> [Cost; N] {
    let once = |command| once(command, code);
    let peaks = contestants.map(|(_, prepare)| peak_bytes(&prepare()));
    let turns: Vec<[_; N]> = (0..rounds).map(|_| contestants.map(|(_, prepare)| once(prepare()))).collect();
    std::array::from_fn(|index| {
        let own = || turns.iter().map(|turn| turn[index]);
        let cost = Cost {
            wall: median(own().map(|(wall, _)| wall)),
            cpu: median(own().map(|(_, cpu)| cpu)),
            peak_bytes: peaks[index],
        };
        let (wall, cpu, peak) = (millis(cost.wall), millis(cost.cpu), cost.peak_bytes as f64 / f64::from(1 << 20));
        println!("{:<52} {wall:>9.1} ms wall {cpu:>9.1} ms CPU {peak:>6.1} MiB", contestants[index].0);
        cost
    })
}

/// Through GNU time, because a child of this benchmark would be charged the benchmark's own memory.
fn peak_bytes(command: &Command) -> u64 {
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut timed = Command::new("time");
    timed
        .args(["--quiet", "--format=%M", "--output"])
        .arg(report.path())
        .arg(command.get_program())
        .args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    timed.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    timed.stdout(Stdio::null()).stderr(Stdio::null()).status().expect("the benchmark needs GNU time");
    std::fs::read_to_string(report).unwrap().trim().parse::<u64>().unwrap() << 10
}

/// Wall time and CPU time.
fn once(mut command: Command, code: i32) -> (Duration, Duration) {
    let start = Instant::now();
    let used = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap().wait4().unwrap();
    let wall = start.elapsed();
    assert_eq!(used.status.code(), Some(code), "{command:?}");
    (wall, used.rusage.utime + used.rusage.stime)
}

pub fn median<T: Ord>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<T> = values.into_iter().collect();
    values.sort();
    values.swap_remove(values.len() / 2)
}

pub fn millis(length: Duration) -> f64 {
    length.as_secs_f64() * 1e3
}

pub fn print_ratio(what: &str, numerator: Duration, denominator: Duration, target: &str) {
    println!("=> {what}: {:.2} (target: {target})", numerator.as_secs_f64() / denominator.as_secs_f64());
}

/// A peer on `PATH`. Says so if there is none.
pub fn peer(program: &str) -> Option<PathBuf> {
    let found = crestic::host::find_program(program, &std::env::var_os("PATH").unwrap_or_default());
    if found.is_none() {
        println!("not compared: there is no {program} on PATH");
    }
    found
}

/// Five-field cron expressions of the kinds that people write.
pub fn schedules(count: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    let mut schedule = || {
        let (minute, hour) = (random.u8(0..60), random.u8(0..24));
        match random.u8(0..6) {
            0 => format!("*/{} * * * *", [5, 10, 15, 30][random.usize(0..4)]),
            1 => format!("{minute} * * * *"),
            2 => format!("{minute} {hour} * * 1-5"),
            3 => format!("{minute} {hour} {} * *", random.u8(1..29)),
            _ => format!("{minute} {hour} * * *"),
        }
    };
    (0..count).map(|_| schedule()).collect()
}

/// A config of one-job pipelines named `p0` and so on.
pub fn config(count: usize) -> String {
    let pipeline = |(index, cron): (usize, &String)| {
        format!(
            "  - name: p{index}\n    cron: \"{cron}\"\n    jobs:\n      - type: command\n        command: echo {index}\n"
        )
    };
    "pipelines:\n".to_owned() + &schedules(count).iter().enumerate().map(pipeline).collect::<String>()
}

/// The same for yacron.
pub fn yacron_config(count: usize) -> String {
    let job = |(index, cron): (usize, &String)| {
        format!("  - name: p{index}\n    schedule: \"{cron}\"\n    command: echo {index}\n")
    };
    "jobs:\n".to_owned() + &schedules(count).iter().enumerate().map(job).collect::<String>()
}
