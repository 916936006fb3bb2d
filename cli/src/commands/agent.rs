//! `muster agent`.

use std::{num::NonZeroU32, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use muster_agent::{
    Agent, AgentOptions, ExecAllowList, Hosted, IdentitySecret, Join, RateLimit, Source, Target,
    engine::GuardLimits,
};
use muster_proto::files::create_private_dir;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use crate::{Exit, Global, server};

const EXAMPLES: &str = "\
Examples:
  muster agent --hub hub.example.com:7443 --join \"$(muster cluster add prod-1)\" --kubeconfig prod-1.yaml
  muster agent --hub hub.example.com:7443 --join-file /etc/muster/join-token --identity-secret muster-agent
  muster agent --hub hub.example.com:7443 --targets /etc/muster/targets --allow-exec gke-gcloud-auth-plugin";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The hub. With several addresses, the first that serves is used
    #[arg(
        long,
        env = "MUSTER_HUB",
        required = true,
        value_delimiter = ',',
        value_name = "HOST:PORT"
    )]
    hub: Vec<String>,
    /// The token from `muster cluster add`. Needed for the first start only
    #[arg(
        long,
        env = "MUSTER_JOIN_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN"
    )]
    join: Option<String>,
    /// A file that holds the join token
    #[arg(long, conflicts_with = "join", value_name = "FILE")]
    join_file: Option<PathBuf>,
    /// The target's kubeconfig [default: the cluster that this pod runs in]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, requires = "kubeconfig", value_name = "NAME")]
    context: Option<String>,
    /// Keep identities in this Secret on the hosting cluster, not in the state directory
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    identity_secret: Option<String>,
    /// The hosting cluster's kubeconfig [default: the cluster that this pod runs in]
    #[arg(long, requires = "identity_secret", value_name = "FILE")]
    hosting_kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    http: server::HttpArgs,
    #[command(flatten)]
    hosted: HostedArgs,
    #[command(flatten)]
    enforcement: EnforcementArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Hosting many targets")]
struct HostedArgs {
    /// Serve each NAME/kubeconfig with NAME/join-token, or NAME.kubeconfig with NAME.join-token, in this folder
    #[arg(long, conflicts_with_all = ["join", "join_file", "kubeconfig"], value_name = "DIR")]
    targets: Option<PathBuf>,
    /// Let their kubeconfigs run this exec plugin, with these arguments first. Repeatable
    #[arg(long, requires = "targets", value_name = "COMMAND [ARGS]")]
    allow_exec: Vec<String>,
    /// Let their kubeconfigs set this variable for a plugin. Repeatable
    #[arg(long, requires = "allow_exec", value_name = "NAME")]
    allow_exec_env: Vec<String>,
}

/// The flags that `agent` and `up` share. Each holds for every target separately.
#[derive(clap::Args)]
#[command(next_help_heading = "Enforcement, for each target")]
pub struct EnforcementArgs {
    /// Work only in this roll's namespaces, with no cluster-wide rights
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    scope_roll: Option<String>,
    /// The most requests a second to a cluster, watches aside [default: no limit]
    #[arg(long, value_name = "RATE")]
    kube_qps: Option<f64>,
    /// How many requests may go at once after a pause [default: one second's worth]
    #[arg(long, requires = "kube_qps", value_name = "N")]
    kube_burst: Option<NonZeroU32>,
    /// Hold a policy's deletions for approval when they are more than this many objects
    #[arg(long, default_value_t = GuardLimits::default().objects, value_name = "N")]
    guard_objects: u32,
    /// ...and more than this share of its objects on the cluster
    #[arg(long, default_value_t = GuardLimits::default().percent, value_parser = clap::value_parser!(u32).range(..=100), value_name = "PERCENT")]
    guard_percent: u32,
    /// ...counted over this long
    #[arg(long, default_value_t = GuardLimits::default().window.into(), value_name = "DURATION")]
    guard_window: humantime::Duration,
}

impl EnforcementArgs {
    pub fn options(&self, hubs: Vec<String>) -> anyhow::Result<AgentOptions> {
        let rate_limit = self.kube_qps.map(|rate| {
            RateLimit::new(rate, self.kube_burst)
                .with_context(|| format!("--kube-qps must be a positive rate, not {rate}"))
        });
        Ok(AgentOptions {
            hubs,
            rate_limit: rate_limit.transpose()?,
            scope_roll: self
                .scope_roll
                .as_ref()
                .map(|roll| match roll.split_once('/') {
                    Some(_) => roll.clone(),
                    None => format!("default/{roll}"),
                }),
            guard: GuardLimits {
                objects: self.guard_objects,
                percent: self.guard_percent,
                window: Duration::from(self.guard_window),
            },
            identity_secret: None,
        })
    }
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let stop = server::shutdown();
    let join = match (args.join.filter(|token| !token.is_empty()), args.join_file) {
        // Parsed here because clap would print a bad value, which may be a secret.
        (Some(token), _) => Join::Token(token.parse().context("--join")?),
        (None, Some(path)) => Join::File(path),
        (None, None) => Join::None,
    };
    let mut options = args.enforcement.options(args.hub)?;
    options.identity_secret = args.identity_secret.map(|reference| {
        let hosting = source(args.hosting_kubeconfig, None);
        Arc::new(IdentitySecret::new(hosting, &reference, options.rate_limit))
    });
    let mut registry = Registry::default();
    let agent = Agent::new(options, &mut registry)?;

    let state_dir = global.state_dir();
    create_private_dir(&state_dir)?;
    let (ready, is_ready) = watch::channel(false);
    server::serve(&args.http, &state_dir, registry, move || *is_ready.borrow()).await?;

    // A task, so that the link runs on a worker thread beside the engine.
    let serving = tokio::spawn(async move {
        if let Some(folder) = args.hosted.targets {
            let hosted = Hosted {
                folder,
                exec: ExecAllowList {
                    commands: args.hosted.allow_exec,
                    variables: args.hosted.allow_exec_env,
                },
                state_dir: state_dir.join("targets"),
            };
            return hosted.run(&agent, &ready, &stop).await;
        }
        let target = Target {
            name: None,
            source: source(args.kubeconfig, args.context),
            join,
            state_dir: state_dir.join("agent"),
        };
        agent.run(&target, &ready, &stop).await
    });
    serving.await??;
    Ok(Exit::Fine)
}

fn source(kubeconfig: Option<PathBuf>, context: Option<String>) -> Source {
    kubeconfig.map_or_else(Source::in_cluster, |path| Source::kubeconfig(path, context))
}
