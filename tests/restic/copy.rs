//! Copy jobs.

use crate::rig::{PASSWORD, Rig, with_each_restic};

#[test]
#[ignore = "needs restic"]
fn only_the_destination_is_created_and_it_takes_the_sources_chunker() {
    with_each_restic(|rig| {
        rig.write(
            "crestic.yaml",
            format!(
                "repositories:
                   a: {{ path: a, password_command: echo $WORD, env: {{ WORD: {PASSWORD} }} }}
                   b: {{ path: b, password_command: echo $WORD, env: {{ WORD: another-one }} }}
                 \npipelines: [{{ name: p, jobs: [{{ type: copy, from: a, to: b }}] }}]"
            ),
        );
        rig.back_up().fails().says("the source of a copy is never created");
        assert!(!rig.path("a").exists() && !rig.path("b").exists());

        rig.create("a");
        rig.seed("a", &["data"]);
        rig.back_up().succeeds();
        let chunker = |name| rig.run(&["exec", "-r", name, "cat", "config"]).json()["chunker_polynomial"].take();
        assert!(chunker("a").is_string() && chunker("a") == chunker("b"));
        assert_eq!(rig.last_job()["details"]["snapshot_ids"][0], rig.snapshots("b")[0][..8]);
    });
}

#[test]
#[ignore = "needs restic"]
fn retention_after_a_copy_touches_only_what_it_selects() {
    with_each_restic(|rig| {
        ["a", "b"].iter().for_each(|name| rig.create(name));
        let mut others = Vec::new();
        for _ in 0..2 {
            rig.seed("a", &["--tag=x", "--host=elsewhere", "data"]);
            others.extend([rig.seed("b", &["--tag=x", "more"]), rig.seed("b", &["data"])]);
        }
        rig.seed("a", &["data"]);
        rig.configure("forget_options: { keep-last: 1 }", "{ type: copy, from: a, to: b, options: { tag: x } }");
        rig.back_up().succeeds();
        let (left, details) = (rig.snapshots("b"), &rig.last_job()["details"]);
        assert!(left.len() == 5 && others.iter().all(|id| left.contains(id)));
        assert_eq!([&details["snapshots_copied"], &details["snapshots_removed"]], [2, 1]);
        assert_eq!(rig.snapshots("a").len(), 3);
    });
}

#[test]
#[ignore = "needs restic"]
fn crossed_copies_do_not_wait_for_each_other() {
    with_each_restic(|rig| {
        for (name, source) in [("a", "data"), ("b", "more")] {
            rig.create(name);
            rig.seed(name, &[source]);
        }
        let pipelines = [
            "name: there, timeout: 80s, jobs: [{ type: copy, from: a, to: b }]",
            "name: back, timeout: 80s, jobs: [{ type: copy, from: b, to: a }]",
        ];
        rig.write("crestic.yaml", Rig::config("", &pipelines));
        for (name, mut runner) in ["there", "back"].map(|name| (name, rig.spawn(&["exec-pipeline", name], name))) {
            assert!(runner.wait().unwrap().success(), "{}", rig.read(name));
        }
        assert!(rig.snapshots("a").len() >= 2 && rig.snapshots("b").len() >= 2);
    });
}
