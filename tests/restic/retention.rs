//! Whose snapshots a policy may remove.

use crate::rig::{calls, with_each_restic};

const OLD: &str = "--time=2020-01-01 00:00:00";

#[test]
#[ignore = "needs restic"]
fn a_job_thins_only_its_own_snapshots() {
    with_each_restic(|rig| {
        rig.create("a");
        let own = rig.seed("a", &["--tag=y,x", "data", OLD]);
        let mut others = Vec::new();
        for arguments in [
            &["--tag=x,y,z", "data"][..],
            &["--tag=x", "data"],
            &["--tag=x,y", "data", "more"],
            &["--tag=x,y", "data", "--host=elsewhere"],
        ] {
            others.extend([rig.seed("a", arguments), rig.seed("a", &[arguments, &[OLD]].concat())]);
        }
        let job = "{ type: backup, from: data/, to: a, check: false, options: { tag: [x, y] } }";
        rig.configure("forget_options: { keep-last: 1, prune: true }", job);
        // The second run knows every snapshot, and must still not trust restic's filters.
        for _ in 0..2 {
            rig.back_up().succeeds().says("+ restic forget --prune -- ");
            let left = rig.snapshots("a");
            assert!(
                left.len() == others.len() + 1 && others.iter().all(|id| left.contains(id)) && !left.contains(&own)
            );
        }
    });
}

#[test]
#[ignore = "needs restic"]
fn an_untagged_job_spares_tagged_snapshots_and_soon_needs_one_call() {
    with_each_restic(|rig| {
        rig.create("a");
        let tagged = [OLD, "--force"].map(|more| rig.seed("a", &["--tag=x", "data", more]));
        rig.configure("forget_options: { keep-last: 1 }", "{ type: backup, from: data, to: a, check: false }");
        for _ in 0..2 {
            assert_eq!(calls(&rig.back_up().succeeds()), ["backup", "forget"]);
        }
        let left = rig.snapshots("a");
        assert!(left.len() == 3 && tagged.iter().all(|id| left.contains(id)));
    });
}

#[test]
#[ignore = "needs restic"]
fn sources_from_a_list_are_found_by_their_new_snapshot() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.write("list", "more\n");
        let own = rig.seed("a", &["data", "more"]);
        [OLD, "--force"].iter().for_each(|more| drop(rig.seed("a", &["data", more])));
        let job = "{ type: backup, from: data, to: a, check: false, options: { files-from: list } }";
        rig.configure("forget_options: { keep-last: 1 }", job);
        rig.back_up().succeeds();
        assert!(rig.snapshots("a").len() == 3 && !rig.snapshots("a").contains(&own));
    });
}

#[test]
#[ignore = "needs restic"]
fn a_policy_is_skipped_refused_or_taken_as_written() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.seed("a", &["--host=elsewhere", "more"]);
        let configure = |policy| {
            rig.configure(
                &format!("forget_options: {{ {policy} }}"),
                "{ type: backup, from: data, to: a, check: false }",
            );
        };
        configure("keep-last: 0, prune: true");
        assert_eq!(calls(&rig.back_up().succeeds()), ["backup"]);
        for policy in ["keep-tag: typo", "keep-tag: typo, group-by: host"] {
            configure(policy);
            rig.back_up().fails().says("refusing");
        }
        rig.run(&["forget", "-r", "a"]).fails().says("refusing");
        assert_eq!(rig.snapshots("a").len(), 4);

        configure("keep-last: 1, group-by: ''");
        rig.back_up().succeeds();
        assert_eq!(rig.snapshots("a").len(), 1);
    });
}

#[test]
#[ignore = "needs restic"]
fn upkeep_can_have_jobs_of_its_own() {
    with_each_restic(|rig| {
        rig.create("a");
        let others = [OLD, "--force"].map(|more| rig.seed("a", &["--host=elsewhere", "data", more]));
        rig.seed("a", &["more", OLD]);
        rig.write("more/file", "changed");
        rig.configure(
            "forget_options: { keep-last: 5 }",
            "{ type: backup, from: more, to: a, check: false, forget: false },
             { type: forget, to: a, options: { keep-last: 1 } },
             { type: prune, repository: a, options: { max-unused: 0 } },
             { type: check, to: a, options: { read-data: true } }",
        );
        let ran = rig.back_up().succeeds().prints("read all data").prints("repacking");
        assert_eq!(calls(&ran), ["backup", "forget", "prune", "check"]);
        let left = rig.snapshots("a");
        assert!(left.len() == 3 && others.iter().all(|id| left.contains(id)));
    });
}
