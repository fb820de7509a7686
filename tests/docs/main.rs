//! The manual: what is generated is current, and what it shows works.

#[path = "../support/mod.rs"]
mod support;

mod examples;
mod reference;
mod roff;

use std::fs;
use std::path::{Path, PathBuf};

const GENERATED_FROM_HERE: &str = "<!-- The rest is generated from the config's types. -->\n";

fn project(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(project(name)).unwrap_or_default()
}

#[test]
fn generated_pages_are_current() {
    let configuration = read("docs/configuration.md");
    let (prose, _) = configuration.split_once(GENERATED_FROM_HERE).unwrap();
    let (configuration, commands) =
        (format!("{prose}{GENERATED_FROM_HERE}{}", reference::keys()), reference::commands());
    let pages = [
        ("man/crestic.1", roff::page("crestic", 1, "systemd timers that run pipelines of jobs", &commands)),
        ("man/crestic.yaml.5", roff::page("crestic.yaml", 5, "crestic's configuration", &configuration)),
        (
            "man/crestic-kairos.7",
            roff::page("crestic-kairos", 7, "the Kairos schedule language", &read("docs/kairos-reference.md")),
        ),
        (
            "man/crestic-generator.8",
            roff::page("crestic-generator", 8, "timers from conf.d folders", &read("docs/generator.md")),
        ),
        ("docs/commands.md", commands),
        ("docs/configuration.md", configuration),
    ];
    for (name, text) in pages {
        if std::env::var_os("CRESTIC_UPDATE_DOCS").is_some() {
            fs::write(project(name), &text).unwrap();
        }
        assert!(read(name) == text, "{name} is stale; run: CRESTIC_UPDATE_DOCS=1 cargo test --test docs");
    }
}

#[test]
fn every_config_key_is_documented() {
    fn check(schema: &serde_json::Value, page: &str) -> usize {
        let keys = schema.get("properties").and_then(|keys| keys.as_object()).into_iter().flatten();
        let own =
            keys.inspect(|(key, _)| assert!(page.contains(&format!("| `{key}`")), "`{key}` is not documented")).count();
        let children: Vec<_> = match schema {
            serde_json::Value::Object(map) => map.values().collect(),
            serde_json::Value::Array(items) => items.iter().collect(),
            _ => Vec::new(),
        };
        own + children.into_iter().map(|child| check(child, page)).sum::<usize>()
    }
    assert!(check(&crestic::config::schema(), &read("docs/configuration.md")) > 100);
}
