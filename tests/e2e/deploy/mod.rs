//! The Helm charts.
