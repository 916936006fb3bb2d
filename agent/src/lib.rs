//! Caches, selection, enforcement and the hub link for each target cluster.

pub mod engine;
