//! Bringing the running policies in line with what the hub says.

use std::{collections::btree_map::Entry, sync::Arc, time::Duration};

use jiff::Timestamp;
use muster_policy::{
    eval::{Tally, Unit},
    waiver::Waiver,
};
use tokio::time::Instant;

use super::{Alarm, Cause, State};
use crate::engine::{
    Desired,
    cluster::{namespaces::Scope, object::Name},
    orders::Terms,
    pruning::mark::Signer,
    selection::Selection,
    work::queue::UnitId,
};

/// Timers stand still while a machine sleeps, and wall clocks get set.
const WAIVER_RECHECK: Duration = Duration::from_secs(30);

impl State {
    pub fn obey(&mut self, desired: &Desired) {
        if !self.signer.has_key(&desired.ownership_key) {
            // Another installation: none of the marks that we know are ours any more.
            self.signer = Signer::new(&desired.ownership_key).into();
            self.ledger.forget_owners();
            self.stock.clear();
        }
        let changes = self.orders.replace(&desired.items);
        self.revision = desired.revision;
        self.restored = desired.restored;
        if !changes.rolls.is_empty() {
            self.rescope();
            self.refresh_selections(Cause::Anew, |selection| {
                let roll = selection.roll_id.as_ref();
                roll.is_some_and(|id| changes.rolls.contains(id))
            });
        }
        for id in &changes.policies {
            match self.orders.policies.get(id).cloned() {
                Some(terms) => self.install(id, terms),
                None => self.uninstall(id, desired.snapshot),
            }
        }
        for id in changes.policies.union(&changes.releases) {
            self.learn_kinds(id);
            self.touch(id);
        }
        if desired.went_back {
            let pruning = self.policies.iter().filter(|(_, p)| p.terms.prunes());
            self.guard.suspect_old_hub(pruning.map(|(id, _)| id));
        }
        self.waivers_changed(&changes.waivers);
        self.update_gates();
        self.schedule_review();
        if !changes.rolls.is_empty() || !changes.policies.is_empty() {
            self.journal.note_rolls();
        }
        self.journal.note_results();
    }

    fn install(&mut self, id: &Name, terms: Arc<Terms>) {
        self.orphans.remove(id);
        let policy = self.policies.entry(id.clone()).or_default();
        let before = std::mem::replace(&mut policy.terms, terms.clone());
        policy.pruning.hub_changed();
        if let Some(object) = terms.newly_missing(&before) {
            policy.pruning.vanished.insert(Unit::Policy, object.clone());
        }
        let same_spec =
            before.spec.as_ref().map(Arc::as_ptr) == terms.spec.as_ref().map(Arc::as_ptr);
        if same_spec {
            return;
        }
        policy.tally = Tally::default();
        policy.kinds_read.clear();
        policy.lists_selection = false;
        policy.forget_verdicts();
        self.cancel_interval(id);
        let selector = terms
            .spec
            .as_ref()
            .and_then(|spec| spec.namespace_selector());
        self.select(id, selector.map(|selector| Selection::new(id, selector)));
        self.fit_units(id);
        self.wake_policy(id, Cause::Anew);
    }

    /// Stops a policy. Its objects stay: only a withdrawal prunes.
    fn uninstall(&mut self, id: &Name, unknown_to_hub: bool) {
        let Some(policy) = self.policies.get_mut(id) else {
            return;
        };
        let terms = std::mem::take(&mut policy.terms);
        if unknown_to_hub && terms.prunes() && self.ledger.owned_by(id) > 0 {
            self.orphans.insert(id.clone());
        }
        self.cancel_interval(id);
        self.select(id, None);
        self.fit_units(id);
        self.policies.remove(id);
        self.guard.forget(id);
        for adopter in self.adopters_of(id) {
            if let Some(policy) = self.policies.get_mut(&adopter) {
                policy.forget_verdicts();
            }
            self.wake_policy(&adopter, Cause::Due);
        }
    }

    /// Moves a policy to the selection that it shares with others of the same selector.
    fn select(&mut self, id: &Name, wanted: Option<Selection>) {
        let Some(policy) = self.policies.get_mut(id) else {
            return;
        };
        let new = wanted.as_ref().map(|selection| selection.id.clone());
        let old = std::mem::replace(&mut policy.selection, new.clone());
        if old == new {
            return;
        }
        policy.pruning.reselected = old.is_some();
        if let Some(Entry::Occupied(mut left)) = old.map(|old| self.selections.entry(old)) {
            left.get_mut().policies.remove(id);
            if left.get().policies.is_empty() {
                left.remove();
            }
        }
        if let Some(mut wanted) = wanted {
            let joined = self.selections.entry(wanted.id.clone()).or_insert_with(|| {
                wanted.refresh(&self.namespaces, &self.orders);
                wanted
            });
            joined.policies.insert(id.clone());
        }
        self.journal.note_selections();
    }

    /// Gives a policy exactly the units that its spec and selection call for.
    fn fit_units(&mut self, id: &Name) {
        let Some(policy) = self.policies.get(id) else {
            return;
        };
        let members = self
            .selection_of(policy)
            .into_iter()
            .flat_map(|s| &s.members);
        let members = members.filter(|name| self.namespaces.is_active(name));
        let mut wanted: std::collections::BTreeSet<Unit> =
            members.cloned().map(Unit::Namespace).collect();
        wanted.extend(policy.terms.spec.as_ref().map(|_| Unit::Policy));
        let surplus = policy.units.keys().filter(|unit| !wanted.contains(unit));
        for unit in surplus.cloned().collect::<Vec<_>>() {
            self.remove_unit(&UnitId::new(id, unit));
        }
        for unit in wanted {
            self.add_unit(&UnitId::new(id, unit));
        }
    }

    fn rescope(&mut self) {
        let Some(id) = &self.scope_roll else {
            return;
        };
        let roll = self.orders.rolls.get(id).cloned();
        let scope = roll.map_or_else(|| Scope::Awaiting(id.as_str().into()), Scope::Roll);
        if scope != *self.namespaces.scope() {
            self.namespaces.set_scope(scope);
            self.forget_what_left_the_scope();
            self.refresh_selections(Cause::Anew, |_| true);
        }
    }

    fn waivers_changed(&mut self, changed: &[Arc<Waiver>]) {
        let policies = self.policies.keys();
        let covered = policies.filter(|id| changed.iter().any(|waiver| waiver.covers_policy(id)));
        for id in covered.cloned().collect::<Vec<_>>() {
            self.wake_policy(&id, Cause::Anew);
        }
        if let Some(at) = self.next_waiver_check.take() {
            self.alarms.remove(&(at, Alarm::Waivers));
        }
        let expiries = self.orders.waivers.values().map(|waiver| waiver.expires());
        let next = expiries.filter(|at| *at > self.waivers_checked).min();
        if let Some(next) = next {
            let left = Duration::try_from(next.duration_since(Timestamp::now()));
            let at = Instant::now() + left.unwrap_or_default().min(WAIVER_RECHECK);
            self.next_waiver_check = Some(at);
            self.set_alarm(at, Alarm::Waivers);
        }
    }

    /// By our own clock, so that a waiver ends on time without the hub.
    pub(super) fn expire_waivers(&mut self) {
        let now = Timestamp::now();
        let since = std::mem::replace(&mut self.waivers_checked, now);
        let waivers = self.orders.waivers.values();
        let expired = waivers.filter(|waiver| since < waiver.expires() && waiver.expires() <= now);
        self.waivers_changed(&expired.cloned().collect::<Vec<_>>());
    }
}
