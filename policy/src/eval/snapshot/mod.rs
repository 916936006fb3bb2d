//! A cluster made of files. It has no defaulting, validation or admission.

mod kinds;

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{
    ClusterView, CompiledPolicy, Error, Finding, Lookup, Resource, Step, Tally, Target, Unit,
    definition::{remove_bookkeeping, store_secret},
    target::is_terminating,
};
use crate::{
    roll::Roll,
    selector::{LabelSelector, Labels, Namespace},
};

/// One policy's verdict on a snapshot.
#[derive(Debug)]
pub struct Verdict {
    pub tally: Tally,
    pub message: String,
}

/// Group, kind, namespace and name. Every version of a kind serves the same objects.
type Key = [String; 4];

pub struct Snapshot {
    kinds: BTreeMap<(String, String), Arc<Resource>>,
    objects: BTreeMap<Key, Value>,
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

fn labels_of(object: &Value) -> Labels {
    let labels = object["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flatten();
    labels
        .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
        .collect()
}

fn key(resource: &Resource, namespace: &str, name: &str) -> Key {
    [&resource.group, &resource.kind, namespace, name].map(str::to_owned)
}

impl Snapshot {
    /// A kind is known if it is built in, or if one of the objects defines it or has it. The
    /// namespace `default` always exists, and takes the objects that name none.
    ///
    /// An error has the position of the object that it is about.
    pub fn new(objects: Vec<Value>) -> Result<Self, (usize, Error)> {
        let invalid = |position, path: &str, message: &str| {
            (
                position,
                Error {
                    path: path.to_owned(),
                    message: message.to_owned(),
                },
            )
        };
        let mut snapshot = Self {
            kinds: BTreeMap::new(),
            objects: BTreeMap::new(),
        };
        kinds::built_in().for_each(|resource| snapshot.serve(resource));
        objects
            .iter()
            .for_each(|object| snapshot.serve_defined(object));
        for namespaced in [true, false] {
            for object in objects
                .iter()
                .filter(|object| text(object, "/metadata/namespace").is_empty() != namespaced)
            {
                snapshot.serve(kinds::guessed(
                    text(object, "/apiVersion"),
                    text(object, "/kind"),
                    namespaced,
                ));
            }
        }
        for (position, object) in objects.into_iter().enumerate() {
            for path in ["apiVersion", "kind", "metadata.name"] {
                if text(&object, &format!("/{}", path.replace('.', "/"))).is_empty() {
                    return Err(invalid(position, path, "a string is required"));
                }
            }
            let (key, object) = snapshot.stored(object);
            if snapshot
                .objects
                .get(&key)
                .is_some_and(|earlier| *earlier != object)
            {
                return Err(invalid(
                    position,
                    "metadata.name",
                    "another object of this kind has the same name",
                ));
            }
            snapshot.objects.insert(key, object);
        }
        let (key, default) = snapshot.stored(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}),
        );
        snapshot.objects.entry(key).or_insert(default);
        Ok(snapshot)
    }

    fn serve(&mut self, resource: Resource) {
        self.kinds
            .entry((resource.api_version(), resource.kind.clone()))
            .or_insert_with(|| resource.into());
    }

    fn serve_defined(&mut self, crd: &Value) {
        let versions = crd["spec"]["versions"]
            .as_array()
            .filter(|_| crd["kind"] == "CustomResourceDefinition");
        for version in versions.into_iter().flatten() {
            self.serve(Resource {
                group: text(crd, "/spec/group").to_owned(),
                version: text(version, "/name").to_owned(),
                kind: text(crd, "/spec/names/kind").to_owned(),
                plural: text(crd, "/spec/names/plural").to_owned(),
                namespaced: crd["spec"]["scope"] == "Namespaced",
                watchable: true,
            });
        }
    }

