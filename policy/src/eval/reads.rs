//! Lets templates read the cluster, and notes what they did not find.

use std::{cell::RefCell, fmt, sync::Arc};

use muster_template::{Host, HostError};
use serde_json::Value;

use super::{ClusterView, Lookup, Resource};
use crate::selector::LabelSelector;

/// An object that was read by name and is absent, or a kind that is not served.
#[derive(Clone, Debug)]
pub(super) struct Absence {
    pub resource: Arc<Resource>,
    pub namespace: String,
    /// Empty if the whole kind is absent.
    pub name: String,
}

impl fmt::Display for Absence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = &self.resource.kind;
        match (self.namespace.as_str(), self.name.as_str()) {
            (_, "") => write!(formatter, "the kind {kind}"),
            ("", name) => write!(formatter, "{kind} {name}"),
            (namespace, name) => write!(formatter, "{kind} {namespace}/{name}"),
        }
    }
}

pub(super) struct Reads<'a> {
    view: &'a dyn ClusterView,
    absent: RefCell<Vec<Absence>>,
}

impl<'a> Reads<'a> {
    pub fn new(view: &'a dyn ClusterView) -> Self {
        Self {
            view,
            absent: RefCell::default(),
        }
    }

    pub fn into_absent(self) -> Vec<Absence> {
        self.absent.into_inner()
    }

    fn note(&self, resource: Arc<Resource>, namespace: &str, name: &str) {
        self.absent.borrow_mut().push(Absence {
            resource,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        });
    }

    /// The kind, and the namespace as far as it applies to the kind.
    fn locate<'n>(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &'n str,
    ) -> Result<(Arc<Resource>, &'n str), HostError> {
        match self.view.resource(api_version, kind) {
            Lookup::Found(resource) => {
                let namespace = if resource.namespaced { namespace } else { "" };
                Ok((resource, namespace))
            }
            Lookup::Absent => {
                self.note(Arc::new(Resource::named(api_version, kind)), "", "");
                Err(HostError::Refused(format!(
                    "the cluster does not serve the kind {kind} in {api_version}"
                )))
            }
            Lookup::Unknown(why) => Err(HostError::Unknown(why)),
        }
    }
}

impl Host for Reads<'_> {
    fn is_rehearsal(&self) -> bool {
        self.view.is_rehearsal()
    }

    fn get(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, HostError> {
        let (resource, namespace) = self.locate(api_version, kind, namespace)?;
        if resource.namespaced && namespace.is_empty() {
            return Err(HostError::Refused(format!(
                "a {kind} can be read by name only with its namespace"
            )));
        }
        match self.view.get(&resource, namespace, name) {
            Lookup::Found(object) => Ok(Some(object)),
            Lookup::Absent => {
                self.note(resource, namespace, name);
                Ok(None)
            }
            Lookup::Unknown(why) => Err(HostError::Unknown(why)),
        }
    }

    fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        label_selector: &str,
    ) -> Result<Vec<Value>, HostError> {
        let (resource, namespace) = self.locate(api_version, kind, namespace)?;
        // The parser's error would quote the selector, which may have come from a Secret.
        let labels: LabelSelector = label_selector
            .parse()
            .map_err(|_| HostError::Refused("the label selector is invalid".to_owned()))?;
        self.view
            .list(&resource, namespace, &labels)
            .map_err(HostError::Unknown)
    }
}
