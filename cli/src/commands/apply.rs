//! `muster apply`.

use std::path::PathBuf;

use muster_proto::v1::ApplyRequest;

use crate::{
    Exit, Global,
    client::{self, HubArgs},
    output::{OutputArgs, fleet, json::Json},
};

#[derive(clap::Args)]
#[command(after_help = "Nothing is stored unless every document is valid.

Examples:
  muster apply -f policies/
  kustomize build . | muster apply -f -")]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// The namespace of documents that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let request = ApplyRequest {
        sources: client::sources(&args.files)?,
        namespace: args.namespace,
    };
    let applied = args
        .hub
        .connect(global)
        .await?
        .apply(request)
        .await?
        .into_inner();
    args.output
        .print(&Json(&applied), || fleet::outcomes(&applied.documents))?;
    Ok(Exit::Fine)
}
