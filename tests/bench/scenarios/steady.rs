//! Life on a converged cluster. The floor takes its turn on the same one while the agent is down.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Namespace;
use kube::runtime::watcher;
use muster_tests::measure::{Figure, Unit};
use muster_tests::observer::Observer;
use muster_tests::*;

use super::Sheet;
use crate::Options;
use crate::floor::{READY, drifting_object};
use crate::subjects::{self, FLOOR, MUSTER, Muster, usage, wait_until_quiet};
use crate::workload::{self, FIRST, REVISION, Stage};

const GAP: Duration = Duration::from_millis(100);
const DURING_BULK: &str = "new namespace during a bulk update (floor: idle)";

pub async fn run(options: &Options, tenants: usize, figures: &mut Vec<Figure>) {
    let stage = Stage::new(tenants).await;
    let plane = &stage.plane;
    let muster = Muster::converged(plane, workload::policies(FIRST)).await;
    let observer = stage.observe().await;
    wait_until_quiet(plane, &muster.agent).await;

    let sheet = &mut Sheet::new(MUSTER, figures);
    sheet.count("objects", 5 * tenants);
    idle(
        plane,
        &muster,
        Duration::from_secs(options.idle_seconds),
        sheet,
    )
    .await;
    drift(&stage, &observer, options.samples, sheet).await;
    watch_client(&stage, &muster.hub, options.samples, sheet).await;
    wait_until_quiet(plane, &muster.agent).await;
    muster.agent.kill();

    let sheet = &mut Sheet::new(FLOOR, figures);
    let floors = ["repair", "serve-new"].map(|job| subjects::floor(plane, job));
    for floor in &floors {
        floor.wait_for_output(READY).await;
    }
    wait_until_quiet(plane, &floors[0]).await;
    drift(&stage, &observer, options.samples, sheet).await;
    let added = stage.add_tenants("floor", options.samples, GAP).await;
    sheet.spread(
        DURING_BULK,
        &workload::reactions(&observer, &added, FIRST).await,
    );
    drop(floors);

    let sheet = &mut Sheet::new(MUSTER, figures);
    restart(plane, &muster, sheet).await;
    bulk_update(&stage, &muster, &observer, options.samples, sheet).await;
}

async fn idle(plane: &ControlPlane, muster: &Muster, period: Duration, sheet: &mut Sheet<'_>) {
    let (audit, before) = (plane.audit(), usage(&muster.agent).cpu);
    tokio::time::sleep(period).await;
    let share = (usage(&muster.agent).cpu - before).div_duration_f64(period);
    sheet.add("idle: share of a core", share * 100.0, Unit::Percent);
    sheet.count("idle: writes", audit.writes().len());
}

async fn drift(stage: &Stage, observer: &Observer, samples: u32, sheet: &mut Sheet<'_>) {
    let (object, mut times) = (drifting_object(), Vec::new());
    for index in 0..samples {
        tokio::time::sleep(GAP).await;
        let (tenant, sent) = (stage.scattered(index), Instant::now());
        let change = json!({"metadata": {"labels": {REVISION: "drifted"}}});
        stage
            .plane
            .patch("ConfigMap", tenant, metadata(&object, "name"), change)
            .await;
        times.push(observer.time_until(&[tenant], Some(FIRST), sent).await);
    }
    sheet.spread("drift to repair", &times);
}

/// How much later a client of the hub hears of a new namespace than a client of the API server.
async fn watch_client(stage: &Stage, hub: &Hub, samples: u32, sheet: &mut Sheet<'_>) {
    let mut direct = watcher(
        kube::Api::<Namespace>::all(stage.plane.client()),
        Default::default(),
    )
    .boxed();
    while !matches!(
        direct.try_next().await.expect("namespaces"),
        Some(watcher::Event::InitDone)
    ) {}
    let mut through_hub = hub
        .api()
        .watch(v1::WatchRequest::default())
        .await
        .expect("a watch")
        .into_inner();
    let mut delays = Vec::new();
    for index in 0..samples {
        let name = format!("{}-watched-{index}", stage.scattered(index));
        let at_server = async {
            direct.try_next().await.expect("a namespace event");
            Instant::now()
        };
        let at_client = async {
            let names_it = |event: &v1::Event| matches!(&event.change, Some(v1::event::Change::Selection(change)) if change.added.contains(&name));
            while !through_hub
                .message()
                .await
                .expect("events")
                .expect("an open watch")
                .events
                .iter()
                .any(names_it)
            {}
            Instant::now()
        };
        let create = async {
            tokio::time::sleep(GAP).await;
            stage.plane.create_namespace(&name, baseline::TENANT).await;
        };
        let (server, client, ()) = patiently("events", async {
            tokio::join!(at_server, at_client, create)
        })
        .await;
        delays.push(client - server);
    }
    sheet.spread("API server's namespace event to a watch client's", &delays);
}

async fn restart(plane: &ControlPlane, muster: &Muster, sheet: &mut Sheet<'_>) {
    let (audit, start) = (plane.audit(), Instant::now());
    muster.agent.start();
    muster.wait().await;
    sheet.time("restart to compliant", start.elapsed());
    wait_until_quiet(plane, &muster.agent).await;
    sheet.count("restart: requests", audit.calls().len());
    sheet.count(
        "restart: requests for single objects",
        audit.matching(|call| !call.namespace.is_empty()).len(),
    );
    sheet.count("restart: writes", audit.writes().len());
    sheet.add(
        "restart: peak memory",
        usage(&muster.agent).peak_mib,
        Unit::Mebibytes,
    );
}

async fn bulk_update(
    stage: &Stage,
    muster: &Muster,
    observer: &Observer,
    samples: u32,
    sheet: &mut Sheet<'_>,
) {
    const SECOND: &str = "2";
    let start = Instant::now();
    muster.hub.apply(workload::policies(SECOND)).await;
    tokio::time::sleep(GAP).await;
    let mut added = stage.add_tenants("bulk", samples, GAP).await;
    let took = observer
        .time_until(&stage.tenants, Some(SECOND), start)
        .await;
    sheet.time("bulk update of every object", took);
    added.retain(|(_, sent)| *sent < start + took);
    sheet.count("new namespaces that came during it", added.len());
    if !added.is_empty() {
        sheet.spread(
            DURING_BULK,
            &workload::reactions(observer, &added, SECOND).await,
        );
    }
}
