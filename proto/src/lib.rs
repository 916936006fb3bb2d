//! The gRPC API and what both ends of a connection share.
