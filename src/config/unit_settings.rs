//! The `systemd:` keys, which pass through into a pipeline's units.

use super::fields::{At, Named};
use super::reader::Reader;
use super::section::section;

/// `Key=value` lines, in the order written.
pub type Directives = Vec<(String, String)>;

#[derive(Clone, Debug, Default)]
pub struct UnitSettings {
    /// For the `[Unit]` section of the service.
    pub unit: Directives,
    pub service: Directives,
    pub timer: Directives,
}

section! {
    pub(super) struct UnitSettingKeys {
        /// Settings for the service's `[Unit]` section. A list repeats the setting.
        "unit" unit: Named<Vec<Option<At<String>>>>,
        /// Settings for the service's `[Service]` section.
        "service" service: Named<Vec<Option<At<String>>>>,
        /// Settings for the timer's `[Timer]` section.
        "timer" timer: Named<Vec<Option<At<String>>>>,
    }
}

/// Settings that would stop slots from running, each with what to do in its place.
const REFUSED: [(&str, &str); 6] = [
    ("ExecStart", "add a job or a hook"),
    ("RemainAfterExit", "remove it: a service that stays active is never started again"),
    ("User", "use the pipeline's `user:` key, which leaves the ledger with the runner"),
    ("DynamicUser", "use the pipeline's `user:` key, which leaves the ledger with the runner"),
    ("OnCalendar", "add the time to `cron:`, since a wake without a slot runs nothing"),
    ("Unit", "remove it: a pipeline's timer starts that pipeline's service"),
];

impl UnitSettingKeys {
    pub fn build(self, reader: &mut Reader<'_>) -> UnitSettings {
        UnitSettings {
            unit: directives(self.unit, reader),
            service: directives(self.service, reader),
            timer: directives(self.timer, reader),
        }
    }
}

fn directives(written: Option<Named<Vec<Option<At<String>>>>>, reader: &mut Reader<'_>) -> Directives {
    let mut lines = Directives::new();
    for (key, values) in written.unwrap_or_default().0 {
        let name = key.value.as_str();
        if !name.starts_with(|c: char| c.is_ascii_uppercase())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        {
            reader.error(
                &key.span,
                format!("`{name}` is not the name of a systemd setting"),
                "spell it as systemd does, such as `Nice`",
            );
        } else if let Some((_, instead)) = REFUSED.iter().find(|(refused, _)| *refused == name) {
            reader.error(&key.span, format!("`{name}` cannot be set here"), *instead);
        } else if name == "RandomizedDelaySec" {
            reader.warning(
                &key.span,
                "`RandomizedDelaySec` delays catch-up and can drop wakes",
                "use the pipeline's `jitter:` key",
            );
        }
        for value in values {
            let text = value.as_ref().map_or("", |value| value.value.trim());
            if let Some(value) =
                value.as_ref().filter(|_| text.contains(|c: char| c.is_control() && c != '\t') || text.ends_with('\\'))
            {
                reader.error(
                    &value.span,
                    "a systemd setting must fit on one line and not end in `\\`",
                    "use a list to repeat a setting",
                );
            }
            if name == "Restart" && ["always", "on-success"].contains(&text) {
                reader.error(
                    &key.span,
                    format!("systemd refuses `Restart={text}` on a service that runs and ends"),
                    "use a job's `retries:` key",
                );
            }
            lines.push((name.to_owned(), text.to_owned()));
        }
    }
    lines
}
