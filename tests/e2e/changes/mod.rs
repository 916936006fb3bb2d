//! Plans, the deletion guard and waivers.

mod approvals;
mod guard;
mod plans;
mod waivers;

use muster_tests::*;

use crate::pruning::{keeps, tenants, wait_withdrawn};

/// Waits until exactly `count` deletions wait for approval, for a reason that contains `why`.
async fn wait_held(hub: &Hub, count: u64, why: &str) -> v1::HoldSummary {
    let holds = async || hub.status("", "").await.holds;
    let is_it = |holds: &Vec<v1::HoldSummary>| matches!(&holds[..], [hold] if hold.count == count && hold.reasons.concat().contains(why));
    eventually_where(&format!("{count} deletions to be held"), holds, is_it)
        .await
        .remove(0)
}

async fn wait_none_held(hub: &Hub) {
    let is_clear = |result: &v1::ClusterResult| {
        let report = result.report.as_ref().filter(|_| result.current);
        report.is_some_and(|report| !report.counting && report.hold.is_none())
    };
    let results = async || hub.status("", "").await.results;
    eventually_where("no hold", results, |all| all.iter().all(is_clear)).await;
}

fn by_roll() -> Value {
    let mut policy = keeps("settings", "settings", "DeleteIfCreated");
    policy["spec"]["namespaceSelector"] = json!({"memberRoll": "tenants"});
    policy
}

fn members(names: &[String]) -> Value {
    roll("tenants", json!({ "members": names }))
}
