//! What `muster check` prints.

use std::fmt;

use muster_policy::eval::{CompiledPolicy, Finding, State, TemplateResult, Verdict};
use muster_proto::v1;
use serde::Serialize;

use crate::{
    Exit,
    output::{fleet, style, text},
};

/// More would scroll the verdicts away. JSON has them all.
const DIFFS_SHOWN: usize = 20;

#[derive(Serialize)]
pub struct Report {
    state: State,
    policies: Vec<PolicyReport>,
}

#[derive(Serialize)]
pub struct PolicyReport {
    policy: String,
    state: State,
    message: String,
    templates: Vec<TemplateResult>,
    findings: Vec<FindingReport>,
}

#[derive(Serialize)]
struct FindingReport {
    template: u32,
    object: ObjectReport,
    state: State,
    reason: &'static str,
    message: String,
    diff: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ObjectReport {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
}

impl Report {
    pub fn new(policies: Vec<PolicyReport>) -> Self {
        let state = policies
            .iter()
            .map(|policy| policy.state)
            .max()
            .unwrap_or(State::Compliant);
        Self { state, policies }
    }

    pub fn exit(&self) -> Exit {
        wire(self.state).into()
    }
}

impl PolicyReport {
    pub fn new(id: &str, policy: &CompiledPolicy, Verdict { tally, message }: &Verdict) -> Self {
        Self {
            policy: id.to_owned(),
            state: tally.state(),
            message: message.clone(),
            templates: tally.templates(policy),
            findings: tally.findings().map(FindingReport::new).collect(),
        }
    }

    pub fn unevaluated(id: &str, state: State, why: &str) -> Self {
        let (policy, message) = (id.to_owned(), format!("{state}; {why}"));
        Self {
            policy,
            state,
            message,
            templates: Vec::new(),
            findings: Vec::new(),
        }
    }
}

impl FindingReport {
    fn new(finding: &Finding) -> Self {
        Self {
            template: finding.template(),
            object: ObjectReport {
                api_version: finding.api_version(),
                kind: finding.kind().to_owned(),
                namespace: finding.namespace().to_owned(),
                name: finding.name().to_owned(),
            },
            state: finding.state(),
            reason: finding.reason(),
            message: finding.message(),
            diff: finding
                .diff()
                .or(finding.logged_diff())
                .unwrap_or_default()
                .to_owned(),
        }
    }
}

fn wire(state: State) -> v1::State {
    match state {
        State::Compliant => v1::State::Compliant,
        State::Waived => v1::State::Waived,
        State::Unknown => v1::State::Unknown,
        State::Pending => v1::State::Pending,
        State::NonCompliant => v1::State::NonCompliant,
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (position, policy) in self.policies.iter().enumerate() {
            let gap = if position == 0 { "" } else { "\n" };
            writeln!(
                out,
                "{gap}{}: {}",
                style::paint(style::BOLD, &policy.policy),
                fleet::state(wire(policy.state))
            )?;
            writeln!(out, "  {}", text::line(&policy.message))?;
            let mut differing = policy
                .findings
                .iter()
                .filter(|finding| !finding.diff.is_empty());
            for FindingReport { object, diff, .. } in differing.by_ref().take(DIFFS_SHOWN) {
                let slash = if object.namespace.is_empty() { "" } else { "/" };
                let title = format!("{} {}{slash}{}", object.kind, object.namespace, object.name);
                write!(
                    out,
                    "\n  {}\n{}",
                    style::paint(style::BOLD, title),
                    style::diff(diff, 4)
                )?;
            }
            if let more @ 1.. = differing.count() {
                writeln!(out, "\n  -o json has {}", text::count(more, "more diff"))?;
            }
        }
        Ok(())
    }
}
