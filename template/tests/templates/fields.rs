//! How actions sit in the fields of an object definition.

use proptest::prelude::*;
use serde_json::json;

use crate::support::{base64, both_stages, field, holding, object};

const LOOKUP: &str = r#"fromConfigMap "n" "c" "k""#;

#[test]
fn typed_values_lose_their_quotes() {
    for (source, expected) in [
        (r#"{{ "6" | toInt }}"#, json!(6)),
        (r#"{{ "true" | toBool }}"#, json!(true)),
        (r#"{{ "[a, b]" | toLiteral }}"#, json!(["a", "b"])),
        ("{{ \"6\" | toInt }}\n", json!(6)),
        (r#"{{ fromConfigMap "n" "c" "k" | toInt }}"#, json!(-4)),
        (
            r#"{{ if false }} {{ 3 | toInt }} {{ else }} {{ fromConfigMap "n" "c" "k" | toInt }} {{ end }}"#,
            json!(-4),
        ),
        (
            r#"{{ if true }}{"a": {{ fromConfigMap "n" "c" "k" | toLiteral }} }{{ end }}"#,
            json!({"a": -4}),
        ),
        (r#"{{ toInt "6" }}"#, json!("6")),
        (r#"{{ "6" | toInt }}Gi"#, json!("6Gi")),
        (r#"1.{{ "20" }}"#, json!("1.20")),
    ] {
        assert_eq!(field(source, &holding("-4")), Ok(expected), "{source}");
    }
    let items = json!({"l": ["{{ 6 | toInt }}"]});
    assert_eq!(
        object(&items, &holding("")).unwrap().value,
        Some(json!({"l": ["6"]}))
    );
}

#[test]
fn multi_line_fields_render_as_literal_blocks() {
    for (source, expected) in [
        (
            format!("top:\n  {{{{ {LOOKUP} | autoindent }}}}\n"),
            "top:\n  a\n   b\n",
        ),
        (
            format!("top:\n  {{{{ {LOOKUP} | indent 4 }}}}\n"),
            "top:\n  a\n   b\n",
        ),
        (
            format!("top:\n  {{{{- {LOOKUP} | trim | nindent 4 }}}}\nend"),
            "top:\n  a\n   b\nend",
        ),
        (format!("{{{{ {LOOKUP} }}}}\n"), "a\n b\n"),
        (
            "{{- range until 2 }}\n- {{ . }}\n{{- end }}\n".to_owned(),
            "- 0\n- 1\n",
        ),
        ("a \n{{ \"b\" }}\n".to_owned(), "a \nb\n"),
        (" a\n\n{{ 1 }}\n\n".to_owned(), " a\n\n1\n\n"),
        ("n: '{{ 1 | toInt }}'\nm: 2\n".to_owned(), "n: 1\nm: 2\n"),
    ] {
        assert_eq!(
            field(&source, &holding("a\n b\n")),
            Ok(json!(expected)),
            "{source}"
        );
    }
}

#[test]
fn variables_and_blocks_carry_across_fields_in_key_order() {
    let definition = json!({
        "a": "{{ $x := 7 }}{{ if false }}hidden",
        "b": "dropped",
        "c": "{{ end }}{{ $x }}",
        "key-{{ $x }}": ["{{ range until 2 }}{{ . }}", "{{ end }}last"],
        "static": [1.5, null, "yes", "0644", "it's \"\u{85}\"", {}],
    });
    let expected = json!({"a": "7", "key-7": ["0", "1", "last"], "static": definition["static"]});
    assert_eq!(
        object(&definition, &holding("")).unwrap().value,
        Some(expected)
    );
    assert!(object(&json!({"a": 1, "{{ \"a\" }}": 2}), &holding("")).is_err());
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "'",
        "\"",
        "\\",
        "\n",
        "\r",
        "  ",
        "\t",
        "{",
        "{{",
        "}}",
        "{{ fail 1 }}",
        "{{hub 1 hub}}",
        "{{$hub:t:QQ}}",
        ": ",
        " #",
        "- ",
        "|",
        "\nkind: Other",
        "---",
        "*a",
        "null",
        "1",
        "`",
        "é",
        "\0",
        "\u{85}",
        "\u{feff}",
        "\u{ffff}",
        "\\x7b",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..8)
        .prop_map(|pieces| pieces.concat())
}

#[test]
fn a_word_from_the_hub_that_decodes_to_a_margin_keeps_it() {
    let source =
        format!("first\n  {{{{ print \"{{{{hub {LOOKUP} | b64enc hub}}}}\" | b64dec }}}}\nlast");
    assert_eq!(
        both_stages(&source, &holding("\n  ")),
        Ok(json!("first\n  \n  \nlast"))
    );
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_looked_up_value_stays_its_fields_text(text in awkward_text()) {
        let host = holding(&text);
        for (before, after) in [("", ""), ("app-", "'s"), ("first\n  ", "\nlast")] {
            let expected = Ok(json!(format!("{before}{text}{after}")));
            for action in [
                format!("{{{{ {LOOKUP} }}}}"),
                format!("{{{{hub {LOOKUP} hub}}}}"),
                format!("{{{{hub {LOOKUP} hub}}}}{{{{ \"\" }}}}"),
                format!("{{{{ print \"{{{{hub {LOOKUP} | b64enc hub}}}}\" | b64dec }}}}"),
                r#"{{hub fromSecret "n" "s" "k" | base64dec hub}}"#.to_owned(),
            ] {
                let source = format!("{before}{action}{after}");
                let rendered = if source.contains("{{hub") { both_stages(&source, &host) } else { field(&source, &host) };
                prop_assert_eq!(&rendered, &expected, "{}", source);
            }
        }
    }

    #[test]
    fn a_value_from_the_hub_stays_inside_a_cluster_actions_string(text in awkward_text()) {
        let source = format!("{{{{ b64enc \"<{{{{hub {LOOKUP} hub}}}}>\" }}}}");
        prop_assert_eq!(both_stages(&source, &holding(&text)), Ok(json!(base64(&format!("<{text}>")))));
    }

    #[test]
    fn copied_data_arrives_unchanged(text in awkward_text()) {
        let (host, expected) = (holding(&text), Ok(json!({"k": text})));
        prop_assert_eq!(&field(r#"{{ copyConfigMapData "n" "c" }}"#, &host), &expected);
        prop_assert_eq!(&both_stages(r#"{{hub copyConfigMapData "n" "c" hub}}"#, &host), &expected);
    }

    #[test]
    fn to_yaml_round_trips(text in awkward_text()) {
        let source = format!("{{{{ (dict \"a\" (list ({LOOKUP})) \"b\" 1 | toYaml | fromYaml).a | first }}}}");
        prop_assert_eq!(field(&source, &holding(&text)), Ok(json!(text)));
    }
}
