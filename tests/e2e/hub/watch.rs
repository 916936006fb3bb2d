//! Watches: resuming, filters, and clients that stall.

use muster_hub::limits::WATCH_CLIENTS;
use muster_proto::v1::event::Change;
use muster_tests::*;
use tonic::{Code, Streaming};

use super::{puppet::Puppet, refusal, simple};

struct Watch {
    stream: Streaming<v1::WatchResponse>,
    cursor: String,
    missed: bool,
    /// Each event so far, in brief.
    seen: Vec<String>,
}

impl Watch {
    /// On a connection of its own, so that it stalls alone.
    async fn open(hub: &Hub, request: v1::WatchRequest) -> Self {
        let channel = muster_proto::connect(&hub.address().to_string(), hub.ca_pem(), None)
            .await
            .unwrap();
        let mut api = v1::hub_service_client::HubServiceClient::with_interceptor(
            channel,
            muster_proto::Bearer::new(&hub.admin_token()).unwrap(),
        );
        let stream = api.watch(request).await.unwrap().into_inner();
        let mut watch = Self {
            stream,
            cursor: String::new(),
            missed: false,
            seen: Vec::new(),
        };
        watch.read().await;
        watch
    }

    async fn read(&mut self) {
        let response = patiently("events", self.stream.message())
            .await
            .unwrap()
            .unwrap();
        self.cursor = response.cursor;
        self.missed |= response.missed;
        self.seen.extend(
            response
                .events
                .into_iter()
                .map(|event| match event.change.unwrap() {
                    Change::Selection(change) => {
                        format!("+{}-{}", change.added.concat(), change.removed.concat())
                    }
                    Change::Result(result) => result.state().to_string(),
                    Change::Connection(connection) => format!("connected={}", connection.connected),
                    Change::Document(outcome) => outcome.document.unwrap().name,
                }),
        );
    }

    async fn until(&mut self, last: &str) -> &[String] {
        while self.seen.last().is_none_or(|seen| seen != last) {
            self.read().await;
        }
        &self.seen
    }
}

fn moved(namespace: &str, enters: bool) -> v1::Selection {
    let (names, none) = (vec![namespace.to_owned()], Vec::new());
    let (added, removed) = if enters { (names, none) } else { (none, names) };
    v1::Selection {
        id: "s".into(),
        added,
        removed,
        ..Default::default()
    }
}

async fn select(puppet: &mut Puppet, selections: Vec<v1::Selection>) {
    puppet
        .report(v1::Report {
            selections,
            ..Default::default()
        })
        .await;
}

#[tokio::test]
async fn a_watch_resumes_where_it_stopped_and_says_when_it_cannot() {
    let hub = Hub::start().await;
    let mut first = Watch::open(&hub, v1::WatchRequest::default()).await;
    hub.apply(simple("p", json!({}))).await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    select(&mut east, vec![moved("a", true)]).await;
    assert_eq!(
        first.until("+a-").await,
        ["p", "east", "connected=true", "+a-"]
    );
    let resume = v1::WatchRequest {
        cursor: first.cursor.clone(),
        ..Default::default()
    };
    drop(first);

    select(&mut east, vec![moved("b", true), moved("a", false)]).await;
    east.tell([east.result("p", State::NonCompliant)]).await;
    hub.wait_for("east", "p", State::NonCompliant).await;
    let mut second = Watch::open(&hub, resume.clone()).await;
    assert_eq!(
        second.until("NonCompliant").await,
        ["+b-", "+-a", "NonCompliant"]
    );
    assert!(!second.missed);

    let filter = Some(v1::Filter {
        member: "b".into(),
        ..Default::default()
    });
    assert_eq!(
        Watch::open(
            &hub,
            v1::WatchRequest {
                filter,
                replay: 10,
                ..Default::default()
            }
        )
        .await
        .seen,
        ["+b-"]
    );

    // A reconnection that changes nothing is no news.
    east.resume(&hub).await;
    select(
        &mut east,
        vec![v1::Selection {
            reset: true,
            ..moved("b", true)
        }],
    )
    .await;
    east.tell([east.result("p", State::NonCompliant)]).await;
    select(&mut east, vec![moved("c", true)]).await;
    let mut news = second.until("+c-").await[3..].to_vec();
    // The hub may see the old stream end before the new one starts.
    news.retain(|event| !event.starts_with("connected="));
    assert_eq!(news, ["+c-"]);

    hub.restart().await;
    assert!(Watch::open(&hub, resume).await.missed);
}

#[tokio::test]
async fn s3_a_stalled_watch_gets_the_last_of_100_000_flips_and_holds_up_no_other() {
    let hub = Hub::start().await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    select(
        &mut east,
        vec![v1::Selection {
            description: "d".repeat(500),
            ..moved("steady", true)
        }],
    )
    .await;
    let mut stalled = Watch::open(&hub, v1::WatchRequest::default()).await;
    let mut live = Watch::open(&hub, v1::WatchRequest::default()).await;

    // Each round flips 500 labels there and back, and the live client sees every round.
    for round in 0..100 {
        let flips = (0..1_000).map(|n| moved(&format!("n{}", n % 500), n < 500));
        select(
            &mut east,
            flips
                .chain([moved(&format!("round{round}"), true)])
                .collect(),
        )
        .await;
        live.until(&format!("+round{round}-")).await;
    }
    let seen = stalled.until("+round99-").await;
    assert!(
        seen.len() < live.seen.len() / 3,
        "{} of {}",
        seen.len(),
        live.seen.len()
    );
    assert_eq!(seen[seen.len() - 2], "+-n499");
    assert!(!stalled.missed);
}

#[tokio::test]
async fn watches_past_the_limit_are_refused_until_one_closes() {
    let hub = Hub::start().await;
    let open = async || hub.api().watch(v1::WatchRequest::default()).await;
    let mut watches = Vec::new();
    for _ in 0..WATCH_CLIENTS {
        watches.push(open().await.unwrap());
    }
    refusal(Code::ResourceExhausted, open().await);
    watches.pop();
    eventually("a free seat", open).await;
}
