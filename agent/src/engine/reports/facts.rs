//! The cluster's version and claims, by which the hub places policies.

use muster_policy::eval::{Resource, Unit};
use muster_proto::v1;
use serde::Deserialize;

use crate::engine::{
    cluster::{
        api::Failure,
        cache::{Filter, Read, Reader},
    },
    state::State,
};

const CLAIMS_API: &str = "cluster.open-cluster-management.io/v1alpha1";
const CLAIM: &str = "ClusterClaim";

#[derive(Default)]
pub struct Facts {
    pub version: Option<String>,
    /// The connection to the API server has been down since `version` was read.
    pub interrupted: bool,
    claims: Option<Read>,
    /// The last failure to read claims was a refusal.
    forbidden: bool,
}

#[derive(Deserialize)]
struct Claim {
    metadata: crate::engine::cluster::object::Metadata,
    spec: ClaimSpec,
}

#[derive(Deserialize)]
struct ClaimSpec {
    value: String,
}

impl State {
    /// Watches claims for as long as the cluster has the kind.
    pub fn follow_claims(&mut self) {
        match self.catalog.peek(CLAIMS_API, CLAIM) {
            Ok(Some(resource)) if self.facts.claims.is_none() => {
                let read =
                    self.open_read(&resource, Filter::default(), &Unit::Policy, Reader::Facts);
                self.facts.claims = Some(read);
            }
            Ok(None) => {
                if let Some(read) = self.facts.claims.take() {
                    self.cache.close(&read, Reader::Facts);
                }
            }
            _ => {}
        }
        self.journal.note_facts();
    }

    pub fn read_failed(&mut self, resource: &Resource, failure: &Failure) {
        if resource.kind == CLAIM {
            self.facts.forbidden = failure.code() == Some(403);
            self.journal.note_facts();
        }
    }

    /// `None` while the claims cannot be seen: reporting none could withdraw policies.
    pub fn cluster_facts(&mut self) -> Option<v1::ClusterFacts> {
        let kubernetes_version = self.facts.version.clone()?;
        self.catalog.peek(CLAIMS_API, CLAIM).ok()?;
        let objects = match self.facts.claims.as_ref().map(|read| self.cache.list(read)) {
            None => Vec::new(),
            // A scoped agent is not expected to have the right.
            Some(Err(_)) if self.facts.forbidden && self.namespaces.by_name_only => Vec::new(),
            Some(objects) => objects.ok()?,
        };
        let claims = objects
            .iter()
            .filter_map(|object| Claim::deserialize(object.parse()).ok());
        Some(v1::ClusterFacts {
            kubernetes_version,
            claims: claims
                .map(|claim| (claim.metadata.name, claim.spec.value))
                .collect(),
        })
    }
}
