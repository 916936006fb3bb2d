//! PolicySet and PlacementBinding: what joins policies to placements.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Error, Kind};

/// Policies that are bound together.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicySetSpec {
    /// What the set is for.
    pub description: Option<String>,
    /// Names of Policies in this namespace.
    pub policies: Vec<String>,
    /// Members that this set withholds from some clusters.
    #[serde(default)]
    pub exclusions: Vec<Exclusion>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Exclusion {
    /// A member of the set.
    pub policy_name: String,
    /// The clusters that it does not reach through this set.
    pub cluster_names: Vec<String>,
    /// Why, for people to read.
    pub reason: Option<String>,
}

/// Sends policies to the clusters that a placement selects.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PlacementBinding {
    /// A Placement or PlacementRule in this namespace.
    pub placement_ref: Reference,
    /// Policies, ConfigurationPolicies and PolicySets in this namespace.
    #[schemars(length(min = 1))]
    pub subjects: Vec<Reference>,
    /// What changes for the subjects on this binding's clusters.
    #[serde(default)]
    pub binding_overrides: BindingOverrides,
    /// With restricted, the binding places nothing, and overrides only where another one places.
    pub sub_filter: Option<SubFilter>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reference {
    /// The API group of the kind.
    pub api_group: Option<String>,
    /// The kind of the document.
    #[schemars(with = "String")]
    pub kind: Kind,
    /// The name of the document.
    pub name: String,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BindingOverrides {
    /// Enforces the subjects, whatever their own action.
    pub remediation_action: Option<Enforce>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[schemars(extend("enum" = ["enforce", "Enforce"]))]
pub enum Enforce {
    #[serde(rename = "enforce", alias = "Enforce")]
    Enforce,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SubFilter {
    Restricted,
}

impl PlacementBinding {
    pub(super) fn checked(self) -> Result<Self, Error> {
        let placements = [Kind::Placement, Kind::PlacementRule];
        self.placement_ref
            .check(&placements)
            .map_err(|error| error.within("placementRef"))?;
        if self.subjects.is_empty() {
            return Err(Error::at("subjects", "name at least one policy"));
        }
        for (index, subject) in self.subjects.iter().enumerate() {
            subject
                .check(&[Kind::Policy, Kind::ConfigurationPolicy, Kind::PolicySet])
                .map_err(|error| error.within(&format!("subjects[{index}]")))?;
        }
        Ok(self)
    }
}

impl Reference {
    fn check(&self, allowed: &[Kind]) -> Result<(), Error> {
        let (kind, group) = (self.kind, self.kind.group());
        if !allowed.contains(&kind) {
            return Err(Error::at("kind", format!("must be one of {allowed:?}")));
        }
        match &self.api_group {
            Some(given) if given != group => {
                Err(Error::at("apiGroup", format!("a {kind} is in {group}")))
            }
            _ => Ok(()),
        }
    }
}
