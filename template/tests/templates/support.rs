use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use muster_template::{
    Error, Host, HostError, HubContext, HubTemplate, MessageTemplate, ObjectContext,
    ObjectTemplate, Rendered,
};
use serde_json::{Value, json};

/// Kind `Unsynced` cannot be seen and kind `Nonesuch` does not exist.
pub struct Objects(Vec<Value>);

impl Objects {
    pub fn new(objects: impl Into<Vec<Value>>) -> Self {
        Self(objects.into())
    }
}

impl Host for Objects {
    fn get(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, HostError> {
        let objects = self.list(api_version, kind, namespace, "")?;
        Ok(objects
            .into_iter()
            .find(|object| object["metadata"]["name"] == name))
    }

    fn list(
        &self,
        _: &str,
        kind: &str,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<Value>, HostError> {
        let selected = |object: &&Value| {
            let metadata = &object["metadata"];
            object["kind"] == kind
                && (namespace.is_empty() || metadata["namespace"] == namespace)
                && selector
                    .split_terminator(',')
                    .all(|key| metadata["labels"].get(key).is_some())
        };
        match kind {
            "Unsynced" => Err(HostError::Unknown("still listing".into())),
            "Nonesuch" => Err(HostError::Refused("no such kind".into())),
            _ => Ok(self.0.iter().filter(selected).cloned().collect()),
        }
    }
}

pub fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

/// ConfigMap `n/c` and Secret `n/s`, each with the text under key `k`.
pub fn holding(text: &str) -> Objects {
    Objects::new([
        json!({"kind": "ConfigMap", "metadata": {"namespace": "n", "name": "c"}, "data": {"k": text}}),
        json!({"kind": "Secret", "metadata": {"namespace": "n", "name": "s"}, "data": {"k": base64(text)}}),
    ])
}

pub fn message(source: &str) -> Result<String, Error> {
    MessageTemplate::parse(source)?.render(&json!({}))
}

pub fn object(definition: &Value, host: &Objects) -> Result<Rendered<Option<Value>>, Error> {
    match ObjectTemplate::parse(definition)? {
        Some(template) => template.render(&ObjectContext::default(), host),
        None => Ok(Rendered {
            value: Some(definition.clone()),
            effects: Default::default(),
        }),
    }
}

/// Renders one field of an object definition.
pub fn field(source: &str, host: &Objects) -> Result<Value, Error> {
    Ok(object(&json!({"f": source}), host)?
        .value
        .expect("not skipped")["f"]
        .take())
}

pub fn policy(definition: Value) -> Value {
    json!({"metadata": {"name": "p"}, "spec": {"object-templates": [{"objectDefinition": definition}]}})
}

pub fn hub(policy: &Value, host: &Objects) -> Result<Rendered<Value>, Error> {
    let context = HubContext {
        cluster_name: "east",
        cluster_labels: &BTreeMap::from([("env".to_owned(), "prod".to_owned())]),
        policy_metadata: &json!({"name": "root", "namespace": "n"}),
    };
    HubTemplate::parse(policy)?
        .expect("a hub template")
        .render(&context, host)
}

/// Renders one field on the hub and then on a cluster. Both read the same objects.
pub fn both_stages(source: &str, host: &Objects) -> Result<Value, Error> {
    let sent = hub(&policy(json!({"f": source})), host)?.value;
    let definition = &sent["spec"]["object-templates"][0]["objectDefinition"];
    Ok(object(definition, host)?.value.expect("not skipped")["f"].take())
}
