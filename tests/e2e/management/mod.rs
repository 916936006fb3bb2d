//! The hub on a management cluster.
