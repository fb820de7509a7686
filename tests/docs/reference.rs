//! Markdown for the commands and the config's keys, from their definitions.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};
use serde_json::{Map, Value};

pub fn commands() -> String {
    let mut top = crestic::cli::Cli::command();
    top.build();
    let mut page = "# Commands\n\n<!-- Generated from the command definitions. -->\n\n\
        Data goes to stdout and messages to stderr. The exit status is 0 on success or when there is nothing to do, 1 on\n\
        failure, and 2 on wrong usage or when `next` finds too few slots. A TIME is `2027-03-14`, `2027-03-14T02:30` or\n\
        RFC 3339 with an offset.\n\n## Global options\n"
        .to_owned();
    page += &options(top.get_arguments());
    top.get_subcommands().for_each(|command| describe(command, &mut page));
    page
}

fn describe(command: &Command, page: &mut String) {
    if command.is_hide_set() || command.get_name() == "help" {
        return;
    }
    if command.has_subcommands() {
        return command.get_subcommands().for_each(|inner| describe(inner, page));
    }
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let title = command.get_bin_name().unwrap();
    write!(page, "\n## {title}\n\n`{usage}`\n\n{}.\n", about.trim_end_matches('.')).unwrap();
    *page +=
        &options(command.get_arguments().filter(|argument| !argument.is_global_set() && argument.get_id() != "help"));
}

fn options<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let row = |argument: &Arg| {
        let short = argument.get_short().filter(|_| argument.get_long().is_some()).map(|short| format!("-{short}, "));
        let mut help = argument.get_help().unwrap().to_string();
        if argument.get_action().takes_values() {
            let choices: Vec<_> =
                argument.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
            help.extend((!choices.is_empty()).then(|| format!(": {}", choices.join(", "))));
            help.extend(argument.get_default_values().first().map(|value| format!(" [default: {}]", value.display())));
        }
        (format!("`{}{argument}`", short.unwrap_or_default()), help)
    };
    table("Argument", arguments.filter(|argument| !argument.is_hide_set()).map(row))
}

fn table(heading: &str, rows: impl Iterator<Item = (String, String)>) -> String {
    let rows: String = rows.map(|(term, meaning)| format!("| {term} | {} |\n", meaning.replace('|', "\\|"))).collect();
    if rows.is_empty() { rows } else { format!("\n| {heading} | Meaning |\n|---|---|\n{rows}") }
}

/// The maps with fixed keys that a value may be or hold.
fn maps_in(schema: &Value) -> Vec<&Value> {
    if schema.get("properties").is_some() {
        return vec![schema];
    }
    let choices = schema["anyOf"].as_array().into_iter().flatten();
    choices.chain(schema.get("items")).chain(schema.get("additionalProperties")).flat_map(maps_in).collect()
}

fn keys_of(map: &Value) -> &Map<String, Value> {
    map["properties"].as_object().unwrap()
}

pub fn keys() -> String {
    let schema = crestic::config::schema();
    let pipeline = maps_in(&schema["properties"]["pipelines"])[0];
    let jobs = maps_in(&pipeline["properties"]["jobs"]);
    let is_common = |key: &str| {
        jobs.iter().all(|job| {
            keys_of(job).contains_key(key)
                && job["properties"][key]["description"] == jobs[0]["properties"][key]["description"]
        })
    };
    let mut page = Page::default();
    page.section("Top-level keys", &schema, |_| true);
    page.section("Pipeline keys", pipeline, |_| true);
    page.section("Keys of every job", jobs[0], is_common);
    for job in &jobs {
        page.section(&format!("Keys of a {} job", job["properties"]["type"]["const"].as_str().unwrap()), job, |key| {
            !is_common(key)
        });
    }
    while !page.nested.is_empty() {
        let (name, map) = page.nested.remove(0);
        page.section(&format!("Keys in {name}"), map, |_| true);
    }
    let ryacron = maps_in(&schema["properties"]["jobs"]).into_iter().find(|job| keys_of(job).contains_key("schedule"));
    page.section("Keys of a job in ryacron's form", ryacron.unwrap(), |_| true);
    page.text
}

#[derive(Default)]
struct Page<'a> {
    text: String,
    /// Maps that still need a section.
    nested: Vec<(&'a str, &'a Value)>,
    seen: Vec<&'a str>,
}

impl<'a> Page<'a> {
    fn section(&mut self, title: &str, map: &'a Value, belongs: impl Fn(&str) -> bool) {
        let keys = || keys_of(map).iter().filter(|(key, _)| belongs(key));
        let row = |(key, schema): (&String, &Value)| {
            let is_required =
                map["required"].as_array().is_some_and(|required| required.contains(&key.as_str().into()));
            let meaning = schema["description"]
                .as_str()
                .filter(|text| !text.is_empty())
                .unwrap_or_else(|| panic!("`{key}` has no description"));
            (format!("`{key}`{}", if is_required { " (required)" } else { "" }), meaning.to_owned())
        };
        write!(self.text, "\n## {title}\n{}", table("Key", keys().map(row))).unwrap();
        for (key, schema) in keys().filter(|(key, _)| !["pipelines", "jobs"].contains(&key.as_str())) {
            if !self.seen.contains(&key.as_str()) {
                self.seen.push(key);
                self.nested.extend(maps_in(schema).into_iter().map(|inner| (key.as_str(), inner)));
            }
        }
    }
}
