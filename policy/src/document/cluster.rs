//! Clusters, sets of them, and the bindings that open a set to a namespace.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Error, Metadata};
use crate::selector::{Glob, LabelSelector, Requirement};

/// Names a cluster's set.
pub const SET_LABEL: &str = "cluster.open-cluster-management.io/clusterset";
/// On a set: the untrusted namespaces that may bind it, as names or globs with commas between.
pub const BINDABLE_FROM: &str = "muster.dev/bindable-from";
/// Holds the clusters that name no other set.
pub const DEFAULT_SET: &str = "default";
/// Holds every cluster.
pub const GLOBAL_SET: &str = "global";

/// How the cluster takes part in placement.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ManagedClusterSpec {
    /// A Placement selects the cluster only if it tolerates these.
    pub taints: Vec<Taint>,
    /// Has no effect: an agent is admitted by its join token.
    pub hub_accepts_client: Option<bool>,
    /// Has no effect: the hub sees whether the agent is connected.
    pub lease_duration_seconds: Option<i32>,
    /// Has no effect: the hub never calls a cluster's API server.
    pub managed_cluster_client_configs: Vec<ClientConfig>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClientConfig {
    /// The address of the API server.
    pub url: String,
    /// Its certificate authority, in base64.
    pub ca_bundle: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Taint {
    /// What a toleration names.
    pub key: String,
    /// What a toleration with operator Equal compares.
    #[serde(default)]
    pub value: String,
    /// NoSelect excludes the cluster, NoSelectIfNew only where it is not chosen yet, PreferNoSelect nowhere.
    pub effect: TaintEffect,
    /// When it was added, for people to read.
    pub time_added: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum TaintEffect {
    NoSelect,
    PreferNoSelect,
    NoSelectIfNew,
}

/// OCM adds these taints during an outage, which must never withdraw a policy.
pub(crate) fn is_outage_taint(key: &str) -> bool {
    matches!(
        key.strip_prefix("cluster.open-cluster-management.io/"),
        Some("unreachable" | "unavailable")
    )
}

/// The clusters in the set.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ClusterSetSpec {
    /// By default, the clusters whose clusterset label names this set.
    pub cluster_selector: SetSelector,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SetSelector {
    /// Whether clusters join by their clusterset label or by labelSelector.
    pub selector_type: SetSelectorType,
    /// With selectorType LabelSelector, the clusters in the set.
    pub label_selector: Option<LabelSelector>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub enum SetSelectorType {
    #[default]
    ExclusiveClusterSetLabel,
    LabelSelector,
}

#[derive(Clone, Debug)]
pub struct ClusterSet {
    pub members: LabelSelector,
    pub bindable_from: Vec<Glob>,
}

impl ClusterSet {
    pub(crate) fn new(metadata: &Metadata, spec: ClusterSetSpec) -> Result<ClusterSet, Error> {
        let invalid = |why| Err(Error::at("spec.clusterSelector.labelSelector", why));
        let SetSelector {
            selector_type,
            label_selector,
        } = spec.cluster_selector;
        let is_global = metadata.name == GLOBAL_SET;
        let members = match (selector_type, label_selector) {
            (_, Some(selector)) if is_global && !selector.is_everything() => {
                return invalid("the global set always holds every cluster");
            }
            _ if is_global => LabelSelector::default(),
            (SetSelectorType::LabelSelector, Some(selector)) => selector,
            (SetSelectorType::LabelSelector, None) => {
                return invalid("is required with selectorType LabelSelector");
            }
            (SetSelectorType::ExclusiveClusterSetLabel, Some(_)) => {
                return invalid("needs selectorType LabelSelector");
            }
            (SetSelectorType::ExclusiveClusterSetLabel, None) => {
                LabelSelector::new([Requirement::equals(SET_LABEL, &metadata.name)])
                    .map_err(|why| Error::at("metadata.name", why))?
            }
        };
        let namespaces = metadata
            .annotations
            .get(BINDABLE_FROM)
            .into_iter()
            .flat_map(|list| list.split(','));
        let bindable_from = namespaces
            .map(|namespace| namespace.trim().parse())
            .collect::<Result<_, _>>()
            .map_err(|why| Error::at(format!("metadata.annotations.{BINDABLE_FROM}"), why))?;
        Ok(ClusterSet {
            members,
            bindable_from,
        })
    }

    /// `default` and `global` exist without a document.
    pub(crate) fn built_in(name: &str) -> Option<ClusterSet> {
        let metadata = Metadata {
            name: name.into(),
            ..Metadata::default()
        };
        let set = || ClusterSet::new(&metadata, ClusterSetSpec::default()).ok();
        [DEFAULT_SET, GLOBAL_SET]
            .contains(&name)
            .then(set)
            .flatten()
    }
}

/// The set that this namespace may place policies on.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SetBindingSpec {
    /// Must equal the binding's name. In an untrusted namespace it counts only if the set's
    /// annotation muster.dev/bindable-from names the namespace.
    pub cluster_set: String,
}

impl SetBindingSpec {
    pub(super) fn check(&self, metadata: &Metadata) -> Result<(), Error> {
        if self.cluster_set == metadata.name {
            return Ok(());
        }
        Err(Error::at(
            "spec.clusterSet",
            format!("must equal the binding's name, {}", metadata.name),
        ))
    }
}
