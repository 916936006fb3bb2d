//! Every end-to-end test, in one binary so that it links once.

mod agents;
mod changes;
mod chaos;
mod commands;
mod deploy;
mod fleet;
mod hub;
mod management;
mod namespaces;
mod policies;
mod pruning;
mod templates;
