//! The policies that people really run, from `MUSTER_CORPUS`, on a real cluster.

use std::path::PathBuf;

use muster_policy::{document::Kind, load};

use super::*;

#[tokio::test]
async fn each_policy_of_the_collection_gets_a_verdict_or_a_reason() {
    let Some(corpus) = setting::<PathBuf>("MUSTER_CORPUS") else {
        return notice("SKIPPED: the policy collection needs MUSTER_CORPUS");
    };
    let files = walkdir::WalkDir::new(corpus.join("policy-collection")).sort_by_file_name();
    let files = files
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some());
    let loaded =
        files.filter_map(|path| load::documents("", &std::fs::read(path).unwrap(), "default").ok());
    let mut policies = Vec::new();
    for (index, document) in loaded
        .flatten()
        .filter(|document| document.id.kind == Kind::Policy)
        .enumerate()
    {
        let mut policy = document.json;
        // Several files use one name.
        policy["metadata"]["namespace"] = format!("n{index}").into();
        for (field, value) in [
            ("clusterSelector", json!({})),
            ("remediationAction", json!("inform")),
            ("disabled", json!(false)),
        ] {
            policy["spec"][field] = value;
        }
        policies.push(policy);
    }

    let (hub, [east]) = fleet(["east"]).await;
    hub.apply(policies).await;
    let results = eventually("a verdict or a reason for each", async || {
        let results = hub.status("east", "").await.results;
        let is_answered = |result: &&v1::ClusterResult| match result.state() {
            State::Unknown => result.message.contains("does not evaluate the kind"),
            _ => result.current && !result.message.is_empty(),
        };
        let open: Vec<_> = results
            .iter()
            .filter(|result| !is_answered(result))
            .map(|result| format!("{}: {}", result.policy, result.message))
            .collect();
        if open.is_empty() {
            Ok(results)
        } else {
            Err(open)
        }
    })
    .await;
    assert!(results.len() > 350, "{} results", results.len());
    east.audit().since_start().assert_no_writes();
}
