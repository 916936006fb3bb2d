use muster_policy::compare::{Grade, Rules};
use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn grade(kind: &str, exact: bool, declared: &str, live: &str) -> Grade {
    let (declared, live) = (of(kind, declared), of(kind, live));
    let group = declared["apiVersion"]
        .as_str()
        .unwrap()
        .split_once('/')
        .unwrap_or_default()
        .0;
    let differences = Rules::new(group, kind, exact, exact)
        .compare(&declared, &live)
        .differences;
    differences
        .iter()
        .map(|difference| difference.grade)
        .max()
        .unwrap_or(Grade::Equal)
}

#[track_caller]
fn merged(compliance: &str, declared: &str, live: &str) -> Option<Value> {
    let widget = |spec| of("Widget", &format!("{{spec: {spec}}}"));
    written(compliance, &widget(declared), &widget(live)).map(|object| object["spec"].clone())
}

#[test]
fn musthave_adds_to_lists_and_updates_items_by_name() {
    for (declared, live, expected) in [
        ("[b]", "[a, b]", None),
        ("[a, a]", "[a]", Some("[a, a]")),
        (
            "[{name: w, v: 2}]",
            "[{name: w, v: 1, x: 1}]",
            Some("[{name: w, v: 2, x: 1}]"),
        ),
        (
            "[{port: 80, t: 2}]",
            "[{port: 80, t: 1}]",
            Some("[{port: 80, t: 1}, {port: 80, t: 2}]"),
        ),
        ("[{verbs: [get]}]", "[{verbs: [get, list]}]", None),
        (
            "[{x: 1}, {name: a, v: 2}]",
            "[{name: a, v: 1, x: 1}]",
            Some("[{name: a, v: 2, x: 1}, {x: 1}]"),
        ),
        (
            "[{name: m, at: b}]",
            "[{name: m, at: a}, {name: m, at: b}]",
            None,
        ),
        ("[[a, b]]", "[[b, a]]", Some("[[b, a], [a, b]]")),
        ("['']", "[apps]", Some("[apps, '']")),
    ] {
        assert_eq!(
            merged("musthave", declared, live),
            expected.map(yaml),
            "{declared} on {live}"
        );
    }
}

#[test]
fn mustonlyhave_removes_the_rest_and_keeps_live_order() {
    assert_eq!(merged("mustonlyhave", "[a, b]", "[b, a]"), None);
    assert_eq!(
        merged("mustonlyhave", "[x, a, b]", "[b, c, a]"),
        Some(yaml("[b, x, a]"))
    );
    assert_eq!(
        merged("mustonlyhave", "{a: 1}", "{a: 1, b: 2}"),
        Some(yaml("{a: 1}"))
    );
}

#[test]
fn the_order_of_a_command_line_matters_only_under_mustonlyhave() {
    let (declared, live) = ("{args: [a, b]}", "{args: [b, a]}");
    assert_eq!(merged("musthave", declared, live), None);
    assert_eq!(merged("mustonlyhave", declared, live), Some(yaml(declared)));
}

#[test]
fn a_subject_of_the_same_name_in_another_namespace_is_not_replaced() {
    let binding = |namespace| {
        format!("{{subjects: [{{kind: ServiceAccount, name: ci, namespace: {namespace}}}]}}")
    };
    let object = written(
        "musthave",
        &of("RoleBinding", &binding("new")),
        &of("RoleBinding", &binding("old")),
    )
    .unwrap();
    assert_eq!(object["subjects"].as_array().unwrap().len(), 2);
}

#[test]
fn an_empty_pod_selector_is_not_satisfied_by_another_peer() {
    let from = |peer| format!("{{spec: {{ingress: [{{from: [{peer}]}}]}}}}");
    let found = grade(
        "NetworkPolicy",
        false,
        &from("{podSelector: {}}"),
        &from("{ipBlock: {cidr: 0.0.0.0/0}}"),
    );
    assert_eq!(found, Grade::Changed);
}

#[test]
fn only_differences_that_the_server_may_undo_are_left_to_it() {
    for (kind, declared, live, expected) in [
        (
            "Pod",
            "{spec: {hostPID: false}}",
            "{spec: {}}",
            Grade::Omitted,
        ),
        (
            "Pod",
            "{spec: {hostPID: false}}",
            "{spec: {hostPID: true}}",
            Grade::Changed,
        ),
        (
            "Pod",
            "{spec: {volumes: [], x: null}}",
            "{spec: {}}",
            Grade::Equal,
        ),
        (
            "Pod",
            "{spec: {dnsPolicy: ''}}",
            "{spec: {dnsPolicy: ClusterFirst}}",
            Grade::Cleared,
        ),
        (
            "ConfigMap",
            "{data: {a: ''}}",
            "{data: {b: x}}",
            Grade::Changed,
        ),
        (
            "ConfigMap",
            "{data: {a: 1, b: true}}",
            "{data: {a: '1', b: 'true'}}",
            Grade::Equal,
        ),
        (
            "Service",
            "{spec: {targetPort: '80'}}",
            "{spec: {targetPort: 80}}",
            Grade::Changed,
        ),
        (
            "Widget",
            "{spec: {size: 1Gi}}",
            "{spec: {size: 1024Mi}}",
            Grade::Unsure,
        ),
        (
            "Widget",
            "{spec: {every: 1h}}",
            "{spec: {every: 1h0m0s}}",
            Grade::Unsure,
        ),
        (
            "Widget",
            "{spec: {count: 1.0}}",
            "{spec: {count: 1}}",
            Grade::Equal,
        ),
    ] {
        assert_eq!(
            grade(kind, false, declared, live),
            expected,
            "{declared} on {live}"
        );
    }
}

