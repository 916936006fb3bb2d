//! Follows PlacementBindings and PolicySets from policies to placements.

use std::collections::{BTreeMap, BTreeSet};

use super::{Documents, section};
use crate::document::{
    Body, DocumentId, Kind,
    binding::{PlacementBinding, PolicySetSpec, Reference},
};

/// One way in which a binding names a policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub binding: String,
    /// It need not exist.
    pub placement: DocumentId,
    /// The PolicySet that it goes through.
    pub set: Option<String>,
    /// The clusters that the set withholds the policy from.
    pub excluded: BTreeSet<String>,
    pub enforces: bool,
    /// It places nothing, and only overrides where another link places.
    pub restricted: bool,
}

/// The links of every policy that the namespace's bindings name.
pub(super) fn follow(documents: &Documents, namespace: &str) -> BTreeMap<DocumentId, Vec<Link>> {
    let mut links: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (id, binding) in bindings(documents, namespace) {
        let direct = Link {
            binding: id.name.clone(),
            placement: resolve(&binding.placement_ref, namespace),
            set: None,
            excluded: BTreeSet::new(),
            enforces: binding.binding_overrides.remediation_action.is_some(),
            restricted: binding.sub_filter.is_some(),
        };
        for subject in binding
            .subjects
            .iter()
            .map(|subject| resolve(subject, namespace))
        {
            if subject.kind.is_policy() {
                links.entry(subject).or_default().push(direct.clone());
                continue;
            }
            let Some(set) = policy_set(documents, &subject) else {
                continue;
            };
            for member in &set.policies {
                let exclusions = set
                    .exclusions
                    .iter()
                    .filter(|exclusion| exclusion.policy_name == *member);
                links
                    .entry(DocumentId::new(Kind::Policy, namespace, member))
                    .or_default()
                    .push(Link {
                        set: Some(subject.name.clone()),
                        excluded: exclusions
                            .flat_map(|exclusion| exclusion.cluster_names.clone())
                            .collect(),
                        ..direct.clone()
                    });
            }
        }
    }
    links
}

pub(super) fn resolve(reference: &Reference, namespace: &str) -> DocumentId {
    DocumentId::new(reference.kind, namespace, &reference.name)
}

pub(super) fn bindings<'a>(
    documents: &'a Documents,
    namespace: &'a str,
) -> impl Iterator<Item = (&'a DocumentId, &'a PlacementBinding)> {
    section(documents, Kind::PlacementBinding, Some(namespace)).filter_map(|(id, document)| {
        match &document.body {
            Body::PlacementBinding(binding) => Some((id, binding)),
            _ => None,
        }
    })
}

pub(super) fn policy_set<'a>(
    documents: &'a Documents,
    id: &DocumentId,
) -> Option<&'a PolicySetSpec> {
    match &documents.get(id)?.body {
        Body::PolicySet(set) => Some(set),
        _ => None,
    }
}
