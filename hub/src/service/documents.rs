//! Applying, deleting and reading documents.

use itertools::Itertools;
use muster_policy::{
    document::{Document, DocumentId, Kind},
    load::{self, LoadError, MAX_BATCH},
};
use muster_proto::v1::{
    ApplyRequest, ApplyResponse, DeleteRequest, DeleteResponse, GetRequest, GetResponse, ObjectRef,
    Source, StoredDocument, source::Content,
};
use tonic::Status;

use super::{
    Service,
    access::{Caller, access},
    redact::hide_secrets,
};
use crate::{
    index::Criteria,
    model::{Deletion, reach},
    object_ref,
    paging::{bad_token, page, page_size, token_parts},
    store::Access,
};

fn invalid(error: impl ToString) -> Status {
    Status::invalid_argument(error.to_string())
}

fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() {
        "default"
    } else {
        namespace
    }
}

fn kind_named(name: &str) -> Result<Kind, Status> {
    Kind::from_name(name).ok_or_else(|| {
        invalid(format!(
            "the hub holds no kind {name:?}; it holds {}",
            Kind::ALL.iter().map(|kind| kind.as_str()).join(", ")
        ))
    })
}

fn file(source: &Source) -> (&str, &[u8]) {
    let name = if source.name.is_empty() {
        "input"
    } else {
        &source.name
    };
    match &source.content {
        Some(Content::Data(bytes)) => (name, bytes),
        Some(Content::Text(text)) => (name, text.as_bytes()),
        None => (name, &[]),
    }
}

/// Parses away from the threads that serve agents.
async fn parsing<T: Send + 'static>(
    job: impl FnOnce() -> Result<T, LoadError> + Send + 'static,
) -> Result<T, Status> {
    let parsed = tokio::task::spawn_blocking(job).await;
    parsed
        .map_err(|error| Status::internal(error.to_string()))?
        .map_err(invalid)
}

/// The documents in the files, all valid.
pub async fn parse(sources: Vec<Source>, namespace: String) -> Result<Vec<Document>, Status> {
    let batch =
        parsing(move || load::batch(sources.iter().map(file), or_default(&namespace))).await?;
    Ok(batch.into_iter().map(|located| located.value).collect())
}

/// The distinct documents that the files and the references name.
pub async fn identify(
    sources: Vec<Source>,
    named: Vec<ObjectRef>,
    namespace: String,
) -> Result<Vec<DocumentId>, Status> {
    let mut ids: Vec<DocumentId> = named
        .iter()
        .map(|named| id_of(named, &namespace))
        .try_collect()?;
    let in_files = parsing(move || {
        let ids = sources
            .iter()
            .map(file)
            .map(|(name, bytes)| load::ids(name, bytes, or_default(&namespace)));
        ids.flatten_ok()
            .take(MAX_BATCH + 1)
            .collect::<Result<Vec<_>, _>>()
    });
    ids.extend(in_files.await?);
    if ids.len() > MAX_BATCH {
        return Err(invalid(format!(
            "more than {MAX_BATCH} documents at once: delete them in parts"
        )));
    }
    Ok(ids.into_iter().unique().collect())
}

/// The rights to apply or to delete these documents.
pub fn needs<'a>(
    ids: impl IntoIterator<Item = &'a DocumentId>,
    delete: bool,
) -> Result<Vec<Access>, Status> {
    let verbs: &[&str] = if delete {
        &["delete"]
    } else {
        &["create", "update"]
    };
    let needs = ids
        .into_iter()
        .cartesian_product(verbs)
        .map(|(id, verb)| access(verb, id.kind, &id.namespace));
    Some(needs.collect_vec())
        .filter(|needs| !needs.is_empty())
        .ok_or_else(|| invalid("there are no documents in the input"))
}

fn id_of(named: &ObjectRef, default_namespace: &str) -> Result<DocumentId, Status> {
    let namespace = if named.namespace.is_empty() {
        or_default(default_namespace)
    } else {
        &named.namespace
    };
    Ok(DocumentId::new(
        kind_named(&named.kind)?,
        namespace,
        &named.name,
    ))
}

