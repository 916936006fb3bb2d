//! The hub's store and API.
