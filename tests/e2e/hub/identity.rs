//! Join tokens, certificates and API tokens.

use std::time::Duration;

use muster_hub::limits::FAILED_LOGINS;
use muster_proto::v1::{
    agent_service_client::AgentServiceClient, enrolment_service_client::EnrolmentServiceClient,
};
use muster_tests::*;
use rcgen::KeyPair;
use tonic::Code;

use super::{
    puppet::{Puppet, enrol, request_for},
    refusal, simple,
};

fn key() -> KeyPair {
    KeyPair::generate().unwrap()
}

async fn renew(hub: &Hub, cluster: &str, key: &KeyPair) -> tonic::Result<String> {
    let request = v1::RenewRequest {
        cluster: cluster.into(),
        csr: request_for(key),
    };
    let reply = EnrolmentServiceClient::new(hub.channel())
        .renew(request)
        .await?;
    Ok(reply.into_inner().certificate)
}

async fn token(hub: &Hub, name: &str, role: v1::Role) -> String {
    let request = v1::CreateTokenRequest {
        name: name.into(),
        role: role.into(),
    };
    hub.api()
        .create_token(request)
        .await
        .unwrap()
        .into_inner()
        .secret
}

#[tokio::test]
async fn a_join_token_works_once_and_not_after_it_expires_or_is_replaced() {
    let hub = Hub::start().await;
    let replaced = hub.add_cluster("east", &[]).await;
    let token = hub.add_cluster("east", &[]).await;
    refusal(Code::Unauthenticated, enrol(&hub, &replaced, key()).await);
    let first = enrol(&hub, &token, key()).await.unwrap();
    hub.restart().await;
    assert!(
        refusal(Code::Unauthenticated, enrol(&hub, &token, key()).await).contains("has been used")
    );
    // The agent that used it may ask again, since the reply can be lost.
    enrol(&hub, &token, first.key).await.unwrap();

    let request = v1::AddClusterRequest {
        name: "west".into(),
        ttl: Duration::from_nanos(1).try_into().ok(),
        ..Default::default()
    };
    let expired = hub
        .api()
        .add_cluster(request)
        .await
        .unwrap()
        .into_inner()
        .join_token;
    assert!(refusal(Code::Unauthenticated, enrol(&hub, &expired, key()).await).contains("expired"));
    assert!(!hub.cluster("west").await.enrolled);
}

#[tokio::test]
async fn an_agent_gets_and_reports_only_its_own_clusters_data() {
    let hub = Hub::start().await;
    let only = |env| json!({"clusterSelector": {"matchLabels": {"env": env}}});
    hub.apply(vec![
        simple("prod", only("prod")),
        simple("test", only("test")),
    ])
    .await;
    let mut east = Puppet::join(&hub, "east", &[("env", "prod")]).await;
    let mut west = Puppet::join(&hub, "west", &[("env", "test")]).await;
    east.tell([east.result("prod", State::NonCompliant)]).await;
    hub.wait_for("east", "prod", State::NonCompliant).await;

    // West claims to hold east's policy, reports on it, and sends a claim named like the label.
    west.items.extend(east.items.clone());
    let stolen = west.result("prod", State::Compliant);
    west.resume(&hub).await;
    assert_eq!(west.keys(), ["policy/default/test"]);
    let facts = v1::ClusterFacts {
        claims: [("env".into(), "prod".into())].into(),
        ..Default::default()
    };
    west.report(v1::Report {
        facts: Some(facts),
        ..Default::default()
    })
    .await;
    west.tell([stolen, west.result("test", State::Compliant)])
        .await;
    hub.wait_for("west", "test", State::Compliant).await;
    let results = hub.status("", "prod").await.results;
    assert_eq!(
        results
            .iter()
            .map(|row| (&*row.cluster, row.state()))
            .collect::<Vec<_>>(),
        [("east", State::NonCompliant)]
    );
    assert_eq!(hub.cluster("west").await.labels["env"], "test");

    refusal(
        Code::PermissionDenied,
        renew(&hub, "east", &west.credentials.key).await,
    );
    let no_certificate = AgentServiceClient::new(hub.channel())
        .sync(futures::stream::empty())
        .await;
    refusal(Code::Unauthenticated, no_certificate);
}

#[tokio::test]
async fn removing_or_enrolling_a_cluster_again_cuts_its_stream_and_ends_its_key() {
    let hub = Hub::start().await;
    let mut old = Puppet::join(&hub, "east", &[]).await;
    old.credentials.certificate = renew(&hub, "east", &old.credentials.key).await.unwrap();
    old.resume(&hub).await;

    let mut new = Puppet::join(&hub, "east", &[]).await;
    assert!(refusal(Code::PermissionDenied, old.ending().await).contains("enrolled again"));
    refusal(Code::PermissionDenied, old.connect(&hub).await);

    hub.api()
        .remove_cluster(v1::RemoveClusterRequest {
            name: "east".into(),
        })
        .await
        .unwrap();
    assert!(refusal(Code::PermissionDenied, new.ending().await).contains("removed"));
    hub.restart().await;
    hub.add_cluster("east", &[]).await;
    refusal(Code::PermissionDenied, new.connect(&hub).await);
    refusal(
        Code::PermissionDenied,
        renew(&hub, "east", &new.credentials.key).await,
    );
}

