//! Takes durable changes into the blueprint, and their effects into the index.

use std::{collections::BTreeSet, mem, sync::Arc};

use muster_policy::document::{Body, DocumentId, Kind};
use muster_proto::{
    keys,
    v1::{Assignment, ClusterFacts, DocumentOutcome, Outcome, State, item::Content},
};

use super::{
    Model,
    blueprint::Effects,
    items::{Wanted, item},
    reach,
};
use crate::{
    Name,
    index::{Index, Purpose, Want, cluster_id},
    object_ref,
    store::{Change, Table},
    templates::Read,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The hub is reading its store, so nothing is news.
    Start,
    Edit,
}

impl Model {
    /// Whether acting on this change would change anything.
    pub(super) fn is_news(&self, change: &Change) -> bool {
        match change {
            Change::Applied(new) => self
                .placer()
                .get(&new.id)
                .is_none_or(|old| old.json != new.json),
            Change::Deleted(id) => self.placer().get(id).is_some() || self.invalid.contains(id),
            Change::Invalid(id) => !self.invalid.contains(id),
            Change::Retired(last) => !self.ledgers_of(&last.id).is_empty(),
            Change::Orphaned(root) => !self.ledgers_of(root).is_empty(),
            Change::Looked {
                kind,
                namespace,
                name,
            } => self.blueprint.was_read(&Read {
                kind: kind.clone(),
                name: name.clone(),
                namespace: namespace.clone(),
            }),
            Change::Approved { .. } => false,
        }
    }

    pub(super) fn absorb(&mut self, changes: Vec<Change>, origin: Origin) {
        let mut outcomes = Vec::new();
        for (policy, cluster) in mem::take(&mut self.doubted) {
            self.blueprint.touch(&policy, [cluster]);
        }
        for change in changes {
            match change {
                Change::Applied(document) if self.is_outside(&document.id) => {}
                Change::Applied(document) => {
                    let (id, is_new) = (
                        document.id.clone(),
                        self.placer().get(&document.id).is_none(),
                    );
                    self.blueprint.apply(document);
                    if is_new && id.kind == Kind::ManagedCluster {
                        self.recall_cluster(&id.name);
                    }
                    // This version may end a withdrawal that is under way.
                    for policy in self.ledgers_of(&id) {
                        let clusters = self.ledgers[&policy].clusters.iter().cloned();
                        self.blueprint.touch(&policy, clusters);
                    }
                    self.invalid.remove(&id);
                    outcomes.push((
                        id,
                        if is_new {
                            Outcome::Created
                        } else {
                            Outcome::Changed
                        },
                    ));
                }
                Change::Deleted(id) => {
                    self.blueprint.remove(&id);
                    if id.kind == Kind::ManagedCluster {
                        self.forget_cluster(&id.name);
                    }
                    self.invalid.remove(&id);
                    outcomes.push((id, Outcome::Deleted));
                }
                Change::Retired(last) => self.retire(last),
                Change::Invalid(id) => {
                    self.invalid.insert(id);
                }
                Change::Orphaned(root) => {
                    for policy in self.ledgers_of(&root) {
                        let clusters = self.ledgers[&policy].clusters.clone();
                        clusters
                            .iter()
                            .for_each(|cluster| self.strike(&policy, cluster));
                        self.blueprint.touch(&policy, clusters);
                    }
                }
                Change::Looked {
                    kind,
                    namespace,
                    name,
                } => self.blueprint.looked(&Read {
                    kind,
                    name,
                    namespace,
                }),
                Change::Approved { .. } => {}
            }
        }

        let effects = self.blueprint.settle();
        let notes = self.notes(&effects);
        self.note_picks(&effects.picks);
        self.fleet.clone().write(|index| {
            // Even if the same round brings the cluster back.
            for (id, outcome) in &outcomes {
                if (id.kind, *outcome) == (Kind::ManagedCluster, Outcome::Deleted) {
                    index.set_key(&id.name, None);
                }
            }
            self.publish(index, effects, origin);
            for (root, note) in notes {
                index.set_note(&root, &note);
            }
            for (id, outcome) in outcomes.into_iter().filter(|_| origin == Origin::Edit) {
                index.announce(&id, outcome_of(&id, outcome));
            }
        });
    }

    /// Whether only the store holds this document.
    pub(super) fn is_outside(&self, id: &DocumentId) -> bool {
        self.outside_data && matches!(id.kind, Kind::ConfigMap | Kind::Secret)
    }

