//! What evaluation may ask about a cluster.

use std::sync::Arc;

use serde_json::Value;

use crate::selector::LabelSelector;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup<T> {
    Found(T),
    /// A synced view lacks it.
    Absent,
    /// It cannot be seen, for this reason. That never leads to a write or a verdict.
    Unknown(String),
}

/// A kind as one API version serves it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub watchable: bool,
}

impl Resource {
    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.clone()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    /// Only the name of a kind, with nothing that discovery would add.
    pub fn named(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: kind.to_owned(),
            ..Self::default()
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    /// Kinds whose content is a credential.
    pub(super) fn is_secret(&self) -> bool {
        self.is("", "Secret")
            || self.is("route.openshift.io", "Route")
            || (self.group == "oauth.openshift.io" && self.kind.starts_with("OAuth"))
    }
}

/// An empty namespace means cluster-scoped or, for a list, all namespaces.
pub trait ClusterView {
    fn resource(&self, api_version: &str, kind: &str) -> Lookup<Arc<Resource>>;

    /// With `apiVersion` and `kind`; without `managedFields` and ownership marks.
    fn get(&self, resource: &Arc<Resource>, namespace: &str, name: &str) -> Lookup<Value>;

    /// Sorted by namespace and name. An error says why the list is unknown.
    fn list(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        labels: &LabelSelector,
    ) -> Result<Vec<Value>, String>;

    /// The policy's namespaces, sorted.
    fn selected(&self) -> Result<Vec<String>, String>;

    fn any_selected(&self) -> Result<bool, String>;

    /// Only which objects are declared matters, and not what they hold.
    fn is_rehearsal(&self) -> bool {
        false
    }
}
