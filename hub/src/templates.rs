//! Hub templates: what one render sees, and what it may read.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use muster_policy::{
    document::{DocumentId, Kind},
    placement::{Placed, Placer},
    selector::{LabelSelector, Labels},
};
use muster_template::{Error, Host, HostError, HubContext, HubTemplate, Rendered};
use serde_json::{Value, json};

use crate::{identity::Authority, index::cluster_id};

/// Renders a policy for a cluster with the placer's documents, as a hub with the embedded store does.
pub fn render_hub_templates(
    placer: &Placer,
    placed: &Placed,
    cluster: &str,
) -> Result<Value, Error> {
    match HubTemplate::parse(&placed.json)? {
        Some(template) if placed.has_hub_templates => {
            Ok(Render::new(placer, placed, cluster).run(&template)?.value)
        }
        _ => Ok(placed.json.clone()),
    }
}

/// Something that a render read. An empty name or namespace stands for any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    pub kind: String,
    pub name: String,
    pub namespace: String,
}

/// One policy's render for one cluster.
pub struct Render<'a> {
    placer: &'a Placer,
    placed: &'a Placed,
    cluster: &'a str,
    pub claims: Option<&'a Labels>,
    /// The management cluster, if that is the store.
    pub outside: Option<&'a dyn Host>,
    /// What a plan would delete from there.
    pub deleted: &'a [DocumentId],
    pub reads: RefCell<BTreeSet<Read>>,
    inputs: RefCell<DefaultHasher>,
    absent: RefCell<BTreeSet<(String, String)>>,
}

impl<'a> Render<'a> {
    pub fn new(placer: &'a Placer, placed: &'a Placed, cluster: &'a str) -> Self {
        Self {
            placer,
            placed,
            cluster,
            claims: None,
            outside: None,
            deleted: &[],
            reads: RefCell::default(),
            inputs: RefCell::default(),
            absent: RefCell::default(),
        }
    }

    pub fn run(&self, template: &HubTemplate) -> Result<Rendered<Value>, Error> {
        let (root, no_labels) = (&self.placed.root.metadata, Labels::new());
        let cluster = self.placer.get(&cluster_id(self.cluster));
        let context = HubContext {
            cluster_name: self.cluster,
            cluster_labels: cluster.map_or(&no_labels, |cluster| &cluster.metadata.labels),
            policy_metadata: &json!({
                "name": root.name,
                "namespace": root.namespace,
                "labels": root.labels,
                "annotations": root.annotations,
            }),
        };
        if template.may_read_labels() {
            self.shown(context.cluster_labels);
        }
        template.render(&context, self)
    }

    /// A digest of all that the template was shown and that can change under one policy.
    pub fn inputs(&self) -> u64 {
        self.inputs.borrow().finish()
    }

    /// What it read by name and did not find. In a `sensitive` render a name may come from a Secret.
    pub fn missing(&self, sensitive: bool, authority: &Authority) -> Vec<String> {
        let describe = |(kind, name): &(String, String)| match sensitive {
            true => format!(
                "a {kind} on the hub ({:.8})",
                authority.hash(name.as_bytes())
            ),
            false => format!("{kind} {name} on the hub"),
        };
        self.absent.borrow().iter().map(describe).collect()
    }

    fn shown(&self, input: &impl Hash) {
        input.hash(&mut *self.inputs.borrow_mut());
    }

    fn home(&self) -> &'a str {
        &self.placed.root.id.namespace
    }

    /// A service account lifts the limits. The embedded store has no accounts to check rights with,
    /// so there it does so only in a trusted namespace.
    fn is_confined(&self) -> bool {
        let honoured = self.outside.is_some() || self.placer.trusted().contains(self.home());
        !(honoured && self.placed.service_account().is_some())
    }

    fn out_of_bounds(&self) -> HostError {
        let home = self.home();
        HostError::Refused(format!(
            "hub templates may read only namespace {home} and their own ManagedCluster"
        ))
    }

    /// Applies the limits, and records the read. Gives the kind, if it is one of the hub's documents.
    fn admit(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Kind>, HostError> {
        let held = Kind::ALL
            .into_iter()
            .find(|held| held.as_str() == kind && held.api_version() == api_version);
        if self.is_confined()
            && (namespace != self.home() || held.is_some_and(|held| !held.namespaced()))
        {
            return Err(self.out_of_bounds());
        }
        self.reads.borrow_mut().insert(Read {
            kind: kind.into(),
            name: name.into(),
            namespace: namespace.into(),
        });
        Ok(held)
    }

    /// An API server ignores the namespace of a cluster-scoped kind, so the answer is checked too.
    fn confine(&self, object: Value) -> Result<Value, HostError> {
        if self.is_confined() && object["metadata"]["namespace"] != self.home() {
            return Err(self.out_of_bounds());
        }
        Ok(object)
    }

    fn own_cluster(&self) -> Option<Value> {
        let mut cluster = self.placer.get(&cluster_id(self.cluster))?.json.clone();
        let claims = self
            .claims
            .into_iter()
            .flatten()
            .map(|(name, value)| json!({"name": name, "value": value}));
        cluster["status"] = json!({"clusterClaims": claims.collect::<Vec<_>>()});
        Some(cluster)
    }
}

