//! The cached objects of one kind.
//!
//! An *interest* is a filter that has readers. A *feed* is one watch with the objects that it
//! brought. The first few interests get a feed each, filtered by the server. Later ones share a
//! feed of the whole kind, which discards what no interest matches.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use muster_policy::selector::{Labels, PackedLabels};
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Blind,
    cache::{Filter, Reader, ShelfId},
    object::{Arrival, Object, Spot},
    watch::Presence,
};

/// Each filtered list makes the server scan the kind, so many at once cost it dearly.
const FILTERED_FEEDS: usize = 4;

/// Unique within the process, so that a stopping watch cannot touch its successor's objects.
pub type FeedId = u64;

/// What the task behind a feed needs.
pub struct NewFeed {
    pub shelf: ShelfId,
    pub id: FeedId,
    pub filter: Filter,
    pub gaps: Arc<Notify>,
    pub stop: CancellationToken,
}

struct Feed {
    objects: BTreeMap<Spot, Object>,
    blind: Option<Blind>,
    /// The newest version that the watch has shown. A write's reply up to it is old news.
    position: Option<u64>,
    interests: usize,
    /// Interests whose objects no list has fetched yet.
    unfilled: BTreeSet<Arc<Filter>>,
    gaps: Arc<Notify>,
    _stop: DropGuard,
}

struct Interest {
    feed: FeedId,
    readers: BTreeSet<(Spot, Reader)>,
    /// Somebody was told that it cannot be seen.
    awaited: bool,
}

impl Interest {
    /// Its readers' own copy of the spot, if any of them reads just that.
    fn read_at(&self, spot: &Spot) -> Option<&Spot> {
        let (read, _) = self.readers.range((spot.clone(), Reader::Facts)..).next()?;
        (read == spot).then_some(read)
    }
}

pub struct Shelf {
    id: ShelfId,
    interests: BTreeMap<Arc<Filter>, Interest>,
    feeds: HashMap<FeedId, Feed>,
    shared_feed: Option<FeedId>,
}

impl Shelf {
    pub fn new(id: ShelfId) -> Self {
        Self {
            id,
            interests: BTreeMap::new(),
            feeds: HashMap::new(),
            shared_feed: None,
        }
    }

    pub fn is_unused(&self) -> bool {
        self.interests.is_empty()
    }

    /// Gives the interest that serves the read: an existing one that covers it, or `filter`.
    pub fn open(
        &mut self,
        spot: &Spot,
        filter: Filter,
        reader: Reader,
        new_feeds: &mut Vec<NewFeed>,
    ) -> Arc<Filter> {
        let covers = |(other, interest): &(&Arc<Filter>, &Interest)| {
            let held = || {
                let object = self.feeds[&interest.feed].objects.get(spot);
                object.is_some_and(|object| other.labels.matches(&object.labels()))
            };
            other.labels.is_everything() || other.labels == filter.labels || held()
        };
        // Another feed may not have seen yet what these readers have written.
        let in_use = self
            .around(spot)
            .filter(|(_, other)| other.read_at(spot).is_some());
        let covering = in_use.chain(self.around(spot)).find(covers);
        let filter = match covering {
            Some((covering, _)) => covering.clone(),
            None => self.add_interest(filter, new_feeds),
        };
        if let Some(interest) = self.interests.get_mut(&filter) {
            interest.readers.insert((spot.clone(), reader));
        }
        filter
    }

    pub fn close(&mut self, filter: &Filter, spot: &Spot, reader: Reader) {
        let Some(interest) = self.interests.get_mut(filter) else {
            return;
        };
        interest.readers.remove(&(spot.clone(), reader));
        if interest.readers.is_empty() {
            let feed = interest.feed;
            self.interests.remove(filter);
            self.drop_interest(feed, filter);
        }
    }

    /// The objects of the feed behind an interest, if they can be trusted.
    pub fn objects(&mut self, filter: &Filter) -> Result<&BTreeMap<Spot, Object>, Blind> {
        let interest = self.interests.get_mut(filter).ok_or(Blind::Loading)?;
        let feed = &self.feeds[&interest.feed];
        let unfilled = feed.unfilled.contains(filter).then_some(Blind::Loading);
        match feed.blind.clone().or(unfilled) {
            None => Ok(&feed.objects),
            Some(blind) => {
                interest.awaited = true;
                Err(blind)
            }
        }
    }

    pub fn peek(&self, spot: &Spot) -> Option<Object> {
        let mut feeds = self.feeds.values().filter(|feed| feed.blind.is_none());
        feeds.find_map(|feed| feed.objects.get(spot)).cloned()
    }

    /// Whether a feed that looks sound has yet to bring the object with these labels.
    pub fn lags(&self, spot: &Spot, labels: &PackedLabels) -> bool {
        self.around(spot).any(|(filter, interest)| {
            let feed = &self.feeds[&interest.feed];
            let held = feed.objects.get(spot);
            feed.blind.is_none()
                && held.map_or(filter.labels.matches(labels), |held| {
                    PackedLabels::from(held.labels()) != *labels
                })
        })
    }

