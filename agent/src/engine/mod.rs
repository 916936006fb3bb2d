//! Enforces policies on one target cluster.
