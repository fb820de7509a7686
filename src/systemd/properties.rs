//! A unit's text as the typed properties that `StartTransientUnit` takes.

use anyhow::{Context, Result, anyhow, bail};
use zbus::wire::Variant;

use super::escape::{split_words, without_specifiers};
use super::unit::Unit;
use crate::files::digest;
use crate::time::parse_duration;

pub type Properties = Vec<(String, Variant<'static>)>;

pub const FINGERPRINT_PREFIX: &str = "info:crestic-plan-";

const TEXTS: &str = "Description SourcePath CollectMode FailureAction SuccessAction Type KillMode OOMPolicy Restart Slice \
    Group WorkingDirectory SyslogIdentifier StandardOutput StandardError LogNamespace ProtectSystem ProtectHome ProtectProc \
    ProcSubset DevicePolicy";
const LISTS: &str = "Documentation Wants Requires Requisite BindsTo PartOf Conflicts Before After OnFailure OnSuccess \
    RequiresMountsFor Environment PassEnvironment UnsetEnvironment SupplementaryGroups ReadWritePaths ReadOnlyPaths \
    InaccessiblePaths StateDirectory CacheDirectory RuntimeDirectory LogsDirectory SystemCallArchitectures";
const SWITCHES: &str = "DefaultDependencies RefuseManualStart RefuseManualStop Persistent WakeSystem RemainAfterElapse \
    OnClockChange OnTimezoneChange FixedRandomDelay SendSIGKILL SendSIGHUP PrivateTmp PrivateDevices PrivateNetwork \
    PrivateUsers PrivateMounts NoNewPrivileges ProtectKernelTunables ProtectKernelModules ProtectKernelLogs ProtectClock \
    ProtectControlGroups ProtectHostname RestrictRealtime RestrictSUIDSGID LockPersonality MemoryDenyWriteExecute \
    CPUAccounting IOAccounting IPAccounting MemoryAccounting TasksAccounting";
const INTEGERS: &str = "Nice OOMScoreAdjust IOSchedulingPriority CPUSchedulingPriority";
const AMOUNTS: &str = "CPUWeight IOWeight TasksMax MemoryMin MemoryLow MemoryHigh MemoryMax MemorySwapMax";
const COMMANDS: &str = "ExecCondition ExecStartPre ExecStart ExecStartPost ExecStop ExecStopPost";
const MONOTONIC_TIMES: &str = "OnActiveSec OnBootSec OnStartupSec OnUnitActiveSec OnUnitInactiveSec";

/// Stands among a transient unit's documentation, to tell later whether its text has changed.
pub fn fingerprint(unit: &Unit) -> String {
    format!("{FINGERPRINT_PREFIX}{}", digest(unit.text.as_bytes()))
}

pub fn of(unit: &Unit) -> Result<Properties> {
    let mut properties = Properties::new();
    for (key, value) in unit.settings().chain([("Documentation", fingerprint(unit).as_str())]) {
        let converted = without_specifiers(value).and_then(|value| convert(key, &value));
        properties
            .extend(converted.with_context(|| format!("`{key}=` cannot be set on the transient unit {}", unit.name))?);
    }
    Ok(properties)
}

fn convert(key: &str, text: &str) -> Result<Properties> {
    let among = |keys: &str| keys.split(' ').any(|known| known == key);
    let named = |name: &str, value: Variant<'static>| vec![(name.to_owned(), value)];
    let same = |value| named(key, value);
    let pair = || Variant::from(vec![(key.to_owned(), text.to_owned())]);
    let choice = |names: &[&str]| {
        let index = names.iter().position(|name| *name == text).map(|index| index as i32);
        index.or(text.parse().ok()).map(Variant::from).with_context(|| format!("`{text}` is not one of its choices"))
    };
    Ok(match key {
        _ if among(TEXTS) => same(text.to_owned().into()),
        _ if among(LISTS) => same(split_words(text)?.into()),
        _ if among(SWITCHES) => same(switch(text)?.into()),
        _ if among(INTEGERS) => same(text.parse::<i32>()?.into()),
        _ if among(AMOUNTS) && text.ends_with('%') => {
            named(&format!("{key}Scale"), ((share(text)? * f64::from(u32::MAX)) as u32).into())
        }
        _ if among(AMOUNTS) => same(amount(text)?.into()),
        "ExecStart" if text.contains(['$', '`']) => through_shell_input(text)?,
        _ if among(COMMANDS) => {
            let (may_fail, line) = flag('-', text);
            let words = split_words(line)?;
            same(vec![(words.first().context("it is empty")?.clone(), words, may_fail)].into())
        }
        _ if among(MONOTONIC_TIMES) => named("TimersMonotonic", vec![(key.to_owned(), microseconds(text)?)].into()),
        "OnCalendar" => named("TimersCalendar", pair()),
        "PathChanged" => named("Paths", pair()),
        "TimeoutSec" => {
            [convert("TimeoutStartSec", text)?, convert("TimeoutStopSec", text)?].into_iter().flatten().collect()
        }
        _ if key.ends_with("Sec") => named(&key.replace("Sec", "USec"), microseconds(text)?.into()),
        "StartLimitBurst" => same(text.parse::<u32>()?.into()),
        "UMask" => same(u32::from_str_radix(text, 8)?.into()),
        "CPUQuota" => named("CPUQuotaPerSecUSec", ((share(text)? * 1e6).round() as u64).into()),
        "IOSchedulingClass" => same(choice(&["none", "realtime", "best-effort", "idle"])?),
        "CPUSchedulingPolicy" => same(choice(&["other", "fifo", "rr", "batch", "", "idle"])?),
        "EnvironmentFile" => {
            let (may_be_absent, path) = flag('-', text);
            named("EnvironmentFiles", vec![(path.to_owned(), may_be_absent)].into())
        }
        "LoadCredential" | "LoadCredentialEncrypted" => {
            let (name, path) = text.split_once(':').unwrap_or((text, text));
            same(vec![(name.to_owned(), path.to_owned())].into())
        }
        "RestrictAddressFamilies" | "SystemCallFilter" => {
            let (denies, list) = flag('~', text);
            same((!denies, split_words(list)?).into())
        }
        _ if key.starts_with("Limit") => {
            let (soft, hard) = text.split_once(':').unwrap_or((text, text));
            vec![(key.to_owned(), amount(hard)?.into()), (format!("{key}Soft"), amount(soft)?.into())]
        }
        _ if key.starts_with("Condition") || key.starts_with("Assert") => {
            let (is_one_of, rest) = flag('|', text);
            let (is_negated, parameter) = flag('!', rest);
            let name = if key.starts_with("Assert") { "Asserts" } else { "Conditions" };
            named(name, vec![(key.to_owned(), is_one_of, is_negated, parameter.to_owned())].into())
        }
        _ => bail!("crestic does not know its type on D-Bus; install without --transient to use it"),
    })
}

/// systemd 252 garbles `$` and backticks in a transient command at the next reload. Standard input stays whole.
fn through_shell_input(command: &str) -> Result<Properties> {
    let words = split_words(&command.replace("$$", "$"))?;
    let script = format!("exec {} </dev/null\n", shlex::try_join(words.iter().map(String::as_str))?);
    let mut properties = convert("ExecStart", "/bin/sh -s")?;
    properties.push(("StandardInput".to_owned(), "data".into()));
    properties.push(("StandardInputData".to_owned(), script.into_bytes().into()));
    Ok(properties)
}

fn flag(prefix: char, text: &str) -> (bool, &str) {
    text.strip_prefix(prefix).map_or((false, text), |rest| (true, rest))
}

fn switch(text: &str) -> Result<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => bail!("`{text}` is neither true nor false"),
    }
}

fn share(percentage: &str) -> Result<f64> {
    Ok(percentage.strip_suffix('%').context("it must be a percentage")?.parse::<f64>()? / 100.0)
}

/// A number, with a binary suffix if it counts bytes.
fn amount(text: &str) -> Result<u64> {
    if text == "infinity" {
        return Ok(u64::MAX);
    }
    let power = ['K', 'M', 'G', 'T'].iter().position(|&suffix| text.ends_with(suffix)).map_or(0, |index| index + 1);
    let number: f64 = text[..text.len() - power.min(1)].parse()?;
    Ok((number * 1024_f64.powi(power as i32)) as u64)
}

fn microseconds(text: &str) -> Result<u64> {
    match text.parse::<f64>() {
        // "infinity" parses too, and becomes the largest value, as systemd has it.
        Ok(seconds) => Ok((seconds * 1e6) as u64),
        Err(_) => Ok(parse_duration(text).map_err(|message| anyhow!(message))?.as_micros() as u64),
    }
}
