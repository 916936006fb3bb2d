//! The `muster` binary: the hub, the agent and their clients.

mod client;
mod commands;
mod input;
mod logging;
mod output;
mod server;

use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode, thread, time::Duration};

use anyhow::Context;
use clap::Parser;
use muster_proto::v1::State;

use crate::commands::Command;

/// Templates and documents nest deeply. Stack that is never touched costs no memory.
const STACK_BYTES: usize = 8 << 20;

/// Keeps every namespace on every Kubernetes cluster the way policy says.
#[derive(Parser)]
#[command(name = "muster", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

const AFTER_HELP: &str = "\
Examples:
  muster up --kubeconfig ~/.kube/config -f policies/
  muster status
  muster why --cluster prod-1 --member shop

Exit status:
  0  fine, or compliant
  1  error, bad usage included
  2  not compliant, or changes pending
  3  unknown, or timed out";

/// The flags that every command takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Where servers keep their state, and clients find the local hub [default: ~/.local/state/muster]
    #[arg(long, global = true, env = "MUSTER_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// How logs are written to standard error. MUSTER_LOG sets the level
    #[arg(
        long,
        global = true,
        env = "MUSTER_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT"
    )]
    log_format: logging::Format,
    /// Worker threads [default: one per core, at most 8 for a hub and 4 otherwise]
    #[arg(long, global = true, env = "MUSTER_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Global {
    /// The state directory. It may not exist yet.
    pub fn state_dir(&self) -> PathBuf {
        self.state_dir.clone().unwrap_or_else(|| {
            // macOS has no state directory, and a container may have no home.
            let base = dirs::state_dir().or_else(dirs::data_local_dir);
            base.unwrap_or_else(|| "/var/lib".into()).join("muster")
        })
    }
}

/// How a command that ran to its end went. An error is status 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Fine, or compliant.
    Fine = 0,
    /// Not compliant, or changes are pending.
    NotCompliant = 2,
    /// Unknown, or timed out.
    Unknown = 3,
}

impl From<State> for Exit {
    fn from(state: State) -> Self {
        match state {
            State::Unspecified | State::Compliant | State::Waived => Self::Fine,
            State::NonCompliant | State::Pending => Self::NotCompliant,
            State::Unknown => Self::Unknown,
        }
    }
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            // clap's own status for bad usage is 2, which here means "not compliant".
            let _ = error.print();
            return ExitCode::from(u8::from(error.use_stderr()));
        }
    };
    match run(cli) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { command, global }: Cli) -> anyhow::Result<Exit> {
    logging::start(global.log_format, command.is_server())?;
    muster_proto::tls::install_provider();
    // Each thread brings an allocator arena, so an agent on a 96-core node must not start 96.
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = global
        .threads
        .map_or(cores.min(command.most_threads()), NonZeroUsize::get);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .context("cannot start the runtime")?;
    let exit = runtime.block_on(command.run(&global));
    // A blocked name lookup must not keep the process alive.
    runtime.shutdown_timeout(Duration::from_secs(2));
    exit
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn flags_do_not_clash() {
        super::Cli::command().debug_assert();
    }
}
