//! One module for each command.

mod agent;
mod check;
mod crds;
mod hub;
mod up;
mod validate;

use crate::{Exit, Global};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a hub and an agent for each cluster, in one process
    Up(up::Args),
    /// Run the hub, which holds policies and the fleet's results
    Hub(hub::Args),
    /// Run the agent, which enforces policies on one cluster or many
    Agent(agent::Args),
    /// Print the CustomResourceDefinitions for a management cluster
    Crds(crds::Args),
    /// Check that files are valid, without a hub
    Validate(validate::Args),
    /// Evaluate policies against files or a cluster, without a hub, writing nothing
    Check(check::Args),
}

impl Command {
    pub async fn run(self, global: &Global) -> anyhow::Result<Exit> {
        match self {
            Self::Up(args) => up::run(args, global).await,
            Self::Hub(args) => hub::run(args, global).await,
            Self::Agent(args) => agent::run(args, global).await,
            Self::Crds(args) => crds::run(args, global).await,
            Self::Validate(args) => validate::run(args, global).await,
            Self::Check(args) => check::run(args, global).await,
        }
    }

    pub fn is_server(&self) -> bool {
        matches!(self, Self::Up(_) | Self::Hub(_) | Self::Agent(_))
    }

    pub fn most_threads(&self) -> usize {
        if matches!(self, Self::Hub(_)) { 8 } else { 4 }
    }
}
