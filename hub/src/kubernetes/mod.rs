//! The management cluster as the hub's store: documents are custom resources, records are Secrets.
//!
//! Watches and the answers to our own writes both feed one [`Mirror`], which turns them into
//! changes for the hub, in order. Only the holder of the Lease gets this far.

mod api;
pub mod crds;
mod lease;
mod lookups;
mod mirror;
mod pod;
mod records;
mod review;
mod status;
mod watch;
mod writes;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use async_trait::async_trait;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use muster_policy::document::DocumentId;
use muster_template::Host;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::{
    lease::Leadership, lookups::Lookups, mirror::Mirror, records::Records, review::Reviewer,
};
use crate::{
    FleetView,
    store::{Access, Batch, Change, Contents, Review, Store, StoreError, Table},
};

/// Longer than a watch is left open, so that only a dead connection meets it.
const READ_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(Clone, Debug, Default)]
pub struct KubernetesOptions {
    /// By default the pod's service account, or kubectl's current context.
    pub kubeconfig: Option<PathBuf>,
    /// Where the Lease and the records are. By default the pod's or the context's namespace.
    pub namespace: Option<String>,
}

pub struct KubernetesStore {
    client: Client,
    namespace: String,
    leadership: Leadership,
    mirror: Arc<Mirror>,
    records: Records,
    lookups: Arc<Lookups>,
    reviewer: Reviewer,
    _watches: DropGuard,
    _leads: tokio::sync::watch::Sender<bool>,
}

impl KubernetesStore {
    /// Returns once this hub holds the Lease, which a standby may never do.
    pub async fn connect(options: KubernetesOptions) -> anyhow::Result<Self> {
        let mut config = configure(options.kubeconfig).await?;
        config.read_timeout = Some(READ_TIMEOUT);
        let namespace = options
            .namespace
            .unwrap_or_else(|| config.default_namespace.clone());
        let client = Client::try_from(config.clone())
            .context("cannot use the management cluster's kubeconfig")?;
        watch::require_crds(&client).await?;
        let leads = tokio::sync::watch::Sender::new(false);
        tokio::spawn(pod::label(
            client.clone(),
            namespace.clone(),
            leads.subscribe(),
        ));
        let leadership = Leadership::acquire(&client, &namespace).await?;
        leads.send_replace(true);

        let (mirror, stop) = (Arc::new(Mirror::default()), CancellationToken::new());
        for kind in crds::kinds() {
            let follow = watch::follow(client.clone(), kind, mirror.clone());
            tokio::spawn(stop.clone().run_until_cancelled_owned(follow));
        }
        Ok(Self {
            records: Records::new(&client, &namespace),
            lookups: Lookups::new(config, mirror.clone(), stop.clone()),
            reviewer: Reviewer::new(client.clone()),
            _watches: stop.drop_guard(),
            _leads: leads,
            client,
            namespace,
            leadership,
            mirror,
        })
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Gives up the Lease, so that a standby need not wait for it to run out.
    pub async fn release(&self) {
        self.leadership.release().await;
    }

    async fn while_leading<T>(
        &self,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        tokio::select! {
            biased;
            lost = self.leadership.lost() => Err(lost.into()),
            result = work => result,
        }
    }
}

async fn configure(kubeconfig: Option<PathBuf>) -> anyhow::Result<Config> {
    let Some(path) = kubeconfig else {
        return Config::infer()
            .await
            .context("no management cluster: pass --kubeconfig");
    };
    let unusable = || format!("cannot use the kubeconfig {}", path.display());
    let file = Kubeconfig::read_from(&path).with_context(unusable)?;
    Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
        .await
        .with_context(unusable)
}

#[async_trait]
impl Store for KubernetesStore {
    async fn load(&self) -> Result<Contents, StoreError> {
        self.while_leading(async {
            let mut stored = BTreeMap::new();
            let mut last_good = Vec::new();
            for (table, name, value) in self.records.load().await? {
                if let Some(table) = Table::from_name(&table) {
                    stored.insert(table.key(name), value);
                } else if table == records::LAST_GOOD {
                    last_good.push(
                        serde_json::from_str(&value)
                            .context("a stored last good version is damaged")?,
                    );
                }
            }
            self.mirror.synced().await?;
            Ok(Contents {
                records: stored,
                ..self.mirror.start(last_good)
            })
        })
        .await
    }

    async fn commit(&self, batch: Batch) -> Result<Vec<Change>, StoreError> {
        self.while_leading(async {
            let writer = writes::Writer {
                client: &self.client,
                mirror: &self.mirror,
                lookups: &self.lookups,
            };
            writer.rehearse(&batch).await?;
            let records = batch
                .records
                .iter()
                .map(|(key, value)| (key.table.as_str(), key.name.as_str(), value.as_deref()));
            self.records.write(records.collect()).await?;
            writer.perform(&batch).await?;
            let applied = batch.apply.iter().map(|document| &document.id);
            Ok(self
                .mirror
                .take_changes_of(&applied.chain(&batch.delete).collect()))
        })
        .await
    }

    async fn changed(&self) {
        self.mirror.changed().await;
    }

    fn take_changes(&self) -> Vec<Change> {
        self.mirror.take_changes()
    }

    fn is_ahead(&self) -> bool {
        self.mirror.has_backlog()
    }

    fn is_stand_in(&self, id: &DocumentId) -> bool {
        self.mirror
            .get(id)
            .is_some_and(|object| object.error.is_some() || object.uninstalled)
    }

    fn invalid_policies(&self) -> Vec<(DocumentId, String)> {
        self.mirror.invalid_policies()
    }

    async fn lost(&self) -> StoreError {
        self.leadership.lost().await.into()
    }

    async fn publish(&self, fleet: FleetView) {
        tokio::select! {
            biased;
            _ = self.leadership.lost() => {}
            () = status::publish(self, &fleet) => {}
        }
    }

    fn lookups(
        &self,
        namespace: &str,
        service_account: Option<&str>,
    ) -> Option<Arc<dyn Host + Send + Sync>> {
        Some(Arc::new(self.lookups.reader(namespace, service_account)))
    }

    async fn review(&self, token: &str, access: &Access) -> Result<Review, StoreError> {
        Ok(self.reviewer.review(token, access).await?)
    }
}
