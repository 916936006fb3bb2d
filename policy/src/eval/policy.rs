//! A ConfigurationPolicy that has been validated, with its templates parsed.

use std::{sync::Arc, time::Duration};

use itertools::Itertools;
use muster_template::{HubTemplate, MessageTemplate, RawTemplate, SENSITIVE_ANNOTATION};
use serde_json::Value;

use super::{
    Error, Prune, State,
    entry::{Entry, Source, untyped_identity},
};
use crate::{
    configuration::{
        ByVerdict, ComplianceType, ConfigurationPolicy, ObjectTemplate, RemediationAction, Severity,
    },
    selector::NamespaceSelector,
};

const DISABLE_TEMPLATES: &str = "policy.open-cluster-management.io/disable-templates";
const HUB_ACTION: &str = "{{hub";

/// When a policy is evaluated again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interval {
    Watch,
    Never,
    Every(Duration),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

#[derive(Debug)]
pub(super) enum Body {
    Entries(Vec<Entry>),
    Raw(Box<RawTemplate>),
    /// `object-templates-raw` with templates disabled.
    Yaml(String),
}

#[derive(Debug)]
pub(super) struct CustomMessage {
    pub template: MessageTemplate,
    pub reads_status: bool,
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct CompiledPolicy {
    pub(super) name: Arc<str>,
    pub(super) body: Arc<Body>,
    /// The hub rendered a Secret into it.
    pub(super) sensitive: bool,
    /// Set even if no template can use it.
    pub(super) selector: Option<NamespaceSelector>,
    enforce: bool,
    prune: Prune,
    severity: Option<Severity>,
    /// This and the next: for a compliant policy, and for any other.
    intervals: [Interval; 2],
    messages: Arc<[Option<CustomMessage>; 2]>,
    /// Kept only for custom messages.
    document: Arc<Value>,
}

impl CompiledPolicy {
    /// Checks a policy as its author wrote it, hub templates included.
    pub fn validate(document: &Value) -> Result<(), Error> {
        HubTemplate::parse(document).map_err(|error| invalid("spec", error))?;
        Self::compile(&without_hub_selectors(document), Stage::Authored).map(drop)
    }

    /// Compiles a policy whose hub templates have been rendered.
    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        Self::from_value(&serde_json::from_slice(json).map_err(|error| invalid("", error))?)
    }

    pub fn from_value(document: &Value) -> Result<Self, Error> {
        Self::compile(document, Stage::Placed)
    }

    fn compile(document: &Value, stage: Stage) -> Result<Self, Error> {
        let ConfigurationPolicy { spec, .. } = serde_path_to_error::deserialize(document)
            .map_err(|error| invalid(error.path(), error.inner()))?;
        let annotation = |key| {
            document["metadata"]["annotations"][key]
                .as_str()
                .unwrap_or_default()
        };
        let templates = !matches!(
            annotation(DISABLE_TEMPLATES),
            "1" | "t" | "T" | "true" | "True" | "TRUE"
        );
        let sensitive = annotation(SENSITIVE_ANNOTATION) == "true";
        let body = match (spec.object_templates, spec.object_templates_raw) {
            (Some(entries), None) => Body::Entries(
                (0..)
                    .zip(entries)
                    .map(|(index, entry)| compile_entry(index, entry, stage, templates, sensitive))
                    .try_collect()?,
            ),
            (None, Some(text)) if !templates || stage.defers(&text) => Body::Yaml(text),
            (None, Some(text)) => Body::Raw(
                RawTemplate::parse(&text)
                    .map(Box::new)
                    .map_err(|error| unparsable("spec.object-templates-raw", &error, sensitive))?,
            ),
            _ => {
                return Err(invalid(
                    "spec",
                    "exactly one of object-templates and object-templates-raw is required",
                ));
            }
        };
        let intervals = by_verdict(
            "evaluationInterval",
            spec.evaluation_interval,
            stage,
            parse_interval,
        )?;
        let messages = by_verdict("customMessage", spec.custom_message, stage, |text| {
            let template = MessageTemplate::parse(text).map_err(|error| error.to_string())?;
            Ok(CustomMessage {
                template,
                reads_status: text.contains("Policy"),
            })
        })?;
        let mut shown = if messages.iter().any(Option::is_some) {
            document.clone()
        } else {
            Value::Null
        };
        let has_secrets = matches!(&body, Body::Entries(entries) if entries.iter().any(|entry| entry.kind.is_secret()));
        if (sensitive || has_secrets)
            && let Some(Value::Object(spec)) = shown.get_mut("spec")
        {
            spec.retain(|key, _| !key.starts_with("object-templates"));
        }
        Ok(Self {
            name: document["metadata"]["name"]
                .as_str()
                .unwrap_or_default()
                .into(),
            body: Arc::new(body),
            sensitive,
            selector: spec
                .namespace_selector
                .filter(|selector| !selector.is_empty()),
            enforce: spec.remediation_action == Some(RemediationAction::Enforce),
            prune: spec.prune_object_behavior.unwrap_or(Prune::None),
            severity: spec.severity,
            intervals: intervals.map(|interval| interval.unwrap_or(Interval::Watch)),
            messages: Arc::new(messages),
            document: Arc::new(shown),
        })
    }

