//! Large clusters. Time and memory are the benchmarks' business; these check what is sent.

use std::collections::BTreeSet;

use prost::Message;

use super::*;

#[tokio::test]
async fn s1_60_templates_failing_in_5000_namespaces_give_exact_totals_in_small_messages() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create_all(teams(5000).iter().map(|name| namespace(name, TENANT)))
        .await;
    let missing: Vec<_> = (0..60)
        .map(|number| config_map(&format!("missing-{number}"), json!({})))
        .collect();
    let spec = json!({"remediationAction": "inform", "namespaceSelector": {"include": ["team-*"]}});
    hub.apply(policy("audit", spec, missing)).await;

    let exact = v1::Counts {
        non_compliant: 300_000,
        ..Default::default()
    };
    let counted = |result: &v1::ClusterResult| {
        let counts = result.report.as_ref().and_then(|report| report.counts);
        counts == Some(exact) && result.state() == State::NonCompliant
    };
    let result = hub.wait_for_result("east", "audit", counted).await;
    assert!(
        result.message.len() <= 4096,
        "{} bytes",
        result.message.len()
    );
    let status = hub.status("", "").await;
    assert!(
        status.encoded_len() < 100 << 10,
        "{} bytes",
        status.encoded_len()
    );
    assert_eq!(status.totals.unwrap().objects, Some(exact));

    let mut request = v1::ListFindingsRequest {
        cluster: "east".into(),
        page_size: 250,
        ..Default::default()
    };
    let mut objects = BTreeSet::new();
    for _ in 0..3 {
        let page = hub
            .api()
            .list_findings(request.clone())
            .await
            .unwrap()
            .into_inner();
        objects.extend(
            page.findings
                .into_iter()
                .filter_map(|finding| finding.object)
                .map(|it| (it.namespace, it.name)),
        );
        request.page_token = page.next_page_token;
    }
    assert_eq!(objects.len(), 750);

    // A client cannot ask for a page that would not fit gRPC's usual limit.
    request.page_size = u32::MAX;
    let page = hub.api().list_findings(request).await.unwrap().into_inner();
    assert!(page.encoded_len() < 4 << 20 && !page.next_page_token.is_empty());
}

fn secret(namespace: &str, name: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": name}, "stringData": {"text": text}})
}

#[tokio::test]
async fn s2_unrelated_secrets_are_not_fetched_and_watches_do_not_grow_with_policies() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create_namespace("shop", TENANT).await;
    let keeps_secret = |number| {
        let name = format!("wanted-{number}");
        policy(&name, json!({}), secret("shop", &name, "ours"))
    };
    hub.apply(keeps_secret(0)).await;
    hub.wait_compliant().await;

    let (before, padding) = (east.api.tcp().bytes_received(), "x".repeat(16 << 10));
    east.create_all(
        (0..600).map(|number| secret("shop", &format!("unrelated-{number}"), &padding)),
    )
    .await;
    hub.settle(&east).await;
    let received = east.api.tcp().bytes_received() - before;
    assert!(
        received < 1 << 20,
        "12 MiB of unrelated Secrets sent the agent {received} bytes"
    );

    let audit = east.audit();
    hub.apply((1..60).map(keeps_secret).collect::<Vec<_>>())
        .await;
    hub.wait_compliant().await;
    hub.settle(&east).await;
    assert_eq!(audit.writes().len(), 59);
    let watches = audit.matching(|call| call.is("watch", "secrets"));
    assert!(watches.len() < 20, "{watches:#?}");
    let unbounded = |call: &Call| {
        call.is("list", "secrets") && call.name.is_empty() && call.param("limit").is_none()
    };
    assert_eq!(
        audit.matching(|call| unbounded(call) || call.name.starts_with("unrelated")),
        []
    );
}
