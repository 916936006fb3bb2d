//! Expands a unit of work into targets, all together or not at all.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use muster_template::{Effects, Rendered};
use serde_json::Value;

use super::{
    Claim, ClusterView, CompiledPolicy, Finding, Resource, State, Target,
    entry::Entry,
    finding::Outcome,
    policy::Body,
    raw,
    reads::{Absence, Reads},
};
use crate::load;

pub(super) const TEMPLATE_ERROR: &str = "Error processing template";

/// The part of a policy that is evaluated, and written, together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unit {
    /// Templates with a fixed namespace or none, and raw templates.
    Policy,
    /// The selector-driven templates in one namespace.
    Namespace(Arc<str>),
}

#[derive(Clone, Debug, Default)]
pub struct Expansion {
    /// In template order. For an enforcing policy, empty if a reference failed or is unknown.
    pub targets: Vec<Target>,
    /// Verdicts that need no request.
    pub findings: Vec<Finding>,
    /// `targets` is all that the unit declares, so what it lacks may be pruned.
    pub complete: bool,
    /// A template used the clock or a random source.
    pub volatile: bool,
    /// What templates read by name and did without.
    pub missing: Vec<Missing>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missing {
    /// Tells apart objects whose names are hidden.
    identity: u64,
    /// Such as `ConfigMap shop/settings`.
    pub object: String,
}

/// Why an entry has no targets.
pub(super) enum Problem {
    Invalid(&'static str, String),
    /// A violation, though it is certain that the entry declares nothing.
    NoneSelected(&'static str, String),
    Unseen(String),
    /// A reference failed or is unknown, which holds back the whole unit.
    Unresolved(State, String),
    /// It reads what an earlier template has yet to create.
    Waiting(String),
}

pub(super) struct Expander<'a> {
    pub policy: &'a CompiledPolicy,
    pub view: &'a dyn ClusterView,
    pub unit: &'a Unit,
    pub out: Expansion,
    /// The first entry with an unresolved reference.
    unresolved: Option<u32>,
    /// The entries that wait, with the kind and any literal name that each will create.
    waiting: Vec<(u32, Arc<Resource>, Option<Arc<str>>)>,
}

impl CompiledPolicy {
    pub fn expand(&self, unit: &Unit, view: &dyn ClusterView) -> Expansion {
        let out = Expansion {
            complete: true,
            ..Expansion::default()
        };
        let mut expander = Expander {
            policy: self,
            view,
            unit,
            out,
            unresolved: None,
            waiting: Vec::new(),
        };
        match (&*self.body, unit) {
            (Body::Entries(entries), _) => expander.entries(entries),
            (_, Unit::Namespace(_)) => {}
            (Body::Raw(template), Unit::Policy) => {
                let rendered =
                    expander.render(0, |value| Some(value), |host| template.render(host));
                expander.raw(rendered);
            }
            (Body::Yaml(text), Unit::Policy) => {
                let parsed = load::value(text).map_err(|why| {
                    unparsable_raw(if self.sensitive {
                        "it is not valid YAML"
                    } else {
                        &why
                    })
                });
                expander.raw(parsed.map(|value| Rendered {
                    value,
                    effects: Effects::default(),
                }));
            }
        }
        expander.finish()
    }
}

fn unparsable_raw(why: &str) -> Problem {
    Problem::Invalid(
        TEMPLATE_ERROR,
        format!("Error parsing object-templates-raw YAML: {why}"),
    )
}

impl Expander<'_> {
    fn raw(&mut self, rendered: Result<Rendered<Value>, Problem>) {
        let entries = rendered.and_then(|Rendered { value, effects }| {
            raw::entries(value, effects.sensitive || self.policy.sensitive)
                .map_err(|why| unparsable_raw(&why))
        });
        match entries {
            Ok(entries) => self.entries(&entries),
            Err(problem) => self.report(self.policy_finding(), problem),
        }
    }

    fn policy_finding(&self) -> Finding {
        Finding::new(
            0,
            &Arc::default(),
            &Arc::default(),
            &Arc::default(),
            Outcome::Other,
        )
    }

    fn entries(&mut self, entries: &[Entry]) {
        if entries.is_empty() && *self.unit == Unit::Policy {
            let message = format!(
                "{} contains no object templates to check, and thus has no violations",
                self.policy.name
            );
            let finding =
                self.policy_finding()
                    .saying(State::Compliant, "No object templates", message);
            self.out.findings.push(finding);
        }
        for entry in entries {
            let (targets, findings) = (self.out.targets.len(), self.out.findings.len());
            let Err(problem) = self.entry(entry) else {
                continue;
            };
            // An error for one target fails the whole entry.
            self.out.targets.truncate(targets);
            self.out.findings.truncate(findings);
            let name = entry.name.literal().cloned();
            if let Problem::Waiting(_) = problem {
                self.waiting
                    .push((entry.index, entry.kind.clone(), name.clone()));
            }
            let namespace = match self.unit {
                Unit::Namespace(namespace) => Some(namespace),
                Unit::Policy => entry.namespace.literal(),
            };
            let namespace = namespace.cloned().unwrap_or_default();
            let finding = Finding::new(
                entry.index,
                &entry.kind,
                &namespace,
                &name.unwrap_or_default(),
                Outcome::Other,
            );
            self.report(finding, problem);
        }
    }

