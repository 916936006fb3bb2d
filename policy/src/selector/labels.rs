//! Kubernetes label selectors.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Invalid, has_hub_template, names};

pub type Labels = BTreeMap<String, String>;

/// Labels, however they are kept.
pub trait Labelled {
    fn label(&self, key: &str) -> Option<&str>;
}

impl Labelled for Labels {
    fn label(&self, key: &str) -> Option<&str> {
        self.get(key).map(String::as_str)
    }
}

/// For labels that are kept by the thousand: the smallest map takes over 500 bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PackedLabels(Box<[(Box<str>, Box<str>)]>);

impl From<Labels> for PackedLabels {
    fn from(labels: Labels) -> Self {
        let pairs = labels.into_iter();
        Self(
            pairs
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        )
    }
}

impl Labelled for PackedLabels {
    fn label(&self, key: &str) -> Option<&str> {
        let at = self.0.binary_search_by_key(&key, |(key, _)| key).ok()?;
        Some(&self.0[at].1)
    }
}

/// Requirements that must all hold. An empty selector matches everything.
///
/// They are kept sorted, so two spellings of one selector are equal.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "SelectorFields", into = "SelectorFields")]
#[schemars(description = "A label selector. An empty one matches everything.")]
pub struct LabelSelector {
    requirements: BTreeSet<Requirement>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct SelectorFields {
    /// Labels that must be present with exactly these values.
    #[serde(skip_serializing_if = "Option::is_none")]
    match_labels: Option<Labels>,
    /// Conditions on labels, all of which must hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    match_expressions: Option<Vec<Requirement>>,
}

/// A condition on one label.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// How the label relates to the values.
    pub operator: Operator,
    /// Required for In and NotIn, and not allowed otherwise.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub values: BTreeSet<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

fn null_as_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeSet<String>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl Requirement {
    pub fn equals(key: impl Into<String>, value: impl Into<String>) -> Self {
        Requirement {
            key: key.into(),
            operator: Operator::In,
            values: BTreeSet::from([value.into()]),
        }
    }

    /// Whether it holds for a label with this value, or for an absent label.
    pub fn holds_for(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }

    pub fn matches(&self, labels: &impl Labelled) -> bool {
        self.holds_for(labels.label(&self.key))
    }

    /// Says what it wants and what the labels have instead.
    pub fn mismatch(&self, labels: &impl Labelled) -> String {
        match labels.label(&self.key) {
            Some(value) => format!("{self} is required, but {} is {value:?}", self.key),
            None => format!("{self} is required, but {} is not set", self.key),
        }
    }

    fn check(&self) -> Result<(), Invalid> {
        let Requirement {
            key,
            operator,
            values,
        } = self;
        if !has_hub_template(key) {
            names::check_label_key(key)?;
        }
        for value in values.iter().filter(|value| !has_hub_template(value)) {
            names::check_label_value(value)?;
        }
        let problem = match (operator, values.is_empty()) {
            (Operator::In | Operator::NotIn, true) => "needs at least one value",
            (Operator::Exists | Operator::DoesNotExist, false) => "takes no values",
            _ => return Ok(()),
        };
        Err(Invalid(format!(
            "operator {operator:?} on {key:?} {problem}"
        )))
    }
}

impl LabelSelector {
    pub fn new(requirements: impl IntoIterator<Item = Requirement>) -> Result<Self, Invalid> {
        let requirements: BTreeSet<_> = requirements.into_iter().collect();
        requirements.iter().try_for_each(Requirement::check)?;
        Ok(LabelSelector { requirements })
    }

    pub(super) fn from_parts(
        match_labels: Option<Labels>,
        match_expressions: Option<Vec<Requirement>>,
    ) -> Result<Self, Invalid> {
        let equalities = match_labels.into_iter().flatten();
        let equalities = equalities.map(|(key, value)| Requirement::equals(key, value));
        Self::new(equalities.chain(match_expressions.into_iter().flatten()))
    }

    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter()
    }

    pub fn is_everything(&self) -> bool {
        self.requirements.is_empty()
    }

    pub fn matches(&self, labels: &impl Labelled) -> bool {
        self.first_unmet(labels).is_none()
    }

    pub fn first_unmet(&self, labels: &impl Labelled) -> Option<&Requirement> {
        self.requirements()
            .find(|requirement| !requirement.matches(labels))
    }
}

impl TryFrom<SelectorFields> for LabelSelector {
    type Error = Invalid;

    fn try_from(fields: SelectorFields) -> Result<Self, Invalid> {
        Self::from_parts(fields.match_labels, fields.match_expressions)
    }
}

impl From<LabelSelector> for SelectorFields {
    fn from(selector: LabelSelector) -> Self {
        if selector.is_everything() {
            return SelectorFields::default();
        }
        SelectorFields {
            match_labels: None,
            match_expressions: Some(selector.requirements.into_iter().collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn negative_requirements_match_an_absent_label() {
        let labels = Labels::from([("env".into(), "prod".into())]);
        for (query, expected) in [
            ("", true),
            ("env=prod", true),
            ("env=prod,tier", false),
            ("tier!=gold", true),
            ("tier notin (gold,silver),!tier", true),
            ("tier=", false),
            ("env in (dev,prod)", true),
        ] {
            let selector: LabelSelector = query.parse().unwrap();
            assert_eq!(selector.matches(&labels), expected, "{query}");
        }
    }

    #[test]
    fn invalid_selectors_name_the_cause() {
        let expression = |e| json!({"matchExpressions": [e]});
        for (selector, cause) in [
            (json!({"matchLabel": {}}), "unknown field `matchLabel`"),
            (
                json!({"matchLabels": {"a b": "c"}}),
                "not a valid label key",
            ),
            (
                json!({"matchLabels": {"a": "team-*"}}),
                "not a valid label value",
            ),
            (
                expression(json!({"key": "a", "operator": "In"})),
                "at least one value",
            ),
            (
                expression(json!({"key": "a", "operator": "Equals"})),
                "unknown variant",
            ),
            (
                expression(json!({"key": "a", "operator": "Exists", "values": ["b"]})),
                "no values",
            ),
        ] {
            let error = from_value::<LabelSelector>(selector)
                .unwrap_err()
                .to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
