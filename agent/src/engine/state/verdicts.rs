//! A policy's one verdict, its history, and the dependencies that wait on it.

use muster_policy::eval;
use muster_proto::v1;

use super::{Cause, State, policy::Policy};
use crate::engine::{cluster::object::Name, selection::NEEDS_LISTING, work::peek::Peek};

pub fn wire_state(state: eval::State) -> v1::State {
    match state {
        eval::State::Compliant => v1::State::Compliant,
        eval::State::Waived => v1::State::Waived,
        eval::State::Unknown => v1::State::Unknown,
        eval::State::Pending => v1::State::Pending,
        eval::State::NonCompliant => v1::State::NonCompliant,
    }
}

impl State {
    /// Notes that a policy's result may have changed.
    pub fn touch(&mut self, id: &Name) {
        if self.touched.insert(id.clone()) {
            self.signals.dispatch.notify_one();
        }
        self.journal.note_policy(id);
    }

    /// A verdict on the whole policy that stands in for those on its objects.
    pub fn ruling(&self, policy: &Policy) -> Option<(v1::State, String)> {
        let terms = &policy.terms;
        if terms.withdrawal.is_some() {
            return Some(match policy.pruning.is_finished() {
                true => (v1::State::Compliant, "withdrawn".into()),
                false => (
                    v1::State::Pending,
                    "withdrawn, and pruning its objects".into(),
                ),
            });
        }
        terms.ruling(policy.unmet.as_deref(), self.selection_of(policy))
    }

    /// `None` while work is owed to the hub's last change.
    pub fn state_of(&self, policy: &Policy) -> Option<v1::State> {
        if let Some((state, _)) = self.ruling(policy) {
            return Some(state);
        }
        let state = wire_state(policy.tally.state());
        match self.selection_of(policy) {
            _ if !policy.owed.is_empty() => None,
            Some(selection) if selection.partial => Some(state.max(v1::State::Unknown)),
            _ => Some(state),
        }
    }

    pub fn message_of(&self, policy: &Policy) -> String {
        if let Some((state, why)) = self.ruling(policy) {
            return format!("{state}; {why}");
        }
        let Some((state, spec)) = self.state_of(policy).zip(policy.terms.spec.as_ref()) else {
            return "Unknown; being evaluated".into();
        };
        let message = policy.tally.message(spec, &Peek(self));
        match self.selection_of(policy) {
            Some(selection) if selection.partial => {
                format!("{state}; {NEEDS_LISTING}. The named members are {message}")
            }
            _ => message,
        }
    }

    /// Records the verdicts that have changed, and acts on them.
    pub fn record_verdicts(&mut self) {
        let mut reached = false;
        for id in std::mem::take(&mut self.touched) {
            let Some(policy) = self.policies.get(&id) else {
                reached = true;
                continue;
            };
            let state = self.state_of(policy);
            let changed = state.filter(|_| state != policy.recorded);
            let transition = changed.map(|state| (state, self.message_of(policy)));
            if let Some(policy) = self.policies.get_mut(&id) {
                reached |= policy.owed.is_empty() && policy.owed_since.take().is_some();
                if let Some((state, message)) = transition {
                    tracing::info!(policy = &*id, %state, "verdict");
                    policy.recorded = Some(state);
                    policy.remember(state, message);
                    self.journal.note_policy(&id);
                    reached = true;
                }
            }
            self.apply_interval(&id);
            self.schedule_review();
        }
        if reached {
            self.update_gates();
        }
    }

    /// The first of these dependencies that is not met.
    pub fn first_unmet(&self, dependencies: &[v1::Dependency]) -> Option<String> {
        let unmet = dependencies.iter().find(|dependency| {
            let states = dependency.policies.iter().map(|id| {
                let policy = self.policies.get(id.as_str());
                let policy = policy.filter(|policy| policy.terms.withdrawal.is_none())?;
                self.state_of(policy)
            });
            let states: Option<Vec<v1::State>> = states.collect();
            states.and_then(|states| states.into_iter().max()) != Some(dependency.state())
        })?;
        Some(format!("{} to be {}", unmet.description, unmet.state()))
    }

    pub(super) fn update_gates(&mut self) {
        let policies = self.policies.iter();
        let gated = policies.filter(|(_, p)| p.unmet.is_some() || !p.terms.dependencies.is_empty());
        let gated: Vec<Name> = gated.map(|(id, _)| id.clone()).collect();
        // A closed gate closes those after it, before any of them can write. Policies that wait
        // on one another in a circle stay shut.
        for _ in 0..gated.len() {
            if !gated
                .iter()
                .fold(false, |any, id| self.update_gate(id) | any)
            {
                break;
            }
        }
    }

    /// True if it changed.
    fn update_gate(&mut self, id: &Name) -> bool {
        let unmet = self.first_unmet(&self.policies[id].terms.dependencies);
        let policy = self.policies.get_mut(id);
        let Some(policy) = policy.filter(|policy| policy.unmet != unmet) else {
            return false;
        };
        let flipped = policy.unmet.is_some() != unmet.is_some();
        policy.unmet = unmet;
        if flipped {
            self.wake_policy(id, Cause::Anew);
        }
        self.touch(id);
        true
    }
}
