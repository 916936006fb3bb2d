//! Who owns each object and who wants it. What its owner does not want is *loose*.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use muster_policy::eval::Resource;

use super::mark::Mark;
use crate::engine::cluster::object::{Name, ObjectId, Spot};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Want {
    pub object: ObjectId,
    /// By name. An object that a selector merely matches is kept for its owner alone.
    pub declared: bool,
}

struct Entry {
    resource: Arc<Resource>,
    owner: Option<Mark>,
    /// A policy, and whether it declares the object. One for each unit that wants it.
    wants: Vec<(Name, bool)>,
}

impl Entry {
    fn is_of(&self, id: &ObjectId) -> bool {
        self.resource.kind == id.resource.kind && self.resource.group == id.resource.group
    }

    /// The owner, and whether the object is loose.
    fn standing(&self) -> Option<(Name, bool)> {
        let owner = &self.owner.as_ref()?.policy;
        let is_wanted = self.wants.iter().any(|(policy, _)| policy == owner);
        Some((owner.clone(), !is_wanted))
    }
}

#[derive(Default)]
struct Holdings {
    owned: u32,
    loose: BTreeSet<ObjectId>,
}

#[derive(Default)]
pub struct Ledger {
    /// One entry for each kind with an object at the spot.
    entries: BTreeMap<Spot, Vec<Entry>>,
    holdings: BTreeMap<Name, Holdings>,
}

impl Ledger {
    pub fn want(&mut self, policy: &Name, want: &Want) {
        self.edit(&want.object, |entry| {
            entry.wants.reserve_exact(1);
            entry.wants.push((policy.clone(), want.declared));
        });
    }

    pub fn unwant(&mut self, policy: &Name, want: &Want) {
        self.edit(&want.object, |entry| {
            let same = |other: &(Name, bool)| other.0 == *policy && other.1 == want.declared;
            if let Some(index) = entry.wants.iter().position(same) {
                entry.wants.remove(index);
            }
        });
    }

    pub fn set_owner(&mut self, id: &ObjectId, mut owner: Option<Mark>) {
        // One copy of the policy's name serves all of its objects.
        if let Some(mark) = &mut owner
            && let Some((name, _)) = self.holdings.get_key_value(&mark.policy)
        {
            mark.policy = name.clone();
        }
        self.edit(id, |entry| entry.owner = owner);
    }

    pub fn owner(&self, id: &ObjectId) -> Option<&Mark> {
        self.entry(id)?.owner.as_ref()
    }

    /// The policies that declare the object by name.
    pub fn declarers<'a>(&'a self, id: &ObjectId) -> impl Iterator<Item = &'a Name> + use<'a> {
        let wants = self.entry(id).into_iter().flat_map(|entry| &entry.wants);
        wants
            .filter(|(_, declared)| *declared)
            .map(|(policy, _)| policy)
    }

    pub fn owned_by(&self, policy: &str) -> u32 {
        self.holdings.get(policy).map_or(0, |held| held.owned)
    }

    pub fn loose(&self, policy: &str) -> impl Iterator<Item = &ObjectId> {
        self.holdings
            .get(policy)
            .into_iter()
            .flat_map(|held| &held.loose)
    }

    pub fn is_loose(&self, policy: &str, id: &ObjectId) -> bool {
        self.holdings
            .get(policy)
            .is_some_and(|held| held.loose.contains(id))
    }

    /// The owned objects in one namespace, or in all.
    pub fn owned(&self, namespace: Option<&str>) -> impl Iterator<Item = (ObjectId, &Mark)> {
        let from = self
            .entries
            .range(Spot::new(namespace.unwrap_or_default(), "")..);
        let within =
            from.take_while(move |(spot, _)| namespace.is_none_or(|n| *n == *spot.namespace));
        within.flat_map(|(spot, entries)| {
            entries.iter().filter_map(|entry| {
                let (spot, resource) = (spot.clone(), entry.resource.clone());
                Some((ObjectId { spot, resource }, entry.owner.as_ref()?))
            })
        })
    }

    /// Objects that go with their namespace are nobody's to prune or to count.
    pub fn forget_namespace(&mut self, namespace: &str) {
        self.disown(Some(namespace));
    }

    pub fn forget_owners(&mut self) {
        self.disown(None);
    }

    fn disown(&mut self, namespace: Option<&str>) {
        for id in self.owned(namespace).map(|(id, _)| id).collect::<Vec<_>>() {
            self.set_owner(&id, None);
        }
    }

    fn entry(&self, id: &ObjectId) -> Option<&Entry> {
        self.entries
            .get(&id.spot)?
            .iter()
            .find(|entry| entry.is_of(id))
    }

    fn edit(&mut self, id: &ObjectId, change: impl FnOnce(&mut Entry)) {
        let entries = self.entries.entry(id.spot.clone()).or_default();
        let index = entries.iter().position(|entry| entry.is_of(id));
        let index = index.unwrap_or_else(|| {
            entries.reserve_exact(1);
            entries.push(Entry {
                resource: id.resource.clone(),
                owner: None,
                wants: Vec::new(),
            });
            entries.len() - 1
        });
        let entry = &mut entries[index];
        let before = entry.standing();
        change(entry);
        let after = entry.standing();
        if entry.owner.is_none() && entry.wants.is_empty() {
            entries.remove(index);
            if entries.is_empty() {
                self.entries.remove(&id.spot);
            }
        }
        if before == after {
            return;
        }
        if let Some((policy, is_loose)) = after.clone() {
            let held = self.holdings.entry(policy).or_default();
            held.owned += 1;
            if is_loose {
                held.loose.insert(id.clone());
            }
        }
        if let Some((policy, was_loose)) = before
            && let Some(held) = self.holdings.get_mut(&policy)
        {
            held.owned -= 1;
            if was_loose {
                held.loose.remove(id);
            }
            if held.owned == 0 {
                self.holdings.remove(&policy);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::testing::object;

    proptest! {
        #[test]
        fn what_is_loose_is_what_is_owned_and_unwanted(steps in prop::collection::vec((0..5, 0..2, 0..2, 0..2usize), 0..60)) {
            let mut ledger = Ledger::default();
            let mut owners = BTreeMap::<ObjectId, Name>::new();
            let mut wants = BTreeSet::<(Name, ObjectId)>::new();
            for (action, policy, namespace, kind) in steps {
                let (policy, namespace) = (Name::from(format!("p{policy}")), format!("n{namespace}"));
                let id = object(["Secret", "Role"][kind], &namespace, "x");
                let want = Want { object: id.clone(), declared: true };
                match action {
                    0 if wants.insert((policy.clone(), id.clone())) => ledger.want(&policy, &want),
                    1 if wants.remove(&(policy.clone(), id.clone())) => ledger.unwant(&policy, &want),
                    2 | 3 => {
                        owners.insert(id.clone(), policy.clone());
                        ledger.set_owner(&id, Some(Mark { policy, created: true }));
                    }
                    4 => {
                        owners.retain(|id, _| *id.spot.namespace != namespace);
                        ledger.forget_namespace(&namespace);
                    }
                    _ => {}
                }
                for policy in ["p0", "p1"] {
                    let owned = owners.iter().filter(|(_, owner)| &***owner == policy).map(|(id, _)| id);
                    prop_assert_eq!(ledger.owned_by(policy) as usize, owned.clone().count());
                    let loose = owned.filter(|id| !wants.contains(&(policy.into(), (*id).clone())));
                    prop_assert!(ledger.loose(policy).eq(loose));
                }
            }
        }
    }
}
