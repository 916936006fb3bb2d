//! Status, waits and the other calls that read the fleet.

use std::time::Duration;

use futures::TryStreamExt;
use muster_proto::v1::{answer, query::Question};
use muster_tests::{simulated::Simulation, *};
use tonic::Code;

use super::{puppet::Puppet, refusal, simple, versioned};

async fn wait(hub: &Hub, filter: Option<v1::Filter>, timeout: Duration) -> v1::WaitResponse {
    let request = v1::WaitRequest {
        filter,
        timeout: timeout.try_into().ok(),
    };
    hub.api().wait(request).await.unwrap().into_inner()
}

async fn status(
    hub: &Hub,
    filter: v1::Filter,
    view: v1::View,
) -> tonic::Result<v1::StatusResponse> {
    let mut request = v1::StatusRequest {
        filter: Some(filter),
        view: view.into(),
        page_size: 3,
        ..Default::default()
    };
    let mut all = hub.api().status(request.clone()).await?.into_inner();
    while !all.next_page_token.is_empty() {
        request.page_token = all.next_page_token;
        let page = hub.api().status(request.clone()).await?.into_inner();
        assert_eq!(page.totals, all.totals);
        all.results.extend(page.results);
        all.clusters.extend(page.clusters);
        all.policies.extend(page.policies);
        all.next_page_token = page.next_page_token;
    }
    Ok(all)
}

#[tokio::test]
async fn pages_filters_reports_and_the_matrix_agree_on_one_fleet() {
    let hub = Hub::start().await;
    let simulation = Simulation::start(&hub, 8).await;
    // Applied out of order, so that their numbers in the index do not sort as their names do.
    for (name, severity) in [("d", "low"), ("b", "high"), ("a", "low"), ("c", "low")] {
        hub.apply(simple(name, json!({"severity": severity}))).await;
    }
    hub.apply(simple(
        "nowhere",
        json!({"clusterSelector": {"matchLabels": {"no": "such"}}}),
    ))
    .await;
    hub.wait_compliant().await;
    simulation.set_verdicts(|cluster, policy| match (cluster, policy) {
        ("sim-0003" | "sim-0006", "default/b") => State::NonCompliant,
        ("sim-0001", "default/c") => State::Pending,
        _ => State::Compliant,
    });
    simulation.set_online(|cluster| cluster != "sim-0005");
    let expected = v1::Counts {
        compliant: 25,
        non_compliant: 2,
        pending: 1,
        unknown: 4,
        waived: 0,
    };
    eventually_eq("the totals", Some(expected), async || {
        hub.status("", "").await.totals.unwrap().results
    })
    .await;

    let all = status(&hub, v1::Filter::default(), v1::View::Results)
        .await
        .unwrap();
    let order: Vec<_> = all
        .results
        .iter()
        .map(|row| (-row.state, &row.cluster, &row.policy))
        .collect();
    assert!(
        order.len() == 32 && order.is_sorted_by(|a, b| a < b),
        "{order:?}"
    );
    assert_eq!(all.unplaced[0].policy, "default/nowhere");
    let clusters = status(&hub, v1::Filter::default(), v1::View::Clusters)
        .await
        .unwrap()
        .clusters;
    assert_eq!(
        clusters
            .iter()
            .map(|cluster| &cluster.name[7..])
            .collect::<String>(),
        "36150247"
    );
    let policies = status(&hub, v1::Filter::default(), v1::View::Policies)
        .await
        .unwrap()
        .policies;
    assert_eq!(
        policies
            .iter()
            .map(|policy| &policy.policy[8..])
            .collect::<Vec<_>>(),
        ["b", "c", "a", "d", "nowhere"]
    );

    let count = async |filter| {
        status(&hub, filter, v1::View::Results)
            .await
            .map(|status| status.results.len())
    };
    let staging = v1::Filter {
        cluster_selector: "env=staging".into(),
        ..Default::default()
    };
    assert_eq!(count(staging.clone()).await.unwrap(), 8);
    assert_eq!(
        count(v1::Filter {
            severities: vec!["HIGH".into()],
            ..staging.clone()
        })
        .await
        .unwrap(),
        2
    );
    assert_eq!(
        count(v1::Filter {
            states: vec![State::NonCompliant.into()],
            ..staging
        })
        .await
        .unwrap(),
        1
    );
    refusal(Code::NotFound, count(filter("typo", "").unwrap()).await);
    refusal(Code::NotFound, count(filter("", "typo").unwrap()).await);
    refusal(
        Code::InvalidArgument,
        count(v1::Filter {
            cluster_selector: "a in (".into(),
            ..Default::default()
        })
        .await,
    );

    let stream = hub
        .api()
        .stream_results(v1::StreamResultsRequest::default())
        .await
        .unwrap()
        .into_inner();
    let streamed: Vec<_> = stream
        .map_ok(|response| response.results)
        .try_concat()
        .await
        .unwrap();
    let matrix = hub
        .api()
        .matrix(v1::MatrixRequest::default())
        .await
        .unwrap()
        .into_inner();
    let cells = matrix.rows.iter().flat_map(|row| {
        let cells = row
            .states
            .iter()
            .zip(&matrix.policies)
            .filter(|(state, _)| **state != 0);
        cells.map(|(&state, policy)| (-i32::from(state), &row.cluster, &policy.policy))
    });
    let mut cells: Vec<_> = cells.collect();
    assert_eq!(
        streamed
            .iter()
            .map(|row| (-row.state, &row.cluster, &row.policy))
            .collect::<Vec<_>>(),
        cells
    );
    cells.sort();
    assert_eq!(cells, order);
}

