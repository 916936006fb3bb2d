//! A real control plane for end-to-end tests, the demo and benchmarks.

pub mod simulated;
