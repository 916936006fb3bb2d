//! Compares a definition with a live object.
