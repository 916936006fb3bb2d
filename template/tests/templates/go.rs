//! Each line of `go_outputs.jsonl` is a model-written template and what Go 1.26 with sprig 3.3.0 and cast 1.10
//! printed for it, or null where Go gave an error.

use crate::support::message;

#[test]
fn functions_and_syntax_agree_with_go_and_sprig() {
    assert_agrees(include_str!("go_outputs.jsonl"));
}

/// Generated templates on which we once differed from Go.
#[test]
fn what_fuzzing_found_stays_fixed() {
    assert_agrees(include_str!("go_fuzzed.jsonl"));
}

fn assert_agrees(cases: &str) {
    let mut disagreements = Vec::new();
    for line in cases.lines() {
        let (source, expected): (String, Option<String>) = serde_json::from_str(line).unwrap();
        let actual = message(&source);
        if actual.as_ref().ok() != expected.as_ref() {
            disagreements.push(format!("{source}\n  ours: {actual:?}\n  Go: {expected:?}"));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn where_sprig_returns_an_error_as_text_the_function_fails() {
    for source in [
        r#"{{ b64dec "!" }}"#,
        r#"{{ b32dec "!" }}"#,
        r#"{{ htpasswd "a:b" "c" }}"#,
        r#"{{ repeat 73 "a" | bcrypt }}"#,
    ] {
        assert!(message(source).is_err(), "{source}");
    }
}

#[test]
fn binary_data_is_refused_rather_than_mangled() {
    let error = message(r#"{{ b64dec "/w==" }}"#).unwrap_err();
    assert!(error.to_string().contains("not UTF-8"), "{error}");
}
