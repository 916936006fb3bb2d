//! One named object of a policy: its verdict, and the next request that it needs.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::{
    ApiError, Finding, Resource, State, Trial,
    definition::Definition,
    diff::{REDACTED, recorded},
    finding::{Outcome, whereabouts},
};
use crate::{
    compare::{Comparison, Grade, hash_of},
    configuration::{RecordDiff, RecreateOption},
};

pub(super) const UPDATE_ERROR: &str = "K8s update template error";

const OVERRIDDEN: &str = "Resource changed by admission";

/// How a policy came to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// The policy names it.
    Declared,
    /// The policy found it by its labels or content, and never creates it.
    Matched,
    /// It must not exist.
    Forbidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    Create,
    Update,
    Delete,
}

/// What to do next. A write's `finding` is the violation as it stands before it.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Done(Finding),
    /// A dry-run update. The reply goes to [`Target::after_dry_run`].
    DryRun {
        object: Value,
        trial: Trial,
    },
    /// A dry-run create under a generated name. The reply goes to [`Target::after_dry_create`].
    DryCreate {
        object: Value,
        trial: Trial,
    },
    Create {
        object: Value,
        finding: Finding,
    },
    Update {
        object: Value,
        finding: Finding,
        fields: Vec<String>,
    },
    Recreate {
        object: Value,
        finding: Finding,
    },
    Delete {
        finding: Finding,
    },
}

#[derive(Clone, Debug)]
pub struct Target {
    pub template: u32,
    pub resource: Arc<Resource>,
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    pub claim: Claim,
    pub(super) enforce: bool,
    /// Admission has undone a write, so the next is tried out first.
    pub(super) wary: bool,
    pub(super) definition: Arc<Definition>,
}

impl Target {
    /// Changes whenever the same live object could get another verdict.
    pub fn fingerprint(&self) -> u64 {
        let identity = (self.template, &self.resource, &self.namespace, &self.name);
        hash_of((identity, self.claim, self.enforce, self.definition.hash))
    }

    /// The same target, knowing its last verdict. Its fingerprint does not change.
    pub fn given(&self, last: Option<&Finding>) -> Self {
        Self {
            wary: last.is_some_and(|finding| finding.reason() == OVERRIDDEN),
            ..self.clone()
        }
    }

    /// Whether it may ask for a write.
    pub fn enforces(&self) -> bool {
        self.enforce
    }

    /// Whether the object is a credential or was rendered from one.
    pub fn is_sensitive(&self) -> bool {
        self.definition.sensitive || self.resource.is_secret()
    }

    pub fn assess(&self, live: Option<&Value>) -> Step {
        match (self.claim, live) {
            (Claim::Forbidden, None) => Step::Done(self.finding(Outcome::AbsentAsRequired)),
            (Claim::Forbidden, Some(_)) if !self.enforce => {
                Step::Done(self.finding(Outcome::Present))
            }
            (Claim::Forbidden, Some(live)) if is_terminating(live) => {
                Step::Done(self.finding(Outcome::Deleted))
            }
            (Claim::Forbidden, Some(_)) => Step::Delete {
                finding: self.finding(Outcome::Present),
            },
            (Claim::Matched, None) => Step::Done(self.finding(Outcome::NothingMatched)),
            (Claim::Declared, None) if !self.enforce => Step::Done(self.finding(Outcome::NotFound)),
            (_, live) => match (self.definition.invalid_metadata(self.is_sensitive()), live) {
                (Some(message), _) => Step::Done(self.failure(UPDATE_ERROR, message)),
                (None, Some(live)) => self.assess_present(live),
                (None, None) => Step::Create {
                    object: self.object(),
                    finding: self.finding(Outcome::NotFound),
                },
            },
        }
    }

    fn assess_present(&self, live: &Value) -> Step {
        let Definition {
            body,
            rules,
            options,
            ..
        } = &*self.definition;
        if rules.grade(body, live) == Grade::Equal {
            return Step::Done(self.settled(live));
        }
        let comparison = rules.compare(body, live);
        if !comparison.has(Grade::Changed) || comparison.has(Grade::Extra) {
            return Trial::begin(comparison);
        }
        // The difference is certain, so a dry run is needed only where the write could do harm.
        let appends = comparison
            .differences
            .iter()
            .any(|difference| difference.adds_anonymous_item);
        if self.enforce && (appends || self.wary || options.recreate != RecreateOption::None) {
            return Trial::begin(comparison);
        }
        self.update(live, comparison)
    }

