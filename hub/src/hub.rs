//! Starts and stops a hub.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, anyhow};
use muster_policy::placement::Trusted;
use muster_proto::{
    files::{create_private_dir, write_private},
    tls::install_provider,
};
use parking_lot::{Mutex, RwLock};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    FleetGuard, FleetView, HubMetrics,
    identity::{Authority, FailedLogins, Tokens},
    index::Fleet,
    model::{self, History, Model},
    service,
    store::{SqliteStore, Store},
};

/// How long calls in flight, and the last write, each have to finish.
const GRACE: Duration = Duration::from_secs(3);

pub struct HubOptions {
    pub state_dir: PathBuf,
    pub listen: SocketAddr,
    /// More DNS names and addresses for the hub's certificate.
    pub advertise: Vec<String>,
    /// The namespaces whose policies may reach any cluster.
    pub trusted: Trusted,
    /// `None` is the embedded store, in `state_dir`.
    pub store: Option<Arc<dyn Store>>,
    /// Of agents' certificates.
    pub certificate_lifetime: Duration,
    pub guard: FleetGuard,
    pub metrics: HubMetrics,
}

impl HubOptions {
    /// The embedded store, on a free port of the loopback address.
    pub fn new(state_dir: impl Into<PathBuf>) -> Self {
        Self {
            state_dir: state_dir.into(),
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            advertise: Vec::new(),
            trusted: Trusted::All,
            store: None,
            certificate_lifetime: Duration::from_secs(30 * 24 * 3600),
            guard: FleetGuard::default(),
            metrics: HubMetrics::default(),
        }
    }
}

/// What the hub's tasks and calls share.
pub(crate) struct Core {
    pub options: HubOptions,
    pub store: Arc<dyn Store>,
    pub authority: Arc<Authority>,
    pub history: History,
    pub fleet: Arc<Fleet>,
    /// Held across each write to the store, so that changes have one order.
    pub model: tokio::sync::Mutex<Model>,
    pub tokens: RwLock<Tokens>,
    pub logins: Mutex<FailedLogins>,
    pub stop: CancellationToken,
    /// Why the hub stopped by itself.
    failure: OnceLock<String>,
}

impl Core {
    fn fail(&self, why: String) {
        let _ = self.failure.set(why);
        self.stop.cancel();
    }
}

/// A running hub. Dropping it stops it too, but does not wait.
pub struct Hub {
    core: Arc<Core>,
    tasks: TaskTracker,
    address: SocketAddr,
    admin_token: String,
}

impl Hub {
    /// Returns once the hub serves, and has written `ca.crt`, `admin.token` and `hub.address`.
    pub async fn start(options: HubOptions) -> anyhow::Result<Self> {
        install_provider();
        // Each cluster holds a connection, and the usual soft limit is 1,024.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            tracing::warn!("cannot raise the limit on open files: {error}");
        }
        let listener = TcpListener::bind(options.listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {}", options.listen))?;
        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let state_dir = options.state_dir.clone();
        create_private_dir(&state_dir)?;
        let store = match &options.store {
            Some(store) => store.clone(),
            None => Arc::new(SqliteStore::open(&state_dir)?),
        };

        let fleet = Arc::new(Fleet::new(options.trusted.clone()));
        let (model, history) = Model::load(store.clone(), fleet.clone(), &options).await?;
        let admin_token = model.admin_token().to_owned();
        let mut tokens = Tokens::default();
        tokens.replace(model.tokens());
        let view = options.store.is_some().then(|| model.document_ids());
        let core = Arc::new(Core {
            options,
            store,
            authority: model.authority().clone(),
            history,
            fleet,
            model: model.into(),
            tokens: tokens.into(),
            logins: Mutex::default(),
            stop: CancellationToken::new(),
            failure: OnceLock::new(),
        });
        let hub = Self {
            core: core.clone(),
            tasks: TaskTracker::new(),
            address,
            admin_token,
        };

        // A client that can connect must find the token that works.
        write_private(state_dir.join("ca.crt"), hub.ca_pem())?;
        write_private(
            state_dir.join("admin.token"),
            format!("{}\n", hub.admin_token),
        )?;
        let server = service::serve(core.clone(), listener).await?;
        hub.tasks.spawn({
            let core = core.clone();
            async move {
                if let Err(error) = server.await {
                    core.fail(format!("cannot serve: {error}"));
                }
            }
        });
        hub.run(model::follow_store(core.clone()));
        hub.run(model::follow_agents(core.clone()));
        hub.run(model::save_behind(core.clone()));
        if let Some(documents) = view {
            let (store, view) = (core.store.clone(), FleetView::new(core.clone(), documents));
            hub.run(async move { store.publish(view).await });
        }
        hub.run({
            let core = core.clone();
            async move { core.fail(core.store.lost().await.to_string()) }
        });

        write_private(state_dir.join("hub.address"), address.to_string())?;
        core.options.metrics.observe(&core.fleet);
        core.options.metrics.leader.set(1);
        tracing::info!(%address, state_dir = %state_dir.display(), "the hub is serving");
        Ok(hub)
    }

    /// Runs a task until the hub stops. A panic in it stops the hub, which cannot work without it.
    fn run(&self, task: impl Future<Output = ()> + Send + 'static) {
        let core = self.core.clone();
        let task = tokio::spawn(core.stop.clone().run_until_cancelled_owned(task));
        self.tasks.spawn(async move {
            if let Err(error) = task.await {
                core.fail(error.to_string());
            }
        });
    }

    /// Where a client on this machine reaches it.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn ca_pem(&self) -> &str {
        self.core.authority.pem()
    }

    pub fn admin_token(&self) -> &str {
        &self.admin_token
    }

    pub fn is_ready(&self) -> bool {
        !self.core.stop.is_cancelled()
    }

    /// Returns if the hub stops by itself, as when it loses its Lease.
    pub async fn failed(&self) -> anyhow::Error {
        self.core.stop.cancelled().await;
        match self.core.failure.get() {
            Some(why) => anyhow!("the hub has stopped: {why}"),
            None => std::future::pending().await,
        }
    }

    /// Ends every stream, and saves what it had put off saving.
    pub async fn stop(&self) {
        let core = &self.core;
        core.stop.cancel();
        core.options.metrics.leader.set(0);
        self.tasks.close();
        // Neither a stalled peer nor a stalled store may keep the process alive.
        let _ = tokio::time::timeout(GRACE, self.tasks.wait()).await;
        if core.failure.get().is_none() {
            let save_and_close = async {
                let _ = core.model.lock().await.save().await;
                core.store.close().await
            };
            if let Ok(Err(error)) = tokio::time::timeout(GRACE, save_and_close).await {
                tracing::error!("{error}");
            }
        }
        let _ = fs::remove_file(core.options.state_dir.join("hub.address"));
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.core.stop.cancel();
    }
}
