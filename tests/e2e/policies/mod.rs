//! Verdicts and writes.
