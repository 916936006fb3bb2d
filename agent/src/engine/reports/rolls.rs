//! How far each member of a roll has come.

use std::collections::BTreeSet;

use muster_policy::{
    eval::{self, Unit},
    roll::Roll,
};
use muster_proto::v1::MemberState;

use crate::engine::{
    cluster::{feeds::MISSING_OR_FORBIDDEN, object::Name},
    selection::{NEEDS_LISTING, is_surely_in},
    state::{State, policy::Policy},
};

/// A state, and why if it is pending.
pub type Standing = (MemberState, &'static str);

/// One roll, with what its members are judged by.
pub struct RollView<'a> {
    state: &'a State,
    roll: &'a Roll,
    named: BTreeSet<&'a str>,
    enforcing: Vec<&'a Policy>,
}

impl<'a> RollView<'a> {
    pub fn new(state: &'a State, id: &str, roll: &'a Roll) -> Self {
        let selections = state.selections.values();
        let selections = selections.filter(|selection| selection.roll_id.as_deref() == Some(id));
        let policies = selections.flat_map(|selection| &selection.policies);
        let policies = policies.filter_map(|id| state.policies.get(id));
        let enforces = |policy: &&Policy| policy.terms.spec.as_ref().is_some_and(|s| s.enforces());
        Self {
            state,
            roll,
            named: roll.named().collect(),
            enforcing: policies.filter(enforces).collect(),
        }
    }

    /// Why membership cannot be known in full.
    pub fn doubt(&self) -> Option<String> {
        let namespaces = &self.state.namespaces;
        let is_partial = namespaces.by_name_only && self.roll.needs_listing();
        let blind = namespaces.known().err().map(|blind| blind.to_string());
        blind.or_else(|| is_partial.then(|| NEEDS_LISTING.to_owned()))
    }

    /// Every namespace that could be a member.
    pub fn candidates(&self) -> impl Iterator<Item = Name> {
        let existing = self.state.namespaces.iter().map(|(name, _)| name.clone());
        existing.chain(self.named.iter().map(|name| Name::from(*name)))
    }

    /// `None` if the namespace is not a member.
    pub fn standing(&self, name: &Name) -> Option<Standing> {
        let namespaces = &self.state.namespaces;
        let Some((_, namespace)) = namespaces.get(name) else {
            let reason = if namespaces.is_scoped() {
                "MissingOrForbidden"
            } else {
                "NamespaceNotExists"
            };
            return self
                .named
                .contains(&**name)
                .then_some((MemberState::Pending, reason));
        };
        if !is_surely_in(self.roll, namespace, namespaces) {
            return None;
        }
        if namespace.terminating {
            return Some((MemberState::Terminating, ""));
        }
        let unit = Unit::Namespace(name.clone());
        let mut reasons = self
            .enforcing
            .iter()
            .filter_map(|policy| shortfall(policy, &unit));
        Some(reasons.next().map_or((MemberState::Configured, ""), |why| {
            (MemberState::Pending, why)
        }))
    }
}

fn shortfall(policy: &Policy, unit: &Unit) -> Option<&'static str> {
    let evaluated = policy.units.get(unit)?.conclusive && !policy.owed.contains(unit);
    let Unit::Namespace(name) = unit else {
        return None;
    };
    let mut findings = policy
        .findings_in(name)
        .filter(|f| f.state() > eval::State::Waived);
    match findings.next() {
        Some(finding) if finding.message().contains(MISSING_OR_FORBIDDEN) => {
            Some("MissingOrForbidden")
        }
        None if evaluated && policy.unmet.is_none() && !policy.is_working_on_all() => None,
        _ => Some("NotConfigured"),
    }
}
