//! Decides which policy goes to which cluster.
//!
//! Edits are noted, and take effect together at [`Placer::settle`], in two steps:
//!
//! 1. Each Placement, PlacementRule and `clusterSelector` gets a *decision*: a set of clusters.
//! 2. Each policy gets a *route*: the union of the decisions that its bindings lead to.
//!
//! Sets of clusters are bitmaps, and what is placed is shared, so nothing is stored for a pair of
//! policy and cluster. Whether a cluster is reachable is no input: an outage withdraws nothing.

mod bitmap;
mod decision;
mod dependency;
mod explain;
mod fleet;
mod links;
mod placed;
mod settle;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use dependency::Dependency;
pub use explain::{Shortfall, ShortfallReason};
pub use links::Link;
pub use placed::Placed;

use self::{bitmap::Bitmap, decision::Decision, fleet::Fleet, settle::Edits};
use crate::{
    document::{Document, DocumentId, Kind, binding::PlacementBinding},
    selector::{Glob, Labels},
};

/// The hub namespaces whose policies may reach any cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trusted {
    All,
    Only(Vec<Glob>),
}

impl Trusted {
    pub fn contains(&self, namespace: &str) -> bool {
        match self {
            Trusted::All => true,
            Trusted::Only(globs) => globs.iter().any(|glob| glob.matches(namespace)),
        }
    }
}

/// What a round of edits changed.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Affected {
    /// For a Policy or bare ConfigurationPolicy: the clusters where [`Placer::placed`] may now differ.
    pub policies: BTreeMap<DocumentId, Vec<Arc<str>>>,
    /// Clusters that were added or removed, or whose document or claims changed.
    pub clusters: BTreeSet<Arc<str>>,
    /// Clusters for which [`Placer::picks`] may now differ.
    pub picks: BTreeSet<Arc<str>>,
}

/// Holds every document, and where each policy goes.
#[derive(Clone, Debug)]
pub struct Placer {
    trusted: Trusted,
    documents: Documents,
    fleet: Fleet,
    /// By Placement, PlacementRule, or policy with a `clusterSelector`.
    decisions: BTreeMap<DocumentId, Decision>,
    /// By the policy that bindings name, whether it exists or not.
    links: BTreeMap<DocumentId, Vec<Link>>,
    routes: BTreeMap<DocumentId, Route>,
    /// Bare policies that go to the cluster of their namespace's name. A fleet can have several for
    /// each cluster, so they are kept where work on another cluster never meets them.
    home_routes: BTreeMap<DocumentId, Route>,
    edits: Edits,
}

type Documents = BTreeMap<DocumentId, Arc<Document>>;

/// Where one Policy or bare ConfigurationPolicy goes, and as what.
#[derive(Clone, Debug, Default)]
struct Route {
    clusters: Bitmap,
    /// Those of `clusters` where a binding overrides the action.
    overridden: Bitmap,
    templates: Vec<Arc<Placed>>,
    /// Empty unless a binding has an override.
    enforced_templates: Vec<Arc<Placed>>,
}

impl Placer {
    pub fn new(trusted: Trusted) -> Placer {
        Placer {
            trusted,
            documents: Documents::new(),
            fleet: Fleet::default(),
            decisions: BTreeMap::new(),
            links: BTreeMap::new(),
            routes: BTreeMap::new(),
            home_routes: BTreeMap::new(),
            edits: Edits::default(),
        }
    }

    /// Adds or replaces a document of any kind, and returns the one that it replaces.
    pub fn apply(&mut self, document: Arc<Document>) -> Option<Arc<Document>> {
        if document.id.kind == Kind::ManagedCluster {
            self.edits.clusters.insert(self.fleet.put(&document));
        }
        self.edits.documents.insert(document.id.clone());
        self.documents.insert(document.id.clone(), document)
    }

    pub fn remove(&mut self, id: &DocumentId) -> Option<Arc<Document>> {
        let removed = self.documents.remove(id)?;
        if id.kind == Kind::ManagedCluster {
            self.edits.clusters.insert(self.fleet.remove(&id.name));
        }
        self.edits.documents.insert(id.clone());
        Some(removed)
    }

    /// Until a cluster's claims have been given, no `claimSelector` matches it.
    pub fn set_claims(&mut self, cluster: &str, claims: Labels) {
        if let Some(index) = self.fleet.set_claims(cluster, claims) {
            self.edits.clusters.insert(index);
        }
    }

    /// The placements that hold this cluster partly because they did before: those with a limit on
    /// their number, and those that a NoSelectIfNew taint would turn away. Store them.
    pub fn picks(&self, cluster: &str) -> Vec<DocumentId> {
        let Some(index) = self.fleet.index(cluster) else {
            return Vec::new();
        };
        let picked = self
            .decisions
            .iter()
            .filter(|(_, decision)| decision.picked.contains(index));
        picked.map(|(id, _)| id.clone()).collect()
    }

