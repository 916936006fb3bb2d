//! From a change among the namespaces to the units that come and go.

use std::{collections::BTreeMap, time::Duration};

use muster_policy::eval::Unit;
use tokio::time::Instant;

use super::{Alarm, Cause, State};
use crate::engine::{
    cluster::{Blind, api::Failure, namespaces::Entry, object::Name},
    selection::Selection,
    work::queue::{Lane, UnitId},
};

/// A create that reaches the API server before its admission cache has seen the namespace is
/// put to sleep for 50 ms. Waiting this long first avoids that.
const NAMESPACE_PAUSE: Duration = Duration::from_millis(1);

impl State {
    pub fn namespace_event(&mut self, name: Name, entry: Option<Entry>) {
        if self.namespaces.put(name.clone(), entry.clone()) == entry {
            return;
        }
        self.namespace_changed(&name);
        self.signals.progress.notify_waiters();
        let mut affected = Vec::new();
        for selection in self.selections.values_mut().filter(|s| s.blind.is_none()) {
            let was_empty = selection.members.is_empty();
            let moved = selection.reconsider(&name, &self.namespaces);
            let is_member = selection.members.contains(&name);
            let emptiness_changed = was_empty != selection.members.is_empty();
            if moved || is_member {
                let policies = selection.policies.iter().cloned();
                affected.extend(policies.map(|id| (id, is_member, emptiness_changed)));
            }
        }
        let is_active = self.namespaces.is_active(&name);
        let start = Instant::now() + NAMESPACE_PAUSE;
        for (policy, is_member, emptiness_changed) in affected {
            let id = UnitId::new(&policy, Unit::Namespace(name.clone()));
            let changed = match is_member && is_active {
                true => self.add_unit(&id),
                false => self.remove_unit(&id),
            };
            if changed && is_member && is_active {
                // The first member ends the finding that there is none, and must have its own first.
                if let Some(policy) = self.policies.get_mut(&policy).filter(|_| emptiness_changed) {
                    policy.owe(id.unit.clone());
                }
                self.set_alarm(start, Alarm::NewNamespace(id));
            }
            if changed || emptiness_changed {
                self.selection_changed(&policy, emptiness_changed, Cause::Selection);
            }
        }
    }

    /// Takes a whole list. Selections follow once the watch after it is open.
    pub fn namespaces_listed(&mut self, all: BTreeMap<Name, Entry>) {
        self.namespaces.by_name_only = false;
        for name in self.namespaces.replace(all) {
            self.namespace_changed(&name);
        }
    }

    pub fn namespaces_resumed(&mut self) {
        if self.namespaces.blind.take().is_some() {
            self.namespaces.by_name_only = false;
            self.refresh_selections(Cause::Selection, |_| true);
            // The server may have been upgraded meanwhile.
            if self.facts.version.is_some() && self.facts.interrupted {
                self.signals.discover.notify_one();
            }
            self.facts.interrupted = false;
        }
    }

    pub fn namespaces_lapsed(&mut self, failure: &Failure) {
        let blind = Some(match failure.code() {
            Some(410) => Blind::Loading,
            _ => Blind::Failed(format!("cannot read namespaces: {failure}").into()),
        });
        let refused = self.namespaces.is_scoped() && failure.code() == Some(403);
        if self.namespaces.by_name_only || self.namespaces.blind == blind && !refused {
            return;
        }
        if !refused {
            tracing::warn!(%failure, "cannot follow namespaces");
        }
        self.facts.interrupted |= failure.code().is_none();
        self.namespaces.blind = blind;
        self.namespaces.by_name_only = refused;
        self.refresh_selections(Cause::Selection, |_| true);
    }

