//! Turns what watches and writes show into changes for the hub. It does no I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::{ResourceExt, api::DynamicObject, runtime::watcher::Event};
use muster_policy::document::{Document, DocumentId, Kind};
use tracing::warn;

use super::object::{LastGood, Object, version};
use crate::{
    kubernetes::crds,
    store::{Change, Contents},
};

#[derive(Default)]
pub(super) struct State {
    pub objects: BTreeMap<DocumentId, Object>,
    pub feeds: BTreeMap<Kind, Feed>,
    /// In order, for the hub.
    pub changes: Vec<Change>,
    /// Objects whose status or finalizer may need a write.
    pub touched: BTreeSet<DocumentId>,
}

/// The watch of one kind.
#[derive(Default)]
pub(super) struct Feed {
    pub synced: bool,
    pub installation: Installation,
    /// Why it cannot work until someone acts.
    pub refusal: Option<String>,
    /// The version of its latest event.
    position: u64,
    /// During a list: the objects that have not turned up yet.
    unlisted: BTreeSet<DocumentId>,
}

/// The state of a kind's CRD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Installation {
    #[default]
    Present,
    BeingRemoved,
    Missing,
}

impl State {
    /// Until then, a change of one kind may rest on an unseen change of another.
    pub fn is_synced(&self) -> bool {
        let is_known = |feed: &Feed| feed.synced || feed.installation != Installation::Present;
        crds::kinds().all(|kind| self.feeds.get(&kind).is_some_and(is_known))
    }

    pub fn feed(&mut self, kind: Kind) -> &mut Feed {
        self.feeds.entry(kind).or_default()
    }

    pub fn set_installation(&mut self, kind: Kind, installation: Installation) {
        let before = std::mem::replace(&mut self.feed(kind).installation, installation);
        if before == Installation::Present && installation != before {
            let objects = self.objects.iter_mut().filter(|(id, _)| id.kind == kind);
            objects.for_each(|(_, object)| object.uninstalled = true);
        }
    }

    pub fn watched(&mut self, kind: Kind, event: Event<DynamicObject>) {
        match event {
            Event::Init => {
                let unlisted = self
                    .objects
                    .keys()
                    .filter(|id| id.kind == kind)
                    .cloned()
                    .collect();
                let feed = self.feed(kind);
                (feed.synced, feed.position, feed.unlisted) = (false, 0, unlisted);
            }
            Event::InitApply(object) => {
                // A restored etcd starts again from lower versions, and a list is always right.
                let id = id_of(kind, &object);
                if self.feed(kind).unlisted.contains(&id)
                    && let Some(known) = self.objects.get_mut(&id)
                {
                    known.version = 0;
                }
                self.observe(kind, object);
            }
            Event::InitDone => {
                for id in std::mem::take(&mut self.feed(kind).unlisted) {
                    self.forget(&id);
                }
                self.feed(kind).synced = true;
            }
            Event::Apply(object) => {
                self.feed(kind).position = version(&object);
                self.observe(kind, object);
            }
            Event::Delete(object) => {
                self.feed(kind).position = version(&object);
                let id = id_of(kind, &object);
                if self
                    .objects
                    .get(&id)
                    .is_some_and(|known| Some(&known.uid) == object.metadata.uid.as_ref())
                {
                    self.forget(&id);
                }
            }
        }
    }

    /// Takes in the answer to one of our writes, unless the watch has passed it already.
    pub fn written(&mut self, kind: Kind, object: DynamicObject) {
        // Only the watch checks whether a deletion is that of the whole CRD.
        let is_news_of_deletion = object.metadata.deletion_timestamp.is_some()
            && !self
                .objects
                .get(&id_of(kind, &object))
                .is_some_and(|known| known.deleted);
        if version(&object) > self.feed(kind).position && !is_news_of_deletion {
            self.observe(kind, object);
        }
    }

    /// Tells the hub, once, that an object is deleted. The entry stays, to recognize late events.
    pub fn retire(&mut self, id: &DocumentId) {
        let Some(object) = self.objects.get_mut(id).filter(|object| !object.deleted) else {
            return;
        };
        // Deleting a CRD deletes all its objects, which says nothing about what clusters should have.
        if object.uninstalled && !id.kind.is_policy() {
            return;
        }
        object.deleted = true;
        object.orphan |= object.uninstalled;
        if object.orphan && id.kind.is_policy() {
            self.changes.push(Change::Orphaned(id.clone()));
        } else if id.kind.is_policy() {
            self.changes
                .extend(object.good.clone().map(Change::Retired));
        }
        self.changes.push(Change::Deleted(id.clone()));
        self.touched.insert(id.clone());
    }

