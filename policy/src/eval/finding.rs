//! The verdict on one object.

use std::{fmt, ops::Deref, sync::Arc};

use super::{Resource, message::sentence};

/// A verdict. A group has the largest state of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub enum State {
    Compliant,
    Waived,
    Unknown,
    Pending,
    NonCompliant,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// What was found, in the order in which messages tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    Matches,
    Created,
    Updated,
    Deleted,
    NotFound,
    Mismatch,
    AbsentAsRequired,
    Present,
    /// The finding has a reason and a message of its own.
    Other,
    /// This and the next are told only if the template has nothing else to tell.
    Skipped,
    NothingMatched,
}

const NOT_AS_REQUIRED: &str = "K8s does not have a `must have` object";

impl Outcome {
    /// The reason for the object, the reason for its template, and the message's phrase.
    pub fn words(self) -> [&'static str; 3] {
        match self {
            Self::Matches => [
                "Resource found as expected",
                "K8s `must have` object already exists",
                "found as specified",
            ],
            Self::Created => [
                "K8s creation success",
                "K8s creation success",
                "was created successfully",
            ],
            Self::Updated => [
                "K8s update success",
                "K8s update success",
                "was updated successfully",
            ],
            Self::Deleted => [
                "K8s deletion success",
                "K8s deletion success",
                "was deleted successfully",
            ],
            Self::NotFound => [
                "Resource not found but should exist",
                NOT_AS_REQUIRED,
                "not found",
            ],
            Self::Mismatch => [
                "Resource found but does not match",
                NOT_AS_REQUIRED,
                "found but not as specified",
            ],
            Self::AbsentAsRequired => [
                "Resource not found as expected",
                "K8s `must not have` object already missing",
                "missing as expected",
            ],
            Self::Present => [
                "Resource found but should not exist",
                "K8s has a `must not have` object",
                "found",
            ],
            Self::Other | Self::Skipped | Self::NothingMatched => [""; 3],
        }
    }

    fn state(self) -> State {
        match self {
            Self::NotFound | Self::Mismatch | Self::Present | Self::Other => State::NonCompliant,
            _ => State::Compliant,
        }
    }
}

/// Ordered as a message lists them: by template, worst state first, then by outcome and name.
/// Shared, since a unit, a tally and its index each keep it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding(Arc<Parts>);

impl Deref for Finding {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parts {
    template: u32,
    state: std::cmp::Reverse<State>,
    pub(super) outcome: Outcome,
    name: Arc<str>,
    namespace: Arc<str>,
    pub(super) resource: Arc<Resource>,
    /// The object may hold a secret.
    pub(super) sensitive: bool,
    detail: Option<Arc<Detail>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Detail {
    reason: &'static str,
    message: String,
    diff: String,
    diff_is_for_log: bool,
}

/// No object's message or diff is longer.
const MAX_TEXT_BYTES: usize = 4096;

impl Finding {
    pub(super) fn new(
        template: u32,
        resource: &Arc<Resource>,
        namespace: &Arc<str>,
        name: &Arc<str>,
        outcome: Outcome,
    ) -> Self {
        Self(Arc::new(Parts {
            template,
            state: std::cmp::Reverse(outcome.state()),
            outcome,
            name: name.clone(),
            namespace: namespace.clone(),
            resource: resource.clone(),
            sensitive: false,
            detail: None,
        }))
    }

    pub(super) fn edit(&mut self) -> &mut Parts {
        Arc::make_mut(&mut self.0)
    }

    /// Sorts ahead of every finding of this template.
    pub(super) fn first_of(template: u32) -> Self {
        let mut finding = Self::new(
            template,
            &Arc::default(),
            &Arc::default(),
            &Arc::default(),
            Outcome::Matches,
        );
        finding.edit().state = std::cmp::Reverse(State::NonCompliant);
        finding
    }

    /// The same object, with a verdict in words of its own.
    pub(super) fn saying(mut self, state: State, reason: &'static str, message: String) -> Self {
        let parts = self.edit();
        (parts.state, parts.outcome) = (std::cmp::Reverse(state), Outcome::Other);
        let detail = Arc::make_mut(parts.detail.get_or_insert_default());
        (detail.reason, detail.message) = (reason, truncated(message, MAX_TEXT_BYTES));
        self
    }

    pub(super) fn with_diff(mut self, diff: String, for_log: bool) -> Self {
        let detail = Arc::make_mut(self.edit().detail.get_or_insert_default());
        (detail.diff, detail.diff_is_for_log) = (truncated(diff, 2 * MAX_TEXT_BYTES), for_log);
        self
    }

    pub fn template(&self) -> u32 {
        self.template
    }

    pub fn state(&self) -> State {
        self.state.0
    }

    pub fn api_version(&self) -> String {
        self.resource.api_version()
    }

    pub fn kind(&self) -> &str {
        &self.resource.kind
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Empty if the finding is about no single object.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn reason(&self) -> &'static str {
        match (self.outcome, &self.detail) {
            (Outcome::Other, Some(detail)) => detail.reason,
            (outcome, _) => outcome.words()[0],
        }
    }

    pub fn message(&self) -> String {
        let kind = self.kind();
        match (self.outcome, &self.detail) {
            (Outcome::Other, Some(detail)) => detail.message.clone(),
            (Outcome::Skipped, _) => {
                format!(
                    "All objects of kind {kind} were skipped by the `skipObject` template function"
                )
            }
            (Outcome::NothingMatched, _) => {
                format!("No objects of kind {kind} were matched from the policy objectSelector")
            }
            (outcome, _) => sentence(
                &self.resource.plural,
                &[self.name()],
                outcome,
                &[self.namespace()],
            ),
        }
    }

    pub fn diff(&self) -> Option<&str> {
        self.diff_for(false)
    }

    /// The diff of a template with `recordDiff: Log`.
    pub fn logged_diff(&self) -> Option<&str> {
        self.diff_for(true)
    }

    fn diff_for(&self, log: bool) -> Option<&str> {
        let detail = self.detail.as_ref()?;
        (detail.diff_is_for_log == log && !detail.diff.is_empty()).then_some(&detail.diff)
    }

    /// `configmaps [settings] in namespace shop`.
    pub(super) fn subject(&self) -> String {
        let what = match (self.resource.plural.as_str(), self.name()) {
            ("", _) | (_, "") => format!("the template at index {}", self.template),
            (plural, name) => format!("{plural} [{name}]"),
        };
        what + &whereabouts(self.namespace())
    }

    /// It only says that there is nothing to check, so it counts as no object.
    pub(super) fn is_remark(&self) -> bool {
        self.state() == State::Compliant && self.outcome >= Outcome::Other
    }

    pub fn waive(&self, why: &str) -> Self {
        let message = format!("{} is waived: {why}", self.subject());
        self.clone().saying(State::Waived, "Waived", message)
    }
}

pub(super) fn whereabouts(namespace: &str) -> String {
    match namespace {
        "" => String::new(),
        namespace => format!(" in namespace {namespace}"),
    }
}

pub(super) const TRUNCATED: &str = "...[truncated]";

/// At most `limit` bytes, ending in a mark if any were cut.
pub(super) fn truncated(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit - TRUNCATED.len()));
        text.push_str(TRUNCATED);
        text.shrink_to_fit();
    }
    text
}
