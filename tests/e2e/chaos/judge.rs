//! The promises, checked against the model once faults have stopped.

use std::collections::BTreeMap;

use super::model::{NAMESPACES, OBJECTS, ROLL};
use super::*;

impl World {
    pub(super) async fn judge(&mut self) {
        eventually("the hub to hold what it acknowledged", async || {
            self.documents_match().await
        })
        .await;
        eventually("the clusters to match the model", async || {
            self.no_wrong_deletion();
            self.approve_holds().await;
            match self.clusters_match().await {
                Ok(()) => Ok(()),
                Err(mismatch) => Err((mismatch, self.describe_results().await)),
            }
        })
        .await;
        for cluster in &self.clusters {
            self.hub.settle(cluster).await;
        }
        eventually("every verdict to match the model", async || {
            self.approve_holds().await;
            let results = self.hub.status("", "").await.results;
            let count = self.clusters.len() * self.model.policies.now().len();
            match results.len() == count && results.iter().all(|result| self.is_right(result)) {
                true => Ok(()),
                false => Err(self.describe_results().await),
            }
        })
        .await;
        self.clusters_match()
            .await
            .expect("the clusters stay as the model says");
        self.no_wrong_deletion();

        for audit in &mut self.audits {
            self.tally.writes += audit.writes().len();
            self.tally.deletes += audit.deletes().len();
            audit.reset();
        }
        self.model.forget_past();
    }

    /// A new start finds nothing to do.
    pub(super) async fn judge_fresh_start(&self) {
        for cluster in &self.clusters {
            cluster.agent.start();
        }
        for (cluster, audit) in self.clusters.iter().zip(&self.audits) {
            self.hub.assert_writes(cluster, audit, &[]).await;
        }
    }

    /// A selector that takes nothing is a violation, as in OCM. Whether a roll that does is one, is not judged.
    fn is_right(&self, result: &v1::ClusterResult) -> bool {
        let cluster = CLUSTERS
            .iter()
            .position(|name| *name == result.cluster)
            .expect("one of ours");
        let name = result.policy.trim_start_matches("default/");
        let Some(policy) = self.model.policies.now().get(name) else {
            return false;
        };
        // A mark that passes to another policy shows nowhere else, and may be waiting for a retry.
        if !result.report.as_ref().is_some_and(|report| report.clean) {
            return false;
        }
        match (self.model.selects_any(cluster, policy), policy.label) {
            (true, _) => result.state() == State::Compliant,
            (false, Some(_)) => result.state() == State::NonCompliant,
            (false, None) => result.state() != State::Unknown,
        }
    }

    async fn describe_results(&self) -> Vec<String> {
        let describe = |result: v1::ClusterResult| {
            let (state, report) = (result.state(), result.report.unwrap_or_default());
            let held = report.hold.map(|hold| (hold.count, hold.reasons));
            let (cluster, policy, counting) = (result.cluster, result.policy, report.counting);
            format!(
                "{cluster} {policy}: {state}, counting {counting}, held {held:?}: {:.200}",
                result.message
            )
        };
        self.hub
            .status("", "")
            .await
            .results
            .into_iter()
            .map(describe)
            .collect()
    }

    async fn documents_match(&self) -> Result<(), String> {
        let policies = self
            .model
            .policies
            .now()
            .iter()
            .map(|(name, policy)| (*name, policy.document(name)));
        let acknowledged: BTreeMap<_, _> = policies
            .chain([(ROLL, self.model.roll.now().document())])
            .map(|(name, mut document)| (name.to_owned(), document["spec"].take()))
            .collect();
        let request = v1::GetRequest {
            namespace: "default".into(),
            ..Default::default()
        };
        let page = self
            .hub
            .api()
            .get(request)
            .await
            .map_err(|error| error.to_string())?
            .into_inner();
        let stored: BTreeMap<_, _> = (page.documents.iter().filter(|stored| !stored.terminating))
            .map(|stored| yaml(&stored.json))
            .filter(|document| document["kind"] != "ConfigMap")
            .map(|mut document| {
                (
                    metadata(&document, "name").to_owned(),
                    document["spec"].take(),
                )
            })
            .collect();
        if stored == acknowledged {
            Ok(())
        } else {
            Err(format!("{} is not {}", json!(stored), json!(acknowledged)))
        }
    }

    /// The guard stays on, and an administrator who approves everything gives it no help.
    async fn approve_holds(&self) {
        for hold in self.hub.status("", "").await.holds {
            let request = v1::ApproveRequest {
                policy: hold.policy,
                ..Default::default()
            };
            // The hold may have ended since the status.
            self.hub.api().approve(request).await.ok();
        }
    }

    fn no_wrong_deletion(&self) {
        for (cluster, audit) in self.audits.iter().enumerate() {
            for call in audit.matching(|call| {
                call.is_write() && call.verb.starts_with("delete") && call.succeeded()
            }) {
                let namespace = NAMESPACES.into_iter().find(|name| *name == call.namespace);
                let namespace = namespace
                    .filter(|_| call.resource == "configmaps" && OBJECTS.contains(&&*call.name));
                let namespace = namespace
                    .unwrap_or_else(|| panic!("cluster {cluster}: {call}: no policy names it"));
                let wanted = self.model.was_always_wanted(cluster, namespace, &call.name);
                assert!(
                    !wanted,
                    "cluster {cluster}: {call}: it was wanted all along"
                );
            }
        }
    }

    async fn clusters_match(&self) -> Result<(), String> {
        for (index, cluster) in self.clusters.iter().enumerate() {
            let objects = cluster.list("ConfigMap", "").await;
            for namespace in NAMESPACES {
                let (known, wanted) = (
                    &self.model.namespaces[&(index, namespace)],
                    self.model.wanted(index, namespace),
                );
                for name in OBJECTS.into_iter().filter(|_| known.labels.now().is_some()) {
                    let place = format!("cluster {index}: {namespace}/{name}");
                    let is_it = |it: &&Value| {
                        (metadata(it, "namespace"), metadata(it, "name")) == (namespace, name)
                    };
                    let (live, foreign) = (objects.iter().find(is_it), known.foreign.get(name));
                    if let Some(uid) = foreign {
                        assert_eq!(
                            live.map(|live| metadata(live, "uid")),
                            Some(&**uid),
                            "{place} was a tenant's"
                        );
                    }
                    match (live, wanted.get(name)) {
                        (None, Some(_)) => return Err(format!("{place} is missing")),
                        (Some(live), None) if foreign.is_none() => {
                            let mark = &live["metadata"]["annotations"];
                            return Err(format!(
                                "{place} is left over from {}: {mark}",
                                metadata(live, "creationTimestamp")
                            ));
                        }
                        (Some(live), Some(data))
                            if data.iter().any(|(key, value)| live["data"][key] != *value) =>
                        {
                            return Err(format!("{place} has {}, not {data:?}", live["data"]));
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }
}
