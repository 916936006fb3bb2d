//! Works out what a round of edits changes, and touches nothing else.

use std::collections::BTreeSet;

use super::{Affected, Bitmap, Link, Placer, Route, decision::Chooser, links, placed, section};
use crate::document::{Body, DocumentId, Kind};

const POLICY_KINDS: [Kind; 2] = [Kind::ConfigurationPolicy, Kind::Policy];

/// What was touched since the last `settle`.
#[derive(Clone, Debug, Default)]
pub(super) struct Edits {
    pub documents: BTreeSet<DocumentId>,
    pub clusters: Bitmap,
}

impl Edits {
    fn of_kinds<'a>(&'a self, kinds: &'a [Kind]) -> impl Iterator<Item = &'a DocumentId> {
        self.documents.iter().filter(|id| kinds.contains(&id.kind))
    }

    fn namespaces_of<'a>(&'a self, kinds: &'a [Kind]) -> BTreeSet<&'a str> {
        self.of_kinds(kinds)
            .map(|id| id.namespace.as_str())
            .collect()
    }
}

impl Placer {
    /// Makes the edits since the last call take effect. Until then, placements are the old ones.
    pub fn settle(&mut self) -> Affected {
        let edits = std::mem::take(&mut self.edits);
        let mut affected = Affected {
            clusters: self.fleet.names(&edits.clusters).into_iter().collect(),
            ..Affected::default()
        };

        let mut rebuilt: BTreeSet<DocumentId> = edits.of_kinds(&POLICY_KINDS).cloned().collect();
        rebuilt.extend(self.stale_dependants(&edits));
        let mut rerouted = self.relink(&edits);
        let decided = self.decide(&edits, &mut affected);
        rerouted.extend(self.users_of(&decided));
        for cluster in &affected.clusters {
            let at_home = section(&self.home_routes, Kind::ConfigurationPolicy, Some(cluster));
            rerouted.extend(at_home.map(|(id, _)| id.clone()));
        }

        for root in rebuilt.union(&rerouted) {
            let changed = self.reroute(root, rebuilt.contains(root));
            if !changed.is_empty() {
                affected
                    .policies
                    .insert(root.clone(), self.fleet.names(&changed));
            }
        }
        affected
    }

    fn stale_dependants(&self, edits: &Edits) -> Vec<DocumentId> {
        if edits
            .of_kinds(&[Kind::ConfigurationPolicy, Kind::Policy, Kind::PolicySet])
            .next()
            .is_none()
        {
            return Vec::new();
        }
        section(&self.routes, Kind::Policy, None)
            .filter(|(_, route)| placed::dependencies_changed(&self.documents, &route.templates))
            .map(|(id, _)| id.clone())
            .collect()
    }

    /// Returns the policies whose links changed.
    fn relink(&mut self, edits: &Edits) -> BTreeSet<DocumentId> {
        let mut changed = BTreeSet::new();
        for namespace in edits.namespaces_of(&[Kind::PlacementBinding, Kind::PolicySet]) {
            let new = links::follow(&self.documents, namespace);
            let lost = self
                .links_in(namespace)
                .map(|(id, _)| id)
                .filter(|id| !new.contains_key(id));
            for id in lost.cloned().collect::<Vec<_>>() {
                self.links.remove(&id);
                changed.insert(id);
            }
            for (id, links) in new {
                if self.links.get(&id) != Some(&links) {
                    self.links.insert(id.clone(), links);
                    changed.insert(id);
                }
            }
        }
        changed
    }

