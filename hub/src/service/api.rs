//! The public API: each call checks its caller's rights, then hands over.

use std::time::Duration;

use muster_policy::document::Kind;
use muster_proto::{
    JoinToken,
    time::to_proto,
    v1::{self, hub_service_server::HubService, *},
};
use tonic::{Request, Response, Status};

use super::{
    Responses, Service,
    access::{Caller, access},
    documents::{identify, needs, parse},
    duration, plan,
    queries::{self, Seat},
    questions::Freshness,
    respond, timeout,
};
use crate::{
    identity::{self, TokenRecord},
    index::{Criteria, Detail},
    limits::AGENT_TIMEOUT,
    paging::{page, page_size, token_parts},
};

const JOIN_TOKEN_LIFETIME: Duration = Duration::from_secs(24 * 3600);

type Reply<T> = Result<Response<T>, Status>;

fn on_cluster(cluster: &str, policies: &[String]) -> Option<Filter> {
    Some(Filter {
        clusters: vec![cluster.to_owned()],
        policies: policies.to_vec(),
        ..Filter::default()
    })
}

#[tonic::async_trait]
impl HubService for Service {
    type PlanStream = Responses<PlanResponse>;
    type StreamResultsStream = Responses<StreamResultsResponse>;
    type WatchStream = Responses<WatchResponse>;

    async fn apply(&self, request: Request<ApplyRequest>) -> Reply<ApplyResponse> {
        let (caller, request) = Caller::split(request)?;
        self.apply_documents(&caller, request)
            .await
            .map(Response::new)
    }

    async fn delete(&self, request: Request<DeleteRequest>) -> Reply<DeleteResponse> {
        let (caller, request) = Caller::split(request)?;
        self.delete_documents(&caller, request)
            .await
            .map(Response::new)
    }

    async fn get(&self, request: Request<GetRequest>) -> Reply<GetResponse> {
        let (caller, request) = Caller::split(request)?;
        self.get_documents(&caller, request)
            .await
            .map(Response::new)
    }

    async fn plan(&self, request: Request<PlanRequest>) -> Reply<Self::PlanStream> {
        let (caller, request) = Caller::split(request)?;
        // A proposed template can read whatever an applied one could.
        caller.require_writer().await?;
        let patience = timeout(request.timeout)?;
        let (apply, delete) = match request.delete {
            true => (
                Vec::new(),
                identify(request.sources, Vec::new(), request.namespace).await?,
            ),
            false => (parse(request.sources, request.namespace).await?, Vec::new()),
        };
        let ids = || apply.iter().map(|document| &document.id).chain(&delete);
        caller.require(needs(ids(), request.delete)?).await?;
        let namespace = ids()
            .next()
            .map(|first| first.namespace.clone())
            .unwrap_or_default();
        let proposal = plan::propose(&self.0, apply, &delete).await;
        let run = |outlet| plan::run(self.0.clone(), proposal, patience, outlet);
        Ok(Response::new(respond(caller.ended(namespace), run)))
    }

    async fn approve(&self, request: Request<ApproveRequest>) -> Reply<ApproveResponse> {
        let (caller, request) = Caller::split(request)?;
        let ApproveRequest {
            policy,
            clusters,
            dry_run,
            digest,
        } = request;
        let filter = Filter {
            clusters,
            policies: vec![policy.clone()],
            ..Filter::default()
        };
        let criteria = caller.criteria(Some(filter)).await?;
        let root = match self.0.fleet.read().scope(&criteria)?.roots()[..] {
            [root] => root.clone(),
            _ => {
                return Err(Status::invalid_argument(format!(
                    "{policy:?} names several policies; use NAMESPACE/NAME"
                )));
            }
        };
        caller
            .require([access("update", root.kind, &root.namespace)])
            .await?;
        let response = self
            .change(move |model| Box::pin(model.approve(root, criteria, digest, dry_run)))
            .await?;
        if !dry_run {
            tracing::info!(
                by = caller.name(),
                policy,
                deletions = response.count,
                "approved"
            );
        }
        Ok(Response::new(response))
    }

    async fn add_cluster(&self, request: Request<AddClusterRequest>) -> Reply<AddClusterResponse> {
        let (caller, AddClusterRequest { name, labels, ttl }) = Caller::split(request)?;
        caller
            .require(["create", "update"].map(|verb| access(verb, Kind::ManagedCluster, "")))
            .await?;
        let ttl = duration(ttl, JOIN_TOKEN_LIFETIME, "token's lifetime")?;
        let expires = jiff::Timestamp::now()
            .checked_add(ttl)
            .map_err(|_| Status::invalid_argument("the token's lifetime is too long"))?;
        let (secret, created) = self
            .change(move |model| Box::pin(model.add_cluster(name, labels, expires)))
            .await?;
        let join_token = JoinToken {
            ca_pem: self.0.authority.pem().to_owned(),
            secret,
        }
        .to_string();
        Ok(Response::new(AddClusterResponse {
            join_token,
            expires: Some(to_proto(expires)),
            created,
        }))
    }

