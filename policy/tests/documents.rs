//! What each kind accepts and refuses.

use muster_policy::{
    document::{Document, Error, Kind},
    load,
};
use serde_json::json;

fn read(kind: Kind, fields: &str) -> Result<Document, Error> {
    let mut json = load::value(&format!("{{{fields}}}")).unwrap();
    json["apiVersion"] = kind.api_version().into();
    json["kind"] = kind.as_str().into();
    if json["metadata"]["name"].is_null() {
        json["metadata"]["name"] = "default".into();
    }
    Document::from_json(json, "team")
}

fn template(name: &str, spec: &str) -> String {
    format!(
        "{{objectDefinition: {{apiVersion: policy.open-cluster-management.io/v1, kind: ConfigurationPolicy, \
         metadata: {{name: {name}}}, spec: {{object-templates: [], {spec}}}}}}}"
    )
}

#[test]
fn what_is_wrong_or_not_supported_is_refused_by_name() {
    let policy = |spec| format!("spec: {{policy-templates: [{}]}}", template("a", spec));
    for (kind, fields, expected) in [
        (
            Kind::Placement,
            "spec: {predicates: [{requiredClusterSelector: {celSelector: {celExpressions: ['true']}}}]}",
            "CEL selectors are not supported",
        ),
        (
            Kind::Placement,
            "spec: {prioritizerPolicy: {configurations: [{scoreCoordinate: {builtIn: ResourceAllocatableCPU}}]}}",
            "ResourceAllocatableCPU is not supported",
        ),
        (
            Kind::Placement,
            "spec: {tolerations: [{key: gpu, tolerationSeconds: 5}]}",
            "spec.tolerations[0].tolerationSeconds",
        ),
        (
            Kind::Placement,
            "spec: {numberOfClusters: -1}",
            "spec.numberOfClusters",
        ),
        (
            Kind::PlacementRule,
            "spec: {clusterSelector: {matchLabels: {env: }}}",
            "spec.clusterSelector.matchLabels.env",
        ),
        (
            Kind::PlacementRule,
            "spec: {resourceHint: {type: cpu}}",
            "spec.resourceHint",
        ),
        (Kind::PlacementBinding, "spec: {}", "unknown field `spec`"),
        (
            Kind::PlacementBinding,
            "placementRef: {kind: Policy, name: a}, subjects: []",
            "placementRef.kind",
        ),
        (
            Kind::ManagedClusterSetBinding,
            "spec: {clusterSet: other}",
            "must equal the binding's name",
        ),
        (
            Kind::ManagedClusterSet,
            "spec: {clusterSelector: {labelSelector: {}}}",
            "needs selectorType LabelSelector",
        ),
        (
            Kind::ManagedCluster,
            "metadata: {label: {a: b}}",
            "metadata.label: unknown field",
        ),
        (
            Kind::ServiceMeshMemberRoll,
            "spec: {members: ['*', a]}",
            "must be the only member",
        ),
        (
            Kind::ServiceMeshMemberRoll,
            "spec: {members: [a, a]}",
            "listed twice",
        ),
        (
            Kind::ServiceMeshMemberRoll,
            "spec: {members: [a], memberSelectors: [{}]}",
            "not both",
        ),
        (
            Kind::ServiceMeshMemberRoll,
            "metadata: {name: mesh}",
            "must be named default",
        ),
        (
            Kind::Waiver,
            "spec: {policies: [a], reason: x}",
            "missing field `expires`",
        ),
        (
            Kind::Waiver,
            "spec: {policies: [], reason: x, expires: 2030-01-01T00:00:00Z}",
            "at least one policy",
        ),
        (
            Kind::Policy,
            &policy("severity: dire"),
            "spec.policy-templates[0].objectDefinition.spec.severity",
        ),
        (
            Kind::Policy,
            &policy("clusterSelector: {}"),
            "belongs in the spec of the Policy",
        ),
    ] {
        let error = read(kind, fields).expect_err(fields).to_string();
        assert!(error.contains(expected), "{fields}: {error}");
    }
}

#[test]
fn an_exported_object_is_the_document_that_was_applied() {
    let applied = read(Kind::MemberRoll, "spec: {members: [a]}").unwrap();
    let exported = "spec: {members: [a]}, status: {members: [a]}, metadata: {namespace: team, generation: 7, uid: u, \
        creationTimestamp: null, annotations: {kubectl.kubernetes.io/last-applied-configuration: x}}";
    let exported = read(Kind::MemberRoll, exported).unwrap();
    assert!(exported.same_content(&applied));
    assert_eq!(exported.json, applied.clone().with_generation(7).json);
    assert!(!applied.same_content(&read(Kind::MemberRoll, "spec: {members: [b]}").unwrap()));
}

#[test]
fn a_secret_gets_its_string_data_and_is_never_quoted() {
    let secret = read(Kind::Secret, "data: {a: YQ==, b: YQ==}, stringData: {b: b}").unwrap();
    assert_eq!(secret.json["data"], json!({"a": "YQ==", "b": "Yg=="}));
    for fields in [
        "stringData: {pin: 9137}",
        "data: {pin: '9137!'}",
        "data: '9137'",
    ] {
        let error = read(Kind::Secret, fields).unwrap_err().to_string();
        assert!(!error.contains("9137"), "{error}");
    }
}

#[test]
fn a_template_that_cannot_run_is_a_warning() {
    let other =
        "{objectDefinition: {apiVersion: a/v1, kind: OperatorPolicy, metadata: {name: op}}}";
    let templates = [
        template("fine", ""),
        template("twin", ""),
        template("twin", ""),
        template("Bad", ""),
        other.into(),
    ];
    let policy = read(
        Kind::Policy,
        &format!("spec: {{policy-templates: [{}]}}", templates.join(",")),
    )
    .unwrap();
    let warnings: Vec<String> = policy
        .warnings()
        .into_iter()
        .map(|warning| warning.message)
        .collect();
    assert_eq!(warnings.len(), 4);
    assert!(warnings[0].contains("several templates are named twin"));
    assert!(warnings[2].contains("not a valid name"));
    assert!(warnings[3].contains("does not evaluate the kind OperatorPolicy"));
}
