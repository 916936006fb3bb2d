//! What the API server does to an object by itself is not drift.

use muster_tests::*;

use super::{enforcing, entry};

const OBJECTS: [&str; 5] = [
    "{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {
        paused: false, selector: {matchLabels: {app: web}},
        template: {metadata: {labels: {app: web}}, spec: {volumes: [], hostNetwork: false, dnsPolicy: '', containers: [
          {name: web, image: web, env: [{name: EMPTY, value: ''}], ports: [{containerPort: 80}],
           resources: {limits: {cpu: 1000m, memory: 1024Mi}, requests: {cpu: 0.5}}}]}}}}",
    "{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {type: NodePort, ports: [{port: 80}]}}",
    "{apiVersion: v1, kind: LimitRange, metadata: {name: NAME}, spec: {limits: [{type: Container, max: {cpu: 2000m}}]}}",
    "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: NAME},
        spec: {podSelector: {matchLabels: {}}, ingress: [], egress: [{ports: [{port: 53}]}]}}",
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: NAME},
        roleRef: {kind: ClusterRole, name: view},
        subjects: [{kind: ServiceAccount, name: ci, apiGroup: ''}, {kind: Group, name: devs}]}",
];

#[tokio::test]
async fn l2_defaults_dropped_values_and_respelled_quantities_cost_one_write() {
    let (hub, [east]) = fleet(["east"]).await;
    let mut audit = east.audit();
    for compliance in ["musthave", "mustonlyhave"] {
        let entries =
            OBJECTS.map(|object| entry(compliance, json!({}), &object.replace("NAME", compliance)));
        hub.apply(enforcing(compliance, &entries)).await;
        hub.wait_for("east", compliance, State::Compliant).await;
    }
    hub.settle(&east).await;
    let writes = audit.writes();
    assert!(
        writes.len() == 10 && writes.iter().all(|write| write.starts_with("create")),
        "{writes:?}"
    );

    // Real drift among the defaults is still found, and mending it keeps what was allocated.
    audit.reset();
    let drift = json!({"spec": {"selector": {"app": "other"}, "sessionAffinity": "ClientIP"}});
    let drifted = east
        .patch("Service", "default", "mustonlyhave", drift)
        .await;
    let mended = east
        .wait_until("Service", "default", "mustonlyhave", |service| {
            service["spec"]["selector"].is_null()
        })
        .await;
    assert_eq!(mended["spec"]["sessionAffinity"], "None");
    assert_eq!(mended["spec"]["ports"], drifted["spec"]["ports"]);
    hub.assert_writes(&east, &audit, &["update services default/mustonlyhave"])
        .await;

    audit.reset();
    east.agent.kill();
    east.agent.start();
    hub.assert_writes(&east, &audit, &[]).await;
    hub.wait_for("east", "mustonlyhave", State::Compliant).await;
}

#[tokio::test]
async fn l5_a_key_dropped_from_string_data_goes_in_one_write() {
    let (hub, [east]) = fleet(["east"]).await;
    let with = |keys: &str| {
        let secret = format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{{keys}}}}}"
        );
        enforcing("login", &[entry("mustonlyhave", json!({}), &secret)])
    };
    hub.apply(with("user: a, password: b")).await;
    hub.wait_for("east", "login", State::Compliant).await;

    let audit = east.audit();
    hub.apply(with("user: a")).await;
    east.wait_until("Secret", "default", "login", |secret| {
        secret["data"] == json!({"user": "YQ=="})
    })
    .await;
    hub.wait_for("east", "login", State::Compliant).await;
    hub.assert_writes(&east, &audit, &["update secrets default/login"])
        .await;
}
