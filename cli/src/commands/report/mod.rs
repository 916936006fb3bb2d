//! `muster report`. Results are written as they arrive, so memory does not grow with the fleet.

mod csv;
mod json;
mod junit;

use muster_proto::v1::{ClusterResult, State, StreamResultsRequest};

use crate::{
    Exit, Global,
    client::{HubArgs, filter::FilterArgs},
    output,
};

#[derive(clap::Args)]
#[command(
    after_help = "There is one entry for each policy on each cluster. The exit status is that of the worst.

Examples:
  muster report -o csv > compliance.csv
  muster report -o junit -l env=prod --severity high,critical > junit.xml"
)]
pub struct Args {
    /// How to write the report
    #[arg(
        short = 'o',
        long = "output",
        default_value = "json",
        value_name = "FORMAT"
    )]
    format: Format,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Csv,
    Junit,
}

/// Each method gives the next piece of the report.
trait Encoder {
    fn start(&mut self) -> anyhow::Result<String>;
    fn results(&mut self, results: Vec<ClusterResult>) -> anyhow::Result<String>;
    fn end(&mut self) -> anyhow::Result<String>;
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let (mut encoder, violations): (Box<dyn Encoder>, _) = match args.format {
        Format::Json => (Box::new(json::Report::default()), true),
        Format::Csv => (Box::new(csv::Report), false),
        Format::Junit => (Box::new(junit::Report::default()), true),
    };
    let request = StreamResultsRequest {
        filter: Some(args.filter.into()),
        violations,
        history: false,
    };
    let mut stream = args
        .hub
        .connect(global)
        .await?
        .stream_results(request)
        .await?
        .into_inner();
    // A refusal may come in place of the first batch, and must leave no half report.
    let mut next = stream.message().await?;
    output::print(encoder.start()?)?;
    let mut worst = State::Unspecified;
    while let Some(batch) = next {
        worst = batch
            .results
            .iter()
            .map(ClusterResult::state)
            .fold(worst, State::max);
        if !output::is_closed() {
            output::print(encoder.results(batch.results)?)?;
        }
        next = stream.message().await?;
    }
    output::print(encoder.end()?)?;
    Ok(worst.into())
}
