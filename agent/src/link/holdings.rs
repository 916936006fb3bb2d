//! Puts the hub's updates together. Nothing takes effect until its last part has arrived.

use std::{collections::BTreeMap, mem};

use muster_proto::{
    keys,
    v1::{Item, StorePosition, Update, item::Content},
};

use crate::engine::Desired;

/// The hub left an item's content out, but we do not hold that version.
#[derive(Debug, thiserror::Error)]
#[error("the hub sent no content for {0}")]
pub struct MissingContent(String);

/// The last complete set from the hub, and the parts of the next.
#[derive(Default)]
pub struct Holdings {
    desired: Desired,
    position: Option<StorePosition>,
    parts: Parts,
}

#[derive(Default)]
struct Parts {
    snapshot: bool,
    /// `None` removes the key.
    changes: BTreeMap<String, Option<Item>>,
}

impl Holdings {
    /// The opposite of `to_update`.
    pub fn restore(update: Update) -> Self {
        let items = update.items.into_iter();
        Self {
            desired: Desired {
                items: items.map(|item| (item.key.clone(), item)).collect(),
                revision: update
                    .position
                    .as_ref()
                    .map_or(0, |position| position.revision),
                snapshot: true,
                went_back: update.went_back,
                ownership_key: update.ownership_key.into(),
                restored: true,
            },
            position: update.position,
            parts: Parts::default(),
        }
    }

    /// Everything, as one snapshot.
    pub fn to_update(&self) -> Update {
        Update {
            snapshot: true,
            items: self.desired.items.values().cloned().collect(),
            removed: Vec::new(),
            complete: true,
            position: self.position.clone(),
            went_back: self.desired.went_back,
            ownership_key: self.desired.ownership_key.clone().into(),
        }
    }

    pub fn desired(&self) -> &Desired {
        &self.desired
    }

    /// Drops the parts of an unfinished update, and says what a new stream need not send.
    pub fn resume(&mut self) -> (Option<StorePosition>, BTreeMap<String, String>) {
        self.parts = Parts::default();
        let items = self.desired.items.values();
        let held = items.map(|item| (item.key.clone(), item.hash.clone()));
        (self.position.clone(), held.collect())
    }

    /// As a snapshot that lists nothing: every policy stops, and nothing is pruned.
    /// Returns whether there was anything to stop.
    pub fn forget_items(&mut self) -> bool {
        self.desired.snapshot = true;
        !mem::take(&mut self.desired.items).is_empty()
    }

    /// Returns whether `update` was the last part, so that `desired` is new.
    pub fn receive(&mut self, update: Update) -> Result<bool, MissingContent> {
        self.parts.snapshot |= update.snapshot;
        self.parts
            .changes
            .extend(update.removed.into_iter().map(|key| (key, None)));
        // A newer hub may know more kinds of item.
        for item in update
            .items
            .into_iter()
            .filter(|item| keys::parse(&item.key).is_some())
        {
            let item = self.with_content(item)?;
            self.parts.changes.insert(item.key.clone(), Some(item));
        }
        if !update.complete {
            return Ok(false);
        }

        let Parts { snapshot, changes } = mem::take(&mut self.parts);
        let desired = &mut self.desired;
        if snapshot {
            desired.items.clear();
            desired.ownership_key = update.ownership_key.into();
            desired.restored = false;
        }
        for (key, change) in changes {
            match change {
                Some(item) => desired.items.insert(key, item),
                None => desired.items.remove(&key),
            };
        }
        desired.snapshot = snapshot;
        desired.went_back = update.went_back;
        desired.revision = update
            .position
            .as_ref()
            .map_or(0, |position| position.revision);
        self.position = update.position;
        Ok(true)
    }

