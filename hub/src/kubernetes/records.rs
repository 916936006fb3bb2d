//! The hub's own records, packed into a fixed number of Secrets however large the fleet is.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, ObjectMeta, PostParams},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::api;
use crate::store::Table;

/// The table of documents that have been replaced by an invalid version.
pub(super) const LAST_GOOD: &str = "last-good";

const PREFIX: &str = "muster-state-";
const LABEL: &str = "muster.dev/state";
const KEY: &str = "records.json";
const VERSION: u32 = 1;

/// Whether a Secret of this name may hold a hub's keys.
pub(super) fn is_reserved(name: &str) -> bool {
    name.starts_with(PREFIX)
}

pub(super) struct Records {
    secrets: Api<Secret>,
    /// As last read or written, by name. A write with a stale version fails, so it loses nothing.
    shards: Mutex<BTreeMap<String, Secret>>,
}

/// A table, a name, and a value or `None` to remove it.
pub(super) type Edit<'a> = (&'a str, &'a str, Option<&'a str>);

#[derive(Serialize, Deserialize)]
struct Shard {
    version: u32,
    table: String,
    records: BTreeMap<String, String>,
}

impl Records {
    pub fn new(client: &Client, namespace: &str) -> Self {
        Self {
            secrets: Api::namespaced(client.clone(), namespace),
            shards: Mutex::default(),
        }
    }

    /// Each record's table, name and value.
    pub async fn load(&self) -> anyhow::Result<Vec<(String, String, String)>> {
        let listed = self
            .secrets
            .list(&ListParams::default().labels(LABEL))
            .await;
        let listed = listed
            .map_err(api::plain)
            .context("cannot read the hub's state")?;
        let mut shards = self.shards.lock().await;
        let mut records = Vec::new();
        for secret in listed
            .into_iter()
            .filter(|secret| is_reserved(&secret.name_any()))
        {
            let Shard {
                table,
                records: entries,
                ..
            } = decode(&secret)?;
            records.extend(
                entries
                    .into_iter()
                    .map(|(name, value)| (table.clone(), name, value)),
            );
            shards.insert(secret.name_any(), secret);
        }
        Ok(records)
    }

    /// Writes one record, unless it is like that already.
    pub async fn ensure(&self, edit @ (table, name, value): Edit<'_>) -> anyhow::Result<()> {
        let stored = self
            .shards
            .lock()
            .await
            .get(&shard_name(table, name))
            .map(decode)
            .transpose()?;
        if stored
            .as_ref()
            .and_then(|shard| shard.records.get(name))
            .map(String::as_str)
            == value
        {
            return Ok(());
        }
        self.write(vec![edit]).await
    }

    pub async fn write(&self, edits: Vec<Edit<'_>>) -> anyhow::Result<()> {
        let mut by_shard: BTreeMap<String, Vec<Edit>> = BTreeMap::new();
        for edit in edits {
            by_shard
                .entry(shard_name(edit.0, edit.1))
                .or_default()
                .push(edit);
        }
        let mut shards = self.shards.lock().await;
        for (name, edits) in by_shard {
            let written = self
                .write_shard(&name, shards.get(&name).cloned(), &edits)
                .await;
            let written = written.with_context(|| format!("cannot write the Secret {name}"))?;
            shards.insert(name, written);
        }
        Ok(())
    }

    async fn write_shard(
        &self,
        name: &str,
        known: Option<Secret>,
        edits: &[Edit<'_>],
    ) -> anyhow::Result<Secret> {
        let params = PostParams::default();
        if let Some(known) = known {
            match self
                .secrets
                .replace(name, &params, &edited(name, Some(known), edits)?)
                .await
            {
                Err(error) if api::code(&error) == Some(409) => {}
                written => return written.map_err(api::plain),
            }
        }
        match self.secrets.get_opt(name).await.map_err(api::plain)? {
            None => {
                self.secrets
                    .create(&params, &edited(name, None, edits)?)
                    .await
            }
            found => {
                self.secrets
                    .replace(name, &params, &edited(name, found, edits)?)
                    .await
            }
        }
        .map_err(api::plain)
    }
}

/// This is part of the stored format. A Secret holds 1 MiB, and a ledger lists a policy's clusters.
fn shard_name(table: &str, name: &str) -> String {
    let hash = Sha256::digest(name)[0];
    match Table::from_name(table) {
        Some(Table::Hub) => format!("{PREFIX}{table}"),
        Some(Table::Ledger) => format!("{PREFIX}{table}-{hash:02x}"),
        Some(Table::Cluster) | None => format!("{PREFIX}{table}-{:02x}", hash % 32),
    }
}

fn decode(secret: &Secret) -> anyhow::Result<Shard> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let name = secret.name_any();
    let damaged = || format!("the Secret {name} is damaged: restore it from a backup");
    let bytes = &secret
        .data
        .as_ref()
        .and_then(|data| data.get(KEY))
        .with_context(damaged)?
        .0;
    // serde's errors may quote a key, so they are dropped.
    let Versioned { version } = serde_json::from_slice(bytes).ok().with_context(damaged)?;
    ensure!(
        version == VERSION,
        "the Secret {name} has format {version}; this hub reads format {VERSION}"
    );
    serde_json::from_slice(bytes).ok().with_context(damaged)
}

fn edited(name: &str, old: Option<Secret>, edits: &[Edit]) -> anyhow::Result<Secret> {
    let mut records = old
        .as_ref()
        .map(decode)
        .transpose()?
        .map(|shard| shard.records)
        .unwrap_or_default();
    for &(_, name, value) in edits {
        match value {
            Some(value) => records.insert(name.into(), value.into()),
            None => records.remove(name),
        };
    }
    let shard = Shard {
        version: VERSION,
        table: edits[0].0.into(),
        records,
    };
    let mut secret = old.unwrap_or_else(|| Secret {
        metadata: ObjectMeta {
            name: Some(name.into()),
            ..ObjectMeta::default()
        },
        ..Secret::default()
    });
    secret.labels_mut().insert(LABEL.into(), "true".into());
    secret.data = Some([(KEY.into(), ByteString(serde_json::to_vec(&shard)?))].into());
    Ok(secret)
}
