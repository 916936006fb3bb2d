//! From "this changed" to "run that unit".

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use muster_policy::eval::{Interval, Resource, Unit};
use tokio::time::Instant;

use super::State;
use crate::engine::{
    cluster::{
        cache::Reader,
        catalog::Served,
        object::{Arrival, Name, ObjectId, Spot},
        watch::Presence,
    },
    work::queue::{Lane, UnitId},
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alarm {
    NewNamespace(UnitId),
    Retry(UnitId),
    Interval(Name),
    Waivers,
    Review,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// An object that it compares has changed.
    Subject,
    /// Something that its expansion read has changed.
    Reference,
    /// Its time has come.
    Due,
    /// The selection has changed. No interval holds that back.
    Selection,
    /// The hub has changed something, or sight has returned: the old verdict no longer counts.
    Anew,
}

impl State {
    pub fn wake(&mut self, id: UnitId, cause: Cause, lane: Lane) {
        let running = self.queue.is_running(&id);
        let Some(policy) = self.policies.get_mut(&id.policy) else {
            return;
        };
        let waits = !matches!(policy.interval(), Interval::Watch);
        let Some(unit) = policy.units.get_mut(&id.unit) else {
            return;
        };
        unit.news.references_changed |= !matches!(cause, Cause::Subject | Cause::Due);
        match cause {
            // A job ends by checking its subjects against the cache.
            Cause::Subject if running => return,
            Cause::Subject | Cause::Reference if waits && unit.conclusive => {
                policy.parked.insert(id.unit);
                return;
            }
            Cause::Anew => policy.owe(id.unit.clone()),
            _ => {}
        }
        policy.parked.remove(&id.unit);
        policy.unsettled.insert(id.unit.clone());
        self.queue.push(id, lane);
        self.signals.dispatch.notify_one();
    }

    pub fn wake_units(&mut self, policy: &Name, units: Vec<Unit>, cause: Cause) {
        let lane = Lane::for_batch(units.len());
        for unit in units {
            self.wake(UnitId::new(policy, unit), cause, lane);
        }
    }

    pub fn wake_policy(&mut self, id: &Name, cause: Cause) {
        let units = self
            .policies
            .get(id)
            .into_iter()
            .flat_map(|p| p.units.keys());
        self.wake_units(id, units.cloned().collect(), cause);
        self.touch(id);
    }

    /// Runs what was kept back. Nothing else has changed, so this evaluates the whole policy.
    pub fn unpark(&mut self, id: &Name) {
        if let Some(policy) = self.policies.get_mut(id) {
            let parked = std::mem::take(&mut policy.parked);
            self.wake_units(id, parked.into_iter().collect(), Cause::Due);
        }
    }

    pub fn wake_readers(&mut self, readers: Vec<Reader>) {
        let lane = Lane::for_batch(readers.len());
        for reader in readers {
            match reader {
                Reader::Subject(unit) => self.wake(unit, Cause::Subject, lane),
                Reader::Reference(unit) => self.wake(unit, Cause::Reference, lane),
                Reader::Probe(_) => self.signals.progress.notify_waiters(),
                Reader::Facts => self.journal.note_facts(),
            }
        }
    }

    pub fn object_changed(
        &mut self,
        resource: &Arc<Resource>,
        spot: Spot,
        mut readers: Vec<Reader>,
    ) {
        let resource = resource.clone();
        if let Some(writer) = self.unrepeatable_writes.get(&ObjectId { spot, resource }) {
            readers.retain(|reader| !matches!(reader, Reader::Reference(unit) if unit == writer));
        }
        self.wake_readers(readers);
    }

    /// Puts the result of our own write in the cache.
    pub fn written(&mut self, resource: &Arc<Resource>, arrival: &Arrival, presence: Presence) {
        let shelf = self.cache.shelf_id(resource, &arrival.spot);
        if let Some(shelf) = self.cache.shelf(&shelf) {
            let readers = shelf.written(arrival, presence);
            self.object_changed(resource, arrival.spot.clone(), readers);
        }
        if resource.kind == "CustomResourceDefinition" {
            self.signals.discover.notify_one();
        }
    }

    pub fn discovered(&mut self, outcome: Result<(Served, String), String>) {
        let outcome = outcome.map(|(served, version)| {
            self.facts.version = Some(version);
            served
        });
        let in_use = self.policies.values().flat_map(|policy| &policy.kinds_read);
        let changed = self
            .catalog
            .finish_refresh(outcome, in_use.cloned().collect());
        let policies = self.policies.iter();
        let affected = policies.filter(|(_, policy)| !policy.kinds_read.is_disjoint(&changed));
        for id in affected.map(|(id, _)| id.clone()).collect::<BTreeSet<_>>() {
            self.wake_policy(&id, Cause::Anew);
        }
        self.follow_claims();
        self.schedule_review();
        self.signals.progress.notify_waiters();
    }

    pub fn set_standby(&mut self, standby: bool) {
        if std::mem::replace(&mut self.standby, standby) && !standby {
            // The other agent has been creating and deleting.
            self.stock.clear();
            for id in self.policies.keys().cloned().collect::<Vec<_>>() {
                self.unpark(&id);
                self.touch(&id);
            }
        }
    }

    pub fn set_alarm(&mut self, at: Instant, alarm: Alarm) {
        self.alarms.insert((at, alarm));
        self.signals.dispatch.notify_one();
    }

    /// Replaces the unit's one pending retry.
    pub fn set_retry(&mut self, id: &UnitId, at: Option<Instant>) {
        let Some(unit) = self.unit_mut(id) else {
            return;
        };
        if let Some(old) = std::mem::replace(&mut unit.alarm, at) {
            self.alarms.remove(&(old, Alarm::Retry(id.clone())));
        }
        if let Some(at) = at {
            self.set_alarm(at, Alarm::Retry(id.clone()));
        }
    }

    /// Arms or releases the policy's `evaluationInterval`, which its latest verdict picks.
    pub fn apply_interval(&mut self, id: &Name) {
        let is_seen = self.may_run(&UnitId::new(id, Unit::Namespace(Name::default())));
        let Some(policy) = self.policies.get_mut(id) else {
            return;
        };
        match policy.interval() {
            Interval::Watch if is_seen => self.unpark(id),
            Interval::Every(period) if !policy.interval_is_set => {
                policy.interval_is_set = true;
                if let Some(at) = Instant::now().checked_add(period.max(SHORTEST_INTERVAL)) {
                    self.set_alarm(at, Alarm::Interval(id.clone()));
                }
            }
            _ => {}
        }
    }

    pub fn cancel_interval(&mut self, id: &Name) {
        if let Some(policy) = self.policies.get_mut(id).filter(|p| p.interval_is_set) {
            policy.interval_is_set = false;
            let cancelled = Alarm::Interval(id.clone());
            self.alarms.retain(|(_, alarm)| *alarm != cancelled);
        }
    }

    /// Whether the unit may read and write now. Unknown never causes a write.
    pub fn may_run(&self, id: &UnitId) -> bool {
        let selection = self
            .policies
            .get(&id.policy)
            .and_then(|p| self.selection_of(p));
        let is_blind = selection.is_some_and(|selection| selection.blind.is_some());
        !self.standby && (id.unit == Unit::Policy || !is_blind)
    }

    pub fn unit_mut(&mut self, id: &UnitId) -> Option<&mut super::policy::UnitState> {
        Some(self.policies.get_mut(&id.policy)?.units.get_mut(&id.unit)?)
    }

    pub fn next_alarm(&self) -> Option<Instant> {
        self.alarms.first().map(|(at, _)| *at)
    }

    /// Acts on the alarms that are due. True if one calls for a review of what to prune.
    pub fn ring_alarms(&mut self, now: Instant) -> bool {
        let mut review = false;
        while self.next_alarm().is_some_and(|at| at <= now) {
            match self.alarms.pop_first().map(|(_, alarm)| alarm) {
                Some(Alarm::NewNamespace(unit)) => self.queue.push(unit, Lane::Urgent),
                Some(Alarm::Retry(unit)) => self.wake(unit, Cause::Due, Lane::Bulk),
                Some(Alarm::Interval(policy)) => self.interval_elapsed(&policy),
                Some(Alarm::Waivers) => self.expire_waivers(),
                Some(Alarm::Review) | None => review = true,
            }
        }
        review
    }

    fn interval_elapsed(&mut self, id: &Name) {
        let Some(policy) = self.policies.get_mut(id) else {
            return;
        };
        policy.interval_is_set = false;
        if matches!(policy.interval(), Interval::Every(_)) {
            let volatile = policy.volatile.iter().cloned().collect();
            self.wake_units(id, volatile, Cause::Selection);
            self.unpark(id);
        }
        self.apply_interval(id);
    }
}
