//! A make-believe cluster on which each policy keeps one ConfigMap in each namespace.
//!
//! It keeps hashes and verdicts but no documents, so that a large fleet stays small.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use muster_proto::keys::{self, Key};
use muster_proto::v1::{self, State, answer::Result as Reply, item::Content, query::Question};

use super::World;

const SELECTION: &str = "teams";
const VIOLATIONS_SHOWN: usize = 10;

struct Held {
    hash: String,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Policy(State),
    Withdrawal,
    Roll { generation: i64 },
    Other,
}

pub struct SimulatedCluster {
    pub name: String,
    items: BTreeMap<String, Held>,
    namespaces: usize,
    revision: u64,
}

fn namespaces(range: Range<usize>) -> impl Iterator<Item = String> {
    range.map(|index| format!("team-{index:03}"))
}

/// The id in a key.
fn id(key: &str) -> &str {
    key.split_once('/').map_or(key, |(_, id)| id)
}

fn object(policy: &str, namespace: String) -> Option<v1::ObjectRef> {
    Some(v1::ObjectRef {
        api_version: "v1".into(),
        kind: "ConfigMap".into(),
        namespace,
        name: short_name(policy).into(),
    })
}

fn short_name(policy: &str) -> &str {
    policy.rsplit('/').next().unwrap_or(policy)
}

fn message(policy: &str, state: State, namespaces: &str) -> String {
    let outcome = match state {
        State::Compliant => "found as specified",
        State::NonCompliant => "not found",
        _ => "not checked",
    };
    format!(
        "configmaps [{}] {outcome} in {namespaces}",
        short_name(policy)
    )
}

fn finding(policy: &str, state: State, namespace: String) -> v1::Finding {
    let reason = match state {
        State::Compliant => "Resource found as expected",
        State::NonCompliant => "Resource not found but should exist",
        other => other.name(),
    };
    v1::Finding {
        policy: policy.into(),
        state: state.into(),
        reason: reason.into(),
        message: message(policy, state, &format!("namespace {namespace}")),
        object: object(policy, namespace),
        ..Default::default()
    }
}

fn brief_result(policy: &str, hash: &str, state: State, objects: usize) -> v1::PolicyResult {
    let mut counts = v1::Counts::default();
    counts.add_many(state, objects as u32);
    v1::PolicyResult {
        policy: policy.into(),
        hash: hash.into(),
        state: state.into(),
        counts: Some(counts),
        ..Default::default()
    }
}

fn result(policy: &str, hash: &str, state: State, among: Range<usize>) -> v1::PolicyResult {
    let brief = brief_result(policy, hash, state, among.len());
    let shown = if state == State::Compliant {
        0
    } else {
        VIOLATIONS_SHOWN
    };
    let list: Vec<_> = namespaces(among).take(300).collect();
    let summary = message(policy, state, &format!("namespaces: {}", list.join(", ")));
    let message = format!("{state}; notification - {summary}");
    v1::PolicyResult {
        violations: (list.into_iter().take(shown))
            .map(|namespace| finding(policy, state, namespace))
            .collect(),
        history: vec![v1::Transition {
            time: Some(muster_proto::time::now()),
            state: state.into(),
            message: message.clone(),
        }],
        message,
        selection: SELECTION.into(),
        phase: v1::Phase::Active.into(),
        ..brief
    }
}

impl SimulatedCluster {
    pub fn new(name: String) -> Self {
        Self {
            name,
            items: BTreeMap::new(),
            namespaces: 0,
            revision: 0,
        }
    }

    pub fn held(&self) -> BTreeMap<String, String> {
        let items = self.items.iter();
        items
            .map(|(key, held)| (key.clone(), held.hash.clone()))
            .collect()
    }

