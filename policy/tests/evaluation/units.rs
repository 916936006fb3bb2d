//! Which targets a unit has, and when they are held back.

use std::time::Duration;

use muster_policy::{
    eval::{CompiledPolicy, Expansion, Interval, State, Unit},
    roll::Roll,
};
use serde_json::{Value, json};

use crate::support::*;

fn config_map(name: &str, value: &str) -> Value {
    entry(
        "musthave",
        object(
            "ConfigMap",
            json!({"metadata": {"name": name}, "data": {"k": value}}),
        ),
    )
}

fn copy_of(source: &str) -> Value {
    config_map(
        &format!("{source}-copy"),
        &format!(r#"{{{{ fromConfigMap "default" "{source}" "k" }}}}"#),
    )
}

fn names(expansion: &Expansion) -> Vec<&str> {
    expansion
        .targets
        .iter()
        .map(|target| &*target.name)
        .collect()
}

#[test]
fn a_failed_reference_holds_back_the_whole_unit() {
    let entries = [config_map("first", "v"), copy_of("absent")];
    let expansion = expand(&enforcing(&entries), &Unit::Policy, &[]);
    assert!(expansion.targets.is_empty() && !expansion.complete);
    let message = verdict(&informing(&entries), &[]).message;
    assert!(
        message.contains("configmaps [first] not found") && message.contains("absent"),
        "{message}"
    );
}

#[test]
fn an_unknown_kind_holds_back_nothing_else() {
    let gadget = entry(
        "mustnothave",
        yaml("{apiVersion: example.com/v1, kind: Gadget}"),
    );
    let expansion = expand(
        &enforcing(&[gadget, config_map("b", "v")]),
        &Unit::Policy,
        &[],
    );
    assert_eq!((names(&expansion), expansion.complete), (vec!["b"], false));
    assert_eq!(expansion.findings[0].state(), State::NonCompliant);
}

#[test]
fn a_template_that_reads_an_earlier_ones_object_waits_for_it() {
    let policy = enforcing(&[config_map("a", "v"), copy_of("a"), copy_of("a-copy")]);
    let mut objects = Vec::new();
    for (expected, complete) in [
        (&["a"][..], false),
        (&["a", "a-copy"], false),
        (&["a", "a-copy", "a-copy-copy"], true),
    ] {
        let expansion = expand(&policy, &Unit::Policy, &objects);
        assert_eq!(
            (&names(&expansion)[..], expansion.complete),
            (expected, complete)
        );
        objects.push(config_map(expected[expected.len() - 1], "v")["objectDefinition"].take());
    }
}

#[test]
fn a_lookup_that_finds_nothing_is_noted_and_never_written_as_no_value() {
    let lookup = r#"(lookup "v1" "ConfigMap" "default" "gone").data.k"#;
    let with = |text: String| expand(&enforcing(&[config_map("a", &text)]), &Unit::Policy, &[]);
    let defaulted = with(format!("{{{{ {lookup} | default \"x\" }}}}"));
    assert_eq!(
        (names(&defaulted), defaulted.missing[0].object.as_str()),
        (vec!["a"], "ConfigMap default/gone")
    );
    let bare = with(format!("{{{{ {lookup} }}}}"));
    assert!(
        bare.targets.is_empty()
            && bare.findings[0]
                .message()
                .contains("ConfigMap default/gone")
    );
}

#[test]
fn skipping_everything_is_compliant_even_for_an_unknown_kind() {
    let gadget =
        yaml("{apiVersion: example.com/v1, kind: Gadget, metadata: {name: 'a{{ skipObject }}'}}");
    assert_eq!(
        verdict(&informing(&[entry("musthave", gadget)]), &[]).message,
        "Compliant; notification - All objects of kind Gadget were skipped by the `skipObject` template function"
    );
}

#[test]
fn selector_driven_templates_belong_to_their_namespaces() {
    let selected = entry(
        "musthave",
        of("ConfigMap", "{metadata: {name: each, namespace: ''}}"),
    );
    let policy = compiled(
        "{namespaceSelector: {include: ['*']}}",
        &[selected, config_map("once", "v")],
    );
    assert_eq!(names(&expand(&policy, &Unit::Policy, &[])), ["once"]);
    assert_eq!(
        names(&expand(&policy, &Unit::Namespace("default".into()), &[])),
        ["each"]
    );
    let fixed = compiled(
        "{namespaceSelector: {include: ['*']}}",
        &[config_map("once", "v")],
    );
    assert!(fixed.namespace_selector().is_none());
}

#[test]
fn selecting_nothing_is_a_violation_unless_a_roll_is_empty() {
    let roll = json!({"apiVersion": "muster.dev/v1alpha1", "kind": "MemberRoll", "metadata": {"name": "r"}, "spec": {}});
    let roll = Roll::from_json(roll.to_string().as_bytes()).unwrap();
    for (selector, expected) in [
        ("{include: [none]}", State::NonCompliant),
        ("{memberRoll: r}", State::Compliant),
    ] {
        let entries = [entry(
            "mustnothave",
            of("Pod", "{metadata: {namespace: ''}}"),
        )];
        let policy = compiled(&format!("{{namespaceSelector: {selector}}}"), &entries);
        let tally = cluster(&[]).evaluate(&policy, Some(&roll)).tally;
        assert_eq!(
            (tally.state(), tally.count(State::Compliant)),
            (expected, 0)
        );
    }
}

#[test]
fn a_hub_template_may_stand_for_a_selectors_list() {
    let include = r#"{{hub fromConfigMap "" "teams" "list" | toLiteral hub}}"#;
    let document = document(json!({"namespaceSelector": {"include": include}}), &[]);
    assert_eq!(CompiledPolicy::validate(&document), Ok(()));
    assert!(CompiledPolicy::from_value(&document).is_err());
}

#[test]
fn the_last_verdict_picks_the_interval() {
    let policy = compiled(
        "{evaluationInterval: {compliant: never, noncompliant: 1h30m}}",
        &[],
    );
    assert_eq!(policy.interval(State::Compliant), Interval::Never);
    assert_eq!(
        policy.interval(State::Unknown),
        Interval::Every(Duration::from_secs(5400))
    );
}

#[test]
fn an_invalid_policy_is_refused_with_the_path_of_its_field() {
    for (spec, path) in [
        (
            "{evaluationInterval: {compliant: 5 days}}",
            "spec.evaluationInterval.compliant",
        ),
        ("{severity: urgent}", "spec.severity"),
        ("{prune: true}", "spec.prune"),
        ("{object-templates: [], object-templates-raw: ''}", "spec"),
    ] {
        assert_eq!(
            CompiledPolicy::validate(&document(yaml(spec), &[]))
                .unwrap_err()
                .path,
            path
        );
    }
}
