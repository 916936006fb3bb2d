//! Selection, discovery and the design rules.
