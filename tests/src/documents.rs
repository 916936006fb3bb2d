//! Kubernetes objects as tests write them: YAML text or JSON values.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

/// Parses one YAML or JSON value.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// One or more objects: YAML text, a `Value`, or a `Vec` of values.
pub trait Objects {
    fn to_values(&self) -> Vec<Value>;

    /// As a file would hold them.
    fn to_text(&self) -> String {
        self.to_values()
            .iter()
            .map(|object| format!("---\n{object}\n"))
            .collect()
    }
}

impl Objects for str {
    fn to_values(&self) -> Vec<Value> {
        serde_saphyr::from_multiple(self).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    fn to_text(&self) -> String {
        self.into()
    }
}

impl Objects for String {
    fn to_values(&self) -> Vec<Value> {
        self.as_str().to_values()
    }

    fn to_text(&self) -> String {
        self.clone()
    }
}

impl Objects for Value {
    fn to_values(&self) -> Vec<Value> {
        vec![self.clone()]
    }
}

impl Objects for Vec<Value> {
    fn to_values(&self) -> Vec<Value> {
        self.clone()
    }
}

impl<T: Objects + ?Sized> Objects for &T {
    fn to_values(&self) -> Vec<Value> {
        (**self).to_values()
    }

    fn to_text(&self) -> String {
        (**self).to_text()
    }
}

/// A path in the checkout, such as `deploy/examples`.
pub fn repository_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the checkout")
        .join(path)
}

/// A string field of an object's metadata, or "".
pub fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

pub fn in_namespace(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

pub fn namespace(name: &str, labels: &[(&str, &str)]) -> Value {
    let labels: Value = labels.iter().copied().collect();
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

/// Namespace names, in order.
pub fn teams(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("team-{n:04}")).collect()
}

pub const WIDGET_CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
";

/// A ConfigMap without a namespace.
pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// A MemberRoll in `default`.
pub fn roll(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "muster.dev/v1alpha1", "kind": "MemberRoll",
        "metadata": {"name": name, "namespace": "default"}, "spec": spec,
    })
}

/// A ConfigurationPolicy in `default` that enforces `musthave` on every cluster.
///
/// The fields of `spec` are added to that, or replace it.
pub fn policy(name: &str, spec: Value, musthave: impl Objects) -> Value {
    let entry = |object| json!({"complianceType": "musthave", "objectDefinition": object});
    let entries: Value = musthave.to_values().into_iter().map(entry).collect();
    let mut policy = json!({
        "apiVersion": "policy.open-cluster-management.io/v1", "kind": "ConfigurationPolicy",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"clusterSelector": {}, "remediationAction": "enforce", "object-templates": entries},
    });
    for (field, value) in spec.as_object().expect("`spec` is an object") {
        policy["spec"][field] = value.clone();
    }
    policy
}

/// Like [`policy`], with `object-templates-raw`.
pub fn raw_policy(name: &str, mut spec: Value, entries: &str) -> Value {
    spec["object-templates-raw"] = entries.into();
    let mut raw = policy(name, spec, Vec::new());
    let spec = raw["spec"].as_object_mut().expect("a spec");
    spec.remove("object-templates");
    raw
}
