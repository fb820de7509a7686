//! `install-units` and `uninstall-units`, as files and transient.

use crate::support::guest::{Guest, Scope, in_both_scopes, in_guest};
use crate::support::{Ran, daily_at, eventually};
use crate::{LOG_SLOT, NEVER, install, seconds_ahead};

const TRANSIENT: &[&str] = &["install-units", "--transient"];
const WAITS: &str = "jobs: [{ type: command, command: 'echo began >> log; until test -e go; do sleep 0.1; done' }]";

/// What changes when the timer or the service is started anew.
fn lives(guest: &Guest) -> [String; 2] {
    ["timer", "service"].map(|kind| guest.property(&guest.unit("p", kind), "InvocationID"))
}

fn check_reapplying(guest: &Guest, command: &[&str]) {
    let cron = daily_at(seconds_ahead(5));
    let config = |more: &str| format!("timezone: UTC\npipelines:\n- {{ name: p, cron: '{cron}', {WAITS}, {more} }}\n");
    guest.write("crestic.yaml", &(config("") + &format!("- {{ name: old, {NEVER}, {LOG_SLOT} }}")));
    guest.crestic(command).succeeds();
    eventually("the job runs", || !guest.lines("log").is_empty());
    let before = lives(guest);
    guest.crestic(command).succeeds().says("up to date");
    assert_eq!(lives(guest), before);

    guest.write("crestic.yaml", &config("systemd: { service: { Nice: 5 }, timer: { WakeSystem: false } }"));
    guest.crestic(command).succeeds();
    assert_eq!(guest.units("crestic-old-*"), [""; 0]);
    assert_eq!(lives(guest)[1], before[1]);
    guest.write("go", "");
    eventually("the run has ended well", || guest.outcomes("p") == ["succeeded"]);
    eventually("the service has its new setting", || guest.property(&guest.unit("p", "service"), "Nice") == "5");
    guest.wait_for_state(&guest.unit("p", "timer"), "active");

    guest.shell("rm crestic.yaml").succeeds();
    guest.crestic(&["uninstall-units"]).succeeds();
    eventually("no unit is left", || guest.units("*crestic-*").is_empty());
    let places = if guest.scope == Scope::System { "/etc/systemd /var/lib/systemd" } else { "." };
    assert_eq!(guest.shell(&format!("find {places} -path '*systemd*' -name '*crestic-*'")).stdout, "");
}

#[test]
#[ignore = "needs root and systemd"]
fn applying_files_again_changes_only_what_differs() {
    in_both_scopes(|guest| check_reapplying(guest, &["install-units"]));
}

#[test]
#[ignore = "needs root and systemd"]
fn applying_transient_units_again_changes_only_what_differs() {
    in_both_scopes(|guest| check_reapplying(guest, TRANSIENT));
}

#[test]
#[ignore = "needs root and systemd"]
fn transient_units_leave_no_file_and_take_typed_settings() {
    in_both_scopes(|guest| {
        guest.write(
            "crestic.yaml",
            &format!(
                "pipelines:\n- {{ name: hand, {LOG_SLOT} }}\n- {{ name: p, {NEVER}, env: {{ TOKEN: hunter2 }}, {LOG_SLOT}, systemd: {{
                    unit: {{ ConditionPathExists: '!/none', After: [a.service, b.service] }},
                    service: {{ MemoryMax: 1.5G, MemoryHigh: 50%, CPUQuota: 20%, IOSchedulingClass: idle, UMask: '0077', LimitNOFILE: '100:200',
                        TimeoutSec: 5min, NoNewPrivileges: yes, ExecStartPre: -/bin/false, EnvironmentFile: -/none, CPUSchedulingPolicy: batch,
                        RestrictAddressFamilies: ~AF_PACKET, StartLimitBurst: 9, LoadCredential: 'a:/etc/hostname' }} }} }}"
            ),
        );
        guest.crestic(TRANSIENT).succeeds().says("reboot");
        guest.systemctl(&["daemon-reload"]).succeeds();
        let shown = guest.systemctl(&["show", &guest.unit("p", "service")]);
        assert!(!shown.stdout.contains("hunter2"));
        for line in [
            "Transient=yes",
            "MemoryMax=1610612736",
            "CPUQuotaPerSecUSec=200ms",
            "IOSchedulingClass=3",
            "UMask=0077",
            "LimitNOFILESoft=100",
            "TimeoutStopUSec=5min",
        ] {
            assert!(shown.stdout.lines().any(|shown| shown == line), "no {line}");
        }
        assert_eq!(guest.shell("find /etc/systemd . -name 'crestic-*.timer'").stdout, "");
        guest.crestic(&["start", "hand"]).succeeds();
        guest.crestic(&["start", "hand"]).succeeds();
        assert_eq!(guest.outcomes("hand").len(), 2);

        install(guest);
        assert_eq!(guest.property(&guest.unit("p", "timer"), "Transient"), "no");
        guest.crestic(TRANSIENT).fails().says("uninstall-units");
    });
}

