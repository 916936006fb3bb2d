//! What the engines of one process count. No label grows with the cluster.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

/// Shared by every target of the process.
#[derive(Clone, Debug)]
pub struct EngineMetrics {
    pub(super) requests: Family<[(&'static str, &'static str); 2], Counter>,
    pub(super) evaluations: Counter,
    pub(super) renders: Counter,
    pub(super) evaluation_seconds: Histogram,
    pub(super) watches: Gauge,
    pub(super) watch_failures: Counter,
    pub(super) fights: Counter,
    pub(super) pruned: Counter,
}

impl Default for EngineMetrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            evaluations: Counter::default(),
            renders: Counter::default(),
            evaluation_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 9)),
            watches: Gauge::default(),
            watch_failures: Counter::default(),
            fights: Counter::default(),
            pruned: Counter::default(),
        }
    }
}

impl EngineMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register(
            "muster_agent_requests",
            "Requests to target clusters, by verb and outcome",
            metrics.requests.clone(),
        );
        registry.register(
            "muster_agent_evaluation_seconds",
            "Time to evaluate one unit of work, with its writes",
            metrics.evaluation_seconds.clone(),
        );
        registry.register(
            "muster_agent_watches",
            "Watches on target clusters",
            metrics.watches.clone(),
        );
        for (name, help, counter) in [
            ("evaluations", "Units evaluated", &metrics.evaluations),
            ("renders", "Templated units rendered", &metrics.renders),
            ("watch_failures", "Failed watches", &metrics.watch_failures),
            ("fights", "Repairs put off by a fight", &metrics.fights),
            ("pruned", "Objects pruned", &metrics.pruned),
        ] {
            registry.register(format!("muster_agent_{name}"), help, counter.clone());
        }
        metrics
    }
}