    /// The same policy for one look at a cluster: it only informs, and needs no watch.
    pub fn inspecting(self) -> Self {
        Self {
            enforce: false,
            intervals: [Interval::Every(Duration::from_secs(3600)); 2],
            ..self
        }
    }

    pub fn enforces(&self) -> bool {
        self.enforce
    }

    /// As declared, whether or not the policy enforces.
    pub fn prune(&self) -> Prune {
        self.prune
    }

    pub fn severity(&self) -> Option<Severity> {
        self.severity
    }

    pub fn is_templated(&self) -> bool {
        self.entries().is_none_or(|entries| {
            entries
                .iter()
                .any(|entry| matches!(entry.source, Source::Rendered { .. }))
        })
    }

    /// The interval that follows this verdict.
    pub fn interval(&self, state: State) -> Interval {
        self.intervals[usize::from(state != State::Compliant)]
    }

    /// `None` if it selects nothing by construction, or every template names its namespace.
    pub fn namespace_selector(&self) -> Option<&NamespaceSelector> {
        let usable = |entries: &[Entry]| {
            entries
                .iter()
                .any(|entry| entry.namespace.literal().is_none())
        };
        self.selector
            .as_ref()
            .filter(|_| self.entries().is_none_or(usable))
    }

    /// `None` for a raw policy, whose kinds are known only once it is rendered.
    pub fn declared_kinds(&self) -> Option<Vec<GroupKind>> {
        let kinds = self
            .entries()?
            .iter()
            .map(|entry| &entry.kind)
            .filter(|kind| !kind.kind.is_empty());
        Some(
            kinds
                .map(|kind| GroupKind {
                    group: kind.group.clone(),
                    kind: kind.kind.clone(),
                })
                .sorted()
                .dedup()
                .collect(),
        )
    }

    fn entries(&self) -> Option<&[Entry]> {
        match &*self.body {
            Body::Entries(entries) => Some(entries),
            _ => None,
        }
    }

    pub(super) fn declared_entries(&self) -> u32 {
        self.entries()
            .and_then(<[_]>::last)
            .map_or(0, |entry| entry.index + 1)
    }

    pub(super) fn needs_watches(&self) -> bool {
        self.intervals.contains(&Interval::Watch)
    }

    /// A custom message never stands in for the reason why there is no verdict.
    pub(super) fn custom_message(&self, state: State) -> Option<&CustomMessage> {
        match state {
            State::Compliant => self.messages[0].as_ref(),
            State::NonCompliant => self.messages[1].as_ref(),
            _ => None,
        }
    }

