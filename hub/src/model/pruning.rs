//! Keeps the ledgers in step with what agents report, and with what people approve.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::Arc,
    time::Duration,
};

use muster_policy::{
    document::{Document, DocumentId},
    placement::{Placer, Trusted},
};
use muster_proto::v1::{ApproveResponse, GroupKind};
use tokio::time::Instant;
use tonic::Status;

use super::{Blueprint, Ledger, Model};
use crate::{
    Name,
    index::{Criteria, Index, PruneReport, Purpose, Want, cluster_id},
    store::{Change, Table},
};

/// How long a count waits for a cluster that is slow, or not back since the hub started. The
/// deletions of one that comes later are added to the same count.
const COUNT_PATIENCE: Duration = Duration::from_secs(60);
/// Holds that an approval lists with their samples.
const SAMPLED_HOLDS: usize = 100;

/// The approvals among these changes, each a policy document and a digest.
pub fn approvals(changes: &[Change]) -> Vec<(DocumentId, String)> {
    let approvals = changes.iter().filter_map(|change| match change {
        Change::Approved { policy, digest } if !digest.is_empty() => {
            Some((policy.clone(), digest.clone()))
        }
        _ => None,
    });
    approvals.collect()
}

impl Model {
    /// The ids of a document's policies that have a ledger.
    pub(super) fn ledgers_of(&self, root: &DocumentId) -> Vec<Name> {
        let path = root.path();
        let from = self
            .ledgers
            .range::<str, _>((Bound::Included(&*path), Bound::Unbounded));
        let policies = from
            .map(|(policy, _)| policy)
            .take_while(|policy| policy.starts_with(&path));
        policies
            .filter(|policy| DocumentId::of_policy(policy).as_ref() == Some(root))
            .cloned()
            .collect()
    }

    /// The ids of the pruning policies that may have objects on a cluster.
    pub(super) fn ledgers_on(&self, cluster: &str) -> Vec<Name> {
        let on = self
            .ledgers
            .iter()
            .filter(|(_, ledger)| ledger.clusters.contains(cluster));
        on.map(|(policy, _)| policy.clone()).collect()
    }

    /// Takes a cluster out of a ledger, so that nothing is pruned there.
    pub(super) fn strike(&mut self, policy: &str, cluster: &str) {
        let Some(ledger) = self.ledgers.get_mut(policy) else {
            return;
        };
        if ledger.forget(cluster) {
            self.unsaved.insert(Table::Ledger.key(policy));
        }
        if ledger.clusters.is_empty() {
            self.ledgers.remove(policy);
        }
    }

    /// Makes the ledgers of a deleted document prune no more than its last version would.
    pub(super) fn retire(&mut self, last: Arc<Document>) {
        let root = last.id.clone();
        let policies = self.ledgers_of(&root);
        if policies.is_empty() {
            return;
        }
        let mut alone = Placer::new(Trusted::All);
        alone.apply(last);
        alone.settle();
        for placed in alone
            .templates(&root)
            .iter()
            .filter(|placed| placed.problem.is_none())
        {
            let policy = &placed.id;
            let Some(ledger) = self.ledgers.get_mut(policy) else {
                continue;
            };
            let clusters = ledger.clusters.clone();
            match ledger.withdraws_with(placed) {
                Some(adopted_too) => {
                    if ledger.set_adopted_too(adopted_too) {
                        self.unsaved.insert(Table::Ledger.key(&**policy));
                    }
                }
                None => clusters
                    .iter()
                    .for_each(|cluster| self.strike(policy, cluster)),
            }
            self.blueprint.touch(policy, clusters);
        }
    }

    /// Whether a policy that a blueprint does not place on a cluster is pruned there, and if so
    /// whether adopted objects are too. A version that has stopped pruning has the last word.
    pub(super) fn withdraws(
        &self,
        blueprint: &Blueprint,
        cluster: &str,
        policy: &str,
    ) -> Option<bool> {
        let ledger = self
            .ledgers
            .get(policy)
            .filter(|ledger| ledger.clusters.contains(cluster))?;
        self.clusters.get(cluster)?.key.as_ref()?;
        blueprint.placer.get(&cluster_id(cluster))?;
        let Some(placed) = blueprint
            .template(policy)
            .filter(|placed| placed.problem.is_none())
        else {
            return Some(ledger.adopted_too);
        };
        ledger.withdraws_with(placed)
    }

