//! What should become of a loose object. It is deleted only if no policy could still want it.

use std::collections::BTreeSet;

use muster_policy::eval::{Prune, Unit};
use muster_proto::v1;

use crate::engine::{
    cluster::{
        Blind,
        object::{Name, ObjectId, group_kind},
    },
    state::{State, policy::Policy},
};

#[derive(Debug, PartialEq)]
pub enum Fate {
    Delete,
    /// Another policy declares it.
    PassTo(Name),
    /// It is not the policy's to delete, or is going anyway.
    Forget,
    /// Work in progress will tell.
    Wait,
    Doubt(String),
}

impl From<Blind> for Fate {
    fn from(blind: Blind) -> Self {
        match blind {
            Blind::Loading => Self::Wait,
            Blind::Failed(why) => Self::Doubt(why.to_string()),
        }
    }
}

impl State {
    pub fn fate(&self, owner: &Name, id: &ObjectId) -> Fate {
        let Some(policy) = self.policies.get(owner).filter(|p| p.terms.prunes()) else {
            return Fate::Wait;
        };
        if self.standby || !self.ledger.is_loose(owner, id) {
            return Fate::Wait;
        }
        let namespace = &id.spot.namespace;
        match self.namespaces.known() {
            _ if namespace.is_empty() => {}
            Ok(()) if self.namespaces.is_active(namespace) => {}
            Ok(()) => return Fate::Forget,
            Err(blind) => return blind.into(),
        }
        if let Some(fate) = self.own_doubt(owner, policy, id) {
            return fate;
        }
        if let Some(heir) = self.ledger.declarers(id).min() {
            return Fate::PassTo(heir.clone());
        }
        let was_created = self.ledger.owner(id).is_some_and(|mark| mark.created);
        if !was_created && policy.terms.prune() != Prune::All {
            return Fate::Forget;
        }
        let others = self.policies.iter().filter(|(other, _)| *other != owner);
        let mut doubts = others.filter_map(|(name, other)| self.doubt_from(name, other, id));
        doubts.next().unwrap_or(Fate::Delete)
    }

    /// While it does not, it keeps its old wants, so nothing being loose proves nothing.
    pub fn knows_all_it_wants(&self, policy: &Policy) -> bool {
        policy.terms.problem.is_none()
            && policy.owed.is_empty()
            && self
                .selection_of(policy)
                .is_none_or(|selection| selection.blind.is_none())
            && policy.units.values().all(|unit| unit.complete)
    }

    /// The object's fate at the moment of acting on it.
    pub fn seal_fate(&mut self, owner: &Name, id: &ObjectId) -> Fate {
        let fate = self.fate(owner, id);
        match (fate, self.policies.get_mut(owner)) {
            (Fate::Delete, Some(policy)) if policy.pruning.is_released(id) => Fate::Delete,
            (Fate::PassTo(heir), Some(policy)) => {
                policy.pruning.heirs.insert(heir.clone());
                Fate::PassTo(heir)
            }
            _ => Fate::Wait,
        }
    }

    /// The policies that would adopt some of a policy's objects if it left without pruning.
    pub fn adopters_of(&self, owner: &Name) -> BTreeSet<Name> {
        let takes = |policy: &&Name| {
            let other = self.policies.get(*policy).filter(|_| *policy != owner);
            other.is_some_and(|other| other.terms.prune() == Prune::All)
        };
        if self.ledger.owned_by(owner) == 0 || !self.policies.keys().any(|other| takes(&other)) {
            return BTreeSet::new();
        }
        let owned = self
            .ledger
            .owned(None)
            .filter(|(_, mark)| mark.policy == *owner);
        let declarers = owned.flat_map(|(id, _)| self.ledger.declarers(&id));
        declarers.filter(takes).cloned().collect()
    }

    /// Another enforcing policy that declares the object.
    pub fn rival_policy(&self, policy: &Name, id: &ObjectId) -> Option<Name> {
        let enforces = |other: &&Name| {
            let spec = self
                .policies
                .get(*other)
                .and_then(|p| p.terms.spec.as_ref());
            *other != policy && spec.is_some_and(|spec| spec.enforces())
        };
        self.ledger.declarers(id).find(enforces).cloned()
    }

    fn own_doubt(&self, name: &Name, policy: &Policy, id: &ObjectId) -> Option<Fate> {
        let excuse = self.orders.waivers_for(name).excuse(id.home());
        let problem = || Some(policy.terms.problem.clone()?.1);
        let unmet = || Some(format!("it is waiting for {}", policy.unmet.as_ref()?));
        match excuse.or_else(problem).or_else(unmet) {
            Some(why) => Some(Fate::Doubt(why)),
            None => self.gap_in(policy, id, true),
        }
    }

    fn doubt_from(&self, name: &Name, other: &Policy, id: &ObjectId) -> Option<Fate> {
        let may_want = || {
            Fate::Doubt(format!(
                "policy {name} cannot be evaluated and may want them"
            ))
        };
        // Its newest version could declare anything. Unknown is a kind of policy that we do not run.
        let problem = other.terms.problem.as_ref();
        if problem.is_some_and(|(state, _)| *state != v1::State::Unknown) {
            return Some(may_want());
        }
        let spec = other.terms.spec.as_ref()?;
        let kind = group_kind(&id.resource);
        if spec
            .declared_kinds()
            .is_some_and(|kinds| !kinds.contains(&kind))
        {
            return None;
        }
        // Without templates, only a kind that it cannot find hides any of its names.
        let mut kinds = other
            .kinds_read
            .iter()
            .filter(|(_, read)| *read == kind.kind);
        let hides_names = spec.is_templated()
            || kinds
                .any(|(version, kind)| !matches!(self.catalog.peek(version, kind), Ok(Some(_))));
        match self.gap_in(other, id, hides_names)? {
            Fate::Wait => Some(Fate::Wait),
            _ => spec.enforces().then(may_want),
        }
    }

    /// Why the policy's known wants may not be all of them, where this object is.
    fn gap_in(&self, policy: &Policy, id: &ObjectId, incomplete_counts: bool) -> Option<Fate> {
        if let Some(selection) = self.selection_of(policy) {
            let doubt = selection.blind.clone().map(Fate::from);
            if let Some(fate) = doubt.or_else(|| selection.doubt().map(Fate::Doubt)) {
                return Some(fate);
            }
        }
        let units = [Unit::Policy, Unit::Namespace(id.spot.namespace.clone())];
        if units
            .iter()
            .any(|unit| policy.unsettled.contains(unit) || policy.owed.contains(unit))
        {
            return Some(Fate::Wait);
        }
        let mut units = units.iter().filter_map(|unit| policy.units.get(unit));
        (incomplete_counts && units.any(|unit| !unit.complete))
            .then(|| Fate::Doubt("some of its templates could not be evaluated".into()))
    }
}
