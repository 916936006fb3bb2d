//! The tasks that connect watches to the caches.

use std::{collections::BTreeMap, sync::Arc};

use muster_policy::eval::Resource;
use serde_json::Value;

use super::{
    Blind,
    api::{Api, Detail, Failure},
    cache::{Filter, Reader},
    namespaces::Entry,
    object::{Arrival, Name},
    shelf::{NewFeed, Shelf},
    watch::{Mirror, Presence, follow},
};
use crate::engine::state::Shared;

/// With more new interests than this, one list of the kind is cheaper than a list for each.
const SEPARATE_FILLS: usize = 8;

pub async fn follow_objects(shared: Arc<Shared>, feed: NewFeed) {
    let mirror = ObjectMirror {
        shared: &shared,
        feed: &feed,
    };
    let following = follow(&shared.api, &feed.shelf.resource, &feed.filter, mirror);
    feed.stop.run_until_cancelled(following).await;
}

fn namespaces() -> Resource {
    Resource {
        group: String::new(),
        version: "v1".into(),
        kind: "Namespace".into(),
        plural: "namespaces".into(),
        namespaced: false,
        watchable: true,
    }
}

pub async fn follow_namespaces(shared: Arc<Shared>) {
    let mirror = NamespaceMirror { shared: &shared };
    follow(&shared.api, &namespaces(), &Filter::default(), mirror).await;
}

/// The namespaces that the server has now, and the version to watch from.
pub async fn list_namespaces(
    api: &Api,
    filter: &Filter,
) -> Result<(BTreeMap<Name, Entry>, String), Failure> {
    let mut all = BTreeMap::new();
    let keep = |item| all.extend([Entry::of(&item)]);
    let version = api
        .list(&namespaces(), filter, Detail::MetadataOnly, keep)
        .await?;
    Ok((all, version))
}

struct ObjectMirror<'a> {
    shared: &'a Shared,
    feed: &'a NewFeed,
}

impl ObjectMirror<'_> {
    fn inspect<T: Default>(&self, look: impl FnOnce(&mut Shelf) -> T) -> T {
        let mut state = self.shared.lock();
        let shelf = state.cache.shelf(&self.feed.shelf);
        shelf.map(look).unwrap_or_default()
    }

    fn change(&self, edit: impl FnOnce(&mut Shelf) -> Vec<Reader>) {
        let mut state = self.shared.lock();
        let readers = state.cache.shelf(&self.feed.shelf).map(edit);
        state.wake_readers(readers.unwrap_or_default());
    }

    async fn list(&self, filter: &Filter) -> Result<(Vec<Arrival>, String), Failure> {
        let resource = &self.feed.shelf.resource;
        let mut wanted = Vec::new();
        let keep = |item| {
            let arrival = Arrival::new(resource, item);
            if self.inspect(|shelf| shelf.wants(self.feed.id, &arrival.spot, &arrival.labels)) {
                wanted.push(arrival);
            }
        };
        let api = &self.shared.api;
        let version = api.list(resource, filter, Detail::Whole, keep).await?;
        Ok((wanted, version))
    }
}

impl Mirror for ObjectMirror<'_> {
    async fn relist(&mut self) -> Result<String, Failure> {
        let id = self.feed.id;
        let unfilled = self.inspect(|shelf| shelf.unfilled(id));
        let (arrivals, version) = self.list(&self.feed.filter).await?;
        let objects = arrivals.into_iter().map(|item| (item.spot, item.object));
        self.change(|shelf| {
            let mut readers = shelf.replace(id, objects.collect(), version.parse().ok());
            readers.extend(shelf.filled(id, &unfilled));
            readers
        });
        Ok(version)
    }

    fn apply(&mut self, object: Value, presence: Presence) {
        let arrival = Arrival::new(&self.feed.shelf.resource, object);
        let mut state = self.shared.lock();
        if let Some(shelf) = state.cache.shelf(&self.feed.shelf) {
            let readers = shelf.observe(self.feed.id, &arrival, presence);
            state.object_changed(&self.feed.shelf.resource, arrival.spot, readers);
        }
    }

    fn lapse(&mut self, failure: &Failure) {
        let shelf = &self.feed.shelf;
        if matches!(failure.code(), Some(404 | 503)) {
            self.shared.signals.discover.notify_one();
        }
        self.shared.lock().read_failed(&shelf.resource, failure);
        let cannot = format!("cannot read {}: {failure}", shelf.resource.plural);
        let blind = match failure.code() {
            Some(410) => Blind::Loading,
            // With only RoleBindings, the server does not tell these two apart.
            Some(403) if !shelf.namespace.is_empty() => {
                let namespace = &shelf.namespace;
                Blind::Failed(
                    format!("namespace {namespace} {MISSING_OR_FORBIDDEN}: {cannot}").into(),
                )
            }
            _ => Blind::Failed(cannot.into()),
        };
        self.change(|shelf| shelf.set_blind(self.feed.id, Some(blind)));
    }

    fn resume(&mut self) {
        self.change(|shelf| shelf.set_blind(self.feed.id, None));
    }

    async fn gaps(&self) {
        self.feed.gaps.notified().await;
    }

    async fn top_up(&mut self) -> Result<bool, Failure> {
        let id = self.feed.id;
        let unfilled = self.inspect(|shelf| shelf.unfilled(id));
        if unfilled.len() > SEPARATE_FILLS {
            return Ok(false);
        }
        for filter in unfilled {
            let (arrivals, _) = self.list(&filter).await?;
            self.change(|shelf| {
                let mut readers = shelf.add(id, &arrivals);
                readers.extend(shelf.filled(id, &[filter]));
                readers
            });
        }
        Ok(true)
    }
}

pub const MISSING_OR_FORBIDDEN: &str = "is missing or forbidden";

struct NamespaceMirror<'a> {
    shared: &'a Shared,
}

impl Mirror for NamespaceMirror<'_> {
    async fn relist(&mut self) -> Result<String, Failure> {
        let (all, version) = list_namespaces(&self.shared.api, &Filter::default()).await?;
        self.shared.lock().namespaces_listed(all);
        Ok(version)
    }

    fn apply(&mut self, object: Value, presence: Presence) {
        let (name, entry) = Entry::of(&object);
        let entry = (presence == Presence::Present).then_some(entry);
        self.shared.lock().namespace_event(name, entry);
    }

    fn lapse(&mut self, failure: &Failure) {
        self.shared.lock().namespaces_lapsed(failure);
    }

    fn resume(&mut self) {
        self.shared.lock().namespaces_resumed();
    }
}
