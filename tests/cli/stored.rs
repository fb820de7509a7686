//! Ledgers as released versions stored them. These files never change: a new format adds a folder.

use crate::support::Sandbox;

#[test]
fn a_ledger_of_version_0_1_opens_whole() {
    let sandbox = Sandbox::new(include_str!("../stored/0.1/crestic.yaml"));
    let state = sandbox.state_file().display().to_string();
    let book = sandbox.book_folder("p").display().to_string();
    sandbox.write(&state, include_str!("../stored/0.1/state.json"));
    sandbox.write(&format!("{book}/history.jsonl"), include_str!("../stored/0.1/history.jsonl"));
    sandbox.write(&format!("{book}/run-0"), include_str!("../stored/0.1/run-0"));

    assert!(!sandbox.run(&["cron"]).succeeds().stderr.contains("damaged"));
    let history = sandbox.history("p");
    assert_eq!(
        sandbox.outcomes("p"),
        ["succeeded", "missed", "failed", "succeeded", "interrupted", "missed", "succeeded"]
    );
    assert_eq!(
        (&history[1]["slots"], &history[2]["output"], &history[3]["by_hand"]),
        (&3.into(), &"said".into(), &true.into())
    );
    assert_eq!(history[2]["jobs"][0]["exit_code"], 1);
    assert_eq!(history[5]["slot"], "2026-01-07T02:00:00Z");
    assert_eq!(sandbox.lines("log").len(), 1);
}
