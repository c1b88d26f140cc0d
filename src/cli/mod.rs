//! The command line: parses it, sets up logging, and runs one command.

mod arguments;
mod check;
mod passwd;
mod status;
mod terminal;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::config::Source;
use arguments::{Arguments, Command};

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // Zenoh's lines are for those who debug it; the mesh says what matters in its own words.
    let zenoh_level = if arguments.log >= LevelFilter::DEBUG { LevelFilter::INFO } else { LevelFilter::OFF };
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(arguments.log)
        .with_target(false)
        .with_ansi(false)
        // Reporting that stderr is gone, on stderr, would panic.
        .log_internal_errors(false)
        .finish()
        .with(Targets::new().with_default(arguments.log).with_target("zenoh", zenoh_level))
        .init();
    match run(arguments) {
        Ok(output) => print(&output),
        Err(error) => fail(&format!("{error:#}")),
    }
}

/// Returns what the command has to print.
fn run(
    Arguments { config: file, listen, http, data_dir, command, .. }: Arguments,
) -> anyhow::Result<Vec<u8>> {
    let source = Source { file, listen, http, data_dir };
    let mut output = Vec::new();
    match command {
        None => crate::server::run(source)?,
        Some(Command::Check) => check::run(&source, &mut output)?,
        Some(Command::Status { http }) => {
            status::run(&Source { http: http.or(source.http), ..source }, &mut output)?
        }
        Some(Command::Passwd { file, user, iterations }) => {
            passwd::run(&file, &user, iterations, &mut output)?
        }
        Some(Command::Completions { shell }) => {
            clap_complete::generate(shell, &mut Arguments::command(), "topic16", &mut output);
        }
        Some(Command::Man { directory }) => clap_mangen::generate_to(Arguments::command(), &directory)
            .map_err(|error| crate::config::Error::in_file(&directory, error))?,
    }
    Ok(output)
}

fn print(output: &[u8]) -> ExitCode {
    match io::stdout().write_all(output) {
        // A reader such as `head` may stop early.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => fail(&error.to_string()),
        _ => ExitCode::SUCCESS,
    }
}

fn fail(reason: &str) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {}", terminal::inert(reason));
    ExitCode::FAILURE
}
