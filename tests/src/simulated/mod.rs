//! Agents without clusters, which speak the real protocol.
