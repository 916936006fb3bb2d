//! Works out what an edit would send to clusters, without making it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use muster_policy::document::{Document, DocumentId};
use muster_proto::{
    keys,
    v1::{DocumentOutcome, Outcome, PlanQuery, State, item::Content},
};

use super::{Blueprint, Model, blueprint::Effects, publish::outcome_of, reach};
use crate::{Name, index::Index};

/// A change that is only planned.
pub struct Proposal {
    pub documents: Vec<DocumentOutcome>,
    /// For each cluster that it reaches.
    pub queries: BTreeMap<Name, PlanQuery>,
}

impl Proposal {
    /// Whether a hub template met an object that the hub has only now begun to watch.
    pub fn awaits_lookups(&self) -> bool {
        let mut items = self.queries.values().flat_map(|query| &query.items);
        items.any(|item| match &item.content {
            Some(Content::Assignment(new)) => {
                new.problem_state() == State::Unknown && !new.unsupported
            }
            _ => false,
        })
    }
}

/// By policy id: the clusters that it is pruned from.
pub type Leaving = BTreeMap<Name, BTreeSet<Name>>;

impl Model {
    fn preview(&self, apply: &[Arc<Document>], delete: &[DocumentId]) -> (Blueprint, Effects) {
        let mut blueprint = self.blueprint.clone();
        apply
            .iter()
            .for_each(|document| blueprint.apply(document.clone()));
        blueprint.suppose_removed(delete);
        let mut effects = blueprint.settle();
        // A cluster that is removed keeps all that it has.
        for clusters in effects.wanted.values_mut() {
            clusters.retain(|(cluster, _)| effects.clusters.get(cluster) != Some(&None));
        }
        (blueprint, effects)
    }

    /// The withdrawals that deleting these documents would start, or that they already have.
    pub(super) fn leaving_after(&self, delete: &[DocumentId]) -> Leaving {
        let (blueprint, effects) = self.preview(&[], delete);
        let mut leaving = Leaving::new();
        let mut note = |policy: &Name, cluster: &Name| {
            if self.withdraws(&blueprint, cluster, policy).is_some() {
                leaving
                    .entry(policy.clone())
                    .or_default()
                    .insert(cluster.clone());
            }
        };
        for (root, clusters) in &effects.wanted {
            for policy in self.ledgers_of(root) {
                let left = clusters
                    .iter()
                    .filter(|(_, wanted)| wanted.iter().all(|wanted| wanted.placed.id != policy));
                left.for_each(|(cluster, _)| note(&policy, cluster));
            }
        }
        for policy in delete.iter().flat_map(|root| self.ledgers_of(root)) {
            self.ledgers[&policy]
                .clusters
                .iter()
                .for_each(|cluster| note(&policy, cluster));
        }
        leaving
    }

    pub fn propose(&self, apply: Vec<Document>, delete: &[DocumentId]) -> Proposal {
        let (outcomes, changed) = self.compare(apply);
        let (blueprint, effects) = self.preview(&changed, delete);
        let applied = outcomes
            .into_iter()
            .map(|(id, outcome)| described(&blueprint, &id, outcome));
        let deleted = delete.iter().map(|id| {
            outcome_of(
                id,
                if self.may_exist(id) {
                    Outcome::Deleted
                } else {
                    Outcome::NotFound
                },
            )
        });
        let documents = applied.chain(deleted).collect();
        Proposal {
            documents,
            queries: self.queries(&self.fleet.read(), &blueprint, &effects),
        }
    }

    fn queries(
        &self,
        index: &Index,
        blueprint: &Blueprint,
        effects: &Effects,
    ) -> BTreeMap<Name, PlanQuery> {
        let mut queries = BTreeMap::<Name, PlanQuery>::new();
        // By cluster: the hub namespaces of its new policies, whose rolls and waivers it may lack.
        let mut arriving = BTreeMap::<&Name, BTreeSet<&str>>::new();
        for (root, clusters) in &effects.wanted {
            let known = index.policy_ids(root);
            let mut ledgers = self.copy_ledgers(known.iter().map(|policy| &**policy));
            for (cluster, wanted) in clusters {
                let is_sent = |policy: &str, hash: &str| {
                    index
                        .want(cluster, policy)
                        .is_some_and(|want| want.item.hash == hash)
                };
                for wanted in wanted
                    .iter()
                    .filter(|wanted| !is_sent(&wanted.placed.id, &wanted.item.hash))
                {
                    queries
                        .entry(cluster.clone())
                        .or_default()
                        .items
                        .push((*wanted.item).clone());
                    arriving.entry(cluster).or_default().insert(&root.namespace);
                }
                let left = known
                    .iter()
                    .filter(|&policy| wanted.iter().all(|wanted| wanted.placed.id != *policy));
                for policy in left.filter(|policy| index.want(cluster, policy).is_some()) {
                    let withdrawal = self
                        .withdraws(blueprint, cluster, policy)
                        .zip(ledgers.get_mut(policy))
                        .map(|(adopted_too, ledger)| {
                            ledger.set_adopted_too(adopted_too);
                            ledger.withdrawal(policy, cluster, &self.authority)
                        });
                    match withdrawal {
                        Some(item) if is_sent(policy, &item.hash) => {}
                        Some(item) => queries
                            .entry(cluster.clone())
                            .or_default()
                            .items
                            .push((*item).clone()),
                        None => queries
                            .entry(cluster.clone())
                            .or_default()
                            .removed
                            .push(keys::policy(policy)),
                    }
                }
            }
        }

        for (key, new) in &effects.shared {
            let mut clusters = index.concerned(key, new.as_ref());
            if let Some(new) = new {
                let arrives = arriving
                    .iter()
                    .filter(|(_, namespaces)| namespaces.contains(&*new.document.namespace));
                clusters.extend(
                    arrives
                        .map(|(&cluster, _)| cluster.clone())
                        .filter(|cluster| new.covers(cluster)),
                );
            }
            for cluster in clusters {
                let query = queries.entry(cluster).or_default();
                match new {
                    Some(new) => query.items.push(new.item.clone()),
                    None => query.removed.push(key.clone()),
                }
            }
        }
        for shared in index
            .shared()
            .filter(|shared| !effects.shared.contains_key(&shared.item.key))
        {
            for (&cluster, namespaces) in &arriving {
                if namespaces.contains(&*shared.document.namespace)
                    && shared.covers(cluster)
                    && !index.sends(cluster, shared)
                {
                    queries
                        .entry(cluster.clone())
                        .or_default()
                        .items
                        .push(shared.item.clone());
                }
            }
        }
        queries
    }
}

/// An outcome, with how far the document reaches and what its author should know.
pub fn described(blueprint: &Blueprint, id: &DocumentId, outcome: Outcome) -> DocumentOutcome {
    let (clusters, why_none) = reach(&blueprint.placer, id);
    let warnings = blueprint
        .placer
        .get(id)
        .into_iter()
        .flat_map(|document| document.warnings());
    let notes = Some(why_none)
        .filter(|why| !why.is_empty())
        .into_iter()
        .chain(warnings.map(|warning| warning.to_string()));
    DocumentOutcome {
        clusters,
        note: notes.collect::<Vec<_>>().join("; "),
        ..outcome_of(id, outcome)
    }
}
