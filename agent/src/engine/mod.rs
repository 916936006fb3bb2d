//! Enforces policies on one target cluster.
//!
//! All that the engine knows is one [`state::State`] behind a lock that is never held across a
//! request. Watches, hub updates and finished work change it and queue the units that they touch;
//! the dispatcher runs those. `docs/architecture.md` follows one event through.

mod cluster;
mod metrics;
mod orders;
mod pruning;
mod reports;
mod selection;
mod state;
#[cfg(test)]
mod testing;
mod work;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use muster_proto::v1;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub use metrics::EngineMetrics;
pub use pruning::guard::GuardLimits;
pub use reports::{inspect::inspect, stream::Reports};
use state::Shared;

/// Everything that the hub wants of this cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Desired {
    /// By key, each with its content.
    pub items: BTreeMap<String, v1::Item>,
    pub revision: u64,
    /// The last update was a snapshot, so a policy that is gone is one the hub does not know.
    pub snapshot: bool,
    /// The hub's store is older than what it told us before.
    pub went_back: bool,
    /// Read from disk, so it may be older than what was enforced before a crash.
    pub restored: bool,
    pub ownership_key: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    /// The id of the roll outside whose members the agent needs no rights.
    pub scope_roll: Option<String>,
    pub guard: GuardLimits,
    /// Where the deletion guard keeps its holds.
    pub state_dir: Option<PathBuf>,
    pub metrics: EngineMetrics,
}

/// A handle. The engine stops with the last one.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    dispatcher: Arc<AbortOnDropHandle<()>>,
}

impl Engine {
    /// Each request uses the newest `client`.
    pub fn start(client: watch::Receiver<kube::Client>, options: EngineOptions) -> Self {
        let shared = Arc::new(Shared::new(client, options));
        let dispatcher = tracing::Instrument::in_current_span(work::dispatch::run(shared.clone()));
        Self {
            shared,
            dispatcher: AbortOnDropHandle::new(tokio::spawn(dispatcher)).into(),
        }
    }

    pub fn set_desired(&self, desired: &Desired) {
        self.shared.lock().obey(desired);
    }

    /// An engine on standby writes nothing.
    pub fn set_standby(&self, standby: bool) {
        self.shared.lock().set_standby(standby);
    }

    /// Reports for a new stream to the hub. An earlier [`Reports`] falls silent.
    pub fn reports(&self) -> Reports {
        Reports::new(self.shared.clone())
    }

    pub async fn answer(&self, query: v1::Query) -> v1::Answer {
        let result = reports::answers::answer(&self.shared, query.question).await;
        v1::Answer {
            id: query.id,
            result: Some(result.unwrap_or_else(v1::answer::Result::Error)),
        }
    }

    /// Stops at once. Every step is safe to cut short, as a crash would.
    pub fn stop(&self) {
        self.dispatcher.abort();
    }
}

fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
