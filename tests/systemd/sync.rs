//! Timers that keep themselves right, and the generator.

use std::thread::sleep;
use std::time::Duration;

use crate::support::guest::{Guest, Scope, in_both_scopes, in_guest};
use crate::support::server::Server;
use crate::support::{daily_at, eventually};
use crate::{LOG_SLOT, NEVER, install, seconds_ahead, slot_text, wait_until};

fn at_minute(minute: u32) -> String {
    format!("timezone: UTC\npipelines:\n- {{ name: p, cron: '{minute} 0 29 2 *', {LOG_SLOT} }}\n")
}

fn conf_d(guest: &Guest, name: &str) -> String {
    format!("{}/conf.d/{name}", if guest.scope == Scope::System { "/etc/crestic" } else { ".config/crestic" })
}

/// As at boot, or after the package is installed.
fn start_generator(guest: &Guest) {
    let manager = if guest.scope == Scope::System { "system" } else { "user" };
    let folder = format!("/usr/lib/systemd/{manager}-generators");
    std::fs::create_dir_all(&folder).unwrap();
    std::os::unix::fs::symlink("/usr/bin/crestic", format!("{folder}/crestic-generator")).unwrap();
    guest.systemctl(&["daemon-reload"]).succeeds();
    guest.systemctl(&["start", "timers.target"]).succeeds();
}

