//! Reading and changing a cluster's objects. A kind is named like `ConfigMap`, or like
//! `Event.events.k8s.io` where that is ambiguous. An empty namespace means none, or all.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use super::ControlPlane;
use crate::{Objects, eventually, eventually_where, metadata, namespace, patiently};

const IN_FLIGHT: usize = 8;

/// An answer other than success. `code` is 0 if there was no answer.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

#[derive(Clone)]
pub(super) struct Kind {
    group: String,
    version: String,
    name: String,
    plural: String,
    namespaced: bool,
    purgeable: bool,
}

impl Kind {
    fn path(&self, namespace: &str, name: &str) -> String {
        let Self {
            group,
            version,
            plural,
            ..
        } = self;
        let mut path = match group.as_str() {
            "" => format!("/api/{version}"),
            _ => format!("/apis/{group}/{version}"),
        };
        if self.namespaced && !namespace.is_empty() {
            path += &format!("/namespaces/{namespace}");
        }
        format!("{path}/{plural}/{name}")
            .trim_end_matches('/')
            .into()
    }
}

#[track_caller]
fn unless_absent(reply: Result<Value, Refusal>) -> Option<Value> {
    match reply {
        Err(Refusal { code: 404, .. }) => None,
        other => Some(other.expect("the API server agrees")),
    }
}

impl ControlPlane {
    /// Any request. A PATCH is a JSON merge patch, or a server-side apply if the query has `force`.
    pub async fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Refusal> {
        let content_type = match method {
            Method::PATCH if path.contains("force=") => "application/apply-patch+yaml",
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type)
            .body(body.map(Value::to_string).unwrap_or_default().into_bytes())
            .expect("a valid path");
        match patiently(path, self.client.request_text(request)).await {
            Ok(text) => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
            Err(kube::Error::Api(status)) => Err(Refusal {
                code: status.code,
                message: status.message,
            }),
            Err(error) => Err(Refusal {
                code: 0,
                message: error.to_string(),
            }),
        }
    }

    /// Every served kind, core and preferred versions first.
    async fn discover(&self) -> Vec<Kind> {
        let core = self
            .client
            .list_core_api_versions_aggregated()
            .await
            .expect("discovery");
        let others = self
            .client
            .list_api_groups_aggregated()
            .await
            .expect("discovery");
        let mut kinds = Vec::new();
        for group in core.items.into_iter().chain(others.items) {
            let group_name = group
                .metadata
                .and_then(|metadata| metadata.name)
                .unwrap_or_default();
            for version in group.versions {
                kinds.extend(version.resources.into_iter().map(|resource| {
                    Kind {
                        group: group_name.clone(),
                        version: version.version.clone().unwrap_or_default(),
                        name: resource
                            .response_kind
                            .and_then(|kind| kind.kind)
                            .unwrap_or_default(),
                        plural: resource.resource.unwrap_or_default(),
                        namespaced: resource.scope.as_deref() == Some("Namespaced"),
                        purgeable: resource.verbs.iter().any(|verb| verb == "deletecollection"),
                    }
                }));
            }
        }
        self.kinds.lock().expect("not poisoned").clone_from(&kinds);
        kinds
    }

    /// Waits for the kind, since a new CRD takes a moment to be served.
    async fn find_kind(&self, description: &str, accept: impl Fn(&&Kind) -> bool) -> Kind {
        let known = self
            .kinds
            .lock()
            .expect("not poisoned")
            .iter()
            .find(&accept)
            .cloned();
        if let Some(kind) = known {
            return kind;
        }
        let what = format!("{description} to be served");
        eventually(&what, async || {
            self.discover().await.iter().find(&accept).cloned()
        })
        .await
    }

    /// The URL path of an object, or of a collection if `name` is empty.
    pub async fn path(&self, kind: &str, namespace: &str, name: &str) -> String {
        let accept = |known: &&Kind| match kind.split_once('.') {
            Some((name, group)) => known.name == name && known.group == group,
            None => known.name == kind,
        };
        self.find_kind(kind, accept).await.path(namespace, name)
    }

    async fn path_of(&self, object: &Value, name: &str) -> String {
        let kind = object["kind"].as_str().expect("a kind");
        let api_version = object["apiVersion"].as_str().expect("an apiVersion");
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let accept =
            |known: &&Kind| known.name == kind && known.group == group && known.version == version;
        let namespace = Some(metadata(object, "namespace")).filter(|name| !name.is_empty());
        self.find_kind(kind, accept)
            .await
            .path(namespace.unwrap_or("default"), name)
    }

    /// Server-side applies each object in turn, and returns the last as stored.
    pub async fn apply(&self, objects: impl Objects) -> Value {
        let mut stored = Value::Null;
        for object in objects.to_values() {
            let path = self.path_of(&object, metadata(&object, "name")).await;
            let uri = format!("{path}?fieldManager=harness&force=true");
            let reply = self.request(Method::PATCH, &uri, Some(&object)).await;
            stored = reply.unwrap_or_else(|refusal| panic!("applying {path}: {refusal:?}"));
        }
        stored
    }

    pub async fn try_create(&self, object: &Value) -> Result<Value, Refusal> {
        self.request(Method::POST, &self.path_of(object, "").await, Some(object))
            .await
    }

    /// Creates each object in turn, and returns the last as stored.
    pub async fn create(&self, objects: impl Objects) -> Value {
        let mut stored = Value::Null;
        for object in objects.to_values() {
            stored = self
                .try_create(&object)
                .await
                .expect("the object is created");
        }
        stored
    }

