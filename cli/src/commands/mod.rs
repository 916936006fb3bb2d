//! One module for each command.

mod agent;
mod apply;
mod approve;
mod check;
mod cluster;
mod completions;
mod context;
mod crds;
mod delete;
mod get;
mod hub;
mod plan;
mod report;
mod status;
mod token;
mod ui;
mod up;
mod validate;
mod wait;
mod waive;
mod watch;
mod why;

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
    /// Store documents on the hub
    Apply(apply::Args),
    /// Show what a change would do on every cluster, without making it
    Plan(plan::Args),
    /// Delete documents from the hub
    Delete(delete::Args),
    /// List documents, selections, roll members or findings
    Get(get::Args),
    /// Release deletions that the guard holds
    Approve(approve::Args),
    /// Suspend a policy somewhere for a while
    Waive(waive::Args),
    /// Show the fleet's compliance, worst first
    Status(status::Args),
    /// Return once results are compliant
    Wait(wait::Args),
    /// Print selection and compliance changes as they happen
    Watch(watch::Args),
    /// Explain a cluster, a namespace or an object
    Why(why::Args),
    /// Export every result as JSON, CSV or JUnit
    Report(report::Args),
    /// Serve a live, read-only dashboard on loopback
    Ui(ui::Args),
    /// Add, label, remove and list clusters
    Cluster(cluster::Args),
    /// Create, list and revoke tokens for the hub's API
    Token(token::Args),
    /// Save remote hubs, and choose between them
    Context(context::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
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
            Self::Apply(args) => apply::run(args, global).await,
            Self::Plan(args) => plan::run(args, global).await,
            Self::Delete(args) => delete::run(args, global).await,
            Self::Get(args) => get::run(args, global).await,
            Self::Approve(args) => approve::run(args, global).await,
            Self::Waive(args) => waive::run(args, global).await,
            Self::Status(args) => status::run(args, global).await,
            Self::Wait(args) => wait::run(args, global).await,
            Self::Watch(args) => watch::run(args, global).await,
            Self::Why(args) => why::run(args, global).await,
            Self::Report(args) => report::run(args, global).await,
            Self::Ui(args) => ui::run(args, global).await,
            Self::Cluster(args) => cluster::run(args, global).await,
            Self::Token(args) => token::run(args, global).await,
            Self::Context(args) => context::run(args, global).await,
            Self::Completions(args) => completions::run(&args),
        }
    }

    pub fn is_server(&self) -> bool {
        matches!(self, Self::Up(_) | Self::Hub(_) | Self::Agent(_))
    }

    pub fn most_threads(&self) -> usize {
        if matches!(self, Self::Hub(_)) { 8 } else { 4 }
    }
}
