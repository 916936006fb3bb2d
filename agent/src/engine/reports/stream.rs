//! Turns the journal into reports that hold only what this stream has not yet carried.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use muster_proto::{PART_BYTES, v1};
use prost::Message;
use sha2::{Digest, Sha256};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::{
    journal::Results,
    rolls::{RollView, Standing},
};
use crate::engine::{
    cluster::{Blind, object::Name},
    state::{Shared, State},
};

/// Results wait this long, so that they leave after the writes that they are about.
const GATHER: Duration = Duration::from_millis(20);
const SHORTEST_GAP: Duration = Duration::from_millis(100);
/// A new version that settles within this time is never reported as Unknown in between.
const SETTLING: Duration = Duration::from_secs(1);
const NAMES_PER_PART: usize = 4000;

#[derive(Default)]
struct SentSelection {
    epoch: Option<u64>,
    members: BTreeSet<Name>,
    unknown: String,
}

#[derive(Default)]
struct SentRoll {
    /// The generation, and why it is unknown.
    outline: Option<(i64, String)>,
    members: BTreeMap<Name, Standing>,
}

struct SentPolicy {
    digest: [u8; 32],
    kinds: usize,
}

/// What the hub has been told, and what is ready to tell it.
#[derive(Default)]
struct Sent {
    selections: BTreeMap<String, SentSelection>,
    rolls: BTreeMap<String, SentRoll>,
    policies: BTreeMap<Name, SentPolicy>,
    facts: Option<v1::ClusterFacts>,
    revision: u64,
    ready: VecDeque<v1::Report>,
    last_part_bytes: usize,
}

/// The reports for one stream. The first ones carry everything.
pub struct Reports {
    shared: Arc<Shared>,
    stream: u64,
    news: watch::Receiver<()>,
    not_before: Instant,
    sent: Sent,
}

impl Reports {
    pub(in crate::engine) fn new(shared: Arc<Shared>) -> Self {
        let stream = crate::engine::unique_number();
        let mut state = shared.lock();
        state.journal.stream = Some(stream);
        state.journal.results = Results {
            since: Some(Instant::now()),
            policies: state
                .policies
                .keys()
                .chain(&state.orphans)
                .cloned()
                .collect(),
            members: BTreeSet::new(),
            all_rolls: true,
            facts: true,
        };
        let news = state.journal.news.subscribe();
        drop(state);
        Self {
            shared,
            stream,
            news,
            not_before: Instant::now(),
            sent: Sent::default(),
        }
    }

    /// Waits for a change. Safe to cancel.
    pub async fn next(&mut self) -> v1::Report {
        loop {
            if let Some(report) = self.sent.ready.pop_front() {
                return report;
            }
            self.news.mark_unchanged();
            let due = self.collect();
            if self.sent.ready.is_empty() {
                tokio::select! {
                    _ = self.news.changed() => {}
                    () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
                }
            }
        }
    }

    /// Gives the time at which the results that it left are due.
    fn collect(&mut self) -> Option<Instant> {
        let mut state = self.shared.lock();
        if state.journal.stream != Some(self.stream) {
            return None;
        }
        self.sent.add_selections(&mut state);
        let due = self.not_before.max(state.journal.results.since? + GATHER);
        let now = Instant::now();
        if due > now {
            return Some(due);
        }
        let results = std::mem::take(&mut state.journal.results);
        self.sent.add_results(&mut state, results, now);
        if !self.sent.ready.is_empty() {
            self.not_before = now + SHORTEST_GAP;
        }
        state.journal.results.since.map(|since| since + GATHER)
    }
}

impl Drop for Reports {
    fn drop(&mut self) {
        let journal = &mut self.shared.lock().journal;
        journal.stream.take_if(|stream| *stream == self.stream);
    }
}

impl Sent {
    /// The report that has room for a part of this size.
    fn report(&mut self, bytes: usize) -> &mut v1::Report {
        self.last_part_bytes += bytes;
        if self.ready.is_empty() || self.last_part_bytes > PART_BYTES {
            self.ready.push_back(v1::Report::default());
            self.last_part_bytes = bytes;
        }
        self.ready.back_mut().expect("one was just added")
    }

    fn add_selections(&mut self, state: &mut State) {
        let changed = std::mem::take(&mut state.journal.namespaces);
        let gone = self
            .selections
            .extract_if(.., |id, _| !state.selections.contains_key(id));
        let mut parts: Vec<v1::Selection> = gone
            .map(|(id, _)| v1::Selection {
                id,
                dropped: true,
                ..v1::Selection::default()
            })
            .collect();
        // One that is loading is about to be known, and nothing can be said of it yet.
        let selections = state.selections.values();
        for selection in selections.filter(|selection| selection.blind != Some(Blind::Loading)) {
            let sent = self.selections.entry(selection.id.clone()).or_default();
            let moved: Vec<Name> = match sent.epoch == Some(selection.epoch) {
                true => {
                    let differs = |name: &&Name| {
                        sent.members.contains(*name) != selection.members.contains(*name)
                    };
                    changed.iter().filter(differs).cloned().collect()
                }
                false => selection
                    .members
                    .symmetric_difference(&sent.members)
                    .cloned()
                    .collect(),
            };
            let is_new = sent.epoch.replace(selection.epoch).is_none();
            let unknown = selection.doubt().unwrap_or_default();
            let is_news = std::mem::replace(&mut sent.unknown, unknown.clone()) != unknown;
            for (index, names) in parts_of(&moved, is_new || is_news).enumerate() {
                let mut part = v1::Selection {
                    id: selection.id.clone(),
                    description: selection.selector.to_string(),
                    reset: is_new && index == 0,
                    unknown: unknown.clone(),
                    ..v1::Selection::default()
                };
                for name in names {
                    if sent.members.remove(name) {
                        part.removed.push(name.to_string());
                    } else {
                        sent.members.insert(name.clone());
                        part.added.push(name.to_string());
                    }
                }
                parts.push(part);
            }
        }
        for part in parts {
            self.report(part.encoded_len()).selections.push(part);
        }
    }

