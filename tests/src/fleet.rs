//! A hub with clusters, each a real control plane with an agent process.

use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::future::join_all;
use muster_proto::v1::State;
use serde_json::{Value, json};

use crate::{Agent, ApiProxy, ControlPlane, Hub, Proxy, eventually, eventually_where, policy};

/// A control plane and its agent, with a proxy on each of the agent's connections.
///
/// It is also a [`ControlPlane`], and the hub knows it by the same name.
pub struct Cluster {
    pub agent: Agent,
    /// Between the agent and the API server.
    pub api: ApiProxy,
    /// Between the agent and the hub.
    pub link: Proxy,
    pub plane: ControlPlane,
}

impl Deref for Cluster {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl Cluster {
    /// Starts an agent for `plane`, with more flags for `muster agent`, and waits until it connects.
    pub async fn join(hub: &Hub, plane: ControlPlane, flags: &[&str]) -> Self {
        let api = ApiProxy::start(plane.agent_user()).await;
        let link = Proxy::start(hub.address()).await;
        let agent = hub
            .agent_via(link.address(), plane.name(), api.kubeconfig(), flags)
            .await;
        Self {
            agent,
            api,
            link,
            plane,
        }
    }
}

/// A hub and a connected cluster for each name: `let (hub, [east, west]) = fleet(["east", "west"]).await`.
pub async fn fleet<const N: usize>(names: [&str; N]) -> (Hub, [Cluster; N]) {
    fleet_with(names, &[]).await
}

/// With more flags for each `muster agent`.
pub async fn fleet_with<const N: usize>(
    names: [&str; N],
    agent_flags: &[&str],
) -> (Hub, [Cluster; N]) {
    let (hub, planes) = tokio::join!(Hub::start(), join_all(names.map(ControlPlane::start)));
    let clusters = join_all(
        planes
            .into_iter()
            .map(|plane| Cluster::join(&hub, plane, agent_flags)),
    )
    .await;
    (
        hub,
        clusters
            .try_into()
            .unwrap_or_else(|_| unreachable!("one for each name")),
    )
}

/// A hub and the cluster `east`. Its agent starts after the objects exist, so its first list has them all.
pub async fn cluster_with(
    objects: impl IntoIterator<Item = Value>,
    agent_flags: &[&str],
) -> (Hub, Cluster) {
    let (hub, plane) = tokio::join!(Hub::start(), ControlPlane::start("east"));
    plane.create_all(objects).await;
    let cluster = Cluster::join(&hub, plane, agent_flags).await;
    (hub, cluster)
}

impl Hub {
    /// Returns once the cluster's agent has caught up and has stopped writing, without sleeping.
    ///
    /// A canary goes the whole way, behind all earlier work: a namespace label, a new policy that
    /// selects it, and the verdict back at the hub. That repeats until two in a row meet no write.
    /// The canary reads only PodTemplates, and the agent must be able to watch namespaces.
    pub async fn settle(&self, plane: &ControlPlane) {
        let mut audit = plane.audit();
        eventually(
            &format!("the agent of {} to stop writing", plane.name()),
            async || {
                audit.reset();
                self.send_canary(plane).await;
                self.send_canary(plane).await;
                let writes = audit.writes();
                if writes.is_empty() {
                    Ok(())
                } else {
                    Err(writes)
                }
            },
        )
        .await;
    }

    /// Asserts that the agent, once settled, has made exactly these `writes` since `audit` began.
    pub async fn assert_writes(&self, plane: &ControlPlane, audit: &crate::Audit, writes: &[&str]) {
        let mut expected = writes.to_vec();
        expected.sort_unstable();
        // A canary can overtake another watch's event, or a write that is under way.
        let has_all = |seen: &Vec<String>| seen.len() >= expected.len();
        eventually_where(&format!("{expected:?}"), async || audit.writes(), has_all).await;
        self.settle(plane).await;
        assert_eq!(audit.writes(), expected, "writes on {}", plane.name());
    }

    async fn send_canary(&self, plane: &ControlPlane) {
        static ROUND: AtomicU64 = AtomicU64::new(0);
        let round = ROUND.fetch_add(1, Ordering::Relaxed).to_string();
        plane
            .label_namespace("kube-public", "canary", Some(&round))
            .await;
        let name = format!("canary-{round}");
        let spec = json!({
            "remediationAction": "inform",
            "namespaceSelector": {"include": ["kube-public"], "matchLabels": {"canary": round}},
            "object-templates": [{
                "complianceType": "mustnothave",
                "objectDefinition": {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "canary"}},
            }],
        });
        let mut canary = policy(&name, spec, Vec::new());
        // A policy with no selector goes to the cluster that its namespace is named after.
        canary["metadata"]["namespace"] = plane.name().into();
        canary["spec"]
            .as_object_mut()
            .expect("a spec")
            .remove("clusterSelector");
        self.apply(&canary).await;
        self.wait_for(plane.name(), &name, State::Compliant).await;
        self.delete_confirmed(&canary).await;
    }
}
