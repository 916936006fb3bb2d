//! `muster context`.

use std::path::{self, PathBuf};

use anyhow::ensure;

use crate::{
    Exit, Global,
    client::contexts::{Contexts, LOCAL, SavedHub},
    output::{self, OutputArgs, Table},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  muster context add prod --hub hub.example.com:7443 --ca prod.crt --token-file prod.token
  muster status --hub-context prod
  muster context use prod")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check that a hub answers, and save how to reach it
    Add {
        name: String,
        /// The hub's address
        #[arg(long, value_name = "HOST:PORT")]
        hub: String,
        /// The hub's CA certificate. The path is saved
        #[arg(long, value_name = "FILE")]
        ca: PathBuf,
        /// A file that holds a token for the hub. The path is saved
        #[arg(long, value_name = "FILE")]
        token_file: PathBuf,
    },
    /// Send commands to this hub from now on. `local` is the hub of the state directory
    Use { name: String },
    /// List the saved hubs
    List {
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Forget a saved hub
    Remove { name: String },
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let state_dir = global.state_dir();
    let mut saved = Contexts::load(&state_dir)?;
    match args.command {
        Command::List { output } => {
            output.print(&saved, || table(&saved))?;
            return Ok(Exit::Fine);
        }
        Command::Add {
            name,
            hub,
            ca,
            token_file,
        } => {
            ensure!(
                name != LOCAL && !name.is_empty(),
                "a context cannot be called {name:?}"
            );
            let hub = SavedHub {
                hub,
                ca: path::absolute(ca)?,
                token_file: path::absolute(token_file)?,
            };
            hub.check().await?;
            saved.contexts.insert(name, hub);
        }
        Command::Use { name } => {
            saved.choose(Some(&name))?;
            saved.current = name;
        }
        Command::Remove { name } => {
            ensure!(
                saved.choose(Some(&name))?.is_some(),
                "the context {LOCAL:?} cannot be removed"
            );
            saved.contexts.remove(&name);
            if saved.current == name {
                saved.current = LOCAL.into();
            }
        }
    }
    saved.save(&state_dir)?;
    output::line(format_args!(
        "Saved. The current context is {}",
        saved.current
    ))?;
    Ok(Exit::Fine)
}

fn table(saved: &Contexts) -> Table<3> {
    let mut table = Table::new(["CURRENT", "CONTEXT", "HUB"]);
    let remote = saved
        .contexts
        .iter()
        .map(|(name, saved)| (name.as_str(), saved.hub.as_str()));
    for (name, hub) in [(LOCAL, "the hub of the state directory")]
        .into_iter()
        .chain(remote)
    {
        table.row([
            if name == saved.current { "*" } else { "" }.into(),
            name.into(),
            hub.into(),
        ]);
    }
    table
}
