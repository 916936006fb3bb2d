//! The hub's half of a plan.

use futures::TryStreamExt;
use muster_proto::v1::{answer, item::Content, plan_response::Part, query::Question};
use muster_tests::*;

use super::{pruning, puppet::Puppet, simple, versioned};

async fn plan(hub: &Hub, documents: impl Objects, delete: bool) -> Vec<Part> {
    let request = v1::PlanRequest {
        sources: sources(documents),
        delete,
        ..Default::default()
    };
    let stream = hub.api().plan(request).await.unwrap().into_inner();
    let responses: Vec<_> = stream.try_collect().await.unwrap();
    let parts = responses.into_iter().filter_map(|response| response.part);
    parts
        .filter(|part| !matches!(part, Part::Progress(_)))
        .collect()
}

/// Answers that one ConfigMap would change in one namespace, and returns the question.
async fn answer_plan(puppet: &mut Puppet) -> v1::PlanQuery {
    let query = puppet.query().await;
    let change = v1::PlannedChange {
        action: v1::Action::Update.into(),
        namespaces: vec!["shop".into()],
        diff: "+x".into(),
        ..Default::default()
    };
    puppet
        .answer(
            query.id,
            answer::Result::Plan(v1::ClusterPlan {
                changes: vec![change],
                policies: Vec::new(),
            }),
        )
        .await;
    match query.question {
        Some(Question::Plan(plan)) => plan,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_plan_groups_equal_changes_lists_silent_clusters_and_stores_nothing() {
    let hub = Hub::start().await;
    let prod = || json!({"clusterSelector": {"matchLabels": {"env": "prod"}}});
    hub.apply(vec![simple("p", prod()), simple("same", json!({}))])
        .await;
    let mut east = Puppet::join(&hub, "east", &[("env", "prod")]).await;
    let mut west = Puppet::join(&hub, "west", &[("env", "prod")]).await;
    hub.add_cluster("away", &[("env", "prod")]).await;
    hub.add_cluster("unconcerned", &[]).await;
    let revision = hub.status("", "").await.revision;

    let proposed = vec![versioned("p", prod(), 2), simple("same", json!({}))];
    let (parts, asked, _) = tokio::join!(
        plan(&hub, proposed, false),
        answer_plan(&mut east),
        answer_plan(&mut west)
    );
    assert_eq!(
        asked
            .items
            .iter()
            .map(|item| &*item.key)
            .collect::<Vec<_>>(),
        ["policy/default/p"]
    );
    let [Part::Change(group), Part::Summary(summary)] = &parts[..] else {
        panic!("{parts:?}")
    };
    assert_eq!(
        (
            group.count,
            group.clusters,
            summary.updates,
            summary.clusters
        ),
        (2, 2, 2, 3)
    );
    assert_eq!(
        summary
            .silent
            .iter()
            .map(|silent| &*silent.cluster)
            .collect::<Vec<_>>(),
        ["away"]
    );

    assert_eq!(hub.status("", "").await.revision, revision);
    assert!(
        east.resume(&hub)
            .await
            .items
            .iter()
            .all(|item| item.content.is_none())
    );
}

#[tokio::test]
async fn a_plan_sends_what_rolls_labels_and_deletions_would_send() {
    let hub = Hub::start().await;
    let mut policy = pruning("p", 1);
    policy["spec"]["clusterSelector"] = json!({"matchLabels": {"env": "prod"}});
    policy["spec"]["namespaceSelector"] = json!({"memberRoll": "tenants"});
    hub.apply(vec![
        policy.clone(),
        roll("tenants", json!({"members": ["a"]})),
    ])
    .await;
    let mut east = Puppet::join(&hub, "east", &[("env", "prod")]).await;
    let mut ask = async |document: Value, delete| {
        let (_, mut query) = tokio::join!(plan(&hub, document, delete), answer_plan(&mut east));
        assert_eq!(query.items.len(), 1, "{query:?}");
        query.items.remove(0).content.unwrap()
    };

    assert!(matches!(
        ask(roll("tenants", json!({"members": []})), false).await,
        Content::Roll(_)
    ));
    assert!(matches!(ask(policy, true).await, Content::Withdrawal(_)));
    let unlabelled = json!({"apiVersion": "cluster.open-cluster-management.io/v1", "kind": "ManagedCluster", "metadata": {"name": "east"}});
    assert!(matches!(
        ask(unlabelled, false).await,
        Content::Withdrawal(_)
    ));
}
