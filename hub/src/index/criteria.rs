//! A query's filter, validated.

use std::collections::BTreeSet;

use muster_policy::selector::LabelSelector;
use muster_proto::v1::{Filter, State};
use tonic::Status;

use super::{Cluster, Definition};

#[derive(Clone, Default)]
pub struct Criteria {
    pub clusters: BTreeSet<String>,
    pub selector: LabelSelector,
    pub policies: Vec<String>,
    pub namespace: String,
    pub member: String,
    pub states: Vec<State>,
    pub severities: Vec<String>,
    pub roll: String,
    /// Leave out the policies that only agents know.
    pub skip_orphans: bool,
}

/// Whether `pattern` is the id, the id of its Policy, or one of the names in it.
pub fn names(pattern: &str, id: &str) -> bool {
    if pattern.contains('/') {
        id.strip_prefix(pattern)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    } else {
        id.split('/').skip(1).any(|name| name == pattern)
    }
}

impl Criteria {
    pub fn new(filter: Option<Filter>) -> Result<Self, Status> {
        let filter = filter.unwrap_or_default();
        let selector = filter.cluster_selector.parse().map_err(|error| {
            Status::invalid_argument(format!("the cluster selector is not valid: {error}"))
        })?;
        Ok(Self {
            states: filter.states().collect(),
            clusters: filter.clusters.into_iter().collect(),
            selector,
            policies: filter.policies,
            namespace: filter.namespace,
            member: filter.member,
            severities: filter.severities,
            roll: filter.roll,
            skip_orphans: false,
        })
    }

    pub fn narrows_clusters(&self) -> bool {
        !self.clusters.is_empty() || !self.selector.is_everything()
    }

    pub fn narrows_policies(&self) -> bool {
        !(self.policies.is_empty()
            && self.namespace.is_empty()
            && self.severities.is_empty()
            && self.roll.is_empty())
    }

    pub fn takes_cluster(&self, cluster: &Cluster) -> bool {
        (self.clusters.is_empty() || self.clusters.contains(&*cluster.name))
            && self.selector.matches(&cluster.labels)
    }

    pub fn takes_state(&self, state: State) -> bool {
        self.states.is_empty() || self.states.contains(&state)
    }

    /// For the id of a policy or a roll.
    pub fn takes_namespace(&self, id: &str) -> bool {
        self.namespace.is_empty() || id.split('/').next() == Some(&self.namespace)
    }

    pub fn takes_roll(&self, id: &str) -> bool {
        self.roll.is_empty() || names(&self.roll, id)
    }

    pub fn takes_policy(&self, id: &str, definition: &Definition) -> bool {
        let severe = |severity: &String| severity.eq_ignore_ascii_case(&definition.severity);
        self.takes_namespace(id)
            && (self.policies.is_empty() || self.policies.iter().any(|pattern| names(pattern, id)))
            && (self.severities.is_empty() || self.severities.iter().any(severe))
            && self.takes_roll(&definition.roll)
    }
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn a_policy_is_named_by_its_id_its_parent_or_a_bare_name() {
        for pattern in ["ops/base/quota", "ops/base", "base", "quota"] {
            assert!(names(pattern, "ops/base/quota"), "{pattern}");
        }
        for pattern in ["ops", "ops/ba", "base/quota", "ops/quota", ""] {
            assert!(!names(pattern, "ops/base/quota"), "{pattern}");
        }
    }
}