    pub(super) fn document_for_messages(&self) -> Value {
        Value::clone(&self.document)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Authored,
    Placed,
}

impl Stage {
    /// Text with a hub action can be checked only once the hub has rendered it.
    fn defers(self, text: &str) -> bool {
        self == Self::Authored && text.contains(HUB_ACTION)
    }
}

/// A selector's lists and maps may be hub templates, which have the wrong type until they are rendered.
fn without_hub_selectors(document: &Value) -> Value {
    let strip = |selector: Option<&mut Value>| {
        if let Some(Value::Object(fields)) = selector {
            fields.retain(|key, value| {
                let is_collection = matches!(
                    key.as_str(),
                    "include" | "exclude" | "matchLabels" | "matchExpressions"
                );
                !(is_collection && value.as_str().is_some_and(|text| text.contains(HUB_ACTION)))
            });
        }
    };
    let mut document = document.clone();
    strip(document.pointer_mut("/spec/namespaceSelector"));
    let entries = document
        .pointer_mut("/spec/object-templates")
        .and_then(Value::as_array_mut);
    entries
        .into_iter()
        .flatten()
        .for_each(|entry| strip(entry.get_mut("objectSelector")));
    document
}

fn invalid(path: impl ToString, message: impl ToString) -> Error {
    Error {
        path: path.to_string(),
        message: message.to_string(),
    }
}

/// A parse error can quote the source, into which the hub may have rendered a secret.
fn unparsable(path: &str, error: &muster_template::Error, sensitive: bool) -> Error {
    match sensitive {
        true => invalid(
            path,
            "the template does not parse once the hub has rendered a Secret into it",
        ),
        false => invalid(path, error),
    }
}

fn compile_entry(
    index: u32,
    entry: ObjectTemplate,
    stage: Stage,
    templates: bool,
    sensitive: bool,
) -> Result<Entry, Error> {
    let path = |field: &str| format!("spec.object-templates[{index}].{field}");
    if entry.metadata_compliance_type == Some(ComplianceType::MustNotHave) {
        return Err(invalid(
            path("metadataComplianceType"),
            "expected musthave or mustonlyhave",
        ));
    }
    if let Some(key) = untyped_identity(&entry.object_definition) {
        return Err(invalid(
            path(&format!("objectDefinition.metadata.{key}")),
            "expected a string: put it in quotes",
        ));
    }
    let deferred = stage == Stage::Authored
        && stage.defers(&Value::Object(entry.object_definition.clone()).to_string());
    Entry::new(index, entry, templates && !deferred, sensitive)
        .map_err(|error| unparsable(&path("objectDefinition"), &error, sensitive))
}

fn by_verdict<T>(
    field: &str,
    setting: Option<ByVerdict>,
    stage: Stage,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<[Option<T>; 2], Error> {
    let ByVerdict {
        compliant,
        noncompliant,
    } = setting.unwrap_or_default();
    let parse = |verdict: &str, text: Option<String>| {
        let text = text.filter(|text| !text.is_empty() && !stage.defers(text));
        text.as_deref()
            .map(&parse)
            .transpose()
            .map_err(|error| invalid(format!("spec.{field}.{verdict}"), error))
    };
    Ok([
        parse("compliant", compliant)?,
        parse("noncompliant", noncompliant)?,
    ])
}

fn parse_interval(text: &str) -> Result<Interval, String> {
    /// Polling any faster would only load the API server.
    const SHORTEST: Duration = Duration::from_secs(1);
    match (
        text,
        muster_template::parse_duration(text).map(u64::try_from),
    ) {
        ("watch", _) => Ok(Interval::Watch),
        ("never", _) => Ok(Interval::Never),
        (_, Some(Ok(nanoseconds))) => Ok(Interval::Every(
            Duration::from_nanos(nanoseconds).max(SHORTEST),
        )),
        _ => Err(format!(
            "expected watch, never or a duration such as 1h30m, not {text:?}"
        )),
    }
}
