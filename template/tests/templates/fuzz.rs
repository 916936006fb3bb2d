//! Random source must parse or be refused, and render or fail, without a panic.
//! `PROPTEST_CASES=1000000` makes this a fuzzer.

use std::sync::LazyLock;

use muster_template::{HubTemplate, RawTemplate};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

use crate::support::{both_stages, field, holding, message, policy};

const FRAGMENTS: &[&str] = &[
    "{{",
    "}}",
    "{{-",
    "-}}",
    "{{hub",
    "hub}}",
    "{{$hub:s:",
    "QQ}}",
    "/*",
    "*/",
    " ",
    " ",
    "\n",
    "(",
    ")",
    "|",
    ",",
    ":=",
    "=",
    ".",
    "$",
    "$x",
    ".a",
    "\"",
    "`",
    "'",
    "\\",
    "\\u",
    "é",
    "-",
    "0x",
    "1",
    "1e",
    "nil",
    "if",
    "else",
    "end",
    "range",
    "with",
    "break",
    "define",
    "block",
    "template",
    "\"t\"",
    "print",
    "autoindent",
    "| toInt",
    ": ",
    ": |\n",
];

const ARGUMENTS: &[&str] = &[
    "0",
    "1",
    "-1",
    "5",
    "9223372036854775807",
    "-9223372036854775808",
    "1e308",
    "-1e-300",
    "0.5",
    "nil",
    "true",
    "\"\"",
    "\"é\"",
    "\"a b,é\\n\"",
    "\"1.2.3\"",
    "\"9223372036854775807.0.0\"",
    "\"%[9]*.*d%!\"",
    "\"%65534.65534e\"",
    "\"2006-01-02 MST Z07:00 .999\"",
    "\"[\\\\\"",
    "\"2562047h\"",
    "\"NaN\"",
    "(list)",
    "(list 1 \"a\" nil)",
    "(dict \"a\" (dict))",
    "now",
    "(toDate \"\" \"x\")",
    "(semver \"1\")",
    "(b64dec \"/w==\")",
];

static SAMPLES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let lines = include_str!("go_outputs.jsonl")
        .lines()
        .filter(|line| !line.contains("htpasswd"));
    lines
        .map(|line| {
            serde_json::from_str::<(String, Option<String>)>(line)
                .unwrap()
                .0
        })
        .collect()
});

/// Every word in the samples that is a function's name.
static FUNCTIONS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let words = SAMPLES
        .iter()
        .flat_map(|sample| sample.split(|c: char| !c.is_ascii_alphanumeric()));
    let mut names: Vec<&str> = words
        .filter(|word| word.starts_with(char::is_alphabetic))
        .collect();
    names.sort_unstable();
    names.dedup();
    names.retain(|name| RawTemplate::parse(&format!("{{{{ {name} }}}}")).is_ok());
    names
});

fn exercise(source: &str) {
    let host = holding("v");
    let _ = RawTemplate::parse(source).map(|template| template.render(&host));
    let _ = field(source, &host);
    if matches!(
        HubTemplate::parse(&policy(json!({"f": source}))),
        Ok(Some(_))
    ) {
        let _ = both_stages(source, &host);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    #[test]
    fn token_soup_never_panics(fragments in prop::collection::vec(select(FRAGMENTS), 0..16)) {
        exercise(&fragments.concat());
        exercise(&format!("{{{{ {} }}}}", fragments.join(" ")));
    }

    #[test]
    fn damaged_templates_never_panic(sample: Index, edits in prop::collection::vec((any::<Index>(), 0..4usize, select(FRAGMENTS)), 1..3)) {
        let mut characters: Vec<char> = sample.get(&SAMPLES).chars().collect();
        for (position, removed, inserted) in edits {
            let start = position.index(characters.len());
            characters.splice(start..characters.len().min(start + removed), inserted.chars());
        }
        exercise(&String::from_iter(characters));
    }

    #[test]
    fn functions_never_panic(name: Index, arguments in prop::collection::vec(select(ARGUMENTS), 4)) {
        for count in 0..=arguments.len() {
            let _ = message(&format!("{{{{ {} {} }}}}", name.get(&FUNCTIONS), arguments[..count].join(" ")));
        }
    }
}
