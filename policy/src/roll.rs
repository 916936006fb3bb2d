//! Rolls: named sets of namespaces that policies share.

use std::collections::BTreeSet;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Body, Document, Error, Metadata};
use crate::selector::{Glob, LabelSelector, Labelled, Namespace, Operator, Requirement, names};

/// The namespaces that belong to the roll.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MemberRollSpec {
    /// Names or globs. Only an exact name takes a kube-* or openshift-* namespace.
    pub members: Vec<Glob>,
    /// A namespace whose labels match any one of these is a member.
    pub member_selectors: Vec<LabelSelector>,
    /// Names or globs of namespaces that are never members.
    pub exclude: Vec<Glob>,
}

/// The namespaces that belong to the mesh.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MeshRollSpec {
    /// Namespace names, or "*" alone for every namespace but the system's.
    pub members: Vec<String>,
    /// A namespace whose labels match any one of these is a member. Not allowed with members.
    pub member_selectors: Vec<LabelSelector>,
}

/// A MemberRoll or a ServiceMeshMemberRoll.
#[derive(Clone, Debug, PartialEq)]
pub struct Roll {
    name: String,
    generation: i64,
    flavour: Flavour,
    names: BTreeSet<String>,
    globs: Vec<Glob>,
    selectors: Vec<LabelSelector>,
    exclude: Vec<Glob>,
}

#[derive(Clone, Debug, PartialEq)]
enum Flavour {
    Muster,
    Mesh { control_plane: String },
}