fn not_held(api_version: &str, kind: &str) -> HostError {
    HostError::Refused(format!("the hub holds no kind {kind} of {api_version}"))
}

impl Host for Render<'_> {
    fn get(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, HostError> {
        let object = self.object(api_version, kind, namespace, name);
        if let Ok(None) = object {
            let path = match namespace.is_empty() || namespace == self.home() {
                true => name.into(),
                false => format!("{namespace}/{name}"),
            };
            self.absent.borrow_mut().insert((kind.into(), path));
        }
        object.inspect(|object| self.shown(object))
    }

    fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        label_selector: &str,
    ) -> Result<Vec<Value>, HostError> {
        let objects = self.objects(api_version, kind, namespace, label_selector);
        objects.inspect(|objects| self.shown(objects))
    }
}

impl Render<'_> {
    fn object(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, HostError> {
        let cluster = Kind::ManagedCluster;
        if (api_version, kind, name) == (cluster.api_version(), cluster.as_str(), self.cluster) {
            return Ok(self.own_cluster());
        }
        let namespace = if namespace.is_empty() {
            self.home()
        } else {
            namespace
        };
        let held = self.admit(api_version, kind, namespace, name)?;
        let id = held.map(|kind| DocumentId::new(kind, namespace, name));
        match (self.outside, id) {
            (Some(outside), id) if !id.as_ref().is_some_and(|id| self.is_planned(id)) => outside
                .get(api_version, kind, namespace, name)?
                .map(|object| self.confine(object))
                .transpose(),
            (_, Some(id)) => Ok(self.placer.get(&id).map(|document| document.json.clone())),
            (_, None) => Err(not_held(api_version, kind)),
        }
    }

    /// With an outside store, the placer has data only while that is part of a plan.
    fn is_planned(&self, id: &DocumentId) -> bool {
        matches!(id.kind, Kind::ConfigMap | Kind::Secret)
            && (self.placer.get(id).is_some() || self.deleted.contains(id))
    }

    fn objects(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        label_selector: &str,
    ) -> Result<Vec<Value>, HostError> {
        let namespace = if namespace.is_empty() && self.is_confined() {
            self.home()
        } else {
            namespace
        };
        let held = self.admit(api_version, kind, namespace, "")?;
        let Some(outside) = self.outside else {
            let kind = held.ok_or_else(|| not_held(api_version, kind))?;
            return self.documents(kind, namespace, label_selector);
        };
        let mut objects = outside.list(api_version, kind, namespace, label_selector)?;
        if let Some(kind @ (Kind::ConfigMap | Kind::Secret)) = held {
            let id = |object: &Value| {
                let text = |field| object["metadata"][field].as_str().unwrap_or_default();
                DocumentId::new(kind, text("namespace"), text("name"))
            };
            objects.retain(|object| !self.is_planned(&id(object)));
            objects.extend(self.documents(kind, namespace, label_selector)?);
            objects.sort_by_cached_key(id);
        }
        let confined = objects.into_iter().map(|object| self.confine(object));
        confined.collect()
    }

    fn documents(
        &self,
        kind: Kind,
        namespace: &str,
        label_selector: &str,
    ) -> Result<Vec<Value>, HostError> {
        let selector = label_selector
            .parse::<LabelSelector>()
            .map_err(|error| HostError::Refused(error.to_string()))?;
        let documents = self.placer.list(
            kind,
            Some(namespace).filter(|namespace| kind.namespaced() && !namespace.is_empty()),
        );
        Ok(documents
            .filter(|document| selector.matches(&document.metadata.labels))
            .map(|document| document.json.clone())
            .collect())
    }
}
