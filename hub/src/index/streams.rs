//! Agents coming and going, and the updates that they are sent.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
    sync::Arc,
};

use jiff::Timestamp;
use muster_proto::{
    keys::{self, Key},
    parts,
    v1::{ConnectionEvent, Item, Update, event::Change},
};
use tonic::Status;

use super::{Cluster, Index, events::Subject};
use crate::{Name, limits::AGENTS_PER_CLUSTER, session::Session};

impl Index {
    /// Refuses any key but the one that the cluster last enrolled with.
    pub fn check_key(&self, cluster: &str, key: &str) -> Result<(), Status> {
        if self
            .clusters
            .get(cluster)
            .and_then(|cluster| cluster.key.as_deref())
            != Some(key)
        {
            let why = "this cluster has been removed from the hub, or has enrolled again with another key";
            return Err(Status::permission_denied(why));
        }
        Ok(())
    }

    /// Admits an agent: in place of its own older stream, else behind any that serves the cluster.
    pub fn connect(&mut self, session: &Arc<Session>, key: &str) -> Result<(), Status> {
        self.check_key(&session.cluster, key)?;
        let cluster = self
            .clusters
            .get_mut(&session.cluster)
            .expect("it has a key");
        let was_connected = cluster.is_connected();
        let sessions = &mut cluster.sessions;
        let at = sessions
            .iter()
            .position(|old| old.instance == session.instance);
        match at {
            Some(at) => {
                sessions[at].close(Status::unavailable("this agent has opened a newer stream"));
                sessions[at] = session.clone();
            }
            None if sessions.len() < AGENTS_PER_CLUSTER => sessions.push(session.clone()),
            None => {
                let message = format!("{AGENTS_PER_CLUSTER} other agents claim this cluster");
                return Err(Status::resource_exhausted(message));
            }
        }
        if Arc::ptr_eq(&sessions[0], session) {
            self.change_agent(&session.cluster, was_connected);
        } else {
            tracing::warn!(
                cluster = &*session.cluster,
                "a second agent claims this cluster, and is on standby"
            );
            session.stand_by();
            self.stale.mark_cluster(&session.cluster);
        }
        Ok(())
    }

    /// Does nothing if a newer stream has replaced this one.
    pub fn disconnect(&mut self, session: &Arc<Session>) {
        let Some(cluster) = self.clusters.get_mut(&session.cluster) else {
            return;
        };
        let Some(at) = cluster
            .sessions
            .iter()
            .position(|live| Arc::ptr_eq(live, session))
        else {
            return;
        };
        cluster.sessions.remove(at);
        self.stale.mark_cluster(&session.cluster);
        if at == 0 {
            self.change_agent(&session.cluster, true);
        }
    }

    /// Another stream, or none, serves the cluster from now on.
    fn change_agent(&mut self, name: &Name, was_connected: bool) {
        let Some(cluster) = self.clusters.get_mut(name) else {
            return;
        };
        if let Some(session) = cluster.session().cloned() {
            session.activate();
            cluster.agent_version.clone_from(&session.agent_version);
            cluster.revision = 0;
            // A stream starts with everything. Until then, these are the last verdicts.
            for slot in &mut cluster.slots {
                slot.seen.iter_mut().for_each(|seen| seen.fresh = false);
                slot.matches = false;
            }
            cluster
                .selections
                .values_mut()
                .for_each(|selected| selected.fresh = false);
            cluster
                .rolls
                .values_mut()
                .for_each(|members| members.fresh = false);
        }
        let connected = cluster.is_connected();
        if connected != was_connected {
            cluster.since = Some(Timestamp::now());
            self.events.push(
                name,
                Subject::Connection,
                Change::Connection(ConnectionEvent { connected }),
            );
        }
        self.stale.mark_cluster(name);
        cluster
            .slots
            .iter()
            .for_each(|slot| self.stale.mark(&self.policies[slot.policy].root));
        self.shared
            .values()
            .for_each(|shared| self.stale.mark(&shared.document));
    }

    /// The cluster that this stream serves.
    pub(super) fn served_by(&self, session: &Session) -> Option<&Cluster> {
        let cluster = self.clusters.get(&session.cluster)?;
        cluster
            .session()
            .is_some_and(|active| std::ptr::eq(&**active, session))
            .then_some(cluster)
    }

    /// Everything that a cluster should have, without the content that it holds already.
    pub fn snapshot(
        &self,
        session: &Session,
        held: &BTreeMap<String, String>,
        ownership_key: Vec<u8>,
    ) -> Option<Outgoing> {
        let cluster = self.served_by(session)?;
        let wants = cluster.slots.iter().filter_map(|slot| slot.want.as_ref());
        let shared = self
            .shared()
            .filter(|shared| shared.reaches(cluster, &self.trusted));
        let items = wants
            .flat_map(|want| [Some(want.item.clone()), want.release.clone()])
            .flatten()
            .chain(shared.map(|shared| Arc::new(shared.item.clone())))
            .map(|item| {
                let is_held = held.get(&item.key) == Some(&item.hash);
                (item, is_held)
            });
        Some(Outgoing {
            items: items.collect(),
            last: Update {
                snapshot: true,
                went_back: session.went_back,
                ownership_key: ownership_key.into(),
                ..self.last_part()
            },
        })
    }

    /// The newest state of these items.
    pub fn delta(&self, session: &Session, keys: &BTreeSet<Name>) -> Option<Outgoing> {
        let cluster = self.served_by(session).filter(|_| !keys.is_empty())?;
        let (mut items, mut last) = (Vec::new(), self.last_part());
        for key in keys {
            match self.item(cluster, key) {
                Some(item) => items.push((item, false)),
                None => last.removed.push(key.to_string()),
            }
        }
        Some(Outgoing { items, last })
    }

    fn item(&self, cluster: &Cluster, key: &str) -> Option<Arc<Item>> {
        match keys::parse(key)? {
            Key::Policy(id) => Some(self.want(&cluster.name, id)?.item.clone()),
            Key::Release(id) => self.want(&cluster.name, id)?.release.clone(),
            Key::Roll(_) | Key::Waiver(_) => {
                let shared = self.shared.get(key)?;
                shared
                    .reaches(cluster, &self.trusted)
                    .then(|| Arc::new(shared.item.clone()))
            }
        }
    }

    fn last_part(&self) -> Update {
        Update {
            complete: true,
            position: Some(self.position.clone()),
            ..Update::default()
        }
    }
}

/// An update that shares its policies with the index, since a whole fleet may be owed one at once.
pub struct Outgoing {
    /// Each with whether the agent holds its content.
    items: Vec<(Arc<Item>, bool)>,
    last: Update,
}

impl Outgoing {
    /// Items are copied only as their part's turn nears.
    pub fn into_parts(self) -> impl Iterator<Item = Update> {
        let items = self.items.into_iter().map(|(item, is_held)| Item {
            key: item.key.clone(),
            hash: item.hash.clone(),
            content: if is_held { None } else { item.content.clone() },
        });
        let (mut parts, mut last) = (parts(items).peekable(), Some(self.last));
        iter::from_fn(move || {
            let items = parts.next().unwrap_or_default();
            let rest = match parts.peek() {
                Some(_) => Update {
                    snapshot: last.as_ref()?.snapshot,
                    ..Update::default()
                },
                None => last.take()?,
            };
            Some(Update { items, ..rest })
        })
    }
}
