//! How long the dashboard takes to draw a large fleet:
//! `cargo test --release --test e2e drawing -- --ignored --nocapture`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use muster_tests::{simulated::Simulation, *};

use super::{browser::Browser, dashboard::serve};

const POLICIES: usize = 100;
const LOADS: usize = 5;

/// Milliseconds from the start of the page's load to the frame after its first drawing.
const DRAWN: &str = "performance.getEntriesByName('drawn')[0]?.startTime";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark"]
async fn the_dashboard_draws_a_large_fleet() {
    let Some(mut browser) = Browser::start().await else {
        return;
    };
    let clusters = setting("MUSTER_CLUSTERS").unwrap_or(3000);
    let hub = Hub::start().await;
    let fleet = Simulation::start(&hub, clusters).await;
    fleet.set_verdicts(|cluster, policy| {
        let hash = |text| BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
        match (hash((policy, "")) % 8, hash((policy, cluster)) % 200) {
            (0, 0..4) => State::NonCompliant,
            (1, 0) => State::Waived,
            _ => State::Compliant,
        }
    });
    let spec = json!({"namespaceSelector": {"memberRoll": "tenants"}});
    let policies = (0..POLICIES).map(|number| {
        policy(
            &format!("policy-{number:02}"),
            spec.clone(),
            config_map("settings", json!({})),
        )
    });
    hub.apply(
        policies
            .chain([roll("tenants", json!({"members": ["team-*"]}))])
            .collect::<Vec<_>>(),
    )
    .await;
    let results = async || hub.status("", "").await.totals.unwrap().results.unwrap();
    eventually_where("every verdict", results, |all| all.unknown == 0).await;
    fleet.set_online(|cluster| cluster != "sim-0007");
    hub.wait_connected("sim-0007", false).await;

    let (_ui, url) = serve(&hub).await;
    for page in [
        "fleet",
        "fleet?selector=region=r1",
        "clusters",
        "cluster?name=sim-0001",
        "policies",
        "policy?name=default/policy-00",
        "policy?name=default/policy-55&cluster=sim-0001",
        "rolls",
        "roll?name=default/tenants",
        "namespace?name=team-001",
        "namespace?name=team-001&cluster=sim-0001",
        "object?cluster=sim-0001&member=team-001&kind=ConfigMap&name=policy-55",
        "feed",
        "search?q=01",
    ] {
        let mut times = Vec::new();
        for _ in 0..LOADS {
            browser.open("about:blank").await;
            browser.open(&format!("{url}#{page}")).await;
            times.push(eventually(page, async || browser.eval(DRAWN).await.as_f64()).await);
        }
        assert_eq!(
            browser
                .eval("document.querySelector('.notice')?.textContent")
                .await,
            Value::Null
        );
        times.sort_by(f64::total_cmp);
        notice(&format!(
            "{clusters} clusters, {POLICIES} policies, #{page}: median {:.0} ms",
            times[LOADS / 2]
        ));
        browser
            .screenshot(&format!(
                "large-{}",
                page.replace(['?', '&', '/', '='], "-")
            ))
            .await;
    }
}
