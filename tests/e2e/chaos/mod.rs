//! Random changes under random faults.
