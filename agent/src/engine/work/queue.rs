//! Which unit runs next. The queue holds keys, so it never grows past the number of units.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use muster_policy::eval::Unit;
use tokio::time::Instant;

use crate::engine::cluster::object::Name;

/// More units than this, woken by one event, are bulk work.
const LARGEST_URGENT_BATCH: usize = 32;
const URGENT_AT_ONCE: usize = 16;
const ALL_AT_ONCE: usize = 128;
/// A unit that has run this long is stuck on something, and stops holding up other policies.
pub const SLOW: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnitId {
    pub policy: Name,
    pub unit: Unit,
}

impl UnitId {
    pub fn new(policy: &Name, unit: Unit) -> Self {
        let policy = policy.clone();
        Self { policy, unit }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Urgent,
    Bulk,
}

impl Lane {
    pub fn for_batch(size: usize) -> Self {
        match size {
            ..=LARGEST_URGENT_BATCH => Self::Urgent,
            _ => Self::Bulk,
        }
    }
}

/// Policies take turns, so that a large one does not starve a small one.
#[derive(Default)]
struct Line {
    turns: VecDeque<Name>,
    units: BTreeMap<Name, VecDeque<Unit>>,
}

impl Line {
    fn push(&mut self, id: UnitId) {
        let units = self.units.entry(id.policy.clone()).or_default();
        if units.is_empty() {
            self.turns.push_back(id.policy);
        }
        units.push_back(id.unit);
    }

    fn pop(&mut self, has_room: impl Fn(&Name) -> bool) -> Option<UnitId> {
        let policy = self.turns.remove(self.turns.iter().position(has_room)?)?;
        let units = self.units.get_mut(&policy)?;
        let unit = units.pop_front()?;
        if units.is_empty() {
            self.units.remove(&policy);
        } else {
            self.turns.push_back(policy.clone());
        }
        Some(UnitId { policy, unit })
    }
}

struct Running {
    lane: Lane,
    since: Instant,
    /// It was woken again meanwhile.
    again: Option<Lane>,
}

impl Running {
    fn is_slow(&self, now: Instant) -> bool {
        now >= self.since + SLOW
    }
}

#[derive(Default)]
pub struct Queue {
    lines: [Line; 2],
    /// A unit that moved to the urgent line leaves an entry behind, which this shows to be void.
    waiting: BTreeMap<UnitId, Lane>,
    running: BTreeMap<UnitId, Running>,
}

impl Queue {
    pub fn push(&mut self, id: UnitId, lane: Lane) {
        if let Some(running) = self.running.get_mut(&id) {
            running.again = Some(running.again.map_or(lane, |again| again.min(lane)));
        } else if self.waiting.get(&id).is_none_or(|waiting| lane < *waiting) {
            self.waiting.insert(id.clone(), lane);
            self.lines[lane as usize].push(id);
        }
    }

    /// The next unit to start, if there is room for one. It is running until `finish`.
    pub fn pop(&mut self, bulk_at_once: usize, now: Instant) -> Option<UnitId> {
        if self.waiting.is_empty() || self.running.len() >= ALL_AT_ONCE {
            return None;
        }
        self.pop_from(Lane::Urgent, URGENT_AT_ONCE, now)
            .or_else(|| {
                // Bulk work yields, but a stream of urgent work must not stop it altogether.
                let yielding = self.brisk(Lane::Urgent, now) > 0;
                self.pop_from(Lane::Bulk, if yielding { 1 } else { bulk_at_once }, now)
            })
    }

    /// True if the unit has been queued again.
    pub fn finish(&mut self, id: &UnitId) -> bool {
        let again = self.running.remove(id).and_then(|running| running.again);
        again.inspect(|lane| self.push(id.clone(), *lane)).is_some()
    }

    pub fn is_running(&self, id: &UnitId) -> bool {
        self.running.contains_key(id)
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn pop_from(&mut self, lane: Lane, limit: usize, now: Instant) -> Option<UnitId> {
        if self.brisk(lane, now) >= limit {
            return None;
        }
        let in_lane = || self.running.iter().filter(|(_, unit)| unit.lane == lane);
        // When all are slow, the server is, and more requests would only cost connections.
        let is_crowded = in_lane().count() >= 2 * limit;
        let has_room = |policy: &Name| {
            let own = || in_lane().filter(|(id, _)| id.policy == *policy);
            own().count() < limit && !(is_crowded && own().any(|(_, unit)| unit.is_slow(now)))
        };
        let id = std::iter::from_fn(|| self.lines[lane as usize].pop(has_room))
            .find(|id| self.waiting.get(id) == Some(&lane))?;
        self.waiting.remove(&id);
        let (since, again) = (now, None);
        self.running
            .insert(id.clone(), Running { lane, since, again });
        Some(id)
    }

    fn brisk(&self, lane: Lane, now: Instant) -> usize {
        let running = self.running.values();
        let brisk = running.filter(|running| running.lane == lane && !running.is_slow(now));
        brisk.count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit(policy: &str, namespace: impl ToString) -> UnitId {
        UnitId::new(
            &policy.into(),
            Unit::Namespace(namespace.to_string().into()),
        )
    }

    fn start_all(queue: &mut Queue, now: Instant) -> Vec<UnitId> {
        std::iter::from_fn(|| queue.pop(2, now)).collect()
    }

    #[test]
    fn urgent_work_goes_first_and_bulk_work_yields() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        (0..100).for_each(|n| queue.push(unit("a", n), Lane::Bulk));
        queue.push(unit("a", 50), Lane::Urgent);
        assert_eq!(start_all(&mut queue, now), [unit("a", 50), unit("a", 0)]);
        queue.finish(&unit("a", 50));
        assert_eq!(start_all(&mut queue, now), [unit("a", 1)]);
    }

    #[test]
    fn a_unit_woken_many_times_runs_once_more_and_never_beside_itself() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        queue.push(unit("a", 0), Lane::Bulk);
        assert_eq!(start_all(&mut queue, now).len(), 1);
        (0..9).for_each(|_| queue.push(unit("a", 0), Lane::Urgent));
        assert_eq!(start_all(&mut queue, now), []);
        assert!(queue.finish(&unit("a", 0)));
        assert_eq!(start_all(&mut queue, now).len(), 1);
        assert!(!queue.finish(&unit("a", 0)));
    }

    #[test]
    fn a_server_that_is_slow_for_all_gets_little_more_than_a_unit_of_each_policy() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        for policy in ["a", "b", "c", "d", "e"] {
            (0..100).for_each(|n| queue.push(unit(policy, n), Lane::Bulk));
        }
        let started = (0..20).flat_map(|wait| start_all(&mut queue, now + SLOW * wait));
        assert!((5..=6).contains(&started.count()));
    }

    #[test]
    fn a_stuck_policy_holds_up_only_itself() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        (0..100).for_each(|n| queue.push(unit("stuck", n), Lane::Bulk));
        assert_eq!(start_all(&mut queue, now).len(), 2);
        queue.push(unit("fine", 0), Lane::Bulk);
        assert_eq!(start_all(&mut queue, now + SLOW), [unit("fine", 0)]);
    }
}
