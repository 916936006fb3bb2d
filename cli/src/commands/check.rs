//! `muster check`.

use crate::{Exit, Global};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, _global: &Global) -> anyhow::Result<Exit> {
    anyhow::bail!("`muster check` is not built yet")
}
