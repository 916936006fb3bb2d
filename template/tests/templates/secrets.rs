use muster_template::{RawTemplate, SENSITIVE_ANNOTATION};
use serde_json::json;

use crate::support::{base64, both_stages, field, holding, hub, object, policy};

const MARKER: &str = "hunter2marker";
const READ: &str = r#"(fromSecret "n" "s" "k" | b64dec)"#;

fn assert_hidden(error: &muster_template::Error) {
    let shown = format!("{error} {error:?}").to_lowercase();
    for form in [MARKER, &base64(MARKER)[..16]] {
        assert!(!shown.contains(&form.to_lowercase()), "{shown}");
    }
}

#[test]
fn reading_a_secret_in_any_way_is_sensitive() {
    for (action, sensitive) in [
        (r#"(fromSecret "n" "s" "k")"#, true),
        (r#"copySecretData "n" "s""#, true),
        (r#"(lookup "v1" (print "Sec" "ret") "n" "s").data.k"#, true),
        (r#"len (lookup "v1" "Secret" "n" "").items"#, true),
        (r#"len (lookup "v1" "Secret" "elsewhere" "").items"#, false),
        (r#"print "fromSecret" (fromConfigMap "n" "c" "k")"#, false),
    ] {
        let host = holding(MARKER);
        let on_cluster = object(&json!({"f": format!("{{{{ {action} }}}}")}), &host).unwrap();
        assert_eq!(on_cluster.effects.sensitive, sensitive, "{action}");
        let sent = hub(
            &policy(json!({"f": format!("{{{{hub {action} hub}}}}")})),
            &host,
        )
        .unwrap();
        assert_eq!(
            sent.value["metadata"]["annotations"][SENSITIVE_ANNOTATION] == "true",
            sensitive,
            "{action}"
        );
    }
    let protected = hub(
        &policy(json!({"f": r#"{{hub "a" | protect hub}}"#})),
        &holding(""),
    )
    .unwrap();
    assert!(protected.effects.sensitive);
}

#[test]
fn errors_hide_whatever_came_from_a_secret() {
    for source in [
        "{{ fail SECRET }}",
        "{{ SECRET | upper | printf \"x%s\" | semver }}",
        "{{ fromConfigMap \"n\" SECRET \"k\" }}",
        "{{ lookup \"v1\" \"Unsynced\" \"n\" SECRET }}",
        "{{ $d := dict }}{{ $alias := list $d }}{{ $_ := set $d \"k\" SECRET }}{{ fail (first $alias).k }}",
        "{{ range $k, $_ := dict SECRET 1 }}{{ fail $k }}{{ end }}",
        "{{ define \"t\" }}{{ fail . }}{{ end }}{{ template \"t\" or \"\" SECRET }}",
        "{{ print \"a: [\" SECRET \"}\" | fromYaml }}",
        "{{ print \"*\" SECRET | toLiteral }}",
        "{{ mustRegexMatch (print \"(\" SECRET) \"\" }}",
    ] {
        let host = holding(MARKER);
        assert_hidden(&field(&source.replace("SECRET", READ), &host).unwrap_err());
        let from_hub = format!("\"{{{{hub {READ} hub}}}}\"");
        assert_hidden(&both_stages(&source.replace("SECRET", &from_hub), &host).unwrap_err());
    }
}

#[test]
fn invalid_raw_output_is_not_quoted_once_it_holds_a_secret() {
    let host = holding(MARKER);
    let on_cluster = format!("- {{{{ {READ} }}}}: 1\n  {{{{ {READ} }}}}: 2\n");
    let raw = on_cluster.replace("{{", "{{hub").replace("}}", "hub}}");
    let sent = hub(&json!({"spec": {"object-templates-raw": raw}}), &host)
        .unwrap()
        .value;
    for source in [
        &on_cluster,
        sent["spec"]["object-templates-raw"].as_str().unwrap(),
    ] {
        assert_hidden(
            &RawTemplate::parse(source)
                .unwrap()
                .render(&host)
                .unwrap_err(),
        );
    }
}

#[test]
fn a_failed_reference_is_still_named_after_a_secret_was_read() {
    let source = format!("{{{{ {READ} }}}}{{{{ fromSecret \"n\" \"gone\" \"k\" }}}}");
    let error = field(&source, &holding(MARKER)).unwrap_err();
    assert!(
        error.to_string().ends_with("Secret n/gone not found"),
        "{error}"
    );
}
