//! Builds the model from the store.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Context, anyhow, ensure};
use muster_policy::placement::Placer;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{
    Blueprint, History, Model,
    items::Items,
    publish::Origin,
    records::{AUTHORITY, HISTORY, POSITION, TOKENS, Writes, decode, encode},
    tokens::with_admin,
};
use crate::{
    HubOptions,
    identity::{Authority, AuthorityRecord},
    index::{Fleet, cluster_id},
    store::{Change, RecordKey, Store, Table},
};

type Records = BTreeMap<RecordKey, String>;

fn single<T: DeserializeOwned>(records: &Records, name: &str) -> anyhow::Result<Option<T>> {
    records
        .get_key_value(&Table::Hub.key(name))
        .map(|(key, json)| decode(key, json))
        .transpose()
}

fn table<K: From<String> + Ord, T: DeserializeOwned>(
    records: &Records,
    table: Table,
) -> anyhow::Result<BTreeMap<K, T>> {
    let records = records.iter().filter(|(key, _)| key.table == table);
    records
        .map(|(key, json)| Ok((key.name.clone().into(), decode(key, json)?)))
        .collect()
}

impl Model {
    /// Begins an epoch, makes the CA and the admin token if there are none, and fills the index.
    pub async fn load(
        store: Arc<dyn Store>,
        fleet: Arc<Fleet>,
        options: &HubOptions,
    ) -> anyhow::Result<(Self, History)> {
        let contents = store.load().await?;
        let records = &contents.records;
        let authority = single(records, AUTHORITY)?;
        // A new CA would lock every agent out, and hide that the documents are gone.
        let ca = options.state_dir.join("ca.crt");
        ensure!(
            authority.is_some() || options.store.is_some() || !ca.exists(),
            "the database is missing or empty, but {} is from an earlier hub; restore hub.db from a backup, or delete ca.crt to start a new fleet",
            ca.display()
        );
        let authority = authority.map_or_else(AuthorityRecord::generate, Ok)?;
        let tokens = with_admin(single(records, TOKENS)?.unwrap_or_default());
        let mut history: History = single(records, HISTORY)?.unwrap_or_default();
        let position = history.begin_epoch(single(records, POSITION)?);
        let mut writes: Writes = [
            (AUTHORITY, encode(&authority)),
            (TOKENS, encode(&tokens)),
            (HISTORY, encode(&history)),
            (POSITION, encode(&position)),
        ]
        .into_iter()
        .map(|(name, json)| (Table::Hub.key(name), Some(json)))
        .filter(|(key, json)| records.get(key) != json.as_ref())
        .collect();

        // A cluster that was removed while no hub ran must not pass its key on to a namesake.
        let documents = contents.documents.iter().map(|document| &document.id);
        let present: BTreeSet<_> = documents.chain(&contents.invalid).collect();
        let (clusters, removed): (BTreeMap<String, _>, BTreeMap<String, _>) =
            table(records, Table::Cluster)?
                .into_iter()
                .partition(|(name, _): &(String, _)| present.contains(&cluster_id(name)));
        writes.extend(
            removed
                .into_keys()
                .map(|name| (Table::Cluster.key(name), None)),
        );

        let authority = Arc::new(Authority::new(authority).context("the hub's CA is damaged")?);
        let items = Items::new(authority.clone(), store.clone());
        let mut model = Self {
            outside_data: store.lookups("default", None).is_some(),
            store,
            store_errors: options.metrics.store_errors.clone(),
            fleet,
            authority,
            guard: options.guard,
            started: Instant::now(),
            position,
            blueprint: Blueprint::new(Placer::new(options.trusted.clone()), items),
            invalid: contents.invalid.into_iter().collect(),
            doubted: BTreeSet::new(),
            unplaced: BTreeSet::new(),
            clusters,
            tokens,
            ledgers: table(records, Table::Ledger)?,
            counting: BTreeMap::new(),
            unsaved: BTreeSet::new(),
        };
        model
            .write(writes)
            .await
            .map_err(|error| anyhow!("{}", error.message()))?;

        let open = model
            .ledgers
            .iter()
            .filter(|(_, ledger)| ledger.has_open_count());
        model.counting = open.map(|(policy, _)| (policy.clone(), None)).collect();
        for (policy, ledger) in &model.ledgers {
            model
                .blueprint
                .touch(policy, ledger.clusters.iter().cloned());
        }
        model.absorb(
            contents
                .documents
                .into_iter()
                .map(Change::Applied)
                .chain(contents.retired.into_iter().map(Change::Retired))
                .collect(),
            Origin::Start,
        );
        Ok((model, history))
    }
}
