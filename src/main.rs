//! Commands: parse, call, print.

mod cli;
mod commands;
mod history;
mod output;
mod target;
mod tree;
mod wait;

use std::process::ExitCode;

fn main() -> ExitCode {
    let cli = cli::Cli::invoked();
    let result = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let result = runtime.block_on(commands::run(cli));
        // A template that is still rendering is of no use to anyone now.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}
