//! Totals, pages of results, and the matrix.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use muster_proto::v1::{
    self, ClusterResult, Counts, MatrixResponse, MatrixRow, PolicySummary, State, StatusRequest,
    StatusResponse, Totals, View,
};
use tonic::Status;

use super::{Cluster, Detail, Holds, Purpose, Scope, policies::PolicyNo};
use crate::{
    object_ref,
    paging::{bad_token, page, page_size, token_parts},
};

const UNPLACED: usize = 100;

/// A row's place in the order: the worst first, then by cluster, then by policy.
type Rank<'a> = (Reverse<i32>, &'a str, &'a str);

fn token(state: i32, cluster: &str, policy: &str) -> String {
    format!("{state} {cluster} {policy}")
}

/// One pass over the cells.
struct Survey<'a> {
    totals: Totals,
    clusters: Vec<(&'a Cluster, Counts)>,
    /// By policy number: its results, and whether it enforces anywhere.
    policies: Vec<(Counts, bool)>,
    holding: bool,
}

impl<'a> Scope<'a> {
    fn survey(&self) -> Survey<'a> {
        let mut policies = vec![(Counts::default(), false); self.taken.len()];
        let (mut objects, mut holding) = (Counts::default(), false);
        let mut clusters = Vec::with_capacity(self.clusters.len());
        for &cluster in &self.clusters {
            let mut results = Counts::default();
            self.cells(cluster).for_each(|cell| {
                results.add(cell.state);
                objects += cell.objects();
                if let Some(slot) = cell.slot() {
                    let (results, enforced) = &mut policies[slot.policy];
                    results.add(cell.state);
                    *enforced |= slot.purpose() == Some(Purpose::Enforce);
                    holding |= slot.holding;
                }
            });
            clusters.push((cluster, results));
        }
        let results: Counts = clusters.iter().map(|&(_, results)| results).sum();
        let by_worst = |all: &mut dyn Iterator<Item = Counts>| -> Option<Counts> {
            Some(
                all.map(Counts::worst)
                    .filter(|&state| state != State::Unspecified)
                    .collect(),
            )
        };
        let connected = self
            .clusters
            .iter()
            .filter(|cluster| cluster.is_connected())
            .count();
        let totals = Totals {
            state: results.worst().into(),
            results: Some(results),
            clusters: by_worst(&mut clusters.iter().map(|entry| entry.1)),
            policies: by_worst(&mut policies.iter().map(|entry| entry.0)),
            objects: Some(objects),
            connected: connected as u32,
            disconnected: (self.clusters.len() - connected) as u32,
        };
        Survey {
            totals,
            clusters,
            policies,
            holding,
        }
    }

    pub fn totals(&self) -> Totals {
        self.survey().totals
    }

    /// The policies that have results, and those that are on no cluster at all. By id.
    fn summaries(&self, survey: &Survey) -> impl Iterator<Item = (PolicyNo, PolicySummary)> {
        let criteria = self.criteria;
        let whole_fleet = !criteria.narrows_clusters()
            && criteria.member.is_empty()
            && criteria.states.is_empty();
        let shows_unplaced = whole_fleet || !criteria.policies.is_empty();
        self.policies().filter_map(move |(no, policy)| {
            let (results, enforced) = survey.policies[no];
            let unplaced = shows_unplaced && policy.defined && !policy.note.is_empty();
            let summary = || PolicySummary {
                policy: policy.id.to_string(),
                document: Some(object_ref(&policy.root)),
                state: results.worst().into(),
                results: Some(results),
                severity: policy.definition.severity.clone(),
                enforced,
                terminating: !policy.defined && policy.withdrawing > 0,
                note: if unplaced {
                    policy.note.clone()
                } else {
                    String::new()
                },
                roll: policy.definition.roll.clone(),
            };
            (unplaced || results.total() > 0).then(|| (no, summary()))
        })
    }

    pub fn status(&self, request: &StatusRequest) -> Result<StatusResponse, Status> {
        let after = match token_parts(&request.page_token)? {
            Some([state, cluster, policy]) => Some((
                Reverse(state.parse().map_err(|_| bad_token())?),
                cluster,
                policy,
            )),
            None => None,
        };
        let size = page_size(request.page_size, 100, 1_000);
        let survey = self.survey();
        let summaries = || self.summaries(&survey).map(|(_, summary)| summary);
        let mut response = StatusResponse {
            totals: Some(survey.totals),
            unplaced: summaries()
                .filter(|summary| !summary.note.is_empty())
                .take(UNPLACED)
                .collect(),
            revision: self.index.revision(),
            ..StatusResponse::default()
        };
        if survey.holding {
            let holds: BTreeMap<_, Holds> = self.holds();
            response.holds = holds
                .iter()
                .map(|(root, holds)| holds.summary(root))
                .collect();
        }
        match request.view() {
            View::Unspecified | View::Results => {
                let detail = Detail {
                    violations: request.violations,
                    history: request.history,
                };
                let rows = self.worst_results(&survey, after, detail);
                (response.results, response.next_page_token) = page(rows, size, |row| {
                    token(row.state, &row.cluster, &row.policy)
                });
            }
            View::Clusters => {
                let rows = self.worst_clusters(&survey, after);
                (response.clusters, response.next_page_token) =
                    page(rows, size, |row| token(row.state, &row.name, ""));
            }
            View::Policies => {
                let rows =
                    summaries().filter(|row| Some((Reverse(row.state), "", &*row.policy)) > after);
                let rows = rows.sorted_by_key(|row| Reverse(row.state));
                (response.policies, response.next_page_token) =
                    page(rows, size, |row| token(row.state, "", &row.policy));
            }
        }
        Ok(response)
    }

    /// Lazy, so that only the clusters on the page are looked at again.
    fn worst_results(
        &self,
        survey: &Survey<'a>,
        after: Option<Rank>,
        detail: Detail,
    ) -> impl Iterator<Item = ClusterResult> {
        State::WORST_FIRST
            .into_iter()
            .cartesian_product(&survey.clusters)
            .filter(move |&(state, (cluster, results))| {
                let start = after.map(|(state, cluster, _)| (state, cluster));
                results.get(state) > 0 && Some((Reverse(state.into()), &*cluster.name)) >= start
            })
            .flat_map(move |(state, &(cluster, _))| {
                self.sorted_cells(cluster)
                    .into_iter()
                    .filter(move |cell| cell.state == state)
                    .filter(move |cell| {
                        Some((Reverse(state.into()), &*cluster.name, self.policy_id(cell))) > after
                    })
                    .map(move |cell| self.row(cluster, cell, detail))
            })
    }

    fn worst_clusters(
        &self,
        survey: &Survey<'a>,
        after: Option<Rank>,
    ) -> impl Iterator<Item = v1::Cluster> {
        let criteria = self.criteria;
        let shows_empty = !criteria.narrows_policies()
            && criteria.member.is_empty()
            && criteria.states.is_empty();
        let rank = |&&(cluster, results): &&(&'a Cluster, Counts)| {
            (
                Reverse(i32::from(cluster.worst(results))),
                &*cluster.name,
                "",
            )
        };
        survey
            .clusters
            .iter()
            .filter(|entry| (shows_empty || entry.1.total() > 0) && Some(rank(entry)) > after)
            .sorted_by_key(|entry| rank(entry).0)
            .map(|&(cluster, results)| cluster.describe(results))
    }

    pub fn matrix(&self) -> MatrixResponse {
        let survey = self.survey();
        let (numbers, policies): (Vec<PolicyNo>, Vec<PolicySummary>) =
            self.summaries(&survey).unzip();
        let mut columns = vec![0; self.taken.len()];
        numbers
            .iter()
            .enumerate()
            .for_each(|(column, &no)| columns[no] = column);
        let row = |&(cluster, _): &(&'a Cluster, Counts)| {
            let mut states = vec![0; policies.len()];
            for cell in self.cells(cluster) {
                if let Some(slot) = cell.slot() {
                    states[columns[slot.policy]] = cell.state as u8;
                }
            }
            MatrixRow {
                cluster: cluster.name.to_string(),
                labels: cluster.labels.clone(),
                connected: cluster.is_connected(),
                states: states.into(),
            }
        };
        let shown = survey
            .clusters
            .iter()
            .filter(|entry| self.criteria.states.is_empty() || entry.1.total() > 0);
        MatrixResponse {
            rows: shown.map(row).collect(),
            policies,
            totals: Some(survey.totals),
            cursor: self.index.cursor(self.index.events.last()),
        }
    }
}
