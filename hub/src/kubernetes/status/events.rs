//! Events for the changes in a status that people want to hear of.

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use muster_policy::document::DocumentId;
use serde_json::Value;

use super::parts;
use crate::kubernetes::api::MANAGER;

/// The Events that go with a write of `new` over `old`.
pub fn between(id: &DocumentId, uid: &str, old: &Value, new: &Value) -> Vec<Event> {
    let event = |is_fine: bool, reason: &str, message: &str| {
        let now = Some(Time(Timestamp::now()));
        Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", id.kind.as_str().to_lowercase())),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some(id.kind.api_version().into()),
                kind: Some(id.kind.to_string()),
                namespace: Some(id.namespace.clone()),
                name: Some(id.name.clone()),
                uid: Some(uid.into()),
                ..ObjectReference::default()
            },
            type_: Some(if is_fine { "Normal" } else { "Warning" }.into()),
            reason: Some(reason.into()),
            message: Some(parts::cut(message, 1024)),
            source: Some(EventSource {
                component: Some(MANAGER.into()),
                host: None,
            }),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            ..Event::default()
        }
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut events = Vec::new();

    let valid = condition(new, "Valid");
    let (before, after) = (condition(old, "Compliant"), condition(new, "Compliant"));
    // Each edit makes a result unknown for a moment.
    let is_reporting =
        after["reason"] == "Unknown" && old["observedGeneration"] != new["observedGeneration"];
    if valid["status"] == "False" {
        if valid["message"] != condition(old, "Valid")["message"] {
            events.push(event(false, "Invalid", &text(&valid["message"])));
        }
    } else if after["reason"] != before["reason"] && !is_reporting {
        events.push(event(
            after["status"] == "True",
            &text(&after["reason"]),
            &text(&after["message"]),
        ));
    }

    let hold = &new["hold"];
    if !hold.is_null() && old["hold"].is_null() {
        let message = format!(
            "deleting {} objects waits for approval: {}",
            hold["objects"],
            text(&hold["reasons"][0])
        );
        events.push(event(false, "DeletionsHeld", &message));
    }
    events
}

fn condition<'a>(status: &'a Value, r#type: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == r#type)
        .unwrap_or(&Value::Null)
}