    async fn label_cluster(
        &self,
        request: Request<LabelClusterRequest>,
    ) -> Reply<LabelClusterResponse> {
        let (caller, LabelClusterRequest { name, set, remove }) = Caller::split(request)?;
        caller
            .require([access("update", Kind::ManagedCluster, "")])
            .await?;
        let cluster = self
            .change(|model| Box::pin(model.label_cluster(name, set, remove)))
            .await?;
        Ok(Response::new(LabelClusterResponse {
            cluster: Some(cluster),
        }))
    }

    async fn remove_cluster(
        &self,
        request: Request<RemoveClusterRequest>,
    ) -> Reply<RemoveClusterResponse> {
        let (caller, RemoveClusterRequest { name }) = Caller::split(request)?;
        caller
            .require([access("delete", Kind::ManagedCluster, "")])
            .await?;
        let cluster = name.clone();
        let left = self
            .change(|model| Box::pin(model.remove_cluster(name)))
            .await?;
        tracing::info!(by = caller.name(), cluster, "removed a cluster");
        Ok(Response::new(RemoveClusterResponse { left }))
    }

    async fn list_clusters(
        &self,
        request: Request<ListClustersRequest>,
    ) -> Reply<ListClustersResponse> {
        let (caller, request) = Caller::split(request)?;
        caller
            .require([access("list", Kind::ManagedCluster, "")])
            .await?;
        let Criteria {
            clusters, selector, ..
        } = Criteria::new(request.filter)?;
        let (criteria, index) = (
            Criteria {
                clusters,
                selector,
                ..Criteria::default()
            },
            self.0.fleet.read(),
        );
        let scope = index.scope(&criteria)?;
        let rest = scope
            .clusters()
            .iter()
            .filter(|cluster| *cluster.name > *request.page_token);
        let rows = rest.map(|cluster| cluster.describe(cluster.results()));
        let (clusters, next_page_token) =
            page(rows, page_size(request.page_size, 500, 10_000), |row| {
                row.name.clone()
            });
        Ok(Response::new(ListClustersResponse {
            clusters,
            next_page_token,
        }))
    }

    async fn create_token(
        &self,
        request: Request<CreateTokenRequest>,
    ) -> Reply<CreateTokenResponse> {
        let (caller, request) = Caller::split(request)?;
        caller.require_admin()?;
        let role = match request.role() {
            v1::Role::Admin => identity::Role::Admin,
            v1::Role::ReadOnly | v1::Role::Unspecified => identity::Role::ReadOnly,
        };
        let (record, secret) = TokenRecord::generate(&request.name, role);
        let (token, core) = (Some(record.describe()), self.0.clone());
        self.change(|model| Box::pin(async move { model.add_token(record, &core.tokens).await }))
            .await?;
        tracing::info!(
            by = caller.name(),
            token = request.name,
            ?role,
            "made a token"
        );
        Ok(Response::new(CreateTokenResponse { token, secret }))
    }

    async fn list_tokens(&self, request: Request<ListTokensRequest>) -> Reply<ListTokensResponse> {
        Caller::split(request)?.0.require_admin()?;
        let tokens = self
            .0
            .model
            .lock()
            .await
            .tokens()
            .iter()
            .map(TokenRecord::describe)
            .collect();
        Ok(Response::new(ListTokensResponse { tokens }))
    }

    async fn revoke_token(
        &self,
        request: Request<RevokeTokenRequest>,
    ) -> Reply<RevokeTokenResponse> {
        let (caller, request) = Caller::split(request)?;
        caller.require_admin()?;
        let (name, core) = (request.name.clone(), self.0.clone());
        self.change(|model| Box::pin(async move { model.revoke_token(&name, &core.tokens).await }))
            .await?;
        tracing::info!(by = caller.name(), token = request.name, "revoked a token");
        Ok(Response::new(RevokeTokenResponse {}))
    }

    async fn status(&self, request: Request<StatusRequest>) -> Reply<StatusResponse> {
        let (caller, mut request) = Caller::split(request)?;
        let criteria = caller.criteria(request.filter.take()).await?;
        let answers = self
            .0
            .member_answers(&criteria, Some(&request), Freshness::Cached, AGENT_TIMEOUT)
            .await?;
        let index = self.0.fleet.read();
        index
            .scope(&criteria)?
            .with_answers(answers.as_ref())
            .status(&request)
            .map(Response::new)
    }

