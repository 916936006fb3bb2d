//! A ConfigurationPolicy's `namespaceSelector`.

use std::{collections::BTreeSet, fmt};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Glob, Invalid, LabelSelector, Labels, PackedLabels, Requirement, names};
use crate::roll::Roll;

/// All that a selection can depend on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    pub name: String,
    pub labels: PackedLabels,
    pub terminating: bool,
}

/// The namespaces that a policy applies to. Every part that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct NamespaceSelector {
    pub member_roll: Option<String>,
    include: BTreeSet<Glob>,
    exclude: BTreeSet<Glob>,
    /// `matchLabels: {}` selects everything, while no label field at all selects nothing by itself.
    labels: Option<LabelSelector>,
    drops_terminating: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Fields {
    /// A MemberRoll or ServiceMeshMemberRoll in the policy's namespace. The other fields narrow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    member_roll: Option<String>,
    /// Names or globs. A namespace must match one, if any are given.
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<Vec<Glob>>,
    /// Names or globs of namespaces to leave out. By itself it selects nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    exclude: Option<Vec<Glob>>,
    /// Labels that a namespace must have. An empty map matches every namespace.
    // OCM reads this spelling too, and its own examples use it.
    #[serde(alias = "matchlabels", skip_serializing_if = "Option::is_none")]
    match_labels: Option<Labels>,
    /// Conditions on a namespace's labels. An empty list matches every namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    match_expressions: Option<Vec<Requirement>>,
    /// Never drops a namespace from the selection as soon as its deletion begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    terminating_inclusion: Option<TerminatingInclusion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TerminatingInclusion {
    Default,
    IfMatch,
    Never,
}

/// The first test that a namespace fails.
enum Rejection<'a> {
    EmptySelector,
    Terminating,
    RollMissing(&'a str),
    NotInRoll(&'a Roll),
    Excluded(&'a Glob),
    NotIncluded,
    Label(&'a Requirement),
}

impl NamespaceSelector {
    /// Whether it selects nothing, whatever namespaces exist.
    pub fn is_empty(&self) -> bool {
        self.member_roll.is_none() && self.include.is_empty() && self.labels.is_none()
    }

    /// Whether it tests labels itself. Its roll may do so too: see [`Roll::uses_labels`].
    pub fn uses_labels(&self) -> bool {
        self.labels
            .as_ref()
            .is_some_and(|labels| !labels.is_everything())
    }

    /// `roll` is the one that `member_roll` names. Without it, such a selector takes nothing.
    pub fn selects(&self, namespace: &Namespace, roll: Option<&Roll>) -> bool {
        self.rejection(namespace, roll).is_none()
    }

    /// Says why the namespace is selected or not.
    pub fn explain(&self, namespace: &Namespace, roll: Option<&Roll>) -> String {
        let why = match self.rejection(namespace, roll) {
            None => return format!("selected: {}", self.reasons(namespace, roll).join("; ")),
            Some(Rejection::EmptySelector) => {
                "the namespaceSelector has no include, labels or memberRoll".to_owned()
            }
            Some(Rejection::Terminating) => "it is terminating".to_owned(),
            Some(Rejection::RollMissing(name)) => format!("roll {name} is not known"),
            Some(Rejection::NotInRoll(roll)) => roll.explain(namespace),
            Some(Rejection::Excluded(glob)) => format!("it matches exclude {glob}"),
            Some(Rejection::NotIncluded) => {
                format!(
                    "it matches none of include [{}]",
                    self.include.iter().format(", ")
                )
            }
            Some(Rejection::Label(requirement)) => requirement.mismatch(&namespace.labels),
        };
        format!("not selected: {why}")
    }

    /// The only names that can be selected, sorted, if that is known without listing namespaces.
    pub fn named(&self, roll: Option<&Roll>) -> Option<Vec<String>> {
        let roll = match self.member_roll {
            Some(_) => Some(roll?),
            None => None,
        };
        let candidates: BTreeSet<&str> = match roll {
            Some(roll) if !roll.needs_listing() => roll.named().collect(),
            _ if self.include.is_empty() && !self.is_empty() => return None,
            _ => self
                .include
                .iter()
                .map(Glob::exact)
                .collect::<Option<_>>()?,
        };
        let possible = |name: &&str| self.name_rejection(name).is_none();
        Some(
            candidates
                .into_iter()
                .filter(possible)
                .map(str::to_owned)
                .collect(),
        )
    }

    fn rejection<'a>(
        &'a self,
        namespace: &Namespace,
        roll: Option<&'a Roll>,
    ) -> Option<Rejection<'a>> {
        if self.is_empty() {
            return Some(Rejection::EmptySelector);
        }
        if self.drops_terminating && namespace.terminating {
            return Some(Rejection::Terminating);
        }
        match (&self.member_roll, roll) {
            (Some(name), None) => return Some(Rejection::RollMissing(name)),
            (Some(_), Some(roll)) if !roll.contains(namespace) => {
                return Some(Rejection::NotInRoll(roll));
            }
            _ => {}
        }
        self.name_rejection(&namespace.name).or_else(|| {
            self.labels
                .as_ref()?
                .first_unmet(&namespace.labels)
                .map(Rejection::Label)
        })
    }

    fn name_rejection(&self, name: &str) -> Option<Rejection<'_>> {
        if let Some(glob) = self.exclude.iter().find(|glob| glob.matches(name)) {
            return Some(Rejection::Excluded(glob));
        }
        let included =
            self.include.is_empty() || self.include.iter().any(|glob| glob.matches(name));
        (!included).then_some(Rejection::NotIncluded)
    }

    fn reasons(&self, namespace: &Namespace, roll: Option<&Roll>) -> Vec<String> {
        let by_roll = self
            .member_roll
            .as_ref()
            .and(roll)
            .map(|roll| roll.explain(namespace));
        let glob = self
            .include
            .iter()
            .find(|glob| glob.matches(&namespace.name));
        let by_name = glob.map(|glob| format!("it matches include {glob}"));
        let by_labels = self
            .labels
            .as_ref()
            .map(|labels| match labels.is_everything() {
                true => "an empty label selector matches every namespace".to_owned(),
                false => format!("its labels match {labels}"),
            });
        [by_roll, by_name, by_labels]
            .into_iter()
            .flatten()
            .collect()
    }
}

