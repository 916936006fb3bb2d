use muster_policy::eval::{self, Cause, State, Tally, Unit, Write};
use serde_json::{Value, json};

use crate::support::*;

const MARKER: &str = "hunter2";
const ENCODED: &str = "aHVudGVyMg";

fn namespaces(count: usize) -> Vec<Value> {
    (0..count)
        .map(|n| object("Namespace", json!({"metadata": {"name": format!("n{n}")}})))
        .collect()
}

#[test]
fn names_that_share_their_namespaces_share_a_sentence() {
    let mut objects = namespaces(2);
    for (namespace, name) in [
        ("n0", "z"),
        ("n0", "m"),
        ("n1", "m"),
        ("n1", "c"),
        ("n1", "d"),
    ] {
        objects.push(object(
            "ConfigMap",
            json!({"metadata": {"name": name, "namespace": namespace}}),
        ));
    }
    let mut entry = entry(
        "musthave",
        of("ConfigMap", "{metadata: {name: '', namespace: ''}}"),
    );
    entry["objectSelector"] = json!({});
    assert_eq!(
        verdict(
            &compiled("{namespaceSelector: {include: ['*']}}", &[entry]),
            &objects
        )
        .message,
        "Compliant; notification - configmaps [z] found as specified in namespace n0; \
         configmaps [c, d] found as specified in namespace n1; \
         configmaps [m] found as specified in namespaces: n0, n1"
    );
}

#[test]
fn a_long_message_is_cut_and_the_counts_stay_exact() {
    let entries = vec![entry("musthave", of("ConfigMap", "{metadata: {namespace: ''}}")); 3];
    let verdict = verdict(
        &compiled("{namespaceSelector: {include: ['n*']}}", &entries),
        &namespaces(2000),
    );
    assert_eq!(verdict.tally.count(State::NonCompliant), 6000);
    assert_eq!(verdict.message.len(), 4096);
    assert!(verdict.message.ends_with("...[truncated]"));
}

#[test]
fn a_tally_follows_its_units() {
    let target = target(&informing(&[entry("musthave", of("Pod", "{}"))]));
    let (absent, present) = (
        done(target.assess(None)),
        done(target.assess(Some(&of("Pod", "{}")))),
    );
    let (mut tally, shop) = (Tally::default(), Unit::Namespace("shop".into()));
    assert!(tally.set(Unit::Policy, vec![present.clone()]));
    assert!(!tally.set(Unit::Policy, vec![present]));
    tally.set(shop.clone(), vec![absent.clone()]);
    assert_eq!(
        (tally.state(), Vec::from_iter(tally.violations())),
        (State::NonCompliant, vec![&absent])
    );
    tally.set(shop.clone(), vec![absent.waive("migration")]);
    assert_eq!(tally.state(), State::Waived);
    assert!(tally.remove(&shop));
    assert_eq!(
        (tally.state(), tally.violations().count()),
        (State::Compliant, 0)
    );
}

#[test]
fn c7_a_secret_is_in_no_message_or_diff() {
    let source = object(
        "Secret",
        json!({"metadata": {"name": "source"}, "stringData": {"k": MARKER}}),
    );
    let looked_up = r#"{spec: {k: '{{ fromSecret "default" "source" "k" | base64dec }}'}}"#;
    for definition in [
        object("Secret", json!({"stringData": {"k": MARKER}})),
        of("Widget", looked_up),
    ] {
        let live = object(
            definition["kind"].as_str().unwrap(),
            json!({"data": {"k": "b2xk"}}),
        );
        let policy = compiled(
            "{customMessage: {noncompliant: '{{ .Policy.status }}'}}",
            &[entry("musthave", definition.clone())],
        );
        let objects = [source.clone(), live.clone()];
        let target = expand(&policy, &Unit::Policy, &objects).targets.remove(0);
        let mut echo = refusal(
            422,
            &format!("admission webhook \"guard\" denied the request: {MARKER} {ENCODED}"),
        );
        echo.causes.push(Cause {
            field: "data[k]".into(),
            message: MARKER.into(),
            ..Cause::default()
        });
        let refused = target.after_write(Write::Create, Err(&echo)).message();
        assert!(
            refused.contains("admission webhook \"guard\"") && refused.contains("data[k]"),
            "{refused}"
        );

        let verdict = verdict(&policy, &objects);
        let planned = eval::diff(&target, Some(&live), Some(&definition));
        let shown = format!("{refused} {verdict:?} {planned}");
        assert!(
            shown.contains("redacted") && shown.contains("(hidden, new)"),
            "{shown}"
        );
        assert!(
            [MARKER, ENCODED, "b2xk"]
                .iter()
                .all(|secret| !shown.contains(secret)),
            "{shown}"
        );
    }
}

#[test]
fn record_diff_says_where_the_diff_goes() {
    let diffs = |record: &str| {
        let mut entry = entry("musthave", of("ConfigMap", "{data: {k: new}}"));
        entry["recordDiff"] = record.into();
        let finding =
            done(target(&informing(&[entry])).assess(Some(&of("ConfigMap", "{data: {k: old}}"))));
        [finding.diff(), finding.logged_diff()]
            .map(|diff| diff.map(|diff| diff.contains("-  k: old\n+  k: new")))
    };
    assert_eq!(diffs("InStatus"), [Some(true), None]);
    assert_eq!(diffs("Log"), [None, Some(true)]);
    assert_eq!(diffs("None"), [None, None]);
}

#[test]
fn a_custom_message_sees_the_policy_and_its_objects() {
    let message = |template: &str| {
        let spec = json!({"customMessage": {"compliant": template}}).to_string();
        verdict(
            &compiled(&spec, &[entry("musthave", of("Pod", "{}"))]),
            &[of("Pod", "{spec: {nodeName: n1}}")],
        )
        .message
    };
    let objects = "{{ .Policy.metadata.name }}: {{ range .Policy.status.relatedObjects }}{{ .object.spec.nodeName }}{{ end }}";
    assert_eq!(message(objects), "Compliant; p: n1");
    let default = "Compliant; notification - pods [a] found as specified in namespace default";
    assert_eq!(message("{{ .DefaultMessage }}!"), format!("{default}!"));
    assert!(message("{{ fail \"no\" }}").starts_with(&format!(
        "{default} (failure processing the custom message: "
    )));
}
