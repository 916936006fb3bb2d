//! `muster validate`.

use super::*;

#[tokio::test]
async fn validate_accepts_the_examples() {
    let report = muster(&["validate", "-o", "json", "-f"])
        .arg(repository_path("deploy/examples"))
        .run()
        .await
        .exits(0)
        .json();
    assert!(report["documents"][5].is_object());
    assert_eq!(
        (&report["errors"], &report["warnings"]),
        (&json!([]), &json!([]))
    );
}

#[tokio::test]
async fn validate_reports_every_error_with_its_line_and_shows_no_secret() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "marker"}});
    let input = vec![
        roll("a", json!({"member": []})),
        secret,
        roll("b", json!({"members": ["["]})),
    ]
    .to_text();
    let output = muster(&["validate", "-o", "yaml", "-f", "-"])
        .stdin(input)
        .run()
        .await
        .exits(1);
    let errors: Vec<_> = output.stderr.lines().collect();
    assert!(
        errors[0].starts_with(
            "error: standard input:2: MemberRoll default/a: spec.member: unknown field"
        ),
        "{errors:?}"
    );
    assert!(
        errors[1].starts_with("error: standard input:6: MemberRoll default/b: spec.members[0]:"),
        "{errors:?}"
    );
    assert!(
        output.stdout.contains("Secret")
            && !output.stdout.contains("marker")
            && !output.stdout.contains("bWFya2Vy")
    );

    assert!(
        muster(&["validate", "-f", "-"])
            .stdin("# nothing\n")
            .run()
            .await
            .error()
            .contains("no documents")
    );
}