fn check_odd_text(guest: &Guest, command: &[&str]) {
    let names = [
        "a b",
        "100%h $HOME ${X} $$",
        "it's \"so\" \\",
        "two\nlines",
        "größe/日本",
        "-x",
        ";",
        "@",
        &"long".repeat(300),
    ];
    let pipelines = names.map(|name| {
        let job =
            serde_json::json!({ "type": "command", "command": "printf '%s\\0' \"$CRESTIC_PIPELINE_NAME\" >> ~/log" });
        serde_json::json!({ "name": name, "cron": "0 0 29 2 *", "jobs": [job] })
    });
    for folder in ["my jobs/100%/$a", "it's \"a\"\nb\\"] {
        let (config, binary) = (format!("{folder}/c.yaml"), guest.home.join(folder).join("crestic"));
        guest.write(&config, &serde_json::json!({ "pipelines": pipelines, "state_dir": "state" }).to_string());
        std::fs::copy("/usr/bin/crestic", &binary).unwrap();
        let crestic = |words: &[&str]| {
            let run = guest.command("env").arg("--").arg(&binary).args(["-c", &config]).args(words).output();
            Ran::from(run.unwrap()).succeeds()
        };
        crestic(command);
        guest.systemctl(&["daemon-reload"]).succeeds();
        guest.write("log", "");
        names.iter().for_each(|name| drop(crestic(&["start", "--", name])));
        assert_eq!(std::fs::read_to_string(guest.home.join("log")).unwrap(), names.join("\0") + "\0");
        crestic(&["sync"]).says("up to date");
        if command != TRANSIENT {
            let folder = if guest.scope == Scope::System { "/etc/systemd/system" } else { ".config/systemd/user" };
            let verified = guest
                .shell(&format!("systemd-analyze {} verify --man=no {folder}/crestic-*", guest.scope_flag()))
                .succeeds();
            assert!(!verified.stderr.contains("crestic"), "{}", verified.stderr);
        }
        crestic(&["uninstall-units"]);
    }
}

#[test]
#[ignore = "needs root and systemd"]
fn odd_names_and_paths_stay_text_in_files() {
    in_both_scopes(|guest| check_odd_text(guest, &["install-units"]));
}

#[test]
#[ignore = "needs root and systemd"]
fn odd_names_and_paths_stay_text_in_transient_units() {
    in_both_scopes(|guest| check_odd_text(guest, TRANSIENT));
}

