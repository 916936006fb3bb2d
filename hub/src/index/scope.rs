//! The part of the fleet that a filter takes, as cells: one policy on one cluster each.

use std::{collections::HashMap, ops::Range, sync::Arc};

use itertools::Either;
use muster_policy::document::DocumentId;
use muster_proto::{
    time::{self, to_proto},
    v1::{ClusterResult, Counts, MemberAnswer, PolicyResult, State, Transition},
};
use prost::Message;
use tonic::Status;

use super::{
    Cluster, Criteria, Index, Purpose,
    cluster::Slot,
    criteria::names,
    policies::{Policy, PolicyNo},
};
use crate::{Name, session::Session};

const BEHIND: &str = "the cluster has not reported on the latest version yet";

/// What each cluster's agent said of one namespace, or why it said nothing.
pub type MemberAnswers = HashMap<Name, Result<MemberAnswer, String>>;

/// The optional parts of a result.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    pub violations: bool,
    pub history: bool,
}

pub struct Scope<'a> {
    pub(super) index: &'a Index,
    pub(super) criteria: &'a Criteria,
    pub(super) clusters: Vec<&'a Cluster>,
    /// By policy number.
    pub(super) taken: Vec<bool>,
    /// Holds every taken number, so that a query for one policy skips the other slots.
    span: Range<PolicyNo>,
    answers: Option<&'a MemberAnswers>,
    /// Some cluster has the member namespace.
    member_found: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub state: State,
    pub current: bool,
    pub source: Source<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Stored(&'a Slot),
    /// The agent's answer about one namespace.
    Member(&'a Slot, &'a PolicyResult),
    /// Why the cluster has no such answer.
    Silent(&'a str),
}

impl<'a> Cell<'a> {
    fn stored(cluster: &Cluster, slot: &'a Slot) -> Self {
        Self {
            state: cluster.state(slot),
            current: cluster.is_current(slot),
            source: Source::Stored(slot),
        }
    }

    fn unknown(source: Source<'a>) -> Self {
        Self {
            state: State::Unknown,
            current: false,
            source,
        }
    }

    pub fn slot(&self) -> Option<&'a Slot> {
        match self.source {
            Source::Stored(slot) | Source::Member(slot, _) => Some(slot),
            Source::Silent(_) => None,
        }
    }

    pub fn objects(&self) -> Counts {
        match self.source {
            Source::Stored(slot) if self.current => slot.counts,
            Source::Member(_, result) if self.current => result.counts.unwrap_or_default(),
            _ => Counts::default(),
        }
    }
}

impl Index {
    /// Fails if the filter names a cluster, policy or roll that the hub does not know.
    pub fn scope<'a>(&'a self, criteria: &'a Criteria) -> Result<Scope<'a>, Status> {
        for pattern in &criteria.policies {
            let named = |policy: &Policy| {
                names(pattern, &policy.id) && criteria.takes_namespace(&policy.id)
            };
            if !self.policies.iter().any(|(_, policy)| named(policy)) {
                return Err(Status::not_found(format!("there is no policy {pattern:?}")));
            }
        }
        if !criteria.roll.is_empty() && self.rolls(criteria).next().is_none() {
            return Err(Status::not_found(format!(
                "there is no roll {:?}",
                criteria.roll
            )));
        }
        let mut clusters: Vec<&Cluster> = if criteria.clusters.is_empty() {
            self.clusters().collect()
        } else {
            criteria
                .clusters
                .iter()
                .map(|name| self.cluster(name))
                .collect::<Result<_, _>>()?
        };
        clusters.retain(|cluster| criteria.selector.matches(&cluster.labels));
        Ok(self.scope_over(criteria, clusters))
    }

    /// The policies that the filter takes, on the given clusters.
    pub fn scope_over<'a>(
        &'a self,
        criteria: &'a Criteria,
        clusters: Vec<&'a Cluster>,
    ) -> Scope<'a> {
        let taken = self
            .policies
            .iter()
            .filter(|(_, policy)| criteria.takes_policy(&policy.id, &policy.definition));
        Scope::new(self, criteria, clusters, taken.map(|(no, _)| no))
    }

    /// One document's policies on every cluster. `everything` is the default filter.
    pub fn scope_of<'a>(&'a self, root: &DocumentId, everything: &'a Criteria) -> Scope<'a> {
        Scope::new(
            self,
            everything,
            self.clusters().collect(),
            self.policies.of(root),
        )
    }
}

