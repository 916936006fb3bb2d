//! Runs one target: its cluster client, its identity, its engine and its link to the hub.

use std::{future, path::PathBuf, sync::Arc};

use anyhow::Context;
use muster_proto::{
    JoinToken,
    v1::{StorePosition, Update},
};
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span, info, info_span, warn};

use crate::{
    cluster::{Connection, RateLimit, Source},
    disk,
    engine::{Engine, EngineMetrics, EngineOptions, GuardLimits},
    failure::describe,
    identity::{Enrolled, Enrolment, Identity, IdentitySecret, Join, Vault},
    link::{self, Holdings, Hubs, Link, SavedSet},
    metrics::{Counted, Metrics},
};

/// What holds for every target of an agent.
#[derive(Default)]
pub struct AgentOptions {
    /// `HOST:PORT` of the hub, or of each of its replicas.
    pub hubs: Vec<String>,
    /// For each target separately.
    pub rate_limit: Option<RateLimit>,
    pub scope_roll: Option<String>,
    pub guard: GuardLimits,
    /// Without it, identities are files in the state directories.
    pub identity_secret: Option<Arc<IdentitySecret>>,
}

/// One cluster to serve.
pub struct Target {
    /// Tells an agent's targets apart in logs and in the identity Secret. `None` for an only target.
    pub name: Option<String>,
    pub source: Source,
    pub join: Join,
    /// Its own; no other target may use it.
    pub state_dir: PathBuf,
}

/// Serves targets. They share these settings and the metrics, and nothing else.
#[derive(Clone)]
pub struct Agent {
    options: Arc<AgentOptions>,
    hubs: Arc<Hubs>,
    pub(crate) metrics: Metrics,
    engine_metrics: EngineMetrics,
}

impl Agent {
    pub fn new(options: AgentOptions, registry: &mut Registry) -> anyhow::Result<Self> {
        Ok(Self {
            hubs: Arc::new(Hubs::new(&options.hubs)?),
            options: Arc::new(options),
            metrics: Metrics::register(registry),
            engine_metrics: EngineMetrics::register(registry),
        })
    }

    /// Whether `target` can do without a join token.
    pub async fn is_enrolled(&self, target: &Target) -> anyhow::Result<bool> {
        Ok(Identity::load(&self.vault(target)).await?.is_some())
    }

    /// Serves `target` until `stop`. It fails only on what a person must fix, and only at the
    /// start: a bad kubeconfig, token or state directory. `ready` is set once it has its policies.
    pub async fn run(
        &self,
        target: &Target,
        ready: &watch::Sender<bool>,
        stop: &CancellationToken,
    ) -> anyhow::Result<()> {
        let _counted = Counted::on(&self.metrics.targets);
        self.run_uncounted(target, ready, stop).await
    }

    pub(crate) async fn run_uncounted(
        &self,
        target: &Target,
        ready: &watch::Sender<bool>,
        stop: &CancellationToken,
    ) -> anyhow::Result<()> {
        let span =
            (target.name.as_ref()).map_or_else(Span::none, |name| info_span!("target", name));
        let lives = async {
            let _lock = disk::lock(&target.state_dir)?;
            while let Some(started) = stop.run_until_cancelled(self.start(target)).await {
                let Some(identity) = self.serve(started?, ready, stop).await else {
                    break;
                };
                Enrolment::finish(&identity, &self.vault(target)).await?;
            }
            Ok(())
        };
        lives.instrument(span).await
    }

    fn vault(&self, target: &Target) -> Vault {
        match &self.options.identity_secret {
            Some(secret) => Vault::Secret {
                secret: secret.clone(),
                prefix: target.name.iter().map(|name| format!("{name}.")).collect(),
            },
            None => Vault::Folder(target.state_dir.clone()),
        }
    }

