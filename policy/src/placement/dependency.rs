//! Turns a dependency, as its author named it, into policy ids that an agent can judge.

use super::{Documents, links::policy_set, placed::template_id, section};
use crate::document::{
    Body, Document, DocumentId, Kind,
    policy::{Compliance, DependencySpec},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    /// Such as "Policy default/base".
    pub description: String,
    /// Their worst state counts. None means that the target does not exist, so it is unmet.
    pub policies: Vec<String>,
    pub compliance: Compliance,
}

/// A PolicySet gives one dependency for each member.
pub(super) fn resolve(
    documents: &Documents,
    dependant: &Document,
    spec: &DependencySpec,
) -> Vec<Dependency> {
    let own_namespace = dependant.id.namespace.as_str();
    let namespace = spec
        .namespace
        .as_deref()
        .filter(|namespace| !namespace.is_empty());
    let dependency = |description, policies| Dependency {
        description,
        policies,
        compliance: spec.compliance,
    };
    let Some(kind) = [Kind::Policy, Kind::PolicySet]
        .into_iter()
        .find(|kind| kind.as_str() == spec.kind)
    else {
        // OCM's namespace here is the cluster's, which says nothing about the hub's.
        let namespaces = namespace.into_iter().chain([own_namespace]);
        let mut found =
            namespaces.map(|namespace| templates_named(documents, dependant, namespace, spec));
        let policies = found.find(|ids| !ids.is_empty()).unwrap_or_default();
        return vec![dependency(format!("{} {}", spec.kind, spec.name), policies)];
    };
    let (namespace, name) = match namespace {
        Some(namespace) => (namespace, spec.name.as_str()),
        None => spec
            .name
            .split_once('.')
            .unwrap_or((own_namespace, &spec.name)),
    };
    let target = DocumentId::new(kind, namespace, name);
    let on_policy = |id: &DocumentId, description| {
        let policies = documents.get(id).map(|policy| template_ids(policy, None));
        dependency(description, policies.unwrap_or_default())
    };
    let Some(set) = policy_set(documents, &target) else {
        return vec![on_policy(&target, target.to_string())];
    };
    let members = set
        .policies
        .iter()
        .map(|member| DocumentId::new(Kind::Policy, namespace, member));
    members
        .map(|member| on_policy(&member, format!("{member} of {target}")))
        .collect()
}

/// The dependant's own template of that kind and name, else a bare policy, else other Policies' templates.
fn templates_named(
    documents: &Documents,
    dependant: &Document,
    namespace: &str,
    spec: &DependencySpec,
) -> Vec<String> {
    let own = template_ids(dependant, Some(spec));
    if !own.is_empty() {
        return own;
    }
    let bare = DocumentId::new(Kind::ConfigurationPolicy, namespace, &spec.name);
    if spec.kind == bare.kind.as_str() && documents.contains_key(&bare) {
        return vec![bare.path()];
    }
    let policies = section(documents, Kind::Policy, Some(namespace));
    policies
        .flat_map(|(_, policy)| template_ids(policy, Some(spec)))
        .collect()
}

fn template_ids(policy: &Document, only: Option<&DependencySpec>) -> Vec<String> {
    let Body::Policy(spec) = &policy.body else {
        return Vec::new();
    };
    let templates = spec.templates.iter();
    templates
        .filter(|template| {
            only.is_none_or(|only| template.kind() == only.kind && template.name() == only.name)
        })
        .map(|template| template_id(&policy.id, spec, template))
        .collect()
}
