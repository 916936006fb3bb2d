//! Small pieces that every call to the management cluster shares.

use std::time::Duration;

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
    runtime::watcher,
};
use muster_policy::document::{DocumentId, Kind};
use muster_proto::retry::Backoff;

/// Our name in `managedFields` and on Events.
pub(super) const MANAGER: &str = "muster-hub";
/// Holds a deleted pruning policy until its clusters have pruned.
pub(super) const FINALIZER: &str = "muster.dev/prune";
/// How many requests of one job are in flight.
pub(super) const CONCURRENCY: usize = 8;

pub(super) fn resource(kind: Kind) -> ApiResource {
    ApiResource {
        group: kind.group().into(),
        version: kind.version().into(),
        api_version: kind.api_version().into(),
        kind: kind.as_str().into(),
        plural: kind.plural().into(),
    }
}

/// An empty namespace means all of them, or none.
pub(super) fn within(
    client: &Client,
    resource: &ApiResource,
    namespace: &str,
) -> Api<DynamicObject> {
    match namespace {
        "" => Api::all_with(client.clone(), resource),
        namespace => Api::namespaced_with(client.clone(), namespace, resource),
    }
}

pub(super) fn of(client: &Client, id: &DocumentId) -> Api<DynamicObject> {
    within(client, &resource(id.kind), &id.namespace)
}

/// A quiet watch sends nothing, so only its regular end shows that the connection is alive.
pub(super) fn watch_config() -> watcher::Config {
    watcher::Config::default().timeout(25)
}

pub(super) fn backoff() -> Backoff {
    Backoff::new(Duration::from_millis(200), Duration::from_secs(10))
}

/// The HTTP status of an answer from the API server.
pub(super) fn code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// The server's own words where it gave any.
pub(super) fn plain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::Error::msg(status.message),
        other => other.into(),
    }
}

pub(super) fn watch_cause(error: watcher::Error) -> kube::Error {
    match error {
        watcher::Error::InitialListFailed(cause)
        | watcher::Error::WatchStartFailed(cause)
        | watcher::Error::WatchFailed(cause) => cause,
        watcher::Error::WatchError(status) => kube::Error::Api(status),
        other => kube::Error::Service(other.into()),
    }
}