#[test]
fn quantity_fields_are_compared_by_amount() {
    for (kind, declared, live) in [
        (
            "Pod",
            "{resources: {limits: {cpu: 1000m, memory: 1Gi}}}",
            "{resources: {limits: {cpu: '1', memory: 1024Mi}}}",
        ),
        (
            "ResourceQuota",
            "{hard: {cpu: 0.5, pods: 1000}}",
            "{hard: {cpu: 500m, pods: 1k}}",
        ),
        (
            "LimitRange",
            "{limits: [{default: {cpu: 2000m}}]}",
            "{limits: [{default: {cpu: '2'}}]}",
        ),
    ] {
        let spec = |spec| format!("{{spec: {spec}}}");
        assert_eq!(
            grade(kind, true, &spec(declared), &spec(live)),
            Grade::Equal,
            "{declared}"
        );
    }
}

#[test]
fn labels_and_annotations_count_only_if_declared() {
    let live = "{metadata: {labels: {a: x, b: z}, finalizers: [f], annotations: {kubectl.kubernetes.io/last-applied-configuration: old}}}";
    assert_eq!(
        grade("ConfigMap", true, "{metadata: {annotations: {}}}", live),
        Grade::Equal
    );
    let declared = of("ConfigMap", "{metadata: {labels: {a: x}}}");
    let object = written("mustonlyhave", &declared, &of("ConfigMap", live)).unwrap();
    assert_eq!(object["metadata"]["labels"], json!({"a": "x"}));
    assert_eq!(object["metadata"]["finalizers"], json!(["f"]));

    let mut lenient = entry("mustonlyhave", declared);
    lenient["metadataComplianceType"] = "musthave".into();
    assert!(
        verdict(&informing(&[lenient]), &[of("ConfigMap", live)])
            .message
            .starts_with("Compliant")
    );
}

#[test]
fn string_data_is_compared_as_the_data_that_it_becomes() {
    let live = of("Secret", "{data: {a: eA==, b: eQ==}}");
    let declared = of("Secret", "{stringData: {a: x}}");
    assert_eq!(written("musthave", &declared, &live), None);
    assert_eq!(
        written("mustonlyhave", &declared, &live),
        Some(of("Secret", "{data: {a: eA==}}"))
    );
}

#[test]
fn an_exported_object_serves_as_its_own_definition() {
    let exported = of(
        "ConfigMap",
        "{metadata: {uid: u, resourceVersion: '7', labels: {muster.dev/managed: x, a: b}}}",
    );
    assert_eq!(
        written(
            "mustonlyhave",
            &exported,
            &of("ConfigMap", "{metadata: {labels: {a: b}}}")
        ),
        None
    );
}

#[test]
fn what_controllers_assign_is_not_drift() {
    for (kind, declared, live) in [
        (
            "ServiceAccount",
            "{}",
            "{secrets: [{name: s}], imagePullSecrets: [{name: p}]}",
        ),
        (
            "PersistentVolumeClaim",
            "{metadata: {annotations: {}}, spec: {}}",
            "{metadata: {annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: v}}",
        ),
        (
            "Job",
            "{spec: {template: {}}}",
            "{spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {job-name: a}}}}}",
        ),
    ] {
        assert_eq!(grade(kind, true, declared, live), Grade::Equal, "{kind}");
    }
}

#[test]
fn a_status_difference_is_a_violation_and_causes_no_write() {
    let (declared, live) = (
        of("Pod", "{status: {phase: Running}}"),
        of("Pod", "{status: {phase: Failed}}"),
    );
    let finding = done(target(&enforcing(&[entry("musthave", declared)])).assess(Some(&live)));
    assert_eq!(finding.reason(), "Resource found but does not match");
    assert!(finding.diff().unwrap().contains("+  phase: Running"));
}

#[test]
fn one_misfit_among_thousands_of_shuffled_items_is_found() {
    let rule = |n: usize| json!({"resources": [format!("r{n}")], "verbs": ["get"]});
    let declared = object(
        "Role",
        json!({"rules": Vec::from_iter((0..2001).map(rule))}),
    );
    let wider = (0..2000)
        .map(|n| json!({"resources": [format!("r{}", n * 7 % 2000)], "verbs": ["list", "get"]}));
    let live = object("Role", json!({"rules": Vec::from_iter(wider)}));
    let mut expected = live.clone();
    expected["rules"].as_array_mut().unwrap().push(rule(2000));
    assert_eq!(written("musthave", &declared, &live), Some(expected));
}