    fn recall_cluster(&mut self, name: &str) {
        let Some(record) = self.clusters.get(name) else {
            return;
        };
        if let Some(claims) = &record.claims {
            self.blueprint.set_claims(name, claims.clone());
        }
        self.blueprint
            .placer
            .restore_picks(name, record.picks.iter().cloned());
    }

    fn forget_cluster(&mut self, name: &str) {
        if self.clusters.remove(name).is_some() {
            self.unsaved.insert(Table::Cluster.key(name));
        }
        for policy in self.ledgers_on(name) {
            self.strike(&policy, name);
            self.blueprint.touch(&policy, [name.into()]);
        }
    }

    fn note_picks(&mut self, clusters: &BTreeSet<Name>) {
        for name in clusters
            .iter()
            .filter(|name| self.blueprint.placer.get(&cluster_id(name)).is_some())
        {
            let (picks, record) = (
                self.blueprint.placer.picks(name),
                self.clusters.entry(name.to_string()).or_default(),
            );
            if record.picks != picks {
                record.picks = picks;
                self.unsaved.insert(Table::Cluster.key(&**name));
            }
        }
    }

    /// Why each policy document that is, or was, on no cluster is on none.
    fn notes(&mut self, effects: &Effects) -> Vec<(DocumentId, String)> {
        let mut roots = mem::take(&mut self.unplaced);
        roots.extend(
            effects
                .definitions
                .keys()
                .chain(effects.wanted.keys())
                .cloned(),
        );
        let notes: Vec<_> = roots
            .into_iter()
            .map(|root| (root.clone(), reach(self.placer(), &root).1))
            .collect();
        self.unplaced = notes
            .iter()
            .filter(|(_, note)| !note.is_empty())
            .map(|(root, _)| root.clone())
            .collect();
        notes
    }

    fn publish(&mut self, index: &mut Index, effects: Effects, origin: Origin) {
        index.advance(self.position.to_proto());
        for (name, labels) in effects.clusters {
            let is_new = index.cluster(&name).is_err();
            match labels {
                Some(labels) => index.put_cluster(&name, labels),
                None => index.remove_cluster(&name),
            }
            if let (true, Some(record)) = (is_new, self.clusters.get(&*name)) {
                let claims = record.claims.clone().unwrap_or_default();
                index.set_facts(
                    &name,
                    ClusterFacts {
                        kubernetes_version: record.kubernetes_version.clone(),
                        claims,
                    },
                );
                index.set_key(&name, record.key.clone());
            }
        }
        for (root, policies) in effects.definitions {
            index.define(&root, policies);
        }

        let mut edited = BTreeSet::new();
        for (root, clusters) in effects.wanted {
            let known: BTreeSet<Name> = index
                .policy_ids(&root)
                .into_iter()
                .chain(self.ledgers_of(&root))
                .collect();
            for (cluster, wanted) in clusters {
                let mut set = |index: &mut Index, policy: &Name, want: Option<Want>| {
                    let old = index.want(&cluster, policy);
                    if old.is_some_and(|old| {
                        want.as_ref()
                            .is_none_or(|new| new.item.hash != old.item.hash)
                    }) {
                        edited.insert(policy.clone());
                    }
                    index.place(&cluster, policy, want);
                };
                for wanted in &wanted {
                    set(
                        index,
                        &wanted.placed.id,
                        Some(self.placing(&cluster, wanted)),
                    );
                }
                for policy in known
                    .iter()
                    .filter(|&policy| wanted.iter().all(|wanted| wanted.placed.id != *policy))
                {
                    let want = self.leaving(index, &cluster, policy);
                    set(index, policy, want);
                }
            }
        }
        for (key, shared) in effects.shared {
            edited.extend(index.share(&key, shared));
        }
        for policy in edited.into_iter().filter(|_| origin == Origin::Edit) {
            if self
                .ledgers
                .get_mut(&policy)
                .is_some_and(|ledger| ledger.restart_count())
            {
                self.unsaved.insert(Table::Ledger.key(&*policy));
            }
        }
    }