fn check_saving_is_enough(guest: &Guest, config: &str) {
    let hash = guest.hash_of(config);
    let (timer, sync) = (format!("crestic-p-{hash}.timer"), format!("crestic-{hash}.service"));
    let fires_at = |minute: u32| guest.property(&timer, "TimersCalendar").contains(&format!(" 00:{minute:02}:00"));
    guest.wait_for_state(&format!("crestic-{hash}.path"), "active");
    for minute in 1..=12 {
        guest.write(config, &at_minute(minute));
        sleep(Duration::from_millis(u64::from(minute) * 40));
    }
    eventually("the last of many saves counts", || fires_at(12));

    guest.write(config, &at_minute(13)[..50]);
    guest.wait_for_state(&sync, "failed");
    assert!(fires_at(12) && guest.property(&timer, "ActiveState") == "active");
    eventually("the cause is logged", || guest.journal(&sync).contains(".yaml:3:"));

    guest.write(config, &at_minute(14).replace("name: p", "name: q"));
    guest.wait_for_state(&format!("crestic-q-{hash}.timer"), "active");
    eventually("the old timer and the failure are gone", || {
        guest.units("crestic-p-*").is_empty()
            && guest.systemctl(&["--failed", "--no-legend", "*crestic*"]).stdout.is_empty()
    });
    eventually("systemd sees no change on disk", || {
        guest.property(&format!("crestic-q-{hash}.timer"), "NeedDaemonReload") == "no"
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn saving_is_enough_for_files() {
    in_both_scopes(|guest| {
        guest.write("crestic.yaml", &at_minute(0));
        install(guest);
        check_saving_is_enough(guest, "crestic.yaml");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn saving_is_enough_for_transient_units() {
    in_both_scopes(|guest| {
        guest.write("crestic.yaml", &at_minute(0));
        guest.crestic(&["install-units", "--transient"]).succeeds();
        check_saving_is_enough(guest, "crestic.yaml");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn saving_is_enough_for_the_generator_even_for_a_new_file() {
    in_both_scopes(|guest| {
        start_generator(guest);
        let config = conf_d(guest, "a.yaml");
        guest.write(&config, &at_minute(0));
        check_saving_is_enough(guest, &config);
        let hash = guest.hash_of(&config);
        guest.shell(&format!("rm {config}")).succeeds();
        eventually("its units are gone", || guest.units(&format!("*{hash}*")).is_empty());
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_broken_file_shows_costs_others_nothing_and_owes_its_slots_when_mended() {
    in_both_scopes(|guest| {
        let (server, slot) = (Server::ok(), seconds_ahead(12));
        let [good, bad] = ["good.yml", "bad.yaml"].map(|name| conf_d(guest, name));
        let config = |more: &str| {
            format!(
                "timezone: UTC\npipelines:\n- {{ name: p, cron: '{}', {more} jobs: [{{ type: command, command: 'echo $CRESTIC_SLOT >> ~/log' }}] }}\n",
                daily_at(slot)
            )
        };
        let pinging = config(&format!("healthcheck_url: '{}/a',", server.url));
        guest.write(&good, &(config("") + "- { name: typo, cronn: '@daily' }"));
        guest.write(&bad, &pinging);
        start_generator(guest);
        eventually("its address is remembered", || {
            guest.shell("grep -rq /a .crestic --include pings.json").code == Some(0)
        });
        guest.write(&bad, "pipelines: [");
        guest.systemctl(&["daemon-reload"]).succeeds();
        guest.systemctl(&["start", "timers.target"]).succeeds();
        for (file, cause) in [(&good, "unknown key `cronn`"), (&bad, "bad.yaml:1:")] {
            let sync = format!("crestic-{}.service", guest.hash_of(file));
            guest.wait_for_state(&sync, "failed");
            eventually("the cause is logged", || guest.journal(&sync).contains(cause));
        }
        eventually("the broken file has alerted", || server.paths().contains(&"/a/fail".to_owned()));
        eventually("the healthy pipeline has run", || guest.lines("log") == [slot_text(slot)]);

        guest.write(&bad, &pinging);
        eventually("the owed slot has run", || guest.lines("log") == [slot_text(slot), slot_text(slot)]);
        guest.wait_for_state(&format!("crestic-p-{}.timer", guest.hash_of(&bad)), "active");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_config_that_is_generated_and_installed_runs_once() {
    in_both_scopes(|guest| {
        let (config, slot) = (conf_d(guest, "a.yaml"), seconds_ahead(10));
        let job = "jobs: [{ type: command, command: 'echo ran >> ~/log' }]";
        guest.write(&config, &format!("timezone: UTC\npipelines: [{{ name: p, cron: '{}', {job} }}]", daily_at(slot)));
        start_generator(guest);
        guest.crestic(&["install-units", "--transient", "-c", &config]).succeeds().says("generator");
        guest.crestic(&["install-units", "-c", &config]).succeeds();
        eventually("it has run", || !guest.lines("log").is_empty());
        wait_until(slot + Duration::from_secs(2));
        assert_eq!(guest.lines("log"), ["ran"]);
        guest.crestic(&["uninstall-units", "-c", &config]).succeeds().says("conf.d");
        guest.wait_for_state(&format!("crestic-p-{}.timer", guest.hash_of(&config)), "active");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn at_boot_missed_and_cut_off_runs_follow_their_policies() {
    let before_boot = r#"
        mkdir -p /etc/crestic/conf.d /usr/lib/systemd/system-generators; cd /etc/crestic/conf.d; export HOME=/root
        ln -s /usr/bin/crestic /usr/lib/systemd/system-generators/crestic-generator
        soon=$(date -u -d '2 seconds' '+%-S %-M %-H * * *')
        add() { echo "- { name: $1, cron: '$soon', $2 jobs: [{ type: command, command: '$3 echo $1 >> /root/log' }] }" >> a.yaml; }
        printf 'timezone: UTC\npipelines:\n' > a.yaml
        dies='test -e /run/systemd/system || { kill -9 $PPID; exit; };'
        add missed '' ''; add stale 'catch_up_within: 1s,' ''; add again 'rerun_interrupted: true,' "$dies"; add cut '' "$dies"
        crestic cron -c a.yaml; sleep 4
        for name in again cut; do crestic exec-pipeline $name --if-due -c a.yaml || true; done"#;
    in_guest(before_boot, |root| {
        root.shell("ln -s /etc/crestic/conf.d/a.yaml crestic.yaml").succeeds();
        eventually("the missed slot has run", || root.outcomes("missed") == ["succeeded"]);
        eventually("the cut-off run is repeated", || root.outcomes("again") == ["interrupted", "succeeded"]);
        eventually("the old slot is settled", || root.outcomes("stale") == ["missed"]);
        root.wait_for_state(&root.unit("cut", "service"), "failed");
        assert_eq!(root.outcomes("cut"), ["interrupted"]);
        assert_eq!(root.lines("log").len(), 2);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn the_generator_refuses_a_config_that_others_can_change() {
    in_guest("", |root| {
        let config = conf_d(root, "a.yaml");
        root.write(&config, &format!("pipelines: [{{ name: p, {NEVER}, {LOG_SLOT} }}]"));
        root.shell(&format!("chmod o+w {config}")).succeeds();
        start_generator(root);
        let sync = format!("crestic-{}.service", root.hash_of(&config));
        root.wait_for_state(&sync, "failed");
        eventually("the remedy is logged", || root.journal(&sync).contains("chmod go-w"));
        assert_eq!(root.units("crestic-p-*"), [""; 0]);
        root.shell(&format!("chmod o-w {config}")).succeeds();
        root.wait_for_state(&format!("crestic-p-{}.timer", root.hash_of(&config)), "active");
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn renaming_a_generated_config_does_not_repeat_its_last_slot() {
    in_guest("", |root| {
        start_generator(root);
        let [old, new] = ["a.yaml", "50-a.yaml"].map(|name| conf_d(root, name));
        let job = "jobs: [{ type: command, command: 'echo ran >> ~/log' }]";
        root.write(
            &old,
            &format!("timezone: UTC\npipelines: [{{ name: p, cron: '{}', {job} }}]", daily_at(seconds_ahead(5))),
        );
        eventually("it has run", || !root.lines("log").is_empty());
        root.shell(&format!("mv {old} {new}")).succeeds();
        let service = format!("crestic-p-{}.service", root.hash_of(&new));
        eventually("sync has met it", || root.shell("ls .crestic/crestic-cron-state-50-a-*").code == Some(0));
        root.systemctl(&["start", &service]).succeeds();
        assert_eq!(root.lines("log"), ["ran"]);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_generated_pipeline_whose_file_others_can_change_alerts_until_it_is_mended() {
    in_guest("", |root| {
        let server = Server::ok();
        root.shell("touch job.env; chmod 666 job.env").succeeds();
        let job = "jobs: [{ type: command, command: 'echo ran >> ~/log' }]";
        let keys = format!("cron: '*/2 * * * * *', env_file: ~/job.env, healthcheck_url: '{}/a'", server.url);
        root.write(&conf_d(root, "a.yaml"), &format!("pipelines: [{{ name: p, {keys}, {job} }}]"));
        start_generator(root);
        eventually("it has alerted", || server.requests().iter().any(|ping| ping.body.contains("chmod go-w")));
        assert!(root.lines("log").is_empty());
        root.shell("chmod go-w job.env").succeeds();
        eventually("it runs", || !root.lines("log").is_empty());
    });
}
