//! Prometheus's text format, for node_exporter's textfile collector.

use std::io::{self, Write};

use super::report::Report;
use crate::cli::stdout;
use crate::config::Config;
use crate::ledger::Outcome;
use crate::log;
use crate::time::Instant;

struct Gauge {
    name: &'static str,
    help: &'static str,
    value: fn(&Report) -> Option<f64>,
}

const GAUGES: [Gauge; 8] = [
    Gauge { name: "healthy", help: "1 if nothing is wrong.", value: |report| Some(report.is_healthy().into()) },
    Gauge { name: "paused", help: "1 during a pause.", value: |report| Some(report.is_paused().into()) },
    Gauge { name: "running", help: "The runs under way.", value: |report| Some(report.running.len() as f64) },
    Gauge { name: "next_slot_timestamp_seconds", help: "The next slot.", value: |report| report.next.map(seconds) },
    Gauge {
        name: "last_attempt_timestamp_seconds",
        help: "When the last run ended, or 0 if there was none.",
        value: |report| Some(report.last_attempt_at().map_or(0.0, seconds)),
    },
    Gauge {
        name: "last_success_timestamp_seconds",
        help: "When the last successful run ended, or 0 if there was none.",
        value: |report| Some(report.last_success.map_or(0.0, seconds)),
    },
    Gauge {
        name: "last_attempt_succeeded",
        help: "1 if the last run succeeded.",
        value: |report| report.last_attempt.map(|attempt| (attempt.outcome == Outcome::Succeeded).into()),
    },
    Gauge {
        name: "last_duration_seconds",
        help: "How long the last run took.",
        value: |report| report.last_duration().map(|length| length.as_secs_f64()),
    },
];

pub fn write(config: &Config, reports: &[Report], now: Instant) -> io::Result<()> {
    let mut out = stdout();
    // The collector merges the files of several configs, which may share a pipeline's name.
    let config_label = label("config", &config.id.path().to_string_lossy());
    let labels = |report: &Report| format!("{},{config_label}", label("pipeline", &report.name));
    let mut family = |name: &str, help: &str, samples: &mut dyn Iterator<Item = (String, f64)>| {
        writeln!(out, "# HELP crestic_{name} {help}\n# TYPE crestic_{name} gauge")?;
        for (labels, value) in samples {
            writeln!(out, "crestic_{name}{{{labels}}} {value}")?;
        }
        io::Result::Ok(())
    };
    for (name, help, value) in [
        ("config_valid", "1 if the config has no fault.", config.is_valid().into()),
        ("status_timestamp_seconds", "When these metrics were taken.", seconds(now)),
    ] {
        family(name, help, &mut [(config_label.clone(), value)].into_iter())?;
    }
    for Gauge { name, help, value } in GAUGES {
        let mut samples = reports.iter().filter_map(|report| Some((labels(report), value(report)?)));
        family(&format!("pipeline_{name}"), help, &mut samples)?;
    }
    let mut problems = reports.iter().flat_map(|report| {
        let kinds = report.problems.chunk_by(|one, other| one.kind == other.kind).map(|alike| alike[0].kind);
        kinds.map(|kind| (format!("{},{}", labels(report), label("problem", kind.words())), 1.0))
    });
    family("pipeline_problem", "1 for each kind of problem that a pipeline has.", &mut problems)?;
    out.flush()
}

fn seconds(instant: Instant) -> f64 {
    instant.timestamp_millis() as f64 / 1_000.0
}

/// The format escapes only the newline, so other control characters are spelled out first.
fn label(name: &str, value: &str) -> String {
    let lines = value.split('\n').map(|line| log::printable(line).replace('\\', "\\\\").replace('"', "\\\""));
    format!("{name}=\"{}\"", lines.collect::<Vec<_>>().join("\\n"))
}
