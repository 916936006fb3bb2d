//! Writes documents to the management cluster, as `kubectl apply` and `kubectl delete` would.

use anyhow::anyhow;
use futures::{StreamExt, stream};
use kube::{
    Client, ResourceExt,
    api::{DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams},
    core::Request,
};
use muster_policy::{
    document::{Document, DocumentId, Kind, LAST_APPLIED, ORPHAN_ANNOTATION},
    selector::Labels,
};
use serde_json::json;

use super::{
    api::{self, CONCURRENCY, FINALIZER, MANAGER},
    crds,
    lookups::Lookups,
    mirror::Mirror,
    records,
};
use crate::store::{Batch, StoreError};

/// An object's annotations may have 256 KiB in all.
const MAX_LAST_APPLIED: usize = 200 << 10;
/// A status write may come between our read and our update.
const ATTEMPTS: usize = 5;

pub(super) struct Writer<'a> {
    pub client: &'a Client,
    pub mirror: &'a Mirror,
    pub lookups: &'a Lookups,
}

impl Writer<'_> {
    /// The API server has no transactions, so whatever it would refuse is found first, by dry runs.
    pub async fn rehearse(&self, batch: &Batch) -> Result<(), StoreError> {
        let mut ids = batch
            .apply
            .iter()
            .map(|document| &document.id)
            .chain(&batch.delete);
        if let Some(id) = ids.find(|id| id.kind == Kind::Secret && records::is_reserved(&id.name)) {
            return Err(StoreError::Refused(format!(
                "{id}: that name is kept for the hub's own state"
            )));
        }
        let is_one_write = batch.apply.len() + batch.delete.len() == 1 && batch.records.is_empty();
        if is_one_write {
            return Ok(());
        }
        self.run(batch, true).await
    }

    pub async fn perform(&self, batch: &Batch) -> Result<(), StoreError> {
        self.run(batch, false).await
    }

    async fn run(&self, batch: &Batch, dry_run: bool) -> Result<(), StoreError> {
        all(batch
            .apply
            .iter()
            .map(|document| self.apply(document, dry_run))
            .collect())
        .await?;
        all(batch
            .delete
            .iter()
            .map(|id| self.delete(id, dry_run))
            .collect())
        .await
    }

    async fn apply(&self, document: &Document, dry_run: bool) -> Result<(), StoreError> {
        let mut attempts = 1;
        let written = loop {
            match self.put(document, dry_run).await {
                Err(error) if api::code(&error) == Some(409) && attempts < ATTEMPTS => {
                    attempts += 1
                }
                written => break written.map_err(|error| failure(&document.id, error))?,
            }
        };
        if written.metadata.deletion_timestamp.is_some() && written.finalizers() != [FINALIZER] {
            let (id, finalizers) = (&document.id, written.finalizers().join(", "));
            return Err(StoreError::Refused(format!(
                "{id} is being deleted, and waits for {finalizers}"
            )));
        }
        if !dry_run && crds::defines(document.id.kind) {
            self.mirror.written(document.id.kind, written);
        } else if !dry_run {
            self.lookups.catch_up(&document.id, Some(&written)).await;
        }
        Ok(())
    }

    /// Replaces what the author owns, and keeps the rest. An object that others hold back from
    /// deletion is returned as it is.
    async fn put(&self, document: &Document, dry_run: bool) -> kube::Result<DynamicObject> {
        let (id, objects) = (&document.id, api::of(self.client, &document.id));
        let mut live = objects.get_opt(&id.name).await?;
        if let Some(dying) = live.take_if(|live| live.metadata.deletion_timestamp.is_some()) {
            if dry_run || dying.finalizers() != [FINALIZER] {
                return Ok(dying);
            }
            // Applying a policy again undoes its deletion.
            let patch = json!({"metadata": {"resourceVersion": dying.resource_version(), "finalizers": null}});
            objects
                .patch(&id.name, &PatchParams::default(), &Patch::Merge(patch))
                .await?;
        }

        let exists = live.is_some();
        let mut body = document.json.clone();
        body["metadata"] = json!(metadata(
            document,
            live.map(|live| live.metadata).unwrap_or_default()
        ));
        let body = body.to_string().into_bytes();
        let (collection, params) = (
            Request::new(objects.resource_url()),
            PostParams {
                dry_run,
                field_manager: Some(MANAGER.into()),
            },
        );
        let request = match exists {
            true => collection.replace(&id.name, &params, body),
            false => collection.create(&params, body),
        };
        // kube has no option for this. Without it, an outdated CRD would silently drop fields.
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        let strict = format!("{}&fieldValidation=Strict", request.uri());
        *request.uri_mut() = strict.parse().expect("a parameter keeps a URI valid");
        self.client.request(request).await
    }

    async fn delete(&self, id: &DocumentId, dry_run: bool) -> Result<(), StoreError> {
        let params = DeleteParams {
            dry_run,
            ..DeleteParams::default()
        };
        match api::of(self.client, id).delete(&id.name, &params).await {
            Err(error) if api::code(&error) != Some(404) => return Err(failure(id, error)),
            _ if !dry_run && crds::defines(id.kind) => self.mirror.retire(id),
            _ if !dry_run => self.lookups.catch_up(id, None).await,
            _ => {}
        }
        Ok(())
    }
}

fn metadata(document: &Document, live: ObjectMeta) -> ObjectMeta {
    // Losing this to an edit would turn a later deletion into a prune.
    let kept = live
        .annotations
        .iter()
        .flatten()
        .filter(|(key, _)| *key == ORPHAN_ANNOTATION);
    let mut annotations: Labels = kept
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    annotations.extend(document.metadata.annotations.clone());
    // With it, a later `kubectl apply` removes the fields that its file lacks.
    let applied = document.clone().with_generation(0).json.to_string();
    if document.id.kind != Kind::Secret && applied.len() <= MAX_LAST_APPLIED {
        annotations.insert(LAST_APPLIED.into(), applied);
    }
    ObjectMeta {
        name: Some(document.id.name.clone()),
        labels: Some(document.metadata.labels.clone()),
        annotations: Some(annotations),
        managed_fields: None,
        ..live
    }
}

/// Lets every write end, so that none is left with an unknown outcome, and gives the first error.
async fn all(writes: Vec<impl Future<Output = Result<(), StoreError>>>) -> Result<(), StoreError> {
    let outcomes: Vec<_> = stream::iter(writes).buffered(CONCURRENCY).collect().await;
    outcomes.into_iter().collect()
}

fn failure(id: &DocumentId, error: kube::Error) -> StoreError {
    let refused = matches!(api::code(&error), Some(400 | 403 | 404 | 413 | 422));
    let why = api::plain(error);
    match refused {
        true => StoreError::Refused(format!("the management cluster refuses {id}: {why}")),
        false => StoreError::Failed(anyhow!(
            "cannot write {id} to the management cluster: {why:#}"
        )),
    }
}