    /// What a cluster is sent for a policy that is placed on it.
    fn placing(&mut self, cluster: &Name, wanted: &Wanted) -> Want {
        let (placed, policy) = (&wanted.placed, &wanted.placed.id);
        // An invalid version says nothing, so its clusters prune, or do not, as before.
        let is_invalid = wanted.purpose == Purpose::Unrendered && placed.problem.is_some();
        let prunes = if is_invalid {
            let ledger = self.ledgers.get(policy);
            ledger.is_some_and(|ledger| ledger.clusters.contains(cluster))
        } else {
            placed.prunes()
        };
        let mut release = None;
        if prunes {
            let overridden = self
                .blueprint
                .template(policy)
                .is_some_and(|plain| !plain.enforces());
            let ledger = self.ledgers.entry(policy.clone()).or_default();
            if !is_invalid
                && (ledger.place(cluster, placed.prunes_adopted())
                    | (mem::replace(&mut ledger.overridden, overridden) != overridden))
            {
                self.unsaved.insert(Table::Ledger.key(&**policy));
            }
            release = Some(ledger.release(policy, cluster, &self.authority));
        } else {
            self.strike(policy, cluster);
        }
        Want {
            item: wanted.item.clone(),
            release,
            purpose: wanted.purpose,
        }
    }

    /// Whether an invalid document may be all that keeps a policy from its clusters.
    fn is_in_doubt(&self, policy: &str) -> bool {
        let Some(root) = DocumentId::of_policy(policy).filter(|_| !self.invalid.is_empty()) else {
            return false;
        };
        let Some(placed) = self.blueprint.template(policy) else {
            return self.invalid.contains(&root);
        };
        let may_place_it = |id: &DocumentId| match id.kind {
            Kind::Placement | Kind::PlacementRule => self
                .placer()
                .links(&root)
                .iter()
                .any(|link| link.placement == *id),
            Kind::PlacementBinding | Kind::PolicySet | Kind::ManagedClusterSetBinding => {
                id.namespace == root.namespace
            }
            kind => kind == Kind::ManagedClusterSet,
        };
        !matches!(&placed.root.body, Body::Policy(spec) if spec.disabled)
            && self.invalid.iter().any(may_place_it)
    }

    /// Whether a prune that nobody confirmed may be half of a rename, whose other half is invalid.
    fn may_have_heir(&self, cluster: &str, policy: &str) -> bool {
        let is_sibling = |id: &DocumentId| {
            id.kind.is_policy() && policy.split('/').next() == Some(&id.namespace)
        };
        self.invalid.iter().any(is_sibling)
            && self.withdraws(&self.blueprint, cluster, policy).is_some()
            && !self.ledgers[policy].confirmed.contains(cluster)
    }

    /// Has a cluster stay on the version that it has, which this hub has never seen.
    fn standstill(&mut self, cluster: &str, policy: &str) -> Option<Want> {
        let ledger = self
            .ledgers
            .get_mut(policy)
            .filter(|ledger| ledger.clusters.contains(cluster))?;
        let assignment = Assignment {
            policy: policy.to_owned(),
            problem: "it, or a document that it may depend on, is not valid on the hub".into(),
            problem_state: State::NonCompliant.into(),
            ..Assignment::default()
        };
        Some(Want {
            item: Arc::new(item(
                &self.authority,
                keys::policy(policy),
                Content::Assignment(assignment),
            )),
            release: Some(ledger.release(policy, cluster, &self.authority)),
            purpose: Purpose::Unrendered,
        })
    }

    /// What a cluster is sent for a policy that is not placed on it: a withdrawal, or nothing.
    fn leaving(&mut self, index: &Index, cluster: &Name, policy: &Name) -> Option<Want> {
        if (self.is_in_doubt(policy) || self.may_have_heir(cluster, policy))
            && index.cluster(cluster).is_ok()
        {
            self.doubted.insert((policy.clone(), cluster.clone()));
            return index
                .want(cluster, policy)
                .cloned()
                .or_else(|| self.standstill(cluster, policy));
        }
        let Some(adopted_too) = self.withdraws(&self.blueprint, cluster, policy) else {
            self.strike(policy, cluster);
            return None;
        };
        let ledger = self.ledgers.get_mut(policy)?;
        if ledger.set_adopted_too(adopted_too) {
            self.unsaved.insert(Table::Ledger.key(&**policy));
        }
        let item = ledger.withdrawal(policy, cluster, &self.authority);
        Some(Want {
            item,
            release: Some(ledger.release(policy, cluster, &self.authority)),
            purpose: Purpose::Withdraw,
        })
    }
}

pub fn outcome_of(id: &DocumentId, outcome: Outcome) -> DocumentOutcome {
    DocumentOutcome {
        document: Some(object_ref(id)),
        outcome: outcome.into(),
        ..DocumentOutcome::default()
    }
}
