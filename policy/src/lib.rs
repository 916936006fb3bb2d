//! Documents, selectors, comparison and evaluation.

pub mod compare;
pub mod configuration;
pub mod eval;
