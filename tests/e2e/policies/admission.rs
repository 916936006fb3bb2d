//! Policies on clusters whose admission changes or refuses objects.

use muster_tests::*;

use super::{enforcing, entry, in_default};

/// Installs an admission policy for a core resource, and waits until it changes or refuses `probe`.
async fn admit(
    plane: &ControlPlane,
    name: &str,
    (resource, operations): (&str, &[&str]),
    mut spec: Value,
    probe: &str,
) {
    let (kind, version, binding) = if spec["mutations"].is_array() {
        spec["reinvocationPolicy"] = "Never".into();
        (
            "MutatingAdmissionPolicy",
            "v1beta1",
            json!({"policyName": name}),
        )
    } else {
        (
            "ValidatingAdmissionPolicy",
            "v1",
            json!({"policyName": name, "validationActions": ["Deny"]}),
        )
    };
    spec["failurePolicy"] = "Fail".into();
    spec["matchConstraints"] = json!({"resourceRules": [
        {"apiGroups": [""], "apiVersions": ["v1"], "operations": operations, "resources": [resource]},
    ]});
    let object = |kind: &str, spec| {
        let api_version = format!("admissionregistration.k8s.io/{version}");
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    };
    let (path, probe) = (
        format!("/api/v1/namespaces/default/{resource}?dryRun=All"),
        in_default(probe),
    );
    let content = async || {
        let reply = plane.request(Method::POST, &path, Some(&probe)).await;
        reply
            .ok()
            .map(|object| [object["spec"].clone(), object["data"].clone()])
    };
    let before = content().await;
    plane
        .create(vec![
            object(kind, spec),
            object(&format!("{kind}Binding"), binding),
        ])
        .await;
    eventually_where("admission to take effect", content, |now| {
        *now != before && now.is_some() == kind.starts_with("Mutating")
    })
    .await;
}

fn patching(patches: &str) -> Value {
    json!({"mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patches}}]})
}

fn pod(name: &str, image: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{
            initContainers: [{{name: first, image: init}}, {{name: second, image: init}}],
            containers: [{{name: app, image: {image}}}, {{name: log, image: log}}]}}}}"
    )
}

fn names(pod: &Value, list: &str) -> Vec<Value> {
    pod["spec"][list]
        .as_array()
        .unwrap()
        .iter()
        .map(|container| container["name"].clone())
        .collect()
}

#[tokio::test]
async fn l3_rule_3_order_and_injection_are_not_drift() {
    let (hub, [east]) = fleet(["east"]).await;
    let injector = patching(
        r#"[JSONPatch{op: "move", from: "/spec/containers/1", path: "/spec/containers/0"},
            JSONPatch{op: "move", from: "/spec/initContainers/1", path: "/spec/initContainers/0"},
            JSONPatch{op: "add", path: "/spec/containers/0", value: {"name": "proxy", "image": "proxy"}},
            JSONPatch{op: "add", path: "/spec/initContainers/1", value: {"name": "routes", "image": "proxy"}}]"#,
    );
    admit(
        &east,
        "injector",
        ("pods", &["CREATE"]),
        injector,
        &pod("probe", "app"),
    )
    .await;
    let with_image = |image| {
        let entries = [
            ("musthave", "IfRequired", "a"),
            ("mustonlyhave", "Always", "b"),
            ("mustonlyhave", "IfRequired", "c"),
        ];
        enforcing(
            "pods",
            &entries.map(|(compliance, recreate, name)| {
                let image = if recreate == "Always" { "app" } else { image };
                entry(
                    compliance,
                    json!({"recreateOption": recreate}),
                    &pod(name, image),
                )
            }),
        )
    };

    let mut audit = east.audit();
    hub.apply(with_image("app")).await;
    hub.wait_for("east", "pods", State::Compliant).await;
    east.agent.kill();
    east.agent.start();
    hub.assert_writes(
        &east,
        &audit,
        &[
            "create pods default/a",
            "create pods default/b",
            "create pods default/c",
        ],
    )
    .await;
    hub.wait_for("east", "pods", State::Compliant).await;

    // A real change is made in place, around what was injected.
    audit.reset();
    hub.apply(with_image("newer")).await;
    hub.wait_for("east", "pods", State::Compliant).await;
    hub.assert_writes(
        &east,
        &audit,
        &["update pods default/a", "update pods default/c"],
    )
    .await;
    let updated = east.wait_for("Pod", "default", "c").await;
    assert_eq!(names(&updated, "containers"), ["proxy", "log", "app"]);
    assert_eq!(
        names(&updated, "initContainers"),
        ["second", "routes", "first"]
    );
    assert_eq!(updated["spec"]["containers"][2]["image"], "newer");
}

#[tokio::test]
async fn l4_a_rewritten_or_rejected_object_is_a_steady_violation() {
    let (hub, [east]) = fleet(["east"]).await;
    let writes = &["CREATE", "UPDATE"][..];
    let settings = |name| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{mode: fast}}}}"
        )
    };
    let mut rewriter = patching(r#"[JSONPatch{op: "replace", path: "/data/mode", value: "safe"}]"#);
    rewriter["matchConditions"] =
        json!([{"name": "has-mode", "expression": "has(object.data) && 'mode' in object.data"}]);
    admit(
        &east,
        "rewriter",
        ("configmaps", writes),
        rewriter,
        &settings("probe"),
    )
    .await;
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}";
    let rejecter = json!({"validations": [{"expression": "false", "message": "no robots here"}]});
    admit(
        &east,
        "rejecter",
        ("serviceaccounts", writes),
        rejecter,
        account,
    )
    .await;

    let audit = east.audit();
    for (name, recreate) in [("plain", "None"), ("recreating", "Always")] {
        hub.apply(enforcing(
            name,
            &[entry(
                "musthave",
                json!({"recreateOption": recreate}),
                &settings(name),
            )],
        ))
        .await;
        hub.wait_for_message(
            "east",
            name,
            State::NonCompliant,
            "admission webhook changes data.mode",
        )
        .await;
    }
    hub.assert_writes(
        &east,
        &audit,
        &[
            "create configmaps default/plain",
            "create configmaps default/recreating",
        ],
    )
    .await;

    // Someone else's change to the object starts no new round of writes, and loses no reason.
    for name in ["plain", "recreating"] {
        let touched = east
            .patch(
                "ConfigMap",
                "default",
                name,
                json!({"data": {"other": "x"}}),
            )
            .await;
        hub.settle(&east).await;
        assert_eq!(east.get("ConfigMap", "default", name).await, Some(touched));
        hub.wait_for_message(
            "east",
            name,
            State::NonCompliant,
            "admission webhook changes data.mode",
        )
        .await;
    }

    hub.apply(enforcing("robot", &[entry("musthave", json!({}), account)]))
        .await;
    hub.wait_for_message("east", "robot", State::NonCompliant, "no robots here")
        .await;
    hub.settle(&east).await;
    hub.wait_for_message("east", "robot", State::NonCompliant, "no robots here")
        .await;
}
