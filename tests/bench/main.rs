//! `cargo bench-muster`: muster beside the floor and OCM, on real API servers, in one run.

mod chart;
mod floor;
mod report;
mod scenarios;
mod subjects;
mod workload;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::ensure;
use clap::{Parser, Subcommand, ValueEnum};
use futures::FutureExt;

use report::Report;
use scenarios::Scenario;

/// Measures muster, the floor (a bare watch-and-write loop) and, if given, OCM's controller.
#[derive(Parser)]
#[command(
    bin_name = "cargo bench-muster",
    args_conflicts_with_subcommands = true
)]
struct Args {
    #[command(subcommand)]
    tool: Option<Tool>,
    /// What to run [default: all but soak]
    scenarios: Vec<Scenario>,
    /// Also write the figures to this file, after each scenario
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
struct Options {
    /// Multiplies every size, such as 0.01 for a trial
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How many new namespaces, or other events, to time in each measurement
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// How long to watch an idle agent
    #[arg(long, default_value_t = 30)]
    idle_seconds: u64,
    #[arg(long, default_value_t = 30.0)]
    soak_minutes: f64,
    /// The binary of OCM's config-policy-controller
    #[arg(long, value_name = "FILE", requires = "ocm_crd")]
    ocm: Option<PathBuf>,
    /// Its ConfigurationPolicy CRD
    #[arg(long, value_name = "FILE", requires = "ocm")]
    ocm_crd: Option<PathBuf>,
}

impl Options {
    fn size(&self, usual: usize) -> usize {
        ((usual as f64 * self.scale).round() as usize).max(1)
    }
}

#[derive(Subcommand)]
enum Tool {
    /// Print an SVG chart of reaction times from the JSON of earlier runs
    Chart {
        #[arg(required = true)]
        json: Vec<PathBuf>,
    },
    #[command(hide = true)]
    Floor(floor::Args),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    match &args.tool {
        Some(Tool::Chart { json }) => {
            let reports: Vec<_> = json
                .iter()
                .map(|path| Report::read(path))
                .collect::<Result<_, _>>()?;
            print!("{}", chart::draw(&reports)?);
            Ok(())
        }
        Some(Tool::Floor(args)) => floor::run(args).await,
        None => measure(args).await,
    }
}

async fn measure(
    Args {
        mut scenarios,
        json,
        options,
        ..
    }: Args,
) -> anyhow::Result<()> {
    for path in options.ocm.iter().chain(&options.ocm_crd) {
        ensure!(path.is_file(), "{} is not a file", path.display());
    }
    muster_tests::build_muster()?;
    muster_tests::Program::ApiServer.locate()?;
    if scenarios.is_empty() {
        scenarios.extend(
            Scenario::value_variants()
                .iter()
                .filter(|scenario| **scenario != Scenario::Soak),
        );
    }
    let mut report = Report::new();
    println!("{}", report.machine);
    if options.ocm.is_none() {
        println!("OCM is left out: pass --ocm and --ocm-crd to compare with it.");
    }
    let mut failed = Vec::new();
    for scenario in scenarios {
        let name = scenario
            .to_possible_value()
            .expect("none is hidden")
            .get_name()
            .to_owned();
        let (start, mut figures) = (Instant::now(), Vec::new());
        // One broken scenario should not cost the rest of a long run, nor its own earlier figures.
        if AssertUnwindSafe(scenario.run(&options, &mut figures))
            .catch_unwind()
            .await
            .is_err()
        {
            failed.push(name.clone());
        }
        println!(
            "\n{name} (took {} s)\n{}",
            start.elapsed().as_secs(),
            report::table(&figures)
        );
        report.scenarios.insert(name, figures);
        if let Some(path) = &json {
            std::fs::write(path, serde_json::to_string_pretty(&report)? + "\n")?;
        }
    }
    ensure!(
        failed.is_empty(),
        "these scenarios did not finish: {}",
        failed.join(", ")
    );
    Ok(())
}
