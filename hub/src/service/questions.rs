//! The calls that agents must answer: findings, explanations, one namespace's results, and `Wait`.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::future::join_all;
use muster_policy::document::DocumentId;
use muster_proto::v1::{
    ExplainQuery, ExplainRequest, ExplainResponse, FindingsAnswer, FindingsQuery, MemberQuery,
    State, StatusRequest, WaitResponse, answer, query::Question,
};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tonic::Status;

use crate::{
    hub::Core,
    index::{Criteria, Definition, Index, MemberAnswers},
    limits::AGENT_TIMEOUT,
    session::Session,
};

/// A namespace can appear, or its work finish, without a report. So `Wait` also asks this often.
const MEMBER_POLL: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_millis(500);
/// For these, a second round trip costs more than whole answers do.
const FEW_CLUSTERS: usize = 16;
const CATCHING_UP: &str = "the hub is catching up with the management cluster";
const WRONG_ANSWER: &str = "its agent answered another question";

/// How new an agent's view of a namespace must be.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Cached,
    /// As its API server has it, which costs that a request.
    Confirmed,
}

/// Asks each agent about one namespace.
async fn ask_member(
    sessions: Vec<Arc<Session>>,
    query: MemberQuery,
    patience: Duration,
) -> MemberAnswers {
    let asked = sessions.into_iter().map(|session| {
        let question = Question::Member(query.clone());
        async move {
            let answer = match session.ask(question, patience).await {
                Ok(answer::Result::Member(answer)) => Ok(answer),
                Ok(_) => Err(WRONG_ANSWER.into()),
                Err(why) => Err(why),
            };
            (session.cluster.clone(), answer)
        }
    });
    join_all(asked).await.into_iter().collect()
}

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
    /// What the agents say of the filter's namespace, if it has one. Where only one `page` of
    /// results will be shown, the clusters beyond it give states and counts alone.
    pub(super) async fn member_answers(
        &self,
        criteria: &Criteria,
        page: Option<&StatusRequest>,
        freshness: Freshness,
        patience: Duration,
    ) -> Result<Option<MemberAnswers>, Status> {
        if criteria.member.is_empty() {
            return Ok(None);
        }
        let query = |brief| MemberQuery {
            namespace: criteria.member.clone(),
            brief,
            confirm: freshness == Freshness::Confirmed,
        };
        let mut sessions = self.fleet.read().scope(criteria)?.sessions();
        let mut answers = MemberAnswers::new();
        if let Some(page) = page.filter(|_| sessions.len() > FEW_CLUSTERS) {
            answers = ask_member(sessions.clone(), query(true), patience).await;
            let index = self.fleet.read();
            let scope = index.scope(criteria)?.with_answers(Some(&answers));
            let rows = scope.status(page)?.results.into_iter();
            let rows = rows.filter(|row| row.report.is_some());
            let shown: HashSet<String> = rows.map(|row| row.cluster).collect();
            sessions.retain(|session| shown.contains(&*session.cluster));
        }
        answers.extend(ask_member(sessions, query(false), patience).await);
        Ok(Some(answers))
    }

    async fn ask(&self, name: &str, question: Question) -> Result<answer::Result, Status> {
        let silent = |why: &str| Status::unavailable(format!("{name}: {why}"));
        let session = {
            let index = self.fleet.read();
            let cluster = index.cluster(name)?;
            cluster
                .session()
                .cloned()
                .ok_or_else(|| silent(cluster.why_absent()))?
        };
        session
            .ask(question, AGENT_TIMEOUT)
            .await
            .map_err(|why| silent(&why))
    }

    pub(crate) async fn findings(
        &self,
        cluster: &str,
        query: FindingsQuery,
    ) -> Result<FindingsAnswer, Status> {
        match self.ask(cluster, Question::Findings(query)).await? {
            answer::Result::Findings(answer) => Ok(answer),
            _ => Err(Status::internal(WRONG_ANSWER)),
        }
    }

    pub(super) async fn explain(
        &self,
        criteria: &Criteria,
        request: ExplainRequest,
    ) -> Result<ExplainResponse, Status> {
        let ExplainRequest {
            cluster: name,
            member,
            kind,
            name: object,
            ..
        } = request;
        if kind.is_empty() != object.is_empty() {
            return Err(Status::invalid_argument(
                "an object needs both a kind and a name",
            ));
        }
        let (cluster, ids) = {
            let index = self.fleet.read();
            let cluster = index.cluster(&name)?;
            (
                cluster.describe(cluster.results()),
                index.scope(criteria)?.policy_ids(),
            )
        };
        let about_object = !object.is_empty();
        let question = Question::Explain(ExplainQuery {
            namespace: member,
            kind,
            name: object,
        });
        let (mut agents, unknown) = match self.ask(&name, question).await {
            Ok(answer::Result::Explain(answer)) => (answer.explanations, String::new()),
            Ok(_) => (Vec::new(), WRONG_ANSWER.to_owned()),
            Err(silent) => (Vec::new(), silent.message().to_owned()),
        };
        let named = criteria.narrows_policies();
        agents.retain(|link| {
            !named || link.policy.is_empty() || ids.binary_search(&link.policy).is_ok()
        });

        let mut explanations = self.model.lock().await.explain(&name, &ids, named);
        if about_object && unknown.is_empty() && !named {
            explanations
                .retain(|placement| agents.iter().any(|link| link.policy == placement.policy));
        }
        explanations.append(&mut agents);
        explanations.sort_by(|a, b| a.policy.cmp(&b.policy));
        Ok(ExplainResponse {
            explanations,
            unknown,
            cluster: Some(cluster),
        })
    }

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
