//! Agents without clusters. They enrol, connect and report over the real protocol with mutual TLS,
//! so a hub cannot tell them from real ones, and thousands fit in one process.

mod agent;
pub mod bench;
mod cluster;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::{StreamExt, stream};
use muster_proto::v1::State;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::agent::{SimulatedAgent, enrol};
use crate::{Hub, patiently};

const ENROLMENTS_IN_FLIGHT: usize = 16;

type Verdicts = Arc<dyn Fn(&str, &str) -> State + Send + Sync>;

/// What the simulated clusters are like at the moment.
#[derive(Clone)]
struct World {
    verdicts: Verdicts,
    namespaces: usize,
    online: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

/// What all agents of a simulation have seen together.
#[derive(Default)]
struct Totals {
    connected: watch::Sender<usize>,
    items_received: AtomicU64,
}

/// A fleet of simulated agents. They stop when it is dropped.
///
/// At first every policy is compliant and selects ten namespaces, `team-000` to `team-009`.
pub struct Simulation {
    names: Vec<String>,
    world: watch::Sender<World>,
    totals: Arc<Totals>,
    _agents: JoinSet<()>,
}

impl Simulation {
    /// Adds the clusters `sim-0000` and so on, and waits until all are connected.
    ///
    /// Every fourth has the label `env=staging` and the rest `env=prod`. `region` goes from `r0` to `r9`.
    pub async fn start(hub: &Hub, clusters: usize) -> Self {
        let add = async |index: usize| {
            let env = if index % 4 == 3 { "staging" } else { "prod" };
            let labels = [("env", env), ("region", &format!("r{}", index % 10))];
            hub.add_cluster(&format!("sim-{index:04}"), &labels).await
        };
        let tokens = stream::iter(0..clusters)
            .map(add)
            .buffered(ENROLMENTS_IN_FLIGHT);
        Self::join(hub.address(), tokens.collect().await).await
    }

    /// Starts an agent for each join token, and waits until all are connected.
    pub async fn join(hub: SocketAddr, tokens: Vec<String>) -> Self {
        muster_proto::tls::install_provider();
        let world = watch::Sender::new(World {
            verdicts: Arc::new(|_, _| State::Compliant),
            namespaces: 10,
            online: Arc::new(|_| true),
        });
        let totals = Arc::<Totals>::default();
        let (mut names, mut agents) = (Vec::new(), JoinSet::new());
        let mut enrolled = stream::iter(tokens)
            .map(|token| tokio::spawn(enrol(hub, token)))
            .buffered(ENROLMENTS_IN_FLIGHT);
        while let Some(enrolment) = enrolled.next().await {
            let (name, endpoint) = enrolment
                .expect("no panic")
                .expect("the hub enrols the agent");
            names.push(name.clone());
            agents.spawn(
                SimulatedAgent::new(name, endpoint, world.subscribe(), totals.clone()).run(),
            );
        }
        let simulation = Self {
            names,
            world,
            totals,
            _agents: agents,
        };
        simulation.wait_connected(simulation.names.len()).await;
        simulation
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Decides the verdict for a cluster's name and a policy's id. Those that change are reported.
    pub fn set_verdicts(&self, verdicts: impl Fn(&str, &str) -> State + Send + Sync + 'static) {
        self.world
            .send_modify(|world| world.verdicts = Arc::new(verdicts));
    }

    /// How many namespaces every policy selects, on every cluster.
    pub fn set_namespaces(&self, count: usize) {
        self.world.send_modify(|world| world.namespaces = count);
    }

    /// Clusters whose name fails `online` hang up, and stay away.
    pub fn set_online(&self, online: impl Fn(&str) -> bool + Send + Sync + 'static) {
        self.world
            .send_modify(|world| world.online = Arc::new(online));
    }

    /// How many agents have a stream and its snapshot.
    pub fn connected(&self) -> usize {
        *self.totals.connected.borrow()
    }

    /// Waits until [`Simulation::connected`] is `count`.
    pub async fn wait_connected(&self, count: usize) {
        self.wait_until(|connected| connected == count).await;
    }

    /// Waits until [`Simulation::connected`] passes `accept`.
    pub async fn wait_until(&self, accept: impl Fn(usize) -> bool) {
        let mut connected = self.totals.connected.subscribe();
        let reached = connected.wait_for(|&connected| accept(connected));
        let reached = patiently("simulated agents to connect or leave", reached).await;
        drop(reached.expect("the simulation runs"));
    }

    /// How many policies, rolls and other items the hub has sent in full, to all agents together.
    pub fn items_received(&self) -> u64 {
        self.totals.items_received.load(Relaxed)
    }
}
