//! Applies and deletes documents for callers of the API.

use std::sync::Arc;

use muster_policy::document::{Document, DocumentId, Kind};
use muster_proto::v1::{ApplyResponse, DeleteResponse, Outcome, Prune};
use tonic::Status;

use super::{
    Model,
    preview::{Leaving, described},
    publish::{Origin, outcome_of},
    records::{POSITION, one},
};
use crate::store::{Batch, Table};

pub struct Deletion {
    pub ids: Vec<DocumentId>,
    pub dry_run: bool,
    pub confirmed: bool,
    pub orphan: bool,
}

impl Model {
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
        self.absorb(changes, Origin::Edit);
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
                Some(old) if old.same_content(&document) => (Outcome::Unchanged, 0),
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
        let leaving = self.leaving_after(&ids);
        let prunes = if orphan {
            Vec::new()
        } else {
            self.count(&leaving)
        };
        let mut documents = Vec::new();
        for id in &ids {
            let terminates = self
                .ledgers_of(id)
                .iter()
                .any(|policy| leaving.contains_key(policy));
            let had_orphans = orphan && self.fleet.read().forget_orphans(id, dry_run);
            let outcome = if terminates && !orphan {
                Outcome::Terminating
            } else if terminates || had_orphans || self.may_exist(id) {
                Outcome::Deleted
            } else {
                Outcome::NotFound
            };
            documents.push(outcome_of(id, outcome));
        }

        let delete: Vec<DocumentId> = ids.into_iter().filter(|id| self.may_exist(id)).collect();
        let rules_on_prunes = (confirmed || orphan) && !leaving.is_empty();
        if !dry_run && (rules_on_prunes || !delete.is_empty()) {
            // Stored with the deletion, so that a crash between the two cannot prune orphans.
            let before = self.copy_ledgers(leaving.keys().map(|policy| &**policy));
            for (policy, clusters) in leaving {
                if orphan {
                    clusters
                        .iter()
                        .for_each(|cluster| self.strike(&policy, cluster));
                } else if let (true, Some(ledger)) = (confirmed, self.ledgers.get_mut(&policy)) {
                    ledger.confirmed.extend(clusters.iter().cloned());
                    self.unsaved.insert(Table::Ledger.key(&*policy));
                }
                self.blueprint.touch(&policy, clusters);
            }
            self.edit(Batch {
                delete,
                ..Batch::default()
            })
            .await
            .inspect_err(|_| self.ledgers.extend(before))?;
        }
        Ok(DeleteResponse {
            documents,
            prunes,
            revision: self.position.revision,
        })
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
