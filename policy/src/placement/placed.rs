//! One ConfigurationPolicy, as it goes to clusters.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::{Dependency, Documents, dependency};
use crate::document::{
    APPROVE_ANNOTATION, Body, Document, DocumentId, ORPHAN_ANNOTATION,
    policy::{PolicySpec, PolicyTemplate, Problem, Remediation},
};

const DISABLE_TEMPLATES: &str = "policy.open-cluster-management.io/disable-templates";

/// Shared by every cluster that gets the same thing, so its address can key a cache.
#[derive(Debug)]
pub struct Placed {
    /// "NAMESPACE/NAME" or "NAMESPACE/POLICY/NAME".
    pub id: Arc<str>,
    /// The Policy or bare ConfigurationPolicy that it comes from.
    pub root: Arc<Document>,
    /// With overrides applied and hub templates still in it. Null if there is a `problem`.
    pub json: Value,
    pub problem: Option<Problem>,
    pub dependencies: Vec<Dependency>,
    pub ignore_pending: bool,
    /// It has hub templates, and its Policy does not disable them.
    pub has_hub_templates: bool,
}

impl Placed {
    /// In lower case. Empty if it has none.
    pub fn severity(&self) -> String {
        self.spec_text("severity").to_ascii_lowercase()
    }

    pub fn enforces(&self) -> bool {
        self.spec_text("remediationAction")
            .eq_ignore_ascii_case("enforce")
    }

    /// Whether it deletes objects when it leaves a cluster.
    pub fn prunes(&self) -> bool {
        self.prunes_adopted()
            || (self.enforces() && self.spec_text("pruneObjectBehavior") == "DeleteIfCreated")
    }

    /// Whether that includes objects that it did not create.
    pub fn prunes_adopted(&self) -> bool {
        self.enforces() && self.spec_text("pruneObjectBehavior") == "DeleteAll"
    }

    /// The id of the roll that it names.
    pub fn roll(&self) -> Option<String> {
        let name = self.json["spec"]["namespaceSelector"]["memberRoll"].as_str()?;
        Some(format!("{}/{name}", self.root.id.namespace))
    }

    /// The account that its hub templates read as.
    pub fn service_account(&self) -> Option<&str> {
        match &self.root.body {
            Body::Policy(spec) => spec.service_account(),
            _ => None,
        }
    }

    fn spec_text(&self, field: &str) -> &str {
        self.json["spec"][field].as_str().unwrap_or_default()
    }
}

/// Splits a policy document into what clusters get. `enforce` is a binding's override.
pub(super) fn split(
    documents: &Documents,
    root: &Arc<Document>,
    enforce: bool,
) -> Vec<Arc<Placed>> {
    let overriding = enforce.then_some(Remediation::Enforce);
    let Body::Policy(spec) = &root.body else {
        let json = for_clusters(root.json.clone(), root, overriding);
        return vec![Arc::new(Placed {
            id: root.id.path().into(),
            root: root.clone(),
            has_hub_templates: has_hub_templates(&json),
            json,
            problem: None,
            dependencies: Vec::new(),
            ignore_pending: false,
        })];
    };
    let disabled = root.metadata.annotations.get(DISABLE_TEMPLATES);
    let renders = !disabled
        .is_some_and(|value| ["1", "t", "T", "true", "True", "TRUE"].contains(&value.as_str()));
    let place = |template: &PolicyTemplate| {
        let action = match template.is_inform_only() {
            true => Some(Remediation::Inform),
            false => overriding.or(spec.remediation_action),
        };
        let problem = spec.problem(template);
        let json = match problem {
            Some(_) => Value::Null,
            None => for_clusters(template.object_definition.clone(), root, action),
        };
        Arc::new(Placed {
            id: template_id(&root.id, spec, template).into(),
            root: root.clone(),
            has_hub_templates: renders && has_hub_templates(&json),
            json,
            problem,
            dependencies: dependencies(documents, root, spec, template),
            ignore_pending: template.ignore_pending,
        })
    };
    distinct_templates(spec).map(place).collect()
}

/// Whether a change to other documents has changed what these templates of one Policy depend on.
pub(super) fn dependencies_changed(documents: &Documents, templates: &[Arc<Placed>]) -> bool {
    let Some((root, Body::Policy(spec))) = templates
        .first()
        .map(|placed| (&placed.root, &placed.root.body))
    else {
        return false;
    };
    if !spec.has_dependencies() {
        return false;
    }
    let mut pairs = distinct_templates(spec).zip(templates);
    pairs.any(|(template, placed)| {
        placed.dependencies != dependencies(documents, root, spec, template)
    })
}

/// A template of another kind may share its name with a ConfigurationPolicy, but not its id.
pub(super) fn template_id(
    policy: &DocumentId,
    spec: &PolicySpec,
    template: &PolicyTemplate,
) -> String {
    let (kind, name) = (template.kind(), template.name());
    let shares_name = |other: &PolicyTemplate| other.name() == name && other.kind() != kind;
    if !template.is_configuration_policy() && spec.templates.iter().any(shares_name) {
        return format!("{}/{name}:{kind}", policy.path());
    }
    format!("{}/{name}", policy.path())
}

fn distinct_templates(spec: &PolicySpec) -> impl Iterator<Item = &PolicyTemplate> {
    spec.templates
        .iter()
        .unique_by(|template| (template.kind(), template.name()))
}

fn dependencies(
    documents: &Documents,
    root: &Document,
    spec: &PolicySpec,
    template: &PolicyTemplate,
) -> Vec<Dependency> {
    let all = spec.dependencies.iter().chain(&template.extra_dependencies);
    all.flat_map(|spec| dependency::resolve(documents, root, spec))
        .collect()
}

/// Leaves out what concerns only the hub, so that changing it sends clusters nothing.
fn for_clusters(mut json: Value, root: &Document, action: Option<Remediation>) -> Value {
    json["metadata"]["namespace"] = root.id.namespace.as_str().into();
    if let Some(metadata) = json["metadata"].as_object_mut() {
        metadata.remove("generation");
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove(APPROVE_ANNOTATION);
            annotations.remove(ORPHAN_ANNOTATION);
            if annotations.is_empty() {
                metadata.remove("annotations");
            }
        }
    }
    if let Some(spec) = json["spec"].as_object_mut() {
        spec.remove("clusterSelector");
        match action {
            Some(Remediation::Inform) => spec.insert("remediationAction".into(), "inform".into()),
            Some(Remediation::Enforce) => spec.insert("remediationAction".into(), "enforce".into()),
            None => None,
        };
    }
    json
}

fn has_hub_templates(json: &Value) -> bool {
    json.to_string().contains("{{hub")
}
