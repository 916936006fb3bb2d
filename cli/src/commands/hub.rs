//! `muster hub`.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::ensure;
use muster_hub::{
    FleetGuard, Hub, HubMetrics, HubOptions,
    kubernetes::{KubernetesOptions, KubernetesStore},
};
use muster_policy::{placement::Trusted, selector::Glob};
use muster_proto::files::create_private_dir;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

use crate::{
    Exit, Global,
    server::{self, HttpArgs},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  muster hub
  muster hub --listen 0.0.0.0:7443 --advertise hub.example.com
  muster hub --store kubernetes --kubeconfig management.yaml --namespace muster")]
pub struct Args {
    /// Where documents and the hub's own state are kept
    #[arg(long, env = "MUSTER_STORE", default_value = "embedded")]
    store: StoreKind,
    /// The management cluster [default: the pod's service account, or kubectl's current context]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The hub's namespace on the management cluster [default: the pod's, or the context's]
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    http: HttpArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum StoreKind {
    /// An SQLite database in the state directory
    Embedded,
    /// Custom resources and Secrets on a management cluster
    Kubernetes,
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
    ensure!(lifetime >= Duration::from_secs(2), "it must be at least 2s");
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
    let mut options = args.settings.options(&state_dir, &mut registry);
    let stop = server::shutdown();
    let started = Arc::new(OnceLock::new());
    let seen = Arc::downgrade(&started);
    let ready = move || {
        seen.upgrade()
            .is_some_and(|hub| hub.get().is_some_and(Hub::is_ready))
    };
    let serve_health = server::serve(&args.http, &state_dir, registry, ready);

    if args.store == StoreKind::Embedded {
        let is_meant = args.kubeconfig.is_none() && args.namespace.is_none();
        ensure!(
            is_meant,
            "--kubeconfig and --namespace need --store kubernetes"
        );
        // First, so that a second hub is refused before it writes to the state directory.
        let hub = Hub::start(options).await?;
        let hub = started.get_or_init(|| hub);
        serve_health.await?;
        return serve(hub, &stop).await;
    }

    // A standby waits for the Lease, and is healthy meanwhile.
    create_private_dir(&state_dir)?;
    serve_health.await?;
    let connecting = KubernetesStore::connect(KubernetesOptions {
        kubeconfig: args.kubeconfig,
        namespace: args.namespace,
    });
    let Some(store) = stop.run_until_cancelled(connecting).await else {
        return Ok(Exit::Fine);
    };
    let store = Arc::new(store?);
    if args.settings.trusted_namespaces.is_empty() {
        options.trusted = Trusted::Only(vec![store.namespace().parse()?]);
    }
    options.store = Some(store.clone());
    let outcome = match stop.run_until_cancelled(Hub::start(options)).await {
        Some(Ok(hub)) => serve(started.get_or_init(|| hub), &stop).await,
        Some(Err(error)) => Err(error),
        None => Ok(Exit::Fine),
    };
    store.release().await;
    outcome
}

async fn serve(hub: &Hub, stop: &CancellationToken) -> anyhow::Result<Exit> {
    let failure = stop.run_until_cancelled(hub.failed()).await;
    hub.stop().await;
    failure.map_or(Ok(Exit::Fine), Err)
}
