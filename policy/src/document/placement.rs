//! Placement and PlacementRule: which clusters.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Error,
    cluster::{Taint, TaintEffect, is_outage_taint},
    fields,
};
use crate::selector::LabelSelector;

/// Selects among the clusters of the sets that are bound to this namespace.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PlacementSpec {
    /// Only these of the bound sets. None means all of them.
    pub cluster_sets: Vec<String>,
    /// A cluster must match one of these, if there are any.
    pub predicates: Vec<Predicate>,
    /// The taints that do not exclude a cluster.
    pub tolerations: Vec<Toleration>,
    /// At most this many. A chosen cluster stays while it matches; new ones are taken by name.
    #[schemars(with = "Option<i32>", range(min = 0))]
    pub number_of_clusters: Option<u32>,
    /// Only the built-in prioritizer Steady is supported.
    pub prioritizer_policy: PrioritizerPolicy,
    /// Has no effect, as in OCM.
    #[schemars(
        schema_with = "fields::any_object",
        skip_serializing_if = "Value::is_null"
    )]
    pub spread_policy: Value,
    /// Has no effect: as in OCM, policies go to all decision groups at once.
    #[schemars(
        schema_with = "fields::any_object",
        skip_serializing_if = "Value::is_null"
    )]
    pub decision_strategy: Value,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Predicate {
    /// Conditions that must all hold.
    pub required_cluster_selector: ClusterSelector,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ClusterSelector {
    /// Tests the cluster's labels.
    pub label_selector: LabelSelector,
    /// Tests the claims that the cluster's agent reports.
    pub claim_selector: LabelSelector,
    /// Not supported: a Placement that has expressions is refused.
    pub cel_selector: CelSelector,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CelSelector {
    /// Must be empty.
    pub cel_expressions: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Toleration {
    /// The taint's key. With operator Exists, none matches every key.
    pub key: String,
    /// Equal, the default, compares the value. Exists takes any.
    pub operator: TolerationOperator,
    /// The taint's value.
    pub value: String,
    /// The taint's effect. None matches every effect.
    pub effect: Option<TaintEffect>,
    /// Allowed only for the unreachable and unavailable taints, which never exclude a cluster.
    pub toleration_seconds: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum TolerationOperator {
    #[default]
    Equal,
    Exists,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PrioritizerPolicy {
    /// Either way, the choice is steady.
    pub mode: Option<PrioritizerMode>,
    /// Any but Steady must have weight 0.
    pub configurations: Vec<Prioritizer>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub enum PrioritizerMode {
    Additive,
    Exact,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Prioritizer {
    /// Where the score comes from.
    pub score_coordinate: ScoreCoordinate,
    /// 1 by default. 0 turns the prioritizer off.
    pub weight: Option<i32>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ScoreCoordinate {
    /// BuiltIn or AddOn.
    pub r#type: Option<String>,
    /// The name of a built-in prioritizer.
    pub built_in: Option<String>,
    /// Not supported.
    #[schemars(
        schema_with = "fields::any_object",
        skip_serializing_if = "Value::is_null"
    )]
    pub add_on: Value,
}

impl PlacementSpec {
    pub(super) fn checked(self) -> Result<Self, Error> {
        let uses_cel = |predicate: &Predicate| {
            !predicate
                .required_cluster_selector
                .cel_selector
                .cel_expressions
                .is_empty()
        };
        if let Some(index) = self.predicates.iter().position(uses_cel) {
            return Err(Error::at(
                format!("spec.predicates[{index}].requiredClusterSelector.celSelector"),
                "CEL selectors are not supported: use labelSelector or claimSelector",
            ));
        }
        for (index, prioritizer) in self.prioritizer_policy.configurations.iter().enumerate() {
            let name = prioritizer
                .score_coordinate
                .built_in
                .as_deref()
                .unwrap_or("AddOn");
            let weight = prioritizer.weight.unwrap_or(1);
            if weight != 0 && (name != "Steady" || weight < 0) {
                return Err(Error::at(
                    format!("spec.prioritizerPolicy.configurations[{index}]"),
                    format!(
                        "the score-based prioritizer {name} is not supported: clusters are kept steady, then taken by name"
                    ),
                ));
            }
        }
        for (index, toleration) in self.tolerations.iter().enumerate() {
            toleration
                .check()
                .map_err(|error| error.within(&format!("spec.tolerations[{index}]")))?;
        }
        Ok(self)
    }
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.key.is_empty() || self.key == taint.key)
            && (self.operator == TolerationOperator::Exists || self.value == taint.value)
            && self.effect.is_none_or(|effect| effect == taint.effect)
    }

    fn check(&self) -> Result<(), Error> {
        if self.key.is_empty() && self.operator != TolerationOperator::Exists {
            return Err(Error::at(
                "key",
                "is required unless the operator is Exists",
            ));
        }
        if self.toleration_seconds.is_some() && !is_outage_taint(&self.key) {
            return Err(Error::at(
                "tolerationSeconds",
                "is not supported: a toleration lasts until it is removed",
            ));
        }
        Ok(())
    }
}

/// Selects clusters without regard to taints. An empty spec selects all that the namespace may reach.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PlacementRuleSpec {
    /// These clusters, in place of clusterSelector.
    pub clusters: Vec<ClusterName>,
    /// Tests the cluster's labels.
    pub cluster_selector: LabelSelector,
    /// Have no effect, since an outage never withdraws a policy. The status must be "True".
    pub cluster_conditions: Vec<ClusterCondition>,
    /// At most this many. A chosen cluster stays while it matches; new ones are taken by name.
    #[schemars(with = "Option<i32>", range(min = 0))]
    pub cluster_replicas: Option<u32>,
    /// Not supported.
    #[schemars(
        schema_with = "fields::any_object",
        skip_serializing_if = "Value::is_null"
    )]
    pub resource_hint: Value,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterName {
    /// The cluster's label "name", which is by default its name.
    pub name: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterCondition {
    /// Such as ManagedClusterConditionAvailable.
    pub r#type: String,
    /// Must be "True".
    pub status: String,
}

impl PlacementRuleSpec {
    pub(super) fn checked(self) -> Result<Self, Error> {
        if !self.resource_hint.is_null() {
            return Err(Error::at(
                "spec.resourceHint",
                "ordering clusters by their resources is not supported",
            ));
        }
        match self
            .cluster_conditions
            .iter()
            .position(|condition| condition.status != "True")
        {
            Some(index) => Err(Error::at(
                format!("spec.clusterConditions[{index}].status"),
                "only \"True\" is supported: placement never follows a cluster's health",
            )),
            None => Ok(self),
        }
    }
}
