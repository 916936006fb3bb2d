//! The programs that are compared. Each runs as the same user, straight at the API server.

use std::path::Path;
use std::time::{Duration, Instant};

use muster_tests::measure::Usage;
use muster_tests::*;

use crate::workload::{self, FIRST};

pub const FLOOR: &str = "floor";
pub const MUSTER: &str = "muster";
pub const OCM: &str = "OCM";
pub const OCM_LIFTED: &str = "OCM lifted";

const LIFTED_THROTTLES: [&str; 4] = [
    "--evaluation-backoff=0",
    "--evaluation-concurrency=10",
    "--client-max-qps=5000",
    "--client-burst=5000",
];

pub fn floor(plane: &ControlPlane, job: &str) -> Process {
    let ourselves = std::env::current_exe().expect("our own path");
    Command::new(ourselves)
        .args(["floor", job])
        .env("KUBECONFIG", plane.kubeconfig())
        .spawn(FLOOR)
}

/// A hub and one agent.
pub struct Muster {
    pub agent: Agent,
    pub hub: Hub,
}

impl Muster {
    pub async fn start(plane: &ControlPlane) -> Self {
        let hub = Hub::start().await;
        Self {
            agent: hub.agent(plane.name(), plane.kubeconfig(), &[]).await,
            hub,
        }
    }

    /// Starts it with these documents, and waits until they are enforced.
    pub async fn converged(plane: &ControlPlane, documents: impl Objects) -> Self {
        let muster = Self::start(plane).await;
        muster.hub.apply(documents).await;
        muster.wait().await;
        muster
    }

    /// Returns the moment that everything applied is compliant.
    pub async fn wait(&self) {
        let timeout = Some(prost_types::Duration {
            seconds: 300,
            nanos: 0,
        });
        let answer = self
            .hub
            .api()
            .wait(v1::WaitRequest {
                filter: None,
                timeout,
            })
            .await;
        let answer = answer.expect("the hub answers").into_inner();
        assert!(answer.satisfied, "{}", answer.message);
    }
}

/// OCM's config-policy-controller.
pub struct Ocm {
    pub process: Process,
    _ports: [Port; 2],
}

impl Ocm {
    /// Returns once it has given a first verdict, so that its start-up is not timed.
    pub async fn start(plane: &ControlPlane, binary: &Path, crd: &Path, lifted: bool) -> Self {
        plane
            .create(std::fs::read_to_string(crd).expect("OCM's CRD"))
            .await;
        let ports = [Port::reserve(), Port::reserve()];
        let process = Command::new(binary)
            .args([
                "controller",
                "--leader-elect=false",
                "--enable-ocm-policy-namespace=false",
            ])
            .flag("metrics-bind-address", ports[0].address().to_string())
            .flag("health-probe-bind-address", ports[1].address().to_string())
            .args(LIFTED_THROTTLES.iter().filter(|_| lifted))
            .env("KUBECONFIG", plane.kubeconfig())
            .env("WATCH_NAMESPACE", "default")
            .env("OSDK_FORCE_RUN_MODE", "local");
        plane.list("ConfigurationPolicy", "").await;
        let process = process.spawn(OCM);
        let warm_up = policy(
            "warm-up",
            json!({"remediationAction": "inform"}),
            namespace("default", &[]),
        );
        plane.create(without_placement(warm_up)).await;
        let has_verdict = |policy: &Value| policy["status"]["compliant"] == "Compliant";
        plane
            .wait_until("ConfigurationPolicy", "default", "warm-up", has_verdict)
            .await;
        plane
            .delete("ConfigurationPolicy", "default", "warm-up")
            .await;
        Self {
            process,
            _ports: ports,
        }
    }

    pub async fn apply_workload(&self, plane: &ControlPlane) {
        plane
            .create_all(workload::policies(FIRST).into_iter().map(without_placement))
            .await;
    }
}

fn without_placement(mut policy: Value) -> Value {
    policy["spec"]
        .as_object_mut()
        .expect("a spec")
        .remove("clusterSelector");
    policy
}

pub fn usage(process: &Process) -> Usage {
    Usage::of(process.pid())
}

/// Waits, a minute at most, until the process and the API server have finished what they were doing.
pub async fn wait_until_quiet(plane: &ControlPlane, process: &Process) {
    const WINDOW: Duration = Duration::from_millis(500);
    let cpu = || usage(process).cpu + usage(plane.api_server()).cpu;
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(60) {
        let before = cpu();
        tokio::time::sleep(WINDOW).await;
        if cpu() - before < WINDOW / 10 {
            return;
        }
    }
}
