//! `muster completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, Exit, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(muster completions bash)
  muster completions fish > ~/.config/fish/completions/muster.fish")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "muster", &mut script);
    output::print(String::from_utf8(script)?)?;
    Ok(Exit::Fine)
}
