//! `muster hub`.

use std::{net::SocketAddr, path::Path, sync::Arc, time::Duration};

use muster_hub::{FleetGuard, Hub, HubMetrics, HubOptions};
use muster_policy::{placement::Trusted, selector::Glob};
use prometheus_client::registry::Registry;

use crate::{
    Exit, Global,
    server::{self, HttpArgs},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  muster hub
  muster hub --listen 0.0.0.0:7443 --advertise hub.example.com")]
pub struct Args {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    http: HttpArgs,
}

/// The flags of a hub, wherever it runs.
#[derive(clap::Args)]
pub struct Settings {
    /// Where to serve gRPC. Port 0 picks a free one
    #[arg(
        long,
        env = "MUSTER_LISTEN",
        default_value = "127.0.0.1:7443",
        value_name = "ADDRESS"
    )]
    listen: SocketAddr,
    /// Another DNS name or IP address for the hub's certificate
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    advertise: Vec<String>,
    /// The hub namespaces (names or globs) whose policies may reach any cluster [default: all; on Kubernetes, the hub's own]
    #[arg(long, value_delimiter = ',', value_name = "NAMESPACES")]
    trusted_namespaces: Vec<Glob>,
    /// How long agents' certificates last. They renew themselves
    #[arg(long, default_value = "30d", value_parser = lifetime, value_name = "DURATION")]
    certificate_lifetime: Duration,
    /// One change may prune this many objects across the fleet without approval
    #[arg(long, default_value_t = FleetGuard::default().objects, value_name = "COUNT")]
    fleet_guard_objects: u64,
    /// ...or this share of a policy's objects, if that is more
    #[arg(long, default_value_t = FleetGuard::default().percent, value_parser = clap::value_parser!(u64).range(..=100), value_name = "PERCENT")]
    fleet_guard_percent: u64,
}

fn lifetime(text: &str) -> anyhow::Result<Duration> {
    let lifetime = humantime::parse_duration(text)?;
    anyhow::ensure!(lifetime >= Duration::from_secs(2), "it must be at least 2s");
    Ok(lifetime)
}

impl Settings {
    /// For the embedded store.
    pub fn options(&self, state_dir: &Path, registry: &mut Registry) -> HubOptions {
        HubOptions {
            listen: self.listen,
            advertise: self.advertise.clone(),
            trusted: match &self.trusted_namespaces[..] {
                [] => Trusted::All,
                globs => Trusted::Only(globs.to_vec()),
            },
            certificate_lifetime: self.certificate_lifetime,
            guard: FleetGuard {
                objects: self.fleet_guard_objects,
                percent: self.fleet_guard_percent,
            },
            metrics: HubMetrics::register(registry),
            ..HubOptions::new(state_dir)
        }
    }
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let (state_dir, mut registry) = (global.state_dir(), Registry::default());
    let stop = server::shutdown();
    let hub = Arc::new(Hub::start(args.settings.options(&state_dir, &mut registry)).await?);
    let ready = Arc::downgrade(&hub);
    let outcome = async {
        server::serve(&args.http, &state_dir, registry, move || {
            ready.upgrade().is_some_and(|hub| hub.is_ready())
        })
        .await?;
        stop.run_until_cancelled(hub.failed())
            .await
            .map_or(Ok(Exit::Fine), Err)
    };
    let outcome = outcome.await;
    hub.stop().await;
    outcome
}
