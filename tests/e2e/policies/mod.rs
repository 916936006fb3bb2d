//! Verdicts and writes.

mod admission;
mod check;
mod corpus;
mod normalisation;
mod recreation;
mod verdicts;

use muster_tests::*;

/// An entry of `object-templates`, with more fields, for an object in `default`.
fn entry(compliance: &str, mut fields: Value, definition: &str) -> Value {
    fields["complianceType"] = compliance.into();
    fields["objectDefinition"] = in_default(definition);
    fields
}

fn in_default(object: &str) -> Value {
    in_namespace("default", yaml(object))
}

fn enforcing(name: &str, entries: &[Value]) -> Value {
    policy(name, json!({"object-templates": entries}), Vec::new())
}

fn informing(name: &str, entries: &[Value]) -> Value {
    policy(
        name,
        json!({"remediationAction": "inform", "object-templates": entries}),
        Vec::new(),
    )
}
