//! Applies and deletes documents for callers of the API.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use muster_policy::document::{Document, DocumentId, Kind, ORPHAN_ANNOTATION};
use muster_proto::v1::{ApplyResponse, DeleteResponse, Outcome, Prune};
use tokio::time::{Instant, sleep};
use tonic::Status;

use super::{
    Model,
    preview::{Leaving, described},
    pruning::approvals,
    publish::{Origin, outcome_of},
    records::{POSITION, one},
};
use crate::store::{Batch, Change, Table};

/// How long an edit waits for those that others have made in the store, and how often it looks.
const CATCH_UP: Duration = Duration::from_secs(5);
const CATCH_UP_POLL: Duration = Duration::from_millis(20);

pub struct Deletion {
    pub ids: Vec<DocumentId>,
    pub dry_run: bool,
    pub confirmed: bool,
    pub orphan: bool,
}

impl Model {
    /// Acts on edits that others have made in the store.
    pub(super) async fn follow(&mut self, changes: Vec<Change>) {
        let approvals = approvals(&changes);
        if changes.iter().any(|change| self.is_news(change)) {
            self.next_revision(|_| true).await;
            self.absorb(changes, Origin::Edit);
        }
        self.approve_all(approvals).await;
    }

    /// Takes in others' edits first, so that a caller's is not worked out from an old copy.
    pub(super) async fn catch_up(&mut self) -> Result<(), Status> {
        let deadline = Instant::now() + CATCH_UP;
        while self.store.is_ahead() {
            let changes = self.store.take_changes();
            if !changes.is_empty() {
                self.follow(changes).await;
                break;
            }
            if Instant::now() > deadline {
                return Err(Status::unavailable(
                    "the hub cannot watch the management cluster just now; nothing was changed",
                ));
            }
            sleep(CATCH_UP_POLL).await;
        }
        Ok(())
    }

    /// Stores a batch as one revision, and then acts on it.
    pub(super) async fn edit(&mut self, mut batch: Batch) -> Result<(), Status> {
        // A new cluster withdraws nothing, and thousands may come in a row.
        let is_new_cluster =
            |id: &DocumentId| id.kind == Kind::ManagedCluster && self.placer().get(id).is_none();
        let only_joins = !batch.apply.is_empty()
            && batch
                .apply
                .iter()
                .all(|document| is_new_cluster(&document.id));
        let tables: fn(Table) -> bool = if only_joins {
            |table| table != Table::Ledger
        } else {
            |_| true
        };
        let mut records = self.unsaved_writes(tables);
        let mut position = self.position.clone();
        position.revision += 1;
        records.append(&mut one(Table::Hub, POSITION, &position));
        let removed = batch
            .delete
            .iter()
            .filter(|id| id.kind == Kind::ManagedCluster);
        records.extend(removed.map(|id| (Table::Cluster.key(&id.name), None)));
        records.append(&mut batch.records);

        let changes = self.commit(Batch { records, ..batch }).await?;
        self.position = position;
        self.unsaved.retain(|key| !tables(key.table));
        let approvals = approvals(&changes);
        self.absorb(changes, Origin::Edit);
        self.approve_all(approvals).await;
        Ok(())
    }

    /// What would happen to each document, and those that differ, with their generations.
    pub(super) fn compare(
        &self,
        documents: Vec<Document>,
    ) -> (Vec<(DocumentId, Outcome)>, Vec<Arc<Document>>) {
        let (mut outcomes, mut changed) = (Vec::new(), Vec::new());
        for document in documents {
            let (outcome, generation) = match self.placer().get(&document.id) {
                Some(old) if old.same_content(&document) && !self.store.is_stand_in(&old.id) => {
                    (Outcome::Unchanged, 0)
                }
                Some(old) => (Outcome::Changed, old.metadata.generation + 1),
                None => (Outcome::Created, 1),
            };
            outcomes.push((document.id.clone(), outcome));
            if outcome != Outcome::Unchanged {
                changed.push(Arc::new(document.with_generation(generation)));
            }
        }
        (outcomes, changed)
    }

    pub async fn apply(&mut self, documents: Vec<Document>) -> Result<ApplyResponse, Status> {
        self.catch_up().await?;
        self.put(documents).await
    }