    /// Creates many objects, several at a time.
    pub async fn create_all(&self, objects: impl IntoIterator<Item = Value>) {
        stream::iter(objects)
            .map(|object| self.create(object))
            .buffer_unordered(IN_FLIGHT)
            .count()
            .await;
    }

    pub async fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        unless_absent(
            self.request(Method::GET, &self.path(kind, namespace, name).await, None)
                .await,
        )
    }

    pub async fn list(&self, kind: &str, namespace: &str) -> Vec<Value> {
        self.items(&self.path(kind, namespace, "").await).await
    }

    async fn items(&self, uri: &str) -> Vec<Value> {
        // A new kind is refused with 429 while the server fills its cache.
        let get = async || self.request(Method::GET, uri, None).await;
        let is_served = |reply: &_| !matches!(reply, Err(Refusal { code: 429, .. }));
        let mut list = eventually_where(uri, get, is_served).await.expect("a list");
        serde_json::from_value(list["items"].take()).expect("a list has items")
    }

    /// The objects called `name`, by namespace.
    pub async fn named(&self, kind: &str, name: &str) -> BTreeMap<String, Value> {
        let uri = format!(
            "{}?fieldSelector=metadata.name%3D{name}",
            self.path(kind, "", "").await
        );
        let objects = self.items(&uri).await.into_iter();
        objects
            .map(|object| (metadata(&object, "namespace").into(), object))
            .collect()
    }

    /// The sorted namespaces that have an object called `name`.
    pub async fn namespaces_with(&self, kind: &str, name: &str) -> Vec<String> {
        self.named(kind, name).await.into_keys().collect()
    }

    /// The UID of each object called `name`, by namespace.
    pub async fn uids(&self, kind: &str, name: &str) -> BTreeMap<String, String> {
        let objects = self.named(kind, name).await.into_iter();
        objects
            .map(|(namespace, object)| (namespace, metadata(&object, "uid").into()))
            .collect()
    }

    /// A JSON merge patch.
    pub async fn patch(&self, kind: &str, namespace: &str, name: &str, patch: Value) -> Value {
        let path = self.path(kind, namespace, name).await;
        let reply = self.request(Method::PATCH, &path, Some(&patch)).await;
        reply.unwrap_or_else(|refusal| panic!("patching {path}: {refusal:?}"))
    }

    /// Says whether it was there.
    pub async fn delete(&self, kind: &str, namespace: &str, name: &str) -> bool {
        let path = self.path(kind, namespace, name).await;
        let options = json!({"propagationPolicy": "Background"});
        unless_absent(self.request(Method::DELETE, &path, Some(&options)).await).is_some()
    }

    /// Waits until the object exists.
    pub async fn wait_for(&self, kind: &str, namespace: &str, name: &str) -> Value {
        self.wait_until(kind, namespace, name, |_| true).await
    }

    /// Waits until the object exists and passes `accept`.
    pub async fn wait_until(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
        accept: impl Fn(&Value) -> bool,
    ) -> Value {
        eventually(
            &format!("{kind} {namespace}/{name} on {}", self.name()),
            async || match self.get(kind, namespace, name).await {
                Some(object) if accept(&object) => Ok(object),
                other => Err(other.map(|object| object.to_string())),
            },
        )
        .await
    }

    pub async fn wait_gone(&self, kind: &str, namespace: &str, name: &str) {
        let what = format!("{kind} {namespace}/{name} to leave {}", self.name());
        eventually(&what, async || {
            self.get(kind, namespace, name).await.is_none()
        })
        .await;
    }

    /// Waits until exactly these namespaces have an object called `name`.
    pub async fn wait_for_in(&self, kind: &str, name: &str, namespaces: &[impl AsRef<str>]) {
        let mut expected: Vec<_> = namespaces.iter().map(AsRef::as_ref).collect();
        expected.sort_unstable();
        let what = format!("the namespaces of {} with {kind} {name}", self.name());
        crate::eventually_eq(&what, expected, async || {
            self.namespaces_with(kind, name).await
        })
        .await;
    }

    pub async fn create_namespace(&self, name: &str, labels: &[(&str, &str)]) {
        self.create(namespace(name, labels)).await;
    }

    /// Sets a label, or with `None` removes it.
    pub async fn label_namespace(&self, name: &str, key: &str, value: Option<&str>) {
        self.patch(
            "Namespace",
            "",
            name,
            json!({"metadata": {"labels": {key: value}}}),
        )
        .await;
    }

    /// Deletes a namespace and does the namespace controller's work, without its five-second pause.
    ///
    /// A plain [`ControlPlane::delete`] leaves it terminating.
    pub async fn delete_namespace(&self, name: &str) {
        self.delete("Namespace", "", name).await;
        for kind in self
            .discover()
            .await
            .iter()
            .filter(|kind| kind.namespaced && kind.purgeable)
        {
            unless_absent(
                self.request(Method::DELETE, &kind.path(name, ""), None)
                    .await,
            );
        }
        if let Some(mut terminating) = self.get("Namespace", "", name).await {
            terminating["spec"]["finalizers"] = json!([]);
            let path = format!("/api/v1/namespaces/{name}/finalize");
            unless_absent(self.request(Method::PUT, &path, Some(&terminating)).await);
        }
        self.wait_gone("Namespace", "", name).await;
    }
}
