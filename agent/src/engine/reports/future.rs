//! A policy as a plan supposes it, and what it would then prune.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use muster_policy::eval::{Missing, Tally, Unit};

use crate::engine::{
    cluster::{
        catalog::KindName,
        object::{Name, ObjectId},
    },
    orders::{Orders, Terms},
    pruning::{
        doubt::{Fate, Outlook, Progress},
        review::suspect_causes,
    },
    selection::Selection,
    state::State,
};

#[derive(Default)]
pub struct Future {
    /// `None` if the policy would be gone.
    pub terms: Option<Arc<Terms>>,
    pub selection: Option<Arc<Selection>>,
    pub unmet: Option<String>,
    pub tally: Tally,
    /// With whether each is declared by name.
    pub wants: BTreeMap<ObjectId, bool>,
    pub kinds_read: BTreeSet<KindName>,
    pub incomplete: BTreeSet<Unit>,
    /// Objects that a unit's templates read by name and did not find.
    pub missing: BTreeMap<Unit, Vec<Missing>>,
    pub held: Vec<String>,
    pub doubt: Option<String>,
}

impl Progress for Future {
    fn is_working(&self, _: &Unit) -> bool {
        false
    }

    fn is_incomplete(&self, unit: &Unit) -> bool {
        self.incomplete.contains(unit)
    }
}

impl Future {
    fn outlook<'a>(&'a self, name: &'a Name) -> Option<Outlook<'a>> {
        Some(Outlook {
            name,
            terms: self.terms.as_ref()?,
            selection: self.selection.as_deref(),
            unmet: self.unmet.as_deref(),
            kinds_read: &self.kinds_read,
            units: self,
        })
    }

    /// Why the guard would hold these deletions.
    fn holds(&self, state: &State, id: &Name, doomed: &BTreeSet<ObjectId>) -> Vec<String> {
        let running = state.policies.get(id);
        let on_hub = (self.terms.as_ref().zip(running))
            .and_then(|(terms, policy)| terms.newly_missing(&policy.terms));
        let vanished = |unit: &Unit| {
            let was_missing = |object: &&Missing| {
                let unit = running.and_then(|policy| policy.units.get(unit));
                unit.is_some_and(|unit| unit.memory.missing.contains(object))
            };
            let mut missing = self.missing.get(unit).into_iter().flatten();
            let newly_missing = missing.find(|object| !was_missing(object));
            let earlier = || running?.pruning.vanished.get(unit);
            on_hub
                .or(newly_missing.map(|missing| &missing.object))
                .or_else(earlier)
        };
        let before = running.and_then(|policy| policy.selection.as_ref());
        let selection = self.selection.as_deref();
        let reselection = selection.filter(|new| before.is_some_and(|old| *old != new.id));
        let mut reasons = state.guard.reasons(id, doomed, state.ledger.owned_by(id));
        reasons.extend(suspect_causes(doomed, vanished, reselection));
        reasons
    }
}

#[derive(Default)]
pub struct Prunes {
    pub doomed: BTreeSet<ObjectId>,
    pub passed_on: Vec<ObjectId>,
    pub held: Vec<String>,
    /// Why some objects that it no longer wants would stay.
    pub doubt: Option<String>,
}

/// What one of `futures` would prune, while the other policies go on as they run.
pub fn prunes(
    state: &State,
    orders: &Orders,
    futures: &BTreeMap<Name, Future>,
    id: &Name,
) -> Prunes {
    let (future, mut prunes) = (&futures[id], Prunes::default());
    let Some(owner) = future.outlook(id).filter(|owner| owner.terms.prunes()) else {
        return prunes;
    };
    let is_unchanged = |name: &&Name| !futures.contains_key(*name);
    let unchanged = state.policies.iter().filter(|(name, _)| is_unchanged(name));
    let everyone: Vec<Outlook> = (futures.iter())
        .filter_map(|(name, future)| future.outlook(name))
        .chain(unchanged.map(|(name, policy)| state.outlook(name, policy)))
        .collect();
    let owned = state.ledger.owned(None);
    let loose =
        owned.filter(|(object, mark)| mark.policy == *id && !future.wants.contains_key(object));
    for (object, _) in loose {
        let declares = |(_, other): &(&Name, &Future)| other.wants.get(&object) == Some(&true);
        let heirs = futures.iter().filter(declares).map(|(name, _)| name);
        let heir = heirs
            .chain(state.ledger.declarers(&object).filter(is_unchanged))
            .min();
        match state.fate_among(orders, owner, everyone.iter().copied(), heir, &object) {
            // Another policy's work in progress only puts a deletion off.
            Fate::Delete | Fate::Wait => prunes.doomed.extend([object]),
            Fate::PassTo(_) => prunes.passed_on.push(object),
            Fate::Doubt(why) => prunes.doubt = prunes.doubt.or(Some(why)),
            Fate::Forget => {}
        }
    }
    let is_confirmed = owner.terms.withdrawal.as_ref().is_some_and(|w| w.confirmed);
    if !prunes.doomed.is_empty() && !is_confirmed {
        prunes.held = future.holds(state, id, &prunes.doomed);
    }
    prunes
}
