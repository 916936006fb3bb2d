//! Asks the hub for what one object's status says.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Context;
use muster_policy::{
    document::{Body, DocumentId, Kind},
    placement::{Link, Placer},
};
use muster_proto::v1::{self, State};
use serde_json::{Value, json};

use super::{
    fleet, parts, policy,
    policy::Member,
    shapes::{Condition, Detail},
};
use crate::{FleetView, kubernetes::mirror::Object};

/// More than a status has room for.
const FINDINGS_PAGE: u32 = 250;

pub struct Gathered {
    pub status: Value,
    /// A connected cluster has yet to report on the latest version.
    pub unsettled: bool,
    /// A cluster that it describes has not reported, whether connected or not.
    pub incomplete: bool,
    /// How many results, members or clusters it sums up.
    pub size: usize,
}

impl Gathered {
    fn new(status: Value, results: &[v1::ClusterResult]) -> Self {
        let mut behind = results.iter().filter(|result| !result.current).peekable();
        Gathered {
            status,
            size: results.len(),
            incomplete: behind.peek().is_some(),
            unsettled: behind.any(|result| result.connected),
        }
    }
}

pub async fn gather(
    view: &FleetView,
    id: &DocumentId,
    object: &Object,
) -> anyhow::Result<Gathered> {
    let mut gathered = match id.kind {
        _ if object.good.is_none() => Gathered::new(json!({"conditions": []}), &[]),
        Kind::Policy | Kind::ConfigurationPolicy => of_policy(view, id, object).await?,
        Kind::PolicySet => of_set(view, id).await,
        Kind::Placement | Kind::PlacementRule => {
            let status = view
                .with_placer(|placer| fleet::placement(placer, id, object.error.as_deref()))
                .await;
            Gathered {
                size: status.number_of_selected_clusters,
                ..Gathered::new(json!(status), &[])
            }
        }
        Kind::ManagedCluster => {
            let cluster = view.cluster(&id.name).unwrap_or_default();
            Gathered {
                incomplete: !cluster.connected,
                ..Gathered::new(json!(fleet::cluster(cluster)), &[])
            }
        }
        Kind::MemberRoll | Kind::ServiceMeshMemberRoll => {
            let clusters = view.roll(id);
            Gathered {
                size: clusters
                    .iter()
                    .map(|cluster| 1 + cluster.members.len() / 10)
                    .sum(),
                incomplete: !clusters.iter().all(fleet::is_current),
                ..Gathered::new(json!(fleet::roll(&clusters)), &[])
            }
        }
        _ => Gathered::new(
            json!(view.with_placer(|placer| fleet::plain(placer, id)).await),
            &[],
        ),
    };
    let status = &mut gathered.status;
    status["observedGeneration"] = object.generation.into();
    if let Some(conditions) = status["conditions"].as_array_mut() {
        conditions.insert(0, json!(validity(object)));
    }
    // Whoever waits for a policy to be compliant means the version that they applied.
    if let Some(error) = object.error.as_ref().filter(|_| id.kind.is_policy()) {
        status["compliant"] = State::NonCompliant.to_string().into();
        status["conditions"] = json!([
            validity(object),
            Condition::new("Compliant", false, "Invalid", error)
        ]);
    }
    if object.deleted {
        status["compliant"] = "Terminating".into();
    }
    parts::stamp(
        status,
        &object.status,
        &parts::timestamp(jiff::Timestamp::now()),
    );
    Ok(gathered)
}

fn validity(object: &Object) -> Condition {
    match (&object.error, &object.good) {
        (None, _) => Condition::new("Valid", true, "Valid", ""),
        (Some(error), None) => Condition::new("Valid", false, "Invalid", error),
        (Some(error), Some(good)) => {
            let message = format!(
                "{error}; generation {} stays in force",
                good.metadata.generation
            );
            Condition::new("Valid", false, "Invalid", message)
        }
    }
}

async fn of_policy(view: &FleetView, id: &DocumentId, object: &Object) -> anyhow::Result<Gathered> {
    let (links, why_none) = view
        .with_placer(|placer| (placer.links(id).to_vec(), placer.why_none(id)))
        .await;
    let results = view.results(id);
    let mut status = policy::policy(&results, &links, why_none, view.hold(id));
    if let ([only], Kind::ConfigurationPolicy, Some(good)) = (&results[..], id.kind, &object.good)
        && only.current
        && !only.terminating
    {
        status.detail = detail(view, only, good.metadata.generation).await?;
    }
    Ok(Gathered::new(json!(status), &results))
}

async fn detail(
    view: &FleetView,
    result: &v1::ClusterResult,
    generation: i64,
) -> anyhow::Result<Detail> {
    let ask = async |states: &[State]| {
        let query = v1::FindingsQuery {
            policies: vec![result.policy.clone()],
            states: states.iter().map(|state| (*state).into()).collect(),
            page_size: FINDINGS_PAGE,
            ..Default::default()
        };
        let answer = view.findings(&result.cluster, query).await;
        answer.with_context(|| format!("the agent of {} gave no detail", result.cluster))
    };
    let mut answer = ask(&[State::NonCompliant, State::Pending, State::Unknown]).await?;
    if answer.next_page_token.is_empty() {
        answer
            .findings
            .extend(ask(&[State::Compliant, State::Waived]).await?.findings);
    }
    Ok(policy::detail(
        &result.report.clone().unwrap_or_default(),
        answer,
        generation,
    ))
}

/// A member, and the clusters that the set puts it on.
struct Seat {
    id: DocumentId,
    absence: Option<Member>,
    links: Vec<Link>,
    clusters: BTreeSet<Arc<str>>,
}

async fn of_set(view: &FleetView, id: &DocumentId) -> Gathered {
    let (seats, why_none) = view
        .with_placer(|placer| (seats(placer, id), placer.why_none(id)))
        .await;
    let (mut members, mut links, mut all_results) = (Vec::new(), Vec::new(), Vec::new());
    for seat in seats {
        let mut results = view.results(&seat.id);
        results.retain(|result| seat.clusters.contains(result.cluster.as_str()));
        let worst = results.iter().map(v1::ClusterResult::state).max();
        members.push((seat.id, seat.absence.unwrap_or(Member::Placed(worst))));
        links.extend(seat.links);
        all_results.extend(results);
    }
    Gathered::new(json!(policy::set(&members, &links, why_none)), &all_results)
}

fn seats(placer: &Placer, set: &DocumentId) -> Vec<Seat> {
    let Some(Body::PolicySet(spec)) = placer.get(set).map(|document| &document.body) else {
        return Vec::new();
    };
    let set_clusters = placer.clusters(set);
    let seat = |name: &String| {
        let id = DocumentId::new(Kind::Policy, &set.namespace, name);
        let absence = match placer.get(&id).map(|document| &document.body) {
            Some(Body::Policy(spec)) => spec.disabled.then_some(Member::Disabled),
            _ => Some(Member::Missing),
        };
        let links: Vec<Link> = placer
            .links(&id)
            .iter()
            .filter(|link| link.set.as_ref() == Some(&set.name))
            .cloned()
            .collect();
        let reaches = |cluster: &&Arc<str>| {
            links
                .iter()
                .any(|link| !link.excluded.contains(&***cluster))
        };
        let clusters = set_clusters.iter().filter(reaches).cloned().collect();
        Seat {
            id,
            absence,
            links,
            clusters,
        }
    };
    spec.policies.iter().map(seat).collect()
}
