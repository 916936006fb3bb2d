//! The messages of templates and policies, in OCM's words.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    ClusterView, CompiledPolicy, Finding, Lookup, State, Tally,
    finding::{Outcome, TRUNCATED, truncated, whereabouts},
};

const MAX_MESSAGE_BYTES: usize = 4096;

/// A message is made from no more findings than could fill it, so its cost is bounded.
const MAX_FINDINGS_TOLD: usize = MAX_MESSAGE_BYTES / 4;

/// How many related objects a custom message can see.
const MAX_RELATED_OBJECTS: usize = 200;

/// The verdict on one entry of `object-templates`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct TemplateResult {
    pub state: State,
    pub reason: String,
    pub message: String,
}

/// `configmaps [a, b] not found in namespace shop`.
pub(super) fn sentence(
    plural: &str,
    names: &[&str],
    outcome: Outcome,
    namespaces: &[&str],
) -> String {
    let names = match names {
        [""] => String::new(),
        names => format!(" [{}]", names.join(", ")),
    };
    let namespaces = match namespaces {
        [only] => whereabouts(only),
        several => format!(" in namespaces: {}", several.join(", ")),
    };
    format!("{plural}{names} {}{namespaces}", outcome.words()[2])
}

/// Names that share their namespaces share a sentence. The findings are in order.
fn sentences(findings: &[&Finding]) -> Vec<String> {
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for namesakes in findings.chunk_by(|a, b| a.name() == b.name()) {
        let name = namesakes[0].name();
        let namespaces = namesakes.iter().map(|finding| finding.namespace());
        let namespaces: Vec<&str> = namespaces.dedup().collect();
        let key = (namespaces.len(), namespaces, name.is_empty());
        groups.entry(key).or_default().push(name);
    }
    let (plural, outcome) = (&findings[0].resource.plural, findings[0].outcome);
    groups
        .iter()
        .map(|((_, namespaces, _), names)| sentence(plural, names, outcome, namespaces))
        .collect()
}

/// Takes findings until one name's namespaces alone would fill a message.
fn enough_to_fill<'a>(all: &mut impl Iterator<Item = &'a Finding>) -> Vec<&'a Finding> {
    let (mut taken, mut bytes) = (Vec::<&Finding>::new(), 0);
    while taken.len() < MAX_FINDINGS_TOLD
        && bytes <= MAX_MESSAGE_BYTES
        && let Some(next) = all.next()
    {
        bytes = match taken.last() {
            Some(last) if next.outcome < Outcome::Other && last.name() == next.name() => {
                bytes + next.namespace().len() + ", ".len()
            }
            _ => 0,
        };
        taken.push(next);
    }
    taken
}

fn condition_type(state: State) -> &'static str {
    match state {
        State::NonCompliant => "violation",
        State::Unknown | State::Pending => "warning",
        State::Compliant | State::Waived => "notification",
    }
}

impl Tally {
    /// One result for each template, in order.
    pub fn templates(&self, policy: &CompiledPolicy) -> Vec<TemplateResult> {
        self.results(policy).collect()
    }

    /// The policy's message: its custom one if it has one for this verdict.
    pub fn message(&self, policy: &CompiledPolicy, view: &dyn ClusterView) -> String {
        let (state, default) = (self.state(), self.default_message(policy));
        let Some(custom) = policy.custom_message(state) else {
            return default;
        };
        let mut document = policy.document_for_messages();
        document["status"] = json!({"compliant": state});
        if custom.reads_status {
            document["status"]["compliancyDetails"] = self.results(policy).map(detail).collect();
            let compliant = self
                .findings()
                .filter(|finding| finding.state() == State::Compliant);
            let related = self.violations().chain(compliant).take(MAX_RELATED_OBJECTS);
            let related = related.filter(|finding| !finding.resource.plural.is_empty());
            document["status"]["relatedObjects"] = related
                .sorted_by_key(|finding| (finding.kind(), finding.namespace(), finding.name()))
                .map(|finding| related_object(finding, view))
                .collect();
        }
        let context = json!({"DefaultMessage": default, "Policy": document});
        let message = match custom.template.render(&context) {
            Ok(text) if text.starts_with(&format!("{state}; ")) => text,
            Ok(text) => format!("{state}; {text}"),
            Err(error) => format!("{default} (failure processing the custom message: {error})"),
        };
        truncated(message, MAX_MESSAGE_BYTES)
    }

