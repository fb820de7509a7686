//! A unit as text, from the templates.

use askama::Template;

use super::Scope;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    pub name: String,
    pub text: String,
    /// Whether `timers.target` starts it.
    pub is_enabled: bool,
}

/// A setting's name, and its value as it stands in the file.
pub type Setting<'a> = (&'a str, &'a str);

#[derive(Clone, Copy)]
pub struct Head<'a> {
    pub marker: &'a str,
    pub description: &'a str,
    pub source: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "service", escape = "none")]
pub struct Service<'a> {
    pub head: Head<'a>,
    pub command: &'a str,
    pub environment: &'a str,
    pub needs_network: bool,
    pub starts_with_timers: bool,
    pub unit_settings: Vec<Setting<'a>>,
    pub settings: Vec<Setting<'a>>,
}

impl<'a> Service<'a> {
    pub fn plain(head: Head<'a>, command: &'a str, environment: &'a str, scope: Scope) -> Self {
        // A user's manager has no `network-online.target`.
        let needs_network = scope == Scope::System;
        Self {
            head,
            command,
            environment,
            needs_network,
            starts_with_timers: false,
            unit_settings: Vec::new(),
            settings: Vec::new(),
        }
    }
}

/// A timer or a path unit.
#[derive(Template)]
#[template(path = "trigger", escape = "none")]
struct Trigger<'a> {
    head: Head<'a>,
    section: &'a str,
    settings: Vec<Setting<'a>>,
}

impl Unit {
    pub fn service(name: String, service: &Service<'_>) -> Self {
        Self { name, text: service.to_string(), is_enabled: service.starts_with_timers }
    }

    pub fn timer<'a>(name: String, head: Head<'a>, settings: impl IntoIterator<Item = Setting<'a>>) -> Self {
        // systemd's default is to be up to a minute late.
        let settings = [("AccuracySec", "1us")].into_iter().chain(settings).collect();
        Self { name, text: Trigger { head, section: "Timer", settings }.to_string(), is_enabled: true }
    }

    pub fn path(name: String, head: Head<'_>, watched: &[String]) -> Self {
        let settings = watched.iter().map(|path| ("PathChanged", path.as_str())).collect();
        Self { name, text: Trigger { head, section: "Path", settings }.to_string(), is_enabled: true }
    }

    pub fn is_trigger(&self) -> bool {
        is_trigger(&self.name)
    }

    /// The settings that describe the running unit, so not those under `[Install]`.
    pub fn settings(&self) -> impl Iterator<Item = Setting<'_>> {
        settings_in(&self.text)
    }
}

pub fn is_trigger(name: &str) -> bool {
    !name.ends_with(".service")
}

/// The name without its type, which a trigger and its service share.
pub fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

pub fn settings_in(text: &str) -> impl Iterator<Item = Setting<'_>> {
    let lines = text.lines().take_while(|line| *line != "[Install]");
    lines.filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('='))
}
