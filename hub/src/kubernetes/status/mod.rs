//! Writes back to each custom resource: its status, Events, our finalizer, and a spent approval.
//!
//! Nothing is queued but the ids of objects to look at. Each turn computes the whole status
//! afresh, and writes only if it differs from the stored one.

mod events;
mod fleet;
mod gather;
mod parts;
mod policy;
mod schedule;
pub(super) mod shapes;

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use k8s_openapi::api::core::v1::Event;
use kube::{
    Api,
    api::{Patch, PatchParams, PostParams},
};
use muster_policy::document::{APPROVE_ANNOTATION, DocumentId, Kind};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use tracing::{debug, warn};

use self::{
    gather::Gathered,
    schedule::{Outcome, Schedule},
};
use super::{
    KubernetesStore,
    api::{self, CONCURRENCY, FINALIZER, MANAGER},
    mirror::{Mirror, Object},
    records::LAST_GOOD,
};
use crate::{FleetView, store::Change};

/// After a failover agents need a moment to reconnect. Until then their old verdicts stand.
const RECONNECTING: Duration = Duration::from_secs(20);
/// While clusters are still reporting on an edit, its progress is written only this often.
const PROGRESS_EVERY: Duration = Duration::from_secs(15);
/// The hub's changes are taken in batches, since each can touch every placement.
const BATCH_EVERY: Duration = Duration::from_millis(100);

pub(super) async fn publish(store: &KubernetesStore, view: &FleetView) {
    let publisher = Publisher {
        store,
        view,
        started: Instant::now(),
    };
    let mut schedule = Schedule::default();
    let mut running = FuturesUnordered::new();
    let mut next_batch = Instant::now();
    loop {
        while running.len() < CONCURRENCY
            && let Some((id, last_write)) = schedule.begin(Instant::now())
        {
            running.push(publisher.turn(id, last_write));
        }
        let due = schedule.next_due().filter(|_| running.len() < CONCURRENCY);
        let marked = tokio::select! {
            ids = async { sleep_until(next_batch).await; view.changed().await } => {
                next_batch = Instant::now() + BATCH_EVERY;
                with_dependants(&store.mirror, ids)
            }
            ids = store.mirror.touched() => ids,
            Some((id, outcome, size)) = running.next() => {
                schedule.finish(id, outcome, size, Instant::now());
                continue;
            }
            () = sleep_until(due.unwrap_or(next_batch)), if due.is_some() => continue,
        };
        let now = Instant::now();
        marked.into_iter().for_each(|id| schedule.mark(id, now));
    }
}

/// Adds the objects whose status is derived from these.
fn with_dependants(mirror: &Mirror, ids: Vec<DocumentId>) -> BTreeSet<DocumentId> {
    use Kind::*;
    let dependants = |kind| -> &[Kind] {
        match kind {
            Policy => &[PolicySet],
            ManagedCluster => &[Placement, PlacementRule, ManagedClusterSet],
            ManagedClusterSet => &[
                ManagedClusterSetBinding,
                Placement,
                PlacementRule,
                PolicySet,
                Policy,
                ConfigurationPolicy,
            ],
            ManagedClusterSetBinding => &[
                Placement,
                PlacementRule,
                PolicySet,
                Policy,
                ConfigurationPolicy,
            ],
            Placement | PlacementRule | PlacementBinding | PolicySet => {
                &[PolicySet, Policy, ConfigurationPolicy]
            }
            _ => &[],
        }
    };
    let groups: BTreeSet<(Kind, &str)> = ids
        .iter()
        .flat_map(|id| {
            dependants(id.kind)
                .iter()
                .map(|kind| (*kind, id.namespace.as_str()))
        })
        .collect();
    let mut all: BTreeSet<_> = groups
        .into_iter()
        .flat_map(|(kind, namespace)| mirror.ids(kind, namespace))
        .collect();
    all.extend(ids);
    all
}

struct Publisher<'a> {
    store: &'a KubernetesStore,
    view: &'a FleetView,
    started: Instant,
}