    fn with_content(&self, mut item: Item) -> Result<Item, MissingContent> {
        let held = self.desired.items.get(&item.key);
        match (
            &mut item.content,
            held.and_then(|held| held.content.as_ref()),
        ) {
            (None, _) => {
                let same = held.filter(|held| held.hash == item.hash);
                return same.cloned().ok_or(MissingContent(item.key));
            }
            (Some(Content::Assignment(new)), Some(Content::Assignment(last_good)))
                if new.document.is_empty() =>
            {
                new.document = last_good.document.clone();
                new.missing.clone_from(&last_good.missing);
                new.dependencies.clone_from(&last_good.dependencies);
                new.ignore_pending = last_good.ignore_pending;
            }
            _ => {}
        }
        Ok(item)
    }
}

#[cfg(test)]
mod tests {
    use muster_proto::v1::Assignment;

    use super::*;

    fn policy(name: &str, hash: &str, document: Option<&'static str>) -> Item {
        Item {
            key: keys::policy(name),
            hash: hash.into(),
            content: document.map(|document| {
                Content::Assignment(Assignment {
                    document: document.into(),
                    ..Default::default()
                })
            }),
        }
    }

    #[test]
    fn the_last_good_version_keeps_its_dependencies() {
        let mut gated = policy("a", "1", Some("{}"));
        if let Some(Content::Assignment(assignment)) = &mut gated.content {
            assignment.dependencies.push(Default::default());
        }
        let mut holdings = Holdings::default();
        for item in [gated.clone(), policy("a", "2", Some(""))] {
            holdings.receive(snapshot(vec![item], true)).unwrap();
        }
        assert_eq!(holdings.desired().items[&gated.key].content, gated.content);
    }

    fn snapshot(items: Vec<Item>, complete: bool) -> Update {
        Update {
            snapshot: true,
            items,
            complete,
            ..Default::default()
        }
    }

    fn holding(items: Vec<Item>) -> Holdings {
        Holdings::restore(snapshot(items, true))
    }

    fn items(holdings: &Holdings) -> Vec<Item> {
        holdings.to_update().items
    }

    #[test]
    fn a_snapshot_that_is_cut_short_changes_nothing() {
        let old = vec![policy("a", "1", Some("A")), policy("b", "1", Some("B"))];
        let mut holdings = holding(old.clone());
        let part = snapshot(vec![policy("c", "1", Some("C"))], false);
        assert!(!holdings.receive(part).unwrap());
        assert_eq!(items(&holdings), old);
        assert!(holdings.desired().restored);

        assert_eq!(holdings.resume().1.len(), 2);
        assert!(
            holdings
                .receive(snapshot(vec![policy("b", "1", None)], true))
                .unwrap()
        );
        assert_eq!(items(&holdings), old[1..]);
        assert!(!holdings.desired().restored);
    }

    #[test]
    fn a_delta_changes_only_what_it_names() {
        let mut holdings = holding(vec![
            policy("a", "1", Some("A")),
            policy("b", "1", Some("B")),
        ]);
        let delta = Update {
            items: vec![policy("c", "1", Some("C"))],
            removed: vec![keys::policy("a")],
            complete: true,
            ..Default::default()
        };
        holdings.receive(delta).unwrap();
        assert_eq!(
            items(&holdings),
            [policy("b", "1", Some("B")), policy("c", "1", Some("C"))]
        );
    }

    #[test]
    fn an_assignment_without_a_document_keeps_the_last_good_one() {
        let mut holdings = holding(vec![policy("a", "1", Some("A"))]);
        holdings
            .receive(snapshot(vec![policy("a", "2", Some(""))], true))
            .unwrap();
        assert_eq!(items(&holdings), [policy("a", "2", Some("A"))]);
    }

    #[test]
    fn a_version_that_is_neither_sent_nor_held_fails_the_update() {
        let mut holdings = holding(vec![policy("a", "1", Some("A"))]);
        assert!(
            holdings
                .receive(snapshot(vec![policy("a", "2", None)], true))
                .is_err()
        );
        assert_eq!(items(&holdings), [policy("a", "1", Some("A"))]);
    }
}
