//! The management cluster as the store.
