//! Takes in what agents report.

use std::{collections::BTreeSet, mem};

use jiff::Timestamp;
use muster_proto::{
    keys,
    time::from_proto,
    v1::{
        MemberState, Phase, PolicyResult, Report, ResultEvent, RollResult, Selection,
        SelectionEvent, State, event::Change,
    },
};
use prost::Message;
use tonic::Status;

use super::{Index, Purpose, cluster::Seen, events::Subject};
use crate::{
    Name,
    limits::{FACTS_BYTES, KINDS, REPORTED_ENTRIES, REPORTED_NAMESPACES, RESULT_BYTES},
    session::Session,
};

/// How much of a message, and how many namespaces of a new selection, an event carries.
const EVENT_TEXT_BYTES: usize = 512;
const EVENT_NAMESPACES: usize = 100;

fn within(amount: usize, limit: usize, what: &str) -> Result<(), Status> {
    if amount > limit {
        return Err(Status::resource_exhausted(format!(
            "an agent may report at most {limit} {what}"
        )));
    }
    Ok(())
}

fn shorten(text: &str) -> String {
    match text.floor_char_boundary(EVENT_TEXT_BYTES) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}

impl Index {
    /// A report counts only for the cluster that its stream serves.
    pub fn report(&mut self, session: &Session, report: Report) -> Result<(), Status> {
        let Some(cluster) = self.served_by(session) else {
            return Ok(());
        };
        let name = &cluster.name.clone();
        if let Some(facts) = report.facts {
            within(facts.encoded_len(), FACTS_BYTES, "bytes of claims")?;
            self.notices.facts.insert(name.clone(), facts.clone());
            self.stale.mark_cluster(name);
            self.set_facts(name, facts);
        }
        for id in &report.dropped {
            self.take_dropped(name, id);
        }
        for selection in report.selections {
            self.take_selection(name, selection)?;
        }
        for result in report.policies {
            self.take_result(name, result)?;
        }
        for roll in report.rolls {
            self.take_roll(name, roll)?;
        }
        // A later revision is one from the history that a restored hub has lost.
        if (1..=self.revision()).contains(&report.revision) {
            self.take_revision(name, report.revision);
        }
        Ok(())
    }

    fn take_revision(&mut self, name: &Name, revision: u64) {
        let Some(cluster) = self.clusters.get_mut(name) else {
            return;
        };
        let before = mem::replace(&mut cluster.revision, revision);
        for slot in cluster.slots.iter().filter(|slot| slot.needs > before) {
            let policy = &self.policies[slot.policy];
            self.stale.mark(&policy.root);
            if slot.holding || slot.purpose() == Some(Purpose::Withdraw) {
                self.notices.prunes.insert(policy.id.clone());
            }
        }
        if before == 0 {
            // The stream's opening reports are complete, so what they left out is gone.
            cluster.selections.retain(|_, selected| selected.fresh);
            cluster.rolls.retain(|_, members| members.fresh);
            for at in (0..cluster.slots.len()).rev() {
                let slot = &mut cluster.slots[at];
                if slot.want.is_none() && slot.seen.take_if(|seen| !seen.fresh).is_some() {
                    cluster.tidy(at, &mut self.policies);
                }
            }
        }
    }

    fn take_dropped(&mut self, name: &Name, id: &str) {
        let (Some(cluster), Some(no)) = (self.clusters.get_mut(name), self.policies.find(id))
        else {
            return;
        };
        let Ok(at) = cluster.position(no) else { return };
        let slot = &mut cluster.slots[at];
        (slot.seen, slot.matches, slot.holding, slot.verdict) =
            (None, false, false, State::Unspecified);
        self.stale.mark(&self.policies[no].root);
        cluster.tidy(at, &mut self.policies);
    }

    fn take_result(&mut self, name: &Name, mut result: PolicyResult) -> Result<(), Status> {
        let Some(cluster) = self.clusters.get_mut(name) else {
            return Ok(());
        };
        within(result.encoded_len(), RESULT_BYTES, "bytes in one result")?;
        if self
            .policies
            .find(&result.policy)
            .is_none_or(|no| cluster.slot(no).is_none())
        {
            within(cluster.slots.len() + 1, REPORTED_ENTRIES, "policies")?;
        }
        let Some(no) = self.policies.find_or_add(&result.policy) else {
            return Ok(());
        };
        let at = cluster.slot_or_add(no, &mut self.policies);
        let (slot, policy) = (&mut cluster.slots[at], &self.policies[no]);

        let history = mem::take(&mut result.history).into_iter().map(|past| {
            (
                past.time.map(from_proto).unwrap_or_default(),
                past.state(),
                self.texts.get(&past.message),
            )
        });
        let seen = Seen {
            history: history.collect(),
            fresh: true,
            at: Timestamp::now(),
            hash: self.texts.get(&mem::take(&mut result.hash)),
            selection: self.texts.get(&result.selection),
            phase: result.phase(),
            owned: result.owned,
            counting: result.counting,
            clean: result.clean,
            hold: result.hold.take().map(Box::new),
            body: self.bodies.get(&result.encode_to_vec()),
        };
        let old = slot.seen.take();
        let hold_changed = old.as_ref().and_then(|old| old.hold.as_ref()) != seen.hold.as_ref();
        if let Some(release) = slot.release() {
            if hold_changed || seen.hold.is_some() || seen.phase == Phase::Withdrawn {
                self.notices.prunes.insert(policy.id.clone());
            }
            for kind in result
                .kinds
                .iter()
                .filter(|kind| !release.kinds.contains(kind))
            {
                let noticed = self.notices.kinds.entry(policy.id.clone()).or_default();
                if noticed.len() < KINDS && !noticed.contains(kind) {
                    noticed.push(kind.clone());
                }
            }
        }
        let verdict = match result.state() {
            State::Unspecified => State::Unknown,
            state => state,
        };
        let counts = result.counts.unwrap_or_default();
        let previous = mem::replace(&mut slot.verdict, verdict);
        let differs = previous != verdict || slot.counts != counts || hold_changed;
        (slot.counts, slot.holding) = (counts, seen.hold.is_some());
        slot.seen = Some(Box::new(seen));
        slot.rematch();
        self.stale.mark(&policy.root);

        if differs && slot.is_shown() {
            let event = ResultEvent {
                message: shorten(&result.message),
                policy: result.policy,
                state: verdict.into(),
                previous: previous.into(),
                counts: Some(counts),
                held: slot.awaiting_approval(policy).map_or(0, |hold| hold.count),
            };
            self.events.push(
                name,
                Subject::Result(policy.id.clone()),
                Change::Result(event),
            );
        }
        Ok(())
    }

