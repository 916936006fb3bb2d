//! Says in words why a policy is on a cluster or not, and why something selects nothing.

use std::fmt;

use itertools::Itertools;

use super::{
    Link, Placer,
    decision::{Chooser, Rejection, Tests, Unbound, set_bindings},
    fleet::Cluster,
};
use crate::document::{Body, DocumentId, Kind, cluster::BINDABLE_FROM};

/// Why a placement has fewer clusters than it asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub reason: ShortfallReason,
    pub message: String,
}

/// The reasons of OCM's condition PlacementSatisfied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShortfallReason {
    NoManagedClusterSetBindings,
    NoIntersection,
    AllManagedClusterSetsEmpty,
    NoManagedClusterMatched,
    NotAllDecisionsScheduled,
}

impl fmt::Display for ShortfallReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl Placer {
    /// Why a Policy or bare ConfigurationPolicy is on a cluster, or is not.
    pub fn why(&self, cluster: &str, root: &DocumentId) -> String {
        let Some(index) = self.fleet.index(cluster) else {
            return format!("not placed: the hub has no cluster {cluster}");
        };
        if let Some(why) = self.why_unrouted(root) {
            return format!("not placed: {why}");
        }
        let mut reasons = Vec::new();
        if self.stays_home(root) {
            reasons.push(format!(
                "it has no clusterSelector or binding, so it goes to the cluster named after its namespace, {}",
                root.namespace
            ));
        }
        if self.decisions.contains_key(root) {
            reasons.push(format!("its clusterSelector {}", self.verdict(root, index)));
        }
        reasons.extend(
            self.links(root)
                .iter()
                .map(|link| match link.excluded.contains(cluster) {
                    true => format!("{}, but the set excludes this cluster", describe(link)),
                    false => format!(
                        "{}, which {}",
                        describe(link),
                        self.verdict(&link.placement, index)
                    ),
                }),
        );
        let placed = self
            .route(root)
            .is_some_and(|route| route.clusters.contains(index));
        format!(
            "{}: {}",
            if placed { "placed" } else { "not placed" },
            reasons.join("; ")
        )
    }

    /// Why a policy, PolicySet, PlacementBinding or placement has no cluster. `None` if it has one,
    /// or is of another kind.
    pub fn why_none(&self, id: &DocumentId) -> Option<String> {
        let placement = |id: &DocumentId| match self.shortfall(id) {
            Some(shortfall) => format!("selects nothing: {}", shortfall.message),
            None if !self.documents.contains_key(id) => "does not exist".to_owned(),
            None if self.count(id) == 0 => "asks for no clusters".to_owned(),
            None => "selects no cluster that the policy may go to".to_owned(),
        };
        let places = matches!(
            id.kind,
            Kind::PolicySet | Kind::PlacementBinding | Kind::Placement | Kind::PlacementRule
        );
        if !(places || id.kind.is_policy()) || self.count(id) > 0 {
            return None;
        }
        if places {
            let reasons = self
                .placements(id)
                .iter()
                .map(|id| format!("{id} {}", placement(id)))
                .join("; ");
            return Some(if reasons.is_empty() {
                "no PlacementBinding names it".to_owned()
            } else {
                reasons
            });
        }
        if let Some(why) = self.why_unrouted(id) {
            return Some(why);
        }
        let own = self
            .decisions
            .contains_key(id)
            .then(|| format!("its clusterSelector {}", placement(id)));
        let links = self.links(id).iter().filter(|link| !link.restricted);
        let linked =
            links.map(|link| format!("{}, which {}", describe(link), placement(&link.placement)));
        Some(own.into_iter().chain(linked).join("; "))
    }

    /// For a Placement, a PlacementRule or a policy's own `clusterSelector`.
    pub fn shortfall(&self, id: &DocumentId) -> Option<Shortfall> {
        let chooser = Chooser::new(&self.documents, &self.trusted, id)?;
        let (chosen, limit) = (self.decisions.get(id)?.chosen.len(), chooser.tests.limit());
        let shortfall = |reason, message| Some(Shortfall { reason, message });
        if chosen >= limit.unwrap_or(1) {
            return None;
        }
        if chosen > 0 {
            let message = format!(
                "only {chosen} of the {} clusters that it asks for match",
                limit?
            );
            return shortfall(ShortfallReason::NotAllDecisionsScheduled, message);
        }
        if chooser.sets.as_ref().is_some_and(Vec::is_empty) {
            return Some(self.without_sets(id, &chooser));
        }
        let rejections = self.fleet.iter().filter_map(|(index, cluster)| {
            Some((index, cluster, chooser.rejection(cluster, true)?))
        });
        let candidates =
            rejections.filter(|(.., rejection)| !matches!(rejection, Rejection::OutsideSets));
        match candidates.min_by_key(|(index, ..)| self.fleet.name(*index)) {
            Some((index, cluster, rejection)) => {
                let (name, why) = (self.fleet.name(index), rejection.explain(cluster));
                shortfall(
                    ShortfallReason::NoManagedClusterMatched,
                    format!("no cluster matches (for {name}, {why})"),
                )
            }
            None if self.fleet.iter().next().is_none() => shortfall(
                ShortfallReason::AllManagedClusterSetsEmpty,
                "the hub has no clusters".into(),
            ),
            None => shortfall(
                ShortfallReason::AllManagedClusterSetsEmpty,
                "its cluster sets are empty".into(),
            ),
        }
    }

