//! ConfigMaps and Secrets, which hub templates read.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Error;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ConfigMap {
    data: BTreeMap<String, String>,
    binary_data: BTreeMap<String, String>,
    immutable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Secret {
    data: BTreeMap<String, String>,
    r#type: String,
    immutable: bool,
}

/// Moves `stringData` into `data`, as an API server does. Unlike serde's, its errors quote no value.
pub(super) fn fold_string_data(fields: &mut Map<String, Value>) -> Result<(), Error> {
    let mut data = Map::new();
    for (key, text) in take_texts(fields, "data")? {
        let encoded = text.replace(['\r', '\n'], "");
        if BASE64_STANDARD.decode(&encoded).is_err() {
            return Err(Error::at(
                format!("data.{key}"),
                "is not base64: plain text goes in stringData",
            ));
        }
        data.insert(key, encoded.into());
    }
    for (key, text) in take_texts(fields, "stringData")? {
        data.insert(key, BASE64_STANDARD.encode(text).into());
    }
    fields.insert("data".into(), data.into());
    Ok(())
}

fn take_texts(
    fields: &mut Map<String, Value>,
    field: &str,
) -> Result<Vec<(String, String)>, Error> {
    let entries = match fields.remove(field) {
        None | Some(Value::Null) => Map::new(),
        Some(Value::Object(entries)) => entries,
        Some(_) => return Err(Error::at(field, "must be a map")),
    };
    let text = |(key, value)| match value {
        Value::String(text) => Ok((key, text)),
        Value::Null => Ok((key, String::new())),
        _ => Err(Error::at(
            format!("{field}.{key}"),
            "must be a string: put it in quotes",
        )),
    };
    entries.into_iter().map(text).collect()
}
