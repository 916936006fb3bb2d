use serde_json::json;

use super::*;
use crate::engine::testing::resource;

struct Bench {
    shelf: Shelf,
    feeds: Vec<NewFeed>,
}

fn secret(namespace: &str, name: &str, version: u64) -> Arrival {
    let metadata =
        json!({"namespace": namespace, "name": name, "resourceVersion": version.to_string()});
    Arrival::new(&resource("Secret"), json!({ "metadata": metadata }))
}

impl Bench {
    fn new() -> Self {
        let id = ShelfId {
            resource: resource("Secret"),
            namespace: "".into(),
        };
        Self {
            shelf: Shelf::new(id),
            feeds: Vec::new(),
        }
    }

    fn read(&mut self, namespace: &str, name: &str, reader: u64) -> Arc<Filter> {
        let (spot, filter) = (Spot::new(namespace, name), Filter::at(Spot::new("", name)));
        let reader = Reader::Probe(reader);
        self.shelf.open(&spot, filter, reader, &mut self.feeds)
    }

    /// Gives the newest feed an empty list.
    fn sync(&mut self) -> FeedId {
        let id = self.feeds.last().unwrap().id;
        let unfilled = self.shelf.unfilled(id);
        self.shelf.replace(id, BTreeMap::new(), Some(1));
        self.shelf.filled(id, &unfilled);
        self.shelf.set_blind(id, None);
        id
    }
}

#[test]
fn nothing_is_absent_until_listed_or_after_a_failure() {
    let mut bench = Bench::new();
    let filter = bench.read("shop", "pull", 1);
    assert_eq!(bench.shelf.objects(&filter), Err(Blind::Loading));
    let feed = bench.sync();
    assert!(bench.shelf.objects(&filter).unwrap().is_empty());
    let failed = Blind::Failed("forbidden".into());
    let woken = bench.shelf.set_blind(feed, Some(failed.clone()));
    assert_eq!(woken, [Reader::Probe(1)]);
    assert_eq!(bench.shelf.objects(&filter), Err(failed));
}

#[test]
fn one_watch_serves_a_name_everywhere_and_a_change_wakes_its_reader_alone() {
    let mut bench = Bench::new();
    bench.read("shop", "pull", 1);
    bench.read("bank", "pull", 2);
    assert_eq!(bench.feeds.len(), 1);
    let feed = bench.sync();
    let event = secret("bank", "pull", 2);
    let woken = bench.shelf.observe(feed, &event, Presence::Present);
    assert_eq!(woken, [Reader::Probe(2)]);
}

#[test]
fn the_echo_of_a_write_wakes_nobody_and_a_late_reply_revives_nothing() {
    let mut bench = Bench::new();
    let filter = bench.read("shop", "pull", 1);
    let feed = bench.sync();
    let (created, deleted) = (secret("shop", "pull", 2), secret("shop", "pull", 3));
    assert_eq!(bench.shelf.written(&created, Presence::Present).len(), 1);
    assert_eq!(bench.shelf.observe(feed, &created, Presence::Present), []);
    bench.shelf.observe(feed, &deleted, Presence::Deleted);
    bench.shelf.written(&created, Presence::Present);
    assert!(bench.shelf.objects(&filter).unwrap().is_empty());
}

#[test]
fn many_names_share_one_watch_that_keeps_only_them() {
    let mut bench = Bench::new();
    let filters: Vec<_> = (0..60)
        .map(|n| bench.read("shop", &format!("s{n}"), n))
        .collect();
    assert_eq!(bench.feeds.len(), FILTERED_FEEDS + 1);
    let feed = bench.sync();
    for name in ["s58", "s59", "unrelated"] {
        let event = secret("shop", name, 2);
        bench.shelf.observe(feed, &event, Presence::Present);
    }
    assert_eq!(bench.shelf.objects(&filters[58]).unwrap().len(), 2);

    let spot = Spot::new("shop", "s59");
    bench.shelf.close(&filters[59], &spot, Reader::Probe(59));
    assert_eq!(bench.shelf.objects(&filters[58]).unwrap().len(), 1);

    let late = bench.read("shop", "unrelated", 60);
    assert_eq!(bench.shelf.objects(&late), Err(Blind::Loading));
}

#[test]
fn the_last_reader_stops_the_watch() {
    let mut bench = Bench::new();
    let filter = bench.read("shop", "pull", 1);
    let spot = Spot::new("shop", "pull");
    bench.shelf.close(&filter, &spot, Reader::Probe(1));
    assert!(bench.feeds[0].stop.is_cancelled() && bench.shelf.is_unused());
}
