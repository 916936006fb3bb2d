//! Ownership, pruning and fights.
