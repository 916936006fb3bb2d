//! Unified diffs of objects, and what they hide.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use super::{Target, definition::remove_bookkeeping};
use crate::compare::sort_lists;

pub(super) const REDACTED: &str = "# The difference is redacted because it contains sensitive data. \
    To override, the spec[\"object-templates\"][].recordDiff field must be set to \"InStatus\" for the \
    difference to be recorded in the policy status. Consider existing access to the \
    ConfigurationPolicy objects and the etcd encryption configuration before you proceed with an override.";

const CONTEXT_LINES: usize = 5;
const HEADER_LINES: usize = 3;
const SHOWN_LINES: usize = 50;

/// Past this a diff is still right, though no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

/// What a write would change, for a plan. Equal changes in different namespaces give equal text.
/// Of an object that may hold a secret it shows which fields change, and no values.
pub fn diff(target: &Target, before: Option<&Value>, after: Option<&Value>) -> String {
    let strip = |object: &Value| {
        let mut object = tidy(object);
        if let Value::Object(fields) = &mut object {
            fields.remove("status");
        }
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.remove("namespace");
        }
        object
    };
    let (mut before, mut after) = (before.map(strip), after.map(strip));
    if target.is_sensitive() {
        let hide = |object: Option<&Value>, other: Option<&Value>, mark| {
            let mut hidden = hidden(object?, other, mark);
            for pointer in ["/apiVersion", "/kind", "/metadata/name"] {
                if let (Some(to), Some(from)) =
                    (hidden.pointer_mut(pointer), object?.pointer(pointer))
                {
                    from.clone_into(to);
                }
            }
            Some(hidden)
        };
        (before, after) = (
            hide(before.as_ref(), after.as_ref(), "(hidden, old)"),
            hide(after.as_ref(), before.as_ref(), "(hidden, new)"),
        );
    }
    unified(&target.name, before.as_ref(), after.as_ref())
}

/// The diff of a finding, cut as OCM cuts it.
pub(super) fn recorded(target: &Target, before: &Value, after: &Value) -> String {
    let label = match &*target.namespace {
        "" => target.name.to_string(),
        namespace => format!("{namespace}/{}", target.name),
    };
    let diff = unified(&label, Some(&tidy(before)), Some(&tidy(after)));
    let lines: Vec<_> = diff.lines().collect();
    if lines.len() <= HEADER_LINES + SHOWN_LINES {
        return diff;
    }
    let shown = lines[..HEADER_LINES + SHOWN_LINES].join("\n");
    format!(
        "# Truncated: showing {SHOWN_LINES}/{} diff lines:\n{shown}\n",
        lines.len() - HEADER_LINES
    )
}

/// Without what changes from one version to the next, and with lists in one order.
fn tidy(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        for key in [
            "managedFields",
            "generation",
            "resourceVersion",
            "uid",
            "creationTimestamp",
        ] {
            metadata.remove(key);
        }
        remove_bookkeeping(metadata);
    }
    sort_lists(&mut object);
    object
}

/// The shape of `value`, with `mark` for each scalar that `other` does not share.
fn hidden(value: &Value, other: Option<&Value>, mark: &str) -> Value {
    let within = |value, other| hidden(value, other, mark);
    match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| {
                (
                    key.clone(),
                    within(value, other.and_then(|other| other.get(key))),
                )
            })
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| within(item, other.and_then(|other| other.get(index))))
            .collect(),
        _ if other == Some(value) => "(hidden)".into(),
        _ => mark.into(),
    }
}

fn unified(label: &str, before: Option<&Value>, after: Option<&Value>) -> String {
    let yaml = |object: Option<&Value>| {
        object
            .map(|object| {
                format!(
                    "{}\n",
                    muster_template::to_yaml(object).trim_end_matches('\n')
                )
            })
            .unwrap_or_default()
    };
    let (before, after) = (yaml(before), yaml(after));
    TextDiff::configure()
        .timeout(PATIENCE)
        .diff_lines(&before, &after)
        .unified_diff()
        .context_radius(CONTEXT_LINES)
        .header(
            &format!("{label} : existing"),
            &format!("{label} : updated"),
        )
        .to_string()
}
