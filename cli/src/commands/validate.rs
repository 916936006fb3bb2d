//! `muster validate`.

use std::borrow::Cow;

use muster_policy::{
    document::{Document, Kind},
    load::{self, Batch, LoadError, Located},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Exit, Global,
    input::{self, DocumentArgs},
    output::{self, OutputArgs},
};

/// Finding a problem's line reads its file again, so their number is bounded.
const MAX_PROBLEMS: usize = 100;

#[derive(clap::Args)]
#[command(after_help = "Makes the checks that `apply` makes, without a hub.

Examples:
  muster validate -f policies/
  kustomize build . | muster validate -f -")]
pub struct Args {
    #[command(flatten)]
    input: DocumentArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Serialize)]
struct Report<'a> {
    /// The valid ones, as a hub would store them. Of a Secret, only the metadata.
    documents: Vec<Cow<'a, Value>>,
    warnings: Vec<LoadError>,
    errors: Vec<LoadError>,
}

pub async fn run(args: Args, _global: &Global) -> anyhow::Result<Exit> {
    let (documents, errors) = check(&input::read(&args.input.files)?, &args.input.namespace);
    let warnings = documents.iter().flat_map(|Located { value, origin }| {
        value
            .warnings()
            .into_iter()
            .map(|warning| origin.locate(warning))
    });
    let report = Report {
        documents: documents
            .iter()
            .map(|document| shown(&document.value))
            .collect(),
        warnings: warnings.take(MAX_PROBLEMS).collect(),
        errors,
    };
    args.output.print(&report, || {
        let lines = documents
            .iter()
            .map(|document| format!("{} is valid\n", document.value.id));
        lines.collect::<String>()
    })?;
    for warning in &report.warnings {
        output::warning(&warning.to_string());
    }
    let Some((last, earlier)) = report.errors.split_last() else {
        anyhow::ensure!(!documents.is_empty(), "the input has no documents");
        return Ok(Exit::Fine);
    };
    for error in earlier {
        output::error(&error.clone().into());
    }
    Err(last.clone().into())
}

/// Goes on after an error, so that one run shows all there is to fix.
fn check(sources: &[input::Source], namespace: &str) -> (Vec<Located<Document>>, Vec<LoadError>) {
    let mut batch = Batch::new(namespace);
    let objects =
        sources
            .iter()
            .flat_map(|source| match load::objects(&source.name, &source.bytes) {
                Ok(objects) => objects.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            });
    let errors = objects.filter_map(|object| object.and_then(|object| batch.add(object)).err());
    let errors = errors.take(MAX_PROBLEMS).collect();
    (batch.into_documents(), errors)
}

fn shown(document: &Document) -> Cow<'_, Value> {
    match document.id.kind {
        Kind::Secret => {
            Cow::Owned(json!({"apiVersion": "v1", "kind": "Secret", "metadata": document.metadata}))
        }
        _ => Cow::Borrowed(&document.json),
    }
}