    /// Restores stored picks, after the cluster is applied and before the first `settle`.
    pub fn restore_picks(&mut self, cluster: &str, picks: impl IntoIterator<Item = DocumentId>) {
        let Some(index) = self.fleet.index(cluster) else {
            return;
        };
        for placement in picks {
            let decision = self.decisions.entry(placement.clone()).or_default();
            decision.chosen.insert(index);
            decision.picked.insert(index);
            self.edits.documents.insert(placement);
        }
    }

    pub fn trusted(&self) -> &Trusted {
        &self.trusted
    }

    pub fn get(&self, id: &DocumentId) -> Option<&Arc<Document>> {
        self.documents.get(id)
    }

    /// By kind, namespace and name.
    pub fn documents(&self) -> impl Iterator<Item = &Arc<Document>> {
        self.documents.values()
    }

    /// The documents of one kind in one namespace, or in all.
    pub fn list<'a>(
        &'a self,
        kind: Kind,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Arc<Document>> {
        section(&self.documents, kind, namespace).map(|(_, document)| document)
    }

    /// What one Policy or bare ConfigurationPolicy puts on a cluster. Empty if it is not there.
    pub fn placed(&self, cluster: &str, root: &DocumentId) -> &[Arc<Placed>] {
        match (self.route(root), self.fleet.index(cluster)) {
            (Some(route), Some(index)) => route.on(index),
            _ => &[],
        }
    }

    /// Everything on a cluster.
    pub fn placed_on<'a>(&'a self, cluster: &'a str) -> impl Iterator<Item = &'a Arc<Placed>> {
        self.fleet
            .index(cluster)
            .into_iter()
            .flat_map(move |index| {
                let at_home = section(&self.home_routes, Kind::ConfigurationPolicy, Some(cluster));
                self.routes
                    .iter()
                    .chain(at_home)
                    .flat_map(move |(_, route)| route.on(index))
            })
    }

    /// The parts of a Policy or bare ConfigurationPolicy, placed or not, without binding overrides.
    pub fn templates(&self, root: &DocumentId) -> &[Arc<Placed>] {
        self.route(root).map_or(&[], |route| &route.templates)
    }

    /// The bindings that name a policy, by itself or through a set.
    pub fn links(&self, root: &DocumentId) -> &[Link] {
        self.links.get(root).map_or(&[], Vec::as_slice)
    }

    /// The clusters of a policy, PolicySet, PlacementBinding, placement or cluster set, by name.
    pub fn clusters(&self, id: &DocumentId) -> Vec<Arc<str>> {
        self.fleet.names(&self.bitmap(id))
    }

    /// How many [`Placer::clusters`] there are.
    pub fn count(&self, id: &DocumentId) -> usize {
        self.bitmap(id).len()
    }

    fn route(&self, root: &DocumentId) -> Option<&Route> {
        self.routes.get(root).or_else(|| self.home_routes.get(root))
    }

    fn bitmap(&self, id: &DocumentId) -> Bitmap {
        match id.kind {
            kind if kind.is_policy() => self
                .route(id)
                .map(|route| route.clusters.clone())
                .unwrap_or_default(),
            Kind::ManagedClusterSet => {
                let set = decision::cluster_set(&self.documents, &id.name);
                let members = self.fleet.iter().filter(|(_, cluster)| {
                    set.as_ref()
                        .is_some_and(|set| set.members.matches(&cluster.labels))
                });
                members.map(|(index, _)| index).collect()
            }
            _ => {
                let mut clusters = Bitmap::default();
                let placements = self.placements(id);
                for decision in placements.iter().filter_map(|id| self.decisions.get(id)) {
                    clusters.add(&decision.chosen);
                }
                clusters
            }
        }
    }

    /// The placements that a PolicySet or PlacementBinding leads to. A placement leads to itself.
    fn placements(&self, id: &DocumentId) -> BTreeSet<DocumentId> {
        let bindings = links::bindings(&self.documents, &id.namespace);
        let leads_there = |(binding_id, binding): &(&DocumentId, &PlacementBinding)| {
            let names_it = binding
                .subjects
                .iter()
                .any(|subject| subject.kind == id.kind && subject.name == id.name);
            *binding_id == id || (names_it && binding.sub_filter.is_none())
        };
        match id.kind {
            Kind::Placement | Kind::PlacementRule => BTreeSet::from([id.clone()]),
            _ => bindings
                .filter(leads_there)
                .map(|(_, binding)| links::resolve(&binding.placement_ref, &id.namespace))
                .collect(),
        }
    }
}

impl Route {
    fn on(&self, cluster: u32) -> &[Arc<Placed>] {
        if self.overridden.contains(cluster) {
            &self.enforced_templates
        } else if self.clusters.contains(cluster) {
            &self.templates
        } else {
            &[]
        }
    }
}

/// The entries of one kind in one namespace, or in all.
fn section<'a, V>(
    map: &'a BTreeMap<DocumentId, V>,
    kind: Kind,
    namespace: Option<&'a str>,
) -> impl Iterator<Item = (&'a DocumentId, &'a V)> {
    let first = DocumentId::new(kind, namespace.unwrap_or_default(), "");
    map.range(first..).take_while(move |(id, _)| {
        id.kind == kind && namespace.is_none_or(|namespace| id.namespace == namespace)
    })
}
