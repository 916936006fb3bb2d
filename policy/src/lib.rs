//! Documents, selectors, comparison and evaluation.
