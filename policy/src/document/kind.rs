//! Kinds, and the identity of a document.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Error;
use crate::selector::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    ConfigMap,
    ConfigurationPolicy,
    ManagedCluster,
    ManagedClusterSet,
    ManagedClusterSetBinding,
    MemberRoll,
    Placement,
    PlacementBinding,
    PlacementRule,
    Policy,
    PolicySet,
    Secret,
    ServiceMeshMemberRoll,
    Waiver,
}

struct Names {
    api_version: &'static str,
    kind: &'static str,
    plural: &'static str,
    short: &'static [&'static str],
}

impl Kind {
    pub const ALL: [Kind; 14] = [
        Kind::ConfigMap,
        Kind::ConfigurationPolicy,
        Kind::ManagedCluster,
        Kind::ManagedClusterSet,
        Kind::ManagedClusterSetBinding,
        Kind::MemberRoll,
        Kind::Placement,
        Kind::PlacementBinding,
        Kind::PlacementRule,
        Kind::Policy,
        Kind::PolicySet,
        Kind::Secret,
        Kind::ServiceMeshMemberRoll,
        Kind::Waiver,
    ];

    #[rustfmt::skip]
    fn names(self) -> Names {
        let (api_version, kind, plural, short): (_, _, _, &[_]) = match self {
            Kind::ConfigMap => ("v1", "ConfigMap", "configmaps", &["cm"]),
            Kind::ConfigurationPolicy => ("policy.open-cluster-management.io/v1", "ConfigurationPolicy", "configurationpolicies", &[]),
            Kind::ManagedCluster => ("cluster.open-cluster-management.io/v1", "ManagedCluster", "managedclusters", &["mcl"]),
            Kind::ManagedClusterSet => ("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSet", "managedclustersets", &["mclset"]),
            Kind::ManagedClusterSetBinding => ("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSetBinding", "managedclustersetbindings", &["mclsetbinding"]),
            Kind::MemberRoll => ("muster.dev/v1alpha1", "MemberRoll", "memberrolls", &["roll", "rolls"]),
            Kind::Placement => ("cluster.open-cluster-management.io/v1beta1", "Placement", "placements", &[]),
            Kind::PlacementBinding => ("policy.open-cluster-management.io/v1", "PlacementBinding", "placementbindings", &["pb"]),
            Kind::PlacementRule => ("apps.open-cluster-management.io/v1", "PlacementRule", "placementrules", &[]),
            Kind::Policy => ("policy.open-cluster-management.io/v1", "Policy", "policies", &["plc"]),
            Kind::PolicySet => ("policy.open-cluster-management.io/v1beta1", "PolicySet", "policysets", &["plcset"]),
            Kind::Secret => ("v1", "Secret", "secrets", &[]),
            Kind::ServiceMeshMemberRoll => ("maistra.io/v1", "ServiceMeshMemberRoll", "servicemeshmemberrolls", &["smmr"]),
            Kind::Waiver => ("muster.dev/v1alpha1", "Waiver", "waivers", &[]),
        };
        Names { api_version, kind, plural, short }
    }

    /// Takes a kind, its plural or a short name, in any case.
    pub fn from_name(name: &str) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| {
            let names = kind.names();
            let mut spellings = [&names.kind, &names.plural].into_iter().chain(names.short);
            spellings.any(|spelling| spelling.eq_ignore_ascii_case(name))
        })
    }

    pub fn as_str(self) -> &'static str {
        self.names().kind
    }

    pub fn plural(self) -> &'static str {
        self.names().plural
    }

    pub fn short_names(self) -> &'static [&'static str] {
        self.names().short
    }

    pub fn api_version(self) -> &'static str {
        self.names().api_version
    }

    /// Empty for Kubernetes' core group.
    pub fn group(self) -> &'static str {
        self.api_version()
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    pub fn version(self) -> &'static str {
        self.api_version()
            .split_once('/')
            .map_or(self.api_version(), |(_, version)| version)
    }

    pub fn namespaced(self) -> bool {
        !matches!(self, Kind::ManagedCluster | Kind::ManagedClusterSet)
    }

    /// Whether it is placed on clusters.
    pub fn is_policy(self) -> bool {
        matches!(self, Kind::ConfigurationPolicy | Kind::Policy)
    }

    pub fn is_roll(self) -> bool {
        matches!(self, Kind::MemberRoll | Kind::ServiceMeshMemberRoll)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DocumentId {
    pub kind: Kind,
    /// Empty for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
}

impl DocumentId {
    /// A cluster-scoped kind ignores the namespace, as an API server does.
    pub fn new(kind: Kind, namespace: &str, name: &str) -> DocumentId {
        let namespace = if kind.namespaced() { namespace } else { "" };
        DocumentId {
            kind,
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// Identifies a document without checking its content.
    pub fn of(json: &Value, default_namespace: &str) -> Result<DocumentId, Error> {
        let kind = kind_of(json)?;
        let name = required_text(json, "metadata.name")?;
        let check_name = match kind {
            Kind::ManagedCluster => names::check_dns_label,
            _ => names::check_dns_subdomain,
        };
        check_name(name).map_err(|why| Error::at("metadata.name", why))?;
        let namespace = text(json, "metadata.namespace")?.unwrap_or(default_namespace);
        if kind.namespaced() {
            names::check_dns_label(namespace)
                .map_err(|why| Error::at("metadata.namespace", why))?;
        }
        Ok(DocumentId::new(kind, namespace, name))
    }

    /// "NAMESPACE/NAME", or the name alone for a cluster-scoped kind.
    pub fn path(&self) -> String {
        match self.namespace.as_str() {
            "" => self.name.clone(),
            namespace => format!("{namespace}/{}", self.name),
        }
    }

    /// The document that a policy id is, or is part of.
    pub fn of_policy(policy_id: &str) -> Option<DocumentId> {
        let (namespace, rest) = policy_id.split_once('/')?;
        Some(match rest.split_once('/') {
            Some((policy, _)) => DocumentId::new(Kind::Policy, namespace, policy),
            None => DocumentId::new(Kind::ConfigurationPolicy, namespace, rest),
        })
    }
}

impl fmt::Display for DocumentId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.path())
    }
}

fn kind_of(json: &Value) -> Result<Kind, Error> {
    let name = required_text(json, "kind")?;
    let Some(kind) = Kind::ALL.into_iter().find(|kind| kind.as_str() == name) else {
        let hint = match Kind::from_name(name) {
            Some(meant) => format!("write {meant}"),
            None => format!(
                "it holds {}. Other objects go in a ConfigurationPolicy's object-templates",
                Kind::ALL.iter().format(", ")
            ),
        };
        return Err(Error::at(
            "kind",
            format!("a hub holds no kind {name:?}: {hint}"),
        ));
    };
    let (given, wanted) = (required_text(json, "apiVersion")?, kind.api_version());
    if given != wanted {
        return Err(Error::at(
            "apiVersion",
            format!("a {kind} has apiVersion {wanted}, not {given:?}"),
        ));
    }
    Ok(kind)
}

/// The text at a dotted path. An empty one counts as absent.
fn text<'a>(json: &'a Value, path: &str) -> Result<Option<&'a str>, Error> {
    match path.split('.').fold(json, |json, key| &json[key]) {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
        _ => Err(Error::at(path, "must be a string: put it in quotes")),
    }
}

pub(super) fn required_text<'a>(json: &'a Value, path: &str) -> Result<&'a str, Error> {
    text(json, path)?.ok_or_else(|| Error::at(path, "is required"))
}
