//! Random changes under random faults, judged from the audit log and a model.
//!
//! `MUSTER_CHAOS_SEEDS=0..200` runs those seeds. `MUSTER_CHAOS_STORE` keeps to `embedded` or `kubernetes`.
//! A seed fixes the choices but not their timing, so a failure prints every step that led to it.

mod changes;
mod faults;
mod judge;
mod model;

use std::ops::Range;
use std::time::{Duration, Instant};

use muster_tests::*;
use rand::prelude::*;

use model::{Model, NAMESPACES, POLICIES};

const CLUSTERS: [&str; 2] = ["east", "west"];
const STORMS_PER_SEED: usize = 2;
const STEPS_PER_STORM: usize = 24;

#[derive(Debug, Default)]
struct Tally {
    seeds: usize,
    changes: usize,
    faults: usize,
    writes: usize,
    deletes: usize,
}

struct World {
    clusters: Vec<Cluster>,
    audits: Vec<Audit>,
    hub: Hub,
    /// Holds the hub's documents, with the Kubernetes store.
    management: Option<ControlPlane>,
    faults: Vec<Fault>,
    model: Model,
    random: StdRng,
    started: Instant,
    steps: Vec<String>,
    tally: Tally,
}

impl World {
    async fn new(hub: Hub, management: Option<ControlPlane>) -> Self {
        let join = async |name| Cluster::join(&hub, ControlPlane::start(name).await, &[]).await;
        let clusters = futures::future::join_all(CLUSTERS.map(join)).await;
        Self {
            audits: clusters.iter().map(|cluster| cluster.audit()).collect(),
            clusters,
            hub,
            management,
            faults: Vec::new(),
            model: Model::default(),
            random: StdRng::seed_from_u64(0),
            started: Instant::now(),
            steps: Vec::new(),
            tally: Tally::default(),
        }
    }

    fn note(&mut self, step: impl std::fmt::Display) {
        self.steps.push(format!(
            "{:8.3} {step}",
            self.started.elapsed().as_secs_f64()
        ));
    }

    fn pick(&mut self, names: &[&'static str]) -> &'static str {
        names.choose(&mut self.random).expect("some names")
    }

    fn places(&self) -> Vec<(usize, &'static str)> {
        (0..self.clusters.len())
            .flat_map(|cluster| NAMESPACES.map(|name| (cluster, name)))
            .collect()
    }

    /// Starts from an empty fleet and leaves one, so that any seed can run alone.
    async fn run_seed(&mut self, seed: u64) {
        (self.random, self.steps) = (StdRng::seed_from_u64(seed), vec![format!("seed {seed}")]);
        for (cluster, name) in self.places() {
            self.change_namespace(cluster, name).await;
        }
        self.apply_random_roll().await;
        for name in POLICIES {
            self.apply_random_policy(name).await;
        }
        self.converge().await;

        for _ in 0..STORMS_PER_SEED {
            self.storm().await;
            self.converge().await;
        }
        self.judge_fresh_start().await;

        for name in POLICIES {
            self.delete_policy(name).await;
        }
        self.converge().await;
        for (cluster, name) in self.places() {
            self.delete_namespace(cluster, name).await;
        }
        self.tally.seeds += 1;
    }

    async fn storm(&mut self) {
        for _ in 0..STEPS_PER_STORM {
            if self.random.random_bool(0.5) {
                self.random_fault().await;
            } else {
                self.tally.changes += 1;
                self.random_change().await;
            }
            // Not a wait for anything: it varies how far the fleet gets before the next step.
            tokio::time::sleep(Duration::from_millis(
                self.random.random_range(0..10_u64).pow(2),
            ))
            .await;
        }
    }

    async fn converge(&mut self) {
        self.heal().await;
        self.judge().await;
        self.note("converged");
    }

    async fn run(mut self, store: &str) {
        for seed in seeds() {
            self.run_seed(seed).await;
            notice(&format!(
                "chaos, {store} store: seed {seed} passed; {:?}",
                self.tally
            ));
        }
        assert!(
            self.tally.deletes > 0,
            "nothing was pruned, so nothing was judged"
        );
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("---- steps ----\n{}", self.steps.join("\n"));
        }
    }
}

fn seeds() -> Range<u64> {
    let text = setting::<String>("MUSTER_CHAOS_SEEDS").unwrap_or("0..1".into());
    let range = text
        .split_once("..")
        .and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    range.expect("MUSTER_CHAOS_SEEDS is a range such as 0..200")
}

fn is_chosen(store: &str) -> bool {
    let chosen = setting::<String>("MUSTER_CHAOS_STORE").unwrap_or(store.into());
    assert!(
        matches!(&*chosen, "embedded" | "kubernetes"),
        "MUSTER_CHAOS_STORE is embedded or kubernetes"
    );
    if chosen != store {
        notice(&format!("SKIPPED: chaos on the {store} store"));
    }
    chosen == store
}

#[tokio::test]
async fn chaos_on_the_embedded_store() {
    if is_chosen("embedded") {
        World::new(Hub::start().await, None)
            .await
            .run("embedded")
            .await;
    }
}

#[tokio::test]
async fn chaos_on_the_kubernetes_store() {
    if is_chosen("kubernetes") {
        let management = ControlPlane::start("management").await;
        let hub = Hub::start_on(&management, &CLUSTERS).await;
        World::new(hub, Some(management))
            .await
            .run("kubernetes")
            .await;
    }
}