    /// Why a ManagedClusterSetBinding does not count. `None` if it does.
    pub fn why_unbound(&self, binding: &DocumentId) -> Option<String> {
        let mut bindings = set_bindings(&self.documents, &self.trusted, &binding.namespace);
        let (name, set) = bindings.find(|(name, _)| *name == binding.name)?;
        Some(set.err()?.explain(name, &binding.namespace))
    }

    fn without_sets(&self, id: &DocumentId, chooser: &Chooser) -> Shortfall {
        let namespace = &id.namespace;
        let (bound, unbound): (Vec<_>, Vec<_>) =
            set_bindings(&self.documents, &self.trusted, namespace)
                .map(|(name, set)| {
                    set.map(|_| name)
                        .map_err(|why| why.explain(name, namespace))
                })
                .partition_result();
        let (reason, message) = match chooser.tests {
            Tests::Placement(spec) if !bound.is_empty() => (
                ShortfallReason::NoIntersection,
                format!(
                    "none of its clusterSets [{}] is bound to namespace {namespace}",
                    spec.cluster_sets.join(", ")
                ),
            ),
            Tests::Placement(_) => (
                ShortfallReason::NoManagedClusterSetBindings,
                format!(
                    "no ManagedClusterSetBinding binds a cluster set, such as global, to namespace {namespace}"
                ),
            ),
            _ => (
                ShortfallReason::NoManagedClusterSetBindings,
                format!(
                    "namespace {namespace} is not trusted, and no ManagedClusterSetBinding binds a cluster set to it"
                ),
            ),
        };
        Shortfall {
            reason,
            message: [message].into_iter().chain(unbound).join("; "),
        }
    }

    /// What keeps a policy off every cluster before any selector is tried.
    fn why_unrouted(&self, root: &DocumentId) -> Option<String> {
        const NO_ROUTE: &str = "it has no clusterSelector, and no PlacementBinding places it";
        let namespace = &root.namespace;
        match self.documents.get(root).map(|document| &document.body) {
            None => Some(format!("{root} does not exist")),
            Some(Body::Policy(spec)) if spec.disabled => Some("it is disabled".into()),
            _ if self.decisions.contains_key(root)
                || self.links(root).iter().any(|link| !link.restricted) =>
            {
                None
            }
            Some(Body::Policy(_)) => Some(NO_ROUTE.into()),
            _ if self.fleet.index(namespace).is_none() => Some(format!(
                "{NO_ROUTE}; nor is any cluster named {namespace}, like its namespace"
            )),
            _ if !self.trusted.contains(namespace) => Some(format!(
                "{NO_ROUTE}; and its namespace {namespace} is not trusted"
            )),
            _ => None,
        }
    }

    fn verdict(&self, id: &DocumentId, index: u32) -> String {
        let chooser = Chooser::new(&self.documents, &self.trusted, id);
        let (Some(chooser), Some(decision), Some(cluster)) =
            (chooser, self.decisions.get(id), self.fleet.get(index))
        else {
            return "does not exist".into();
        };
        match (chooser.rejection(cluster, true), chooser.tests) {
            (_, Tests::Selector(selector)) if decision.chosen.contains(index) => {
                format!("{{{selector}}} matches the cluster")
            }
            _ if decision.chosen.contains(index) => "selects the cluster".into(),
            (Some(Rejection::OutsideSets), _)
                if chooser.sets.as_ref().is_some_and(Vec::is_empty) =>
            {
                format!(
                    "selects nothing: {}",
                    self.without_sets(id, &chooser).message
                )
            }
            (Some(rejection), _) => format!(
                "does not select the cluster: {}",
                rejection.explain(cluster)
            ),
            (None, _) => format!(
                "already has the {} clusters that it asks for",
                decision.chosen.len()
            ),
        }
    }
}

fn describe(link: &Link) -> String {
    let set = link
        .set
        .as_ref()
        .map(|set| format!(", as part of PolicySet {set},"))
        .unwrap_or_default();
    let verb = match (link.restricted, link.enforces) {
        (false, false) => "binds",
        (false, true) => "enforces and binds",
        (true, true) => "only enforces",
        (true, false) => "places nothing but relates",
    };
    let preposition = if link.restricted && link.enforces {
        "on"
    } else {
        "to"
    };
    let (binding, DocumentId { kind, name, .. }) = (&link.binding, &link.placement);
    format!("PlacementBinding {binding} {verb} it{set} {preposition} {kind} {name}")
}

impl Rejection<'_> {
    fn explain(&self, cluster: &Cluster) -> String {
        match self {
            Rejection::OutsideSets => "it is in none of the bound cluster sets".into(),
            Rejection::Label(requirement) => {
                format!("label {}", requirement.mismatch(&cluster.labels))
            }
            Rejection::Claim(requirement) => format!(
                "claim {}",
                requirement.mismatch(&cluster.claims.clone().unwrap_or_default())
            ),
            Rejection::ClaimsUnknown => "its agent has not reported its claims yet".into(),
            Rejection::NoPredicate => "it matches none of the predicates".into(),
            Rejection::NotListed => "it is not in spec.clusters".into(),
            Rejection::Taint(taint) => format!(
                "its taint {} ({:?}) is not tolerated",
                taint.key, taint.effect
            ),
        }
    }
}

impl Unbound {
    fn explain(&self, set: &str, namespace: &str) -> String {
        match self {
            Unbound::NoSuchSet => format!("ManagedClusterSet {set} does not exist"),
            Unbound::NotBindable => format!(
                "ManagedClusterSet {set} does not name {namespace} in its annotation {BINDABLE_FROM}"
            ),
        }
    }
}
