//! The client commands and the dashboard.