    /// Takes a whole update. After a snapshot it reports everything, as on a new stream.
    pub fn apply(&mut self, mut update: v1::Update, world: &World) -> v1::Report {
        self.revision = update.position.map_or(0, |position| position.revision);
        let mut report = v1::Report {
            revision: self.revision,
            ..Default::default()
        };
        if update.snapshot {
            let listed: BTreeSet<_> = update.items.iter().map(|item| &item.key).collect();
            let unlisted = self.items.keys().filter(|key| !listed.contains(key));
            update.removed.extend(unlisted.cloned());
            report.facts = Some(v1::ClusterFacts {
                kubernetes_version: "v1.34.0".into(),
                ..Default::default()
            });
            // The world may have changed while there was no stream.
            self.follow(world);
            report.selections.push(self.selection(None));
        }
        for key in &update.removed {
            match self.items.remove(key).and(keys::parse(key)) {
                Some(Key::Policy(id)) => report.dropped.push(id.into()),
                Some(Key::Roll(id)) => report.rolls.push(v1::RollResult {
                    roll: id.into(),
                    dropped: true,
                    ..Default::default()
                }),
                _ => {}
            }
        }
        for v1::Item { key, hash, content } in update.items {
            if let Some(content) = content {
                let kind = self.kind_of(&content, world);
                self.items.insert(key.clone(), Held { hash, kind });
            }
            self.describe(&key, &mut report);
        }
        report
    }

    fn kind_of(&self, content: &Content, world: &World) -> Kind {
        match content {
            Content::Assignment(assignment) if assignment.problem.is_empty() => {
                Kind::Policy((world.verdicts)(&self.name, &assignment.policy))
            }
            Content::Assignment(assignment) => Kind::Policy(assignment.problem_state()),
            Content::Withdrawal(_) => Kind::Withdrawal,
            Content::Roll(json) => {
                let roll: serde_json::Value = serde_json::from_slice(json).expect("a roll is JSON");
                let generation = roll["metadata"]["generation"].as_i64().unwrap_or_default();
                Kind::Roll { generation }
            }
            Content::Waiver(_) | Content::Release(_) => Kind::Other,
        }
    }

    /// Reports what a change of the world changes here.
    pub fn follow(&mut self, world: &World) -> v1::Report {
        let mut report = v1::Report::default();
        let before = std::mem::replace(&mut self.namespaces, world.namespaces);
        let resized = before != self.namespaces;
        report
            .selections
            .extend(resized.then(|| self.selection(Some(before))));
        let mut changed = Vec::new();
        for (key, held) in &mut self.items {
            let old = held.kind;
            if let Kind::Policy(state) = &mut held.kind {
                *state = (world.verdicts)(&self.name, id(key));
            }
            changed.extend((resized || held.kind != old).then(|| key.clone()));
        }
        changed
            .iter()
            .for_each(|key| self.describe(key, &mut report));
        report
    }

    /// The change from `before` namespaces, or all of them.
    fn selection(&self, before: Option<usize>) -> v1::Selection {
        let from = before.unwrap_or_default();
        v1::Selection {
            id: SELECTION.into(),
            description: "include team-*".into(),
            reset: before.is_none(),
            added: namespaces(from..self.namespaces).collect(),
            removed: namespaces(self.namespaces..from).collect(),
            ..Default::default()
        }
    }

    fn describe(&self, key: &str, report: &mut v1::Report) {
        let held = self
            .items
            .get(key)
            .expect("the hub omits only what is held");
        match held.kind {
            Kind::Policy(state) => {
                report
                    .policies
                    .push(result(id(key), &held.hash, state, 0..self.namespaces))
            }
            Kind::Withdrawal => report.policies.push(v1::PolicyResult {
                phase: v1::Phase::Withdrawn.into(),
                ..result(id(key), &held.hash, State::Compliant, 0..0)
            }),
            Kind::Roll { generation } => report.rolls.push(v1::RollResult {
                roll: id(key).into(),
                generation,
                reset: true,
                members: namespaces(0..self.namespaces)
                    .map(|namespace| v1::Member {
                        namespace,
                        state: v1::MemberState::Configured.into(),
                        reason: String::new(),
                    })
                    .collect(),
                ..Default::default()
            }),
            Kind::Other => {}
        }
    }

    /// Each policy's id, hash and verdict.
    fn policies(&self) -> impl Iterator<Item = (&str, &str, State)> {
        self.items.iter().filter_map(|(key, held)| match held.kind {
            Kind::Policy(state) => Some((id(key), &*held.hash, state)),
            _ => None,
        })
    }

