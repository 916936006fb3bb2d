//! Clusters: their documents, join tokens, keys and claims.

use std::collections::BTreeMap;

use jiff::Timestamp;
use muster_policy::{
    document::{Document, Kind},
    selector::Labels,
};
use muster_proto::v1::{self, ClusterFacts};
use serde_json::json;
use tonic::Status;

use super::{
    Model,
    publish::Origin,
    records::{ClusterRecord, Invitation, one},
};
use crate::{
    Name,
    identity::{digest, new_secret},
    index::{cluster_id, no_cluster},
    store::{Batch, Table},
};

impl Model {
    /// A cluster's document, new if need be, with its labels changed.
    fn relabelled(&self, name: &str, set: Labels, remove: &[String]) -> Result<Document, Status> {
        let kind = Kind::ManagedCluster;
        let (mut json, mut labels) = match self.placer().get(&cluster_id(name)) {
            Some(old) => (old.json.clone(), old.metadata.labels.clone()),
            None => {
                let spec = json!({"hubAcceptsClient": true});
                (
                    json!({"apiVersion": kind.api_version(), "kind": kind.as_str(), "metadata": {"name": name}, "spec": spec}),
                    Labels::new(),
                )
            }
        };
        labels.retain(|key, _| !remove.contains(key));
        labels.extend(set);
        json["metadata"]["labels"] = json!(labels);
        Document::from_json(json, "")
            .map_err(|error| Status::invalid_argument(format!("cluster {name:?}: {error}")))
    }

    /// Returns the secret of its join token, and whether it is new.
    pub async fn add_cluster(
        &mut self,
        name: String,
        labels: Labels,
        expires: Timestamp,
    ) -> Result<(String, bool), Status> {
        self.catch_up().await?;
        let created = self.placer().get(&cluster_id(&name)).is_none();
        let (_, apply) = self.compare(vec![self.relabelled(&name, labels, &[])?]);
        let secret = format!("{name}.{}", new_secret());
        let record = ClusterRecord {
            invitation: Some(Invitation {
                digest: digest(&secret),
                expires,
            }),
            ..self.clusters.get(&name).cloned().unwrap_or_default()
        };
        let records = one(Table::Cluster, &name, &record);
        if apply.is_empty() {
            self.write(records).await?;
        } else {
            self.edit(Batch {
                records,
                apply,
                delete: Vec::new(),
            })
            .await?;
        }
        self.clusters.entry(name).or_default().invitation = record.invitation;
        Ok((secret, created))
    }

    pub async fn label_cluster(
        &mut self,
        name: String,
        set: Labels,
        remove: Vec<String>,
    ) -> Result<v1::Cluster, Status> {
        self.catch_up().await?;
        self.placer()
            .get(&cluster_id(&name))
            .ok_or_else(|| no_cluster(&name))?;
        self.put(vec![self.relabelled(&name, set, &remove)?])
            .await?;
        let index = self.fleet.read();
        index
            .cluster(&name)
            .map(|cluster| cluster.describe(cluster.results()))
    }

    /// Returns the pruning policies whose objects stay on it.
    pub async fn remove_cluster(&mut self, name: String) -> Result<Vec<String>, Status> {
        self.catch_up().await?;
        let id = Some(cluster_id(&name))
            .filter(|id| self.may_exist(id))
            .ok_or_else(|| no_cluster(&name))?;
        let enrolled = self
            .clusters
            .get(&name)
            .is_some_and(|record| record.key.is_some());
        let left = self
            .ledgers_on(&name)
            .iter()
            .filter(|_| enrolled)
            .map(Name::to_string)
            .collect();
        self.edit(Batch {
            delete: vec![id],
            ..Batch::default()
        })
        .await?;
        Ok(left)
    }

    /// Uses up a join token to give its cluster a key. Returns the cluster's name.
    pub async fn enrol(&mut self, secret: String, key: String) -> Result<String, Status> {
        let refused = || {
            Status::unauthenticated(
                "the join token has been used or replaced, or is not this hub's; `muster cluster add` makes a new one",
            )
        };
        let (name, _) = secret.split_once('.').ok_or_else(refused)?;
        let record = self
            .placer()
            .get(&cluster_id(name))
            .and(self.clusters.get(name))
            .ok_or_else(refused)?;
        let (token, key) = (digest(&secret), Some(key));
        if record.joined_with.as_ref() == Some(&token) && record.key == key {
            return Ok(name.to_owned());
        }
        let invitation = record
            .invitation
            .as_ref()
            .filter(|invitation| invitation.digest == token)
            .ok_or_else(refused)?;
        if invitation.expires <= Timestamp::now() {
            let expires = invitation.expires;
            return Err(Status::unauthenticated(format!(
                "the join token expired at {expires:.0}; `muster cluster add {name}` makes a new one"
            )));
        }
        let record = ClusterRecord {
            key: key.clone(),
            joined_with: Some(token),
            invitation: None,
            ..record.clone()
        };
        self.write(one(Table::Cluster, name, &record)).await?;
        self.clusters.insert(name.to_owned(), record);
        self.fleet.write(|index| index.set_key(name, key));
        tracing::info!(cluster = name, "enrolled");
        Ok(name.to_owned())
    }

    /// Remembers what agents have said of their clusters, and places policies by the claims.
    pub(super) async fn take_facts(&mut self, facts: BTreeMap<Name, ClusterFacts>) {
        let mut changed = false;
        for (
            name,
            ClusterFacts {
                kubernetes_version,
                claims,
            },
        ) in facts
        {
            let Some(record) = self.clusters.get_mut(&*name) else {
                continue;
            };
            let new_claims = record.claims.as_ref() != Some(&claims);
            if new_claims || record.kubernetes_version != kubernetes_version {
                (record.kubernetes_version, record.claims) =
                    (kubernetes_version, Some(claims.clone()));
                self.unsaved.insert(Table::Cluster.key(&*name));
            }
            if new_claims {
                self.blueprint.set_claims(&name, claims);
                changed = true;
            }
        }
        if changed {
            self.next_revision(|table| table != Table::Ledger).await;
            self.absorb(Vec::new(), Origin::Edit);
        }
    }
}
