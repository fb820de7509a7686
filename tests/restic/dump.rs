//! `stdin_command`

use crate::rig::{Rig, with_each_restic};

fn configure(rig: &Rig, command: &str) {
    let job = format!("{{ type: backup, to: a, check: false, stdin_filename: db.sql, stdin_command: '{command}' }}");
    rig.configure("forget_options: { keep-last: 1 }", &job);
}

#[test]
#[ignore = "needs restic"]
fn a_dump_is_saved_whole_and_thinned() {
    with_each_restic(|rig| {
        rig.create("a");
        for command in ["yes | head -n 9", "seq 300000"] {
            configure(rig, command);
            rig.back_up().succeeds();
        }
        assert_eq!(rig.snapshots("a").len(), 1);
        let restored = rig.run(&["exec", "-r", "a", "dump", "latest", "/db.sql"]).succeeds().stdout;
        assert!(restored.lines().map(|line| line.parse::<u32>().unwrap()).eq(1..=300_000));
    });
}

#[test]
#[ignore = "needs restic"]
fn a_failed_dump_leaves_no_snapshot_and_no_lock() {
    with_each_restic(|rig| {
        rig.create("a");
        for (command, cause) in [
            ("exit 4", "stdin_command: exit status 4"),
            ("true", "stdin_command: it printed nothing"),
            ("echo half; exit 4", "stdin_command: exit status 4"),
            ("seq 300000; kill -9 $$", "stdin_command: killed by SIGKILL"),
            ("(seq 300000; exit 5) | cat", "stdin_command: exit status 5"),
        ] {
            configure(rig, command);
            rig.back_up().fails().says(cause);
            assert!(rig.snapshots("a").is_empty() && rig.locks("a").is_empty(), "{command}");
        }
        rig.write("password", "another");
        configure(rig, "yes");
        rig.back_up().fails().says("restic backup failed").says("wrong password");
    });
}

#[test]
#[ignore = "needs restic"]
fn unnamed_dumps_do_not_push_each_other_out() {
    with_each_restic(|rig| {
        rig.create("a");
        let job = |name| format!("{{ type: backup, name: {name}, to: a, check: false, stdin_command: echo {name} }}");
        rig.configure("forget_options: { keep-last: 1 }", &["shop", "wiki"].map(job).join(", "));
        rig.back_up().succeeds();
        assert_eq!(rig.snapshots("a").len(), 2);
        assert_eq!(rig.restic("a", &["dump", "latest", "/p.wiki"]).succeeds().stdout, "wiki\n");
    });
}
