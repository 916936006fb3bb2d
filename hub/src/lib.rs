//! The store, placement, enrolment, fleet index and gRPC services.

pub mod kubernetes;
