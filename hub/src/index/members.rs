//! Selections and rolls, as agents have reported them.

use muster_proto::v1::{ClusterSelection, Member, MemberState, RollStatus};

use super::{Audience, Cluster, Criteria, Index, Scope, Shared};
use crate::Name;

/// A pending member with this reason is only named in the roll.
const NOT_EXISTS: &str = "NamespaceNotExists";

impl Index {
    /// The rolls that a filter takes, with their ids and generations. By id.
    pub(super) fn rolls<'a>(
        &'a self,
        criteria: &'a Criteria,
    ) -> impl Iterator<Item = (&'a Shared, &'a str, i64)> {
        self.shared().filter_map(|shared| match &shared.audience {
            Audience::Roll { id, generation }
                if criteria.takes_roll(id) && criteria.takes_namespace(id) =>
            {
                Some((shared, id.as_str(), *generation))
            }
            _ => None,
        })
    }
}

impl<'a> Scope<'a> {
    /// The policies that use a selection, by id.
    pub(super) fn users(&self, cluster: &'a Cluster, selection: &str) -> Vec<String> {
        let slots = self.slots(cluster).filter(|slot| {
            slot.seen
                .as_ref()
                .is_some_and(|seen| *seen.selection == *selection)
        });
        let mut ids: Vec<String> = slots
            .map(|slot| self.index.policies[slot.policy].id.to_string())
            .collect();
        ids.sort();
        ids
    }

    /// Up to `size` namespaces after a selection's id and a namespace, and the token for the rest.
    pub fn selections(
        &self,
        cluster: &'a Cluster,
        after: Option<[&str; 2]>,
        size: usize,
    ) -> (Vec<ClusterSelection>, String) {
        let [first, passed] = after.unwrap_or_default();
        let (mut page, mut room) = (Vec::new(), size);
        for (id, selected) in cluster.selections.iter().filter(|(id, _)| ***id >= *first) {
            let policies = self.users(cluster, id);
            if policies.is_empty() && self.criteria.narrows_policies() {
                continue;
            }
            let mut rest = selected
                .namespaces
                .iter()
                .filter(|namespace| **id != *first || ***namespace > *passed)
                .peekable();
            if room == 0 {
                return (page, format!("{id} "));
            }
            let namespaces: Vec<String> = rest.by_ref().take(room).map(Name::to_string).collect();
            room -= namespaces.len();
            let token = rest
                .peek()
                .and(namespaces.last())
                .map(|last| format!("{id} {last}"));
            page.push(ClusterSelection {
                id: id.to_string(),
                description: selected.description.clone(),
                policies,
                namespaces,
                size: selected.namespaces.len() as u32,
                unknown: if cluster.is_connected() {
                    &selected.unknown
                } else {
                    cluster.why_absent()
                }
                .to_owned(),
            });
            if let Some(token) = token {
                return (page, token);
            }
        }
        (page, String::new())
    }

    /// By roll and then cluster, starting after the given pair.
    pub fn rolls(
        &self,
        after: Option<[&str; 2]>,
        members: bool,
    ) -> impl Iterator<Item = RollStatus> {
        let member = self.criteria.member.as_str();
        self.index
            .rolls(self.criteria)
            .flat_map(move |(shared, id, generation)| {
                self.clusters
                    .iter()
                    .filter(move |cluster| {
                        Some([id, &cluster.name]) > after
                            && shared.reaches(cluster, &self.index.trusted)
                    })
                    .filter(move |cluster| {
                        member.is_empty()
                            || cluster
                                .rolls
                                .get(id)
                                .is_some_and(|held| held.members.contains_key(member))
                    })
                    .map(move |cluster| {
                        let listed =
                            |namespace: &str| members && (member.is_empty() || namespace == member);
                        RollStatus {
                            generation,
                            ..roll_status(cluster, id, listed)
                        }
                    })
            })
    }

    /// Why the filter's roll is not yet in force on the clusters that have a policy for it.
    pub fn roll_in_progress(&self) -> Option<String> {
        let member = &self.criteria.member;
        let clusters = || {
            self.clusters
                .iter()
                .filter(|cluster| self.slots(cluster).next().is_some())
        };
        self.index
            .rolls(self.criteria)
            .find_map(|(shared, id, generation)| {
                clusters()
                    .filter(|cluster| shared.reaches(cluster, &self.index.trusted))
                    .find_map(|cluster| {
                        let name = &cluster.name;
                        let Some(held) = cluster
                            .rolls
                            .get(id)
                            .filter(|held| held.fresh && held.generation == generation)
                        else {
                            return Some(format!(
                                "{name} has not reported on the latest version of roll {id}"
                            ));
                        };
                        if !held.unknown.is_empty() {
                            return Some(format!(
                                "{name} cannot tell the members of roll {id}: {}",
                                held.unknown
                            ));
                        }
                        let mut members = held
                            .members
                            .iter()
                            .filter(|(namespace, _)| member.is_empty() || ***namespace == **member);
                        let (namespace, (_, reason)) = members.find(|(_, (state, reason))| {
                            *state == MemberState::Pending && **reason != *NOT_EXISTS
                        })?;
                        Some(format!(
                            "member {namespace} of roll {id} is pending on {name} ({reason})"
                        ))
                    })
            })
    }
}

fn roll_status(cluster: &Cluster, id: &str, listed: impl Fn(&str) -> bool) -> RollStatus {
    let held = cluster.rolls.get(id);
    let unknown = match held {
        _ if !cluster.is_connected() => cluster.why_absent(),
        Some(held) if held.fresh => &held.unknown,
        _ => "the cluster has not reported on this roll yet",
    };
    let mut status = RollStatus {
        roll: id.to_owned(),
        cluster: cluster.name.to_string(),
        observed_generation: held.map_or(0, |held| held.generation),
        unknown: unknown.to_owned(),
        ..RollStatus::default()
    };
    for (namespace, (state, reason)) in held.iter().flat_map(|held| &held.members) {
        match state {
            MemberState::Configured => status.configured += 1,
            MemberState::Terminating => status.terminating += 1,
            MemberState::Pending | MemberState::Unspecified => status.pending += 1,
        }
        if listed(namespace) {
            status.members.push(Member {
                namespace: namespace.to_string(),
                state: (*state).into(),
                reason: reason.to_string(),
            });
        }
    }
    status
}
