//! The hub's store and API. No API server runs here: a test plays the agent's part itself.

mod durability;
mod identity;
mod plans;
mod puppet;
mod queries;
mod stream;
mod templates;
mod watch;
mod withdrawals;

use muster_tests::{Value, config_map, json, policy};
use tonic::{Code, Status};

/// An enforcing policy for every cluster, with more fields for its `spec`.
fn simple(name: &str, spec: Value) -> Value {
    versioned(name, spec, 1)
}

fn versioned(name: &str, mut spec: Value, version: u32) -> Value {
    if spec.get("namespaceSelector").is_none() {
        spec["namespaceSelector"] = json!({"include": ["team-*"]});
    }
    policy(
        name,
        spec,
        config_map(name, json!({"version": version.to_string()})),
    )
}

fn pruning(name: &str, version: u32) -> Value {
    versioned(
        name,
        json!({"pruneObjectBehavior": "DeleteIfCreated"}),
        version,
    )
}

/// The message of a call that must fail with this code.
#[track_caller]
fn refusal<T>(code: Code, reply: Result<T, Status>) -> String {
    let status = reply.err().expect("the hub refuses");
    assert_eq!(status.code(), code, "{status}");
    status.message().to_owned()
}
