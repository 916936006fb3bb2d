//! Answers to the hub's questions about findings and members.

use std::{sync::Arc, time::Duration};

use muster_policy::eval::{self, Unit};
use muster_proto::v1::{self, answer, query::Question};
use prost::Message;
use tokio::time::{Instant, timeout_at};

use super::{plan, results};
use crate::engine::{
    cluster::{
        cache::Filter,
        feeds::list_namespaces,
        object::{Name, Spot},
    },
    pruning::doubt::Progress,
    state::{Shared, State, policy::Policy, wire_state},
    work::queue::UnitId,
};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 5000;
const BYTES_PER_PAGE: usize = 2 << 20;
/// Work on a new namespace is over in milliseconds, so the answer waits for it.
const MEMBER_PATIENCE: Duration = Duration::from_millis(250);

pub async fn answer(
    shared: &Arc<Shared>,
    question: Option<Question>,
) -> Result<answer::Result, String> {
    Ok(
        match question.ok_or("this agent does not know the question")? {
            Question::Findings(query) => answer::Result::Findings(shared.lock().findings(&query)?),
            Question::Member(query) => answer::Result::Member(member(shared, query).await?),
            Question::Explain(query) => answer::Result::Explain(v1::ExplainAnswer {
                explanations: shared.lock().explain(&query),
            }),
            Question::Plan(query) => answer::Result::Plan(plan::plan(shared, query).await?),
        },
    )
}

async fn member(shared: &Shared, query: v1::MemberQuery) -> Result<v1::MemberAnswer, String> {
    let name = Name::from(query.namespace);
    let live = if query.confirm && !shared.lock().namespaces.by_name_only {
        let filter = Filter::at(Spot::new("", name.clone()));
        let listed = list_namespaces(&shared.api, &filter).await;
        Some(
            listed
                .map_err(|why| format!("cannot read namespace {name}: {why}"))?
                .0,
        )
    } else {
        None
    };
    let deadline = Instant::now() + MEMBER_PATIENCE;
    loop {
        let progress = shared.signals.progress.notified();
        {
            let (state, is_late) = (shared.lock(), Instant::now() >= deadline);
            let lags = live.iter().any(|live| {
                let live = live.get(&name);
                state.namespaces.lags(&name, live)
                    || live.is_some_and(|live| state.cache.lags(&live.namespace))
            });
            let is_busy = state
                .policies
                .values()
                .any(|policy| policy.is_working_on(&name));
            if lags && is_late {
                return Err(format!(
                    "the agent has not seen namespace {name} as it is now"
                ));
            } else if is_late || !(lags || is_busy) {
                return Ok(state.member(&name, query.brief));
            }
        }
        let _ = timeout_at(deadline, progress).await;
    }
}

impl State {
    fn findings(&self, query: &v1::FindingsQuery) -> Result<v1::FindingsAnswer, String> {
        let start: usize = match query.page_token.as_str() {
            "" => 0,
            token => token
                .parse()
                .map_err(|_| "the page token is not one of ours")?,
        };
        let size = match query.page_size as usize {
            0 => DEFAULT_PAGE,
            size => size.min(LARGEST_PAGE),
        };
        let is_asked_for =
            |id: &str| query.policies.is_empty() || query.policies.iter().any(|p| p == id);
        let is_here = |namespace: &str| query.namespace.is_empty() || query.namespace == namespace;
        let policies = self.policies.iter().filter(|(id, _)| is_asked_for(id));
        let mut rest: Box<dyn Iterator<Item = v1::Finding>> = if query.held {
            let held =
                policies.filter_map(|(id, policy)| Some((id, policy.pruning.held.as_ref()?)));
            let held =
                held.flat_map(|(id, held)| held.objects.iter().map(move |object| (id, object)));
            let held = held.filter(|(_, object)| is_here(&object.spot.namespace));
            Box::new(held.skip(start).map(|(id, object)| v1::Finding {
                policy: id.to_string(),
                object: Some(object.to_proto()),
                state: v1::State::Pending.into(),
                reason: "Deletion held".into(),
                ..v1::Finding::default()
            }))
        } else {
            let all = policies
                .flat_map(|(id, policy)| policy.tally.findings().map(move |found| (id, found)));
            let wanted = all.filter(|(_, finding)| {
                let state = wire_state(finding.state()).into();
                is_here(finding.namespace())
                    && (query.states.is_empty() || query.states.contains(&state))
            });
            Box::new(
                wanted
                    .skip(start)
                    .map(|(id, finding)| results::full(id, finding)),
            )
        };
        let mut answer = v1::FindingsAnswer::default();
        let mut bytes = 0;
        for finding in rest.by_ref() {
            if answer.findings.len() == size || bytes > BYTES_PER_PAGE {
                answer.next_page_token = (start + answer.findings.len()).to_string();
                break;
            }
            bytes += finding.encoded_len();
            answer.findings.push(finding);
        }
        if let [only] = &query.policies[..]
            && let Some(policy) = self.policies.get(only.as_str())
            && let Some(spec) = &policy.terms.spec
        {
            let templates = policy.tally.templates(spec).into_iter();
            answer
                .templates
                .extend(templates.map(|template| v1::TemplateResult {
                    state: wire_state(template.state).into(),
                    reason: template.reason,
                    message: results::clip(template.message),
                }));
        }
        Ok(answer)
    }

