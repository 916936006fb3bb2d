//! Templates and their references.