    fn default_message(&self, policy: &CompiledPolicy) -> String {
        let mut message = self.state().to_string();
        for result in self
            .results(policy)
            .filter(|result| !result.message.is_empty())
        {
            message.extend(["; ", condition_type(result.state), " - ", &result.message]);
            if message.len() > MAX_MESSAGE_BYTES {
                break;
            }
        }
        truncated(message, MAX_MESSAGE_BYTES)
    }

    fn results(&self, policy: &CompiledPolicy) -> impl Iterator<Item = TemplateResult> {
        let declared = policy.declared_entries();
        (0..)
            .take_while(move |&index| index < declared || self.starting_at(index).next().is_some())
            .map(|index| self.result(index))
    }

    /// Only the findings in the template's worst state are told.
    fn result(&self, index: u32) -> TemplateResult {
        let mut findings = self
            .starting_at(index)
            .take_while(|f| f.template() == index)
            .peekable();
        let Some(&first) = findings.peek() else {
            let (reason, message) = Default::default();
            return TemplateResult {
                state: State::Compliant,
                reason,
                message,
            };
        };
        let mut told = findings.take_while(|finding| {
            finding.state() == first.state()
                && (finding.outcome < Outcome::Skipped || *finding == first)
        });
        let findings = enough_to_fill(&mut told);
        let (mut reasons, mut parts) = (Vec::new(), Vec::new());
        for group in findings.chunk_by(|a, b| a.outcome == b.outcome) {
            if group[0].outcome < Outcome::Other {
                reasons.push(group[0].outcome.words()[1]);
                parts.extend(sentences(group));
            } else {
                reasons.extend(group.iter().map(|finding| finding.reason()));
                let mut bytes = 0;
                parts.extend(
                    group
                        .iter()
                        .map(|finding| finding.message())
                        .unique()
                        .take_while(|part| {
                            bytes += part.len();
                            bytes - part.len() <= MAX_MESSAGE_BYTES
                        }),
                );
            }
        }
        let mut message = parts.join("; ");
        if told
            .next()
            .is_some_and(|next| next.outcome < Outcome::Other || !parts.contains(&next.message()))
        {
            message.push_str(TRUNCATED);
        }
        TemplateResult {
            state: first.state(),
            reason: reasons.into_iter().unique().join("; "),
            message: truncated(message, MAX_MESSAGE_BYTES),
        }
    }
}

fn detail(
    TemplateResult {
        state,
        reason,
        message,
    }: TemplateResult,
) -> Value {
    let condition = json!({"type": condition_type(state), "status": "True", "reason": reason, "message": message});
    json!({"Compliant": state, "Validity": {}, "conditions": [condition]})
}

/// The whole live object, unless it may hold a secret.
fn related_object(finding: &Finding, view: &dyn ClusterView) -> Value {
    let (namespace, name) = (finding.namespace(), finding.name());
    let live = (!name.is_empty() && !finding.sensitive && !finding.resource.is_secret())
        .then(|| view.get(&finding.resource, namespace, name));
    let object = match live {
        Some(Lookup::Found(object)) => object,
        _ => json!({
            "apiVersion": finding.api_version(),
            "kind": finding.kind(),
            "metadata": {"name": if name.is_empty() { "-" } else { name }, "namespace": namespace},
        }),
    };
    let properties = finding
        .diff()
        .map_or_else(|| json!({}), |diff| json!({"diff": diff}));
    json!({"object": object, "compliant": finding.state(), "reason": finding.reason(), "properties": properties})
}
