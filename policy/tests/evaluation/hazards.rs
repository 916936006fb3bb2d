//! Cases in which OCM loses data or gives a wrong verdict.

use std::sync::Arc;

use muster_policy::{
    eval::{
        self, Claim, ClusterView, CompiledPolicy, Lookup, Resource, SnapshotView, State, Step, Unit,
    },
    selector::LabelSelector,
};
use serde_json::{Value, json};

use crate::support::*;

fn state(compliance: &str, definition: Value, objects: &[Value]) -> State {
    verdict(&informing(&[entry(compliance, definition)]), objects)
        .tally
        .state()
}

#[test]
fn an_update_keeps_the_live_order() {
    let live = of(
        "Pod",
        "{spec: {initContainers: [{name: a}, {name: b, image: old, args: [run, -v1]}]}}",
    );
    let declared = of(
        "Pod",
        "{spec: {initContainers: [{name: b, image: new, args: [-v2]}]}}",
    );
    let expected = of(
        "Pod",
        "{spec: {initContainers: [{name: a}, {name: b, image: new, args: [run, -v1, -v2]}]}}",
    );
    assert_eq!(written("musthave", &declared, &live), Some(expected));
}

#[test]
fn plain_text_is_never_a_quantity() {
    for (declared, live) in [("1.10", "1.1"), ("m", "k"), ("1Gi", "1024Mi")] {
        let places = |text| {
            [
                json!({"data": {"sizeLimit": text}}),
                json!({"metadata": {"labels": {"v": text}}}),
            ]
        };
        for (declared, live) in places(declared).into_iter().zip(places(live)) {
            assert_eq!(
                state(
                    "musthave",
                    object("ConfigMap", declared),
                    &[object("ConfigMap", live)]
                ),
                State::NonCompliant
            );
        }
    }
}

#[test]
fn mustonlyhave_compares_key_sets() {
    let live = of("Widget", "{spec: {a: x, c: z}}");
    assert_eq!(
        state(
            "mustonlyhave",
            of("Widget", "{spec: {a: x, b: []}}"),
            &[live]
        ),
        State::NonCompliant
    );
}

#[test]
fn pairing_backtracks() {
    let live = of("Widget", "{spec: {l: [{a: 1, b: 2}, {a: 1, b: 3}]}}");
    assert_eq!(
        state(
            "musthave",
            of("Widget", "{spec: {l: [{a: 1}, {a: 1, b: 2}]}}"),
            &[live]
        ),
        State::Compliant
    );
}

#[test]
fn an_unnamed_definition_finds_every_object_that_fits() {
    let role = |name| {
        of(
            "Role",
            &format!(
                "{{metadata: {{name: {name}}}, rules: [{{verbs: ['*'], resources: [{name}]}}]}}"
            ),
        )
    };
    let policy = informing(&[entry(
        "mustnothave",
        of("Role", "{metadata: {name: ''}, rules: [{verbs: ['*']}]}"),
    )]);
    let message = verdict(&policy, &[role("pods"), role("secrets")]).message;
    assert_eq!(
        message,
        "NonCompliant; violation - roles [pods, secrets] found in namespace default"
    );
}

struct Forbidden<'a>(SnapshotView<'a>);

impl ClusterView for Forbidden<'_> {
    fn resource(&self, api_version: &str, kind: &str) -> Lookup<Arc<Resource>> {
        self.0.resource(api_version, kind)
    }
    fn get(&self, _: &Arc<Resource>, _: &str, _: &str) -> Lookup<Value> {
        Lookup::Unknown("forbidden".into())
    }
    fn list(&self, _: &Arc<Resource>, _: &str, _: &LabelSelector) -> Result<Vec<Value>, String> {
        Err("forbidden".into())
    }
    fn selected(&self) -> Result<Vec<String>, String> {
        Err("forbidden".into())
    }
    fn any_selected(&self) -> Result<bool, String> {
        Err("forbidden".into())
    }
}

