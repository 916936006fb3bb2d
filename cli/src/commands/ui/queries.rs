//! The calls that a page may make. None writes, and none gives a policy's or a Secret's content.

use axum::{
    Router,
    extract::{Path, Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use muster_proto::v1::{
    self, ExplainRequest, Filter, GetRequest, GetResponse, ListFindingsRequest, ListRollsRequest,
    ListSelectionsRequest, MatrixRequest, StatusRequest, View,
};
use serde::Deserialize;
use tonic::{Code, Status};

use super::live::{self, Shared};
use crate::{
    client::Client,
    output::json::{Json, Message},
};

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/api/changes", get(live::changes))
        .route("/api/feed", get(live::feed))
        .route("/api/{call}", get(answer))
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Call {
    Matrix,
    Results,
    Clusters,
    Policies,
    Findings,
    Selections,
    Members,
    Rolls,
    Why,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Params {
    cluster: String,
    selector: String,
    policy: String,
    member: String,
    roll: String,
    kind: String,
    name: String,
    /// Leave out what is compliant.
    problems: bool,
    /// Add transitions to results, or members to rolls.
    detail: bool,
    held: bool,
    size: u32,
    page: String,
}

async fn answer(
    State(live): State<Shared>,
    Path(call): Path<Call>,
    Query(params): Query<Params>,
) -> Response {
    let hub = live.borrow().hub.clone();
    ask(hub, call, params).await.unwrap_or_else(|status| {
        let code = match status.code() {
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            _ => StatusCode::BAD_GATEWAY,
        };
        (code, status.message().to_owned()).into_response()
    })
}

async fn ask(mut hub: Client, call: Call, params: Params) -> Result<Response, Status> {
    let Params {
        cluster,
        member,
        kind,
        name,
        detail,
        held,
        size: page_size,
        page: page_token,
        ..
    } = params;
    let listed = |one: &str| Vec::from_iter((!one.is_empty()).then(|| one.to_owned()));
    let policies = listed(&params.policy);
    let problems = v1::State::WORST_FIRST
        .into_iter()
        .filter(|&state| params.problems && state != v1::State::Compliant);
    let states: Vec<_> = problems.map(i32::from).collect();
    let filter = Some(Filter {
        clusters: listed(&cluster),
        cluster_selector: params.selector,
        policies: policies.clone(),
        member: member.clone(),
        states: states.clone(),
        roll: params.roll,
        ..Default::default()
    });
    Ok(match call {
        Call::Matrix => json(hub.matrix(MatrixRequest { filter }).await?),
        Call::Results | Call::Clusters | Call::Policies => {
            let view = match call {
                Call::Clusters => View::Clusters,
                Call::Policies => View::Policies,
                _ => View::Results,
            };
            let request = StatusRequest {
                filter,
                view: view.into(),
                page_size,
                page_token,
                violations: false,
                history: detail,
            };
            json(hub.status(request).await?)
        }
        Call::Findings => {
            let request = ListFindingsRequest {
                cluster,
                policies,
                member,
                states,
                held,
                page_size,
                page_token,
            };
            json(hub.list_findings(request).await?)
        }
        Call::Selections => json(
            hub.list_selections(ListSelectionsRequest {
                cluster,
                policies,
                page_size,
                page_token,
            })
            .await?,
        ),
        Call::Members => json(
            hub.list_rolls(ListRollsRequest {
                filter,
                members: detail,
                page_size,
                page_token,
            })
            .await?,
        ),
        Call::Rolls => json(roll_documents(hub).await?.into()),
        Call::Why => json(
            hub.explain(ExplainRequest {
                cluster,
                member,
                kind,
                name,
                policies,
            })
            .await?,
        ),
    })
}

async fn roll_documents(mut hub: Client) -> Result<GetResponse, Status> {
    let mut all = GetResponse::default();
    for kind in ["MemberRoll", "ServiceMeshMemberRoll"] {
        let mut request = GetRequest {
            kind: kind.into(),
            ..Default::default()
        };
        loop {
            let page = hub.get(request.clone()).await?.into_inner();
            all.documents.extend(page.documents);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
    }
    Ok(all)
}

fn json(response: tonic::Response<impl Message>) -> Response {
    axum::Json(Json(response.get_ref())).into_response()
}