impl<'a> Scope<'a> {
    fn new(
        index: &'a Index,
        criteria: &'a Criteria,
        clusters: Vec<&'a Cluster>,
        policies: impl IntoIterator<Item = PolicyNo>,
    ) -> Self {
        let mut taken = vec![false; index.policies.bound()];
        policies.into_iter().for_each(|no| taken[no] = true);
        let start = taken.iter().position(|&taken| taken).unwrap_or(0);
        let end = taken
            .iter()
            .rposition(|&taken| taken)
            .map_or(0, |last| last + 1);
        Self {
            index,
            criteria,
            clusters,
            taken,
            span: start..end,
            answers: None,
            member_found: false,
        }
    }

    /// Makes the results describe one namespace.
    pub fn with_answers(self, answers: Option<&'a MemberAnswers>) -> Self {
        let mut given = answers.into_iter().flat_map(HashMap::values).flatten();
        Self {
            answers,
            member_found: given.any(|answer| answer.unknown.is_empty()),
            ..self
        }
    }

    pub fn clusters(&self) -> &[&'a Cluster] {
        &self.clusters
    }

    /// By id.
    pub(super) fn policies(&self) -> impl Iterator<Item = (PolicyNo, &'a Policy)> {
        self.index.policies.iter().filter(|&(no, _)| self.taken[no])
    }

    pub fn policy_ids(&self) -> Vec<String> {
        self.policies()
            .map(|(_, policy)| policy.id.to_string())
            .collect()
    }