    /// The object as a server would return it.
    fn stored(&self, mut object: Value) -> (Key, Value) {
        let resource = &self.kinds[&(
            text(&object, "/apiVersion").to_owned(),
            text(&object, "/kind").to_owned(),
        )];
        let namespace = match text(&object, "/metadata/namespace") {
            _ if !resource.namespaced => "",
            "" => "default",
            namespace => namespace,
        };
        let key = key(resource, namespace, text(&object, "/metadata/name"));
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("managedFields");
            remove_bookkeeping(metadata);
            if resource.namespaced {
                metadata.insert("namespace".to_owned(), key[2].as_str().into());
            }
        }
        if let Some(fields) = object.as_object_mut().filter(|_| resource.is("", "Secret")) {
            store_secret(fields);
        }
        (key, object)
    }

    fn all<'a>(
        &'a self,
        resource: &Resource,
        namespace: &str,
    ) -> impl Iterator<Item = &'a Value> + use<'a> {
        let first = key(resource, namespace, "");
        let shared = if namespace.is_empty() { 2 } else { 3 };
        let objects = self.objects.range(first.clone()..);
        objects
            .take_while(move |(key, _)| key[..shared] == first[..shared])
            .map(|(_, object)| object)
    }

    /// What the policy would report in inform mode. `roll` is the one that it names.
    pub fn evaluate(&self, policy: &CompiledPolicy, roll: Option<&Roll>) -> Verdict {
        let policy = policy.clone().inspecting();
        let view = self.view(&policy, roll);
        let mut tally = Tally::default();
        for unit in view.units() {
            let expansion = policy.expand(&unit, &view);
            let verdicts = expansion.targets.iter().map(|target| self.settle(target));
            tally.set(
                unit,
                verdicts.chain(expansion.findings.iter().cloned()).collect(),
            );
        }
        Verdict {
            message: tally.message(&policy, &view),
            tally,
        }
    }

    /// The snapshot as one policy sees it.
    pub fn view(&self, policy: &CompiledPolicy, roll: Option<&Roll>) -> SnapshotView<'_> {
        let namespaces = self
            .all(&Resource::named("v1", "Namespace"), "")
            .map(|object| {
                let (name, mut labels) =
                    (text(object, "/metadata/name").to_owned(), labels_of(object));
                labels.insert("kubernetes.io/metadata.name".to_owned(), name.clone());
                Namespace {
                    name,
                    labels: labels.into(),
                    terminating: is_terminating(object),
                }
            });
        let selected = namespaces
            .filter(|namespace| {
                policy
                    .namespace_selector()
                    .is_some_and(|selector| selector.selects(namespace, roll))
            })
            .collect();
        SnapshotView {
            snapshot: self,
            selected,
        }
    }

    /// Every dry run comes back as it was sent.
    fn settle(&self, target: &Target) -> Finding {
        let live = self
            .objects
            .get(&key(&target.resource, &target.namespace, &target.name));
        let mut step = target.assess(live);
        loop {
            step = match (step, live) {
                (Step::DryRun { object, trial }, Some(live)) => {
                    target.after_dry_run(live, trial, Ok(&object))
                }
                (Step::DryCreate { object, trial }, Some(live)) => {
                    target.after_dry_create(live, trial, Ok(&object))
                }
                (Step::Done(finding), _) => return finding,
                _ => {
                    unreachable!("an informing policy only tries out changes to objects that exist")
                }
            };
        }
    }
}

pub struct SnapshotView<'a> {
    snapshot: &'a Snapshot,
    selected: Vec<Namespace>,
}

impl SnapshotView<'_> {
    pub fn units(&self) -> Vec<Unit> {
        let namespaces = self.active().map(|name| Unit::Namespace(name.into()));
        [Unit::Policy].into_iter().chain(namespaces).collect()
    }

    fn active(&self) -> impl Iterator<Item = &str> {
        self.selected
            .iter()
            .filter(|namespace| !namespace.terminating)
            .map(|namespace| namespace.name.as_str())
    }
}

impl ClusterView for SnapshotView<'_> {
    fn resource(&self, api_version: &str, kind: &str) -> Lookup<Arc<Resource>> {
        let resource = self
            .snapshot
            .kinds
            .get(&(api_version.to_owned(), kind.to_owned()));
        resource.cloned().map_or(Lookup::Absent, Lookup::Found)
    }

    fn get(&self, resource: &Arc<Resource>, namespace: &str, name: &str) -> Lookup<Value> {
        let object = self.snapshot.objects.get(&key(resource, namespace, name));
        object.cloned().map_or(Lookup::Absent, Lookup::Found)
    }

    fn list(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        labels: &LabelSelector,
    ) -> Result<Vec<Value>, String> {
        let objects = self.snapshot.all(resource, namespace);
        Ok(objects
            .filter(|object| labels.matches(&labels_of(object)))
            .cloned()
            .collect())
    }

    fn selected(&self) -> Result<Vec<String>, String> {
        Ok(self.active().map(str::to_owned).collect())
    }

    fn any_selected(&self) -> Result<bool, String> {
        Ok(!self.selected.is_empty())
    }
}
