//! Policies' results as the hub takes them.

use muster_policy::eval::{self, Finding};
use muster_proto::v1;

use crate::engine::state::{State, wire_state};

const VIOLATIONS: usize = 10;
const MESSAGE_BYTES: usize = 4096;
const STATES: [eval::State; 5] = [
    eval::State::Compliant,
    eval::State::Waived,
    eval::State::Unknown,
    eval::State::Pending,
    eval::State::NonCompliant,
];

/// Without its diff.
pub fn brief(policy: &str, finding: &Finding) -> v1::Finding {
    v1::Finding {
        policy: policy.into(),
        template: finding.template(),
        object: Some(v1::ObjectRef {
            api_version: finding.api_version().to_string(),
            kind: finding.kind().into(),
            namespace: finding.namespace().into(),
            name: finding.name().into(),
        }),
        state: wire_state(finding.state()).into(),
        reason: finding.reason().into(),
        message: clip(finding.message()),
        diff: String::new(),
    }
}

pub fn full(policy: &str, finding: &Finding) -> v1::Finding {
    v1::Finding {
        diff: finding.diff().unwrap_or_default().into(),
        ..brief(policy, finding)
    }
}

/// The first findings that are not compliant.
pub fn violations<'a>(policy: &str, all: impl Iterator<Item = &'a Finding>) -> Vec<v1::Finding> {
    let violations = all.filter(|finding| finding.state() != eval::State::Compliant);
    violations
        .take(VIOLATIONS)
        .map(|finding| brief(policy, finding))
        .collect()
}

pub fn clip(mut message: String) -> String {
    const MARK: &str = "...[truncated]";
    if message.len() > MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES - MARK.len()));
        message.push_str(MARK);
    }
    message
}

impl State {
    /// `None` if the agent does not have the policy.
    pub fn result(&self, id: &str) -> Option<v1::PolicyResult> {
        let Some(policy) = self.policies.get(id) else {
            return self.orphans.contains(id).then(|| self.orphan_result(id));
        };
        let pruning = policy.terms.prunes().then_some(&policy.pruning);
        let mut message = self.message_of(policy);
        let trouble = pruning.and_then(|pruning| pruning.trouble.as_deref());
        if let Some(trouble) = trouble {
            let (headline, cause) = trouble.split_once(": ").unwrap_or((trouble, ""));
            let trouble = if message.contains(cause) {
                headline
            } else {
                trouble
            };
            // Ahead of the lists of namespaces, which may be cut.
            let (state, rest) = message.split_once("; ").unwrap_or((&message, ""));
            message = format!("{state}; {trouble}; {rest}");
        }
        let mut counts = v1::Counts::default();
        for state in STATES {
            counts.add_many(wire_state(state), policy.tally.count(state));
        }
        let phase = match &policy.terms.withdrawal {
            None => v1::Phase::Active,
            Some(_) if policy.pruning.is_finished() => v1::Phase::Withdrawn,
            Some(_) => v1::Phase::Terminating,
        };
        let kinds = pruning
            .into_iter()
            .flat_map(|pruning| &pruning.kinds)
            .cloned();
        let history = policy.history.iter().cloned();
        Some(v1::PolicyResult {
            policy: id.into(),
            hash: policy.terms.hash.clone(),
            state: self.state_of(policy).unwrap_or(v1::State::Unknown).into(),
            message: clip(message),
            counts: Some(counts),
            violations: violations(id, policy.tally.violations()),
            history: history
                .map(|entry| v1::Transition {
                    message: clip(entry.message),
                    ..entry
                })
                .collect(),
            selection: policy.selection.clone().unwrap_or_default(),
            phase: phase.into(),
            hold: pruning.and_then(|pruning| Some(pruning.held.as_ref()?.to_proto())),
            owned: pruning.map_or(0, |_| self.ledger.owned_by(id)),
            kinds: kinds
                .map(|eval::GroupKind { group, kind }| v1::GroupKind { group, kind })
                .collect(),
            counting: pruning.is_some_and(|pruning| pruning.is_counting()),
            clean: pruning.is_some_and(|pruning| pruning.is_finished()),
        })
    }

    fn orphan_result(&self, id: &str) -> v1::PolicyResult {
        let owned = self.ledger.owned_by(id);
        v1::PolicyResult {
            policy: id.into(),
            state: v1::State::Unknown.into(),
            message: format!(
                "Unknown; the hub does not know this policy, so it is stopped and its {owned} objects stay"
            ),
            phase: v1::Phase::Orphaned.into(),
            owned,
            ..v1::PolicyResult::default()
        }
    }
}