    /// The documents of the policies, by id.
    pub fn roots(&self) -> Vec<&'a DocumentId> {
        let mut roots: Vec<_> = self.policies().map(|(_, policy)| &policy.root).collect();
        roots.sort();
        roots.dedup();
        roots
    }

    /// The streams of the clusters that have any of the policies.
    pub fn sessions(&self) -> Vec<Arc<Session>> {
        let concerned = self
            .clusters
            .iter()
            .filter(|cluster| self.slots(cluster).next().is_some());
        concerned
            .filter_map(|cluster| cluster.session().cloned())
            .collect()
    }

    pub(super) fn slots(&self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Slot> {
        let start = match self.span.start {
            0 => 0,
            first => cluster.slots.partition_point(|slot| slot.policy < first),
        };
        cluster.slots[start..]
            .iter()
            .take_while(|slot| slot.policy < self.span.end)
            .filter(|slot| self.taken[slot.policy])
            .filter(|slot| slot.want.is_some() || (!self.criteria.skip_orphans && slot.is_orphan()))
    }

    pub(super) fn cells(&self, cluster: &'a Cluster) -> impl Iterator<Item = Cell<'a>> {
        let cells = match self.answers {
            None => Either::Left(
                self.slots(cluster)
                    .map(move |slot| Cell::stored(cluster, slot)),
            ),
            Some(answers) => Either::Right(self.member_cells(cluster, answers).into_iter()),
        };
        cells.filter(|cell| self.criteria.takes_state(cell.state))
    }

    fn member_cells(&self, cluster: &'a Cluster, answers: &'a MemberAnswers) -> Vec<Cell<'a>> {
        if self.slots(cluster).next().is_none() {
            return Vec::new();
        }
        let silent = |why| vec![Cell::unknown(Source::Silent(why))];
        let answer = match answers.get(&cluster.name) {
            None => return silent(cluster.why_absent()),
            Some(Err(why)) => return silent(why),
            Some(Ok(answer)) => answer,
        };
        if !answer.unknown.is_empty() {
            let blind = cluster
                .selections
                .values()
                .any(|selected| !selected.unknown.is_empty());
            let behind = self.slots(cluster).any(|slot| !cluster.is_current(slot));
            let lacks_it =
                self.member_found && self.criteria.clusters.is_empty() && !blind && !behind;
            return if lacks_it {
                Vec::new()
            } else {
                silent(&answer.unknown)
            };
        }
        let results: HashMap<&str, &PolicyResult> = answer
            .policies
            .iter()
            .map(|result| (&*result.policy, result))
            .collect();
        let cell = |slot: &'a Slot| {
            let caught_up =
                answer.revision >= slot.needs && answer.revision <= self.index.revision();
            match results.get(&*self.index.policies[slot.policy].id) {
                Some(&result) => {
                    let source = Source::Member(slot, result);
                    let current = caught_up
                        && slot
                            .want
                            .as_ref()
                            .is_none_or(|want| want.item.hash == result.hash);
                    Some(if current {
                        Cell {
                            state: result.state(),
                            current,
                            source,
                        }
                    } else {
                        Cell::unknown(source)
                    })
                }
                // Until the agent has the latest version, it cannot say that this passes the namespace by.
                None if !caught_up => Some(Cell::unknown(Source::Stored(slot))),
                None if slot.purpose() == Some(Purpose::Unrendered) => {
                    Some(Cell::stored(cluster, slot))
                }
                None => None,
            }
        };
        self.slots(cluster).filter_map(cell).collect()
    }

    pub(super) fn policy_id(&self, cell: &Cell) -> &'a str {
        cell.slot()
            .map_or("", |slot| &self.index.policies[slot.policy].id)
    }

    /// By policy id.
    pub(super) fn sorted_cells(&self, cluster: &'a Cluster) -> Vec<Cell<'a>> {
        let mut cells: Vec<Cell> = self.cells(cluster).collect();
        cells.sort_unstable_by_key(|cell| self.policy_id(cell));
        cells
    }

    /// Every result, by cluster and then policy.
    pub fn results(&self, detail: Detail) -> impl Iterator<Item = ClusterResult> {
        self.clusters.iter().flat_map(move |&cluster| {
            self.sorted_cells(cluster)
                .into_iter()
                .map(move |cell| self.row(cluster, cell, detail))
        })
    }

    /// How many results are in each state.
    pub fn counts(&self) -> Counts {
        self.clusters
            .iter()
            .flat_map(|cluster| self.cells(cluster))
            .map(|cell| cell.state)
            .collect()
    }

    pub(super) fn row(&self, cluster: &Cluster, cell: Cell, detail: Detail) -> ClusterResult {
        let base = ClusterResult {
            cluster: cluster.name.to_string(),
            state: cell.state.into(),
            current: cell.current,
            connected: cluster.is_connected(),
            ..ClusterResult::default()
        };
        let (slot, mut report, reported) = match cell.source {
            Source::Silent(why) => {
                return ClusterResult {
                    message: why.to_owned(),
                    ..base
                };
            }
            Source::Member(slot, result) => (slot, Some(result.clone()), Some(time::now())),
            Source::Stored(slot) => {
                let held_until = cluster
                    .since
                    .filter(|_| slot.matches && !cluster.is_connected());
                let reported = slot
                    .seen
                    .as_ref()
                    .map(|seen| to_proto(held_until.unwrap_or(seen.at)));
                (slot, stored_result(slot, detail), reported)
            }
        };
        let policy = &self.index.policies[slot.policy];
        if let Some(report) = &mut report {
            report.hold = slot.awaiting_approval(policy).or(report.hold.take());
            report.violations.retain(|_| detail.violations);
            report.history.retain(|_| detail.history);
        }
        let message = match &report {
            Some(report) if cell.current => &report.message,
            _ if cluster.is_connected() => BEHIND,
            _ => cluster.why_absent(),
        };
        ClusterResult {
            policy: policy.id.to_string(),
            message: message.to_owned(),
            severity: policy.definition.severity.clone(),
            enforced: slot.purpose() == Some(Purpose::Enforce),
            terminating: slot.purpose() == Some(Purpose::Withdraw),
            report,
            reported,
            ..base
        }
    }
}

fn stored_result(slot: &Slot, detail: Detail) -> Option<PolicyResult> {
    let seen = slot.seen.as_ref()?;
    let history = seen
        .history
        .iter()
        .filter(|_| detail.history)
        .map(|(time, state, message)| Transition {
            time: Some(to_proto(*time)),
            state: (*state).into(),
            message: message.to_string(),
        });
    Some(PolicyResult {
        hash: seen.hash.to_string(),
        hold: seen.hold.as_deref().cloned(),
        history: history.collect(),
        ..PolicyResult::decode(&*seen.body).ok()?
    })
}
