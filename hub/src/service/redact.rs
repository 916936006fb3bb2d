//! Hides the Secrets that are written out inside a policy, for callers who may not read Secrets.

use serde_json::Value;

const HIDDEN: &str = "(hidden from read-only tokens)";
/// Text that holds whole objects, in which a Secret's values cannot be told from the rest.
const EMBEDDED: [&str; 2] = [
    "object-templates-raw",
    "kubectl.kubernetes.io/last-applied-configuration",
];

pub fn hide_secrets(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_secrets),
        Value::Object(fields) => {
            let is_secret = fields.get("kind").is_some_and(|kind| kind == "Secret");
            for (key, field) in fields {
                match (key.as_str(), field) {
                    ("data" | "stringData", Value::Object(data)) if is_secret => {
                        data.values_mut().for_each(|value| *value = HIDDEN.into());
                    }
                    ("data" | "stringData", field) if is_secret => *field = HIDDEN.into(),
                    (key, Value::String(text)) if EMBEDDED.contains(&key) && names_secret(text) => {
                        *text = HIDDEN.into()
                    }
                    (_, field) => hide_secrets(field),
                }
            }
        }
        _ => {}
    }
}

fn names_secret(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| word == "Secret")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_values_of_secrets_are_hidden() {
        let mut policy = json!({"spec": {
            "object-templates": [
                {"objectDefinition": {"kind": "Secret", "stringData": {"password": "marker"}}},
                {"objectDefinition": {"kind": "ConfigMap", "data": {"colour": "blue"}}},
            ],
            "object-templates-raw": "- objectDefinition: {kind: 'Secret', stringData: {a: marker}}",
        }});
        hide_secrets(&mut policy);
        let text = policy.to_string();
        assert!(
            !text.contains("marker") && text.contains("password") && text.contains("blue"),
            "{text}"
        );
    }
}
