//! How many targets are in which condition. No metric has a label per target.

use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};

#[derive(Clone, Default)]
pub struct Metrics {
    pub targets: Gauge,
    pub connected: Gauge,
    pub standby: Gauge,
    pub disconnects: Counter,
    pub state_write_failures: Counter,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register(
            "muster_agent_targets",
            "Targets that this agent should serve",
            metrics.targets.clone(),
        );
        registry.register(
            "muster_agent_targets_connected",
            "Targets with a stream to the hub",
            metrics.connected.clone(),
        );
        registry.register(
            "muster_agent_targets_standby",
            "Targets that another agent serves",
            metrics.standby.clone(),
        );
        registry.register(
            "muster_agent_hub_disconnects",
            "Streams to the hub that ended",
            metrics.disconnects.clone(),
        );
        registry.register(
            "muster_agent_state_write_failures",
            "Failed attempts to save policies or an identity",
            metrics.state_write_failures.clone(),
        );
        metrics
    }
}

/// Adds one to a gauge for as long as it lives.
pub struct Counted(Gauge);

impl Counted {
    pub fn on(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
