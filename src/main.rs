use std::process::ExitCode;

fn main() -> ExitCode {
    crestic::cli::main()
}