#[test]
#[ignore = "needs root and systemd"]
fn the_installers_programs_are_found_and_lingering_is_mentioned() {
    in_guest("", |root| {
        let user = Guest::new_user();
        user.write("bin/mine", "#!/bin/sh\necho found > ~/log\n");
        user.write_pipeline(&format!("{NEVER}, jobs: [{{ type: command, command: [mine] }}]"));
        let installed = user.shell("chmod +x bin/mine; PATH=~/bin:$PATH crestic install-units").succeeds();
        assert!(!installed.stderr.contains("linger"));
        user.crestic(&["sync"]).succeeds().says("up to date");
        user.crestic(&["start", "p"]).succeeds();
        assert_eq!(user.lines("log"), ["found"]);
        user.crestic(&["install-units", "--system"]).fails().says("only root");
        root.shell("rm /var/lib/systemd/linger/*").succeeds();
        user.crestic(&["install-units"]).succeeds().says("loginctl enable-linger tester");

        root.shell("cp ~tester/crestic.yaml /etc/shared.yaml").succeeds();
        user.crestic(&["cron", "-c", "/etc/shared.yaml"]).succeeds();
        root.shell("SUDO_USER=tester crestic install-units -c /etc/shared.yaml").succeeds().says("two ledgers");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn root_refuses_what_others_can_change_at_install_and_at_each_run() {
    in_guest("", |root| {
        root.write("job.sh", "#!/bin/sh\necho ran >> log\n");
        root.write("job.env", "");
        root.shell("chmod +x job.sh").succeeds();
        root.write_pipeline(&format!("{NEVER}, env_file: job.env, jobs: [{{ type: command, command: ./job.sh }}]"));
        let files = ["/root/crestic.yaml", "/root/job.sh", "/root/job.env", "/usr/bin/crestic", "/root"];
        for file in files {
            root.shell(&format!("chmod o+w {file}")).succeeds();
            root.crestic(&["install-units"]).fails().says(&format!("chmod go-w {file}"));
            root.shell(&format!("chmod o-w {file}")).succeeds();
        }
        assert_eq!(root.units("crestic-*"), [""; 0]);
        install(root);
        for file in files {
            root.shell(&format!("chmod o+w {file}")).succeeds();
            root.crestic(&["start", "p"]).fails().says(&format!("chmod go-w {file}"));
            root.shell(&format!("chmod o-w {file}")).succeeds();
        }
        assert!(root.lines("log").is_empty());
        root.crestic(&["start", "p"]).succeeds();
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn units_installed_before_boot_start_with_it_and_reboot_jobs_run_once() {
    let before_boot = r#"cd /root; printf '%s\n' 'pipelines:' '- { name: p, cron: "@reboot", jobs: [{ type: command, command: echo ran >> log }] }' \
        '- { name: q, cron: "@daily", jobs: [{ type: command, command: "true" }] }' > crestic.yaml
        HOME=/root crestic install-units 2> said
        sed -i 's/"id":"/"id":"an earlier boot/' .crestic/*state*.json"#;
    in_guest(before_boot, |root| {
        assert!(root.lines("said").concat().contains("nothing was started"));
        root.wait_for_state(&root.unit("q", "timer"), "active");
        eventually("the boot's job has run", || root.outcomes("p") == ["succeeded"]);
        root.shell(&format!("systemctl daemon-reload; crestic sync; systemctl start {}", root.unit("p", "service")))
            .succeeds();
        assert_eq!(root.lines("log"), ["ran"]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn files_take_over_from_a_transient_service_once_its_run_has_ended() {
    in_guest("", |root| {
        root.write_pipeline(&format!("cron: '{}', timezone: UTC, {WAITS}", daily_at(seconds_ahead(4))));
        root.crestic(TRANSIENT).succeeds();
        eventually("the job runs", || !root.lines("log").is_empty());
        root.crestic(&["install-units"]).fails().says("is running");
        root.write("go", "");
        eventually("the files are installed", || root.crestic(&["install-units"]).code == Some(0));
        assert_eq!(root.property(&root.unit("p", "service"), "Transient"), "no");
        root.wait_for_state(&root.unit("p", "timer"), "active");
        assert_eq!(root.outcomes("p"), ["succeeded"]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_setting_that_systemd_refuses_costs_no_other_transient_timer() {
    in_guest("", |root| {
        let config = |first: u8, second: u8| {
            let pipeline = |name: &str, nice: u8| {
                format!("- {{ name: {name}, {NEVER}, systemd: {{ service: {{ Nice: {nice} }} }}, jobs: [] }}\n")
            };
            root.write("crestic.yaml", &format!("pipelines:\n{}{}", pipeline("a", first), pipeline("b", second)));
        };
        config(1, 1);
        root.crestic(TRANSIENT).succeeds();
        config(99, 4);
        root.crestic(TRANSIENT).fails().says("crestic-a-");
        root.wait_for_state(&root.unit("b", "timer"), "active");
        assert_eq!(root.property(&root.unit("b", "service"), "Nice"), "4");
    });
}