    async fn wait(&self, request: Request<WaitRequest>) -> Reply<WaitResponse> {
        let (caller, request) = Caller::split(request)?;
        let criteria = Criteria {
            skip_orphans: true,
            ..caller.criteria(request.filter).await?
        };
        if !criteria.states.is_empty() {
            return Err(Status::invalid_argument(
                "a wait is for compliance, so it cannot filter by state",
            ));
        }
        tokio::select! {
            response = self.0.wait(&criteria, timeout(request.timeout)?) => response.map(Response::new),
            reason = caller.ended(criteria.namespace.clone()) => Err(reason),
        }
    }

    async fn stream_results(
        &self,
        request: Request<StreamResultsRequest>,
    ) -> Reply<Self::StreamResultsStream> {
        let (caller, request) = Caller::split(request)?;
        let criteria = caller.criteria(request.filter).await?;
        self.0.fleet.read().scope(&criteria)?;
        let detail = Detail {
            violations: request.violations,
            history: request.history,
        };
        let ended = caller.ended(criteria.namespace.clone());
        Ok(Response::new(respond(ended, |outlet| {
            queries::stream_results(self.0.clone(), criteria, detail, outlet)
        })))
    }

    async fn matrix(&self, request: Request<MatrixRequest>) -> Reply<MatrixResponse> {
        let (caller, request) = Caller::split(request)?;
        let criteria = caller.criteria(request.filter).await?;
        if !criteria.member.is_empty() {
            return Err(Status::invalid_argument(
                "a matrix cannot be for one namespace",
            ));
        }
        Ok(Response::new(
            self.0.fleet.read().scope(&criteria)?.matrix(),
        ))
    }

    async fn list_findings(
        &self,
        request: Request<ListFindingsRequest>,
    ) -> Reply<ListFindingsResponse> {
        let (caller, request) = Caller::split(request)?;
        let criteria = caller
            .criteria(on_cluster(&request.cluster, &request.policies))
            .await?;
        let ids = self.0.fleet.read().scope(&criteria)?.policy_ids();
        let ListFindingsRequest {
            cluster,
            member,
            states,
            held,
            page_size,
            page_token,
            ..
        } = request;
        let policies = if criteria.narrows_policies() {
            ids
        } else {
            Vec::new()
        };
        let query = FindingsQuery {
            policies,
            namespace: member,
            states,
            page_size,
            page_token,
            held,
        };
        let FindingsAnswer {
            findings,
            next_page_token,
            templates,
        } = self.0.findings(&cluster, query).await?;
        Ok(Response::new(ListFindingsResponse {
            findings,
            next_page_token,
            templates,
        }))
    }

    async fn list_selections(
        &self,
        request: Request<ListSelectionsRequest>,
    ) -> Reply<ListSelectionsResponse> {
        let (caller, request) = Caller::split(request)?;
        let criteria = caller
            .criteria(on_cluster(&request.cluster, &request.policies))
            .await?;
        let (after, size) = (
            token_parts(&request.page_token)?,
            page_size(request.page_size, 20_000, 40_000),
        );
        let index = self.0.fleet.read();
        let (selections, next_page_token) =
            index
                .scope(&criteria)?
                .selections(index.cluster(&request.cluster)?, after, size);
        Ok(Response::new(ListSelectionsResponse {
            selections,
            next_page_token,
        }))
    }

    async fn list_rolls(&self, request: Request<ListRollsRequest>) -> Reply<ListRollsResponse> {
        let (caller, request) = Caller::split(request)?;
        let criteria = caller.criteria(request.filter).await?;
        let index = self.0.fleet.read();
        let scope = index.scope(&criteria)?;
        let rows = scope.rolls(token_parts(&request.page_token)?, request.members);
        let token = |row: &RollStatus| format!("{} {}", row.roll, row.cluster);
        let (rolls, next_page_token) = page(rows, page_size(request.page_size, 500, 10_000), token);
        Ok(Response::new(ListRollsResponse {
            rolls,
            next_page_token,
        }))
    }

    async fn explain(&self, request: Request<ExplainRequest>) -> Reply<ExplainResponse> {
        let (caller, request) = Caller::split(request)?;
        let criteria = caller
            .criteria(on_cluster(&request.cluster, &request.policies))
            .await?;
        self.0.explain(&criteria, request).await.map(Response::new)
    }

    async fn watch(&self, request: Request<WatchRequest>) -> Reply<Self::WatchStream> {
        let (caller, request) = Caller::split(request)?;
        let criteria = caller.criteria(request.filter).await?;
        let seat = Seat::take(&self.0)?;
        let start = self
            .0
            .fleet
            .read()
            .watch_from(&criteria, &request.cursor, request.replay)?;
        let ended = caller.ended(criteria.namespace.clone());
        Ok(Response::new(respond(ended, |outlet| {
            queries::watch(self.0.clone(), seat, criteria, start, outlet)
        })))
    }
}
