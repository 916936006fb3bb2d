//! The status of policies and of sets of them.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use muster_policy::{
    document::{DocumentId, Kind},
    placement::Link,
};
use muster_proto::{
    time,
    v1::{self, State},
};

use super::{
    parts::{compliance, cut, fitting, timestamp},
    shapes::{
        ClusterCompliance, Condition, Detail, HistoryEntry, Hold, ObjectReference, PlacementEntry,
        PolicySetStatus, PolicyStatus, RelatedObject, TemplateDetail,
    },
};

/// The status of a policy with these results. `why_none` explains it if there are none.
pub fn policy(
    results: &[v1::ClusterResult],
    links: &[Link],
    why_none: Option<String>,
    hold: Option<v1::HoldSummary>,
) -> PolicyStatus {
    let mut clusters: BTreeMap<&str, State> = BTreeMap::new();
    let mut summary = BTreeMap::new();
    for result in results {
        let worst = clusters.entry(&result.cluster).or_default();
        *worst = result.state().max(*worst);
        *summary.entry(result.state().to_string()).or_default() += 1;
    }
    let compliant = clusters
        .values()
        .filter(|state| **state == State::Compliant)
        .count();
    let condition = match results.iter().min_by_key(|result| Reverse(result.state())) {
        None => Condition::new("Compliant", None, "NotPlaced", why_none.unwrap_or_default()),
        Some(worst) => {
            let mut message = format!("{compliant} of {} clusters are compliant", clusters.len());
            if worst.state() != State::Compliant {
                message += &format!(
                    "; on {}, {}: {}",
                    worst.cluster, worst.policy, worst.message
                );
            }
            let holds = compliance(worst.state()).map(|_| worst.state() <= State::Waived);
            Condition::new("Compliant", holds, worst.state(), message)
        }
    };
    let worst_first = clusters.iter().sorted_by_key(|(_, state)| Reverse(**state));
    let entries = worst_first.map(|(name, state)| ClusterCompliance {
        clustername: (*name).into(),
        clusternamespace: (*name).into(),
        compliant: compliance(*state),
    });
    let mut status = PolicyStatus {
        compliant: clusters.values().copied().max().and_then(compliance),
        compliant_clusters: format!("{compliant}/{}", clusters.len()),
        summary,
        status: fitting(entries, 64),
        placement: fitting(links.iter().map(placement), 4),
        hold: hold.map(|hold| Hold {
            objects: hold.count,
            clusters: hold.clusters,
            reasons: hold.reasons.iter().map(|reason| cut(reason, 400)).collect(),
            digest: hold.digest,
        }),
        ..PolicyStatus::default()
    };
    status
        .status
        .sort_by(|a, b| a.clustername.cmp(&b.clustername));
    status.plain.conditions.push(condition);
    status
}

/// What OCM's controller writes on a cluster. `findings` has violations first.
pub fn detail(report: &v1::PolicyResult, findings: v1::FindingsAnswer, generation: i64) -> Detail {
    // Readers find a template by its position, so each gets a share and none is dropped for another.
    let share = ((16 << 10) / findings.templates.len().max(1)).max(64);
    let templates = findings.templates.iter().map(|template| TemplateDetail {
        compliant: compliance(template.state()),
        validity: BTreeMap::new(),
        conditions: vec![Condition::new(
            if template.state() == State::NonCompliant {
                "violation"
            } else {
                "notification"
            },
            true,
            &template.reason,
            cut(&template.message, share),
        )],
    });
    let mut related_objects = fitting(findings.findings.into_iter().map(related_object), 28);
    related_objects.sort_by_cached_key(|related| {
        let ObjectReference { kind, metadata, .. } = &related.object;
        (
            kind.clone(),
            metadata.get("namespace").cloned(),
            metadata.get("name").cloned(),
        )
    });
    let history = report.history.iter().map(|transition| HistoryEntry {
        last_timestamp: timestamp(time::from_proto(transition.time.unwrap_or_default())),
        message: cut(&transition.message, 1024),
    });
    let history = fitting(history, 12);
    Detail {
        compliancy_details: fitting(templates, 40),
        related_objects,
        last_evaluated: history.first().map(|latest| latest.last_timestamp.clone()),
        last_evaluated_generation: Some(generation),
        history,
    }
}

