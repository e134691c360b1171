//! `tidegate store`

mod backup;
mod check;
mod erase;
mod prune;
mod restore;

use std::time::Duration;

use tidegate_engine::upkeep::Patience;

use crate::{config_file::ConfigFile, exit::Exit, output::Out};

const AFTER_HELP: &str = "\
Examples:
  tidegate store check --content
  tidegate store backup /backups/monday
  tidegate store prune --dry-run

All but `restore` work while `tidegate serve` runs. Any of them may be killed, and run again.";

/// Check, back up, restore, prune and erase
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Store {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Check(check::Check),
    Backup(backup::Backup),
    Restore(restore::Restore),
    Prune(prune::Prune),
    Erase(erase::Erase),
}

#[derive(clap::Args)]
struct Wait {
    /// How long to wait for each other user of the store that is in the way
    #[arg(long, value_name = "SECONDS", default_value_t = Patience::default().limit.as_secs())]
    wait: u64,
}

impl Wait {
    fn patience(&self) -> Patience {
        Patience { limit: Duration::from_secs(self.wait), ..Patience::default() }
    }
}

impl Store {
    pub async fn run(self, file: &ConfigFile, out: &mut Out) -> anyhow::Result<Exit> {
        let config = file.load()?;
        match self.command {
            Command::Check(command) => command.run(&config, out).await,
            Command::Backup(command) => command.run(&config, out).await,
            Command::Restore(command) => command.run(&config, out).await,
            Command::Prune(command) => command.run(&config, out).await,
            Command::Erase(command) => command.run(&config, out).await,
        }
    }
}