#[test]
fn a_failed_read_is_unknown_and_prunes_nothing() {
    for fields in [
        "{metadata: {name: ''}}",
        "{metadata: {namespace: ''}}",
        r#"{data: {a: '{{ fromConfigMap "default" "b" "k" }}'}}"#,
    ] {
        let policy = compiled(
            "{remediationAction: enforce, namespaceSelector: {include: ['*']}}",
            &[entry("mustnothave", of("ConfigMap", fields))],
        );
        let expansion = policy.expand(&Unit::Policy, &Forbidden(cluster(&[]).view(&policy, None)));
        assert_eq!(expansion.findings[0].state(), State::Unknown, "{fields}");
        assert!(!expansion.complete && expansion.targets.is_empty());
    }
}

#[test]
fn a_templated_name_holds_in_every_namespace() {
    let definition = of(
        "ConfigMap",
        r#"{metadata: {name: '{{ "x" }}', namespace: ''}}"#,
    );
    let policy = compiled(
        "{namespaceSelector: {include: ['*']}}",
        &[entry("musthave", definition)],
    );
    let message = verdict(&policy, &[of("Namespace", "{}")]).message;
    assert_eq!(
        message,
        "NonCompliant; violation - configmaps [x] not found in namespaces: a, default"
    );
}

#[test]
fn what_is_only_observed_is_never_claimed() {
    let objects = [of("ConfigMap", "{data: {k: v}}")];
    let selecting = |compliance, fields| {
        let mut entry = entry(compliance, of("ConfigMap", fields));
        entry["objectSelector"] = json!({});
        expand(&enforcing(&[entry]), &Unit::Policy, &objects).targets
    };
    assert_eq!(
        selecting("musthave", "{metadata: {name: ''}}")[0].claim,
        Claim::Matched
    );
    assert!(selecting("mustnothave", "{metadata: {name: ''}, data: {k: other}}").is_empty());
    let unnamed = enforcing(&[entry(
        "mustnothave",
        of("ConfigMap", "{metadata: {name: ''}}"),
    )]);
    assert!(expand(&unnamed, &Unit::Policy, &objects).targets.is_empty());
}

#[test]
fn a_raw_policy_with_templates_disabled_is_still_read() {
    let raw = json!([entry(
        "musthave",
        of("ConfigMap", "{data: {k: '{{ kept }}'}}")
    )])
    .to_string();
    let mut document = document(json!({"object-templates-raw": raw}), &[]);
    document["metadata"]["annotations"] =
        json!({"policy.open-cluster-management.io/disable-templates": "true"});
    let policy = CompiledPolicy::from_value(&document).unwrap();
    assert_eq!(verdict(&policy, &[]).tally.state(), State::NonCompliant);
    assert_eq!(
        verdict(&policy, &[of("ConfigMap", "{data: {k: '{{ kept }}'}}")])
            .tally
            .state(),
        State::Compliant
    );
}

#[test]
fn an_invalid_replacement_deletes_nothing() {
    let mut entry = entry("musthave", of("Deployment", "{spec: {replicas: -1}}"));
    entry["recreateOption"] = "IfRequired".into();
    let live = of("Deployment", "{spec: {replicas: 1}}");
    let finding = done(follow(&target(&enforcing(&[entry])), &live, |_, _| {
        Err(refusal(422, "must not be negative"))
    }));
    assert!(
        finding
            .message()
            .ends_with("its replacement would be refused: `must not be negative`")
    );
}

#[test]
fn a_plan_shows_what_mustonlyhave_would_remove() {
    let target = target(&enforcing(&[entry(
        "mustonlyhave",
        of("ConfigMap", "{metadata: {labels: {a: b}}}"),
    )]));
    let live = of("ConfigMap", "{data: {precious: x}}");
    let Step::Update { object, fields, .. } = follow(&target, &live, |_, object| Ok(object)) else {
        panic!("no update");
    };
    assert_eq!(fields, ["data", "metadata.labels"]);
    assert!(eval::diff(&target, Some(&live), Some(&object)).contains("-  precious: x"));
}

#[test]
fn a_name_that_is_no_string_does_not_mean_every_object() {
    let document = document(
        json!({}),
        &[entry(
            "mustnothave",
            of("ConfigMap", "{metadata: {name: 2024}}"),
        )],
    );
    let error = CompiledPolicy::validate(&document).unwrap_err();
    assert_eq!(
        error.path,
        "spec.object-templates[0].objectDefinition.metadata.name"
    );
}
