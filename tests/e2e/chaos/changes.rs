//! What administrators and tenants do, mirrored in the model.

use rand::prelude::*;

use super::model::{LABELS, NAMESPACES, OBJECTS, POLICIES, Policy, ROLL, Roll};
use super::*;

impl World {
    pub(super) async fn random_change(&mut self) {
        let cluster = self.random.random_range(0..self.clusters.len());
        let (namespace, object, policy) = (
            self.pick(&NAMESPACES),
            self.pick(&OBJECTS),
            self.pick(&POLICIES),
        );
        match self.random.random_range(0..20) {
            0..3 => self.apply_random_policy(policy).await,
            3 => self.delete_policy(policy).await,
            4..6 => self.apply_random_roll().await,
            6 => self.delete_roll().await,
            7..13 => self.change_namespace(cluster, namespace).await,
            13 => self.delete_namespace(cluster, namespace).await,
            14 => self.create_foreign(cluster, namespace, object).await,
            15..17 => self.delete_object(cluster, namespace, object).await,
            _ => self.cause_drift(cluster, namespace, object, policy).await,
        }
    }

    fn maybe_label(&mut self) -> Option<&'static str> {
        let label = self.pick(&LABELS);
        self.random.random_bool(0.5).then_some(label)
    }

    /// Says whether the hub acknowledged it. Now and then the hub is killed right after that.
    async fn apply(&mut self, document: Value) -> bool {
        self.revive_hub().await;
        match self.hub.try_apply(&document).await {
            // Kubernetes refuses to bring back a resource that is still terminating.
            Err(refusal)
                if self.management.is_some()
                    && refusal.code() == tonic::Code::FailedPrecondition =>
            {
                self.note(format!("refused: {}", refusal.message()));
                return false;
            }
            answer => drop(answer.expect("the hub accepts the document")),
        }
        if self.random.random_bool(0.1) {
            self.kill_hub();
        }
        true
    }

    pub(super) async fn apply_random_policy(&mut self, name: &'static str) {
        let value = self.random.random::<u16>().to_string();
        let policy = Policy {
            label: self.maybe_label(),
            object: self.pick(&OBJECTS),
            value,
        };
        self.note(format!("apply {name}: {policy:?}"));
        if self.apply(policy.document(name)).await {
            self.model
                .policies
                .change(|policies| drop(policies.insert(name, policy)));
        }
    }

    pub(super) async fn delete_policy(&mut self, name: &'static str) {
        if self.model.policies.now().contains_key(name) {
            self.note(format!("delete {name}"));
            self.revive_hub().await;
            self.hub.delete("ConfigurationPolicy", name).await;
            self.model
                .policies
                .change(|policies| drop(policies.remove(name)));
        }
    }

    pub(super) async fn apply_random_roll(&mut self) {
        let members = NAMESPACES
            .into_iter()
            .filter(|_| self.random.random_bool(0.6))
            .collect();
        let roll = Roll {
            members,
            label: self.maybe_label(),
        };
        self.apply_roll(roll).await;
    }

    pub(super) async fn apply_roll(&mut self, roll: Roll) {
        self.note(format!("apply {roll:?}"));
        assert!(self.apply(roll.document()).await, "a roll has no finalizer");
        self.model.roll.change(|now| *now = roll);
        self.model.roll_is_missing = false;
    }

    async fn delete_roll(&mut self) {
        if !self.model.roll_is_missing {
            self.note("delete the roll");
            self.revive_hub().await;
            self.hub.delete("MemberRoll", ROLL).await;
            self.model.roll_is_missing = true;
        }
    }

    /// Creates it if it is missing, and flips one label.
    pub(super) async fn change_namespace(&mut self, cluster: usize, name: &'static str) {
        let label = self.pick(&LABELS);
        let history = &mut self
            .model
            .namespaces
            .entry((cluster, name))
            .or_default()
            .labels;
        let mut labels = history.now().clone().unwrap_or_default();
        if !labels.remove(label) {
            labels.insert(label);
        }
        let pairs: Vec<_> = labels.iter().map(|label| (*label, "yes")).collect();
        self.clusters[cluster].apply(namespace(name, &pairs)).await;
        history.change(|now| *now = Some(labels.clone()));
        self.note(format!("cluster {cluster}: {name} has {labels:?}"));
    }

    pub(super) async fn delete_namespace(&mut self, cluster: usize, name: &'static str) {
        self.note(format!("cluster {cluster}: delete {name}"));
        self.clusters[cluster].delete_namespace(name).await;
        let namespace = self.model.namespaces.entry((cluster, name)).or_default();
        namespace.labels.change(|now| *now = None);
        namespace.foreign.clear();
    }

    /// A tenant's own object, under a name that policies use too.
    async fn create_foreign(
        &mut self,
        cluster: usize,
        namespace: &'static str,
        name: &'static str,
    ) {
        let object = in_namespace(namespace, config_map(name, json!({"tenant": "mine"})));
        if let Ok(created) = self.clusters[cluster].try_create(&object).await {
            self.note(format!(
                "cluster {cluster}: a tenant creates {namespace}/{name}"
            ));
            let foreign = &mut self
                .model
                .namespaces
                .entry((cluster, namespace))
                .or_default()
                .foreign;
            foreign.insert(name, metadata(&created, "uid").into());
        }
    }

    /// Spares tenants' objects, so that those can only vanish by an agent's fault.
    async fn delete_object(&mut self, cluster: usize, namespace: &'static str, name: &'static str) {
        if !self.model.namespaces[&(cluster, namespace)]
            .foreign
            .contains_key(name)
        {
            self.note(format!(
                "cluster {cluster}: a tenant deletes {namespace}/{name}"
            ));
            self.clusters[cluster]
                .delete("ConfigMap", namespace, name)
                .await;
        }
    }

    async fn cause_drift(&mut self, cluster: usize, namespace: &str, name: &str, key: &str) {
        let path = self.clusters[cluster]
            .path("ConfigMap", namespace, name)
            .await;
        let patch = json!({"data": {key: "drifted"}});
        if self.clusters[cluster]
            .request(Method::PATCH, &path, Some(&patch))
            .await
            .is_ok()
        {
            self.note(format!(
                "cluster {cluster}: a tenant edits {key} in {namespace}/{name}"
            ));
        }
    }
}
