//! The recent changes of the fleet, for watches.
//!
//! The log keeps only the newest event about each thing, and a client is only a place in the log.
//! So neither a stalled client nor a flapping label makes anything grow.

use std::collections::{BTreeMap, HashMap};

use muster_policy::document::DocumentId;
use muster_proto::{
    time,
    v1::{Event, event::Change},
};
use tokio::time::Instant;

use crate::{
    Name,
    limits::{EVENT_LIFE, EVENTS, EVENTS_AT_ANY_AGE},
};

/// What an event is about, within its cluster.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Connection,
    Result(Name),
    Selection(Name),
    Member { selection: Name, namespace: Name },
    Document(DocumentId),
}

/// With the name of its cluster.
type Key = (Name, Subject);

struct Entry {
    key: Key,
    event: Event,
    expires: Instant,
}

#[derive(Default)]
pub struct EventLog {
    /// Boxed, as a tree that is filled in order leaves its nodes half empty.
    events: BTreeMap<u64, Box<Entry>>,
    newest: HashMap<Key, u64>,
    last: u64,
    /// Events up to this number may have been dropped.
    floor: u64,
}

impl EventLog {
    pub fn push(&mut self, cluster: &Name, subject: Subject, change: Change) {
        self.last += 1;
        let key = (cluster.clone(), subject);
        if let Some(older) = self.newest.insert(key.clone(), self.last) {
            self.events.remove(&older);
        }
        let event = Event {
            time: Some(time::now()),
            cluster: cluster.to_string(),
            change: Some(change),
        };
        let now = Instant::now();
        let expires = now + EVENT_LIFE;
        let entry = Entry {
            key,
            event,
            expires,
        };
        self.events.insert(self.last, entry.into());
        while let kept = self.events.len()
            && kept > EVENTS_AT_ANY_AGE
            && let Some(oldest) = self.events.first_entry()
            && (kept > EVENTS || oldest.get().expires <= now)
        {
            let (number, oldest) = oldest.remove_entry();
            self.newest.remove(&oldest.key);
            self.floor = number;
        }
    }

    pub fn last(&self) -> u64 {
        self.last
    }

    pub fn has_all_after(&self, number: u64) -> bool {
        (self.floor..=self.last).contains(&number)
    }

    pub fn after(&self, number: u64) -> impl DoubleEndedIterator<Item = (u64, &Event)> {
        self.events
            .range(number + 1..)
            .map(|(&number, entry)| (number, &entry.event))
    }
}

#[cfg(test)]
mod tests {
    use muster_proto::v1::ConnectionEvent;

    use super::*;

    fn push(log: &mut EventLog, cluster: &str, connected: bool) {
        log.push(
            &cluster.into(),
            Subject::Connection,
            Change::Connection(ConnectionEvent { connected }),
        );
    }

    #[test]
    fn a_flapping_subject_keeps_one_event_and_pushes_no_other_out() {
        let mut log = EventLog::default();
        push(&mut log, "steady", true);
        (0..100_000).for_each(|n| push(&mut log, "flapping", n % 2 == 0));
        assert_eq!(
            log.after(0).map(|(number, _)| number).collect::<Vec<_>>(),
            [1, 100_001]
        );
        assert!(log.has_all_after(0));
    }

    #[tokio::test(start_paused = true)]
    async fn old_events_go_but_a_quiet_fleet_keeps_its_newest() {
        let mut log = EventLog::default();
        (0..5_000).for_each(|n| push(&mut log, &n.to_string(), true));
        assert!(log.has_all_after(0));
        tokio::time::advance(EVENT_LIFE).await;
        push(&mut log, "late", true);
        assert_eq!(log.after(0).count(), EVENTS_AT_ANY_AGE);
        assert!(!log.has_all_after(4_000));
        assert!(log.has_all_after(4_001));
    }

    #[test]
    fn a_place_that_has_left_the_log_is_known_to_have() {
        let mut log = EventLog::default();
        (0..EVENTS + 2).for_each(|n| push(&mut log, &n.to_string(), true));
        assert!(!log.has_all_after(1));
        assert!(log.has_all_after(2));
        assert_eq!(log.newest.len(), EVENTS);
    }
}
