//! When each object's status may be looked at again. One that keeps changing is written ever more rarely.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use muster_policy::document::DocumentId;
use tokio::time::Instant;

const SHORTEST_GAP: Duration = Duration::from_millis(250);
const LONGEST_GAP: Duration = Duration::from_secs(8);
const REST_PER_ITEM: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Schedule {
    turns: HashMap<DocumentId, Turn>,
    queue: BTreeSet<(Instant, DocumentId)>,
}

struct Turn {
    state: TurnState,
    not_before: Instant,
    gap: Duration,
    last_write: Option<Instant>,
}

#[derive(Clone, Copy)]
enum TurnState {
    Idle,
    Due(Instant),
    /// One object has one write at a time, so they arrive in order.
    Running {
        marked: bool,
    },
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Unchanged,
    Written,
    /// Look again then, or at the next change.
    Deferred(Instant),
    Failed,
    Gone,
}

impl Schedule {
    pub fn mark(&mut self, id: DocumentId, now: Instant) {
        let turn = self.turns.entry(id.clone()).or_insert(Turn {
            state: TurnState::Idle,
            not_before: now,
            gap: SHORTEST_GAP,
            last_write: None,
        });
        let due = turn.not_before.max(now);
        match turn.state {
            TurnState::Running { .. } => turn.state = TurnState::Running { marked: true },
            TurnState::Due(earlier) if earlier <= due => {}
            state => {
                if let TurnState::Due(later) = state {
                    self.queue.remove(&(later, id.clone()));
                }
                turn.state = TurnState::Due(due);
                self.queue.insert((due, id));
            }
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.queue.first().map(|(due, _)| *due)
    }

    /// An object whose turn has come, and when its status was last written.
    pub fn begin(&mut self, now: Instant) -> Option<(DocumentId, Option<Instant>)> {
        self.next_due().filter(|due| *due <= now)?;
        let (_, id) = self.queue.pop_first()?;
        let turn = self.turns.get_mut(&id)?;
        turn.state = TurnState::Running { marked: false };
        Some((id, turn.last_write))
    }

    /// A status that sums up `size` things costs that much to compute, so it rests longer.
    pub fn finish(&mut self, id: DocumentId, outcome: Outcome, size: usize, now: Instant) {
        let Some(turn) = self.turns.get_mut(&id) else {
            return;
        };
        let marked = matches!(turn.state, TurnState::Running { marked: true });
        (turn.state, turn.not_before) = (TurnState::Idle, now + SHORTEST_GAP);
        if matches!(outcome, Outcome::Written | Outcome::Failed) {
            let is_busy = turn
                .last_write
                .is_some_and(|last| now < last + turn.gap * 2 + SHORTEST_GAP);
            turn.gap = if is_busy {
                LONGEST_GAP.min(turn.gap * 2)
            } else {
                SHORTEST_GAP
            };
            (turn.last_write, turn.not_before) = (Some(now), now + turn.gap);
        }
        turn.not_before = turn
            .not_before
            .max(now + LONGEST_GAP.min(REST_PER_ITEM * size as u32));
        match outcome {
            _ if marked => self.mark(id, now),
            Outcome::Failed => self.mark(id, now),
            Outcome::Deferred(until) => self.mark(id, until),
            Outcome::Gone => drop(self.turns.remove(&id)),
            Outcome::Unchanged | Outcome::Written => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use muster_policy::document::Kind;

    use super::*;

    #[test]
    fn a_flapping_status_is_written_rarely_and_its_last_change_is_not_lost() {
        let (id, start) = (
            DocumentId::new(Kind::Policy, "default", "flapping"),
            Instant::now(),
        );
        let mut schedule = Schedule::default();
        let mut writes = Vec::new();
        for tick in 0..7000 {
            let now = start + Duration::from_millis(10) * tick;
            if tick <= 6000 {
                schedule.mark(id.clone(), now);
            }
            if let Some((id, _)) = schedule.begin(now) {
                writes.push(tick);
                schedule.finish(id, Outcome::Written, 1, now);
            }
        }
        assert_eq!(writes[..4], [0, 25, 75, 175]);
        assert!(
            writes.len() <= 14 && writes[writes.len() - 1] >= 6000,
            "{writes:?}"
        );
        assert_eq!(schedule.next_due(), None);
    }
}
