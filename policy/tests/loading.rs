//! A file that kubectl reads means the same here, and one that is wrong gets its line.

use muster_policy::load;
use serde_json::{Value, json};

const ROLL: &str = "\
apiVersion: muster.dev/v1alpha1
kind: MemberRoll
metadata:
  name: tenants
spec:
  members:
    - shop
    - team-*
";

fn objects(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let objects = load::objects("f.yaml", bytes.as_ref()).unwrap();
    objects.into_iter().map(|object| object.value).collect()
}

fn error(bytes: impl AsRef<[u8]>) -> String {
    load::documents("f.yaml", bytes.as_ref(), "default")
        .unwrap_err()
        .to_string()
}

/// The expected values are what kubectl 1.34 makes of each.
#[test]
fn values_mean_what_they_mean_to_kubectl() {
    for (yaml, expected) in [
        (
            "[y, Y, yes, yEs, On, NO, n, off, tRUE, 'yes']",
            json!([
                true, true, true, "yEs", true, false, false, false, "tRUE", "yes"
            ]),
        ),
        ("[~, null, NULL, nULL]", json!([null, null, null, "nULL"])),
        (
            "[0644, 0o644, 0x1F, -0b11, 1_000, +5, -010, 089]",
            json!([420, 420, 31, -3, 1000, 5, -8, 89]),
        ),
        (
            "[1e3, 1.0, 1.50, .5, 5., 1e400, _1, 0x, 1.2.3]",
            json!([1000, 1, 1.5, 0.5, 5, "1e400", "_1", "0x", "1.2.3"]),
        ),
        (
            "[12:30:45, 00:11:22:33:44:55, 2001-01-01, -inf]",
            json!(["12:30:45", "00:11:22:33:44:55", "2001-01-01", "-inf"]),
        ),
        (
            "[!!str 12, !!int '12', !!binary aGk=, !own 12, ! 12]",
            json!(["12", 12, "hi", "12", "12"]),
        ),
        (
            "{on: 1, 010: 2, 1.5: 3, 'no': 4}",
            json!({"true": 1, "8": 2, "1.5": 3, "no": 4}),
        ),
        (
            "[&b {a: 1}, {<<: *b, a: 2}, {a: 2, <<: *b}]",
            json!([{"a": 1}, {"a": 2}, {"a": 1}]),
        ),
        ("{<<: [{a: 1}, {a: 2, z: 1}]}", json!({"a": 1, "z": 1})),
    ] {
        assert_eq!(objects(format!("x: {yaml}"))[0]["x"], expected, "{yaml}");
    }
}

