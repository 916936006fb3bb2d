//! Asks the clusters what a change would do, and groups their answers.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use itertools::Itertools;
use muster_policy::document::{Document, DocumentId};
use muster_proto::v1::{
    Action, ClusterPlan, ObjectChangeGroup, Place, PlanProgress, PlanResponse, PlanSummary,
    PlannedChange, PolicyChangeGroup, SilentCluster, answer, plan_response::Part, query::Question,
};
use prost::Message;
use tokio::time::Instant;
use tonic::Status;

use super::Outlet;
use crate::{Name, hub::Core, limits::CHUNK_BYTES, model::Proposal, paging::chunks};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// How long a plan waits for the hub to read what its templates name, and how often it looks.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(5);
const LOOKUP_POLL: Duration = Duration::from_millis(50);

pub async fn propose(core: &Core, apply: Vec<Document>, delete: &[DocumentId]) -> Proposal {
    let deadline = Instant::now() + LOOKUP_PATIENCE;
    loop {
        let proposal = core.model.lock().await.propose(apply.clone(), delete);
        if !proposal.awaits_lookups() || Instant::now() >= deadline {
            return proposal;
        }
        tokio::time::sleep(LOOKUP_POLL).await;
    }
}

pub async fn run(
    core: Arc<Core>,
    proposal: Proposal,
    patience: Duration,
    outlet: Outlet<PlanResponse>,
) -> Result<(), Status> {
    let send = |part| outlet.send(PlanResponse { part: Some(part) });
    let total = proposal.queries.len() as u32;
    let mut asked: FuturesUnordered<_> = proposal
        .queries
        .into_iter()
        .map(|(cluster, query)| {
            let session = match core.fleet.read().cluster(&cluster) {
                Ok(known) => known.session().cloned().ok_or(known.why_absent()),
                Err(_) => Err("the cluster is not registered yet"),
            };
            async move {
                let answer = async { session?.ask(Question::Plan(query), patience).await };
                (cluster, answer.await)
            }
        })
        .collect();

    let mut groups = Groups::default();
    let mut summary = PlanSummary {
        documents: proposal.documents,
        clusters: total,
        ..PlanSummary::default()
    };
    send(Part::Progress(PlanProgress { answered: 0, total })).await?;
    let mut told = Instant::now();
    while let Some((cluster, answer)) = asked.next().await {
        match answer {
            Ok(answer::Result::Plan(plan)) => groups.add(&cluster, plan),
            other => {
                let reason = other
                    .err()
                    .unwrap_or_else(|| "its agent answered another question".into());
                summary.silent.push(SilentCluster {
                    cluster: cluster.to_string(),
                    reason,
                });
            }
        }
        if asked.is_empty() || told.elapsed() >= PROGRESS_INTERVAL {
            told = Instant::now();
            send(Part::Progress(PlanProgress {
                answered: total - asked.len() as u32,
                total,
            }))
            .await?;
        }
    }
    summary.silent.sort_by(|a, b| a.cluster.cmp(&b.cluster));

    let (policies, changes) = groups.finish();
    let mut deletes = BTreeMap::<&str, u64>::new();
    for group in &changes {
        match group.action() {
            Action::Create => summary.creates += group.count,
            Action::Update => summary.updates += group.count,
            Action::Recreate => summary.recreates += group.count,
            Action::Delete => *deletes.entry(&group.policy).or_default() += group.count,
            Action::Unspecified => {}
        }
    }
    for (policy, count) in deletes {
        summary.deletes += count;
        let owned: u64 = core
            .fleet
            .read()
            .prune_reports(policy)
            .iter()
            .map(|report| u64::from(report.owned))
            .sum();
        // What a policy deletes beyond what it owns is `mustnothave`, which is no prune.
        let reason = core.options.guard.objection(count.min(owned), owned);
        summary
            .held
            .extend(reason.map(|reason| format!("{policy}: {reason}")));
    }
    for group in policies {
        send(Part::Policy(group)).await?;
    }
    for mut group in changes {
        for (nth, places) in chunks(std::mem::take(&mut group.places), CHUNK_BYTES)
            .into_iter()
            .enumerate()
        {
            send(Part::Change(ObjectChangeGroup {
                places,
                continued: nth > 0,
                ..group.clone()
            }))
            .await?;
        }
    }
    send(Part::Summary(summary)).await
}

/// Equal answers, by their encoding.
#[derive(Default)]
struct Groups {
    policies: HashMap<Vec<u8>, PolicyChangeGroup>,
    changes: HashMap<Vec<u8>, ObjectChangeGroup>,
}

impl Groups {
    fn add(&mut self, cluster: &Name, plan: ClusterPlan) {
        for policy in plan.policies {
            let group = self.policies.entry(policy.encode_to_vec()).or_default();
            group.policy = Some(policy);
            group.clusters.push(cluster.to_string());
        }
        for mut change in plan.changes {
            let namespaces = std::mem::take(&mut change.namespaces);
            let group = self
                .changes
                .entry(change.encode_to_vec())
                .or_insert_with(|| {
                    let PlannedChange {
                        policy,
                        action,
                        object,
                        diff,
                        ..
                    } = change;
                    ObjectChangeGroup {
                        policy,
                        action,
                        object,
                        diff,
                        ..ObjectChangeGroup::default()
                    }
                });
            group.count += namespaces.len().max(1) as u64;
            match group.places.last_mut() {
                Some(place) if *place.cluster == **cluster => place.namespaces.extend(namespaces),
                _ => group.places.push(Place {
                    cluster: cluster.to_string(),
                    namespaces,
                }),
            }
        }
    }

    /// In an order that does not depend on which cluster answered first.
    fn finish(mut self) -> (Vec<PolicyChangeGroup>, Vec<ObjectChangeGroup>) {
        self.policies
            .values_mut()
            .for_each(|group| group.clusters.sort());
        for group in self.changes.values_mut() {
            group.places.sort_by(|a, b| a.cluster.cmp(&b.cluster));
            group.clusters = group.places.len() as u32;
        }
        let policies = self
            .policies
            .into_iter()
            .sorted_by_cached_key(|(encoding, group)| {
                let id = group.policy.as_ref().map(|policy| policy.policy.clone());
                (id, Reverse(group.clusters.len()), encoding.clone())
            });
        let changes = self
            .changes
            .into_iter()
            .sorted_by_cached_key(|(encoding, group)| {
                (group.policy.clone(), Reverse(group.count), encoding.clone())
            });
        (
            policies.map(|(_, group)| group).collect(),
            changes.map(|(_, group)| group).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(diff: &str, namespaces: &[&str]) -> ClusterPlan {
        let namespaces = namespaces.iter().map(|&name| name.into()).collect();
        let change = PlannedChange {
            diff: diff.into(),
            namespaces,
            ..PlannedChange::default()
        };
        ClusterPlan {
            changes: vec![change],
            ..ClusterPlan::default()
        }
    }

    #[test]
    fn equal_changes_are_one_group_and_the_largest_comes_first() {
        let mut groups = Groups::default();
        groups.add(&"west".into(), plan("+a", &["shop", "blog"]));
        groups.add(&"north".into(), plan("+b", &[]));
        groups.add(&"east".into(), plan("+a", &["shop"]));
        let (_, changes) = groups.finish();
        let shape = changes.iter().map(|group| {
            (
                &*group.diff,
                group.count,
                group.clusters,
                &*group.places[0].cluster,
            )
        });
        assert_eq!(
            shape.collect_vec(),
            [("+a", 3, 2, "east"), ("+b", 1, 1, "north")]
        );
    }
}