impl Publisher<'_> {
    /// Also returns the size of what the status sums up.
    async fn turn(
        &self,
        id: DocumentId,
        last_write: Option<Instant>,
    ) -> (DocumentId, Outcome, usize) {
        let (outcome, size) = self.update(&id, last_write).await.unwrap_or_else(|error| {
            match error.downcast_ref().and_then(api::code) {
                Some(404 | 409) => debug!("{id} changed while its status was written"),
                _ => warn!("cannot write the status of {id}: {error:#}"),
            }
            (Outcome::Failed, 0)
        });
        (id, outcome, size)
    }

    async fn update(
        &self,
        id: &DocumentId,
        last_write: Option<Instant>,
    ) -> anyhow::Result<(Outcome, usize)> {
        let object = self.store.mirror.get(id);
        self.keep_last_good(id, object.as_ref()).await;
        let Some(object) = object else {
            return Ok((Outcome::Gone, 0));
        };
        if !self.hub_has(id, &object).await {
            return Ok((Outcome::Deferred(Instant::now() + BATCH_EVERY * 10), 0));
        }
        let waits_for_clusters = id.kind.is_policy() && self.update_metadata(id, &object).await?;
        if object.deleted && !waits_for_clusters {
            return Ok((Outcome::Unchanged, 0));
        }
        let gathered = gather::gather(self.view, id, &object).await?;
        let size = gathered.size;
        Ok((
            self.update_status(id, &object, gathered, last_write)
                .await?,
            size,
        ))
    }

    /// If this fails, the next leader has no good version, which withdraws nothing either.
    async fn keep_last_good(&self, id: &DocumentId, object: Option<&Object>) {
        let last_good = object
            .and_then(Object::last_good)
            .map(|good| json!(good).to_string());
        if let Err(error) = self
            .store
            .records
            .ensure((LAST_GOOD, &id.to_string(), last_good.as_deref()))
            .await
        {
            warn!("cannot keep the last good version of {id}: {error:#}");
        }
    }

    async fn update_status(
        &self,
        id: &DocumentId,
        object: &Object,
        gathered: Gathered,
        last_write: Option<Instant>,
    ) -> kube::Result<Outcome> {
        let (old, new) = (&*object.status, gathered.status);
        if new == *old {
            return Ok(Outcome::Unchanged);
        }
        let reconnecting = gathered.incomplete.then_some(self.started + RECONNECTING);
        let progressing = last_write
            .filter(|_| gathered.unsettled)
            .map(|last| last + PROGRESS_EVERY);
        let wait = reconnecting
            .max(progressing)
            .filter(|_| old["observedGeneration"] == new["observedGeneration"]);
        if let Some(until) = wait.filter(|until| *until > Instant::now()) {
            return Ok(Outcome::Deferred(until));
        }
        self.write_status(id, object, &new).await?;
        self.emit(id, events::between(id, &object.uid, old, &new))
            .await;
        Ok(Outcome::Written)
    }

    /// Whether the hub has acted on this version, so that its results are about it.
    async fn hub_has(&self, id: &DocumentId, object: &Object) -> bool {
        let held = self
            .view
            .with_placer(|placer| placer.get(id).map(|document| document.metadata.generation))
            .await;
        let wanted = object
            .good
            .as_ref()
            .filter(|_| !object.deleted)
            .map(|good| good.metadata.generation);
        held == wanted && !self.store.mirror.is_ahead(id)
    }

    /// Passes on an approval, and sets or lifts our finalizer. Returns whether it has that now.
    async fn update_metadata(&self, id: &DocumentId, object: &Object) -> anyhow::Result<bool> {
        let mut patch = json!({});
        if let Some(hold) = self
            .view
            .hold(id)
            .filter(|hold| object.approval.as_ref() == Some(&hold.digest))
        {
            self.store.mirror.announce(Change::Approved {
                policy: id.clone(),
                digest: hold.digest,
            });
            // Left there, it would approve the same deletions again some day.
            patch["annotations"] = json!({APPROVE_ANNOTATION: null});
        }
        let (mut finalizers, ours): (Vec<&str>, Vec<&str>) = object
            .finalizers
            .iter()
            .map(String::as_str)
            .partition(|name| *name != FINALIZER);
        let has = !ours.is_empty();
        let wants = self.view.prunes(id) && (has || !object.deleted);
        if has && !wants {
            // A next leader that found the ledger without the policy would prune.
            self.view.save().await?;
        }
        if wants != has {
            finalizers.extend(wants.then_some(FINALIZER));
            patch["finalizers"] = finalizers.into();
        }
        if patch != json!({}) {
            patch["resourceVersion"] = object.version.to_string().into();
            let params = PatchParams {
                field_manager: Some(MANAGER.into()),
                ..PatchParams::default()
            };
            let patch = Patch::Merge(json!({"metadata": patch}));
            let written = api::of(&self.store.client, id)
                .patch(&id.name, &params, &patch)
                .await?;
            self.store.mirror.written(id.kind, written);
        }
        Ok(wants)
    }

    async fn write_status(
        &self,
        id: &DocumentId,
        object: &Object,
        status: &Value,
    ) -> kube::Result<()> {
        let patch = Patch::Apply(json!({
            "apiVersion": id.kind.api_version(),
            "kind": id.kind.as_str(),
            "metadata": {"name": id.name, "uid": object.uid},
            "status": status,
        }));
        let params = PatchParams::apply(MANAGER).force();
        let written = api::of(&self.store.client, id)
            .patch_status(&id.name, &params, &patch)
            .await?;
        self.store.mirror.written(id.kind, written);
        Ok(())
    }

    /// The status has the same facts, so an Event that fails is not tried again.
    async fn emit(&self, id: &DocumentId, events: Vec<Event>) {
        let namespace = if id.kind.namespaced() {
            &id.namespace
        } else {
            "default"
        };
        let api = Api::<Event>::namespaced(self.store.client.clone(), namespace);
        for event in events {
            if let Err(error) = api.create(&PostParams::default(), &event).await {
                warn!("cannot record an Event for {id}: {:#}", api::plain(error));
            }
        }
    }
}
