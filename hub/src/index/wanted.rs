//! How the model tells the index what each cluster should have.

use std::{collections::BTreeSet, mem, sync::Arc};

use muster_policy::{document::DocumentId, placement::Trusted, selector::Labels, waiver::Waiver};
use muster_proto::v1::{ClusterFacts, Item, ResultEvent, StorePosition, event::Change};
use tonic::Status;

use super::{
    Cluster, Definition, Index, Purpose, Want,
    cluster::Slot,
    events::Subject,
    policies::{Policies, Policy, PolicyNo},
};
use crate::Name;

/// A roll or a waiver. A cluster gets those of trusted namespaces, and of its policies' namespaces.
#[derive(Clone)]
pub struct Shared {
    pub document: DocumentId,
    pub item: Item,
    pub audience: Audience,
}

#[derive(Clone)]
pub enum Audience {
    Roll { id: String, generation: i64 },
    Waiver(Arc<Waiver>),
}

impl Shared {
    pub fn covers(&self, cluster: &str) -> bool {
        match &self.audience {
            Audience::Roll { .. } => true,
            Audience::Waiver(waiver) => waiver.covers_cluster(cluster),
        }
    }

    pub(super) fn reaches(&self, cluster: &Cluster, trusted: &Trusted) -> bool {
        let namespace = &self.document.namespace;
        (trusted.contains(namespace) || cluster.namespaces.contains_key(namespace))
            && self.covers(&cluster.name)
    }

    fn bears_on(&self, policy: &Policy) -> bool {
        match &self.audience {
            Audience::Roll { id, .. } => policy.definition.roll == *id,
            Audience::Waiver(waiver) => waiver.covers_policy(&policy.id),
        }
    }
}

impl Cluster {
    pub(super) fn slot_or_add(&mut self, policy: PolicyNo, policies: &mut Policies) -> usize {
        self.position(policy).unwrap_or_else(|at| {
            self.slots.insert(
                at,
                Slot {
                    policy,
                    ..Slot::default()
                },
            );
            policies[policy].slots += 1;
            at
        })
    }

    /// Drops a slot that is neither wanted nor reported.
    pub(super) fn tidy(&mut self, at: usize, policies: &mut Policies) {
        if self.slots[at].want.is_none() && self.slots[at].seen.is_none() {
            let no = self.slots.remove(at).policy;
            policies[no].slots -= 1;
            policies.collect(no);
        }
    }

    /// Counts a policy in or out. True if its namespace came or went with it.
    fn count_namespace(&mut self, namespace: &str, arrives: bool) -> bool {
        match (self.namespaces.get_mut(namespace), arrives) {
            (None, _) => return self.namespaces.insert(namespace.to_owned(), 1).is_none(),
            (Some(1), false) => return self.namespaces.remove(namespace).is_some(),
            (Some(count), false) => *count -= 1,
            (Some(count), true) => *count += 1,
        }
        false
    }
}

impl Index {
    /// The changes that follow belong to this position.
    pub fn advance(&mut self, position: StorePosition) {
        self.position = position;
    }

    pub fn put_cluster(&mut self, name: &str, labels: Labels) {
        let name = Name::from(name);
        let new = || Cluster {
            name: name.clone(),
            ..Cluster::default()
        };
        self.clusters.entry(name.clone()).or_insert_with(new).labels = labels;
    }

    pub fn set_facts(&mut self, name: &str, facts: ClusterFacts) {
        if let Some(cluster) = self.clusters.get_mut(name) {
            cluster.facts = facts;
        }
    }

    /// Gives a cluster another key, or none, which ends the streams of its old one.
    pub fn set_key(&mut self, name: &str, key: Option<String>) {
        self.cut(
            name,
            if key.is_some() {
                "this cluster has enrolled again, with another key"
            } else {
                "this cluster has been removed from the hub"
            },
        );
        if let Some(cluster) = self.clusters.get_mut(name) {
            cluster.key = key;
            self.stale.mark_cluster(name);
        }
    }

    pub fn remove_cluster(&mut self, name: &str) {
        self.set_key(name, None);
        for slot in self
            .clusters
            .remove(name)
            .into_iter()
            .flat_map(|cluster| cluster.slots)
        {
            let policy = &mut self.policies[slot.policy];
            self.stale.mark(&policy.root);
            policy.slots -= 1;
            policy.withdrawing -= usize::from(slot.purpose() == Some(Purpose::Withdraw));
            self.policies.collect(slot.policy);
        }
        self.shared
            .values()
            .for_each(|shared| self.stale.mark(&shared.document));
    }

    fn cut(&mut self, name: &str, why: &str) {
        let sessions = self
            .clusters
            .get(name)
            .map(|cluster| cluster.sessions.clone());
        // The standbys go first, so that none of them is promoted.
        for session in sessions.iter().flatten().rev() {
            session.close(Status::permission_denied(why));
            self.disconnect(session);
        }
    }

    /// Says which policies a document has now.
    pub fn define(&mut self, root: &DocumentId, policies: Vec<(String, Definition)>) {
        let before = self.policies.of(root);
        before
            .iter()
            .for_each(|&no| self.policies[no].defined = false);
        for (id, definition) in policies {
            if let Some(no) = self.policies.find_or_add(&id) {
                self.policies[no].defined = true;
                self.policies[no].definition = definition;
            }
        }
        before.into_iter().for_each(|no| self.policies.collect(no));
    }

    /// Says why a document's policies are on no cluster, or with "" that they are on some.
    pub fn set_note(&mut self, root: &DocumentId, note: &str) {
        for no in self.policies.of(root) {
            if self.policies[no].note != note {
                self.policies[no].note = note.to_owned();
                self.stale.mark(root);
            }
        }
    }

