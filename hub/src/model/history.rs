//! Tells whether the store has gone back in time, as it does when a backup is restored.

use muster_proto::v1::StorePosition;
use serde::{Deserialize, Serialize};

/// An agent that has been away for more restarts than this is treated as if the store went back.
const EPOCHS: usize = 500;

/// Where the store is now. An epoch is one run of a hub.
#[derive(Clone, Serialize, Deserialize)]
pub struct Position {
    store: String,
    epoch: String,
    pub revision: u64,
}

/// The earlier epochs, each with its last revision.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    store: String,
    current: String,
    ended: Vec<(String, u64)>,
}

fn random_id() -> String {
    hex::encode(rand::random::<[u8; 8]>())
}

impl Position {
    pub fn to_proto(&self) -> StorePosition {
        StorePosition {
            store: self.store.clone(),
            epoch: self.epoch.clone(),
            revision: self.revision,
        }
    }
}

impl History {
    /// Ends the epoch of the stored position, and gives the first position of a new one.
    pub fn begin_epoch(&mut self, stored: Option<Position>) -> Position {
        let (store, revision) = match stored {
            Some(Position {
                store,
                epoch,
                revision,
            }) => {
                self.ended.push((epoch, revision));
                self.ended.drain(..self.ended.len().saturating_sub(EPOCHS));
                (store, revision)
            }
            None => (random_id(), 0),
        };
        (self.store, self.current) = (store.clone(), random_id());
        Position {
            store,
            epoch: self.current.clone(),
            revision: revision + 1,
        }
    }

    /// Whether an agent that reached this position has seen something that the store lacks.
    pub fn has_lost(&self, seen: &StorePosition) -> bool {
        let ended_later =
            |(epoch, last): &(String, u64)| *epoch == seen.epoch && seen.revision <= *last;
        let known = seen.store == self.store
            && (seen.epoch == self.current || self.ended.iter().any(ended_later));
        !seen.store.is_empty() && !known
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_loses_nothing_and_a_restored_backup_loses_what_came_after_it() {
        let mut history = History::default();
        let early = history.begin_epoch(None);
        let mut backup = history.clone();
        let late = Position {
            revision: 9,
            ..early.clone()
        };

        let restarted = history.begin_epoch(Some(late.clone()));
        for seen in [&early, &late, &restarted] {
            assert!(!history.has_lost(&seen.to_proto()));
        }

        backup.begin_epoch(Some(early.clone()));
        assert!(!backup.has_lost(&early.to_proto()));
        assert!(backup.has_lost(&late.to_proto()));
        assert!(backup.has_lost(&restarted.to_proto()));
        assert!(!backup.has_lost(&StorePosition::default()));
    }
}