    fn take_selection(&mut self, name: &Name, selection: Selection) -> Result<(), Status> {
        let Some(cluster) = self.clusters.get_mut(name) else {
            return Ok(());
        };
        let id = self.texts.get(&selection.id);
        if selection.dropped {
            cluster.selections.remove(&id);
            return Ok(());
        }
        let is_new = !cluster.selections.contains_key(&id);
        within(
            cluster.selections.len() + usize::from(is_new),
            REPORTED_ENTRIES,
            "selections",
        )?;
        let selected = cluster.selections.entry(id.clone()).or_default();
        let kept = if selection.reset {
            0
        } else {
            selected.namespaces.len()
        };
        within(
            kept + selection.added.len(),
            REPORTED_NAMESPACES,
            "namespaces in one selection",
        )?;
        selected.fresh = true;
        if !selection.description.is_empty() {
            selected.description = selection.description;
        }
        let sight_changed = selected.unknown != selection.unknown;
        selected.unknown = selection.unknown;

        let added = selection
            .added
            .iter()
            .map(|namespace| self.texts.get(namespace));
        // Each is a namespace, and whether it entered.
        let mut moves = Vec::new();
        let mut replaced = is_new;
        if selection.reset || is_new {
            let old = mem::replace(&mut selected.namespaces, added.collect::<BTreeSet<_>>());
            let differences = old
                .symmetric_difference(&selected.namespaces)
                .take(EVENT_NAMESPACES + 1);
            moves
                .extend(differences.map(|namespace| (namespace.clone(), !old.contains(namespace))));
            // A long list may come in parts, and then the difference is no real one.
            replaced |= moves.len() > EVENT_NAMESPACES
                || (!moves.is_empty() && selected.namespaces.len() > EVENT_NAMESPACES);
        } else {
            let left = selection
                .removed
                .iter()
                .filter_map(|namespace| selected.namespaces.take(namespace.as_str()));
            moves.extend(left.map(|namespace| (namespace, false)));
            let entered = added.filter(|namespace| selected.namespaces.insert(namespace.clone()));
            moves.extend(entered.map(|namespace| (namespace, true)));
        }

        let base = SelectionEvent {
            id: selection.id,
            description: shorten(&selected.description),
            size: selected.namespaces.len() as u32,
            unknown: shorten(&selected.unknown),
            ..SelectionEvent::default()
        };
        if replaced || sight_changed {
            let first = selected
                .namespaces
                .iter()
                .take(EVENT_NAMESPACES)
                .map(Name::to_string);
            let event = SelectionEvent {
                reset: true,
                added: first.collect(),
                ..base.clone()
            };
            self.events.push(
                name,
                Subject::Selection(id.clone()),
                Change::Selection(event),
            );
        }
        for (namespace, entered) in moves.into_iter().filter(|_| !replaced) {
            let mut event = base.clone();
            if entered {
                &mut event.added
            } else {
                &mut event.removed
            }
            .push(namespace.to_string());
            self.events.push(
                name,
                Subject::Member {
                    selection: id.clone(),
                    namespace,
                },
                Change::Selection(event),
            );
        }
        Ok(())
    }

    fn take_roll(&mut self, name: &Name, roll: RollResult) -> Result<(), Status> {
        let Some(cluster) = self.clusters.get_mut(name) else {
            return Ok(());
        };
        if let Some(shared) = self.shared.get(keys::roll(&roll.roll).as_str()) {
            self.stale.mark(&shared.document);
        }
        let id = self.texts.get(&roll.roll);
        if roll.dropped {
            cluster.rolls.remove(&id);
            return Ok(());
        }
        let is_new = !cluster.rolls.contains_key(&id);
        within(
            cluster.rolls.len() + usize::from(is_new),
            REPORTED_ENTRIES,
            "rolls",
        )?;
        let held = cluster.rolls.entry(id).or_default();
        (held.fresh, held.generation, held.unknown) = (true, roll.generation, roll.unknown);
        if roll.reset {
            held.members.clear();
        }
        for member in roll.members {
            match member.state() {
                MemberState::Unspecified => held.members.remove(member.namespace.as_str()),
                state => held.members.insert(
                    self.texts.get(&member.namespace),
                    (state, self.texts.get(&member.reason)),
                ),
            };
            within(
                held.members.len(),
                REPORTED_NAMESPACES,
                "members in one roll",
            )?;
        }
        Ok(())
    }
}
