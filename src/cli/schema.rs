//! `crestic schema`

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::print_json;
use crate::config;

pub fn run() -> Result<ExitCode> {
    let mut schema = config::schema();
    // The newest draft that every YAML editor reads.
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("crestic config");
    print_json(&schema)?;
    Ok(ExitCode::SUCCESS)
}
