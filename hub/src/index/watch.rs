//! Reads the event log for one watch.

use muster_proto::v1::{Event, SelectionEvent, WatchResponse, event::Change};
use prost::Message;
use tonic::Status;

use super::{Criteria, Definition, Index, Scope};
use crate::limits::CHUNK_BYTES;

impl Index {
    pub(super) fn cursor(&self, number: u64) -> String {
        format!("{}.{number}", self.position.epoch)
    }

    /// The event number after which a watch starts, and whether it has missed some.
    pub fn watch_from(
        &self,
        criteria: &Criteria,
        cursor: &str,
        replay: u32,
    ) -> Result<(u64, bool), Status> {
        let last = self.events.last();
        if cursor.is_empty() {
            let scope = self.scope_over(criteria, Vec::new());
            let recent = self
                .events
                .after(0)
                .rev()
                .filter(|(_, event)| scope.show(event).is_some());
            return Ok((
                recent
                    .take(replay as usize)
                    .last()
                    .map_or(last, |(number, _)| number - 1),
                false,
            ));
        }
        match cursor
            .split_once('.')
            .map(|(epoch, number)| (epoch, number.parse()))
        {
            Some((epoch, Ok(number))) if epoch == self.position.epoch && number <= last => {
                Ok((number, false))
            }
            Some((_, Ok(_))) => Ok((last, true)),
            _ => Err(Status::invalid_argument(
                "the cursor is not one that a watch gave",
            )),
        }
    }

    /// One message's worth of the events after `number`, which is moved past them.
    pub fn events_after(&self, criteria: &Criteria, number: &mut u64) -> WatchResponse {
        let mut response = WatchResponse {
            missed: !self.events.has_all_after(*number),
            ..WatchResponse::default()
        };
        if *number < self.events.last() {
            let (scope, mut bytes) = (self.scope_over(criteria, Vec::new()), 0);
            for (next, event) in self.events.after(*number) {
                *number = next;
                if let Some(event) = scope.show(event) {
                    bytes += event.encoded_len();
                    response.events.push(event);
                }
                if bytes > CHUNK_BYTES {
                    break;
                }
            }
        }
        response.cursor = self.cursor(*number);
        response
    }
}

impl Scope<'_> {
    /// The event as this filter shows it, if at all.
    fn show(&self, event: &Event) -> Option<Event> {
        let (index, criteria) = (self.index, self.criteria);
        let cluster = index.clusters.get(event.cluster.as_str());
        let named = criteria.selector.is_everything()
            && (criteria.clusters.is_empty() || criteria.clusters.contains(&event.cluster));
        if !cluster.map_or(named, |cluster| criteria.takes_cluster(cluster)) {
            return None;
        }
        let takes_policy = |id: &str| match index.policies.find(id) {
            Some(no) => self.taken[no],
            None => criteria.takes_policy(id, &Definition::default()),
        };
        let (any_member, any_state) = (criteria.member.is_empty(), criteria.states.is_empty());
        let shown = match event.change.as_ref()? {
            Change::Selection(selection) if any_state => {
                let policies = cluster
                    .map(|cluster| self.users(cluster, &selection.id))
                    .unwrap_or_default();
                let held =
                    cluster.and_then(|cluster| cluster.selections.get(selection.id.as_str()));
                let has_member = selection.added.contains(&criteria.member)
                    || selection.removed.contains(&criteria.member)
                    || (selection.reset
                        && selection.added.len() < selection.size as usize
                        && held.is_some_and(|held| {
                            held.namespaces.contains(criteria.member.as_str())
                        }));
                let shown = (any_member || has_member)
                    && (!policies.is_empty() || !criteria.narrows_policies());
                let change = || {
                    Some(Change::Selection(SelectionEvent {
                        policies,
                        ..selection.clone()
                    }))
                };
                return shown.then(|| Event {
                    time: event.time,
                    cluster: event.cluster.clone(),
                    change: change(),
                });
            }
            Change::Selection(_) => false,
            Change::Result(result) => {
                any_member && criteria.takes_state(result.state()) && takes_policy(&result.policy)
            }
            Change::Connection(_) => any_member && any_state,
            Change::Document(outcome) => {
                let document = outcome.document.as_ref()?;
                any_member
                    && any_state
                    && takes_policy(&format!("{}/{}", document.namespace, document.name))
            }
        };
        shown.then(|| event.clone())
    }
}
