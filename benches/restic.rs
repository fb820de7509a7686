//! A small backup job, beside the restic calls that it cannot do without.

use std::process::Command;

use crate::measure::{peer, print_ratio, race};
use crate::support::Sandbox;

const BARE: &str = "restic backup data && restic check && restic forget --keep-last 3";

pub fn small_backup() {
    if peer("restic").is_none() {
        return;
    }
    let sandbox = Sandbox::new(
        "repositories:
           ours: { path: ours, password_command: cat password, forget_options: { keep-last: 3 } }
         \npipelines: [{ name: p, jobs: [{ type: backup, from: data, to: ours }] }]",
    );
    sandbox.write("password", "benchmark-1");
    (0..100).for_each(|index| sandbox.write(&format!("data/{index}"), index.to_string().repeat(1_000)));
    let shell = |repository: &str, script: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(sandbox.root()).env("HOME", sandbox.root());
        command.env("RESTIC_REPOSITORY", repository).env("RESTIC_PASSWORD_COMMAND", "cat password");
        command
    };
    // Copies of one repository, because `init` tunes the key derivation to the load of the moment.
    let created = shell("ours", "restic init && cp -a ours bare && cp -a ours probed").output().unwrap();
    assert!(created.status.success(), "{created:?}");
    let [ours, bare, probed] = race(
        15,
        [
            ("backup job, 100 files, check and retention", &|| sandbox.command(&["backup", "--all"])),
            ("restic backup, check and forget", &|| shell("bare", BARE)),
            ("the same after `stats`, as in Go crestic", &|| shell("probed", &format!("restic stats && {BARE}"))),
        ],
    );
    print_ratio("share of the bare calls' time", ours.wall, bare.wall, "at most 1.05");
    print_ratio("share of Go crestic's sequence", ours.wall, probed.wall, "below 1");
}
