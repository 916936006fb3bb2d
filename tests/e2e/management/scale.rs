//! What a large fleet costs the management cluster.

use muster_tests::simulated::Simulation;

use super::*;

fn size(status: &Value) -> usize {
    status.to_string().len()
}

#[tokio::test]
async fn one_policy_on_1000_clusters_adds_no_object_per_cluster_and_at_most_5_status_writes() {
    let plane = management_cluster().await;
    let hub = hub_on(plane.kubeconfig()).await;
    let fleet = Simulation::start(&hub, 1000).await;
    fleet.set_verdicts(|cluster, _| {
        if cluster == "sim-0999" {
            State::NonCompliant
        } else {
            State::Compliant
        }
    });

    let audit = plane.audit();
    plane.apply(settings("base", "DeleteIfCreated", "1")).await;
    let status = status(&plane, POLICY, "base", |status| {
        status["summary"] == json!({"Compliant": 999, "NonCompliant": 1})
    })
    .await;
    assert_eq!(status["compliant"], "NonCompliant");
    assert!(status["status"].to_string().contains("sim-0999") && size(&status) < 100 << 10);

    let status_writes = audit
        .matching(|call| call.is("patch", "configurationpolicies") && call.subresource == "status");
    let creates = audit.matching(|call| call.verb == "create");
    eprintln!(
        "{} status writes, {} objects created",
        status_writes.len(),
        creates.len()
    );
    assert!(status_writes.len() <= 5, "{status_writes:?}");
    // Events, and the Secrets of the hub's records that did not exist yet.
    assert!(creates.len() <= 10, "{creates:?}");
    assert!(plane.list("Secret", "default").await.len() <= 34);
}

#[tokio::test]
async fn s1_sixty_failing_templates_in_many_namespaces_have_a_status_under_100_kib() {
    let long_names = Vec::from_iter((0..100).map(|index| format!("team-{index:058}")));
    let (plane, _hub, _agent) = self_managed(&long_names).await;
    let objects: Vec<_> = (0..60)
        .map(|index| config_map(&format!("missing-{index}"), json!({})))
        .collect();
    let spec = json!({"remediationAction": "inform", "namespaceSelector": {"include": ["team-*"]}});
    plane.apply(policy("wide", spec, objects)).await;

    let status = status(&plane, POLICY, "wide", |status| {
        status["compliant"] == "NonCompliant"
    })
    .await;
    assert_eq!(status["compliancyDetails"].as_array().unwrap().len(), 60);
    assert!(status["relatedObjects"][50].is_object());
    assert!(size(&status) < 100 << 10, "{} bytes", size(&status));
}
