//! Caches, selection, enforcement and the hub link for each target cluster.
//!
//! An [`Agent`] serves any number of targets. Each has a client for its `cluster`, an `identity`
//! and a `link` to the hub, which together feed its [`engine`].

mod cluster;
mod disk;
pub mod engine;
mod failure;
mod hosted;
mod identity;
mod link;
mod metrics;
mod target;

pub use cluster::{ExecAllowList, RateLimit, Source};
pub use hosted::Hosted;
pub use identity::{IdentitySecret, Join};
pub use target::{Agent, AgentOptions, Target};
