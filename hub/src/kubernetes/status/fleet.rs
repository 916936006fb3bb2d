//! The status of placements, clusters, cluster sets and rolls.

use std::collections::BTreeMap;

use itertools::Itertools;
use muster_policy::{
    document::{DocumentId, Kind},
    placement::Placer,
};
use muster_proto::v1::{self, MemberState};

use super::{
    parts::{cut, fitting},
    shapes::{
        Claim, ClusterStatus, Condition, Decision, MemberStatus, PlacementStatus, PlainStatus,
        RollOnCluster, RollStatus,
    },
};

pub fn placement(placer: &Placer, id: &DocumentId, error: Option<&str>) -> PlacementStatus {
    let clusters = placer.clusters(id);
    let misconfigured = match error {
        Some(error) => Condition::new("PlacementMisconfigured", true, "Misconfigured", error),
        None => Condition::new("PlacementMisconfigured", false, "Succeedconfigured", ""),
    };
    let satisfied = match placer.shortfall(id) {
        Some(shortfall) => Condition::new(
            "PlacementSatisfied",
            false,
            shortfall.reason,
            shortfall.message,
        ),
        None => Condition::new("PlacementSatisfied", true, "AllDecisionsScheduled", ""),
    };
    let decisions = clusters.iter().map(|name| Decision {
        cluster_name: name.to_string(),
        cluster_namespace: name.to_string(),
    });
    PlacementStatus {
        plain: with(vec![misconfigured, satisfied]),
        number_of_selected_clusters: clusters.len(),
        decisions: fitting(decisions, 64),
    }
}

/// For the kinds that have only conditions.
pub fn plain(placer: &Placer, id: &DocumentId) -> PlainStatus {
    with(match id.kind {
        Kind::ManagedClusterSet => vec![match placer.count(id) {
            0 => Condition::new("ClusterSetEmpty", true, "NoClusterMatched", ""),
            count => Condition::new(
                "ClusterSetEmpty",
                false,
                "ClustersSelected",
                format!("clusters in the set: {count}"),
            ),
        }],
        Kind::ManagedClusterSetBinding => vec![match placer.why_unbound(id) {
            Some(why) => Condition::new("Bound", false, "ClusterSetNotBindable", why),
            None => Condition::new("Bound", true, "ClusterSetBound", ""),
        }],
        _ => Vec::new(),
    })
}

pub fn cluster(cluster: v1::Cluster) -> ClusterStatus {
    const AVAILABLE: &str = "ManagedClusterConditionAvailable";
    let joined = match cluster.enrolled {
        true => Condition::new("ManagedClusterJoined", true, "ManagedClusterJoined", ""),
        false => Condition::new(
            "ManagedClusterJoined",
            false,
            "NotEnrolled",
            "no agent has used a join token",
        ),
    };
    let available = match cluster.connected {
        true => Condition::new(AVAILABLE, true, "ManagedClusterAvailable", ""),
        false => Condition::new(
            AVAILABLE,
            None,
            "AgentNotConnected",
            "its agent is not connected",
        ),
    };
    let version = Some(cluster.kubernetes_version).filter(|version| !version.is_empty());
    let claims = cluster
        .claims
        .into_iter()
        .sorted()
        .map(|(name, value)| Claim { name, value });
    ClusterStatus {
        plain: with(vec![joined, available]),
        version: version
            .map(|version| ("kubernetes", cut(&version, 256)))
            .into_iter()
            .collect(),
        cluster_claims: fitting(claims, 32),
    }
}

/// A namespace counts with its least finished state on any cluster.
pub fn roll(clusters: &[v1::RollStatus]) -> RollStatus {
    let progress = |member: &v1::Member| match member.state() {
        MemberState::Pending => 0,
        MemberState::Terminating => 1,
        _ => 2,
    };
    let mut members: BTreeMap<&str, (&v1::Member, &str)> = BTreeMap::new();
    for cluster in clusters {
        for member in &cluster.members {
            let least = members
                .entry(&member.namespace)
                .or_insert((member, &cluster.cluster));
            if progress(member) < progress(least.0) {
                *least = (member, &cluster.cluster);
            }
        }
    }
    let in_state = |state| {
        members
            .iter()
            .filter(move |(_, (member, _))| member.state() == state)
            .map(|(name, _)| (*name).to_owned())
    };
    let (configured, pending) = (
        in_state(MemberState::Configured).count(),
        in_state(MemberState::Pending).count(),
    );
    let ready = match clusters.iter().find(|cluster| !is_current(cluster)) {
        _ if clusters.is_empty() => {
            Condition::new("Ready", None, "NotPlaced", "no cluster has this roll")
        }
        Some(behind) => {
            let why = if behind.unknown.is_empty() {
                "it has not reported on this generation"
            } else {
                &behind.unknown
            };
            Condition::new(
                "Ready",
                None,
                "Unknown",
                format!("on {}: {why}", behind.cluster),
            )
        }
        None if pending > 0 => Condition::new(
            "Ready",
            false,
            "ReconcileError",
            format!("pending members: {pending}"),
        ),
        None => Condition::new("Ready", true, "Configured", ""),
    };
    let member_statuses = members
        .values()
        .sorted_by_key(|(member, _)| progress(member))
        .map(|(member, cluster)| MemberStatus {
            namespace: member.namespace.clone(),
            conditions: vec![match member.state() {
                MemberState::Pending => {
                    Condition::new("Reconciled", false, &member.reason, format!("on {cluster}"))
                }
                MemberState::Terminating => {
                    Condition::new("Reconciled", false, "Terminating", format!("on {cluster}"))
                }
                _ => Condition::new("Reconciled", true, "Configured", ""),
            }],
        });
    let counts = clusters
        .iter()
        .sorted_by_key(|cluster| is_current(cluster) && cluster.pending == 0)
        .map(|cluster| RollOnCluster {
            name: cluster.cluster.clone(),
            observed_generation: cluster.observed_generation,
            configured: cluster.configured,
            pending: cluster.pending,
            terminating: cluster.terminating,
            unknown: cut(&cluster.unknown, 256),
        });
    RollStatus {
        plain: with(vec![ready]),
        annotations: [(
            "configuredMemberCount",
            format!("{configured}/{}", members.len()),
        )]
        .into(),
        members: fitting(members.keys().map(|name| (*name).to_owned()), 16),
        configured_members: fitting(in_state(MemberState::Configured), 16),
        pending_members: fitting(in_state(MemberState::Pending), 8),
        terminating_members: fitting(in_state(MemberState::Terminating), 4),
        member_statuses: fitting(member_statuses, 20),
        clusters: fitting(counts, 20),
    }
}

pub fn is_current(roll: &v1::RollStatus) -> bool {
    roll.unknown.is_empty() && roll.observed_generation == roll.generation
}

fn with(conditions: Vec<Condition>) -> PlainStatus {
    PlainStatus {
        conditions,
        ..PlainStatus::default()
    }
}
