//! What the management cluster holds, and the changes that the hub has yet to take.

mod object;
mod state;

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use anyhow::anyhow;
use kube::{api::DynamicObject, runtime::watcher::Event};
use muster_policy::document::{DocumentId, Kind};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use self::state::State;
pub(super) use self::{
    object::{LastGood, Object, version},
    state::Installation,
};
use crate::store::{Change, Contents};

/// One `kubectl apply` arrives as several events on several watches. Waiting for a pause keeps
/// the states between them, in which a policy may be on no cluster, from taking effect.
const PAUSE: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Mirror {
    state: Mutex<State>,
    /// When the first and the latest of the waiting changes came.
    burst: Mutex<Option<(Instant, Instant)>>,
    edited: Notify,
}

impl Mirror {
    pub fn watched(&self, kind: Kind, event: Event<DynamicObject>) {
        self.edit(|state| state.watched(kind, event));
    }

    pub fn written(&self, kind: Kind, object: DynamicObject) {
        self.edit(|state| state.written(kind, object));
    }

    /// After our own delete.
    pub fn retire(&self, id: &DocumentId) {
        self.edit(|state| {
            if let Some(object) = state.objects.get_mut(id) {
                object.uninstalled = false;
            }
            state.retire(id);
        });
    }

    /// The kind's watch broke. A refusal keeps the hub from starting.
    pub fn interrupt(&self, kind: Kind, refusal: Option<String>) {
        self.edit(|state| {
            let feed = state.feed(kind);
            (feed.synced, feed.refusal) = (false, refusal);
        });
    }

    pub fn set_installation(&self, kind: Kind, installation: Installation) {
        self.edit(|state| state.set_installation(kind, installation));
    }

    pub fn announce(&self, change: Change) {
        self.edit(|state| state.changes.push(change));
    }

    /// Waits until every kind has been listed.
    pub async fn synced(&self) -> anyhow::Result<()> {
        self.wait_for(
            |state| match state.feeds.values().find_map(|feed| feed.refusal.clone()) {
                Some(refusal) => Some(Err(anyhow!(refusal))),
                None => state
                    .feeds
                    .values()
                    .all(|feed| feed.synced)
                    .then_some(Ok(()))
                    .filter(|_| state.is_synced()),
            },
        )
        .await
    }

    /// All but the records. Changes start from here.
    pub fn start(&self, last_good: Vec<LastGood>) -> Contents {
        self.edit(|state| state.start(last_good))
    }

    /// Waits for changes, and then for a pause in them. Cancel-safe.
    pub async fn changed(&self) {
        loop {
            self.wait_for(|state| (!state.changes.is_empty() && state.is_synced()).then_some(()))
                .await;
            match self.pause_ends() {
                Some(end) => sleep_until(end).await,
                None => return,
            }
        }
    }

    /// Gives nothing while changes are still arriving, or any watch is broken.
    pub fn take_changes(&self) -> Vec<Change> {
        self.edit(
            |state| match state.is_synced() && self.pause_ends().is_none() {
                true => std::mem::take(&mut state.changes),
                false => Vec::new(),
            },
        )
    }

    /// The waiting changes of these documents, at once.
    pub fn take_changes_of(&self, ids: &HashSet<&DocumentId>) -> Vec<Change> {
        let concerns_them = |change: &mut Change| match change {
            Change::Applied(document) | Change::Retired(document) => ids.contains(&document.id),
            Change::Deleted(id) | Change::Orphaned(id) | Change::Invalid(id) => ids.contains(id),
            Change::Approved { .. } | Change::Looked { .. } => false,
        };
        self.edit(|state| state.changes.extract_if(.., concerns_them).collect())
    }

    /// Whether changes are waiting, or a broken watch may be hiding some.
    pub fn has_backlog(&self) -> bool {
        let state = self.state.lock();
        !(state.changes.is_empty() && state.is_synced())
    }

    /// Each with its error.
    pub fn invalid_policies(&self) -> Vec<(DocumentId, String)> {
        let state = self.state.lock();
        let of_kind = |kind| {
            let from_first = state.objects.range(DocumentId::new(kind, "", "")..);
            from_first.take_while(move |(id, _)| id.kind == kind)
        };
        of_kind(Kind::ConfigurationPolicy)
            .chain(of_kind(Kind::Policy))
            .filter(|(_, object)| !object.deleted)
            .filter_map(|(id, object)| object.error.clone().map(|error| (id.clone(), error)))
            .collect()
    }

    /// Whether the hub has yet to take a change of this document.
    pub fn is_ahead(&self, id: &DocumentId) -> bool {
        self.state.lock().changes.iter().any(|change| match change {
            Change::Applied(document) => document.id == *id,
            Change::Deleted(deleted) => deleted == id,
            _ => false,
        })
    }

    /// Waits for objects that changed in any way. Cancel-safe.
    pub async fn touched(&self) -> BTreeSet<DocumentId> {
        self.wait_for(|state| {
            Some(std::mem::take(&mut state.touched)).filter(|ids| !ids.is_empty())
        })
        .await
    }

    pub fn get(&self, id: &DocumentId) -> Option<Object> {
        self.state.lock().objects.get(id).cloned()
    }

    /// The objects of one kind in one namespace, or in all if it is empty.
    pub fn ids(&self, kind: Kind, namespace: &str) -> Vec<DocumentId> {
        let state = self.state.lock();
        let from_first = state
            .objects
            .range(DocumentId::new(kind, namespace, "")..)
            .map(|(id, _)| id);
        let belongs = |id: &&DocumentId| {
            id.kind == kind && (namespace.is_empty() || id.namespace == namespace)
        };
        from_first.take_while(belongs).cloned().collect()
    }

    fn pause_ends(&self) -> Option<Instant> {
        let (first, latest) = (*self.burst.lock())?;
        Some((latest + PAUSE).min(first + LONGEST_WAIT)).filter(|end| *end > Instant::now())
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let waiting = state.changes.len();
        let result = edit(&mut state);
        let mut burst = self.burst.lock();
        if state.changes.is_empty() {
            *burst = None;
        } else if state.changes.len() > waiting {
            let now = Instant::now();
            *burst = Some((burst.map_or(now, |(first, _)| first), now));
        }
        self.edited.notify_waiters();
        result
    }

    async fn wait_for<T>(&self, mut look: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let edited = self.edited.notified();
            if let Some(found) = look(&mut self.state.lock()) {
                return found;
            }
            edited.await;
        }
    }
}
