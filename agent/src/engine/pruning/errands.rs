//! The requests that pruning makes.

use std::sync::Arc;

use futures::{StreamExt, stream};
use muster_policy::eval::{OWNER_LABEL, Resource};
use muster_proto::v1;

use super::{
    doubt::Fate,
    mark::{Live, Mark},
    stock::Aisle,
};
use crate::engine::{
    cluster::{
        api::{Detail, Failure, Mode},
        cache::Filter,
        object::{Arrival, Name, ObjectId, Spot, group_kind},
        watch::Presence,
    },
    state::Shared,
};

const DELETES_AT_ONCE: usize = 4;
const TRIES_ON_CONFLICT: usize = 3;

pub enum Errand {
    /// Find the marked objects of a kind.
    List(Aisle, Arc<Resource>),
    /// Delete a policy's loose objects, or pass them on.
    Dispose(Name, Vec<ObjectId>),
}

pub async fn run(shared: Arc<Shared>, errand: Errand) {
    match errand {
        Errand::List(aisle, resource) => {
            let outcome = list(&shared, &aisle.0, &resource).await;
            let outcome = outcome.map_err(|why| format!("cannot list {}: {why}", resource.plural));
            shared.lock().stock_taken(&aisle, outcome);
        }
        Errand::Dispose(policy, objects) => {
            let each = stream::iter(objects).map(|id| {
                let (shared, policy) = (&shared, &policy);
                async move {
                    let outcome = dispose(shared, policy, id.clone()).await;
                    outcome.err().map(|why| format!("cannot prune {id}: {why}"))
                }
            });
            let failures: Vec<_> = each.buffer_unordered(DELETES_AT_ONCE).collect().await;
            shared
                .lock()
                .disposed(&policy, failures.into_iter().flatten().min());
        }
    }
}

async fn list(shared: &Shared, namespace: &Name, resource: &Arc<Resource>) -> Result<(), Failure> {
    let filter = Filter {
        spot: Spot::new(namespace.clone(), ""),
        labels: OWNER_LABEL.parse().expect("a label key is a selector"),
    };
    let signer = shared.lock().signer.clone();
    let note = |item| {
        let live = Live::new(item);
        let metadata = live.metadata();
        let is_going = metadata.is_terminating();
        let id = ObjectId {
            spot: Spot::new(metadata.namespace, metadata.name),
            resource: resource.clone(),
        };
        let mark = signer.verify(&id, &live.stamp).filter(|_| !is_going);
        let ledger = &mut shared.lock().ledger;
        // What a job has noted meanwhile is newer.
        if mark.is_some() && ledger.owner(&id).is_none() {
            ledger.set_owner(&id, mark);
        }
    };
    shared
        .api
        .list(resource, &filter, Detail::MetadataOnly, note)
        .await?;
    Ok(())
}

/// Trusts nothing remembered: the object is read again, and its fate is asked again.
async fn dispose(shared: &Shared, policy: &Name, mut id: ObjectId) -> Result<(), Failure> {
    let set_owner = |id: &ObjectId, owner| shared.lock().ledger.set_owner(id, owner);
    // The version that it was made through may be gone.
    let served = shared.lock().catalog.any_version(&group_kind(&id.resource));
    match served.map_err(|blind| Failure::NoReply(blind.to_string()))? {
        Some(resource) => id.resource = resource,
        None => {
            set_owner(&id, None);
            return Ok(());
        }
    }
    let mut first_uid = None;
    let mut tries = 0;
    loop {
        let Some(live) = shared.api.get(&id).await?.map(Live::new) else {
            set_owner(&id, None);
            return Ok(());
        };
        let metadata = live.metadata();
        // Whoever replaced it under our delete owns it, whatever marks they copied.
        let is_same = *first_uid.get_or_insert_with(|| metadata.uid.clone()) == metadata.uid;
        let signer = shared.lock().signer.clone();
        let owner = signer.verify(&id, &live.stamp);
        let owner = owner.filter(|_| is_same && !metadata.is_terminating());
        set_owner(&id, owner.clone());
        let Some(mark) = owner.filter(|mark| mark.policy == *policy) else {
            return Ok(());
        };
        let fate = shared.lock().seal_fate(policy, &id);
        let outcome = match fate {
            Fate::Delete => delete(shared, policy, &id, live).await,
            Fate::PassTo(policy) => {
                let heir = Mark { policy, ..mark };
                let passed = signer.sign(&id, &heir).on(live.value);
                let reply = shared.api.update(&id, &passed, Mode::Real).await;
                reply.map(|reply| {
                    // Or the heir would read the old mark from the cache.
                    let arrival = Arrival::new(&id.resource, reply);
                    shared
                        .lock()
                        .written(&id.resource, &arrival, Presence::Present);
                    set_owner(&id, Some(heir));
                })
            }
            _ => Ok(()),
        };
        tries += 1;
        match outcome {
            Err(failure) if failure.code() == Some(409) && tries < TRIES_ON_CONFLICT => {}
            // A webhook may quote the object, and we no longer know whether it holds a secret.
            Err(Failure::Refused(error)) if !error.is_missing_right() => {
                return Err(Failure::NoReply(format!("refused ({})", error.code)));
            }
            outcome => return outcome,
        }
    }
}

async fn delete(shared: &Shared, policy: &Name, id: &ObjectId, live: Live) -> Result<(), Failure> {
    let lingering = shared.api.delete(id, &live.metadata()).await?;
    shared.api.metrics.pruned.inc();
    tracing::info!(policy = &**policy, object = %id, "pruned");
    let mut state = shared.lock();
    if lingering.is_none() {
        state.written(
            &id.resource,
            &Arrival::new(&id.resource, live.value),
            Presence::Deleted,
        );
    }
    state.ledger.set_owner(id, None);
    if let Some(running) = state.policies.get_mut(policy) {
        running.pruning.pruned(id);
        let state = running.recorded.unwrap_or(v1::State::Unknown);
        running.remember(state, format!("{state}; {id} was pruned"));
    }
    Ok(())
}