    async fn start(&self, target: &Target) -> anyhow::Result<Started> {
        let options = &self.options;
        // First, so that a bad kubeconfig does not use the token up.
        let mut connection = Connection::new(
            target.source.clone(),
            options.rate_limit,
            options.scope_roll.is_some(),
        );
        let probed = connection.probe().await?;

        let (identity, new_token) = self.identify(target).await?;
        let saved = SavedSet::new(&target.state_dir, identity.id());
        let read = disk::run({
            let saved = saved.clone();
            move || saved.read()
        });
        let stored_position = link::position::load(&self.vault(target)).await?;
        let restored = read.await?.unwrap_or_else(|| Update {
            position: stored_position.clone(),
            ..Update::default()
        });

        let failures = self.metrics.state_write_failures.clone();
        let identity = Enrolled::new(identity, self.vault(target), failures);
        connection.offer(Ok(probed), &identity).await;
        let engine_dir = target.state_dir.join("engine");
        muster_proto::files::create_private_dir(&engine_dir)?;
        Ok(Started {
            connection,
            identity,
            new_token,
            saved,
            restored,
            stored_position,
            engine_dir,
        })
    }

    /// The stored identity and a token that would replace it, or else a new identity.
    async fn identify(&self, target: &Target) -> anyhow::Result<(Identity, Option<JoinToken>)> {
        let vault = self.vault(target);
        let token = target.join.read(target.source.confinement());
        if let Some(identity) = Identity::load(&vault).await? {
            let token = token.unwrap_or_else(|error| {
                warn!("keeping the stored identity: {}", describe(&error));
                None
            });
            let token = token.filter(|token| !identity.came_from(token));
            return Ok((identity, token));
        }
        let token = token?.with_context(|| match &target.join {
            Join::File(path) => format!("this cluster is not enrolled, and there is no join token in {}", path.display()),
            _ => "this agent is not enrolled; give --join the token that `muster cluster add NAME` prints".to_owned(),
        })?;
        let identity = Enrolment::begin(token, &vault)
            .await?
            .redeem(&self.hubs)
            .await?;
        Enrolment::finish(&identity, &vault).await?;
        Ok((identity, None))
    }

    /// Ends at `stop`, or with the identity that a new join token gave.
    async fn serve(
        &self,
        started: Started,
        ready: &watch::Sender<bool>,
        stop: &CancellationToken,
    ) -> Option<Identity> {
        let Started {
            mut connection,
            identity,
            new_token,
            saved,
            restored,
            stored_position,
            engine_dir,
        } = started;
        let engine = Engine::start(
            connection.clients(),
            EngineOptions {
                scope_roll: self.options.scope_roll.clone(),
                guard: self.options.guard,
                state_dir: Some(engine_dir),
                metrics: self.engine_metrics.clone(),
            },
        );
        let (save, sets) = watch::channel(restored.clone());
        let positions = link::position::follow(identity.vault(), stored_position, sets.clone());
        let saver = tokio::spawn(
            saved
                .follow(sets, self.metrics.state_write_failures.clone())
                .in_current_span(),
        );
        let holdings = Holdings::restore(restored);
        if !holdings.desired().items.is_empty() {
            info!(
                items = holdings.desired().items.len(),
                "enforcing the saved policies"
            );
            engine.set_desired(holdings.desired());
            ready.send_replace(true);
        }
        let link = Link {
            hubs: &self.hubs,
            identity: &identity,
            engine: &engine,
            metrics: &self.metrics,
            holdings,
            save,
            ready,
            standby: None,
        };
        let replacement = tokio::select! {
            never = link.run() => match never {},
            never = connection.maintain(&identity) => match never {},
            never = link::keep_certificate(&identity, &self.hubs) => match never {},
            never = positions => match never {},
            replacement = self.enrol_again(new_token, identity.vault()) => Some(replacement),
            () = stop.cancelled() => None,
        };
        engine.stop();
        // The link is gone, so this writes what is left and ends.
        let _ = saver.await;
        replacement
    }

    /// Never ends unless there is a token and the hub takes it.
    async fn enrol_again(&self, token: Option<JoinToken>, vault: &Vault) -> Identity {
        if let Some(token) = token {
            match async {
                Enrolment::begin(token, vault)
                    .await?
                    .redeem(&self.hubs)
                    .await
            }
            .await
            {
                Ok(identity) => return identity,
                Err(error) => warn!("keeping the stored identity: {}", describe(&error)),
            }
        }
        future::pending().await
    }
}

/// A target with all that could fail behind it.
struct Started {
    connection: Connection,
    identity: Enrolled,
    new_token: Option<JoinToken>,
    saved: SavedSet,
    restored: Update,
    stored_position: Option<StorePosition>,
    engine_dir: PathBuf,
}