    /// The verdict of a write, from its reply alone.
    pub fn after_write(&self, write: Write, reply: Result<Option<&Value>, &ApiError>) -> Finding {
        let Definition { body, rules, .. } = &*self.definition;
        match (write, reply) {
            (Write::Delete, Ok(_) | Err(ApiError { code: 404, .. })) => {
                self.finding(Outcome::Deleted)
            }
            (_, Ok(Some(stored))) if rules.grade(body, stored) == Grade::Changed => {
                let comparison = rules.compare(body, stored);
                match comparison.has(Grade::Changed) {
                    true => self.overridden(stored, &comparison),
                    false => self.written(write, Some(stored)),
                }
            }
            (_, Ok(stored)) => self.written(write, stored),
            (Write::Update, Err(error)) => self.not_updated(self.finding(Outcome::Mismatch), error),
            (Write::Create, Err(error)) => {
                let why = self.explain("create", error);
                self.failure(
                    "K8s creation error",
                    format!(
                        "{} is missing, and cannot be created, reason: `{why}`",
                        self.subject()
                    ),
                )
            }
            (Write::Delete, Err(error)) => {
                let why = self.explain("delete", error);
                self.failure(
                    "K8s deletion error",
                    format!(
                        "{} exists, and cannot be deleted, reason: `{why}`",
                        self.subject()
                    ),
                )
            }
        }
    }

    pub fn unknown(&self, why: String) -> Finding {
        let message = format!("{} cannot be checked: {why}", self.subject());
        self.finding(Outcome::Other)
            .saying(State::Unknown, "Unknown", message)
    }

    pub fn violation(&self, message: String) -> Finding {
        self.failure(Outcome::Mismatch.words()[0], message)
    }

    fn written(&self, write: Write, stored: Option<&Value>) -> Finding {
        match stored.map(|stored| self.settled(stored)) {
            Some(finding) if finding.state() != State::Compliant => finding,
            _ if write == Write::Create => self.finding(Outcome::Created),
            _ => self.finding(Outcome::Updated),
        }
    }

    pub(super) fn object(&self) -> Value {
        self.definition.object(&self.namespace, &self.name)
    }

    pub(super) fn finding(&self, outcome: Outcome) -> Finding {
        let mut finding = Finding::new(
            self.template,
            &self.resource,
            &self.namespace,
            &self.name,
            outcome,
        );
        finding.edit().sensitive = self.is_sensitive();
        finding
    }

    fn failure(&self, reason: &'static str, message: String) -> Finding {
        self.finding(Outcome::Other)
            .saying(State::NonCompliant, reason, message)
    }

    pub(super) fn subject(&self) -> String {
        self.finding(Outcome::Other).subject()
    }

    /// The verdict on an object that no write would improve.
    pub(super) fn settled(&self, live: &Value) -> Finding {
        if self
            .definition
            .rules
            .status_matches(&self.definition.body, live)
        {
            self.finding(Outcome::Matches)
        } else {
            self.mismatch(live, live)
        }
    }

    pub(super) fn mismatch(&self, live: &Value, wanted: &Value) -> Finding {
        let Definition {
            body,
            rules,
            options,
            ..
        } = &*self.definition;
        let finding = self.finding(Outcome::Mismatch);
        match options.record_diff {
            Some(RecordDiff::None) => finding,
            None if self.is_sensitive() || self.resource.is("", "ConfigMap") => {
                finding.with_diff(REDACTED.to_owned(), false)
            }
            record => {
                let mut wanted = wanted.clone();
                rules.merge_status(body, &mut wanted);
                finding.with_diff(
                    recorded(self, live, &wanted),
                    record == Some(RecordDiff::Log),
                )
            }
        }
    }

    pub(super) fn update(&self, live: &Value, comparison: Comparison) -> Step {
        let finding = self.mismatch(live, &comparison.candidate);
        if !self.enforce {
            return Step::Done(finding);
        }
        Step::Update {
            fields: comparison.paths(Grade::Omitted),
            object: comparison.candidate,
            finding,
        }
    }

    /// The server does not keep a declared value, so writing it again would only loop.
    pub(super) fn overridden(&self, live: &Value, comparison: &Comparison) -> Finding {
        let message = format!(
            "{} [{}] found but not as specified{}: the API server or an admission webhook changes {}",
            self.resource.plural,
            self.name,
            whereabouts(&self.namespace),
            comparison.paths(Grade::Changed).iter().take(5).join(", "),
        );
        self.mismatch(live, &comparison.candidate)
            .saying(State::NonCompliant, OVERRIDDEN, message)
    }

    pub(super) fn not_updated(&self, finding: Finding, error: &ApiError) -> Finding {
        let (subject, why) = (self.subject(), self.explain("update", error));
        let message = if error.is_invalid() && error.refuser().is_none() {
            format!(
                "{subject} cannot be updated, likely due to immutable fields not matching, you may set \
                 spec[\"object-templates\"][].recreateOption to recreate the object: `{why}`"
            )
        } else {
            format!("{subject} cannot be updated, reason: `{why}`")
        };
        finding.saying(State::NonCompliant, UPDATE_ERROR, message)
    }

    pub(super) fn explain(&self, verb: &str, error: &ApiError) -> String {
        let missing_namespace = format!("namespaces \"{}\" not found", self.namespace);
        if error.is_missing_right() {
            let Resource { plural, group, .. } = &*self.resource;
            let dot = if group.is_empty() { "" } else { "." };
            format!(
                "the right to {verb} {plural}{dot}{group}{} is missing",
                whereabouts(&self.namespace)
            )
        } else if error.message == missing_namespace {
            missing_namespace
        } else {
            error.describe(self.is_sensitive())
        }
    }
}

pub(super) fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}
