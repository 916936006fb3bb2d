//! Policies that people run, from `MUSTER_CORPUS`.

use std::path::Path;

use muster_template::{Error, HubTemplate, ObjectTemplate, RawTemplate};
use serde_json::Value;

fn disabled(document: &Value) -> bool {
    document["metadata"]["annotations"]["policy.open-cluster-management.io/disable-templates"]
        == "true"
}

/// Stands in for a hub render, which would need the objects on the author's hub.
fn without_hub_actions(policy: &Value) -> Value {
    let action = regex::Regex::new(r"\{\{hub.*?hub\}\}").unwrap();
    serde_json::from_str(&action.replace_all(&policy.to_string(), "x")).unwrap()
}

/// Parses every template under `value`, and notes each outcome.
fn parse_all(value: &Value, outcomes: &mut Vec<Result<(), Error>>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| parse_all(item, outcomes)),
        Value::Object(_)
            if value["apiVersion"].as_str().is_some_and(|version| {
                version.starts_with("policy.open-cluster-management.io/")
            }) && value["kind"] != "Policy" =>
        {
            outcomes.extend(
                HubTemplate::parse(value)
                    .transpose()
                    .map(|parsed| parsed.map(drop)),
            );
            if disabled(value) || !value.to_string().contains("{{") {
                return;
            }
            let spec = &without_hub_actions(value)["spec"];
            let entries = spec["object-templates"].as_array().into_iter().flatten();
            let definitions = entries
                .map(|entry| &entry["objectDefinition"])
                .chain([&spec["subscription"]]);
            outcomes.extend(
                definitions
                    .filter_map(|definition| ObjectTemplate::parse(definition).transpose())
                    .map(|parsed| parsed.map(drop)),
            );
            outcomes.extend(
                spec["object-templates-raw"]
                    .as_str()
                    .map(|raw| RawTemplate::parse(raw).map(drop)),
            );
        }
        Value::Object(fields) => fields.values().for_each(|field| parse_all(field, outcomes)),
        _ => {}
    }
}

#[test]
fn every_template_in_policy_collection_parses() {
    let Some(corpus) = std::env::var_os("MUSTER_CORPUS") else {
        eprintln!("SKIPPED: MUSTER_CORPUS is not set");
        return;
    };
    let (mut parsed, mut failures) = (0, Vec::new());
    for file in walkdir::WalkDir::new(Path::new(&corpus).join("policy-collection")) {
        let path = file.unwrap().into_path();
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        if !text.contains("{{") || path.extension().is_none_or(|extension| extension == "md") {
            continue;
        }
        let options =
            serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
        let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(&text, options)
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let mut outcomes = Vec::new();
        parse_all(&documents.into(), &mut outcomes);
        parsed += outcomes.len();
        failures.extend(
            outcomes
                .into_iter()
                .filter_map(Result::err)
                .map(|error| format!("{}: {error}", path.display())),
        );
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    println!("{parsed} templates");
    assert!(parsed > 100, "only {parsed} templates were found");
}