    pub(super) async fn put(&mut self, documents: Vec<Document>) -> Result<ApplyResponse, Status> {
        let (outcomes, apply) = self.compare(documents);
        if !apply.is_empty() {
            self.edit(Batch {
                apply,
                ..Batch::default()
            })
            .await?;
        }
        let documents = outcomes
            .iter()
            .map(|(id, outcome)| described(&self.blueprint, id, *outcome))
            .collect();
        Ok(ApplyResponse {
            documents,
            revision: self.position.revision,
        })
    }

    pub(super) fn may_exist(&self, id: &DocumentId) -> bool {
        self.placer().get(id).is_some() || self.invalid.contains(id) || self.is_outside(id)
    }

    pub async fn delete(&mut self, deletion: Deletion) -> Result<DeleteResponse, Status> {
        let Deletion {
            ids,
            dry_run,
            confirmed,
            orphan,
        } = deletion;
        self.catch_up().await?;
        let asks_to_orphan = |id: &&DocumentId| {
            let annotation = self
                .placer()
                .get(id)
                .and_then(|document| document.metadata.annotations.get(ORPHAN_ANNOTATION));
            annotation.is_some_and(|value| value == "true")
        };
        let annotated: BTreeSet<_> = ids
            .iter()
            .filter(asks_to_orphan)
            .flat_map(|id| self.ledgers_of(id))
            .collect();
        let (orphaned, pruned): (Leaving, Leaving) = self
            .leaving_after(&ids)
            .into_iter()
            .partition(|(policy, _)| orphan || annotated.contains(policy));

        let prunes = self.count(&pruned);
        let documents = ids.iter().map(|id| {
            let is_among = |leaving: &Leaving| {
                self.ledgers_of(id)
                    .iter()
                    .any(|policy| leaving.contains_key(policy))
            };
            let had_orphans = orphan && self.fleet.read().forget_orphans(id, dry_run);
            let outcome = if is_among(&pruned) {
                Outcome::Terminating
            } else if is_among(&orphaned) || had_orphans || self.may_exist(id) {
                Outcome::Deleted
            } else {
                Outcome::NotFound
            };
            outcome_of(id, outcome)
        });
        let documents = documents.collect();
        if !dry_run {
            let existing = ids.into_iter().filter(|id| self.may_exist(id)).collect();
            self.remove(
                existing,
                orphaned,
                if confirmed { pruned } else { Leaving::new() },
            )
            .await?;
        }
        Ok(DeleteResponse {
            documents,
            prunes,
            revision: self.position.revision,
        })
    }

    /// The ledgers are stored with the deletion, so that a crash between the two cannot prune orphans.
    async fn remove(
        &mut self,
        delete: Vec<DocumentId>,
        orphaned: Leaving,
        confirmed: Leaving,
    ) -> Result<(), Status> {
        if delete.is_empty() && orphaned.is_empty() && confirmed.is_empty() {
            return Ok(());
        }
        let before = self.copy_ledgers(
            orphaned
                .keys()
                .chain(confirmed.keys())
                .map(|policy| &**policy),
        );
        for (policy, clusters) in orphaned {
            clusters
                .iter()
                .for_each(|cluster| self.strike(&policy, cluster));
            self.blueprint.touch(&policy, clusters);
        }
        for (policy, clusters) in confirmed {
            if let Some(ledger) = self.ledgers.get_mut(&policy) {
                ledger.confirmed.extend(clusters.iter().cloned());
                self.unsaved.insert(Table::Ledger.key(&*policy));
                self.blueprint.touch(&policy, clusters);
            }
        }
        let stored = self
            .edit(Batch {
                delete,
                ..Batch::default()
            })
            .await;
        stored.inspect_err(|_| self.ledgers.extend(before))
    }

    fn count(&self, leaving: &Leaving) -> Vec<Prune> {
        let index = self.fleet.read();
        let counts = leaving.iter().map(|(policy, clusters)| {
            let mut reports = index.prune_reports(policy);
            reports.retain(|report| clusters.contains(&report.cluster));
            Prune {
                policy: policy.to_string(),
                clusters: clusters.len() as u32,
                objects: reports.iter().map(|report| u64::from(report.owned)).sum(),
                uncounted_clusters: (clusters.len()
                    - reports.iter().filter(|report| report.counted).count())
                    as u32,
            }
        });
        counts.collect()
    }
}
