//! Go's `text/template` language with the function library that policies use. Pure: whatever a
//! template reads comes through a [`Host`].
//!
//! A template is parsed once ([`syntax`]) and run many times ([`exec`]). Every value carries its
//! origin, which keeps Secrets out of errors and looked-up text out of template source.

mod env;
mod error;
mod exec;
mod format;
mod functions;
mod host;
pub mod limits;
mod sealed;
mod stages;
mod syntax;
mod value;
mod yaml;

pub use error::Error;
pub use functions::parse_duration;
pub use host::{Effects, Host, HostError, Rendered};
pub use stages::{
    HubContext, HubTemplate, MessageTemplate, ObjectContext, ObjectTemplate, RawTemplate,
    SENSITIVE_ANNOTATION, Variable,
};
pub use yaml::to_yaml;
