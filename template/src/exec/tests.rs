use serde::Deserialize;

use super::*;
use crate::env::Stage;
use crate::syntax::Segment;
use crate::value::Map;

#[derive(Deserialize)]
struct Corpus {
    data: serde_json::Value,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    template: String,
    #[serde(default)]
    hub: bool,
    output: Option<String>,
    error: Option<String>,
}

static CORPUS_FUNCTIONS: [Function; 2] = [
    Function::new("absent", 0, |_| Ok(Map::default().into())),
    Function::new("isnil", 1, |call| Ok(call.arguments[0].is_nil().into())),
];

fn outcome(case: &Case, data: &serde_json::Value) -> Result<String, &'static str> {
    let stage = if case.hub { Stage::Hub } else { Stage::Raw };
    let resolve = |name: &str| {
        let own = CORPUS_FUNCTIONS
            .iter()
            .find(|function| function.name == name);
        own.map_or_else(|| functions::resolve(name, stage), Ok)
    };
    let program = Program::parse_with(vec![Segment::whole(&case.template)], stage, &resolve)
        .map_err(|_| "parse")?;
    let env = Env::new(stage, None);
    let context = Traced {
        value: Value::from_json(data, &env.budget).unwrap(),
        origin: Origin::Authored,
    };
    let mut output = String::new();
    run(&program, context, &env, &mut output).map_err(|_| "exec")?;
    Ok(output)
}

#[test]
fn the_language_agrees_with_go_on_the_corpus() {
    let Some(folder) = std::env::var_os("MUSTER_CORPUS") else {
        eprintln!("SKIPPED: MUSTER_CORPUS is not set");
        return;
    };
    let file = std::fs::read(std::path::Path::new(&folder).join("go-templates.json")).unwrap();
    let corpus: Corpus = serde_json::from_slice(&file).unwrap();
    assert!(!corpus.cases.is_empty());
    let mut disagreements = Vec::new();
    for case in &corpus.cases {
        let expected = case
            .error
            .as_deref()
            .map_or(Ok(case.output.clone().unwrap_or_default()), Err);
        let actual = outcome(case, &corpus.data);
        if actual != expected {
            disagreements.push(format!("{}: {actual:?}, not {expected:?}", case.template));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