    /// Takes an event from a feed's watch, and gives the readers to wake.
    pub fn observe(&mut self, id: FeedId, arrival: &Arrival, presence: Presence) -> Vec<Reader> {
        if let Some(feed) = self.feeds.get_mut(&id) {
            feed.position = arrival.object.version;
        }
        self.store(id, arrival, presence)
    }

    /// Takes the reply to our own write, so that nothing waits for its echo.
    pub fn written(&mut self, arrival: &Arrival, presence: Presence) -> Vec<Reader> {
        let version = arrival.object.version;
        let is_news = |feed: &Feed| {
            let seen = version.is_some() && version <= feed.position;
            feed.blind.is_none() && (presence == Presence::Deleted || !seen)
        };
        let feeds = self.feeds.iter().filter(|(_, feed)| is_news(feed));
        let feeds: Vec<FeedId> = feeds.map(|(id, _)| *id).collect();
        let stored = feeds
            .into_iter()
            .map(|id| self.store(id, arrival, presence));
        stored.flatten().collect()
    }

    pub fn wants(&self, id: FeedId, spot: &Spot, labels: &Labels) -> bool {
        self.around(spot)
            .any(|(filter, interest)| interest.feed == id && filter.labels.matches(labels))
    }

    /// The interests that a list which starts now will fill.
    pub fn unfilled(&self, id: FeedId) -> Vec<Arc<Filter>> {
        let feed = self.feeds.get(&id).into_iter();
        feed.flat_map(|feed| &feed.unfilled).cloned().collect()
    }

    /// Replaces a feed's objects with a list.
    pub fn replace(
        &mut self,
        id: FeedId,
        mut objects: BTreeMap<Spot, Object>,
        version: Option<u64>,
    ) -> Vec<Reader> {
        let Some(feed) = self.feeds.get_mut(&id) else {
            return Vec::new();
        };
        let mut changed = Vec::new();
        for (spot, old) in std::mem::take(&mut feed.objects) {
            let written_since = feed.blind.is_none() && version.is_some() && old.version > version;
            if written_since || objects.get(&spot) == Some(&old) {
                objects.remove(&spot);
                feed.objects.insert(spot, old);
            } else if !objects.contains_key(&spot) {
                changed.push(spot);
            }
        }
        changed.extend(objects.keys().cloned());
        feed.objects.append(&mut objects);
        feed.position = version;
        let readers = changed.iter().flat_map(|spot| self.readers_of(id, spot));
        readers.collect()
    }

    /// Adds objects that were listed for interests which came after the feed's own list.
    pub fn add(&mut self, id: FeedId, arrivals: &[Arrival]) -> Vec<Reader> {
        let stored = arrivals.iter();
        let stored = stored.flat_map(|arrival| self.store(id, arrival, Presence::Present));
        stored.collect()
    }

    /// Notes that a list has covered these interests.
    pub fn filled(&mut self, id: FeedId, filters: &[Arc<Filter>]) -> Vec<Reader> {
        let Some(feed) = self.feeds.get_mut(&id) else {
            return Vec::new();
        };
        // By address: an equal interest that was added during the list missed part of it.
        for filter in filters {
            if feed
                .unfilled
                .get(filter)
                .is_some_and(|same| Arc::ptr_eq(same, filter))
            {
                feed.unfilled.remove(filter);
            }
        }
        if !feed.unfilled.is_empty() {
            feed.gaps.notify_one();
        }
        if feed.blind.is_some() {
            return Vec::new();
        }
        let mut readers = Vec::new();
        for filter in filters {
            if let Some(interest) = self.interests.get_mut(filter) {
                readers.extend(interest.take_waiting());
            }
        }
        readers
    }

    /// Says whether a feed's objects can be trusted, and gives the readers whose view that changes.
    pub fn set_blind(&mut self, id: FeedId, blind: Option<Blind>) -> Vec<Reader> {
        let Some(feed) = self.feeds.get_mut(&id).filter(|feed| feed.blind != blind) else {
            return Vec::new();
        };
        let failed = matches!(blind, Some(Blind::Failed(_)));
        let newly_failed = failed && !matches!(feed.blind, Some(Blind::Failed(_)));
        let reloading = blind == Some(Blind::Loading);
        feed.blind = blind;
        if !feed.unfilled.is_empty() {
            feed.gaps.notify_one();
        }
        let interests = self.interests.values_mut();
        let interests = interests.filter(|interest| interest.feed == id && !reloading);
        interests
            .flat_map(|interest| {
                interest.awaited |= newly_failed;
                interest.take_waiting()
            })
            .collect()
    }

