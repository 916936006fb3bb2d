//! The ConfigurationPolicy document.