    pub fn answer(&self, query: v1::Query) -> v1::Answer {
        let result = query.question.map(|question| match question {
            Question::Findings(query) => Reply::Findings(self.findings(&query)),
            Question::Member(query) => Reply::Member(self.member(&query)),
            Question::Explain(query) => Reply::Explain(self.explain(&query.namespace)),
            Question::Plan(query) => Reply::Plan(self.plan(&query)),
        });
        v1::Answer {
            id: query.id,
            result,
        }
    }

    fn findings(&self, query: &v1::FindingsQuery) -> v1::FindingsAnswer {
        let wanted = |&(policy, _, state): &(&str, &str, State)| {
            !query.held
                && (query.policies.is_empty() || query.policies.iter().any(|id| id == policy))
                && (query.states.is_empty() || query.states.contains(&state.into()))
        };
        let start: usize = query.page_token.parse().unwrap_or_default();
        let size = if query.page_size == 0 {
            500
        } else {
            query.page_size as usize
        };
        let mut all = (self.policies().filter(wanted))
            .flat_map(|(policy, _, state)| {
                namespaces(0..self.namespaces)
                    .filter(|name| query.namespace.is_empty() || *name == query.namespace)
                    .map(move |name| finding(policy, state, name))
            })
            .skip(start);
        v1::FindingsAnswer {
            findings: all.by_ref().take(size).collect(),
            next_page_token: all
                .next()
                .map(|_| (start + size).to_string())
                .unwrap_or_default(),
            templates: Vec::new(),
        }
    }

    fn member(&self, query: &v1::MemberQuery) -> v1::MemberAnswer {
        let namespace = &query.namespace;
        let mut answer = v1::MemberAnswer {
            revision: self.revision,
            ..Default::default()
        };
        match namespaces(0..self.namespaces).position(|name| name == *namespace) {
            Some(index) => {
                let within = |(policy, hash, state)| match query.brief {
                    true => brief_result(policy, hash, state, 1),
                    false => result(policy, hash, state, index..index + 1),
                };
                answer.policies = self.policies().map(within).collect();
            }
            None => answer.unknown = format!("the cluster has no namespace {namespace}"),
        }
        answer
    }

    fn explain(&self, namespace: &str) -> v1::ExplainAnswer {
        let findings = self.findings(&v1::FindingsQuery {
            namespace: namespace.into(),
            ..Default::default()
        });
        let explain = |finding: v1::Finding| v1::Explanation {
            policy: finding.policy.clone(),
            topic: "verdict".into(),
            text: finding.message.clone(),
            finding: Some(finding),
        };
        v1::ExplainAnswer {
            explanations: findings.findings.into_iter().map(explain).collect(),
        }
    }

    /// A new policy creates its objects, a changed one updates them, and a withdrawn one deletes them.
    fn plan(&self, query: &v1::PlanQuery) -> v1::ClusterPlan {
        let mut plan = v1::ClusterPlan::default();
        let all: Vec<_> = namespaces(0..self.namespaces).collect();
        for item in &query.items {
            let before = match self.items.get(&item.key).map(|held| held.kind) {
                Some(Kind::Policy(state)) => state,
                _ => State::Unspecified,
            };
            let (action, after, diff) = match (&item.content, before) {
                (Some(Content::Assignment(_)), State::Unspecified) => (
                    v1::Action::Create,
                    State::Compliant,
                    "+data:\n+  tier: new\n",
                ),
                (Some(Content::Assignment(_)), _) => (
                    v1::Action::Update,
                    State::Compliant,
                    " data:\n-  tier: old\n+  tier: new\n",
                ),
                (Some(Content::Withdrawal(_)), _) => (v1::Action::Delete, State::Unspecified, ""),
                _ => continue,
            };
            let policy = id(&item.key);
            let all_if = |wanted| {
                if action == wanted {
                    all.clone()
                } else {
                    Vec::new()
                }
            };
            plan.policies.push(v1::PlannedPolicy {
                policy: policy.into(),
                before: before.into(),
                after: after.into(),
                entering: all_if(v1::Action::Create),
                leaving: all_if(v1::Action::Delete),
                ..Default::default()
            });
            plan.changes.push(v1::PlannedChange {
                policy: policy.into(),
                action: action.into(),
                object: object(policy, String::new()),
                namespaces: all.clone(),
                diff: diff.into(),
            });
        }
        plan
    }
}
