//! `muster crds`.

use muster_hub::kubernetes::crds;

use crate::{Exit, Global, output};

#[derive(clap::Args)]
#[command(
    after_help = "`muster hub --store kubernetes` needs these on its management cluster.

Examples:
  muster crds | kubectl apply --server-side -f -"
)]
pub struct Args {}

pub async fn run(_args: Args, _global: &Global) -> anyhow::Result<Exit> {
    for definition in crds::kinds().filter_map(crds::definition) {
        output::print(format_args!(
            "---\n{}",
            serde_saphyr::to_string(&definition)?
        ))?;
    }
    Ok(Exit::Fine)
}
