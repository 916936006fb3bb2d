//! RBAC rules, which the API server takes up a moment after it has stored them.

use std::sync::atomic::{AtomicU32, Ordering};

use http::Method;
use serde_json::{Value, json};

use super::{ControlPlane, User};
use crate::{eventually_eq, yaml};

const RBAC: &str = "rbac.authorization.k8s.io";

/// A role and its binding, both called `name`. Cluster-wide if `namespace` is empty.
fn role_for(user: &str, namespace: &str, name: &str, rules: Value) -> Vec<Value> {
    let role = if namespace.is_empty() {
        "ClusterRole"
    } else {
        "Role"
    };
    let header = |kind: &str| {
        let metadata = json!({"namespace": namespace, "name": name});
        json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata})
    };
    let (mut rights, mut binding) = (header(role), header(&format!("{role}Binding")));
    rights["rules"] = rules;
    binding["roleRef"] = json!({"apiGroup": RBAC, "kind": role, "name": name});
    binding["subjects"] = json!([{"apiGroup": RBAC, "kind": "User", "name": user}]);
    vec![rights, binding]
}

impl ControlPlane {
    /// Puts a user's RBAC `rules` (YAML or JSON) in force in `namespace`, or cluster-wide if it is empty.
    pub async fn grant(&self, user: &User, namespace: &str, rules: &str) {
        let name = format!("test-{}", user.name);
        self.apply(role_for(&user.name, namespace, &name, yaml(rules)))
            .await;
        self.wait_for_rights().await;
    }

    /// Waits until every role and binding stored so far is in force: a canary of each kind follows them.
    pub async fn wait_for_rights(&self) {
        static ROUND: AtomicU32 = AtomicU32::new(0);
        for namespace in ["", "kube-public"] {
            let word = format!("canary-{}", ROUND.fetch_add(1, Ordering::Relaxed));
            let rules = json!([{"apiGroups": [""], "resources": [word], "verbs": ["get"]}]);
            self.apply(role_for(&word, namespace, "canary", rules))
                .await;
            let attributes = json!({"namespace": namespace, "resource": word, "verb": "get"});
            let review = json!({"spec": {"user": word, "resourceAttributes": attributes}});
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            eventually_eq("the canary's right", true, async || {
                let reply = self.request(Method::POST, path, Some(&review)).await;
                reply.expect("a review")["status"]["allowed"].take()
            })
            .await;
        }
    }
}
