//! The namespaces that one distinct selector takes.

use std::{collections::BTreeSet, sync::Arc};

use muster_policy::{
    roll::Roll,
    selector::{Namespace, NamespaceSelector},
};
use sha2::{Digest, Sha256};

use super::{
    cluster::{
        Blind,
        namespaces::{Namespaces, Scope},
        object::Name,
    },
    orders::Orders,
};

pub const NEEDS_LISTING: &str =
    "globs and label selectors need the right to list and watch namespaces";

pub struct Selection {
    pub id: String,
    pub selector: NamespaceSelector,
    pub roll_id: Option<String>,
    pub roll: Option<Arc<Roll>>,
    /// While `blind`, the last known ones.
    pub members: BTreeSet<Name>,
    pub blind: Option<Blind>,
    /// The members are right, but there may be more that this agent cannot see.
    pub partial: bool,
    /// Changes whenever `members` is worked out afresh.
    pub epoch: u64,
    pub policies: BTreeSet<Name>,
}

impl Selection {
    /// Knows nothing until it is refreshed.
    pub fn new(policy: &str, selector: &NamespaceSelector) -> Self {
        let home = policy.split('/').next().unwrap_or_default();
        let roll = selector.member_roll.as_ref();
        let roll_id = roll.map(|name| format!("{home}/{name}"));
        let digest = Sha256::digest(format!("{selector}\n{roll_id:?}"));
        Self {
            id: hex::encode(&digest[..8]),
            selector: selector.clone(),
            roll_id,
            roll: None,
            members: BTreeSet::new(),
            blind: Some(Blind::Loading),
            partial: false,
            epoch: 0,
            policies: BTreeSet::new(),
        }
    }

    /// Works the members out afresh, and gives those that have left.
    pub fn refresh(&mut self, namespaces: &Namespaces, orders: &Orders) -> Vec<Name> {
        let roll = self.roll_id.as_ref().and_then(|id| orders.rolls.get(id));
        self.roll = roll.cloned();
        self.blind = self.obstacle(namespaces);
        self.epoch = super::unique_number();
        if self.blind.is_some() {
            return Vec::new();
        }
        self.partial = namespaces.by_name_only && self.may_miss_members(namespaces);
        let taken = namespaces.iter().filter(|(_, n)| self.takes(n, namespaces));
        let members: BTreeSet<Name> = taken.map(|(name, _)| name.clone()).collect();
        let before = std::mem::replace(&mut self.members, members);
        before.difference(&self.members).cloned().collect()
    }

    /// Looks again at one namespace. True if it came or went.
    pub fn reconsider(&mut self, name: &Name, namespaces: &Namespaces) -> bool {
        if self.blind.is_some() {
            return false;
        }
        match namespaces.get(name) {
            Some((name, found)) if self.takes(found, namespaces) => {
                self.members.insert(name.clone())
            }
            _ => self.members.remove(name),
        }
    }

    /// Why the members are not the whole truth, if they are not.
    pub fn doubt(&self) -> Option<String> {
        let blind = self.blind.as_ref().map(Blind::to_string);
        blind.or_else(|| self.partial.then(|| NEEDS_LISTING.to_owned()))
    }

    /// A new selector that takes nothing is more often a slip than a wish. An empty roll says so itself.
    pub fn mistyped(&self) -> Option<String> {
        let is_empty = self.members.is_empty() && !self.roll.as_deref().is_some_and(Roll::is_empty);
        is_empty.then(|| format!("the new selector ({}) selects no namespace", self.selector))
    }

    fn obstacle(&self, namespaces: &Namespaces) -> Option<Blind> {
        if let (Some(id), None) = (&self.roll_id, &self.roll) {
            return Some(Blind::Failed(format!("roll {id} is not known").into()));
        }
        let unlabelled = namespaces.by_name_only && self.selector.uses_labels();
        let unlabelled = unlabelled.then(|| Blind::Failed(NEEDS_LISTING.into()));
        namespaces.known().err().or(unlabelled)
    }

    fn takes(&self, namespace: &Namespace, namespaces: &Namespaces) -> bool {
        let roll = self.roll.as_deref();
        self.selector.selects(namespace, roll)
            && roll.is_none_or(|roll| is_surely_in(roll, namespace, namespaces))
    }

    fn may_miss_members(&self, namespaces: &Namespaces) -> bool {
        let scope_is_open = matches!(namespaces.scope(), Scope::Roll(roll) if roll.needs_listing());
        let roll = self.roll.as_deref();
        roll.is_some_and(Roll::uses_labels) || scope_is_open && self.selector.named(roll).is_none()
    }
}

/// Labels that cannot be seen are not absent labels, so then only a name counts.
pub fn is_surely_in(roll: &Roll, namespace: &Namespace, namespaces: &Namespaces) -> bool {
    match namespaces.by_name_only && roll.uses_labels() {
        true => roll.named().any(|name| name == namespace.name),
        false => roll.contains(namespace),
    }
}
