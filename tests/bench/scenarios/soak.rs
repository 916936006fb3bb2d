//! Endless churn of a fixed size, so that anything that grows is a leak.

use std::time::{Duration, Instant};

use muster_tests::baseline::TENANT;
use muster_tests::measure::{Figure, Unit};
use muster_tests::*;

use super::Sheet;
use crate::Options;
use crate::subjects::usage;

const SAMPLES: [&str; 4] = ["at 25%", "at 50%", "at 75%", "at the end"];
const ROUND: Duration = Duration::from_millis(500);

pub async fn run(options: &Options, figures: &mut Vec<Figure>) {
    let (hub, [east]) = fleet(["east"]).await;
    east.create_all(
        (0..options.size(200)).map(|number| namespace(&format!("team-{number}"), TENANT)),
    )
    .await;
    hub.apply(baseline::DOCUMENTS).await;
    hub.wait_compliant().await;

    let period = Duration::from_secs_f64(options.soak_minutes * 60.0 / SAMPLES.len() as f64);
    let (mut ticks, mut round) = (tokio::time::interval(ROUND), 0);
    for moment in SAMPLES {
        let start = Instant::now();
        while start.elapsed() < period {
            ticks.tick().await;
            churn(&hub, &east, round).await;
            round += 1;
        }
        hub.settle(&east).await;
        hub.wait_compliant().await;
        let sheet = &mut Sheet::new(moment, figures);
        sheet.count("rounds of churn", round);
        for (name, server) in [("agent", &east.agent), ("hub", &hub)] {
            let used = usage(server);
            sheet.add(
                &format!("{name}: memory"),
                used.resident_mib,
                Unit::Mebibytes,
            );
            let tasks = server.metric("muster_tasks").await;
            sheet.add(&format!("{name}: tasks"), tasks, Unit::Count);
            sheet.count(&format!("{name}: threads"), used.threads);
            sheet.count(&format!("{name}: files and connections"), used.descriptors);
        }
    }
}

/// Every name is new, so that whatever is kept by name and never dropped shows.
async fn churn(hub: &Hub, east: &Cluster, round: usize) {
    let name = format!("passing-{round}");
    let selector = json!({"namespaceSelector": {"include": [name]}});
    let passing_policy = policy(&name, selector, config_map(&name, json!({})));
    east.create_namespace(&name, TENANT).await;
    hub.apply(&passing_policy).await;
    east.wait_for("ConfigMap", &name, &name).await;
    east.wait_for("NetworkPolicy", &name, "default-deny").await;
    east.delete("NetworkPolicy", &name, "default-deny").await;
    east.wait_for("NetworkPolicy", &name, "default-deny").await;
    hub.status("", "").await;
    hub.api()
        .watch(v1::WatchRequest::default())
        .await
        .expect("a watch");
    hub.delete_confirmed(passing_policy).await;
    east.delete_namespace(&name).await;
    match round % 60 {
        19 => east.link.cut(),
        39 => east.api.expire_watches(|_| true),
        59 => east.api.tcp().cut(),
        _ => {}
    }
}
