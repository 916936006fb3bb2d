//! Proxies on loopback that inject faults between programs under test.

mod api;
mod tcp;

pub use api::{ApiProxy, Fault};
pub use tcp::Proxy;
