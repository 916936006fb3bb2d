//! Where a target's identity is kept: in its state directory, or in a Secret that outlives the pod.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api,
    api::{ObjectMeta, Patch},
};
use muster_proto::files::write_private;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{
    cluster::{Credentials, Limiter, REQUEST_TIMEOUT, RateLimit, Source},
    disk::{self, Stamps},
};

/// Each patch stores the whole Secret again, and one edit on the hub can reach hundreds of targets.
const GATHER: Duration = Duration::from_secs(2);

/// By key. `None` removes one.
type Entries = BTreeMap<String, Option<ByteString>>;

/// A Secret on the cluster that hosts the agent. All targets of one agent share it.
pub struct IdentitySecret {
    source: Source,
    namespace: Option<String>,
    name: String,
    limiter: Limiter,
    gathered: Mutex<Entries>,
    gathering: tokio::sync::Mutex<()>,
}

impl IdentitySecret {
    /// `reference` is `NAMESPACE/NAME`, or a name in the namespace of the pod or context.
    pub fn new(source: Source, reference: &str, limit: Option<RateLimit>) -> Self {
        let (namespace, name) = match reference.split_once('/') {
            Some((namespace, name)) => (Some(namespace.to_owned()), name),
            None => (None, reference),
        };
        Self {
            source,
            namespace,
            name: name.to_owned(),
            limiter: Limiter::new(limit),
            gathered: Mutex::default(),
            gathering: tokio::sync::Mutex::default(),
        }
    }

    /// Uses can be days apart, so each loads the credentials of its day.
    async fn api(&self) -> anyhow::Result<Api<Secret>> {
        let credentials = Credentials::load(&self.source, &mut Stamps::default()).await?;
        let client = credentials.pool.client.clone();
        Ok(match &self.namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::default_namespaced(client),
        })
    }

    /// `None` if there is no such Secret.
    async fn send(
        &self,
        request: impl Future<Output = kube::Result<Secret>>,
    ) -> anyhow::Result<Option<Secret>> {
        self.limiter.turn().await;
        match timeout(REQUEST_TIMEOUT, request).await? {
            Ok(secret) => Ok(Some(secret)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(kube::Error::Api(status)) => Err(anyhow!(status.message)),
            Err(error) => Err(error.into()),
        }
    }

    async fn get(&self, key: &str) -> anyhow::Result<Option<Vec<u8>>> {
        let secret = self.send(self.api().await?.get(&self.name)).await?;
        Ok(secret.and_then(|secret| Some(secret.data?.remove(key)?.0)))
    }

    /// Like `put`, in one request with what other targets put meanwhile.
    async fn put_together(&self, key: String, value: Vec<u8>) -> anyhow::Result<()> {
        self.gathered
            .lock()
            .insert(key.clone(), Some(ByteString(value)));
        let _turn = self.gathering.lock().await;
        if self.gathered.lock().contains_key(&key) {
            sleep(GATHER).await;
            let entries = self.gathered.lock().clone();
            self.put(&entries).await?;
            self.gathered
                .lock()
                .retain(|key, value| entries.get(key) != Some(value));
        }
        Ok(())
    }

    async fn put(&self, entries: &Entries) -> anyhow::Result<()> {
        let api = self.api().await?;
        // A merge patch leaves the other targets' keys alone.
        let patch = Patch::Merge(json!({"data": entries}));
        let patched = self
            .send(api.patch(&self.name, &Default::default(), &patch))
            .await?;
        let present = entries
            .iter()
            .filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
        let data: BTreeMap<_, _> = present.collect();
        if patched.is_none() && !data.is_empty() {
            let secret = Secret {
                metadata: ObjectMeta {
                    name: Some(self.name.clone()),
                    ..Default::default()
                },
                data: Some(data),
                ..Default::default()
            };
            let created = self.send(api.create(&Default::default(), &secret)).await?;
            created.context("its namespace does not exist")?;
        }
        Ok(())
    }
}

/// The named entries of one target.
pub enum Vault {
    Folder(PathBuf),
    Secret {
        secret: Arc<IdentitySecret>,
        /// Sets this target's keys apart.
        prefix: String,
    },
}

impl Vault {
    /// Where `entry` is, for a person.
    pub fn place(&self, entry: &str) -> String {
        match self {
            Self::Folder(folder) => folder.join(entry).display().to_string(),
            Self::Secret { secret, prefix } => {
                format!("{prefix}{entry} in the Secret {}", secret.name)
            }
        }
    }

    pub async fn get(&self, entry: &str) -> anyhow::Result<Option<Vec<u8>>> {
        match self {
            Self::Folder(folder) => {
                let path = folder.join(entry);
                disk::run(move || disk::read_state(&path)).await
            }
            Self::Secret { secret, prefix } => (secret.get(&format!("{prefix}{entry}")).await)
                .with_context(|| format!("cannot read {}", self.place(entry))),
        }
    }

    /// Copies to the Secret, within seconds, what a state directory has by other means.
    pub async fn back_up(&self, entry: &str, value: Vec<u8>) -> anyhow::Result<()> {
        let Self::Secret { secret, prefix } = self else {
            return Ok(());
        };
        (secret.put_together(format!("{prefix}{entry}"), value).await)
            .with_context(|| format!("cannot write {}", self.place(entry)))
    }

    /// `None` removes the entry.
    pub async fn put(&self, entry: &str, value: Option<Vec<u8>>) -> anyhow::Result<()> {
        match self {
            Self::Folder(folder) => {
                let path = folder.join(entry);
                disk::run(move || match value {
                    Some(value) => Ok(write_private(path, value)?),
                    None => disk::remove_state(&path),
                })
                .await
            }
            Self::Secret { secret, prefix } => (secret
                .put(&[(format!("{prefix}{entry}"), value.map(ByteString))].into())
                .await)
                .with_context(|| format!("cannot write {}", self.place(entry))),
        }
    }
}
