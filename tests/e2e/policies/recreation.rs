//! `recreateOption` deletes only what a valid, different replacement can follow.

use muster_tests::*;

use super::{enforcing, entry, in_default};

const CLAIM: &str =
    "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {team: a}},
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
const JOB: &str = "{apiVersion: batch/v1, kind: Job, metadata: {name: once},
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: task, image: first}]}}}}";
const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: web},
    spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}";
const DEPLOYMENT: &str =
    "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1,
    selector: {matchLabels: {app: web}},
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}";

fn exactly(name: &str, recreate: &str, objects: &[&str]) -> Value {
    let entries = objects
        .iter()
        .map(|object| entry("mustonlyhave", json!({"recreateOption": recreate}), object));
    enforcing(name, &Vec::from_iter(entries))
}

#[tokio::test]
async fn d10_matching_objects_and_invalid_definitions_delete_nothing() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create(Vec::from([CLAIM, JOB, SERVICE, DEPLOYMENT].map(in_default)))
        .await;
    let binding = json!({
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": "disk-1", "storageClassName": "standard"},
    });
    let bound = east
        .patch("PersistentVolumeClaim", "default", "data", binding)
        .await;
    assert!(bound["metadata"]["finalizers"].is_array());

    let audit = east.audit();
    for (name, recreate) in [("if-required", "IfRequired"), ("always", "Always")] {
        hub.apply(exactly(name, recreate, &[CLAIM, JOB, SERVICE]))
            .await;
        hub.wait_for("east", name, State::Compliant).await;
        let invalid = format!("invalid-{name}");
        hub.apply(exactly(
            &invalid,
            recreate,
            &[&DEPLOYMENT.replace("replicas: 1", "replicas: -1")],
        ))
        .await;
        hub.wait_for_message(
            "east",
            &invalid,
            State::NonCompliant,
            "its replacement would be refused",
        )
        .await;
    }
    hub.assert_writes(&east, &audit, &[]).await;

    // A change that can be made in place keeps the binding and the finalizer.
    hub.delete("ConfigurationPolicy", "always").await;
    hub.settle(&east).await;
    hub.apply(exactly(
        "if-required",
        "IfRequired",
        &[&CLAIM.replace("team: a", "team: b")],
    ))
    .await;
    let claim = east
        .wait_until("PersistentVolumeClaim", "default", "data", |claim| {
            claim["metadata"]["annotations"]["team"] == "b"
        })
        .await;
    for pointer in [
        "/spec",
        "/metadata/uid",
        "/metadata/finalizers",
        "/metadata/annotations/pv.kubernetes.io~1bind-completed",
    ] {
        assert_eq!(claim.pointer(pointer), bound.pointer(pointer));
    }
}

#[tokio::test]
async fn an_immutable_field_is_changed_by_recreation_only_if_the_policy_allows_it() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create(Vec::from([JOB, SERVICE].map(in_default))).await;
    let job = JOB.replace("image: first", "image: second");

    let audit = east.audit();
    hub.apply(exactly("job", "None", &[&job])).await;
    hub.wait_for_message(
        "east",
        "job",
        State::NonCompliant,
        "likely due to immutable fields",
    )
    .await;
    assert_eq!(audit.writes(), [""; 0]);

    hub.apply(exactly("job", "IfRequired", &[&job])).await;
    hub.wait_for("east", "job", State::Compliant).await;
    // The node port is taken, but only by the Service that is being replaced.
    hub.apply(exactly(
        "service",
        "Always",
        &[&SERVICE.replace("port: 80,", "port: 81,")],
    ))
    .await;
    hub.wait_for("east", "service", State::Compliant).await;
    let writes = [
        "delete jobs default/once",
        "create jobs default/once",
        "delete services default/web",
        "create services default/web",
    ];
    hub.assert_writes(&east, &audit, &writes).await;
    let job = east.wait_for("Job", "default", "once").await;
    assert_eq!(
        job["spec"]["template"]["spec"]["containers"][0]["image"],
        "second"
    );
}