    /// All but the records. Changes start from here.
    pub fn start(&mut self, last_good: Vec<LastGood>) -> Contents {
        for LastGood { id, uid, document } in last_good {
            if let Some(object) = self
                .objects
                .get_mut(&id)
                .filter(|object| object.uid == uid && object.good.is_none())
            {
                object.good = Document::from_stored(document, &id.namespace)
                    .ok()
                    .map(Arc::new);
            }
            self.touched.insert(id);
        }
        self.changes.clear();
        let mut contents = Contents::default();
        for (id, object) in &self.objects {
            // A policy that the hub finds missing is withdrawn, so one to be orphaned must still be there.
            let orphaned = object.deleted && object.orphan && id.kind.is_policy();
            if orphaned {
                self.changes
                    .extend([Change::Orphaned(id.clone()), Change::Deleted(id.clone())]);
            } else if object.deleted {
                contents
                    .retired
                    .extend(object.good.clone().filter(|_| id.kind.is_policy()));
                continue;
            }
            match &object.good {
                Some(document) => contents.documents.push(document.clone()),
                None => contents.invalid.push(id.clone()),
            }
        }
        contents
    }

    fn observe(&mut self, kind: Kind, new: DynamicObject) {
        let id = id_of(kind, &new);
        let feed = self.feed(kind);
        feed.unlisted.remove(&id);
        let uninstalling = feed.installation != Installation::Present;
        match self.objects.get(&id) {
            Some(known) if known.version >= version(&new) => return,
            Some(known) if Some(&known.uid) != new.metadata.uid.as_ref() => {
                self.retire(&id);
                self.objects.remove(&id);
            }
            _ => {}
        }
        let deleting = new.metadata.deletion_timestamp.is_some();
        let object = self.objects.entry(id.clone()).or_default();
        let (was_orphan, old_error) = (object.orphan, object.error.clone());
        let applied = object.update(&id, new);
        object.uninstalled = uninstalling;
        self.touched.insert(id.clone());
        if object.deleted {
            object.orphan |= uninstalling;
            if object.orphan && !was_orphan && kind.is_policy() {
                self.changes
                    .extend([Change::Orphaned(id.clone()), Change::Deleted(id)]);
            }
        } else if deleting {
            self.retire(&id);
        } else if applied {
            self.changes
                .extend(object.good.clone().map(Change::Applied));
        } else if let Some(error) = object
            .error
            .as_ref()
            .filter(|error| Some(*error) != old_error.as_ref())
        {
            warn!("{id} is not valid: {error}");
            if object.good.is_none() {
                self.changes.push(Change::Invalid(id));
            }
        }
    }

    fn forget(&mut self, id: &DocumentId) {
        self.retire(id);
        if self.objects.get(id).is_some_and(|object| object.deleted) {
            self.objects.remove(id);
            self.touched.insert(id.clone());
        }
    }
}

fn id_of(kind: Kind, object: &DynamicObject) -> DocumentId {
    DocumentId::new(
        kind,
        &object.namespace().unwrap_or_default(),
        &object.name_any(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const KIND: Kind = Kind::ManagedCluster;

    fn east(uid: &str, version: u64) -> DynamicObject {
        let metadata = json!({"name": "east", "uid": uid, "resourceVersion": version.to_string()});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"hubAcceptsClient": true}}))
            .unwrap()
    }

    #[test]
    fn reinstalling_a_crd_deletes_nothing_but_a_later_deletion_counts() {
        for sees_the_deletion in [true, false] {
            let mut state = State::default();
            state.watched(KIND, Event::Apply(east("old", 1)));
            assert_eq!(state.start(Vec::new()).documents.len(), 1);
            if sees_the_deletion {
                state.set_installation(KIND, Installation::BeingRemoved);
                state.watched(KIND, Event::Delete(east("old", 2)));
            }
            state.set_installation(KIND, Installation::Missing);
            state.set_installation(KIND, Installation::Present);
            state.watched(KIND, Event::Init);
            state.watched(KIND, Event::InitDone);
            state.watched(KIND, Event::Apply(east("new", 3)));
            assert!(matches!(state.changes[..], [Change::Applied(_)]));

            state.watched(KIND, Event::Delete(east("new", 4)));
            assert!(matches!(state.changes[..], [_, Change::Deleted(_)]));
        }
    }
}
