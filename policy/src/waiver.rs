//! Waivers: exceptions to policy that expire.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Body, Document, Error, Metadata};
use crate::selector::Glob;

/// What is neither enforced nor pruned, why, and until when.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaiverSpec {
    /// Names or globs of policies in this namespace. POLICY/NAME is one template of a Policy.
    #[schemars(length(min = 1))]
    pub policies: Vec<Glob>,
    /// Names or globs of clusters. None means every cluster.
    #[serde(default)]
    pub clusters: Vec<Glob>,
    /// Names or globs of target namespaces. None means all, and cluster-scoped objects too.
    #[serde(default)]
    pub namespaces: Vec<Glob>,
    /// Shown beside everything that it waives.
    #[schemars(length(min = 1))]
    pub reason: String,
    /// When it ends, in RFC 3339 form.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Waiver {
    namespace: String,
    name: String,
    spec: WaiverSpec,
}

impl Waiver {
    /// Reads a stored document.
    pub fn from_json(json: &[u8]) -> Result<Waiver, Error> {
        match Document::from_slice(json)?.body {
            Body::Waiver(waiver) => Ok(waiver),
            _ => Err(Error::at("kind", "not a waiver")),
        }
    }

    pub(crate) fn new(metadata: &Metadata, spec: WaiverSpec) -> Result<Waiver, Error> {
        if spec.policies.is_empty() {
            return Err(Error::at(
                "spec.policies",
                "name at least one policy, or \"*\" for all in the namespace",
            ));
        }
        if spec.reason.trim().is_empty() {
            return Err(Error::at("spec.reason", "a waiver needs a reason"));
        }
        Ok(Waiver {
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone(),
            spec,
        })
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn reason(&self) -> &str {
        &self.spec.reason
    }

    pub fn expires(&self) -> Timestamp {
        self.spec.expires
    }

    /// Naming a Policy covers all its templates. Other namespaces' policies are never covered.
    pub fn covers_policy(&self, policy_id: &str) -> bool {
        let Some((namespace, path)) = policy_id.split_once('/') else {
            return false;
        };
        let root = path.split_once('/').map_or(path, |(root, _)| root);
        namespace == self.namespace
            && self
                .spec
                .policies
                .iter()
                .any(|glob| glob.matches(root) || glob.matches(path))
    }

    pub fn covers_cluster(&self, cluster: &str) -> bool {
        self.spec.clusters.is_empty() || self.spec.clusters.iter().any(|glob| glob.matches(cluster))
    }

    /// The empty string stands for cluster-scoped objects.
    pub fn covers_namespace(&self, namespace: &str) -> bool {
        let globs = &self.spec.namespaces;
        globs.is_empty()
            || (!namespace.is_empty() && globs.iter().any(|glob| glob.matches(namespace)))
    }
}
