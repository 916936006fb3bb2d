//! Placement and rolls.