#[tokio::test]
async fn a_wait_never_succeeds_on_a_result_from_before_the_latest_apply() {
    let hub = Hub::start().await;
    let spec = || json!({"namespaceSelector": {"memberRoll": "tenants"}});
    hub.apply(vec![
        simple("p", spec()),
        roll("tenants", json!({"members": ["a"]})),
    ])
    .await;
    assert!(
        !wait(&hub, None, Duration::ZERO).await.satisfied,
        "there is no result at all"
    );
    let mut east = Puppet::join(&hub, "east", &[]).await;

    for change in [
        versioned("p", spec(), 2),
        roll("tenants", json!({"members": ["a", "b"]})),
    ] {
        east.tell([east.result("p", State::Compliant)]).await;
        assert!(wait(&hub, None, patience()).await.satisfied);
        hub.apply(change).await;
        east.tell([east.result("p", State::Compliant)]).await;
        let early = wait(&hub, None, Duration::from_millis(200)).await;
        assert_eq!((early.satisfied, early.state()), (false, State::Unknown));
        east.update().await;
    }
    east.tell([east.result("p", State::NonCompliant)]).await;
    hub.wait_for("east", "p", State::NonCompliant).await;
    assert_eq!(
        wait(&hub, None, Duration::ZERO).await.state(),
        State::NonCompliant
    );
}

#[tokio::test]
async fn a_members_status_counts_only_once_the_agent_has_every_policy() {
    let hub = Hub::start().await;
    hub.apply(simple("old", json!({}))).await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    let (old, before) = (east.result("old", State::Compliant), east.revision());
    let after = hub.apply(simple("new", json!({}))).await.revision;
    let mut state = async |answer: v1::MemberAnswer| {
        let answering = async {
            let query = east.query().await;
            assert_eq!(
                query.question,
                Some(Question::Member(v1::MemberQuery {
                    brief: false,
                    confirm: false,
                    namespace: "shop".into()
                }))
            );
            east.answer(query.id, answer::Result::Member(answer)).await;
        };
        let filter = v1::Filter {
            member: "shop".into(),
            ..Default::default()
        };
        tokio::join!(status(&hub, filter, v1::View::Results), answering)
            .0
            .unwrap()
            .totals
            .unwrap()
            .state()
    };
    let answer = |revision, unknown: &str| v1::MemberAnswer {
        revision,
        unknown: unknown.into(),
        policies: vec![old.clone()],
    };

    assert_eq!(state(answer(before, "")).await, State::Unknown);
    assert_eq!(
        state(answer(after, "it has not seen that namespace")).await,
        State::Unknown
    );
    assert_eq!(state(answer(after, "")).await, State::Compliant);
}

