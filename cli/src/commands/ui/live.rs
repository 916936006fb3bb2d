//! One watch of the hub, which tells every open page when to read again.

use std::{collections::VecDeque, time::Duration};

use axum::{
    extract::{Query, State},
    response::{IntoResponse, Response},
};
use muster_proto::v1::{Event, event::Change};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{
    client::{
        Client,
        events::{Follower, News},
    },
    output::{self, json::Json},
};

const FEED_EVENTS: usize = 200;
const FEED_NAMES: usize = 100;
/// Pages show ages, so they read again after this long even if nothing happened.
const LONGEST_POLL: Duration = Duration::from_secs(20);

pub type Shared = watch::Receiver<Live>;

pub struct Live {
    pub hub: Client,
    /// Grows with every change.
    sequence: u64,
    /// Why the hub cannot be reached.
    lost: Option<String>,
    /// Selection changes, newest first.
    feed: VecDeque<FeedEntry>,
}

/// An event with its lists of names cut short, and how long they were.
struct FeedEntry {
    event: Event,
    added: usize,
    removed: usize,
}

impl Live {
    pub fn new(hub: Client) -> Self {
        Self {
            hub,
            sequence: 1,
            lost: None,
            feed: VecDeque::new(),
        }
    }

    fn remember(&mut self, mut event: Event) {
        let Some(Change::Selection(selection)) = &mut event.change else {
            return;
        };
        let added = if selection.reset {
            selection.size as usize
        } else {
            selection.added.len()
        };
        let removed = selection.removed.len();
        selection.added.truncate(FEED_NAMES);
        selection.removed.truncate(FEED_NAMES);
        self.feed.push_front(FeedEntry {
            event,
            added,
            removed,
        });
        self.feed.truncate(FEED_EVENTS);
    }
}

/// Ends only if the hub refuses the watch.
pub async fn follow(mut follower: Follower, publisher: watch::Sender<Live>) -> anyhow::Result<()> {
    loop {
        let news = follower.next().await?;
        publisher.send_modify(|live| {
            live.sequence += 1;
            match news {
                News::Events(batch) => batch
                    .events
                    .into_iter()
                    .for_each(|event| live.remember(event)),
                News::Lost(error) => live.lost = Some(output::describe(&error)),
                News::Back(hub) => (live.hub, live.lost) = (hub, None),
            }
        });
    }
}

#[derive(Deserialize)]
pub struct After {
    after: u64,
}

/// Answers once something has changed since `after`.
pub async fn changes(
    State(mut live): State<Shared>,
    Query(After { after }): Query<After>,
) -> Response {
    let _ = tokio::time::timeout(LONGEST_POLL, live.wait_for(|live| live.sequence != after)).await;
    let live = live.borrow();
    axum::Json(serde_json::json!({"sequence": live.sequence, "lost": live.lost})).into_response()
}

pub async fn feed(State(live): State<Shared>) -> Response {
    #[derive(Serialize)]
    struct Entry<'a> {
        event: Json<'a, Event>,
        added: usize,
        removed: usize,
    }
    let live = live.borrow();
    let entries = live.feed.iter().map(|entry| Entry {
        event: Json(&entry.event),
        added: entry.added,
        removed: entry.removed,
    });
    axum::Json(entries.collect::<Vec<_>>()).into_response()
}
