//! Where a hub keeps what must outlive it: documents, and small records of its own.
//!
//! The hub reads everything once, serves from memory, and makes one call at a time to `commit`.

mod sqlite;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use muster_policy::document::{Document, DocumentId, Kind};
use muster_template::Host;
pub use sqlite::SqliteStore;

use crate::FleetView;

/// The embedded database, or the management cluster.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Everything, complete. The hub serves nothing before this returns.
    async fn load(&self) -> Result<Contents, StoreError>;

    /// Makes the batch durable, and returns the document changes that the hub should now act on
    /// (without ConfigMaps and Secrets, if it has `lookups`).
    /// If it fails part-way, `take_changes` must bring whatever did take effect.
    async fn commit(&self, batch: Batch) -> Result<Vec<Change>, StoreError>;

    /// The last call of a clean stop.
    async fn close(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Returns when `take_changes` may have something.
    async fn changed(&self) {
        std::future::pending().await
    }

    /// Edits made by others. It is never called during a `commit`, and must not bring a version
    /// older than one that a `commit` returned.
    fn take_changes(&self) -> Vec<Change> {
        Vec::new()
    }

    /// Whether others may have made edits that `take_changes` has yet to bring.
    fn is_ahead(&self) -> bool {
        false
    }

    /// Whether the version that the hub has stands in for one that is invalid or gone.
    fn is_stand_in(&self, _id: &DocumentId) -> bool {
        false
    }

    /// The policies whose current version is not valid, each with the reason.
    fn invalid_policies(&self) -> Vec<(DocumentId, String)> {
        Vec::new()
    }

    /// Returns when this hub may serve no longer, as when its Lease is lost. The hub stops at once.
    async fn lost(&self) -> StoreError {
        std::future::pending().await
    }

    /// Runs for as long as the hub serves, to write status back. It is dropped when the hub stops.
    async fn publish(&self, _fleet: FleetView) {}

    /// What hub templates read, if not the ConfigMap and Secret documents. It must not block: what
    /// is not cached yet is `HostError::Unknown`, followed by `Change::Looked` when it is. Without a
    /// service account the hub has already applied the namespace limits.
    fn lookups(
        &self,
        _namespace: &str,
        _service_account: Option<&str>,
    ) -> Option<Arc<dyn Host + Send + Sync>> {
        None
    }

    /// Judges a bearer token that is not one of the hub's own.
    async fn review(&self, _token: &str, _access: &Access) -> Result<Review, StoreError> {
        Ok(Review::Unauthenticated)
    }
}

/// All that a store holds.
#[derive(Debug, Default)]
pub struct Contents {
    /// Without those that are being deleted.
    pub documents: Vec<Arc<Document>>,
    /// Documents that exist but have no valid version. A policy whose placement may depend on one
    /// is not withdrawn.
    pub invalid: Vec<DocumentId>,
    /// The last versions of the policies that are being deleted, as in `Change::Retired`.
    pub retired: Vec<Arc<Document>>,
    pub records: BTreeMap<RecordKey, String>,
}

/// Changes to make together.
#[derive(Debug, Default)]
pub struct Batch {
    /// To write before the documents, where the two cannot be atomic. `None` removes a record.
    pub records: BTreeMap<RecordKey, Option<String>>,
    /// Each differs from what is stored. `metadata.generation` is the hub's own count.
    pub apply: Vec<Arc<Document>>,
    /// A ConfigMap or Secret among these may not exist.
    pub delete: Vec<DocumentId>,
}

/// Something that the hub must act on.
#[derive(Debug)]
pub enum Change {
    Applied(Arc<Document>),
    /// It exists but has no valid version, like those of `Contents::invalid`.
    Invalid(DocumentId),
    /// Gone, or waiting only for our finalizer.
    Deleted(DocumentId),
    /// The last version of a deleted policy, which the hub may never have placed. Give it ahead of `Deleted`.
    Retired(Arc<Document>),
    /// Someone set `muster.dev/approve` on a policy to the digest of its `HoldSummary`.
    Approved {
        policy: DocumentId,
        digest: String,
    },
    /// Someone asked that a deleted policy's objects be left. Give it ahead of `Deleted`.
    Orphaned(DocumentId),
    /// An object that hub templates read changed, or can now be read. An empty name or namespace means any.
    Looked {
        kind: String,
        namespace: String,
        name: String,
    },
}

/// Names one record. Its value is JSON that only the hub reads, and may hold keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordKey {
    pub table: Table,
    pub name: String,
}

/// A family of records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Table {
    /// A few: the CA, the tokens and the store's history.
    Hub,
    /// One for each cluster, of a few hundred bytes: its key, join token and claims.
    Cluster,
    /// One for each pruning policy, named by policy id. It lists the policy's clusters.
    Ledger,
}

impl Table {
    pub const ALL: [Self; 3] = [Self::Hub, Self::Cluster, Self::Ledger];

    /// The name to store it under.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Hub => "hub",
            Self::Cluster => "cluster",
            Self::Ledger => "ledger",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|table| table.as_str() == name)
    }

    pub fn key(self, name: impl Into<String>) -> RecordKey {
        RecordKey {
            table: self,
            name: name.into(),
        }
    }
}

/// A right that a caller needs, in the terms of Kubernetes RBAC.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Access {
    /// "list", "create", "update" or "delete".
    pub verb: &'static str,
    pub kind: Kind,
    /// Empty for all namespaces, or a cluster-scoped kind.
    pub namespace: String,
}

/// The verdict on a token and an `Access`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Review {
    Allowed,
    /// With a message for the caller.
    Denied(String),
    Unauthenticated,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The request itself is at fault, and repeating it will not help.
    #[error("{0}")]
    Refused(String),
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}