    fn member(&self, name: &Name, brief: bool) -> v1::MemberAnswer {
        let mut answer = v1::MemberAnswer {
            revision: self.revision,
            ..v1::MemberAnswer::default()
        };
        match (self.namespaces.known(), self.namespaces.get(name)) {
            (Err(blind), _) => answer.unknown = blind.to_string(),
            (_, None) => answer.unknown = format!("the agent has not seen namespace {name}"),
            (_, Some(_)) => {
                let policies = self.policies.iter();
                let results =
                    policies.filter_map(|(id, policy)| self.result_within(id, policy, name, brief));
                answer.policies = results.collect();
            }
        }
        answer
    }

    /// `None` if the policy does not reach the namespace.
    fn result_within(
        &self,
        id: &Name,
        policy: &Policy,
        name: &Name,
        brief: bool,
    ) -> Option<v1::PolicyResult> {
        let selection = self.selection_of(policy);
        let fixed = policy.units.get(&Unit::Policy).into_iter();
        let fixed = fixed.flat_map(|unit| &unit.memory.wants);
        let mut declared = fixed.filter(|want| want.declared).peekable();
        // Templates that have never rendered could be about any namespace.
        let never_rendered = declared.peek().is_none()
            && policy.is_incomplete(&Unit::Policy)
            && policy
                .terms
                .spec
                .as_ref()
                .is_some_and(|spec| spec.is_templated());
        let may_select = selection.is_some_and(|s| s.blind.is_some() || s.members.contains(name))
            || declared.any(|want| want.object.spot.namespace == *name);
        // What failed for the policy as a whole failed for each of its namespaces.
        let may_be_here = |finding: &eval::Finding| {
            let kind = || {
                self.catalog
                    .peek(&finding.api_version().to_string(), finding.kind())
            };
            may_select && finding.name().is_empty()
                || never_rendered && !matches!(kind(), Ok(Some(kind)) if !kind.namespaced)
        };
        let general = policy.tally.of(&Unit::Policy).iter().filter(|finding| {
            finding.namespace().is_empty()
                && finding.state() > eval::State::Waived
                && may_be_here(finding)
        });
        let findings: Vec<_> = policy.findings_in(name).chain(general).collect();
        // A job has the unit's wants with it, and only they say where a failing or gated unit reaches.
        let hides_wants = self.queue.is_running(&UnitId::new(id, Unit::Policy))
            && (policy.unmet.is_some() || policy.is_incomplete(&Unit::Policy));
        let is_unread = policy.owed.contains(&Unit::Policy) && policy.terms.spec.is_some()
            || policy.is_working_on_all()
            || hides_wants;
        if findings.is_empty() && !may_select && !is_unread {
            return None;
        }
        let counts: v1::Counts = findings
            .iter()
            .map(|finding| wire_state(finding.state()))
            .collect();
        let (state, why) = self.ruling(policy).unwrap_or_else(|| {
            let is_busy = is_unread
                || policy.is_working_on(name)
                || selection.is_some_and(|s| s.blind.is_some());
            let worst = findings.iter().rev().max_by_key(|finding| finding.state());
            match worst {
                _ if is_busy => (v1::State::Unknown, "being evaluated".into()),
                Some(worst) => (wire_state(worst.state()), worst.message()),
                None => (v1::State::Compliant, "nothing to check here".into()),
            }
        });
        let mut result = v1::PolicyResult {
            policy: id.to_string(),
            hash: policy.terms.hash.clone(),
            state: state.into(),
            counts: Some(counts),
            ..v1::PolicyResult::default()
        };
        if !brief {
            result.message = results::clip(format!("{state}; {why}"));
            result.violations = results::violations(id, findings.into_iter());
            result.selection = policy.selection.clone().unwrap_or_default();
            result.phase = v1::Phase::Active.into();
        }
        Some(result)
    }
}
