//! First convergence and new namespaces. Each subject gets a control plane of its own, set up alike.

use std::time::{Duration, Instant};

use muster_tests::measure::{Figure, Unit, percentile};
use muster_tests::observer::Observer;
use muster_tests::{Audit, Process};

use super::Sheet;
use crate::Options;
use crate::subjects::{self, FLOOR, MUSTER, Muster, OCM, OCM_LIFTED, Ocm, usage, wait_until_quiet};
use crate::workload::{self, FIRST, Stage};

pub const NAMESPACES: &str = "namespaces";
pub const MEDIAN_REACTION: &str = "new namespace to five objects, median";

const GAP: Duration = Duration::from_millis(500);
/// Long enough for OCM to finish one pass over 1,000 namespaces, which is its best case there.
const LONG_GAP: Duration = Duration::from_secs(12);
const SPACED_SAMPLES: u32 = 5;

/// A cluster on which no subject has run yet.
struct Trial {
    observer: Observer,
    stage: Stage,
}

impl Trial {
    async fn new(tenants: usize) -> Self {
        let stage = Stage::new(tenants).await;
        let observer = stage.observe().await;
        wait_until_quiet(&stage.plane, stage.plane.api_server()).await;
        Self { observer, stage }
    }

    fn begin(&self) -> (Audit, Instant) {
        (self.stage.plane.audit(), Instant::now())
    }

    async fn convergence(
        &self,
        (audit, start): (Audit, Instant),
        process: &Process,
        sheet: &mut Sheet<'_>,
    ) {
        let Stage { plane, tenants } = &self.stage;
        sheet.count(NAMESPACES, tenants.len());
        sheet.time(
            "first convergence",
            self.observer.time_until(tenants, Some(FIRST), start).await,
        );
        wait_until_quiet(plane, process).await;
        let per_object = audit.calls().len() as f64 / (5 * tenants.len()) as f64;
        sheet.add(
            "first convergence, requests per object",
            per_object,
            Unit::Count,
        );
    }

    async fn arrivals(&self, count: u32, process: &Process, sheet: &mut Sheet<'_>) {
        let plane = &self.stage.plane;
        let (audit, before) = (plane.audit(), usage(process).cpu);
        let added = self
            .stage
            .add_tenants(&format!("p{}", process.pid()), count, GAP)
            .await;
        let times = workload::reactions(&self.observer, &added, FIRST).await;
        wait_until_quiet(plane, process).await;
        sheet.time(MEDIAN_REACTION, percentile(&times, 50));
        sheet.time("new namespace to five objects, p95", percentile(&times, 95));
        sheet.time(
            "CPU per new namespace",
            (usage(process).cpu - before) / count,
        );
        let requests = audit.matching(|call| call.verb != "watch").len() as f64;
        sheet.add(
            "requests per new namespace, watches aside",
            requests / f64::from(count),
            Unit::Count,
        );
        sheet.add("peak memory", usage(process).peak_mib, Unit::Mebibytes);
    }

    async fn spaced_arrivals(&self, count: u32, process: &Process, sheet: &mut Sheet<'_>) {
        let before = usage(process).cpu;
        let added = self.stage.add_tenants("spaced", count, LONG_GAP).await;
        let times = workload::reactions(&self.observer, &added, FIRST).await;
        wait_until_quiet(&self.stage.plane, process).await;
        sheet.time(
            "namespaces 12 s apart: reaction, median",
            percentile(&times, 50),
        );
        sheet.time(
            "namespaces 12 s apart: CPU for each",
            (usage(process).cpu - before) / count,
        );
    }

    async fn muster(&self, options: &Options, figures: &mut Vec<Figure>) {
        let sheet = &mut Sheet::new(MUSTER, figures);
        let muster = Muster::start(&self.stage.plane).await;
        wait_until_quiet(&self.stage.plane, &muster.agent).await;
        let start = self.begin();
        muster.hub.apply(workload::policies(FIRST)).await;
        self.convergence(start, &muster.agent, sheet).await;
        self.arrivals(options.samples, &muster.agent, sheet).await;
        sheet.add(
            "the hub's peak memory",
            usage(&muster.hub).peak_mib,
            Unit::Mebibytes,
        );
    }

    async fn floor(&self, options: &Options, figures: &mut Vec<Figure>) {
        let sheet = &mut Sheet::new(FLOOR, figures);
        let start = self.begin();
        let floor = subjects::floor(&self.stage.plane, "serve");
        self.convergence(start, &floor, sheet).await;
        self.arrivals(options.samples, &floor, sheet).await;
    }
}

pub async fn compare(options: &Options, tenants: usize, figures: &mut Vec<Figure>) {
    Trial::new(tenants).await.floor(options, figures).await;
    Trial::new(tenants).await.muster(options, figures).await;
    let Some((binary, crd)) = options.ocm.as_ref().zip(options.ocm_crd.as_ref()) else {
        return;
    };
    for (subject, lifted) in [(OCM_LIFTED, true), (OCM, false)] {
        let (trial, sheet) = (Trial::new(tenants).await, &mut Sheet::new(subject, figures));
        let ocm = Ocm::start(&trial.stage.plane, binary, crd, lifted).await;
        let start = trial.begin();
        ocm.apply_workload(&trial.stage.plane).await;
        trial.convergence(start, &ocm.process, sheet).await;
        trial.arrivals(options.samples, &ocm.process, sheet).await;
        if lifted && tenants > 10 {
            trial
                .spaced_arrivals(SPACED_SAMPLES.min(options.samples), &ocm.process, sheet)
                .await;
        }
    }
}

/// Filling this many namespaces takes minutes, so the floor runs on the cluster that muster filled.
pub async fn large(options: &Options, tenants: usize, figures: &mut Vec<Figure>) {
    let trial = Trial::new(tenants).await;
    trial.muster(options, figures).await;
    let floor = subjects::floor(&trial.stage.plane, "serve-new");
    floor.wait_for_output(crate::floor::READY).await;
    wait_until_quiet(&trial.stage.plane, &floor).await;
    trial
        .arrivals(options.samples, &floor, &mut Sheet::new(FLOOR, figures))
        .await;
}
