//! The kinds of document that a hub holds. A [`Document`] is always valid.

pub mod binding;
pub mod cluster;
mod data;
mod fields;
mod kind;
mod metadata;
pub mod placement;
pub mod policy;

use serde_json::{Map, Value};

pub use fields::Error;
pub use kind::{DocumentId, Kind};
pub use metadata::{LAST_APPLIED, Metadata};

use crate::{roll::Roll, selector::LabelSelector, waiver::Waiver};

/// As JSON. A Kubernetes API server stores at most 1.5 MiB.
pub const MAX_DOCUMENT_BYTES: usize = 2 << 20;

/// On a policy: releases the held deletions that have this digest.
pub const APPROVE_ANNOTATION: &str = "muster.dev/approve";
/// On a policy that is deleted: leaves its objects on the clusters.
pub const ORPHAN_ANNOTATION: &str = "muster.dev/orphan";

#[derive(Clone, Debug)]
pub struct Document {
    pub id: DocumentId,
    /// As written, with its namespace, and without `status` or the metadata that a server keeps.
    pub json: Value,
    pub metadata: Metadata,
    pub body: Body,
}

/// What the hub acts on, beyond `json`.
#[derive(Clone, Debug)]
pub enum Body {
    ConfigurationPolicy {
        cluster_selector: Option<LabelSelector>,
    },
    Policy(policy::PolicySpec),
    PolicySet(binding::PolicySetSpec),
    PlacementBinding(binding::PlacementBinding),
    Placement(placement::PlacementSpec),
    PlacementRule(placement::PlacementRuleSpec),
    ManagedCluster(cluster::ManagedClusterSpec),
    ManagedClusterSet(cluster::ClusterSet),
    ManagedClusterSetBinding,
    Roll(Roll),
    Waiver(Waiver),
    /// A ConfigMap or a Secret, whose `stringData` has been moved to `data`.
    Data,
}

impl Document {
    pub fn from_json(json: Value, default_namespace: &str) -> Result<Document, Error> {
        let size = json.to_string().len();
        if size > MAX_DOCUMENT_BYTES {
            let (size, limit) = (size >> 10, MAX_DOCUMENT_BYTES >> 10);
            return Err(Error::at(
                "",
                format!("it is {size} KiB as JSON; the limit is {limit} KiB"),
            ));
        }
        Document::from_stored(json, default_namespace)
    }

    /// Has no limit on size: a document grows when it is accepted, and must still be read back.
    pub fn from_stored(json: Value, default_namespace: &str) -> Result<Document, Error> {
        let id = DocumentId::of(&json, default_namespace)?;
        let Value::Object(mut fields) = json else {
            unreachable!("only an object has an id");
        };
        let metadata = Metadata::read(&id, fields.remove("metadata").unwrap_or_default())?;
        for common in ["apiVersion", "kind", "status"] {
            fields.remove(common);
        }
        let mut document = Document {
            body: Body::Data,
            json: Value::Null,
            metadata,
            id,
        };
        if document.id.kind == Kind::Secret {
            data::fold_string_data(&mut fields)?;
        }
        document.json = document.assemble(fields.clone());
        document.body = document.read_body(fields.into())?;
        Ok(document)
    }

    /// Reads a document that was stored or sent as JSON.
    pub fn from_slice(json: &[u8]) -> Result<Document, Error> {
        let json = serde_json::from_slice(json).map_err(|error| Error::at("", error))?;
        Document::from_stored(json, "default")
    }

    pub fn with_generation(mut self, generation: i64) -> Document {
        self.metadata.generation = generation;
        self.json["metadata"] = self.metadata.to_json();
        if let Body::Roll(roll) = &mut self.body {
            roll.set_generation(generation);
        }
        self
    }

    /// Whether they are equal but for their generations.
    pub fn same_content(&self, other: &Document) -> bool {
        fn content(document: &Document) -> impl Iterator<Item = (&String, &Value)> {
            let fields = document.json.as_object().into_iter().flatten();
            fields.filter(|(key, _)| *key != "metadata")
        }
        self.id == other.id
            && self.metadata.labels == other.metadata.labels
            && self.metadata.annotations == other.metadata.annotations
            && content(self).eq(content(other))
    }

    /// The parts that are accepted but will not run.
    pub fn warnings(&self) -> Vec<Error> {
        match &self.body {
            Body::Policy(spec) => spec.warnings(),
            _ => Vec::new(),
        }
    }

    fn assemble(&self, mut fields: Map<String, Value>) -> Value {
        fields.insert("apiVersion".into(), self.id.kind.api_version().into());
        fields.insert("kind".into(), self.id.kind.as_str().into());
        fields.insert("metadata".into(), self.metadata.to_json());
        fields.into()
    }

    fn read_body(&self, fields: Value) -> Result<Body, Error> {
        use fields::{optional_spec, read, required_spec};
        let metadata = &self.metadata;
        Ok(match self.id.kind {
            Kind::ConfigurationPolicy => Body::ConfigurationPolicy {
                cluster_selector: policy::check_configuration_policy(&self.json)?,
            },
            Kind::Policy => Body::Policy(required_spec::<policy::PolicySpec>(fields)?.checked()?),
            Kind::PolicySet => Body::PolicySet(required_spec(fields)?),
            Kind::PlacementBinding => {
                Body::PlacementBinding(read::<binding::PlacementBinding>(fields)?.checked()?)
            }
            Kind::Placement => {
                Body::Placement(required_spec::<placement::PlacementSpec>(fields)?.checked()?)
            }
            Kind::PlacementRule => Body::PlacementRule(
                required_spec::<placement::PlacementRuleSpec>(fields)?.checked()?,
            ),
            Kind::ManagedCluster => Body::ManagedCluster(optional_spec(fields)?),
            Kind::ManagedClusterSet => {
                Body::ManagedClusterSet(cluster::ClusterSet::new(metadata, optional_spec(fields)?)?)
            }
            Kind::ManagedClusterSetBinding => {
                required_spec::<cluster::SetBindingSpec>(fields)?.check(metadata)?;
                Body::ManagedClusterSetBinding
            }
            Kind::MemberRoll => Body::Roll(Roll::new(metadata, required_spec(fields)?)?),
            Kind::ServiceMeshMemberRoll => {
                Body::Roll(Roll::mesh(metadata, optional_spec(fields)?)?)
            }
            Kind::Waiver => Body::Waiver(Waiver::new(metadata, required_spec(fields)?)?),
            Kind::ConfigMap => read::<data::ConfigMap>(fields).map(|_| Body::Data)?,
            Kind::Secret => read::<data::Secret>(fields).map(|_| Body::Data)?,
        })
    }
}
