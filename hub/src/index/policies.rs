//! The policies that the index knows, numbered so that a cluster's results stay small.

use std::{collections::BTreeMap, ops};

use muster_policy::document::{DocumentId, Kind};
use muster_proto::keys;

use crate::Name;

pub type PolicyNo = usize;

/// What a policy's document says of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Definition {
    pub severity: String,
    /// The id of its roll, if any.
    pub roll: String,
}

pub struct Policy {
    pub id: Name,
    pub key: Name,
    pub release_key: Name,
    pub root: DocumentId,
    pub definition: Definition,
    /// A document holds it now. Otherwise it is terminating, or only an agent knows it.
    pub defined: bool,
    /// Why it is on no cluster.
    pub note: String,
    /// Why the fleet-wide count holds its deletions.
    pub fleet_hold: Option<String>,
    /// Clusters that have a slot for it.
    pub slots: usize,
    /// Clusters that it is being withdrawn from.
    pub withdrawing: usize,
}

#[derive(Default)]
pub struct Policies {
    entries: Vec<Option<Policy>>,
    free: Vec<PolicyNo>,
    by_id: BTreeMap<Name, PolicyNo>,
}

impl Policies {
    pub fn find(&self, id: &str) -> Option<PolicyNo> {
        self.by_id.get(id).copied()
    }

    pub fn find_or_add(&mut self, id: &str) -> Option<PolicyNo> {
        if let Some(no) = self.find(id) {
            return Some(no);
        }
        let policy = Policy {
            id: id.into(),
            key: keys::policy(id).into(),
            release_key: keys::release(id).into(),
            root: DocumentId::of_policy(id)?,
            definition: Definition::default(),
            defined: false,
            note: String::new(),
            fleet_hold: None,
            slots: 0,
            withdrawing: 0,
        };
        let no = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        self.by_id.insert(policy.id.clone(), no);
        self.entries[no] = Some(policy);
        Some(no)
    }

    /// Forgets a policy if no document or cluster has it. Its number may then be reused.
    pub fn collect(&mut self, no: PolicyNo) {
        if let Some(policy) =
            self.entries[no].take_if(|policy| !policy.defined && policy.slots == 0)
        {
            self.by_id.remove(&policy.id);
            self.free.push(no);
        }
    }

    /// Above every number in use.
    pub fn bound(&self) -> usize {
        self.entries.len()
    }

    /// By id.
    pub fn iter(&self) -> impl Iterator<Item = (PolicyNo, &Policy)> {
        self.by_id.values().map(|&no| (no, &self[no]))
    }

    /// The policies of one document, by id.
    pub fn of(&self, root: &DocumentId) -> Vec<PolicyNo> {
        let id = root.path();
        match root.kind {
            Kind::ConfigurationPolicy => self.find(&id).into_iter().collect(),
            Kind::Policy => {
                // '0' is the character after '/'.
                let ids = Name::from(format!("{id}/"))..Name::from(format!("{id}0"));
                self.by_id.range(ids).map(|(_, &no)| no).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl ops::Index<PolicyNo> for Policies {
    type Output = Policy;

    fn index(&self, no: PolicyNo) -> &Policy {
        self.entries[no]
            .as_ref()
            .expect("a number in use has a policy")
    }
}

impl ops::IndexMut<PolicyNo> for Policies {
    fn index_mut(&mut self, no: PolicyNo) -> &mut Policy {
        self.entries[no]
            .as_mut()
            .expect("a number in use has a policy")
    }
}