    fn store(&mut self, id: FeedId, arrival: &Arrival, presence: Presence) -> Vec<Reader> {
        let Arrival {
            spot,
            labels,
            object,
        } = arrival;
        let keep = presence == Presence::Present && self.wants(id, spot, labels);
        let Some(feed) = self.feeds.get(&id) else {
            return Vec::new();
        };
        let old = feed.objects.get(spot);
        let outdated =
            object.version.is_some() && old.is_some_and(|old| old.version > object.version);
        if outdated || old == keep.then_some(object) {
            return Vec::new();
        }
        let key = keep.then(|| self.as_read(spot));
        let feed = self.feeds.get_mut(&id).expect("it was just read");
        match key {
            Some(key) => feed.objects.insert(key, object.clone()),
            None => feed.objects.remove(spot),
        };
        self.readers_of(id, spot)
    }

    /// An equal spot that shares its text with a reader's, if there is one.
    fn as_read(&self, spot: &Spot) -> Spot {
        let same = self.around(spot).find_map(|(_, other)| other.read_at(spot));
        same.unwrap_or(spot).clone()
    }

    /// The interests whose spot includes this one, the narrowest first.
    fn around(&self, spot: &Spot) -> impl Iterator<Item = (&Arc<Filter>, &Interest)> {
        spot.and_wider().flat_map(|wider| {
            let from = self.interests.range(Arc::new(Filter::at(wider.clone()))..);
            from.take_while(move |(filter, _)| filter.spot == wider)
        })
    }

    fn readers_of(&self, id: FeedId, spot: &Spot) -> Vec<Reader> {
        let mut readers = Vec::new();
        for (_, interest) in self.around(spot).filter(|(_, other)| other.feed == id) {
            for wider in spot.and_wider() {
                let from = interest.readers.range((wider.clone(), Reader::Facts)..);
                let there = from.take_while(|(read, _)| *read == wider);
                readers.extend(there.map(|(_, reader)| reader.clone()));
            }
        }
        readers
    }

    fn add_interest(&mut self, filter: Filter, new_feeds: &mut Vec<NewFeed>) -> Arc<Filter> {
        let id = match self.shared_feed {
            Some(id) => id,
            None if self.feeds.len() < FILTERED_FEEDS => self.add_feed(filter.clone(), new_feeds),
            None => {
                let everything = Filter::at(Spot::new(self.id.namespace.clone(), ""));
                let id = self.add_feed(everything, new_feeds);
                *self.shared_feed.insert(id)
            }
        };
        let filter = Arc::new(filter);
        if let Some(feed) = self.feeds.get_mut(&id) {
            feed.interests += 1;
            feed.unfilled.insert(filter.clone());
            if feed.blind.is_none() {
                feed.gaps.notify_one();
            }
        }
        let interest = Interest {
            feed: id,
            readers: BTreeSet::new(),
            awaited: false,
        };
        self.interests.insert(filter.clone(), interest);
        filter
    }

    fn add_feed(&mut self, filter: Filter, new_feeds: &mut Vec<NewFeed>) -> FeedId {
        let start = NewFeed {
            shelf: self.id.clone(),
            id: crate::engine::unique_number(),
            filter,
            gaps: Arc::default(),
            stop: CancellationToken::new(),
        };
        let feed = Feed {
            objects: BTreeMap::new(),
            blind: Some(Blind::Loading),
            position: None,
            interests: 0,
            unfilled: BTreeSet::new(),
            gaps: start.gaps.clone(),
            _stop: start.stop.clone().drop_guard(),
        };
        let id = start.id;
        self.feeds.insert(id, feed);
        new_feeds.push(start);
        id
    }

    fn drop_interest(&mut self, id: FeedId, filter: &Filter) {
        let Some(feed) = self.feeds.get_mut(&id) else {
            return;
        };
        feed.unfilled.remove(filter);
        feed.interests -= 1;
        if feed.interests == 0 {
            self.feeds.remove(&id);
            self.shared_feed.take_if(|shared| *shared == id);
            return;
        }
        let namespace = &filter.spot.namespace;
        let held = self.feeds[&id].objects.range(&filter.spot..);
        let unwanted: Vec<Spot> = held
            .take_while(|(spot, _)| namespace.is_empty() || filter.spot.includes(spot))
            .filter(|(spot, _)| filter.spot.includes(spot))
            .filter(|(spot, object)| !self.wants(id, spot, &object.labels()))
            .map(|(spot, _)| spot.clone())
            .collect();
        if let Some(feed) = self.feeds.get_mut(&id) {
            unwanted
                .iter()
                .for_each(|spot| drop(feed.objects.remove(spot)));
        }
    }
}

impl Interest {
    fn take_waiting(&mut self) -> Vec<Reader> {
        match std::mem::take(&mut self.awaited) {
            true => self.readers.iter().map(|(_, r)| r.clone()).collect(),
            false => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests;
