//! List, then watch, for ever. kube's watcher has no deadlines and does not say when it is stale.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use kube::core::WatchEvent;
use muster_policy::eval::Resource;
use muster_proto::retry::Backoff;
use prometheus_client::metrics::gauge::Gauge;
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    api::{Api, Failure, WATCH_LIFE},
    cache::Filter,
};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// How long past its agreed end a watch may stay silent.
const GRACE: Duration = Duration::from_secs(5);
/// A watch that lasted this long worked.
const HEALTHY: Duration = Duration::from_secs(1);
/// For kinds that cannot be watched.
const POLL_PERIOD: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Present,
    Deleted,
}

/// A cache that a watch keeps true.
pub trait Mirror {
    /// Replaces the contents with a list, and gives the list's version.
    async fn relist(&mut self) -> Result<String, Failure>;

    fn apply(&mut self, object: Value, presence: Presence);

    /// The contents can no longer be trusted.
    fn lapse(&mut self, failure: &Failure);

    /// A watch is open again from where the last one stopped.
    fn resume(&mut self);

    /// Completes when `top_up` has something to do.
    async fn gaps(&self) {
        std::future::pending().await
    }

    /// Reads objects that were discarded before anybody wanted them. `false` asks for a relist.
    async fn top_up(&mut self) -> Result<bool, Failure> {
        Ok(true)
    }
}

struct Counted<'a>(&'a Gauge);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub async fn follow(api: &Api, resource: &Resource, filter: &Filter, mut mirror: impl Mirror) {
    api.metrics.watches.inc();
    let _counted = Counted(&api.metrics.watches);
    let mut backoff = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
    let mut position = None;
    loop {
        let started = Instant::now();
        match cycle(api, resource, filter, &mut mirror, &mut position).await {
            Ok(()) if started.elapsed() >= HEALTHY => backoff.reset(),
            // A server that ends every watch at once must not make us spin.
            Ok(()) if position.is_some() => sleep(backoff.next()).await,
            Ok(()) => {}
            Err(failure) => {
                api.metrics.watch_failures.inc();
                tracing::debug!(resource = resource.plural, %failure, "watch failed");
                // A restored etcd answers 504 to a version from its future.
                if matches!(failure.code(), Some(400 | 404 | 410 | 504)) {
                    position = None;
                }
                mirror.lapse(&failure);
                if started.elapsed() >= LONGEST_RETRY {
                    backoff.reset();
                }
                sleep(backoff.next()).await;
            }
        }
    }
}

/// One watch from start to end, after a list if there is no position to resume from.
async fn cycle(
    api: &Api,
    resource: &Resource,
    filter: &Filter,
    mirror: &mut impl Mirror,
    position: &mut Option<String>,
) -> Result<(), Failure> {
    if !resource.watchable {
        mirror.relist().await?;
        mirror.resume();
        tokio::select! {
            () = sleep(POLL_PERIOD) => {}
            () = mirror.gaps() => {}
        }
        return Ok(());
    }
    let version = match position {
        Some(version) => version,
        None => position.insert(mirror.relist().await?),
    };
    let mut events = pin!(api.watch(resource, filter, version).await?);
    mirror.resume();
    let mut deadline = Instant::now() + WATCH_LIFE + GRACE;
    loop {
        let event = tokio::select! {
            event = events.next() => event,
            () = mirror.gaps() => {
                if !mirror.top_up().await? {
                    *position = None;
                    return Ok(());
                }
                deadline = deadline.max(Instant::now() + GRACE);
                continue;
            }
            () = sleep_until(deadline) => return Err(Failure::timed_out()),
        };
        let (object, presence) = match event.transpose()? {
            None => return Ok(()),
            Some(WatchEvent::Error(status)) => return Err((*status).into()),
            Some(WatchEvent::Bookmark(bookmark)) => {
                *version = bookmark.metadata.resource_version;
                continue;
            }
            Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => {
                (object, Presence::Present)
            }
            Some(WatchEvent::Deleted(object)) => (object, Presence::Deleted),
        };
        if let Some(newer) = object["metadata"]["resourceVersion"].as_str() {
            newer.clone_into(version);
        }
        mirror.apply(object, presence);
        deadline = deadline.max(Instant::now() + GRACE);
    }
}
