//! What the documents say that each cluster should have. A plan works on a copy.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use muster_policy::{
    document::{Body, Document, DocumentId, Kind},
    placement::{Placed, Placer},
    selector::Labels,
};
use muster_proto::{keys, v1::item::Content};

use super::items::{Items, Round, Wanted, item};
use crate::{
    Name,
    index::{Audience, Definition, Shared, cluster_id},
    templates::Read,
};

#[derive(Clone)]
pub struct Blueprint {
    pub placer: Placer,
    items: Items,
    edited: BTreeSet<DocumentId>,
    /// By policy document: clusters to work out again, beyond those that the placer names.
    touched: BTreeMap<DocumentId, BTreeSet<Name>>,
}

/// What a round of edits changed.
#[derive(Default)]
pub struct Effects {
    /// With its labels, unless it is gone.
    pub clusters: BTreeMap<Name, Option<Labels>>,
    /// The policies of each edited policy document.
    pub definitions: BTreeMap<DocumentId, Vec<(String, Definition)>>,
    /// Rolls and waivers, by item key.
    pub shared: BTreeMap<String, Option<Shared>>,
    /// By policy document, then cluster: all that the one now puts on the other.
    pub wanted: BTreeMap<DocumentId, Vec<(Name, Vec<Wanted>)>>,
    /// Clusters whose steady placements changed.
    pub picks: BTreeSet<Name>,
}

impl Blueprint {
    pub fn new(placer: Placer, items: Items) -> Self {
        Self {
            placer,
            items,
            edited: BTreeSet::new(),
            touched: BTreeMap::new(),
        }
    }

    pub fn apply(&mut self, document: Arc<Document>) {
        self.edit(&document.id);
        self.placer.apply(document);
    }

    pub fn remove(&mut self, id: &DocumentId) {
        self.edit(id);
        self.placer.remove(id);
        if id.kind == Kind::ManagedCluster {
            self.items.forget_cluster(&id.name);
        }
    }

    /// For a plan: templates must miss these, though an outside store still has them.
    pub fn suppose_removed(&mut self, ids: &[DocumentId]) {
        self.items.deleted = ids.to_vec();
        ids.iter().for_each(|id| self.remove(id));
    }

    fn edit(&mut self, id: &DocumentId) {
        self.edited.insert(id.clone());
        self.looked(&Read {
            kind: id.kind.as_str().into(),
            name: id.name.clone(),
            namespace: id.namespace.clone(),
        });
    }

    pub fn set_claims(&mut self, cluster: &str, claims: Labels) {
        self.items.claims.insert(cluster.to_owned(), claims.clone());
        self.placer.set_claims(cluster, claims);
    }

    pub fn was_read(&self, changed: &Read) -> bool {
        !self.items.reads_of(changed).is_empty()
    }

    /// Notes that something which hub templates may have read has changed.
    pub fn looked(&mut self, changed: &Read) {
        for (policy, cluster) in self.items.take_readers(changed) {
            self.touch(&policy, [cluster]);
        }
    }

    /// Has the next `settle` work a policy out again on these clusters.
    pub fn touch(&mut self, policy: &str, clusters: impl IntoIterator<Item = Name>) {
        if let Some(root) = DocumentId::of_policy(policy) {
            self.touched.entry(root).or_default().extend(clusters);
        }
    }

    /// The policy with this id, if a document has it, without any binding's override.
    pub fn template(&self, policy: &str) -> Option<&Arc<Placed>> {
        self.placer
            .templates(&DocumentId::of_policy(policy)?)
            .iter()
            .find(|placed| *placed.id == *policy)
    }

    pub fn settle(&mut self) -> Effects {
        let affected = self.placer.settle();
        let mut effects = Effects {
            picks: affected.picks,
            ..Effects::default()
        };
        let mut touched = mem::take(&mut self.touched);
        for (root, clusters) in affected.policies {
            touched.entry(root).or_default().extend(clusters);
        }
        for cluster in affected.clusters {
            for placed in self
                .placer
                .placed_on(&cluster)
                .filter(|placed| placed.has_hub_templates)
            {
                touched
                    .entry(placed.root.id.clone())
                    .or_default()
                    .insert(cluster.clone());
            }
            let labels = self
                .placer
                .get(&cluster_id(&cluster))
                .map(|document| document.metadata.labels.clone());
            effects.clusters.insert(cluster, labels);
        }

        for id in mem::take(&mut self.edited) {
            if id.kind.is_policy() {
                self.items.sweep(&id);
                let policies = self.placer.templates(&id).iter().map(|placed| {
                    let definition = Definition {
                        severity: placed.severity(),
                        roll: placed.roll().unwrap_or_default(),
                    };
                    (placed.id.to_string(), definition)
                });
                effects.definitions.insert(id.clone(), policies.collect());
            } else if id.kind.is_roll() {
                // The two kinds share their ids, and ours wins.
                let kinds = [Kind::MemberRoll, Kind::ServiceMeshMemberRoll];
                let roll = kinds
                    .into_iter()
                    .find_map(|kind| self.placer.get(&DocumentId { kind, ..id.clone() }));
                effects
                    .shared
                    .insert(keys::roll(&id.path()), roll.map(|roll| self.share(roll)));
            } else if id.kind == Kind::Waiver {
                effects.shared.insert(
                    keys::waiver(&id.path()),
                    self.placer.get(&id).map(|waiver| self.share(waiver)),
                );
            }
        }

        for (root, clusters) in touched {
            self.items.sweep(&root);
            let mut round = Round::default();
            let wanted = clusters.into_iter().map(|cluster| {
                let placed = self.placer.placed(&cluster, &root).iter();
                let wanted = placed
                    .map(|placed| {
                        self.items
                            .wanted(&self.placer, placed, &cluster, &mut round)
                    })
                    .collect();
                (cluster, wanted)
            });
            let wanted = wanted.collect();
            effects.wanted.insert(root, wanted);
        }
        effects
    }

    fn share(&self, document: &Document) -> Shared {
        let (id, json) = (document.id.path(), document.json.to_string().into());
        let (key, content, audience) = match &document.body {
            Body::Waiver(waiver) => (
                keys::waiver(&id),
                Content::Waiver(json),
                Audience::Waiver(Arc::new(waiver.clone())),
            ),
            _ => (
                keys::roll(&id),
                Content::Roll(json),
                Audience::Roll {
                    id,
                    generation: document.metadata.generation,
                },
            ),
        };
        Shared {
            document: document.id.clone(),
            item: item(self.items.authority(), key, content),
            audience,
        }
    }
}
