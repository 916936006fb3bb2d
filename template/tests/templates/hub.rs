use muster_template::{HubTemplate, RawTemplate};
use serde_json::json;

use crate::support::{both_stages, holding, hub, policy};

#[test]
fn the_hub_stage_has_its_context_and_leaves_cluster_actions() {
    for (source, expected) in [
        (
            "{{hub .ManagedClusterName hub}}/{{hub .PolicyMetadata.name hub}}/{{ 1 }}",
            json!("east/root/1"),
        ),
        (
            r#"{{hub .ManagedClusterLabels.env hub}}[{{hub index .ManagedClusterLabels "no" hub}}]"#,
            json!("prod[]"),
        ),
        (r#"{{hub fromConfigMap "" "c" "k" | toInt hub}}"#, json!(-3)),
        (
            r#"{{ add 1 {{hub fromConfigMap "" "c" "k" hub}} }}"#,
            json!("-2"),
        ),
        (
            r#"{{ upper {{hub fromConfigMap "" "c" "k" | printf "a %s" | quote hub}} }}"#,
            json!("A -3"),
        ),
        (
            r#"{{hub printf "{{ upper %q }}" .ManagedClusterName hub}}"#,
            json!("EAST"),
        ),
        (
            "a:\n  {{hub \"b\\nc\" | indent 4 hub}}\n",
            json!("a:\n  b\n  c\n"),
        ),
    ] {
        assert_eq!(
            both_stages(source, &holding("-3")),
            Ok(expected),
            "{source}"
        );
    }
    assert!(
        HubTemplate::parse(&policy(json!({"f": "{{ 1 }}"})))
            .unwrap()
            .is_none()
    );
    assert!(both_stages("{{hub .ObjectName hub}}", &holding("")).is_err());
}

#[test]
fn looked_up_text_never_becomes_cluster_code() {
    let code = r#"fromSecret "n" "s" "k""#;
    assert!(
        both_stages(
            r#"{{ {{hub fromConfigMap "" "c" "k" hub}} }}"#,
            &holding(code)
        )
        .is_err()
    );

    let escaped = r#"["\x7b\x7b fail 1 }}"]"#;
    let literal = both_stages(
        r#"{{hub fromConfigMap "" "c" "k" | toLiteral hub}}"#,
        &holding(escaped),
    );
    assert_eq!(literal, Ok(json!(["{{ fail 1 }}"])));
}

#[test]
fn hub_actions_in_a_raw_template_are_indented_and_not_run_again() {
    let raw = "{{hub- range until 2 hub}}\n- n: '{{hub . | toInt hub}}'\n  m: {{ 5 }}\n  text: |\n    {{hub fromConfigMap \"\" \"c\" \"k\" | autoindent hub}}\n{{hub- end hub}}\n";
    let host = holding("a {{ b }}\nc");
    let sent = hub(&json!({"spec": {"object-templates-raw": raw}}), &host)
        .unwrap()
        .value;
    let template =
        RawTemplate::parse(sent["spec"]["object-templates-raw"].as_str().unwrap()).unwrap();
    let entry = |n: i64| json!({"n": n, "m": 5, "text": "a {{ b }}\nc\n"});
    assert_eq!(
        template.render(&host).unwrap().value,
        json!([entry(0), entry(1)])
    );
}

#[test]
fn without_a_cluster_stage_values_travel_as_they_are() {
    let mut policy = policy(json!({"f": r#"{{ a }} {{hub fromConfigMap "" "c" "k" hub}}"#}));
    policy["metadata"]["annotations"] =
        json!({"policy.open-cluster-management.io/disable-templates": "True"});
    let sent = hub(&policy, &holding("{{ b }}")).unwrap().value;
    assert_eq!(
        sent["spec"]["object-templates"][0]["objectDefinition"]["f"],
        "{{ a }} {{ b }}"
    );
}

#[test]
fn a_refused_function_is_found_beside_hub_actions() {
    let error = HubTemplate::parse(&policy(
        json!({"f": r#"{{hub "x" hub}} {{ env "{{hub "HOME" hub}}" }}"#}),
    ))
    .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("column 20: the function env is not allowed"),
        "{error}"
    );
}
