//! The Go template language and its function library.

mod host;

use std::collections::BTreeMap;

pub use host::{Effects, Host, HostError, Rendered};
use serde_json::Value;

/// Set to `"true"` on a policy whose hub render read a Secret.
pub const SENSITIVE_ANNOTATION: &str = "muster.dev/sensitive";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("templates are not built yet")]
pub struct Error;
impl Error {
    pub fn is_unknown(&self) -> bool { false }
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable { ObjectNamespace, ObjectName, Object }
#[derive(Clone, Copy, Debug, Default)]
pub struct ObjectContext<'a> { pub namespace: Option<&'a str>, pub name: Option<&'a str>, pub object: Option<&'a Value> }
#[derive(Clone, Copy, Debug)]
pub struct HubContext<'a> { pub cluster_name: &'a str, pub cluster_labels: &'a BTreeMap<String, String>, pub policy_metadata: &'a Value }
#[derive(Debug)]
pub struct ObjectTemplate;
impl ObjectTemplate {
    pub fn parse(definition: &Value) -> Result<Option<Self>, Error> { if definition.to_string().contains("{{") { Err(Error) } else { Ok(None) } }
    pub fn uses(&self, _: Variable) -> bool { false }
    pub fn render(&self, _: &ObjectContext, _: &dyn Host) -> Result<Rendered<Option<Value>>, Error> { Err(Error) }
}
#[derive(Debug)]
pub struct RawTemplate;
impl RawTemplate {
    pub fn parse(_: &str) -> Result<Self, Error> { Err(Error) }
    pub fn render(&self, _: &dyn Host) -> Result<Rendered<Value>, Error> { Err(Error) }
}
#[derive(Debug)]
pub struct MessageTemplate;
impl MessageTemplate {
    pub fn parse(_: &str) -> Result<Self, Error> { Err(Error) }
    pub fn render(&self, _: &Value) -> Result<String, Error> { Err(Error) }
}
#[derive(Debug)]
pub struct HubTemplate;
impl HubTemplate {
    pub fn parse(policy: &Value) -> Result<Option<Self>, Error> { if policy.to_string().contains("{{hub") { Err(Error) } else { Ok(None) } }
    pub fn render(&self, _: &HubContext, _: &dyn Host) -> Result<Rendered<Value>, Error> { Err(Error) }
}