fn related_object(finding: v1::Finding) -> RelatedObject {
    let compliant = compliance(finding.state());
    let object = finding.object.unwrap_or_default();
    let present = |entries: Vec<(&'static str, String)>| {
        entries
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .collect()
    };
    RelatedObject {
        object: ObjectReference {
            api_version: object.api_version,
            kind: object.kind,
            metadata: present(vec![("name", object.name), ("namespace", object.namespace)]),
        },
        compliant,
        reason: finding.reason,
        properties: present(vec![("diff", cut(&finding.diff, 4096))]),
    }
}

/// A member of a PolicySet, on the set's clusters.
pub enum Member {
    Missing,
    Disabled,
    /// Its worst result. `None` if the set puts it on no cluster.
    Placed(Option<State>),
}

pub fn set(
    members: &[(DocumentId, Member)],
    links: &[Link],
    why_none: Option<String>,
) -> PolicySetStatus {
    let states = members.iter().filter_map(|(_, member)| match member {
        Member::Placed(state) => *state,
        _ => None,
    });
    let states = states.collect_vec();
    let naming = |heading: &str, wanted: fn(&Member) -> bool| {
        let names = members
            .iter()
            .filter(|(_, member)| wanted(member))
            .map(|(id, _)| &id.name)
            .join(", ");
        (!names.is_empty()).then(|| format!("{heading}: {names}"))
    };
    let remarks = [
        why_none,
        naming("Disabled policies", |member| {
            matches!(member, Member::Disabled)
        }),
        naming("Missing policies", |member| {
            matches!(member, Member::Missing)
        }),
        naming("Policies awaiting a result", |member| {
            matches!(member, Member::Placed(Some(State::Unknown)))
        }),
    ];
    let remarks = remarks.into_iter().flatten().join("; ");
    let entries = links.iter().map(|link| PlacementEntry {
        policy_set: None,
        ..placement(link)
    });
    PolicySetStatus {
        compliant: states
            .iter()
            .copied()
            .max()
            .filter(|_| !states.contains(&State::Unknown))
            .and_then(compliance),
        placement: fitting(entries.unique(), 4),
        status_message: if remarks.is_empty() {
            "All policies are reporting status".into()
        } else {
            cut(&remarks, 4096)
        },
        ..PolicySetStatus::default()
    }
}

fn placement(link: &Link) -> PlacementEntry {
    let name_if = |kind| (link.placement.kind == kind).then(|| link.placement.name.clone());
    PlacementEntry {
        placement_binding: link.binding.clone(),
        placement: name_if(Kind::Placement),
        placement_rule: name_if(Kind::PlacementRule),
        policy_set: link.set.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn s1_a_large_fleet_lists_its_worst_clusters_and_counts_all() {
        let result = |index: u32| v1::ClusterResult {
            cluster: format!("cluster-{index:04}"),
            state: if index >= 4990 {
                State::NonCompliant
            } else {
                State::Compliant
            }
            .into(),
            message: "x".repeat(4096),
            ..Default::default()
        };
        let status = policy(&(0..5000).map(result).collect_vec(), &[], None, None);
        assert_eq!(status.compliant_clusters, "4990/5000");
        assert_eq!(status.status.last().unwrap().clustername, "cluster-4999");
        assert!(serde_json::to_vec(&status).unwrap().len() < 100 << 10);
    }

    #[test]
    fn s1_sixty_failing_templates_in_thousands_of_namespaces_fit() {
        let (state, long) = (State::NonCompliant.into(), "x".repeat(4096));
        let result = v1::ClusterResult {
            state,
            message: long.clone(),
            ..Default::default()
        };
        let transition = v1::Transition {
            state,
            message: long.clone(),
            time: None,
        };
        let report = v1::PolicyResult {
            history: vec![transition; 10],
            ..Default::default()
        };
        let findings = v1::FindingsAnswer {
            templates: vec![
                v1::TemplateResult {
                    state,
                    reason: "K8s error".into(),
                    message: long.clone()
                };
                60
            ],
            findings: vec![
                v1::Finding {
                    state,
                    diff: long,
                    ..Default::default()
                };
                5000
            ],
            ..Default::default()
        };
        let status = PolicyStatus {
            detail: detail(&report, findings, 1),
            ..policy(&[result], &[], None, None)
        };
        assert_eq!(status.detail.compliancy_details.len(), 60);
        assert!(serde_json::to_vec(&status).unwrap().len() < 100 << 10);
    }
}
