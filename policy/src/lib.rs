//! Documents, selectors, comparison and evaluation.

pub mod compare;
pub mod configuration;
pub mod document;
pub mod eval;
pub mod load;
pub mod placement;
pub mod roll;
pub mod selector;
pub mod waiver;
