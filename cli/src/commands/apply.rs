//! `muster apply`.

use muster_proto::v1::ApplyRequest;

use crate::{
    Exit, Global,
    client::{self, HubArgs},
    input::DocumentArgs,
    output::{OutputArgs, fleet, json::Json},
};

#[derive(clap::Args)]
#[command(after_help = "Nothing is stored unless every document is valid.

Examples:
  muster apply -f policies/
  kustomize build . | muster apply -f -")]
pub struct Args {
    #[command(flatten)]
    input: DocumentArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    hub: HubArgs,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let request = ApplyRequest {
        sources: client::sources(&args.input.files)?,
        namespace: args.input.namespace,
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