    /// The ids of a document's policies, with those that are gone from it but not from every cluster.
    pub fn policy_ids(&self, root: &DocumentId) -> Vec<Name> {
        self.policies
            .of(root)
            .into_iter()
            .map(|no| self.policies[no].id.clone())
            .collect()
    }

    pub fn want(&self, cluster: &str, policy: &str) -> Option<&Want> {
        self.clusters
            .get(cluster)?
            .slot(self.policies.find(policy)?)?
            .want
            .as_ref()
    }

    /// Sets what a cluster is sent for a policy. Only what differs is sent.
    pub fn place(&mut self, cluster: &str, id: &str, want: Option<Want>) {
        if want.is_none() && self.want(cluster, id).is_none() {
            return;
        }
        let Some(cluster) = self.clusters.get_mut(cluster) else {
            return;
        };
        let Some(no) = self.policies.find_or_add(id) else {
            return;
        };
        let at = cluster.slot_or_add(no, &mut self.policies);
        let policy = &mut self.policies[no];
        let old = mem::replace(&mut cluster.slots[at].want, want);
        let (old, new) = (old.as_ref(), cluster.slots[at].want.as_ref());

        let withdraws = |want: Option<&Want>| {
            usize::from(want.is_some_and(|want| want.purpose == Purpose::Withdraw))
        };
        policy.withdrawing = policy.withdrawing + withdraws(new) - withdraws(old);
        let [old_release, new_release] =
            [old, new].map(|want| want?.release.as_ref().map(|item| &item.hash));
        if old_release != new_release {
            cluster.mark(&policy.release_key);
            self.stale.mark(&policy.root);
        }
        if old.map(|want| &want.item.hash) == new.map(|want| &want.item.hash) {
            return;
        }
        cluster.mark(&policy.key);
        self.stale.mark(&policy.root);

        let (was_wanted, is_wanted) = (old.is_some(), new.is_some());
        let namespace = &policy.root.namespace;
        if was_wanted != is_wanted
            && cluster.count_namespace(namespace, is_wanted)
            && !self.trusted.contains(namespace)
        {
            for (key, shared) in &self.shared {
                if shared.document.namespace == *namespace && shared.covers(&cluster.name) {
                    cluster.mark(key);
                    self.stale.mark(&shared.document);
                }
            }
        }
        let slot = &mut cluster.slots[at];
        slot.needs = self.position.revision;
        slot.rematch();
        if !is_wanted && slot.seen.is_some() {
            let event = ResultEvent {
                policy: id.to_owned(),
                previous: slot.verdict.into(),
                ..ResultEvent::default()
            };
            self.events.push(
                &cluster.name,
                Subject::Result(policy.id.clone()),
                Change::Result(event),
            );
        }
        cluster.tidy(at, &mut self.policies);
    }

    /// Tells agents to forget a document's policies that the hub does not know. True if any had one.
    pub fn forget_orphans(&self, root: &DocumentId, dry_run: bool) -> bool {
        let mut found = false;
        for no in self.policies.of(root) {
            for cluster in self
                .clusters()
                .filter(|cluster| cluster.slot(no).is_some_and(Slot::is_orphan))
            {
                found = true;
                if !dry_run {
                    cluster.mark(&self.policies[no].key);
                }
            }
        }
        found
    }

    /// Sets or removes a roll or a waiver. Returns the policies that it bears on.
    pub fn share(&mut self, key: &str, new: Option<Shared>) -> Vec<Name> {
        let key = Name::from(key);
        let old = match new {
            Some(new) => self.shared.insert(key.clone(), new),
            None => self.shared.remove(&key),
        };
        let versions = [old.as_ref(), self.shared.get(&key)];
        if versions[0].map(|old| &old.item.hash) == versions[1].map(|new| &new.item.hash) {
            return Vec::new();
        }
        let borne = self.borne_on(versions);
        for cluster in self.clusters.values_mut() {
            if !versions
                .iter()
                .flatten()
                .any(|shared| shared.reaches(cluster, &self.trusted))
            {
                continue;
            }
            cluster.mark(&key);
            for &no in &borne {
                if let Ok(at) = cluster.position(no) {
                    cluster.slots[at].needs = self.position.revision;
                }
            }
        }
        borne
            .iter()
            .for_each(|&no| self.stale.mark(&self.policies[no].root));
        borne
            .into_iter()
            .map(|no| self.policies[no].id.clone())
            .collect()
    }

    fn borne_on(&self, versions: [Option<&Shared>; 2]) -> Vec<PolicyNo> {
        let borne = self.policies.iter().filter(|(_, policy)| {
            versions
                .iter()
                .flatten()
                .any(|shared| shared.bears_on(policy))
        });
        borne.map(|(no, _)| no).collect()
    }

    pub fn shared(&self) -> impl Iterator<Item = &Shared> {
        self.shared.values()
    }

    pub fn sends(&self, cluster: &str, shared: &Shared) -> bool {
        self.clusters
            .get(cluster)
            .is_some_and(|cluster| shared.reaches(cluster, &self.trusted))
    }

    /// The clusters with a policy on which a change to a roll or a waiver would bear.
    pub fn concerned(&self, key: &str, new: Option<&Shared>) -> BTreeSet<Name> {
        let versions = [self.shared.get(key), new];
        let borne = self.borne_on(versions);
        self.clusters()
            .filter(|cluster| {
                versions
                    .iter()
                    .flatten()
                    .any(|shared| shared.covers(&cluster.name))
            })
            .filter(|cluster| {
                borne
                    .iter()
                    .filter_map(|&no| cluster.slot(no))
                    .any(|slot| slot.want.is_some())
            })
            .map(|cluster| cluster.name.clone())
            .collect()
    }
}
