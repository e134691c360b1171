//! The `tidegate` binary: one file a command, each thin over `tidegate_engine`.

mod builtin;
mod commands;
mod config_file;
mod connectors;
mod exit;
mod output;
mod reload;
#[cfg(feature = "search")]
mod searching;
mod select;
mod stop;

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;

use crate::{
    commands::Command,
    config_file::ConfigFile,
    exit::Exit,
    output::{Out, log::LogFormat},
};

const AFTER_HELP: &str = "\
Examples:
  tidegate demo                      See it work, with no credentials
  tidegate init sharepoint           Add a connection to tidegate.toml
  tidegate connector run sharepoint  Sync it

Exit status:
  0  done
  1  failed
  2  wrong usage or config
  3  done, but something failed or is held";

/// A versioned, permission-aware mirror of company content, fed by sandboxed connectors.
#[derive(Parser)]
#[command(name = "tidegate", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The config file
    #[arg(long, value_name = "FILE", env = "TIDEGATE_CONFIG", default_value = config_file::DEFAULT_NAME)]
    #[arg(global = true, help_heading = "Global options")]
    config: PathBuf,
    /// Print JSON, one object a line
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Log more on stderr; twice for still more
    #[arg(short, long, action = clap::ArgAction::Count, global = true, help_heading = "Global options")]
    verbose: u8,
    /// How logs and messages are written to stderr
    #[arg(long, value_name = "FORMAT", env = "TIDEGATE_LOG_FORMAT", default_value = "text", ignore_case = true)]
    #[arg(global = true, help_heading = "Global options")]
    log_format: LogFormat,
}

fn main() -> ExitCode {
    tidegate_engine::fit_allocator();
    let arguments = Arguments::parse();
    output::log::start(arguments.log_format, arguments.verbose, matches!(arguments.command, Command::Serve(_)));
    let mut out = Out::new(arguments.json);
    let outcome = run(arguments, &mut out);
    let shown = out.show();
    outcome.and_then(|exit| shown.map(|()| exit)).unwrap_or_else(|error| exit::report(&error)).into()
}

fn run(arguments: Arguments, out: &mut Out) -> anyhow::Result<Exit> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if !matches!(arguments.command, Command::Serve(_)) {
        // One run waits on its source and on the store's own threads, so more workers only pass it back and forth.
        runtime.worker_threads(1);
    }
    let runtime = runtime.enable_all().build()?;
    let outcome = runtime.block_on(arguments.command.run(&ConfigFile::new(arguments.config), out));
    let _no_refreshes = runtime.block_on(tidegate_engine::secrets::finish_refreshes());
    // Its last tasks must let go of the store for that to close cleanly. Dropping the runtime would also wait for a
    // name look-up that a stopped run left behind.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    outcome
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn check_examples(command: &clap::Command) {
        command.get_subcommands().for_each(check_examples);
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<_> = help.lines().map(str::trim).filter(|line| line.starts_with("tidegate ")).collect();
        assert!(!examples.is_empty(), "`{}` has no example", command.get_name());
        for example in examples {
            let words = example.split("  ").next().unwrap().split(' ').take_while(|word| !["|", ">"].contains(word));
            assert!(Arguments::try_parse_from(words).is_ok(), "{example}");
        }
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        check_examples(&Arguments::command());
    }
}
