//! The fleet in memory: what each cluster should have, and what its agent has reported.
//!
//! Nothing here waits or does I/O. The model says what is wanted once that is durable, agents'
//! streams bring reports, and queries read both.

mod cluster;
mod criteria;
mod events;
mod holds;
mod interner;
mod members;
mod policies;
mod reports;
mod scope;
mod status;
mod streams;
mod wanted;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

pub use cluster::{Cluster, Purpose, Want};
pub use criteria::Criteria;
use events::{EventLog, Subject};
pub use holds::{Holds, PruneReport};
use interner::Interner;
use muster_policy::{
    document::{DocumentId, Kind},
    placement::Trusted,
};
use muster_proto::v1::{ClusterFacts, DocumentOutcome, GroupKind, StorePosition, event::Change};
use parking_lot::{RwLock, RwLockReadGuard};
pub use policies::Definition;
use policies::Policies;
pub use scope::{Detail, MemberAnswers, Scope};
pub use streams::Outgoing;
use tokio::sync::watch as signal;
use tonic::Status;
pub use wanted::{Audience, Shared};

use crate::Name;

/// The index, shared between tasks.
pub struct Fleet {
    index: RwLock<Index>,
    changed: signal::Sender<()>,
}

impl Fleet {
    pub fn new(trusted: Trusted) -> Self {
        Self {
            index: RwLock::new(Index::new(trusted)),
            changed: signal::Sender::new(()),
        }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Index> {
        self.index.read()
    }

    /// Changes the index, and wakes all who wait for a change.
    pub fn write<T>(&self, change: impl FnOnce(&mut Index) -> T) -> T {
        let result = change(&mut self.index.write());
        self.changed.send_replace(());
        result
    }

    /// Takes queued work out of the index, which is no change that others need to hear of.
    pub fn drain<T>(&self, take: impl FnOnce(&mut Index) -> T) -> T {
        take(&mut self.index.write())
    }

    pub fn subscribe(&self) -> signal::Receiver<()> {
        self.changed.subscribe()
    }
}

pub struct Index {
    trusted: Trusted,
    position: StorePosition,
    clusters: BTreeMap<Name, Cluster>,
    policies: Policies,
    /// Rolls and waivers, by item key.
    shared: BTreeMap<Name, Shared>,
    events: EventLog,
    notices: Notices,
    stale: Stale,
    texts: Interner<str>,
    bodies: Interner<[u8]>,
}

/// What agents have reported that the model must act on. It grows with keys, not reports.
#[derive(Default)]
pub struct Notices {
    /// By cluster.
    pub facts: BTreeMap<Name, ClusterFacts>,
    /// By policy: kinds that its release lacks.
    pub kinds: BTreeMap<Name, Vec<GroupKind>>,
    /// Policies with a hold that has changed, or a withdrawal that is complete.
    pub prunes: BTreeSet<Name>,
}

/// Documents whose status may have changed. Tracked only for a store that writes status back.
#[derive(Default)]
struct Stale(Option<BTreeSet<DocumentId>>);

impl Stale {
    fn mark(&mut self, id: &DocumentId) {
        if let Some(stale) = &mut self.0
            && !stale.contains(id)
        {
            stale.insert(id.clone());
        }
    }

    fn mark_cluster(&mut self, name: &str) {
        if self.0.is_some() {
            self.mark(&cluster_id(name));
        }
    }
}

pub fn cluster_id(name: &str) -> DocumentId {
    DocumentId::new(Kind::ManagedCluster, "", name)
}

impl Index {
    fn new(trusted: Trusted) -> Self {
        Self {
            trusted,
            position: StorePosition::default(),
            clusters: BTreeMap::new(),
            policies: Policies::default(),
            shared: BTreeMap::new(),
            events: EventLog::default(),
            notices: Notices::default(),
            stale: Stale::default(),
            texts: Interner::default(),
            bodies: Interner::default(),
        }
    }

    pub fn revision(&self) -> u64 {
        self.position.revision
    }

    pub fn cluster(&self, name: &str) -> Result<&Cluster, Status> {
        self.clusters.get(name).ok_or_else(|| no_cluster(name))
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.values()
    }

    pub fn take_notices(&mut self) -> Notices {
        mem::take(&mut self.notices)
    }

    /// Starts to track which documents' status may have changed, beginning with these.
    pub fn track_stale(&mut self, documents: BTreeSet<DocumentId>) {
        self.stale = Stale(Some(documents));
    }

    pub fn take_stale(&mut self) -> BTreeSet<DocumentId> {
        self.stale.0.as_mut().map(mem::take).unwrap_or_default()
    }

    /// Tells watches that a document has changed.
    pub fn announce(&mut self, id: &DocumentId, outcome: DocumentOutcome) {
        self.stale.mark(id);
        self.events.push(
            &Name::default(),
            Subject::Document(id.clone()),
            Change::Document(outcome),
        );
    }
}

pub fn no_cluster(name: &str) -> Status {
    Status::not_found(format!("there is no cluster {name:?}"))
}
