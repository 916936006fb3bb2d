//! What one cluster should have, and a mirror of what its agent has reported.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use muster_policy::selector::Labels;
use muster_proto::{
    time::to_proto,
    v1::{self, ClusterFacts, Counts, Hold, Item, MemberState, Phase, State, item::Content},
};

use super::policies::{Policy, PolicyNo};
use crate::{Name, session::Session};

#[derive(Default)]
pub struct Cluster {
    pub name: Name,
    pub labels: Labels,
    /// The fingerprint of the key that it enrolled with.
    pub key: Option<String>,
    pub facts: ClusterFacts,
    pub agent_version: String,
    /// The first serves the cluster; any others are on standby.
    pub sessions: Vec<Arc<Session>>,
    /// When it last connected or disconnected.
    pub since: Option<Timestamp>,
    /// The revision that the agent's reports have reached.
    pub revision: u64,
    /// Sorted by policy number.
    pub slots: Vec<Slot>,
    /// How many of its wanted policies each hub namespace has.
    pub namespaces: BTreeMap<String, usize>,
    pub selections: BTreeMap<Name, Selected>,
    pub rolls: BTreeMap<Name, Members>,
}

/// One policy on one cluster. What totals need is inline, so that a scan stays in one array.
#[derive(Default)]
pub struct Slot {
    pub policy: PolicyNo,
    pub want: Option<Want>,
    /// The revision at which it, its roll or a waiver of it last changed.
    pub needs: u64,
    /// Kept until the agent drops it, wanted or not: the agent reports only differences.
    pub seen: Option<Box<Seen>>,
    pub verdict: State,
    pub counts: Counts,
    /// `seen` came on the latest stream and describes the wanted version.
    pub matches: bool,
    /// `seen` has a hold.
    pub holding: bool,
}

/// What a cluster is sent for one policy.
#[derive(Clone)]
pub struct Want {
    pub item: Arc<Item>,
    /// Set for a pruning policy.
    pub release: Option<Arc<Item>>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Inform,
    Enforce,
    /// A hub template failed, so the cluster stays on its last good version.
    Unrendered,
    Withdraw,
}

/// An agent's result, with all that repeats across the fleet shared.
pub struct Seen {
    /// It came on the latest stream.
    pub fresh: bool,
    pub at: Timestamp,
    pub hash: Name,
    pub selection: Name,
    pub phase: Phase,
    pub owned: u32,
    pub counting: bool,
    pub clean: bool,
    pub hold: Option<Box<Hold>>,
    /// The encoded `PolicyResult`, without its hash, hold and history.
    pub body: Arc<[u8]>,
    pub history: Box<[(Timestamp, State, Name)]>,
}

#[derive(Default)]
pub struct Selected {
    pub fresh: bool,
    pub description: String,
    pub unknown: String,
    pub namespaces: BTreeSet<Name>,
}

#[derive(Default)]
pub struct Members {
    pub fresh: bool,
    pub generation: i64,
    pub unknown: String,
    /// With the reason for a pending one.
    pub members: BTreeMap<Name, (MemberState, Name)>,
}

impl Cluster {
    pub fn session(&self) -> Option<&Arc<Session>> {
        self.sessions.first()
    }

    pub fn is_connected(&self) -> bool {
        !self.sessions.is_empty()
    }

    /// Has the agent sent the newest version of an item.
    pub fn mark(&self, key: &Name) {
        if let Some(session) = self.session() {
            session.mark(key);
        }
    }

    pub fn position(&self, policy: PolicyNo) -> Result<usize, usize> {
        self.slots.binary_search_by_key(&policy, |slot| slot.policy)
    }

    pub fn slot(&self, policy: PolicyNo) -> Option<&Slot> {
        self.position(policy).ok().map(|at| &self.slots[at])
    }

    pub fn is_current(&self, slot: &Slot) -> bool {
        self.is_connected() && slot.matches && self.revision >= slot.needs
    }

    pub fn state(&self, slot: &Slot) -> State {
        if self.is_current(slot) {
            slot.verdict
        } else {
            State::Unknown
        }
    }

    pub fn results(&self) -> Counts {
        self.slots
            .iter()
            .filter(|slot| slot.is_shown())
            .map(|slot| self.state(slot))
            .collect()
    }

    /// The state of a cluster that has these results.
    pub fn worst(&self, results: Counts) -> State {
        if self.is_connected() {
            results.worst()
        } else {
            State::Unknown
        }
    }

    pub fn why_absent(&self) -> &'static str {
        if self.key.is_some() {
            "the cluster is not connected"
        } else {
            "no agent has joined for this cluster"
        }
    }

    pub fn describe(&self, results: Counts) -> v1::Cluster {
        v1::Cluster {
            name: self.name.to_string(),
            labels: self.labels.clone(),
            enrolled: self.key.is_some(),
            connected: self.is_connected(),
            since: self.since.map(to_proto),
            agent_version: self.agent_version.clone(),
            kubernetes_version: self.facts.kubernetes_version.clone(),
            claims: self.facts.claims.clone(),
            standby_agents: self.sessions.len().saturating_sub(1) as u32,
            state: self.worst(results).into(),
            results: Some(results),
            went_back: self.session().is_some_and(|session| session.went_back),
        }
    }
}

impl Slot {
    pub fn purpose(&self) -> Option<Purpose> {
        self.want.as_ref().map(|want| want.purpose)
    }

    /// The hub does not know this policy, and the agent has objects left from it.
    pub fn is_orphan(&self) -> bool {
        self.want.is_none()
            && self
                .seen
                .as_ref()
                .is_some_and(|seen| seen.phase == Phase::Orphaned)
    }

    pub fn is_shown(&self) -> bool {
        self.want.is_some() || self.is_orphan()
    }

    pub fn rematch(&mut self) {
        self.matches = self.seen.as_ref().is_some_and(|seen| {
            seen.fresh
                && self
                    .want
                    .as_ref()
                    .is_none_or(|want| want.item.hash == *seen.hash)
        });
    }

    pub fn release(&self) -> Option<&v1::Release> {
        match &self.want.as_ref()?.release.as_ref()?.content {
            Some(Content::Release(release)) => Some(release),
            _ => None,
        }
    }

    /// The deletions that wait for a person, with every reason.
    pub fn awaiting_approval(&self, policy: &Policy) -> Option<Hold> {
        let hold = self
            .seen
            .as_ref()
            .filter(|_| self.matches)?
            .hold
            .as_deref()?;
        let release = self
            .release()
            .filter(|release| release.approved != hold.digest)?;
        let mut hold = hold.clone();
        if release.cleared != hold.digest {
            hold.reasons.extend(policy.fleet_hold.clone());
        }
        Some(hold).filter(|hold| !hold.reasons.is_empty())
    }
}
