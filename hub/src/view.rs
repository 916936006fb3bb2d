//! What a store may read of the fleet, to write status back.

use std::{collections::BTreeSet, sync::Arc};

use muster_policy::{document::DocumentId, placement::Placer};
use muster_proto::v1::{
    self, ClusterResult, FindingsAnswer, FindingsQuery, HoldSummary, RollStatus,
};
use tonic::Status;

use crate::{
    hub::Core,
    index::{Criteria, Detail, Index},
};

#[derive(Clone)]
pub struct FleetView(Arc<Core>);

impl FleetView {
    pub(crate) fn new(core: Arc<Core>, documents: BTreeSet<DocumentId>) -> Self {
        core.fleet.drain(|index| index.track_stale(documents));
        Self(core)
    }

    /// Waits for documents whose status may have changed: at first, all. It is safe to cancel.
    pub async fn changed(&self) -> Vec<DocumentId> {
        let mut changes = self.0.fleet.subscribe();
        loop {
            let stale = self.0.fleet.drain(Index::take_stale);
            if !stale.is_empty() || changes.changed().await.is_err() {
                return stale.into_iter().collect();
            }
        }
    }

    /// By cluster and then policy. A result that is the only one has its history.
    pub fn results(&self, policy: &DocumentId) -> Vec<ClusterResult> {
        let (index, everything) = (self.0.fleet.read(), Criteria::default());
        let scope = index.scope_of(policy, &everything);
        let detail = Detail {
            violations: false,
            history: scope.counts().total() == 1,
        };
        scope.results(detail).collect()
    }

    pub fn hold(&self, policy: &DocumentId) -> Option<HoldSummary> {
        let (index, everything) = (self.0.fleet.read(), Criteria::default());
        let holds = index.scope_of(policy, &everything).holds();
        holds.get(policy).map(|holds| holds.summary(policy))
    }

    /// Whether any cluster has, or is withdrawing, a pruning policy of this document.
    pub fn prunes(&self, policy: &DocumentId) -> bool {
        self.0.fleet.read().prunes(policy)
    }

    /// With members, by cluster.
    pub fn roll(&self, roll: &DocumentId) -> Vec<RollStatus> {
        let criteria = Criteria {
            roll: roll.path(),
            ..Criteria::default()
        };
        let index = self.0.fleet.read();
        index
            .scope_over(&criteria, index.clusters().collect())
            .rolls(None, true)
            .collect()
    }

    pub fn cluster(&self, name: &str) -> Option<v1::Cluster> {
        let index = self.0.fleet.read();
        index
            .cluster(name)
            .ok()
            .map(|cluster| cluster.describe(cluster.results()))
    }

    pub async fn findings(
        &self,
        cluster: &str,
        query: FindingsQuery,
    ) -> Result<FindingsAnswer, Status> {
        self.0.findings(cluster, query).await
    }

    /// Makes durable all that the hub has acted on. It calls `Store::commit`.
    pub async fn save(&self) -> Result<(), Status> {
        self.0.model.lock().await.save().await.map(drop)
    }

    /// This waits for any `Store::commit` in progress.
    pub async fn with_placer<T>(&self, read: impl FnOnce(&Placer) -> T) -> T {
        read(self.0.model.lock().await.placer())
    }
}