#[tokio::test]
async fn a_policy_in_an_untrusted_namespace_reaches_no_cluster() {
    let hub = Hub::start_with(&["--trusted-namespaces", "default"]).await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    let by_selector = in_namespace("tenant", simple("grab", json!({})));
    let mut by_namespace = in_namespace("east", simple("grab", json!({})));
    by_namespace["spec"]
        .as_object_mut()
        .unwrap()
        .remove("clusterSelector");
    let their_roll = in_namespace("tenant", roll("theirs", json!({"members": ["shop"]})));

    let applied = hub
        .apply(vec![
            by_selector,
            by_namespace,
            their_roll,
            simple("ours", json!({})),
        ])
        .await;
    for document in &applied.documents[..2] {
        assert!(
            document.clusters == 0 && document.note.contains("trusted"),
            "{document:?}"
        );
    }
    east.update().await;
    assert_eq!(east.keys(), ["policy/default/ours"]);
    assert_eq!(hub.status("", "").await.unplaced.len(), 2);
}

#[tokio::test]
async fn a_read_only_token_cannot_write_or_read_a_secret() {
    let hub = Hub::start().await;
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull"}, "stringData": {"key": "marker"}});
    let inline = policy(
        "inline",
        json!({"namespaceSelector": {"include": ["*"]}}),
        &secret,
    );
    hub.apply(vec![secret, inline.clone()]).await;
    hub.add_cluster("east", &[]).await;
    let mut api = hub.api_with(&token(&hub, "viewer", v1::Role::ReadOnly).await);

    let denied = Code::PermissionDenied;
    let sources = || sources(&inline);
    refusal(
        denied,
        api.apply(v1::ApplyRequest {
            sources: sources(),
            ..Default::default()
        })
        .await,
    );
    refusal(
        denied,
        api.delete(v1::DeleteRequest {
            sources: sources(),
            ..Default::default()
        })
        .await,
    );
    refusal(
        denied,
        api.plan(v1::PlanRequest {
            sources: sources(),
            ..Default::default()
        })
        .await,
    );
    refusal(
        denied,
        api.approve(v1::ApproveRequest {
            policy: "inline".into(),
            ..Default::default()
        })
        .await,
    );
    refusal(
        denied,
        api.add_cluster(v1::AddClusterRequest {
            name: "east".into(),
            ..Default::default()
        })
        .await,
    );
    refusal(
        denied,
        api.label_cluster(v1::LabelClusterRequest {
            name: "east".into(),
            ..Default::default()
        })
        .await,
    );
    refusal(
        denied,
        api.remove_cluster(v1::RemoveClusterRequest {
            name: "east".into(),
        })
        .await,
    );
    refusal(
        denied,
        api.create_token(v1::CreateTokenRequest::default()).await,
    );
    refusal(denied, api.list_tokens(v1::ListTokensRequest {}).await);
    refusal(
        denied,
        api.revoke_token(v1::RevokeTokenRequest {
            name: "admin".into(),
        })
        .await,
    );
    refusal(
        denied,
        api.get(v1::GetRequest {
            kind: "secrets".into(),
            ..Default::default()
        })
        .await,
    );
    refusal(
        Code::NotFound,
        api.get(v1::GetRequest {
            name: "pull".into(),
            ..Default::default()
        })
        .await,
    );

    let all = api
        .get(v1::GetRequest::default())
        .await
        .unwrap()
        .into_inner()
        .documents;
    assert!(all.len() == 1 && !all[0].json.contains("marker"), "{all:?}");
    api.status(v1::StatusRequest::default()).await.unwrap();
    let for_admin = hub
        .api()
        .get(v1::GetRequest::default())
        .await
        .unwrap()
        .into_inner();
    assert!(for_admin.documents[0].json.contains("marker"));
}

#[tokio::test]
async fn a_revoked_token_loses_its_watch_and_stays_revoked() {
    let hub = Hub::start().await;
    let revoke = |name: &str| v1::RevokeTokenRequest { name: name.into() };
    refusal(
        Code::FailedPrecondition,
        hub.api().revoke_token(revoke("admin")).await,
    );
    let (old, deputy) = (
        hub.admin_token(),
        token(&hub, "deputy", v1::Role::Admin).await,
    );
    let mut watch = hub
        .api()
        .watch(v1::WatchRequest::default())
        .await
        .unwrap()
        .into_inner();
    watch.message().await.unwrap();

    hub.api_with(&deputy)
        .revoke_token(revoke("admin"))
        .await
        .unwrap();
    refusal(
        Code::Unauthenticated,
        patiently("the watch to end", watch.message()).await,
    );
    hub.restart().await;
    refusal(
        Code::Unauthenticated,
        hub.api_with(&old)
            .status(v1::StatusRequest::default())
            .await,
    );
    // A start writes a new admin token.
    let tokens = hub
        .api()
        .list_tokens(v1::ListTokensRequest {})
        .await
        .unwrap()
        .into_inner()
        .tokens;
    assert_eq!(
        tokens.iter().map(|token| &*token.name).collect::<Vec<_>>(),
        ["admin", "deputy"]
    );
    assert!(!hub.log().contains(&deputy));
}

#[tokio::test]
async fn failed_logins_are_limited_without_locking_out_a_good_token() {
    let hub = Hub::start().await;
    let attempt = async || {
        hub.api_with("wrong")
            .status(v1::StatusRequest::default())
            .await
            .unwrap_err()
            .code()
    };
    for _ in 0..FAILED_LOGINS {
        assert_eq!(attempt().await, Code::Unauthenticated);
    }
    eventually_eq("the limit", Code::ResourceExhausted, attempt).await;
    hub.status("", "").await;
}
