//! One custom resource, as far as the hub cares.

use std::sync::Arc;

use kube::{ResourceExt, api::DynamicObject};
use muster_policy::document::{
    APPROVE_ANNOTATION, Document, DocumentId, LAST_APPLIED, ORPHAN_ANNOTATION,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Object {
    pub uid: String,
    /// Its `resourceVersion`, which grows with each write to its kind.
    pub version: u64,
    pub generation: i64,
    pub finalizers: Vec<String>,
    pub approval: Option<String>,
    pub orphan: bool,
    /// The hub has been told that it is deleted.
    pub deleted: bool,
    /// It goes, or went, with its CRD. That holds until it is seen under a CRD that stays.
    pub uninstalled: bool,
    /// Its latest valid version.
    pub good: Option<Arc<Document>>,
    /// Why the current version is not valid.
    pub error: Option<String>,
    pub status: Arc<Value>,
}

/// The version that stays in force while the current one is not valid, kept for the next leader.
#[derive(Serialize, Deserialize)]
pub struct LastGood {
    pub id: DocumentId,
    pub uid: String,
    pub document: Value,
}

pub fn version(object: &DynamicObject) -> u64 {
    let version = object.metadata.resource_version.as_deref();
    version
        .and_then(|version| version.parse().ok())
        .unwrap_or_default()
}

impl Object {
    /// Takes in a later version. Returns whether `good` changed.
    pub(super) fn update(&mut self, id: &DocumentId, mut object: DynamicObject) -> bool {
        self.uid = object.uid().unwrap_or_default();
        self.version = version(&object);
        self.generation = object.metadata.generation.unwrap_or_default();
        self.finalizers = object.finalizers().to_vec();
        self.approval = object.annotations_mut().remove(APPROVE_ANNOTATION);
        self.orphan = object
            .annotations_mut()
            .remove(ORPHAN_ANNOTATION)
            .is_some_and(|value| value == "true");
        self.status = Arc::new(object.data["status"].take());
        object.annotations_mut().remove(LAST_APPLIED);
        object.metadata.managed_fields = None;

        let is_current = |good: &Arc<Document>| {
            good.metadata.generation == self.generation
                && good.metadata.labels == *object.labels()
                && good.metadata.annotations == *object.annotations()
        };
        if self.good.as_ref().is_some_and(is_current) {
            self.error = None;
            return false;
        }
        let mut json = object.data;
        json["apiVersion"] = id.kind.api_version().into();
        json["kind"] = id.kind.as_str().into();
        json["metadata"] = serde_json::to_value(object.metadata).unwrap_or_default();
        match Document::from_json(json, &id.namespace) {
            Ok(document) => (self.good, self.error) = (Some(Arc::new(document)), None),
            Err(error) => self.error = Some(error.to_string()),
        }
        self.error.is_none()
    }

    /// What must be stored for it, if anything.
    pub fn last_good(&self) -> Option<LastGood> {
        let good = self
            .good
            .as_ref()
            .filter(|_| self.error.is_some() && !self.deleted)?;
        Some(LastGood {
            id: good.id.clone(),
            uid: self.uid.clone(),
            document: good.json.clone(),
        })
    }
}