enum Membership<'a> {
    Named,
    Glob(&'a Glob),
    Selector(&'a LabelSelector),
    Excluded(&'a Glob),
    ControlPlane,
    System,
    Unmatched,
}

impl Roll {
    /// Reads a stored document of either kind.
    pub fn from_json(json: &[u8]) -> Result<Roll, Error> {
        match Document::from_slice(json)?.body {
            Body::Roll(roll) => Ok(roll),
            _ => Err(Error::at("kind", "not a roll")),
        }
    }

    pub(crate) fn new(metadata: &Metadata, spec: MemberRollSpec) -> Result<Roll, Error> {
        for (index, member) in spec.members.iter().enumerate() {
            if let Some(name) = member.exact() {
                names::check_dns_label(name).map_err(|why| member_error(index, why))?;
            }
        }
        let excluded = |name: &&str| spec.exclude.iter().any(|glob| glob.matches(name));
        let names = spec
            .members
            .iter()
            .filter_map(Glob::exact)
            .filter(|name| !excluded(name));
        Ok(Roll {
            name: metadata.name.clone(),
            generation: metadata.generation,
            flavour: Flavour::Muster,
            names: names.map(str::to_owned).collect(),
            globs: spec
                .members
                .into_iter()
                .filter(|glob| glob.exact().is_none())
                .collect(),
            selectors: spec.member_selectors,
            exclude: spec.exclude,
        })
    }

    pub(crate) fn mesh(metadata: &Metadata, spec: MeshRollSpec) -> Result<Roll, Error> {
        if metadata.name != "default" {
            return Err(Error::at(
                "metadata.name",
                "a ServiceMeshMemberRoll must be named default",
            ));
        }
        if !spec.members.is_empty() && !spec.member_selectors.is_empty() {
            return Err(Error::at(
                "spec.memberSelectors",
                "give members or memberSelectors, not both",
            ));
        }
        let mut roll = Roll {
            name: metadata.name.clone(),
            generation: metadata.generation,
            flavour: Flavour::Mesh {
                control_plane: metadata.namespace.clone(),
            },
            names: BTreeSet::new(),
            globs: Vec::new(),
            selectors: spec.member_selectors,
            exclude: Vec::new(),
        };
        if spec.members == ["*"] {
            roll.globs.push("*".parse().expect("a star is a glob"));
            return Ok(roll);
        }
        for (index, name) in spec.members.into_iter().enumerate() {
            if name == "*" {
                return Err(member_error(index, "\"*\" must be the only member"));
            }
            names::check_dns_label(&name).map_err(|why| member_error(index, why))?;
            if let Some(name) = roll.names.replace(name) {
                return Err(member_error(index, format!("{name} is listed twice")));
            }
        }
        roll.names.remove(&metadata.namespace);
        Ok(roll)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn generation(&self) -> i64 {
        self.generation
    }

    pub(crate) fn set_generation(&mut self, generation: i64) {
        self.generation = generation;
    }

    /// The members that it lists by exact name, sorted. They need not exist.
    pub fn named(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Whether its members can only be found by listing namespaces.
    pub fn needs_listing(&self) -> bool {
        !self.globs.is_empty() || !self.selectors.is_empty()
    }

    pub fn uses_labels(&self) -> bool {
        !self.selectors.iter().all(LabelSelector::is_everything)
    }

    /// Whether it has no members, whatever namespaces exist.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && !self.needs_listing()
    }

    pub fn contains(&self, namespace: &Namespace) -> bool {
        matches!(
            self.membership(namespace),
            Membership::Named | Membership::Glob(_) | Membership::Selector(_)
        )
    }

    /// Says why the namespace is a member or not.
    pub fn explain(&self, namespace: &Namespace) -> String {
        let roll = &self.name;
        match self.membership(namespace) {
            Membership::Named => format!("roll {roll} names it"),
            Membership::Glob(glob) => format!("it matches {glob} in roll {roll}"),
            Membership::Selector(selector) => {
                format!("its labels match {{{selector}}} in roll {roll}")
            }
            Membership::Excluded(glob) => format!("it matches exclude {glob} in roll {roll}"),
            Membership::ControlPlane => format!("roll {roll} never takes its own namespace"),
            Membership::System => {
                format!("roll {roll} takes a system namespace only by exact name")
            }
            Membership::Unmatched if self.selectors.is_empty() => {
                format!("roll {roll} has no name or glob that matches it")
            }
            Membership::Unmatched => {
                let unmet = self
                    .selectors
                    .iter()
                    .filter_map(|s| self.first_unmet(s, &namespace.labels));
                let unmet = unmet.map(|requirement| requirement.mismatch(&namespace.labels));
                format!(
                    "roll {roll} does not list it, and {}",
                    unmet.format("; or ")
                )
            }
        }
    }

    fn membership(&self, namespace: &Namespace) -> Membership<'_> {
        let name = namespace.name.as_str();
        if self.names.contains(name) {
            return Membership::Named;
        }
        if let Some(glob) = self.exclude.iter().find(|glob| glob.matches(name)) {
            return Membership::Excluded(glob);
        }
        if matches!(&self.flavour, Flavour::Mesh { control_plane } if control_plane == name) {
            return Membership::ControlPlane;
        }
        if self.is_system(name) {
            return Membership::System;
        }
        if let Some(glob) = self.globs.iter().find(|glob| glob.matches(name)) {
            return Membership::Glob(glob);
        }
        let matching =
            |selector: &&LabelSelector| self.first_unmet(selector, &namespace.labels).is_none();
        self.selectors
            .iter()
            .find(matching)
            .map_or(Membership::Unmatched, Membership::Selector)
    }

    fn is_system(&self, name: &str) -> bool {
        let for_mesh = || matches!(name, "kube" | "openshift") || name.starts_with("ibm-");
        name.starts_with("kube-")
            || name.starts_with("openshift-")
            || (self.flavour != Flavour::Muster && for_mesh())
    }

    fn first_unmet<'a>(
        &self,
        selector: &'a LabelSelector,
        labels: &impl Labelled,
    ) -> Option<&'a Requirement> {
        if self.flavour == Flavour::Muster {
            return selector.first_unmet(labels);
        }
        // Maistra compares an absent label as the empty string.
        selector.requirements().find(|requirement| {
            let compares = matches!(requirement.operator, Operator::In | Operator::NotIn);
            let value = labels.label(&requirement.key);
            !requirement.holds_for(value.or(compares.then_some("")))
        })
    }
}

fn member_error(index: usize, why: impl ToString) -> Error {
    Error::at(format!("spec.members[{index}]"), why)
}
