//! The `status` of each kind. Where OCM or Maistra has a field, it has their name and meaning.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

/// What the hub makes of the document.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlainStatus {
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// Valid says whether the hub accepts this generation. If not, the last good one stays in force.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What it is about.
    pub r#type: &'static str,
    /// True, False or Unknown.
    pub status: &'static str,
    /// The cause, for programs.
    pub reason: String,
    /// The cause, for people.
    pub message: String,
    /// When its status last changed.
    pub last_transition_time: String,
}

/// The policy's results across its clusters.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    #[serde(flatten)]
    pub plain: PlainStatus,
    /// The worst result: Compliant, Waived, Pending or NonCompliant; or Terminating. Absent if it is unknown, or there is no cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compliant: Option<String>,
    /// Compliant clusters out of all, such as 2/3.
    pub compliant_clusters: String,
    /// How many results are in each state. Always exact.
    pub summary: BTreeMap<String, u32>,
    /// Its clusters by name. Of a large fleet, only the worst are listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub status: Vec<ClusterCompliance>,
    /// The bindings that name it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub placement: Vec<PlacementEntry>,
    /// Deletions that wait for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    #[serde(flatten)]
    pub detail: Detail,
}

/// Only for a ConfigurationPolicy on exactly one cluster.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Detail {
    /// For a ConfigurationPolicy on one cluster: the verdict on each object template.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compliancy_details: Vec<TemplateDetail>,
    /// For a ConfigurationPolicy on one cluster: its objects. Of many, violations come first and the rest are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related_objects: Vec<RelatedObject>,
    /// For a ConfigurationPolicy on one cluster: its last ten messages, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
    /// When its result last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_evaluated: Option<String>,
    /// Set once the cluster has reported on this generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_evaluated_generation: Option<i64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ClusterCompliance {
    /// The cluster.
    pub clustername: String,
    /// The same as clustername.
    pub clusternamespace: String,
    /// Its worst result. Absent if that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compliant: Option<String>,
}

#[derive(Debug, PartialEq, Eq, Hash, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlacementEntry {
    /// The binding.
    pub placement_binding: String,
    /// The Placement that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<String>,
    /// The PlacementRule that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement_rule: Option<String>,
    /// The PolicySet that it goes through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_set: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Hold {
    /// How many objects would be deleted.
    pub objects: u64,
    /// On how many clusters.
    pub clusters: u32,
    /// Why they are held.
    pub reasons: Vec<String>,
    /// Set the annotation muster.dev/approve to this to release exactly these deletions.
    pub digest: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TemplateDetail {
    /// The template's verdict. Absent if it is unknown.
    #[serde(rename = "Compliant", skip_serializing_if = "Option::is_none")]
    pub compliant: Option<String>,
    /// Always empty.
    #[serde(rename = "Validity")]
    pub validity: BTreeMap<String, String>,
    /// One condition, of type violation or notification.
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RelatedObject {
    /// The object on the cluster.
    pub object: ObjectReference,
    /// Its verdict. Absent if it is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compliant: Option<String>,
    /// Such as "Resource found as expected".
    pub reason: String,
    /// Has the key diff, if the object differs from its definition.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<&'static str, String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectReference {
    /// Its API version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name, and its namespace if it has one.
    pub metadata: BTreeMap<&'static str, String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// When it happened.
    pub last_timestamp: String,
    /// The policy's message then.
    pub message: String,
}

/// The members' results on the set's own clusters.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicySetStatus {
    #[serde(flatten)]
    pub plain: PlainStatus,
    /// The worst result of any member. Absent if one is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compliant: Option<String>,
    /// The bindings that name it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub placement: Vec<PlacementEntry>,
    /// Names the members that are missing, disabled or without a result.
    pub status_message: String,
}

/// The clusters that it selects.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlacementStatus {
    #[serde(flatten)]
    pub plain: PlainStatus,
    /// Always exact.
    pub number_of_selected_clusters: usize,
    /// By name. Of a large fleet, only the first are listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decision>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// The cluster.
    pub cluster_name: String,
    /// The same as clusterName.
    pub cluster_namespace: String,
}

/// What the cluster's agent reports.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    #[serde(flatten)]
    pub plain: PlainStatus,
    /// Has the key kubernetes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub version: BTreeMap<&'static str, String>,
    /// The cluster's ClusterClaims.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cluster_claims: Vec<Claim>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Claim {
    /// The claim's name.
    pub name: String,
    /// Its value.
    pub value: String,
}

/// The members on all the roll's clusters together. Long lists are cut; the counts are exact.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollStatus {
    #[serde(flatten)]
    pub plain: PlainStatus,
    /// Has the key configuredMemberCount, such as 2/3.
    pub annotations: BTreeMap<&'static str, String>,
    /// The namespaces that are members on any cluster.
    pub members: Vec<String>,
    /// Those that are configured wherever they are members.
    pub configured_members: Vec<String>,
    /// Those that are missing, or not configured yet, on some cluster.
    pub pending_members: Vec<String>,
    /// Those that are being deleted on some cluster.
    pub terminating_members: Vec<String>,
    /// A condition of type Reconciled for each member, pending ones first.
    pub member_statuses: Vec<MemberStatus>,
    /// The counts of each cluster.
    pub clusters: Vec<RollOnCluster>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MemberStatus {
    /// The member.
    pub namespace: String,
    /// One condition, of type Reconciled.
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollOnCluster {
    /// The cluster.
    pub name: String,
    /// The roll's generation that the counts describe.
    pub observed_generation: i64,
    /// Members that exist and have what enforcing policies want.
    pub configured: u32,
    /// Members that are missing or not configured yet.
    pub pending: u32,
    /// Members that are being deleted.
    pub terminating: u32,
    /// Why membership cannot be known now.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unknown: String,
}
