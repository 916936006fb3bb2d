//! The cluster stage's functions, variables and errors.

use muster_template::{MessageTemplate, ObjectContext, ObjectTemplate, RawTemplate, Variable};
use serde_json::{Value, json};

use crate::support::{Objects, field, holding, message, object};

fn node(name: &str, roles: &[&str]) -> Value {
    let labels: Value = roles
        .iter()
        .map(|role| (format!("node-role.kubernetes.io/{role}"), ""))
        .collect();
    json!({"kind": "Node", "metadata": {"name": name, "labels": labels}})
}

#[test]
fn lookups_read_objects_claims_and_nodes() {
    let host = Objects::new([
        json!({"kind": "ConfigMap", "metadata": {"namespace": "n", "name": "c", "labels": {"a": "", "b": ""}}, "data": {"k": "v"}}),
        json!({"kind": "ConfigMap", "metadata": {"namespace": "m", "name": "bare", "labels": {"a": ""}}}),
        json!({"kind": "ClusterClaim", "metadata": {"name": "env"}, "spec": {"value": "prod"}}),
        node("infra", &["infra", "worker"]),
        node("mixed", &["infra", "storage"]),
    ]);
    for (source, expected) in [
        (
            r#"{{ (lookup "v1" "ConfigMap" "n" "c").data.k }}"#,
            json!("v"),
        ),
        (
            r#"{{ (lookup "v1" "ConfigMap" "n" "gone").data.k }}"#,
            json!("<no value>"),
        ),
        (
            r#"{{ lookup "v1" "ConfigMap" "n" "gone" | toJson }}"#,
            json!("null"),
        ),
        (
            r#"{{ len (lookup "v1" "ConfigMap" "" "").items }}"#,
            json!("2"),
        ),
        (
            r#"{{ len (lookup "v1" "ConfigMap" "" "" "a" "b").items }}"#,
            json!("1"),
        ),
        (
            r#"{{ fromConfigMap "n" "c" "k" }}{{ fromConfigMap "n" "c" "absent" }}"#,
            json!("v"),
        ),
        (r#"{{ copyConfigMapData "n" "c" }}"#, json!({"k": "v"})),
        (r#"{{ copyConfigMapData "m" "bare" }}"#, json!(null)),
        (
            r#"{{ fromClusterClaim "env" }}{{ lookupClusterClaim "gone" }}"#,
            json!("prod"),
        ),
        (
            r#"{{ range (getNodesWithExactRoles "infra").items }}{{ .metadata.name }}{{ end }}"#,
            json!("infra"),
        ),
        (
            r#"{{ hasNodesWithExactRoles "storage" }} {{ hasNodesWithExactRoles "storage" "infra" }}"#,
            json!("false true"),
        ),
        (
            r#"{{ toInt "010" }} {{ toInt "0x10" }} {{ toInt true }} {{ toBool "T" }} {{ toBool "yes" }}"#,
            json!("8 16 1 true false"),
        ),
        (
            r#"{{ base64enc "a" | base64dec }}|{{ indent 2 "a\nb\n" }}"#,
            json!("a|a\n  b"),
        ),
        (r#"{{ (fromYAML "a: [yes, 0644]").a }}"#, json!("[yes 420]")),
        (
            r#"{{ dict "a10" (list 1 (dict "b" "1")) "a9" "x: y" "c" "l\nm" | toYaml }}"#,
            json!("a9: 'x: y'\na10:\n  - 1\n  - b: \"1\"\nc: |-\n  l\n  m"),
        ),
    ] {
        assert_eq!(field(source, &host), Ok(expected), "{source}");
    }
}

#[test]
fn an_error_gives_the_field_line_column_and_cause() {
    for (source, expected) in [
        (
            r#"a {{ fromConfigMap "n" "gone" "k" }}"#,
            "f, line 1, column 6: fromConfigMap: ConfigMap n/gone not found",
        ),
        (
            "one\ntwo\n  {{ nope }}\n",
            "f, line 3, column 6: function \"nope\" not defined",
        ),
        ("{{ if 1 }}", "f, line 1, column 4: this block has no end"),
        (
            "é {{ 1",
            "f, line 1, column 3: the action is not closed with }}",
        ),
        (
            r#"{{ true | toBool }}"#,
            "f, line 1, column 11: toBool: argument 1 must be a string, not a boolean",
        ),
        (
            r#"{{ lookup "v1" "Nonesuch" "" "x" }}"#,
            "f, line 1, column 4: lookup: cannot read Nonesuch x: no such kind",
        ),
        (
            r#"{{ base64dec "!" }}"#,
            "f, line 1, column 4: base64dec: the value is not valid base64",
        ),
        (
            r#"{{ protect "a" }}"#,
            "f, line 1, column 4: protect: it works only in hub templates",
        ),
        (
            "{{ autoindent 1 }}",
            "f, line 1, column 15: autoindent must come last, after a pipe",
        ),
    ] {
        let error = field(source, &holding("")).unwrap_err();
        assert_eq!(error.to_string(), expected);
        assert!(!error.is_unknown());
    }
}

#[test]
fn an_object_that_cannot_be_seen_is_unknown_not_absent() {
    let error = field(r#"{{ lookup "v1" "Unsynced" "n" "x" }}"#, &holding("")).unwrap_err();
    assert!(error.is_unknown(), "{error}");
}

#[test]
fn dangerous_functions_and_foreign_ciphertext_are_refused_when_parsed() {
    for name in [
        "env",
        "expandenv",
        "getHostByName",
        "genPrivateKey",
        "genCA",
        "genSelfSignedCert",
        "genSignedCert",
        "derivePassword",
    ] {
        let error = RawTemplate::parse(&format!("{{{{ if false }}}}{{{{ {name} }}}}{{{{ end }}}}"))
            .unwrap_err();
        assert!(
            error
                .to_string()
                .contains(&format!("{name} is not allowed")),
            "{error}"
        );
    }
    assert!(ObjectTemplate::parse(&json!({"a": "$ocm_encrypted:AAAA"})).is_err());
}

#[test]
fn variables_exist_only_when_the_target_has_them() {
    let definition = json!({"f": "{{ .ObjectNamespace }}/{{ $.Object.data.k }}"});
    let template = ObjectTemplate::parse(&definition).unwrap().unwrap();
    let used = [
        Variable::ObjectNamespace,
        Variable::ObjectName,
        Variable::Object,
    ]
    .map(|variable| template.uses(variable));
    assert_eq!(used, [true, false, true]);

    let render = |context| {
        template
            .render(&context, &holding(""))
            .map(|rendered| rendered.value.unwrap())
    };
    let live = json!({"data": {"k": "v"}});
    let context = ObjectContext {
        namespace: Some("shop"),
        name: Some("a"),
        object: Some(&live),
    };
    assert_eq!(render(context), Ok(json!({"f": "shop/v"})));
    assert_eq!(
        render(ObjectContext {
            object: None,
            ..context
        }),
        Ok(json!({"f": "shop/<no value>"}))
    );
    let error = render(ObjectContext {
        namespace: None,
        ..context
    })
    .unwrap_err();
    assert!(
        error
            .to_string()
            .contains(".ObjectNamespace is not available"),
        "{error}"
    );
}

#[test]
fn skip_object_drops_the_target_and_hides_later_errors() {
    let host = holding("");
    assert_eq!(
        object(
            &json!({"a": "{{ skipObject }}", "b": "{{ fail \"x\" }}"}),
            &host
        )
        .unwrap()
        .value,
        None
    );
    assert_eq!(field("a{{ skipObject false }}", &host), Ok(json!("a")));
    assert!(field("{{ skipObject 1 }}", &host).is_err());
    assert!(RawTemplate::parse("{{ skipObject }}").is_err());
}

#[test]
fn clock_and_random_functions_make_a_render_volatile() {
    for (source, volatile) in [
        ("now", true),
        ("uuidv4", true),
        ("randAlpha 3", true),
        ("date \"2006\" nil", true),
        ("date \"2006\" 0", false),
        ("if false }}{{ now }}{{ end", false),
    ] {
        let source = format!("{{{{ {source} }}}}");
        assert_eq!(
            object(&json!({"f": source}), &holding(""))
                .unwrap()
                .effects
                .volatile,
            volatile,
            "{source}"
        );
    }
}

#[test]
fn a_raw_template_yields_a_list() {
    let render = |source: &str| {
        RawTemplate::parse(source)?
            .render(&holding("a\nb"))
            .map(|rendered| rendered.value)
    };
    let source = r#"
{{- range $i := until 2 }}
- quoted: '{{ $i | toInt }}' # it's a number
  bare: {{ $i | toInt }}
  text: '{{ toInt $i }}'
  block: |
    {{ fromConfigMap "n" "c" "k" | autoindent }}
  literal: >-
    {{ "[yes, 0644]" | toLiteral }}
{{- end }}"#;
    let entry = |i: i64| json!({"quoted": i, "bare": i, "text": i.to_string(), "block": "a\nb\n", "literal": ["yes", 420]});
    assert_eq!(render(source), Ok(json!([entry(0), entry(1)])));
    assert_eq!(render(&source.replace('\n', "\r\n")), render(source));
    assert_eq!(render("{{/* nothing */}}\n# at all\n"), Ok(json!([])));
    for source in ["a: 1", "- a: 1\n  a: 2", "- [a"] {
        assert!(render(source).unwrap_err().is_yaml(), "{source}");
    }
}

#[test]
fn a_message_has_its_context_and_no_lookups() {
    let template =
        MessageTemplate::parse("{{ .Policy.name | upper }}: {{ .DefaultMessage }}").unwrap();
    assert_eq!(
        template
            .render(&json!({"Policy": {"name": "p"}, "DefaultMessage": "fine"}))
            .unwrap(),
        "P: fine"
    );
    assert!(message(r#"{{ fromSecret "n" "s" "k" }}"#).is_err());
}
