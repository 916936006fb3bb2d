//! Comparison and evaluation, without a cluster.

mod comparison;
mod dry_runs;
mod hazards;
mod messages;
mod properties;
mod quantities;
mod support;
mod units;
