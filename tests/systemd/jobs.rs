//! What only root can show about jobs.

use crate::support::guest::in_guest;

#[test]
#[ignore = "needs root and systemd"]
fn jobs_and_hooks_drop_to_the_user_and_the_ledger_stays_with_root() {
    in_guest("groupadd extra; useradd -m -G extra worker", |root| {
        root.write_pipeline(
            "user: worker, workdir: '~', hooks: { before: id -un > /dev/stdout },
             jobs: [{ type: command, command: 'echo $HOME $USER $PWD $(id -Gn)' }]",
        );
        let ran = root.crestic(&["exec-pipeline", "p"]).succeeds();
        assert_eq!(ran.stdout, "worker\n/home/worker worker /home/worker worker extra\n");
        assert_eq!(root.shell("stat -c '%U %a' .crestic").stdout, "root 700\n");
        root.shell("test ! -e /home/worker/.crestic").succeeds();
    });
}