#[test]
fn every_way_to_save_a_file_gives_the_same_objects() {
    let clean = objects(ROLL);
    let json = serde_json::to_string_pretty(&clean[0]).unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{ROLL}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let mut untyped = clean[0].clone();
    untyped
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key != "kind" && key != "apiVersion");
    for variant in [
        format!("\u{feff}{ROLL}").into_bytes(),
        ROLL.replace('\n', "\r\n").into_bytes(),
        ROLL.trim_end().into(),
        format!("---\n# nothing\n---\n{ROLL}...\n---\n").into_bytes(),
        json.replace("  ", "\t").into_bytes(),
        json!({"apiVersion": "v1", "kind": "List", "items": clean})
            .to_string()
            .into_bytes(),
        json!({"apiVersion": "muster.dev/v1alpha1", "kind": "MemberRollList", "items": [untyped]})
            .to_string()
            .into_bytes(),
        utf16,
    ] {
        assert_eq!(
            objects(&variant),
            clean,
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
    assert_eq!(objects(format!("{json}\n{json}")).len(), 2);
    assert_eq!(
        objects(r#"{"a": "\ud83d\ude00", "b": 1.0}"#),
        [json!({"a": "😀", "b": 1})]
    );
    assert_eq!(objects("a: |\r\n  x\r\n  y\r\n"), [json!({"a": "x\ny\n"})]);
}

#[test]
fn errors_give_the_file_the_line_and_the_cause() {
    let second = |text: &str| format!("{}---\n{text}", ROLL.replace("tenants", "first"));
    let as_json = |text: &str| serde_json::to_string_pretty(&objects(text)[0]).unwrap();
    let listed = format!("kind: List\nitems:\n- {}", ROLL.replace('\n', "\n  "));
    for (text, start, cause) in [
        (
            ROLL.replace("members", "member"),
            "f.yaml:6: MemberRoll default/tenants: spec.member:",
            "unknown field",
        ),
        (
            second(&ROLL.replace("team-*", "team-[")),
            "f.yaml:17:",
            "spec.members[1]: \"team-[\" is not a valid glob",
        ),
        (ROLL.replace("shop", "no"), "f.yaml:7:", "unquoted"),
        (
            listed.replace("shop", "Shop"),
            "f.yaml:9:",
            "not a valid name",
        ),
        (
            as_json(&ROLL.replace("shop", "Shop")),
            "f.yaml:9:",
            "not a valid name",
        ),
        (
            ROLL.replace("  name", "\tname"),
            "f.yaml:4:",
            "invalid YAML",
        ),
        (
            ROLL.replace("shop", "{{ .Name }}"),
            "f.yaml:7:",
            "needs quotes",
        ),
        (
            format!("{ROLL}{ROLL}"),
            "f.yaml:9:",
            "\"apiVersion\" appears twice",
        ),
        (
            format!("{ROLL}---\n{}", ROLL.replace("shop", "cart")),
            "f.yaml:10:",
            "also defined, differently, at f.yaml:1",
        ),
        (
            ROLL.replace("MemberRoll", "Deployment"),
            "f.yaml:2:",
            "holds no kind \"Deployment\"",
        ),
        (
            ROLL.replace("v1alpha1", "v1"),
            "f.yaml:1:",
            "has apiVersion muster.dev/v1alpha1",
        ),
        (
            ROLL[..ROLL.find("  members").unwrap()].to_owned(),
            "f.yaml:1:",
            "missing field `spec`",
        ),
        (
            ROLL.replace("apiVersion: ", "apiVersion:\u{a0}"),
            "f.yaml:",
            "line 1 has a no-break space",
        ),
        ("just words".to_owned(), "f.yaml:1:", "expected an object"),
    ] {
        let error = error(&text);
        assert!(
            error.starts_with(start) && error.contains(cause),
            "{error}\n{text}"
        );
    }
    assert!(error(b"a: 1\nb: caf\xe9").starts_with("f.yaml:2: this is not UTF-8"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let mut laughs = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..30 {
        laughs += &format!(
            "a{level}: &a{level} [{}]\n",
            format!("*a{}, ", level - 1).repeat(10)
        );
    }
    let nested =
        |depth: usize, inside: &str| format!("{}{inside}{}", "[".repeat(depth), "]".repeat(depth));
    let config_map = |name: usize, value: &str| {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("c{name}")}, "data": {"a": value}}).to_string()
    };
    for (text, cause) in [
        (laughs, "more than 2000000 values"),
        (
            format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(40)),
            "aliases repeat more than 32 MiB",
        ),
        (
            format!("a: {}", nested(101, "")),
            "nested more than 100 deep",
        ),
        (
            format!("{{\"a\": {}}}", nested(110, "")),
            "nested more than 100 deep",
        ),
        (
            format!("a: &a {}\nb: {}", nested(60, ""), nested(60, "*a")),
            "nested more than 100 deep",
        ),
        ("a: &a [*a]".to_owned(), "contains it"),
        (config_map(0, &"x".repeat(3 << 20)), "the limit is 2048 KiB"),
        (
            (0..=load::MAX_BATCH)
                .map(|name| config_map(name, ""))
                .collect(),
            "more than 20000 documents",
        ),
        (" ".repeat(load::MAX_FILE_BYTES + 1), "larger than 64 MiB"),
    ] {
        let error = error(text);
        assert!(error.contains(cause), "{cause}: {error}");
    }
    assert!(error(format!("a: {}", "[".repeat(100_000))).starts_with("f.yaml:1:"));
}