#[tokio::test]
async fn selections_and_rolls_follow_deltas_and_come_in_pages() {
    let hub = Hub::start().await;
    hub.apply(vec![
        simple("p", json!({"namespaceSelector": {"memberRoll": "tenants"}})),
        roll("tenants", json!({"members": ["a"]})),
    ])
    .await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    let names = |names: &str| names.chars().map(String::from).collect();
    let selection = |id: &str, reset, added, removed| v1::Selection {
        id: id.into(),
        reset,
        added: names(added),
        removed: names(removed),
        ..Default::default()
    };
    let member = |name: &str, state: v1::MemberState| v1::Member {
        namespace: name.into(),
        state: state.into(),
        reason: String::new(),
    };
    let members = |reset, members| v1::RollResult {
        roll: "default/tenants".into(),
        generation: 1,
        reset,
        members,
        ..Default::default()
    };
    east.report(v1::Report {
        selections: vec![
            selection("s1", true, "abcd", ""),
            selection("s2", true, "xyz", ""),
            selection("s1", false, "e", "b"),
        ],
        rolls: vec![
            members(
                true,
                vec![
                    member("a", v1::MemberState::Configured),
                    member("b", v1::MemberState::Pending),
                ],
            ),
            members(false, vec![member("a", v1::MemberState::Unspecified)]),
        ],
        ..Default::default()
    })
    .await;
    east.tell([v1::PolicyResult {
        selection: "s1".into(),
        ..east.result("p", State::Compliant)
    }])
    .await;
    hub.wait_for("east", "p", State::Compliant).await;

    assert_eq!(
        hub.selection("east", "p")
            .await
            .unwrap()
            .namespaces
            .concat(),
        "acde"
    );
    let mut request = v1::ListSelectionsRequest {
        cluster: "east".into(),
        page_size: 2,
        ..Default::default()
    };
    let mut pages = Vec::new();
    while pages.is_empty() || !request.page_token.is_empty() {
        let page = hub
            .api()
            .list_selections(request.clone())
            .await
            .unwrap()
            .into_inner();
        pages.push(
            page.selections
                .iter()
                .map(|selection| selection.namespaces.concat())
                .collect::<String>(),
        );
        request.page_token = page.next_page_token;
    }
    assert_eq!(pages, ["ac", "de", "xy", "z"]);

    let roll = hub.roll("east", "tenants").await.unwrap();
    assert_eq!(
        (roll.configured, roll.pending, roll.observed_generation),
        (0, 1, 1)
    );
    let waited = wait(
        &hub,
        Some(v1::Filter {
            roll: "tenants".into(),
            ..Default::default()
        }),
        Duration::ZERO,
    )
    .await;
    assert!(
        !waited.satisfied && waited.message.contains("member b"),
        "{waited:?}"
    );
}

#[tokio::test]
async fn placement_is_explained_even_for_a_cluster_that_is_away() {
    let hub = Hub::start().await;
    let only = |env| json!({"clusterSelector": {"matchLabels": {"env": env}}});
    hub.apply(vec![
        simple("here", only("prod")),
        simple("elsewhere", only("test")),
    ])
    .await;
    hub.add_cluster("east", &[("env", "prod")]).await;
    let explain = async |policies: &[&str]| {
        let policies = policies.iter().map(|&name| name.into()).collect();
        let request = v1::ExplainRequest {
            cluster: "east".into(),
            policies,
            ..Default::default()
        };
        hub.api().explain(request).await.unwrap().into_inner()
    };

    let placed = explain(&[]).await;
    assert!(placed.unknown.contains("no agent has joined"), "{placed:?}");
    assert!(
        matches!(&placed.explanations[..], [only] if only.policy == "default/here" && only.text.contains("env")),
        "{placed:?}"
    );
    assert!(
        explain(&["elsewhere"]).await.explanations[0]
            .text
            .starts_with("not placed")
    );
}

#[tokio::test]
async fn a_namespace_on_many_clusters_has_exact_totals_and_whole_rows_on_every_page() {
    let hub = Hub::start().await;
    let simulation = Simulation::start(&hub, 20).await;
    simulation.set_verdicts(|cluster, _| match cluster {
        "sim-0013" => State::NonCompliant,
        _ => State::Compliant,
    });
    hub.apply(simple("p", json!({}))).await;
    let results = async || hub.status("", "").await.totals.unwrap().results.unwrap();
    eventually_where("every verdict", results, |all| {
        all.compliant == 19 && all.unknown == 0
    })
    .await;

    let filter = v1::Filter {
        member: "team-001".into(),
        ..Default::default()
    };
    let all = status(&hub, filter, v1::View::Results).await.unwrap();
    assert_eq!(all.totals.unwrap().objects.unwrap().compliant, 19);
    assert_eq!(
        (all.results.len(), &*all.results[0].cluster),
        (20, "sim-0013")
    );
    for row in all.results {
        assert!(row.message.contains("team-001"), "{row:?}");
    }
}
