//! Real control planes and `muster` processes for end-to-end tests, the demo and benchmarks.
//!
//! Helpers panic on failure, and everything that they start ends when it is dropped.
//!
//! ```no_run
//! use muster_tests::*;
//!
//! # async fn example() {
//! let (hub, [east]) = fleet(["east"]).await;
//! let spec = json!({"namespaceSelector": {"include": ["team-*"]}});
//! hub.apply(policy("settings", spec, config_map("settings", json!({"a": "1"})))).await;
//!
//! let audit = east.audit();
//! let outage = east.api.fail(500, |call| call.is("create", "configmaps"));
//! east.create_namespace("team-a", &[]).await;
//! outage.wait_for_hits(1).await;
//! drop(outage);
//!
//! east.wait_for("ConfigMap", "team-a", "settings").await;
//! hub.wait_for("east", "settings", State::Compliant).await;
//! hub.assert_writes(&east, &audit, &["create configmaps team-a/settings"]).await;
//! assert!(hub.muster(&["status"]).run().await.ok().contains("settings"));
//! # }
//! ```

pub mod baseline;
mod call;
mod documents;
mod fleet;
mod hub;
pub mod measure;
pub mod observer;
mod plane;
mod process;
mod programs;
mod proxy;
mod scratch;
mod server;
pub mod simulated;
mod wait;

pub use call::Call;
pub use documents::{
    Objects, WIDGET_CRD, config_map, in_namespace, metadata, namespace, policy, raw_policy,
    repository_path, roll, teams, yaml,
};
pub use fleet::{Cluster, cluster_with, fleet, fleet_with};
pub use http::Method;
pub use hub::{Api, Hub, filter, sources};
pub use muster_proto::v1::{self, State};
pub use plane::{Audit, ControlPlane, KeyedCertificate, Refusal, User, merged_kubeconfig};
pub use process::{Command, Output, Process};
pub use programs::{Program, build_muster, muster_binary, notice, skip};
pub use proxy::{ApiProxy, Fault, Proxy};
pub use scratch::{Port, scratch_dir};
pub use serde_json::{Value, json};
pub use server::{Agent, Server, http_get, muster};
pub use wait::{
    Outcome, eventually, eventually_eq, eventually_where, patience, patiently, setting,
};
