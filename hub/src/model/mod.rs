//! The one writer. It makes a change durable, works out what follows, and then tells the index.
//!
//! Records that only sum up agents' reports are saved a little later, but always before or with the
//! next edit of documents: so a crash can lose nothing that a withdrawal depends on.

mod blueprint;
mod clusters;
mod edits;
mod history;
mod items;
mod ledger;
mod load;
mod preview;
mod pruning;
mod publish;
mod records;
mod tasks;
mod tokens;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use blueprint::Blueprint;
pub use edits::Deletion;
pub use history::History;
use history::Position;
pub use ledger::FleetGuard;
use ledger::Ledger;
use muster_policy::{
    document::{Document, DocumentId, Kind},
    placement::Placer,
};
use muster_proto::v1::Explanation;
pub use preview::Proposal;
use prometheus_client::metrics::counter::Counter;
use records::{ClusterRecord, POSITION, Writes, encode};
pub use tasks::{follow_agents, follow_store, save_behind};
use tokio::time::Instant;
use tonic::Status;

use crate::{
    Name,
    identity::{Authority, TokenRecord},
    index::Fleet,
    store::{Batch, Change, RecordKey, Store, StoreError, Table},
};

pub struct Model {
    store: Arc<dyn Store>,
    store_errors: Counter,
    /// The store has ConfigMaps and Secrets, and the hub holds none.
    outside_data: bool,
    fleet: Arc<Fleet>,
    authority: Arc<Authority>,
    guard: FleetGuard,
    started: Instant,
    position: Position,
    blueprint: Blueprint,
    /// Documents that exist but have no valid version.
    invalid: BTreeSet<DocumentId>,
    /// Policies that stay on a cluster only because of those, each with the cluster.
    doubted: BTreeSet<(Name, Name)>,
    /// Policy documents that are on no cluster.
    unplaced: BTreeSet<DocumentId>,
    clusters: BTreeMap<String, ClusterRecord>,
    tokens: Vec<TokenRecord>,
    /// By policy id.
    ledgers: BTreeMap<Name, Ledger>,
    /// Policies whose prunes are under way, with when their count began to wait for clusters.
    counting: BTreeMap<Name, Option<Instant>>,
    unsaved: BTreeSet<RecordKey>,
}

impl Model {
    pub fn authority(&self) -> &Arc<Authority> {
        &self.authority
    }

    pub fn placer(&self) -> &Placer {
        &self.blueprint.placer
    }

    /// With the policies that are terminating.
    pub fn document_ids(&self) -> BTreeSet<DocumentId> {
        self.listing(|_| true).into_keys().collect()
    }

    /// A terminating policy has no document.
    pub fn listing(
        &self,
        wanted: impl Fn(&DocumentId) -> bool,
    ) -> BTreeMap<DocumentId, Option<&Arc<Document>>> {
        let pruning = self
            .ledgers
            .keys()
            .filter_map(|policy| DocumentId::of_policy(policy));
        let documents = self
            .placer()
            .documents()
            .filter(|document| wanted(&document.id));
        let documents = documents.map(|document| (document.id.clone(), Some(document)));
        // Of two entries for one id, the later is kept.
        pruning
            .filter(&wanted)
            .map(|root| (root, None))
            .chain(documents)
            .collect()
    }

    /// Why each of these policies is on the cluster; and with `absent_too`, why each other is not.
    pub fn explain(
        &self,
        cluster: &str,
        policies: &[String],
        absent_too: bool,
    ) -> Vec<Explanation> {
        let explain = |policy: &String| {
            let root = DocumentId::of_policy(policy)?;
            let is_placed = self
                .placer()
                .placed(cluster, &root)
                .iter()
                .any(|placed| *placed.id == **policy);
            let is_leaving = !is_placed
                && self
                    .ledgers
                    .get(policy.as_str())
                    .is_some_and(|ledger| ledger.clusters.contains(cluster));
            let mut text = match self.blueprint.template(policy) {
                _ if !(is_placed || is_leaving || absent_too) => return None,
                Some(_) => self.placer().why(cluster, &root),
                None => "not placed: the hub has no such policy now".to_owned(),
            };
            if is_leaving {
                text.push_str("; it is being withdrawn from this cluster");
            }
            Some(Explanation {
                policy: policy.clone(),
                topic: "placement".into(),
                text,
                finding: None,
            })
        };
        policies.iter().filter_map(explain).collect()
    }

    async fn commit(&self, batch: Batch) -> Result<Vec<Change>, Status> {
        self.store.commit(batch).await.map_err(|error| match error {
            StoreError::Refused(why) => Status::invalid_argument(why),
            StoreError::Failed(error) => {
                self.store_errors.inc();
                tracing::error!("{error:#}");
                Status::internal(format!("{error:#}"))
            }
        })
    }

    /// Writes records that memory will hold once this succeeds.
    async fn write(&self, records: Writes) -> Result<(), Status> {
        self.commit(Batch {
            records,
            ..Batch::default()
        })
        .await
        .map(drop)
    }

    fn unsaved_writes(&self, tables: fn(Table) -> bool) -> Writes {
        let value = |key: &RecordKey| match key.table {
            Table::Hub => Some(encode(&self.position)),
            Table::Cluster => self.clusters.get(&key.name).map(encode),
            Table::Ledger => self.ledgers.get(key.name.as_str()).map(encode),
        };
        self.unsaved
            .iter()
            .filter(|key| tables(key.table))
            .map(|key| (key.clone(), value(key)))
            .collect()
    }

    /// Writes the records that memory is ahead on. Returns their size.
    pub async fn save(&mut self) -> Result<usize, Status> {
        self.save_tables(|_| true).await
    }

    async fn save_tables(&mut self, tables: fn(Table) -> bool) -> Result<usize, Status> {
        let records = self.unsaved_writes(tables);
        let size = records.values().flatten().map(String::len).sum();
        if !records.is_empty() {
            self.write(records).await?;
            self.unsaved.retain(|key| !tables(key.table));
        }
        Ok(size)
    }

    /// Starts a revision for changes that have happened already, and cannot be refused.
    async fn next_revision(&mut self, tables: fn(Table) -> bool) {
        self.position.revision += 1;
        self.unsaved.insert(Table::Hub.key(POSITION));
        // If this fails it is tried again later. A crash before then looks like a restored backup,
        // which errs on the safe side.
        let _ = self.save_tables(tables).await;
    }
}

/// How many clusters a policy or placement has, and why none.
pub fn reach(placer: &Placer, id: &DocumentId) -> (u32, String) {
    use Kind::{
        ConfigurationPolicy, ManagedClusterSet, Placement, PlacementBinding, PlacementRule, Policy,
        PolicySet,
    };
    match id.kind {
        _ if placer.get(id).is_none() => Default::default(),
        ConfigurationPolicy | Policy | PolicySet | Placement | PlacementRule | PlacementBinding
        | ManagedClusterSet => (
            placer.count(id) as u32,
            placer.why_none(id).unwrap_or_default(),
        ),
        Kind::ManagedClusterSetBinding => (0, placer.why_unbound(id).unwrap_or_default()),
        _ => Default::default(),
    }
}
