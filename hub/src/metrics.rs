//! What the hub exports to Prometheus. No label holds a name, so the series are few at any size.

use std::{
    fmt,
    sync::{Arc, Weak},
};

use muster_proto::v1::State;
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{
        MetricType,
        counter::Counter,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};

use crate::index::{Criteria, Fleet};

#[derive(Clone, Default)]
pub struct HubMetrics {
    pub(crate) leader: Gauge,
    pub(crate) watch_clients: Gauge,
    pub(crate) reports: Counter,
    pub(crate) updates: Counter,
    pub(crate) failed_logins: Counter,
    pub(crate) store_errors: Counter,
    fleet: FleetGauges,
}

impl HubMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let registry = registry.sub_registry_with_prefix("muster_hub");
        registry.register(
            "leader",
            "1 while this process serves the fleet",
            metrics.leader.clone(),
        );
        registry.register(
            "watch_clients",
            "Open watches",
            metrics.watch_clients.clone(),
        );
        registry.register(
            "reports",
            "Reports received from agents",
            metrics.reports.clone(),
        );
        registry.register(
            "updates",
            "Snapshots and deltas sent to agents",
            metrics.updates.clone(),
        );
        registry.register(
            "failed_logins",
            "Calls with a token that is not valid",
            metrics.failed_logins.clone(),
        );
        registry.register(
            "store_errors",
            "Writes to the store that failed",
            metrics.store_errors.clone(),
        );
        registry.register_collector(Box::new(metrics.fleet.clone()));
        metrics
    }

    pub(crate) fn observe(&self, fleet: &Arc<Fleet>) {
        *self.fleet.0.lock() = Arc::downgrade(fleet);
    }
}

/// Counted when scraped.
#[derive(Clone, Debug, Default)]
struct FleetGauges(Arc<Mutex<Weak<Fleet>>>);

impl Collector for FleetGauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(fleet) = self.0.lock().upgrade() else {
            return Ok(());
        };
        let (index, everything) = (fleet.read(), Criteria::default());
        let scope = index.scope_over(&everything, index.clusters().collect());
        let totals = scope.totals();

        let mut family = |name, help, label, series: &[(&str, u32)]| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            series.iter().try_for_each(|&(value, count)| {
                ConstGauge::new(i64::from(count)).encode(family.encode_family(&[(label, value)])?)
            })
        };
        let clusters = [("true", totals.connected), ("false", totals.disconnected)];
        family("clusters", "Registered clusters", "connected", &clusters)?;
        let results = State::WORST_FIRST
            .map(|state| (state.name(), totals.results.unwrap_or_default().get(state)));
        family("results", "Policies on clusters", "state", &results)?;

        let held: u64 = scope.holds().values().map(|holds| holds.count()).sum();
        let standby: usize = index
            .clusters()
            .map(|cluster| cluster.sessions.len().saturating_sub(1))
            .sum();
        for (name, help, value) in [
            ("held_deletions", "Deletions that wait for approval", held),
            (
                "standby_agents",
                "Agents that claim a cluster which another serves",
                standby as u64,
            ),
            ("revision", "The store's revision", index.revision()),
        ] {
            ConstGauge::new(value as i64).encode(encoder.encode_descriptor(
                name,
                help,
                None,
                MetricType::Gauge,
            )?)?;
        }
        Ok(())
    }
}
