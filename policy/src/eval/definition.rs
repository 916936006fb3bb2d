//! An object definition that is ready to be compared and written.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Map, Value, json};

use super::{Resource, entry::Options};
use crate::{
    compare::{LAST_APPLIED, Rules, declared_metadata, hash_of},
    configuration::ComplianceType,
};

/// With [`OWNER_ANNOTATION`], the agent's mark on objects that it may prune. Never compared.
pub const OWNER_LABEL: &str = "muster.dev/managed";
pub const OWNER_ANNOTATION: &str = "muster.dev/owner";

#[derive(Debug)]
pub(super) struct Definition {
    /// Without name and namespace, which are the target's.
    pub body: Value,
    pub rules: Rules,
    pub options: Options,
    /// It was rendered from a Secret.
    pub sensitive: bool,
    pub hash: u64,
}

impl Definition {
    pub fn new(
        mut body: Map<String, Value>,
        kind: &Resource,
        options: Options,
        sensitive: bool,
    ) -> Self {
        let mut metadata = match body.remove("metadata") {
            Some(Value::Object(metadata)) => metadata,
            _ => Map::new(),
        };
        // A definition is often pasted from a cluster.
        for key in [
            "name",
            "namespace",
            "uid",
            "resourceVersion",
            "managedFields",
        ] {
            metadata.remove(key);
        }
        remove_bookkeeping(&mut metadata);
        body.insert("metadata".to_owned(), metadata.into());
        body.insert("apiVersion".to_owned(), kind.api_version().into());
        body.insert("kind".to_owned(), kind.kind.as_str().into());
        if kind.is("", "Secret") {
            store_secret(&mut body);
        } else if kind.is("", "ConfigMap") {
            unwrap_base64(body.get_mut("binaryData"));
        }
        let exact = |compliance| compliance == ComplianceType::MustOnlyHave;
        let rules = Rules::new(
            &kind.group,
            &kind.kind,
            exact(options.compliance),
            exact(options.metadata),
        );
        let hash = hash_of((&body, options, sensitive));
        Self {
            body: body.into(),
            rules,
            options,
            sensitive,
            hash,
        }
    }

    pub fn object(&self, namespace: &str, name: &str) -> Value {
        let mut object = self.body.clone();
        object["metadata"]["name"] = name.into();
        if !namespace.is_empty() {
            object["metadata"]["namespace"] = namespace.into();
        }
        object
    }

    /// Names the first label or annotation that is not a string.
    pub fn invalid_metadata(&self, hide_value: bool) -> Option<String> {
        declared_metadata(&self.body).find_map(|(section, entries)| {
            let section = section.trim_end_matches('s');
            let entries = match entries {
                Value::Object(entries) => entries,
                Value::Null => return None,
                _ => {
                    return Some(format!(
                        "invalid {section}, error: {section}s must be a map"
                    ));
                }
            };
            let (key, value) = entries.iter().find(|(_, value)| !value.is_string())?;
            let go_type = match value {
                Value::Bool(_) => "bool",
                Value::Number(number) if number.is_f64() => "float64",
                Value::Number(_) => "int64",
                Value::Array(_) => "[]interface {}",
                Value::Object(_) => "map[string]interface {}",
                _ => "<nil>",
            };
            let value = if hide_value {
                "the value".to_owned()
            } else {
                value.to_string()
            };
            Some(format!(
                "invalid {section}, error: contains non-string value in the map under key {key:?}: \
                 {value} is of the type {go_type}, expected string"
            ))
        })
    }
}

/// Removes what kubectl and muster leave on an object, and a section that held nothing else.
pub(super) fn remove_bookkeeping(metadata: &mut Map<String, Value>) {
    for (section, key) in [
        ("annotations", LAST_APPLIED),
        ("annotations", OWNER_ANNOTATION),
        ("labels", OWNER_LABEL),
    ] {
        if let Some(Value::Object(entries)) = metadata.get_mut(section)
            && entries.remove(key).is_some()
            && entries.is_empty()
        {
            metadata.remove(section);
        }
    }
}

/// The server keeps only `data`. A value that is no string stays, for the server to refuse.
pub(super) fn store_secret(secret: &mut Map<String, Value>) {
    unwrap_base64(secret.get_mut("data"));
    let Some(Value::Object(mut texts)) = secret.remove("stringData") else {
        return;
    };
    let data = secret.entry("data").or_insert(Value::Null);
    if data.is_null() {
        *data = json!({});
    }
    texts.retain(|key, value| match (value.as_str(), data.as_object_mut()) {
        (Some(text), Some(data)) => {
            data.insert(key.clone(), STANDARD.encode(text).into());
            false
        }
        _ => true,
    });
    if !texts.is_empty() {
        secret.insert("stringData".to_owned(), texts.into());
    }
}

/// The server ignores line breaks in base64.
fn unwrap_base64(data: Option<&mut Value>) {
    for value in data
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(Map::values_mut)
    {
        if let Value::String(text) = value {
            text.retain(|c| c != '\n' && c != '\r');
        }
    }
}