    /// Works out some selections afresh, and moves their policies along. `Cause::Anew` says
    /// that the hub changed a roll.
    pub(super) fn refresh_selections(&mut self, cause: Cause, which: impl Fn(&Selection) -> bool) {
        let chosen = self
            .selections
            .values()
            .filter(|selection| which(selection));
        for id in chosen.map(|s| s.id.clone()).collect::<Vec<_>>() {
            let Some(selection) = self.selections.get_mut(&id) else {
                continue;
            };
            let before = (selection.members.is_empty(), selection.blind.clone());
            let removed = selection.refresh(&self.namespaces, &self.orders);
            let outline_changed = before != (selection.members.is_empty(), selection.blind.clone());
            let is_blind = selection.blind.is_some();
            let members = selection.members.iter().filter(|_| !is_blind).cloned();
            let (active, inactive): (Vec<_>, Vec<_>) =
                members.partition(|name| self.namespaces.is_active(name));
            for policy in selection.policies.clone() {
                let unit = |name: &Name| UnitId::new(&policy, Unit::Namespace(name.clone()));
                let leaving = removed.iter().chain(&inactive);
                let left = leaving.filter(|name| self.remove_unit(&unit(name))).count();
                let added = active.iter().map(unit).filter(|id| self.add_unit(id));
                let added: Vec<Unit> = added.map(|id| id.unit).collect();
                if outline_changed || is_blind || left > 0 || !added.is_empty() {
                    self.selection_changed(&policy, outline_changed, cause);
                }
                self.wake_units(
                    &policy,
                    added,
                    if outline_changed { Cause::Anew } else { cause },
                );
                self.touch(&policy);
            }
        }
        self.journal.note_selections();
        self.journal.note_rolls();
        self.schedule_review();
        self.signals.progress.notify_waiters();
    }

    /// What follows from a change of one namespace, whoever selects it.
    fn namespace_changed(&mut self, name: &Name) {
        self.journal.note_namespace(name);
        if !self.namespaces.is_active(name) {
            self.ledger.forget_namespace(name);
            self.stock.forget_namespace(name);
            self.schedule_review();
            return;
        }
        if self.namespaces.is_scoped() {
            self.stock.widen();
        }
        let policies = self.policies.iter();
        let waiting = policies.filter(|(_, policy)| policy.awaited_namespaces.contains(name));
        for id in waiting
            .map(|(id, _)| UnitId::new(id, Unit::Policy))
            .collect::<Vec<_>>()
        {
            if let Some(unit) = self.unit_mut(&id) {
                unit.news.retry_now = true;
            }
            self.wake(id, Cause::Due, Lane::Urgent);
        }
    }

    /// A scoped agent has no rights outside its roll, so what it made there stays.
    pub(super) fn forget_what_left_the_scope(&mut self) {
        if self.namespaces.known().is_ok() {
            for name in self.stock.namespaces() {
                if !name.is_empty() && !self.namespaces.is_active(&name) {
                    self.ledger.forget_namespace(&name);
                    self.stock.forget_namespace(&name);
                }
            }
        }
        self.stock.widen();
    }

    fn selection_changed(&mut self, id: &Name, outline_changed: bool, cause: Cause) {
        let Some(policy) = self.policies.get_mut(id) else {
            return;
        };
        if cause == Cause::Anew {
            policy.pruning.hub_changed();
        }
        if outline_changed || policy.lists_selection {
            self.wake(UnitId::new(id, Unit::Policy), cause, Lane::Urgent);
        }
        self.unpark(id);
        self.touch(id);
    }

    /// True if the unit is new. The caller has it run.
    pub(super) fn add_unit(&mut self, id: &UnitId) -> bool {
        let policy = self.policies.get_mut(&id.policy);
        let Some(policy) = policy.filter(|policy| !policy.units.contains_key(&id.unit)) else {
            return false;
        };
        let unit = policy.units.entry(id.unit.clone()).or_default();
        unit.news.revised = true;
        policy.unsettled.insert(id.unit.clone());
        if !policy.owed.is_empty() {
            policy.owed.insert(id.unit.clone());
        }
        true
    }

    /// True if there was such a unit.
    pub(super) fn remove_unit(&mut self, id: &UnitId) -> bool {
        self.set_retry(id, None);
        let running = self.queue.is_running(id);
        let Some(policy) = self.policies.get_mut(&id.policy) else {
            return false;
        };
        let Some(unit) = policy.units.remove(&id.unit) else {
            return false;
        };
        policy.tally.remove(&id.unit);
        policy.owed.remove(&id.unit);
        policy.parked.remove(&id.unit);
        policy.volatile.remove(&id.unit);
        policy.pruning.vanished.remove(&id.unit);
        // A job in flight may still create something, so pruning must wait for it.
        if !running {
            policy.unsettled.remove(&id.unit);
        }
        self.release(id, unit.memory);
        true
    }
}