    fn links_in<'a>(
        &'a self,
        namespace: &'a str,
    ) -> impl Iterator<Item = (&'a DocumentId, &'a Vec<Link>)> {
        POLICY_KINDS
            .into_iter()
            .flat_map(move |kind| section(&self.links, kind, Some(namespace)))
    }

    /// Returns the decisions that changed.
    fn decide(&mut self, edits: &Edits, affected: &mut Affected) -> BTreeSet<DocumentId> {
        let choosing = [
            Kind::ConfigurationPolicy,
            Kind::Policy,
            Kind::Placement,
            Kind::PlacementRule,
        ];
        let mut whole: BTreeSet<DocumentId> = edits.of_kinds(&choosing).cloned().collect();
        let sets_changed = edits.of_kinds(&[Kind::ManagedClusterSet]).next().is_some();
        let rebound = edits.namespaces_of(&[Kind::ManagedClusterSetBinding]);
        if sets_changed || !rebound.is_empty() {
            let touched =
                |id: &&DocumentId| sets_changed || rebound.contains(id.namespace.as_str());
            whole.extend(self.decisions.keys().filter(touched).cloned());
        }
        let mut stale = whole.clone();
        if !edits.clusters.is_empty() {
            stale.extend(self.decisions.keys().cloned());
        }

        stale.retain(|id| {
            let old = self.decisions.remove(id).unwrap_or_default();
            let mut new = old.clone();
            let chooser = Chooser::new(&self.documents, &self.trusted, id);
            match &chooser {
                Some(chooser) if whole.contains(id) => {
                    chooser.decide(&mut new, &self.fleet, self.fleet.numbers())
                }
                Some(chooser) => chooser.decide(&mut new, &self.fleet, edits.clusters.iter()),
                None => new = Default::default(),
            }
            affected
                .picks
                .extend(self.fleet.names(&old.picked.changes(&new.picked)));
            let changed = old.chosen != new.chosen;
            if chooser.is_some() {
                self.decisions.insert(id.clone(), new);
            }
            changed
        });
        stale
    }

    fn users_of(&self, decided: &BTreeSet<DocumentId>) -> Vec<DocumentId> {
        let (own, shared): (Vec<_>, Vec<_>) = decided.iter().partition(|id| id.kind.is_policy());
        let namespaces: BTreeSet<&str> = shared.iter().map(|id| id.namespace.as_str()).collect();
        let linked = namespaces
            .into_iter()
            .flat_map(|namespace| self.links_in(namespace));
        let linked =
            linked.filter(|(_, links)| links.iter().any(|link| decided.contains(&link.placement)));
        linked.map(|(id, _)| id).chain(own).cloned().collect()
    }

    /// Whether it is a bare policy that says nothing about where it goes.
    pub(super) fn stays_home(&self, root: &DocumentId) -> bool {
        root.kind == Kind::ConfigurationPolicy
            && !self.decisions.contains_key(root)
            && self.links(root).iter().all(|link| link.restricted)
    }

    /// Returns the clusters where it changed.
    fn reroute(&mut self, root: &DocumentId, rebuild: bool) -> Bitmap {
        let old = self
            .routes
            .remove(root)
            .or_else(|| self.home_routes.remove(root))
            .unwrap_or_default();
        let Some(document) = self.documents.get(root) else {
            return old.clusters;
        };
        let disabled = matches!(&document.body, Body::Policy(spec) if spec.disabled);
        let (clusters, overridden) = if disabled {
            Default::default()
        } else {
            self.destinations(root)
        };
        let mut changed = old.clusters.changes(&clusters);
        changed.add(&old.overridden.changes(&overridden));

        let mut route = Route {
            clusters,
            overridden,
            ..old
        };
        if rebuild {
            changed.add(&route.clusters);
            route.templates = placed::split(&self.documents, document, false);
            route.enforced_templates.clear();
        }
        if route.enforced_templates.is_empty() && !route.overridden.is_empty() {
            route.enforced_templates = placed::split(&self.documents, document, true);
        }
        let routes = if self.stays_home(root) {
            &mut self.home_routes
        } else {
            &mut self.routes
        };
        routes.insert(root.clone(), route);
        changed
    }

    /// Its clusters, and those of them where a binding enforces it.
    fn destinations(&self, root: &DocumentId) -> (Bitmap, Bitmap) {
        let mut clusters = self
            .decisions
            .get(root)
            .map(|own| own.chosen.clone())
            .unwrap_or_default();
        if self.stays_home(root) && self.trusted.contains(&root.namespace) {
            clusters = self.fleet.index(&root.namespace).into_iter().collect();
        }
        let mut overridden = Bitmap::default();
        for link in self.links(root) {
            let Some(decision) = self.decisions.get(&link.placement) else {
                continue;
            };
            let excluded = link
                .excluded
                .iter()
                .filter_map(|name| self.fleet.index(name))
                .collect();
            let reached = decision.chosen.without(&excluded);
            if !link.restricted {
                clusters.add(&reached);
            }
            if link.enforces {
                overridden.add(&reached);
            }
        }
        let overridden = overridden.and(&clusters);
        (clusters, overridden)
    }
}
