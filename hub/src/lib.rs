//! The store, placement, enrolment, fleet index and gRPC services.
//!
//! A change goes one way: a `service` call or the `store` brings it to the `model`, which makes it
//! durable and tells the `index` what each cluster should have. Agents' streams send that out, and
//! bring their reports back into the index, which queries read.

mod hub;
mod identity;
mod index;
pub mod kubernetes;
pub mod limits;
mod metrics;
mod model;
mod paging;
mod service;
mod session;
pub mod store;
mod templates;
mod view;

use std::sync::Arc;

pub use hub::{Hub, HubOptions};
pub use metrics::HubMetrics;
pub use model::FleetGuard;
use muster_policy::document::DocumentId;
use muster_proto::v1::ObjectRef;
pub use templates::render_hub_templates;
use tonic::Status;
pub use view::FleetView;

/// A name or an id that many places hold.
type Name = Arc<str>;

fn object_ref(id: &DocumentId) -> ObjectRef {
    ObjectRef {
        api_version: id.kind.api_version().into(),
        kind: id.kind.as_str().into(),
        namespace: id.namespace.clone(),
        name: id.name.clone(),
    }
}

fn stopping() -> Status {
    Status::unavailable("the hub is stopping")
}
