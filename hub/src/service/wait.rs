//! `Wait`: looks at the results until all are compliant with the latest change.

use std::time::Duration;

use muster_policy::document::DocumentId;
use muster_proto::v1::{State, StatusRequest, WaitResponse};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tonic::Status;

use super::questions::Freshness;
use crate::{
    hub::Core,
    index::{Criteria, Definition, Index},
    limits::AGENT_TIMEOUT,
};

/// A namespace can appear, or its work finish, without a report. So `Wait` also asks this often.
const MEMBER_POLL: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_millis(500);
const CATCHING_UP: &str = "the hub is catching up with the management cluster";

/// Whether a wait is about this policy document. One that has never been valid is on no cluster.
fn bears_on(index: &Index, criteria: &Criteria, in_scope: &[String], root: &DocumentId) -> bool {
    let is_everywhere = !criteria.narrows_clusters() && criteria.member.is_empty();
    let is_asked_for = (is_everywhere || !criteria.policies.is_empty())
        && criteria.takes_policy(&root.path(), &Definition::default());
    let is_placed = |policy: &String| {
        let mut clusters = index
            .clusters()
            .filter(|cluster| criteria.takes_cluster(cluster));
        clusters.any(|cluster| index.want(&cluster.name, policy).is_some())
    };
    let mut own = in_scope
        .iter()
        .filter(|policy| DocumentId::of_policy(policy).as_ref() == Some(root));
    is_asked_for || own.any(is_placed)
}

impl Core {
    pub(super) async fn wait(
        &self,
        criteria: &Criteria,
        patience: Duration,
    ) -> Result<WaitResponse, Status> {
        let deadline = Instant::now() + patience;
        let mut changes = self.fleet.subscribe();
        let mut last = self
            .look(
                criteria,
                patience.clamp(Duration::from_secs(1), AGENT_TIMEOUT),
            )
            .await?;
        while !last.0.satisfied {
            let again = async {
                // Resting as long as the look took keeps a wait on a large, busy fleet from taking a core.
                sleep(last.1).await;
                let poll = if criteria.member.is_empty() && last.0.message != CATCHING_UP {
                    patience
                } else {
                    MEMBER_POLL
                };
                let _ = timeout(poll, changes.changed()).await;
                self.look(criteria, AGENT_TIMEOUT).await
            };
            match timeout_at(deadline, again).await {
                Ok(look) => last = look?,
                Err(_) => break,
            }
        }
        Ok(last.0)
    }

    /// One round of a wait, and how long to rest after it.
    async fn look(
        &self,
        criteria: &Criteria,
        patience: Duration,
    ) -> Result<(WaitResponse, Duration), Status> {
        let look = self.judge(criteria, Freshness::Cached, patience).await?;
        if look.0.satisfied && !criteria.member.is_empty() {
            return self.judge(criteria, Freshness::Confirmed, patience).await;
        }
        Ok(look)
    }

    async fn judge(
        &self,
        criteria: &Criteria,
        freshness: Freshness,
        patience: Duration,
    ) -> Result<(WaitResponse, Duration), Status> {
        // With the lock, no change is on its way from the store to the index.
        let (is_behind, invalid) = {
            let _model = self.model.lock().await;
            (self.store.is_ahead(), self.store.invalid_policies())
        };
        let start = Instant::now();
        let page = StatusRequest {
            violations: true,
            ..StatusRequest::default()
        };
        let answers = self
            .member_answers(criteria, Some(&page), freshness, patience)
            .await?;
        let index = self.fleet.read();
        let scope = index.scope(criteria)?.with_answers(answers.as_ref());
        let status = scope.status(&page)?;
        let worst = status.totals.unwrap_or_default().state();
        let unplaced = status
            .unplaced
            .first()
            .filter(|_| !criteria.policies.is_empty());
        let waiting = match (status.results.first(), unplaced) {
            (Some(row), _) if worst > State::Waived => {
                let subject = if row.policy.is_empty() {
                    row.cluster.clone()
                } else {
                    format!("{} on {}", row.policy, row.cluster)
                };
                Some(format!("{subject} is {worst}: {}", row.message))
            }
            (_, Some(unplaced)) => Some(format!(
                "{} is on no cluster: {}",
                unplaced.policy, unplaced.note
            )),
            (None, _) if criteria.member.is_empty() => {
                Some("no policy on any cluster matches".to_owned())
            }
            (None, _) => Some(format!("no policy reaches namespace {:?}", criteria.member)),
            _ if criteria.roll.is_empty() => None,
            _ => scope.roll_in_progress(),
        };
        let invalid = invalid
            .iter()
            .find(|(root, _)| bears_on(&index, criteria, &scope.policy_ids(), root))
            .map(|(root, error)| format!("{root} is not valid: {error}"));
        let waiting = is_behind
            .then(|| CATCHING_UP.to_owned())
            .or(invalid)
            .or(waiting);
        let response = WaitResponse {
            satisfied: waiting.is_none(),
            state: if waiting.is_none() {
                worst
            } else {
                worst.max(State::Unknown)
            }
            .into(),
            message: waiting.unwrap_or_default(),
            status: Some(status),
        };
        Ok((response, start.elapsed().min(LONGEST_REST)))
    }
}