impl fmt::Display for NamespaceSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("no namespaces");
        }
        let list = |field, globs: &BTreeSet<Glob>| {
            (!globs.is_empty()).then(|| format!("{field} [{}]", globs.iter().format(", ")))
        };
        let labels = self
            .labels
            .as_ref()
            .map(|labels| match labels.is_everything() {
                true => "any labels".to_owned(),
                false => format!("labels {labels}"),
            });
        let parts = [
            self.member_roll.as_ref().map(|roll| format!("roll {roll}")),
            list("include", &self.include),
            labels,
            list("exclude", &self.exclude),
            self.drops_terminating.then(|| "not terminating".to_owned()),
        ];
        parts.into_iter().flatten().format("; ").fmt(f)
    }
}

impl TryFrom<Fields> for NamespaceSelector {
    type Error = Invalid;

    fn try_from(fields: Fields) -> Result<Self, Invalid> {
        if let Some(roll) = fields
            .member_roll
            .as_ref()
            .filter(|roll| !super::has_hub_template(roll))
        {
            names::check_dns_subdomain(roll)
                .map_err(|why| Invalid(format!("memberRoll: {why}")))?;
        }
        let labels = match (fields.match_labels, fields.match_expressions) {
            (None, None) => None,
            (labels, expressions) => Some(LabelSelector::from_parts(labels, expressions)?),
        };
        Ok(NamespaceSelector {
            member_roll: fields.member_roll,
            include: fields.include.into_iter().flatten().collect(),
            exclude: fields.exclude.into_iter().flatten().collect(),
            labels,
            drops_terminating: fields.terminating_inclusion == Some(TerminatingInclusion::Never),
        })
    }
}

impl From<NamespaceSelector> for Fields {
    fn from(selector: NamespaceSelector) -> Fields {
        let list = |globs: BTreeSet<Glob>| (!globs.is_empty()).then(|| globs.into_iter().collect());
        Fields {
            member_roll: selector.member_roll,
            include: list(selector.include),
            exclude: list(selector.exclude),
            match_labels: None,
            match_expressions: selector
                .labels
                .map(|labels| labels.requirements().cloned().collect()),
            terminating_inclusion: selector
                .drops_terminating
                .then_some(TerminatingInclusion::Never),
        }
    }
}
