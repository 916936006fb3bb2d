//! Which clusters one Placement, PlacementRule or `clusterSelector` takes.

use std::borrow::Cow;

use super::{
    Bitmap, Documents, Fleet, Trusted,
    fleet::{Cluster, NAME_LABEL},
    section,
};
use crate::{
    document::{
        Body, Document, DocumentId, Kind,
        cluster::{ClusterSet, Taint, TaintEffect},
        placement::{PlacementRuleSpec, PlacementSpec, Predicate},
    },
    selector::{LabelSelector, Requirement},
};

#[derive(Clone, Debug, Default)]
pub(super) struct Decision {
    /// Those that pass every test.
    pub eligible: Bitmap,
    /// Those of `eligible` that fit within the limit.
    pub chosen: Bitmap,
    /// Those of `chosen` that a fresh start might not choose.
    pub picked: Bitmap,
}

/// A document's tests, with the cluster sets that it may draw on.
pub(super) struct Chooser<'a> {
    pub tests: Tests<'a>,
    /// `None` if it may reach every cluster.
    pub sets: Option<Vec<Cow<'a, ClusterSet>>>,
}

#[derive(Clone, Copy)]
pub(super) enum Tests<'a> {
    Selector(&'a LabelSelector),
    Placement(&'a PlacementSpec),
    Rule(&'a PlacementRuleSpec),
}

/// The first test that a cluster fails.
pub(super) enum Rejection<'a> {
    OutsideSets,
    Label(&'a Requirement),
    Claim(&'a Requirement),
    ClaimsUnknown,
    NoPredicate,
    NotListed,
    Taint(&'a Taint),
}

/// Why a ManagedClusterSetBinding does not count.
pub(super) enum Unbound {
    NoSuchSet,
    NotBindable,
}

impl<'a> Tests<'a> {
    pub fn of(document: &'a Document) -> Option<Tests<'a>> {
        match &document.body {
            Body::ConfigurationPolicy { cluster_selector } => {
                cluster_selector.as_ref().map(Tests::Selector)
            }
            Body::Policy(spec) => spec.cluster_selector.as_ref().map(Tests::Selector),
            Body::Placement(spec) => Some(Tests::Placement(spec)),
            Body::PlacementRule(spec) => Some(Tests::Rule(spec)),
            _ => None,
        }
    }

    pub fn limit(self) -> Option<usize> {
        let limit = match self {
            Tests::Selector(_) => None,
            Tests::Placement(spec) => spec.number_of_clusters,
            Tests::Rule(spec) => spec.cluster_replicas,
        };
        limit.map(|limit| limit as usize)
    }
}

impl<'a> Chooser<'a> {
    pub fn new(
        documents: &'a Documents,
        trusted: &Trusted,
        id: &'a DocumentId,
    ) -> Option<Chooser<'a>> {
        let tests = Tests::of(documents.get(id)?)?;
        let wanted = match tests {
            Tests::Placement(spec) => spec.cluster_sets.as_slice(),
            _ if trusted.contains(&id.namespace) => return Some(Chooser { tests, sets: None }),
            _ => &[],
        };
        let sets = set_bindings(documents, trusted, &id.namespace)
            .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
            .filter_map(|(_, set)| set.ok());
        Some(Chooser {
            tests,
            sets: Some(sets.collect()),
        })
    }

    pub fn rejection<'c>(&'c self, cluster: &'c Cluster, is_new: bool) -> Option<Rejection<'c>> {
        let holds_it = |set: &Cow<ClusterSet>| set.members.matches(&cluster.labels);
        if self
            .sets
            .as_ref()
            .is_some_and(|sets| !sets.iter().any(holds_it))
        {
            return Some(Rejection::OutsideSets);
        }
        let by_labels = |selector: &'c LabelSelector| {
            selector.first_unmet(&cluster.labels).map(Rejection::Label)
        };
        match self.tests {
            Tests::Selector(selector) => by_labels(selector),
            Tests::Rule(rule) if rule.clusters.is_empty() => by_labels(&rule.cluster_selector),
            Tests::Rule(rule) => {
                let name = &cluster.labels[NAME_LABEL];
                (!rule.clusters.iter().any(|listed| listed.name == *name))
                    .then_some(Rejection::NotListed)
            }
            Tests::Placement(spec) => by_predicates(&spec.predicates, cluster)
                .or_else(|| by_taints(spec, cluster, is_new)),
        }
    }

    /// Tests these clusters again, and keeps as many earlier choices as it can.
    pub fn decide(
        &self,
        decision: &mut Decision,
        fleet: &Fleet,
        clusters: impl Iterator<Item = u32>,
    ) {
        for index in clusters {
            let passes = |is_new| {
                fleet
                    .get(index)
                    .is_some_and(|cluster| self.rejection(cluster, is_new).is_none())
            };
            let passes_as_new = passes(true);
            let stays = decision.chosen.contains(index) && (passes_as_new || passes(false));
            decision.eligible.set(index, passes_as_new);
            decision.chosen.set(
                index,
                stays || (passes_as_new && self.tests.limit().is_none()),
            );
            decision.picked.set(index, stays && !passes_as_new);
        }
        let Some(limit) = self.tests.limit() else {
            return;
        };
        let by_name = |clusters: &Bitmap| {
            let mut clusters: Vec<u32> = clusters.iter().collect();
            clusters.sort_unstable_by_key(|index| fleet.name(*index));
            clusters
        };
        if decision.chosen.len() != limit {
            let spare = by_name(&decision.eligible.without(&decision.chosen));
            decision.chosen = by_name(&decision.chosen)
                .into_iter()
                .chain(spare)
                .take(limit)
                .collect();
        }
        decision.picked = decision.chosen.clone();
    }
}

fn by_predicates<'a>(predicates: &'a [Predicate], cluster: &Cluster) -> Option<Rejection<'a>> {
    let test = |predicate: &'a Predicate| {
        let selector = &predicate.required_cluster_selector;
        let by_claims = || match &cluster.claims {
            Some(claims) => selector
                .claim_selector
                .first_unmet(claims)
                .map(Rejection::Claim),
            None => (!selector.claim_selector.is_everything()).then_some(Rejection::ClaimsUnknown),
        };
        selector
            .label_selector
            .first_unmet(&cluster.labels)
            .map(Rejection::Label)
            .or_else(by_claims)
    };
    match predicates {
        [] => None,
        [only] => test(only),
        several => several
            .iter()
            .all(|predicate| test(predicate).is_some())
            .then_some(Rejection::NoPredicate),
    }
}

