//! `muster check`.

use std::fs;

use muster_tests::*;

use super::{enforcing, entry, in_default};

async fn check(documents: impl Objects, objects: impl Objects, flags: &[&str]) -> Output {
    let folder = scratch_dir();
    let file = folder.path().join("objects.yaml");
    fs::write(&file, objects.to_text()).unwrap();
    muster(&["check", "-f", "-", "--objects"])
        .arg(file)
        .args(flags)
        .stdin(documents.to_text())
        .run()
        .await
}

#[tokio::test]
async fn check_prints_the_verdict_and_a_diff_and_exits_by_state() {
    let quota = |pods| {
        format!(
            "{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: q}}, spec: {{hard: {{pods: {pods}}}}}}}"
        )
    };
    let policy = enforcing("quota", &[entry("musthave", json!({}), &quota(10))]);
    assert!(
        check(&policy, quota(10), &[])
            .await
            .ok()
            .starts_with("default/quota: Compliant\n")
    );

    let printed = check(&policy, quota(20), &[]).await.exits(2).stdout;
    assert!(
        printed.contains("resourcequotas [q] found but not as specified in namespace default"),
        "{printed}"
    );
    assert!(
        printed.contains("    -    pods: 20\n    +    pods: 10\n"),
        "{printed}"
    );

    let report = check(&policy, quota(20), &["-o", "json"])
        .await
        .exits(2)
        .json();
    assert_eq!(
        report["policies"][0]["findings"][0]["reason"],
        "Resource found but does not match"
    );

    let error = check(&policy, "apiVersion: v1\nkind: Pod\nmetadata: {}\n", &[])
        .await
        .error();
    assert!(error.contains("objects.yaml:3: metadata.name"), "{error}");
}

#[tokio::test]
async fn check_uses_rolls_and_hub_templates() {
    let text = r#"{{hub fromConfigMap "" "regions" .ManagedClusterName hub}}-{{hub .ManagedClusterLabels.env hub}}"#;
    let spec = json!({"namespaceSelector": {"memberRoll": "tenants"}});
    let mut documents = vec![
        policy("region", spec, config_map("region", json!({"name": text}))),
        config_map("regions", json!({"east": "eu"})),
    ];
    let live = in_namespace("shop", config_map("region", json!({"name": "eu-prod"})));
    let objects = vec![namespace("shop", &[]), namespace("other", &[]), live];
    let flags = ["--cluster", "east", "--label", "env=prod"];
    assert!(
        check(&documents, &objects, &flags)
            .await
            .exits(3)
            .stdout
            .contains("the roll default/tenants is missing")
    );

    documents.push(roll("tenants", json!({"members": ["shop"]})));
    assert!(
        check(&documents, &objects, &flags)
            .await
            .ok()
            .contains("found as specified in namespace shop")
    );
    check(
        &documents,
        &objects,
        &["--cluster", "east", "--label", "env=test"],
    )
    .await
    .exits(2);
}

#[tokio::test]
async fn check_reads_a_cluster_and_writes_nothing() {
    let east = ControlPlane::start("east").await;
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}";
    east.create(in_default(service)).await;
    let documents = vec![
        enforcing(
            "absent",
            &[entry(
                "musthave",
                json!({}),
                &service.replace("web", "gone"),
            )],
        ),
        enforcing("defaults", &[entry("mustonlyhave", json!({}), service)]),
    ];
    let audit = east.audit();
    let command = muster(&["check", "-f", "-", "-o", "json"]).flag("kubeconfig", east.kubeconfig());
    let report = command
        .stdin(documents.to_text())
        .run()
        .await
        .exits(2)
        .json();
    assert_eq!(
        [0, 1].map(|index| &report["policies"][index]["state"]),
        ["NonCompliant", "Compliant"]
    );
    audit.assert_no_writes();
}
