//! Each command at 10, 1,000 and 10,000 pipelines, and inputs past the limits.

use chrono::Utc;

use crate::measure::{self, race, race_to_exit};
use crate::support::Sandbox;

const COMMANDS: [&str; 12] = [
    "validate",
    "next",
    "list p7",
    "cron",
    "exec-pipeline p7 --if-due",
    "exec-pipeline p7",
    "history",
    "missed",
    "status --json",
    "calendar p7",
    "pause p8",
    "install-units --user --unit-dir units",
];

pub fn commands() {
    let sandboxes = [10, 1_000, 10_000].map(|count| {
        // No slot comes during the benchmark, so each call does the same work.
        let month = (Utc::now() + chrono::TimeDelta::days(100)).format("%-m");
        let far_off = |line: &str| {
            line.rsplit_once(" * ")
                .filter(|_| line.contains("cron:"))
                .map_or(line.to_owned(), |(start, end)| format!("{start} {month} {end}"))
        };
        let sandbox = Sandbox::new(&measure::config(count).lines().map(far_off).collect::<Vec<_>>().join("\n"));
        sandbox.run(&["cron"]).succeeds();
        (count, sandbox)
    });
    for line in COMMANDS {
        let words: Vec<&str> = line.split(' ').collect();
        let sizes =
            sandboxes.each_ref().map(|(count, sandbox)| (format!("{line}, {count}"), || sandbox.command(&words)));
        race(5, sizes.each_ref().map(|(label, command)| (label.as_str(), command as _)));
    }
}

pub fn refusals() {
    let many = |keys: &str| {
        format!(
            "pipelines:\n{}",
            (0..100_000).map(|index| format!("- {{ name: p{index}, {keys} }}\n")).collect::<String>()
        )
    };
    let anchors: String =
        (1..30).map(|level| format!("x-{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    let kairos = |body: &str| format!("pipelines: [{{ name: p, timezone: UTC, kairos: '{body}' }}]");
    let inputs: [(&str, &dyn Fn() -> String); 9] = [
        ("a file of 17 MiB", &|| "#".repeat(17 << 20)),
        ("7 million values", &|| format!("pipelines: [{}]", "a,".repeat(7_000_000))),
        ("nesting a million deep", &|| format!("pipelines: {}", "[".repeat(1_000_000))),
        ("aliases of aliases", &|| format!("x-0: &a0 [a]\n{anchors}pipelines: *a29")),
        ("990,000 faulty pipelines", &|| format!("pipelines: [{}]", "{},".repeat(990_000))),
        ("100,000 unknown zones", &|| many("timezone: Europe/Berln")),
        ("100,000 dates that never come", &|| many("cron: 0 0 30 2 *")),
        ("Kairos nested 100,000 deep", &|| kairos(&"(".repeat(100_000))),
        ("a Kairos filter that never matches", &|| kairos("@Gregorian\n\n  everyDay |> filter(d => dayNo(d) > 31)")),
    ];
    for (label, text) in inputs {
        let sandbox = Sandbox::new(&text());
        race_to_exit(1, 3, [(label, &|| sandbox.command(&["validate"]))]);
    }
    println!("=> target: each under 2,000 ms and 256 MiB");
}
