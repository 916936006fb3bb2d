//! What is measured.

pub mod changes;
pub mod namespaces;
mod soak;
mod steady;
pub mod wide;

use std::time::Duration;

use muster_tests::measure::{Figure, Unit, percentile};
use muster_tests::simulated::bench as fleet;

use crate::Options;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Scenario {
    /// New namespaces among 10
    Small,
    /// First convergence and new namespaces among 1,000
    Usual,
    /// The same among 10,000, without OCM
    Large,
    /// On 5,000 converged objects: idling, drift, watch clients, a restart, a bulk update
    Steady,
    /// The agent's memory as 10,000 unrelated Secrets appear and policies go from 1 to 60
    Secrets,
    /// A rotated Secret that is copied to 1,000 namespaces
    Rotation,
    /// A plan over 5,000 namespaces
    Plan,
    /// Many kinds of input, each at one size and at ten times that
    Wide,
    /// One hub with 5,000 simulated clusters and 100 policies
    Hub,
    /// A plan over 1,000 simulated clusters
    FleetPlan,
    /// Queries over 3,000 simulated clusters and 100 policies
    Queries,
    /// One agent process with 50 targets
    Hosted,
    /// Memory, threads and connections under steady churn
    Soak,
}

impl Scenario {
    pub async fn run(self, options: &Options, figures: &mut Vec<Figure>) {
        let size = |usual| options.size(usual);
        match self {
            Self::Small => namespaces::compare(options, size(10), figures).await,
            Self::Usual => namespaces::compare(options, size(1000), figures).await,
            Self::Large => namespaces::large(options, size(10_000), figures).await,
            Self::Steady => steady::run(options, size(1000), figures).await,
            Self::Secrets => changes::unrelated_secrets(size(10_000), figures).await,
            Self::Rotation => changes::rotation(size(1000), figures).await,
            Self::Plan => changes::plan(size(5000), figures).await,
            Self::Wide => wide::run(options, figures).await,
            Self::Hub => figures.extend(fleet::hub(size(5000), size(100).max(10)).await),
            Self::FleetPlan => figures.extend(fleet::plan(size(1000)).await),
            Self::Queries => figures.extend(fleet::queries(size(3000), size(100)).await),
            Self::Hosted => figures.extend(fleet::hosted(size(50), size(100)).await),
            Self::Soak => soak::run(options, figures).await,
        }
    }
}

/// Adds one subject's figures to a scenario's.
struct Sheet<'a> {
    subject: &'static str,
    figures: &'a mut Vec<Figure>,
}

impl<'a> Sheet<'a> {
    fn new(subject: &'static str, figures: &'a mut Vec<Figure>) -> Self {
        Self { subject, figures }
    }

    fn add(&mut self, work: &str, value: f64, unit: Unit) {
        self.figures
            .push(Figure::new(work, self.subject, value, unit));
    }

    fn count(&mut self, work: &str, count: usize) {
        self.add(work, count as f64, Unit::Count);
    }

    fn time(&mut self, work: &str, time: Duration) {
        self.figures.push(Figure::time(work, self.subject, time));
    }

    fn spread(&mut self, work: &str, samples: &[Duration]) {
        self.time(&format!("{work}, median"), percentile(samples, 50));
        self.time(&format!("{work}, p95"), percentile(samples, 95));
    }
}