    fn report(&mut self, finding: Finding, problem: Problem) {
        self.out.complete &= matches!(problem, Problem::NoneSelected(..));
        let (state, reason, message) = match problem {
            Problem::Invalid(reason, message) | Problem::NoneSelected(reason, message) => {
                (State::NonCompliant, reason, message)
            }
            Problem::Unseen(why) | Problem::Waiting(why) => (State::Unknown, "Unknown", why),
            Problem::Unresolved(state, message) => {
                self.unresolved.get_or_insert(finding.template());
                (
                    state,
                    if state == State::Unknown {
                        "Unknown"
                    } else {
                        TEMPLATE_ERROR
                    },
                    message,
                )
            }
        };
        self.out
            .findings
            .push(finding.saying(state, reason, message));
    }

    /// Runs one render of the entry at `index`. `output` gives the value that it would write.
    pub fn render<T>(
        &mut self,
        index: u32,
        output: fn(&T) -> Option<&Value>,
        render: impl FnOnce(&Reads) -> Result<Rendered<T>, muster_template::Error>,
    ) -> Result<Rendered<T>, Problem> {
        let reads = Reads::new(self.view);
        let rendered = render(&reads);
        let absent = reads.into_absent();
        if let Some(awaited) = absent.iter().find(|absence| self.is_promised(absence)) {
            return Err(Problem::Waiting(format!(
                "the template waits for {awaited}, which an earlier one declares"
            )));
        }
        let failed = |state, why: &dyn std::fmt::Display| {
            Problem::Unresolved(
                state,
                format!("failed to resolve the template at index {index}: {why}"),
            )
        };
        let rendered = rendered.map_err(|error| match *self.policy.body {
            _ if error.is_unknown() => failed(State::Unknown, &error),
            Body::Raw(_) if error.is_yaml() => unparsable_raw(&error.to_string()),
            _ => failed(State::NonCompliant, &error),
        })?;
        // The name may have come from a Secret.
        let describe = |absence: &Absence| match rendered.effects.sensitive {
            true => format!("a {}", absence.resource.kind),
            false => absence.to_string(),
        };
        if let Some(first) = absent.first().map(describe)
            && self.policy.enforces()
            && output(&rendered.value).is_some_and(has_missing_value)
        {
            return Err(failed(
                State::NonCompliant,
                &format!("{first} was not found, and left \"<no value>\" in the object"),
            ));
        }
        for absence in &absent {
            let missing = Missing {
                identity: BuildHasherDefault::<DefaultHasher>::new().hash_one(absence.to_string()),
                object: describe(absence),
            };
            if self.out.missing.last() != Some(&missing) {
                self.out.missing.push(missing);
            }
        }
        self.out.volatile |= rendered.effects.volatile;
        Ok(rendered)
    }

    /// Whether an earlier template of this unit is about to create it.
    fn is_promised(&self, absence: &Absence) -> bool {
        let Resource { group, kind, .. } = &*absence.resource;
        let declares = |target: &Target| {
            let spec = &target.definition.body["spec"];
            if absence.name.is_empty() {
                target.resource.kind == "CustomResourceDefinition"
                    && spec["group"] == *group
                    && spec["names"]["kind"] == *kind
            } else {
                target.resource.is(group, kind)
                    && *target.namespace == absence.namespace
                    && *target.name == absence.name
            }
        };
        let mut declared = self
            .out
            .targets
            .iter()
            .filter(|target| target.enforce && target.claim == Claim::Declared);
        declared.any(declares)
            || self.waiting.iter().any(|(_, resource, name)| {
                resource.is(group, kind) && name.as_ref().is_none_or(|name| **name == absence.name)
            })
    }

    /// Holds back what must not be written yet. An informing policy writes nothing anyway.
    fn finish(mut self) -> Expansion {
        let held = match (self.unresolved, self.waiting.first()) {
            (Some(index), _) if self.policy.enforces() => Some((0, index)),
            (None, Some(&(index, ..))) => Some((index, index)),
            _ => None,
        };
        if let Some((from, cause)) = held {
            let why = format!("held back until the template at index {cause} resolves");
            let kept = self
                .out
                .targets
                .partition_point(|target| target.template < from);
            for target in self.out.targets.split_off(kept) {
                self.out
                    .findings
                    .push(target.finding(Outcome::Other).saying(
                        State::Unknown,
                        "Held back",
                        why.clone(),
                    ));
            }
        }
        self.out
    }
}

fn has_missing_value(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("<no value>"),
        Value::Array(items) => items.iter().any(has_missing_value),
        Value::Object(map) => map.values().any(has_missing_value),
        _ => false,
    }
}
