use std::fs;

use muster_tests::*;

use super::{Helm, NAMESPACE, Pod, assert_nothing_forbidden};

const POLICY: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: site}
data: {owner: platform}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: global}
spec: {clusterSet: global}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: prod}
spec:
  predicates:
    - requiredClusterSelector: {labelSelector: {matchLabels: {env: prod}}}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: site}
placementRef: {apiGroup: cluster.open-cluster-management.io, kind: Placement, name: prod}
subjects: [{apiGroup: policy.open-cluster-management.io, kind: Policy, name: site}]
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: site}
spec:
  disabled: false
  remediationAction: enforce
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: site-info}
        spec:
          namespaceSelector: {include: [shop]}
          pruneObjectBehavior: DeleteIfCreated
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: v1
                kind: ConfigMap
                metadata: {name: site}
                data:
                  value: '{{hub fromConfigMap "" "site" "owner" hub}} on {{hub .ManagedClusterName hub}}'
"#;

fn baseline() -> String {
    fs::read_to_string(repository_path("deploy/examples/tenant-baseline.yaml")).unwrap()
}

#[tokio::test]
async fn the_charts_give_a_fleet_that_kubectl_manages_with_nothing_forbidden() {
    let Some(helm) = Helm::or_skip() else { return };
    let (management, east, west) = tokio::join!(
        ControlPlane::start("management"),
        ControlPlane::start("east"),
        ControlPlane::start("west")
    );
    let (hub, hub_audit) = helm.hub(&management).await;
    let (east_agent, east_pod) = helm.agent(&hub, &east, json!({})).await;

    // West's agent is hosted on the management cluster.
    helm.install(&west, "agent", json!({"mode": "target"}))
        .await;
    let west_account = west.service_account(NAMESPACE, "muster-agent").await;
    let token = hub.add_cluster("west", &[("env", "prod")]).await;
    management.create(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": NAMESPACE, "name": "targets"},
        "stringData": {"west.kubeconfig": west_account.config.to_string(), "west.join-token": token},
    })).await;
    let hosted = json!({"mode": "hosted", "hub": hub.address().to_string(), "hosted": {"targetsSecret": "targets"}});
    helm.install(&management, "agent", hosted).await;
    let hosted_pod = Pod::of(&management, "muster-agent").await;
    let hosted_agent = Server::spawn("hosted agent", hosted_pod.command(&["hosting-kubeconfig"]));
    hub.wait_connected("west", true).await;

    let kubectl = |line: &str| management.kubectl(&["-n", NAMESPACE]).args(line.split(' '));
    kubectl("apply -f -")
        .stdin(format!("{POLICY}---\n{}", baseline()))
        .run()
        .await
        .ok();
    for target in [&east, &west] {
        target.create_namespace("shop", &[("tenant", "true")]).await;
        let site = target.wait_for("ConfigMap", "shop", "site").await;
        assert_eq!(
            site["data"]["value"],
            format!("platform on {}", target.name())
        );
        target
            .wait_for("RoleBinding", "shop", "support-access")
            .await;
    }
    hub.wait_compliant().await;
    let status = async || {
        kubectl("get policy site -o jsonpath={.status.compliant},{.status.status[*].clustername}")
            .run()
            .await
            .ok()
    };
    eventually_eq("the Policy's status", "Compliant,east west", status).await;
    assert!(
        kubectl("get policy")
            .run()
            .await
            .ok()
            .contains(" Compliant")
    );

    let selector = management
        .wait_for("Service", NAMESPACE, "muster-hub")
        .await["spec"]["selector"]
        .take();
    management
        .wait_until("Pod", NAMESPACE, "muster-hub-0", |pod| {
            pod["metadata"]["labels"] == selector
        })
        .await;
    for server in [&*hub, &east_agent, &hosted_agent] {
        assert_eq!(server.http("/readyz").await.0, 200);
        assert!(
            server
                .log()
                .lines()
                .all(|line| serde_json::from_str::<Value>(line).is_ok()),
            "{}",
            server.log()
        );
    }
    assert_alerts_use_real_metrics(&[&hub, &east_agent]).await;

    // After an upgrade without the token, a rescheduled pod is still the same cluster's agent.
    assert!(east_agent.stop().await.success());
    helm.install(&east, "agent", json!({"hub": hub.address().to_string()}))
        .await;
    let _rescheduled = east_pod.start_agent();
    kubectl("delete policy site").run().await.ok();
    for target in [&east, &west] {
        target.wait_gone("ConfigMap", "shop", "site").await;
    }

    assert_nothing_forbidden(&hub_audit);
    for (plane, account) in [
        (&east, &east_pod.account),
        (&west, &west_account),
        (&management, &hosted_pod.account),
    ] {
        assert_nothing_forbidden(&plane.audit_of(account).since_start());
    }
}

