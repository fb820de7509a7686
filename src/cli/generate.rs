//! `crestic generate`, and the binary called as `crestic-generator`

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::Context;
use super::units::ScopeFlags;
use crate::systemd::{Scope, generator};
use crate::time::now;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the units go
    #[arg(value_name = "DIR")]
    normal: PathBuf,
    /// systemd's early and late folders, which stay empty
    #[arg(value_name = "DIR", num_args = 2)]
    unused: Vec<PathBuf>,
    #[command(flatten)]
    scope: ScopeFlags,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    // Before version 251 systemd does not say, but its user generators lie in folders of their own.
    let told = match env::var("SYSTEMD_SCOPE").as_deref() {
        Ok("system") => Some(Scope::System),
        Ok("user") => Some(Scope::User),
        _ => env::args_os()
            .next()
            .is_some_and(|own| own.to_string_lossy().contains("/user-generators/"))
            .then_some(Scope::User),
    };
    let scope = arguments.scope.given().or(told).unwrap_or_else(Scope::of_caller);
    generator::generate(&arguments.normal, scope, &context.host, now())?;
    Ok(ExitCode::SUCCESS)
}
