//! What follows from each answer to a dry run.

use muster_policy::eval::{ApiError, State, Step, Target, Write};
use serde_json::{Value, json};

use crate::support::*;

fn recreating(option: &str, compliance: &str, definition: Value) -> Target {
    let mut entry = entry(compliance, definition);
    entry["recreateOption"] = option.into();
    target(&enforcing(&[entry]))
}

/// Injects a sidecar into new Pods, and lets an update change only images.
fn injector(live: &Value) -> impl FnMut(bool, Value) -> Result<Value, ApiError> {
    let without_images = |pod: &Value| {
        let mut containers = pod["spec"]["containers"].clone();
        containers
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|container| container["image"] = Value::Null);
        containers
    };
    move |create, mut pod| {
        if create {
            pod["spec"]["containers"]
                .as_array_mut()
                .unwrap()
                .insert(0, json!({"name": "proxy", "image": "proxy:2"}));
        } else if without_images(&pod) != without_images(live) {
            return Err(refusal(422, "immutable"));
        }
        Ok(pod)
    }
}

#[test]
fn an_injected_pod_is_kept_updated_or_replaced_as_its_own_containers_require() {
    let live = of(
        "Pod",
        "{spec: {containers: [{name: proxy, image: 'proxy:1'}, {name: app, image: a}]}}",
    );
    let step = |app: &str| {
        let definition = of("Pod", &format!("{{spec: {{containers: [{app}]}}}}"));
        follow(
            &recreating("IfRequired", "mustonlyhave", definition),
            &live,
            injector(&live),
        )
    };
    assert_eq!(
        done(step("{name: app, image: a}")).state(),
        State::Compliant
    );
    let Step::Update { object, .. } = step("{name: app, image: b}") else {
        panic!("no update")
    };
    assert_eq!(
        object["spec"]["containers"],
        yaml("[{name: proxy, image: 'proxy:1'}, {name: app, image: b}]")
    );
    assert!(matches!(
        step("{name: app, image: a, args: [x]}"),
        Step::Recreate { .. }
    ));
}

#[test]
fn what_admission_adds_only_to_new_objects_is_not_removed() {
    let target = target(&enforcing(&[entry(
        "mustonlyhave",
        of("Widget", "{spec: {a: 1}}"),
    )]));
    let server = |create, mut object: Value| {
        if create {
            object["spec"]["added"] = true.into();
        }
        Ok(object)
    };
    let injected = of("Widget", "{spec: {a: 1, added: true}}");
    assert_eq!(
        done(follow(&target, &injected, server)).state(),
        State::Compliant
    );
    let step = follow(
        &target,
        &of("Widget", "{spec: {a: 1, added: true, foreign: 1}}"),
        server,
    );
    assert!(matches!(step, Step::Update { object, .. } if object == injected));
}

#[test]
fn a_rewritten_value_is_a_steady_violation_even_with_recreation() {
    let live = of("Widget", "{spec: {image: mirror/a}}");
    for option in ["IfRequired", "Always"] {
        let target = recreating(option, "musthave", of("Widget", "{spec: {image: a}}"));
        let finding = done(follow(&target, &live, |_, _| Ok(live.clone())));
        assert!(
            finding
                .message()
                .ends_with("admission webhook changes spec.image")
        );
        assert_eq!(target.after_write(Write::Create, Ok(Some(&live))), finding);
    }
}

#[test]
fn a_write_that_admission_undid_is_only_tried_out_the_next_time() {
    let target = target(&enforcing(&[entry(
        "musthave",
        of("Widget", "{spec: {image: a}}"),
    )]));
    let live = of("Widget", "{spec: {image: mirror/a}}");
    assert!(matches!(target.assess(Some(&live)), Step::Update { .. }));
    let undone = target.after_write(Write::Update, Ok(Some(&live)));
    assert_eq!(
        done(follow(&target.given(Some(&undone)), &live, |_, _| Ok(
            live.clone()
        ))),
        undone
    );
}

#[test]
fn undeclared_content_of_a_custom_kind_never_causes_a_recreate() {
    let target = recreating("Always", "mustonlyhave", of("Widget", "{spec: {a: 1}}"));
    let live = of("Widget", "{spec: {a: 1, providerID: i-123}}");
    let server = |create, object| {
        if create {
            Ok(object)
        } else {
            Err(refusal(422, "immutable"))
        }
    };
    assert!(
        done(follow(&target, &live, server))
            .message()
            .contains("is not recreated")
    );
}

#[test]
fn a_mutable_value_is_updated_around_what_a_controller_filled_in() {
    let target = recreating(
        "IfRequired",
        "mustonlyhave",
        of("Widget", "{spec: {size: 2}}"),
    );
    let server = |create, object: Value| match create || object["spec"]["providerID"] == "i-123" {
        true => Ok(object),
        false => Err(refusal(422, "providerID is immutable")),
    };
    let step = follow(
        &target,
        &of("Widget", "{spec: {size: 1, providerID: i-123}}"),
        server,
    );
    let expected = of("Widget", "{spec: {size: 2, providerID: i-123}}");
    assert!(matches!(step, Step::Update { object, .. } if object == expected));
}

#[test]
fn a_namespace_is_updated_and_never_recreated() {
    let target = recreating(
        "Always",
        "musthave",
        of("Namespace", "{metadata: {labels: {a: b}}}"),
    );
    assert!(matches!(
        follow(&target, &of("Namespace", "{}"), |_, object| Ok(object)),
        Step::Update { .. }
    ));
}

#[test]
fn without_the_right_to_update_only_certain_differences_are_violations() {
    let state = |compliance, kind, declared, live| {
        let target = target(&informing(&[entry(compliance, of(kind, declared))]));
        let forbidden = |_, _| Err(refusal(403, r#"User "u" cannot update resource "things""#));
        done(follow(&target, &of(kind, live), forbidden))
    };
    let unsure = state(
        "mustonlyhave",
        "Service",
        "{spec: {}}",
        "{spec: {type: ClusterIP}}",
    );
    assert_eq!(unsure.state(), State::Unknown);
    assert!(
        unsure
            .message()
            .ends_with("the right to update services in namespace default is missing")
    );
    for finding in [
        state(
            "mustonlyhave",
            "Service",
            "{spec: {a: 1}}",
            "{spec: {a: 2, type: ClusterIP}}",
        ),
        state(
            "mustonlyhave",
            "Role",
            "{rules: [{verbs: [get]}]}",
            "{rules: [{verbs: [get, delete]}]}",
        ),
    ] {
        assert_eq!(finding.reason(), "Resource found but does not match");
    }
}

#[test]
fn a_forbidden_object_that_is_being_deleted_is_not_deleted_again() {
    let target = target(&enforcing(&[entry("mustnothave", of("Pod", "{}"))]));
    assert!(matches!(
        target.assess(Some(&of("Pod", "{}"))),
        Step::Delete { .. }
    ));
    let leaving = of(
        "Pod",
        "{metadata: {deletionTimestamp: '2027-01-01T00:00:00Z'}}",
    );
    assert_eq!(
        done(target.assess(Some(&leaving))).state(),
        State::Compliant
    );
}