impl Service {
    pub(super) async fn apply_documents(
        &self,
        caller: &Caller,
        request: ApplyRequest,
    ) -> Result<ApplyResponse, Status> {
        caller.require_writer().await?;
        let documents = parse(request.sources, request.namespace).await?;
        caller
            .require(needs(documents.iter().map(|document| &document.id), false)?)
            .await?;
        let response = self
            .change(|model| Box::pin(model.apply(documents)))
            .await?;
        tracing::info!(
            by = caller.name(),
            documents = response.documents.len(),
            revision = response.revision,
            "applied"
        );
        Ok(response)
    }

    pub(super) async fn delete_documents(
        &self,
        caller: &Caller,
        request: DeleteRequest,
    ) -> Result<DeleteResponse, Status> {
        caller.require_writer().await?;
        let DeleteRequest {
            sources,
            documents,
            namespace,
            dry_run,
            confirmed,
            orphan,
        } = request;
        let ids = identify(sources, documents, namespace).await?;
        caller.require(needs(&ids, true)?).await?;
        let deletion = Deletion {
            ids,
            dry_run,
            confirmed,
            orphan,
        };
        let response = self
            .change(|model| Box::pin(model.delete(deletion)))
            .await?;
        if !dry_run {
            let (documents, revision) = (response.documents.len(), response.revision);
            tracing::info!(
                by = caller.name(),
                documents,
                confirmed,
                orphan,
                revision,
                "deleted"
            );
        }
        Ok(response)
    }

    pub(super) async fn get_documents(
        &self,
        caller: &Caller,
        request: GetRequest,
    ) -> Result<GetResponse, Status> {
        let kinds = match request.kind.as_str() {
            "" => Kind::ALL
                .into_iter()
                .filter(|kind| !matches!(kind, Kind::ManagedCluster | Kind::Secret))
                .collect(),
            name => vec![kind_named(name)?],
        };
        // Asking for everything in a namespace leaves out the cluster-scoped kinds.
        let kinds = kinds.into_iter().filter(|kind| {
            kind.namespaced() || request.namespace.is_empty() || !request.kind.is_empty()
        });
        let scoped = |kind: Kind| {
            if kind.namespaced() {
                request.namespace.as_str()
            } else {
                ""
            }
        };
        let kinds = kinds.collect_vec();
        caller
            .require(
                kinds
                    .iter()
                    .map(|&kind| access("list", kind, scoped(kind)))
                    .collect_vec(),
            )
            .await?;
        let after = match token_parts(&request.page_token)? {
            Some([kind, namespace, name]) => {
                let kind = Kind::from_name(kind).ok_or_else(bad_token)?;
                Some(DocumentId {
                    kind,
                    namespace: namespace.into(),
                    name: name.into(),
                })
            }
            None => None,
        };
        let wanted = |id: &DocumentId| {
            kinds.contains(&id.kind)
                && (scoped(id.kind).is_empty() || id.namespace == request.namespace)
                && (request.name.is_empty() || id.name == request.name)
                && Some(id) > after.as_ref()
        };

        let model = self.0.model.lock().await;
        let (index, everything) = (self.0.fleet.read(), Criteria::default());
        let rows = model.listing(wanted).into_iter().map(|(id, document)| {
            let mut json = match document {
                Some(document) => document.json.clone(),
                None => serde_json::json!({
                    "apiVersion": id.kind.api_version(),
                    "kind": id.kind.as_str(),
                    "metadata": {"namespace": id.namespace, "name": id.name},
                }),
            };
            if caller.is_read_only() {
                hide_secrets(&mut json);
            }
            let (clusters, note) = reach(model.placer(), &id);
            let is_policy = id.kind.is_policy();
            StoredDocument {
                r#ref: Some(object_ref(&id)),
                json: json.to_string(),
                terminating: document.is_none(),
                results: is_policy.then(|| index.scope_of(&id, &everything).counts()),
                clusters,
                note,
            }
        });
        let token = |row: &StoredDocument| {
            row.r#ref
                .iter()
                .map(|id| format!("{} {} {}", id.kind, id.namespace, id.name))
                .collect()
        };
        let (documents, next_page_token) =
            page(rows, page_size(request.page_size, 500, 5_000), token);
        if documents.is_empty() && !request.name.is_empty() && after.is_none() {
            let kind = if let [kind] = kinds[..] {
                kind.as_str()
            } else {
                "document"
            };
            return Err(Status::not_found(format!(
                "there is no {kind} {:?}",
                request.name
            )));
        }
        Ok(GetResponse {
            documents,
            next_page_token,
        })
    }
}