async fn assert_alerts_use_real_metrics(servers: &[&Server]) {
    let mut served = String::new();
    for server in servers {
        served += &server.http("/metrics").await.1;
    }
    let alerts = fs::read_to_string(repository_path("deploy/alerts.yaml")).unwrap();
    for metric in alerts
        .split([' ', '(', ')', '[', '\n'])
        .filter(|word| word.starts_with("muster_"))
    {
        assert!(
            served.lines().any(|line| line.starts_with(metric)),
            "no {metric} in {served}"
        );
    }
}

#[tokio::test]
async fn a_scoped_agent_from_the_chart_has_rights_only_in_its_members() {
    let Some(helm) = Helm::or_skip() else { return };
    let (hub, east) = tokio::join!(Hub::start(), ControlPlane::start("east"));
    east.create(vec![namespace("shop", &[]), namespace("other", &[])])
        .await;
    hub.apply(baseline()).await;
    hub.apply(roll("tenants", json!({"members": ["shop"]})))
        .await;
    let values =
        json!({"mode": "scoped", "scoped": {"roll": "default/tenants", "namespaces": ["shop"]}});
    let (_agent, pod) = helm.agent(&hub, &east, values).await;
    east.wait_for("NetworkPolicy", "shop", "default-deny").await;
    hub.wait_compliant().await;
    // Listing namespaces is an optional right, which the agent finds out about by trying.
    let audit = east.audit_of(&pod.account).since_start();
    assert_eq!(
        audit.matching(|call| call.code == 403 && !call.is("list", "namespaces")),
        []
    );

    for (right, answer) in [
        ("list secrets -n shop", "yes\n"),
        ("list secrets -n other", "no\n"),
        ("list secrets -n muster", "no\n"),
        ("list namespaces", "no\n"),
    ] {
        let ask = east
            .kubectl(&["auth", "can-i", "--as", &pod.account.name])
            .args(right.split(' '));
        assert_eq!(ask.run().await.stdout, answer, "{right}");
    }
}

#[tokio::test]
async fn the_charts_lint_and_refuse_values_that_make_no_sense() {
    let Some(Helm(helm)) = Helm::or_skip() else {
        return;
    };
    let run = async |verb: &[&str], chart: &str, values: &str| {
        let chart = repository_path(&format!("deploy/charts/{chart}"));
        helm.clone()
            .args(verb)
            .arg(chart)
            .flag(
                "set",
                format!("image.repository=example.com/muster,{values}"),
            )
            .run()
            .await
    };
    for (chart, values) in [
        (
            "hub",
            "hubTemplates.namespaces={a},hubTemplates.writable=true,hubTemplates.serviceAccounts[0].namespace=a,hubTemplates.serviceAccounts[0].name=b",
        ),
        (
            "agent",
            "hub=hub:7443,rbac.clusterAdmin=true,stateClaim=state",
        ),
        (
            "agent",
            "hub=hub:7443,mode=scoped,scoped.roll=a/b,scoped.listNamespaces=true",
        ),
    ] {
        run(&["lint", "--strict"], chart, values).await.ok();
    }
    for (chart, values, cause) in [
        ("hub", "replica=3", "replica"),
        ("agent", "mode=scope", "mode"),
        ("agent", "joinToken=a", "HOST:PORT"),
        ("agent", "hub=hub:7443,mode=scoped", "scoped.roll"),
    ] {
        let error = run(&["template"], chart, values).await.error();
        assert!(error.contains(cause), "{error}");
    }
}
