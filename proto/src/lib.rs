//! The gRPC API and what both ends of a connection share.

mod channel;
mod codec;
mod errors;
pub mod files;
mod join;
pub mod keys;
mod parts;
mod results;
pub mod retry;
pub mod time;
pub mod tls;

pub use channel::{Bearer, ConnectError, MAX_MESSAGE_BYTES, connect, endpoint};
pub use errors::describe;
pub use join::{InvalidJoinToken, JoinToken};
pub use parts::{PART_BYTES, chunks, parts};
pub use results::UnknownState;
pub use tonic::transport::{Channel, Identity};

/// The messages and services of package `muster.v1`.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("muster.v1");
}

/// The encoded descriptors of every `.proto` file, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
