//! What should become of a loose object. It is deleted only if no policy could still want it.

use std::collections::BTreeSet;

use muster_policy::eval::{Prune, Unit};

use crate::engine::{
    cluster::{
        Blind,
        catalog::KindName,
        object::{Name, ObjectId, group_kind},
    },
    orders::{Orders, Terms},
    selection::Selection,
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

/// A policy as it runs, or as a plan supposes it.
#[derive(Clone, Copy)]
pub struct Outlook<'a> {
    pub name: &'a Name,
    pub terms: &'a Terms,
    pub selection: Option<&'a Selection>,
    pub unmet: Option<&'a str>,
    pub kinds_read: &'a BTreeSet<KindName>,
    pub units: &'a dyn Progress,
}

/// How far a policy's units have come in saying what they want.
pub trait Progress {
    fn is_working(&self, unit: &Unit) -> bool;
    fn is_incomplete(&self, unit: &Unit) -> bool;
}

impl Progress for Policy {
    fn is_working(&self, unit: &Unit) -> bool {
        self.unsettled.contains(unit) || self.owed.contains(unit)
    }

    fn is_incomplete(&self, unit: &Unit) -> bool {
        self.units.get(unit).is_some_and(|unit| !unit.complete)
    }
}

impl Outlook<'_> {
    fn own_doubt(&self, orders: &Orders, id: &ObjectId) -> Option<Fate> {
        let excuse = orders.waivers_for(self.name).excuse(id.home());
        let problem = || Some(self.terms.problem.clone()?.1);
        let unmet = || Some(format!("it is waiting for {}", self.unmet?));
        match excuse.or_else(problem).or_else(unmet) {
            Some(why) => Some(Fate::Doubt(why)),
            None => self.gap(id, true),
        }
    }

    /// Why its known wants may not be all of them, where this object is.
    fn gap(&self, id: &ObjectId, incomplete_counts: bool) -> Option<Fate> {
        if let Some(selection) = self.selection {
            let doubt = selection.blind.clone().map(Fate::from);
            if let Some(fate) = doubt.or_else(|| selection.doubt().map(Fate::Doubt)) {
                return Some(fate);
            }
        }
        let units = [Unit::Policy, Unit::Namespace(id.spot.namespace.clone())];
        if units.iter().any(|unit| self.units.is_working(unit)) {
            return Some(Fate::Wait);
        }
        (incomplete_counts && units.iter().any(|unit| self.units.is_incomplete(unit)))
            .then(|| Fate::Doubt("some of its templates could not be evaluated".into()))
    }
}

impl State {
    pub fn outlook<'a>(&'a self, name: &'a Name, policy: &'a Policy) -> Outlook<'a> {
        Outlook {
            name,
            terms: &policy.terms,
            selection: self.selection_of(policy),
            unmet: policy.unmet.as_deref(),
            kinds_read: &policy.kinds_read,
            units: policy,
        }
    }

    pub fn fate(&self, owner: &Name, id: &ObjectId) -> Fate {
        let Some(policy) = self.policies.get(owner).filter(|p| p.terms.prunes()) else {
            return Fate::Wait;
        };
        if self.standby || !self.ledger.is_loose(owner, id) {
            return Fate::Wait;
        }
        let everyone = self.policies.iter();
        let everyone = everyone.map(|(name, other)| self.outlook(name, other));
        let heir = self.ledger.declarers(id).min();
        self.fate_among(
            &self.orders,
            self.outlook(owner, policy),
            everyone,
            heir,
            id,
        )
    }

    /// For an object that its owner does not want. `heir` is the first policy that declares it.
    pub fn fate_among<'a>(
        &self,
        orders: &Orders,
        owner: Outlook,
        everyone: impl Iterator<Item = Outlook<'a>>,
        heir: Option<&Name>,
        id: &ObjectId,
    ) -> Fate {
        let namespace = &id.spot.namespace;
        match self.namespaces.known() {
            _ if namespace.is_empty() => {}
            Ok(()) if self.namespaces.is_active(namespace) => {}
            Ok(()) => return Fate::Forget,
            Err(blind) => return blind.into(),
        }
        if let Some(fate) = owner.own_doubt(orders, id) {
            return fate;
        }
        if let Some(heir) = heir {
            return Fate::PassTo(heir.clone());
        }
        let was_created = self.ledger.owner(id).is_some_and(|mark| mark.created);
        if !was_created && owner.terms.prune() != Prune::All {
            return Fate::Forget;
        }
        let others = everyone.filter(|other| other.name != owner.name);
        let mut doubts = others.filter_map(|other| self.doubt_from(other, id));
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
                policy.pruning.heirs.insert(id.clone(), heir.clone());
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

    fn doubt_from(&self, other: Outlook, id: &ObjectId) -> Option<Fate> {
        let name = other.name;
        let may_want = || {
            Fate::Doubt(format!(
                "policy {name} cannot be evaluated and may want them"
            ))
        };
        // Its newest version could declare anything.
        if other.terms.problem.is_some() && !other.terms.is_harmless {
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
        match other.gap(id, hides_names)? {
            Fate::Wait => Some(Fate::Wait),
            _ => spec.enforces().then(may_want),
        }
    }
}
