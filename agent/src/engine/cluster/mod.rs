//! Seeing the target cluster: requests, discovery, watches and the caches that they fill.

pub mod api;
pub mod cache;
pub mod catalog;
pub mod discovery;
pub mod feeds;
pub mod namespaces;
pub mod object;
pub mod shelf;
mod urls;
pub mod watch;
mod window;

use std::sync::Arc;

/// Why something cannot be seen right now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blind {
    /// A request is on its way, so it is worth waiting before any verdict.
    Loading,
    Failed(Arc<str>),
}

impl std::fmt::Display for Blind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Loading => f.write_str("still reading the cluster"),
            Self::Failed(why) => f.write_str(why),
        }
    }
}

/// `Ok(None)` is known absence. Only that may lead to a create.
pub type Sight<T> = Result<Option<T>, Blind>;
