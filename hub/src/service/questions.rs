//! The calls that agents must answer: findings, explanations and one namespace's results.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::future::join_all;
use muster_proto::v1::{
    ExplainQuery, ExplainRequest, ExplainResponse, FindingsAnswer, FindingsQuery, MemberQuery,
    StatusRequest, answer, query::Question,
};
use tonic::Status;

use crate::{
    hub::Core,
    index::{Criteria, MemberAnswers},
    limits::AGENT_TIMEOUT,
    session::Session,
};

/// For these, a second round trip costs more than whole answers do.
const FEW_CLUSTERS: usize = 16;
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
}