fn by_taints<'a>(
    spec: &PlacementSpec,
    cluster: &'a Cluster,
    is_new: bool,
) -> Option<Rejection<'a>> {
    let repels = |taint: &&Taint| {
        let applies = taint.effect == TaintEffect::NoSelect
            || (is_new && taint.effect == TaintEffect::NoSelectIfNew);
        applies
            && !spec
                .tolerations
                .iter()
                .any(|toleration| toleration.tolerates(taint))
    };
    cluster.taints.iter().find(repels).map(Rejection::Taint)
}

pub(super) fn cluster_set<'a>(documents: &'a Documents, name: &str) -> Option<Cow<'a, ClusterSet>> {
    match documents
        .get(&DocumentId::new(Kind::ManagedClusterSet, "", name))
        .map(|document| &document.body)
    {
        Some(Body::ManagedClusterSet(set)) => Some(Cow::Borrowed(set)),
        _ => ClusterSet::built_in(name).map(Cow::Owned),
    }
}

/// Each binding in the namespace by name, with its set if the binding counts.
pub(super) fn set_bindings<'a>(
    documents: &'a Documents,
    trusted: &Trusted,
    namespace: &'a str,
) -> impl Iterator<Item = (&'a str, Result<Cow<'a, ClusterSet>, Unbound>)> + use<'a> {
    let is_trusted = trusted.contains(namespace);
    section(documents, Kind::ManagedClusterSetBinding, Some(namespace)).map(move |(id, _)| {
        let set = match cluster_set(documents, &id.name) {
            None => Err(Unbound::NoSuchSet),
            Some(set)
                if is_trusted || set.bindable_from.iter().any(|glob| glob.matches(namespace)) =>
            {
                Ok(set)
            }
            Some(_) => Err(Unbound::NotBindable),
        };
        (id.name.as_str(), set)
    })
}