    fn add_results(&mut self, state: &mut State, results: Results, now: Instant) {
        let mut is_whole = true;
        for id in results.policies {
            if self.should_settle_first(state, &id, now) {
                state.journal.note_policy(&id);
                is_whole = false;
            } else {
                self.add_policy(state.result(&id), id);
            }
        }
        if state.namespaces.known() == Err(Blind::Loading) {
            is_whole = false;
        } else {
            self.add_rolls(state, (!results.all_rolls).then_some(&results.members));
        }
        let facts = results.facts.then(|| state.cluster_facts()).flatten();
        if facts.is_some() && facts != self.facts {
            self.facts.clone_from(&facts);
            self.report(0).facts = facts;
        }
        if is_whole && self.revision != state.revision {
            self.revision = state.revision;
            self.report(0).revision = state.revision;
        }
    }

    fn should_settle_first(&self, state: &State, id: &Name, now: Instant) -> bool {
        state.policies.get(id).is_some_and(|policy| {
            let is_recent = policy
                .owed_since
                .is_some_and(|since| now < since + SETTLING);
            // The hub must know a kind before a crash can leave objects of it behind.
            let told = self.policies.get(id).map_or(0, |sent| sent.kinds);
            let has_new_kinds = policy.terms.prunes() && policy.pruning.kinds.len() > told;
            is_recent && !has_new_kinds && state.state_of(policy).is_none()
        })
    }

    fn add_policy(&mut self, result: Option<v1::PolicyResult>, id: Name) {
        let Some(result) = result else {
            self.policies.remove(&id);
            return self.report(id.len()).dropped.push(id.to_string());
        };
        let bytes = result.encode_to_vec();
        let (digest, kinds) = (Sha256::digest(&bytes).into(), result.kinds.len());
        let before = self.policies.insert(id, SentPolicy { digest, kinds });
        if before.is_none_or(|before| before.digest != digest) {
            self.report(bytes.len()).policies.push(result);
        }
    }

    /// Looks at the `changed` members, or at all.
    fn add_rolls(&mut self, state: &State, changed: Option<&BTreeSet<Name>>) {
        if changed.is_some_and(BTreeSet::is_empty) {
            return;
        }
        let rolls = &state.orders.rolls;
        let gone = self.rolls.extract_if(.., |id, _| !rolls.contains_key(id));
        let mut parts: Vec<v1::RollResult> = gone
            .map(|(roll, _)| v1::RollResult {
                roll,
                dropped: true,
                ..v1::RollResult::default()
            })
            .collect();
        for (id, roll) in rolls {
            let view = RollView::new(state, id, roll);
            let sent = self.rolls.entry(id.clone()).or_default();
            let names: BTreeSet<Name> = match changed {
                _ if state.namespaces.known().is_err() => BTreeSet::new(),
                Some(changed) => changed.clone(),
                None => view
                    .candidates()
                    .chain(sent.members.keys().cloned())
                    .collect(),
            };
            let moved = names.into_iter().filter_map(|name| {
                let standing = view.standing(&name);
                let before = match standing {
                    Some(standing) => sent.members.insert(name.clone(), standing),
                    None => sent.members.remove(&name),
                };
                let (state, reason) = standing.unwrap_or_default();
                (before != standing).then(|| v1::Member {
                    namespace: name.to_string(),
                    state: state.into(),
                    reason: reason.into(),
                })
            });
            let moved: Vec<v1::Member> = moved.collect();
            let outline = (roll.generation(), view.doubt().unwrap_or_default());
            let before = sent.outline.replace(outline.clone());
            let is_news = before.as_ref() != Some(&outline);
            parts.extend(
                parts_of(&moved, is_news)
                    .enumerate()
                    .map(|(index, members)| v1::RollResult {
                        roll: id.clone(),
                        generation: outline.0,
                        reset: before.is_none() && index == 0,
                        members: members.to_vec(),
                        unknown: outline.1.clone(),
                        dropped: false,
                    }),
            );
        }
        for part in parts {
            self.report(part.encoded_len()).rolls.push(part);
        }
    }
}

/// A long list in pieces. An empty one is a piece too if there is other news to carry.
fn parts_of<T>(items: &[T], even_if_empty: bool) -> impl Iterator<Item = &[T]> {
    let empty = (even_if_empty && items.is_empty()).then_some(items);
    items.chunks(NAMES_PER_PART).chain(empty)
}
