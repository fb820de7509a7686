//! Jobs of type `lambda`: which function to call, with what, and by which way.

mod endpoint;
mod payload;

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub use endpoint::Endpoint;
pub use payload::Payload;
pub(super) use payload::PayloadKeys;

use super::fields::{At, keywords};
use super::reader::Reader;
use super::section::section;
use crate::diagnostic::Severity;
use crate::host;

#[derive(Clone, Debug)]
pub struct Lambda {
    pub function: String,
    pub payload: Payload,
    /// `None` is port 9000 on IPv6 or IPv4 loopback.
    pub endpoint: Option<Endpoint>,
    pub backend: Backend,
    /// For `cargo lambda invoke`.
    pub args: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Http,
    CargoLambda,
}

keywords!(Backend { "http" => Backend::Http, "cargo-lambda" => Backend::CargoLambda });

section! {
    pub(super) struct LambdaKeys {
        /// The function's name. `_` is the only binary of the package that `cargo lambda watch` serves.
        required "function" function: At<String>,
        /// What to send. Default: an EventBridge scheduled event.
        "payload" payload: At<PayloadKeys>,
        /// Where the function is served, such as `http://127.0.0.1:9001`. Default: port 9000 on loopback.
        "endpoint" endpoint: At<Endpoint>,
        /// Whether crestic sends the request itself (`http`, the default) or runs `cargo lambda invoke` (`cargo-lambda`).
        "backend" backend: At<Backend>,
        /// Further arguments for `cargo lambda invoke`, such as `--remote`. Needs `backend: cargo-lambda`.
        "args" args: At<Vec<String>>,
    }
}

impl LambdaKeys {
    /// `missing_file` is a warning where an earlier step could still create the payload file.
    pub fn build(self, reader: &mut Reader<'_>, missing_file: Severity) -> Option<Lambda> {
        let backend = self.backend.as_ref().map_or(Backend::Http, |backend| backend.value);
        self.check_args(backend, reader);
        if let Some(written) = self.backend.as_ref().filter(|_| backend == Backend::CargoLambda) {
            self.check_cargo_lambda(written, reader);
        }
        let payload =
            self.payload.map_or(Some(Payload::ScheduledEvent), |keys| Payload::build(keys, reader, missing_file));
        let function = self.function?;
        if function.value.trim().trim_matches('.').is_empty() {
            reader.error(&function.span, "this is not a function's name", "write the name of the function's binary");
        }
        Some(Lambda {
            function: function.value,
            payload: payload?,
            endpoint: self.endpoint.map(|endpoint| endpoint.value),
            backend,
            args: self.args.map(|args| args.value).unwrap_or_default(),
        })
    }

    fn check_args(&self, backend: Backend, reader: &mut Reader<'_>) {
        let Some(args) = &self.args else { return };
        if backend == Backend::Http {
            reader.error(&args.span, "`args` are for `cargo lambda invoke`", "add `backend: cargo-lambda`");
        } else if has_flag(&args.value, &["--data-file", "--data-ascii", "--data-example", "-F", "-E"]) {
            reader.error(&args.span, "crestic passes the data itself", "say what to send under `payload`");
        } else if self.endpoint.is_some() && has_flag(&args.value, &["--invoke-address", "--invoke-port", "-P"]) {
            reader.error(&args.span, "`args` and `endpoint` both say where to call", "keep one of them");
        } else if self.endpoint.is_some() && has_flag(&args.value, &REMOTE_FLAGS) {
            reader.error(&args.span, "`--remote` calls AWS, not the `endpoint`", "keep one of them");
        }
    }

    fn check_cargo_lambda(&self, backend: &At<Backend>, reader: &mut Reader<'_>) {
        if let Some(endpoint) = self.endpoint.as_ref().filter(|endpoint| endpoint.value.socket_addresses().is_empty()) {
            let message = "`cargo lambda invoke` takes only an IP address and a port";
            reader.error(&endpoint.span, message, "write it like http://127.0.0.1:9001, or remove `backend`");
        }
        let search_path = env::var_os("PATH").unwrap_or_default();
        if reader.check_host && find_cargo_program(&["cargo-lambda"], &search_path, &reader.host.home).is_none() {
            let help = "install Cargo Lambda, or remove `backend` to have crestic send the request itself";
            reader.warning(&backend.span, "found no program `cargo-lambda` for `cargo lambda invoke`", help);
        }
    }
}

const REMOTE_FLAGS: [&str; 2] = ["--remote", "-R"];

impl Lambda {
    /// Whether `args` decide which host is called.
    pub fn args_name_host(&self) -> bool {
        has_flag(&self.args, &REMOTE_FLAGS) || has_flag(&self.args, &["--invoke-address", "-A"])
    }
}

fn has_flag(args: &[String], flags: &[&str]) -> bool {
    args.iter().any(|arg| flags.contains(&arg.split_once('=').map_or(arg.as_str(), |(flag, _)| flag)))
}

/// The first of `names` in the first folder that has one. Cargo's own folder comes last: a timer's `PATH` lacks it.
pub fn find_cargo_program(names: &[&str], search_path: &OsStr, home: &Path) -> Option<PathBuf> {
    let folders = env::split_paths(search_path).filter(|folder| folder.is_absolute()).chain([home.join(".cargo/bin")]);
    folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))).find(|path| host::is_executable(path))
}