    /// Sends clusters what their ledger now says.
    fn resend<'a>(
        &mut self,
        index: &mut Index,
        policy: &str,
        clusters: impl IntoIterator<Item = &'a Name>,
    ) {
        let Some(ledger) = self.ledgers.get_mut(policy) else {
            return;
        };
        for cluster in clusters {
            let Some(Want { item, purpose, .. }) = index.want(cluster, policy).cloned() else {
                continue;
            };
            let item = if purpose == Purpose::Withdraw {
                ledger.withdrawal(policy, cluster, &self.authority)
            } else {
                item
            };
            let release = Some(ledger.release(policy, cluster, &self.authority));
            index.place(
                cluster,
                policy,
                Some(Want {
                    item,
                    release,
                    purpose,
                }),
            );
        }
    }

    pub(super) fn learn_kinds(&mut self, policy: &str, kinds: Vec<GroupKind>) {
        let Some(ledger) = self.ledgers.get_mut(policy) else {
            return;
        };
        if ledger.learn(kinds) {
            let clusters = ledger.clusters.clone();
            self.unsaved.insert(Table::Ledger.key(policy));
            self.fleet
                .clone()
                .write(|index| self.resend(index, policy, &clusters));
        }
    }

    /// Ends the withdrawals that are done, and counts the deletions that wait.
    pub(super) fn review_prunes(&mut self) {
        for (policy, since) in std::mem::take(&mut self.counting) {
            let (done, reports): (Vec<_>, Vec<_>) = self
                .fleet
                .read()
                .prune_reports(&policy)
                .into_iter()
                .partition(|report| report.withdrawn);
            done.iter()
                .for_each(|report| self.strike(&policy, &report.cluster));

            let starting = self.started.elapsed() < COUNT_PATIENCE;
            let is_awaited = |report: &PruneReport| {
                !report.counted
                    && (report.connected || (starting && report.enrolled && report.unseen))
            };
            let has_holds = reports.iter().any(|report| report.hold.is_some());
            let since = (has_holds && reports.iter().any(is_awaited))
                .then(|| since.unwrap_or_else(Instant::now));
            let complete = since.is_none_or(|since| since.elapsed() >= COUNT_PATIENCE);

            let (mut released, mut objection) = (BTreeSet::new(), None);
            if let Some(ledger) = self.ledgers.get_mut(&policy) {
                let judgement = ledger.judge(&reports, complete, self.guard);
                if judgement.must_save {
                    self.unsaved.insert(Table::Ledger.key(&*policy));
                }
                if has_holds || ledger.has_open_count() {
                    self.counting.insert(policy.clone(), since);
                }
                (released, objection) = (judgement.released, ledger.objection.clone());
            }
            // A write wakes this task, so one that changed nothing would make it spin.
            if !done.is_empty()
                || !released.is_empty()
                || self.fleet.read().fleet_hold(&policy) != objection.as_deref()
            {
                self.fleet.clone().write(|index| {
                    index.set_fleet_hold(&policy, objection);
                    self.resend(index, &policy, &released);
                    done.iter()
                        .for_each(|report| index.place(&report.cluster, &policy, None));
                });
            }
        }
    }

    /// To put back if a change to them cannot be stored.
    pub(super) fn copy_ledgers<'a>(
        &self,
        policies: impl IntoIterator<Item = &'a str>,
    ) -> BTreeMap<Name, Ledger> {
        let policies: BTreeSet<&str> = policies.into_iter().collect();
        let ledgers = policies
            .into_iter()
            .filter_map(|policy| self.ledgers.get_key_value(policy));
        ledgers
            .map(|(policy, ledger)| (policy.clone(), ledger.clone()))
            .collect()
    }

    pub(super) async fn approve_all(&mut self, approvals: Vec<(DocumentId, String)>) {
        for (root, digest) in approvals {
            let criteria = Criteria {
                policies: vec![root.path()],
                ..Criteria::default()
            };
            match self.approve(root.clone(), criteria, digest, false).await {
                Ok(approved) => {
                    tracing::info!(policy = %root, deletions = approved.count, "approved by annotation")
                }
                Err(refusal) => {
                    tracing::info!(policy = %root, "ignored an approval: {}", refusal.message())
                }
            }
        }
    }

    /// Releases the held deletions of a document that the filter takes, if they have this digest.
    pub async fn approve(
        &mut self,
        root: DocumentId,
        criteria: Criteria,
        digest: String,
        dry_run: bool,
    ) -> Result<ApproveResponse, Status> {
        let holds = self
            .fleet
            .read()
            .scope(&criteria)?
            .holds()
            .remove(&root)
            .unwrap_or_default();
        let mut response = ApproveResponse {
            digest: holds.digest(),
            count: holds.count(),
            holds: holds.0,
        };
        if !digest.is_empty() && digest != response.digest {
            return Err(Status::failed_precondition(
                "what is held has changed since it was shown; nothing was approved",
            ));
        }
        if !dry_run && !response.holds.is_empty() {
            let before = self.copy_ledgers(response.holds.iter().map(|entry| &*entry.policy));
            let mut released = BTreeMap::<&str, Vec<Name>>::new();
            for entry in &response.holds {
                if let (Some(ledger), Some(hold)) =
                    (self.ledgers.get_mut(&*entry.policy), &entry.hold)
                {
                    let cluster = Name::from(&*entry.cluster);
                    ledger.approve(cluster.clone(), hold.digest.clone(), hold.count);
                    self.unsaved.insert(Table::Ledger.key(&entry.policy));
                    self.counting
                        .entry(entry.policy.as_str().into())
                        .or_default();
                    released.entry(&entry.policy).or_default().push(cluster);
                }
            }
            self.save()
                .await
                .inspect_err(|_| self.ledgers.extend(before))?;
            self.fleet.clone().write(|index| {
                released
                    .iter()
                    .for_each(|(policy, clusters)| self.resend(index, policy, clusters))
            });
        }
        for hold in response
            .holds
            .iter_mut()
            .skip(SAMPLED_HOLDS)
            .filter_map(|entry| entry.hold.as_mut())
        {
            hold.sample.clear();
        }
        Ok(response)
    }
}
