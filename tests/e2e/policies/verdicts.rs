//! The kinds of target, and inform mode.

use muster_tests::*;

use super::{enforcing, entry, in_default, informing};

fn settings(name: &str, labels: &str, data: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: '{name}', labels: {{{labels}}}}}, data: {{{data}}}}}"
    )
}

#[tokio::test]
async fn an_object_selector_follows_labels_and_creates_nothing() {
    let (hub, [east]) = fleet(["east"]).await;
    let selector = json!({"objectSelector": {"matchLabels": {"audited": "x"}}});
    let audit = east.audit();
    hub.apply(enforcing(
        "audit",
        &[entry(
            "musthave",
            selector,
            &settings("", "", "audit: full"),
        )],
    ))
    .await;
    hub.wait_for_message(
        "east",
        "audit",
        State::Compliant,
        "No objects of kind ConfigMap were matched",
    )
    .await;

    east.create(in_default(&settings("other", "", ""))).await;
    east.create(in_default(&settings("late", "", "own: kept")))
        .await;
    east.patch(
        "ConfigMap",
        "default",
        "late",
        json!({"metadata": {"labels": {"audited": "x"}}}),
    )
    .await;
    east.wait_until("ConfigMap", "default", "late", |map| {
        map["data"] == json!({"audit": "full", "own": "kept"})
    })
    .await;
    east.delete("ConfigMap", "default", "late").await;
    hub.wait_for_message(
        "east",
        "audit",
        State::Compliant,
        "No objects of kind ConfigMap were matched",
    )
    .await;
    hub.assert_writes(&east, &audit, &["update configmaps default/late"])
        .await;
}

#[tokio::test]
async fn mustnothave_deletes_what_it_names_or_selects_and_only_reports_the_rest() {
    let (hub, [east]) = fleet(["east"]).await;
    let objects = [
        settings("named", "", "body: ignored"),
        settings("selected", "temporary: x", "debug: x"),
        settings("innocent", "temporary: x", ""),
        settings("unnamed", "", "root: x"),
    ];
    east.create(Vec::from(objects.map(|object| in_default(&object))))
        .await;
    east.patch(
        "ConfigMap",
        "default",
        "named",
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
    )
    .await;

    let audit = east.audit();
    let selector = json!({"objectSelector": {"matchLabels": {"temporary": "x"}}});
    hub.apply(enforcing(
        "forbid",
        &[
            entry(
                "mustnothave",
                json!({}),
                &settings("named", "", "body: different"),
            ),
            entry("mustnothave", selector, &settings("", "", "debug: x")),
        ],
    ))
    .await;
    hub.apply(enforcing(
        "report",
        &[entry(
            "mustnothave",
            json!({}),
            &settings("", "", "root: x"),
        )],
    ))
    .await;
    hub.wait_for("east", "forbid", State::Compliant).await;
    hub.wait_for_message(
        "east",
        "report",
        State::NonCompliant,
        "configmaps [unnamed] found in namespace default",
    )
    .await;
    hub.assert_writes(
        &east,
        &audit,
        &[
            "delete configmaps default/named",
            "delete configmaps default/selected",
        ],
    )
    .await;
}

#[tokio::test]
async fn inform_works_with_read_only_rights_and_names_the_right_that_a_dry_run_needs() {
    let (hub, plane) = tokio::join!(Hub::start(), ControlPlane::start("east"));
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}";
    plane
        .create(vec![
            in_default(service),
            in_default(&settings("app", "", "version: '1.1'")),
        ])
        .await;
    let reader = plane.user("reader");
    plane
        .grant(
            &reader,
            "",
            "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}]",
        )
        .await;
    let audit = plane.audit_of(&reader);
    let _agent = hub.agent("east", reader.kubeconfig(), &[]).await;

    let cases = [
        (
            "same",
            "musthave",
            service,
            State::Compliant,
            "found as specified",
        ),
        (
            "differs",
            "musthave",
            &settings("app", "", "version: '1.10'"),
            State::NonCompliant,
            "not as specified",
        ),
        (
            "absent",
            "musthave",
            &settings("none", "", ""),
            State::NonCompliant,
            "not found",
        ),
        (
            "defaults",
            "mustonlyhave",
            service,
            State::Unknown,
            "the right to update services in namespace default",
        ),
    ];
    for (name, compliance, object, state, message) in cases {
        hub.apply(informing(name, &[entry(compliance, json!({}), object)]))
            .await;
        hub.wait_for_message("east", name, state, message).await;
    }

    plane
        .grant(
            &reader,
            "default",
            "[{apiGroups: [''], resources: [services], verbs: [update]}]",
        )
        .await;
    hub.wait_for("east", "defaults", State::Compliant).await;
    audit.assert_no_writes();
}

#[tokio::test]
async fn a_kind_that_cannot_be_watched_needs_an_interval() {
    let (hub, [east]) = fleet(["east"]).await;
    let etcd = "{apiVersion: v1, kind: ComponentStatus, metadata: {name: etcd-0}}";
    hub.apply(policy(
        "etcd",
        json!({"remediationAction": "inform"}),
        yaml(etcd),
    ))
    .await;
    hub.wait_for_message("east", "etcd", State::NonCompliant, "evaluationInterval")
        .await;

    let polled = json!({"remediationAction": "inform", "evaluationInterval": {"compliant": "1m", "noncompliant": "1s"}});
    hub.apply(policy("etcd", polled, yaml(etcd))).await;
    hub.wait_for_message(
        "east",
        "etcd",
        State::Compliant,
        "componentstatuses [etcd-0] found as specified",
    )
    .await;
    assert!(
        !east
            .api
            .calls()
            .iter()
            .any(|call| call.is("watch", "componentstatuses"))
    );
}
