use muster_template::{RawTemplate, limits};
use serde_json::json;

use crate::support::{field, holding, object};

/// The stack that an async runtime gives its workers.
fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(test)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn every_runaway_is_refused_with_its_limit() {
    on_small_stack(|| {
        let doubled = "{{ $x := list 1 }}{{ range 60 }}{{ $x = list $x $x }}{{ end }}";
        let cyclic = r#"{{ $x := dict }}{{ $_ := set $x "x" $x }}"#;
        let deep = "{{ $x := list }}{{ range 40000 }}{{ $x = list $x }}{{ end }}";
        for (source, limit) in [
            (
                "{{ range 9223372036854775807 }}{{ end }}".to_owned(),
                "steps",
            ),
            (
                r#"{{ range 99999 }}{{ $_ := lookup "v1" "Pod" "" "" }}{{ end }}"#.to_owned(),
                "steps",
            ),
            (
                r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#.to_owned(),
                "calls are nested",
            ),
            (
                format!("{{{{ {}1{} }}}}", "(".repeat(100_000), ")".repeat(100_000)),
                "parentheses are nested",
            ),
            ("{{ if 1 }}".repeat(100_000), "parentheses are nested"),
            (
                format!("{{{{ 1 }}}}{}", "a".repeat(limits::SOURCE_BYTES)),
                "template is larger",
            ),
            (
                r#"{{ $x := "a" }}{{ range 60 }}{{ $x = print $x $x }}{{ end }}"#.to_owned(),
                "text grew",
            ),
            (r#"{{ repeat 9999999999 "a" }}"#.to_owned(), "text grew"),
            (r#"{{ indent 9999999999 "a" }}"#.to_owned(), "text grew"),
            (
                r#"{{ $x := repeat 99999 "a" }}{{ replace "a" $x $x }}"#.to_owned(),
                "text grew",
            ),
            (
                r#"{{ $x := repeat 99999 "a" }}{{ regexReplaceAll "a" $x $x }}"#.to_owned(),
                "text grew",
            ),
            (
                r#"{{ $x := repeat 99999 "a" }}{{ range 999 }}{{ $x }}{{ end }}"#.to_owned(),
                "text grew",
            ),
            ("{{ until 9999999999 }}".to_owned(), "more data"),
            ("{{ randAlpha 8000000 }}".to_owned(), "more data"),
            (format!("{doubled}{{{{ deepEqual $x $x }}}}"), "more data"),
            (format!("{cyclic}{{{{ $x }}}}"), "contains itself"),
            (format!("{cyclic}{{{{ merge $x $x }}}}"), "contains itself"),
            (format!("{cyclic}{{{{ deepCopy $x }}}}"), "contains itself"),
            (
                format!("{deep}{{{{ toJson $x }}}}"),
                "contains itself or is nested",
            ),
        ] {
            let error = field(&source, &holding("")).unwrap_err().to_string();
            assert!(
                error.contains(limit) && error.contains("limit of"),
                "{source:.80}: {error}"
            );
        }
    });
}

#[test]
fn the_deepest_legal_template_fits_the_stack() {
    on_small_stack(|| {
        let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        let work = format!(
            r#"{{{{ fromYaml "{}" | len }}}}{{{{ fromJson "{}" | toYaml | len | min 1 }}}}{{{{ regexMatch "{}a{}" "a" }}}}"#,
            nested(60),
            nested(limits::DATA_DEPTH),
            "(".repeat(45),
            ")".repeat(45),
        );
        let calls = (limits::CALL_DEPTH - 4) / 2;
        let source = format!(
            r#"{{{{ define "a" }}}}{{{{ if . }}}}{{{{ template "a" sub . 1 }}}}{{{{ else }}}}{work}{{{{ end }}}}{{{{ end }}}}{{{{ template "a" {calls} }}}}"#
        );
        assert_eq!(field(&source, &holding("")), Ok(json!("11true")));

        let groups = format!(
            "{{{{ {}1{} }}}}",
            "(print ".repeat(limits::NESTING),
            ")".repeat(limits::NESTING)
        );
        assert_eq!(field(&groups, &holding("")), Ok(json!("1")));
        let chain = format!(
            "{{{{ if 0 }}}}{}{{{{ else }}}}last{{{{ end }}}}",
            "{{ else if 0 }}".repeat(10_000)
        );
        assert_eq!(field(&chain, &holding("")), Ok(json!("last")));
    });
}

#[test]
fn deeply_nested_documents_are_refused() {
    on_small_stack(|| {
        assert!(
            RawTemplate::parse(r#"{{ repeat 99999 "[" }}"#)
                .unwrap()
                .render(&holding(""))
                .is_err()
        );
        let deep = (0..=limits::DATA_DEPTH).fold(json!("{{ 1 }}"), |inner, _| json!([inner]));
        assert!(object(&deep, &holding("")).is_err());
    });
}

#[test]
fn a_runaway_that_depends_on_a_lookup_recovers_when_the_object_does() {
    let template =
        RawTemplate::parse(r#"{{ $_ := until (fromConfigMap "n" "c" "k" | toInt) }}"#).unwrap();
    assert!(template.render(&holding("9999999999")).is_err());
    assert!(template.render(&holding("1")).is_ok());
}
