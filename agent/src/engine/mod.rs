//! Enforces policies on one target cluster.
#![allow(dead_code, unused_variables)]

mod metrics;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use muster_proto::v1;
use tokio::sync::watch;

pub use metrics::EngineMetrics;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Desired {
    pub items: BTreeMap<String, v1::Item>,
    pub revision: u64,
    pub snapshot: bool,
    pub went_back: bool,
    pub restored: bool,
    pub ownership_key: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuardLimits {
    pub objects: u32,
    pub percent: u32,
    pub window: Duration,
}

impl Default for GuardLimits {
    fn default() -> Self {
        Self {
            objects: 20,
            percent: 25,
            window: Duration::from_secs(600),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    pub scope_roll: Option<String>,
    pub guard: GuardLimits,
    pub state_dir: Option<PathBuf>,
    pub metrics: EngineMetrics,
}

#[derive(Clone)]
pub struct Engine;

pub struct Reports;

impl Reports {
    pub async fn next(&mut self) -> v1::Report {
        std::future::pending().await
    }
}

impl Engine {
    pub fn start(client: watch::Receiver<kube::Client>, options: EngineOptions) -> Self {
        Self
    }
    pub fn set_desired(&self, desired: &Desired) {}
    pub fn set_standby(&self, standby: bool) {}
    pub fn reports(&self) -> Reports {
        Reports
    }
    pub async fn answer(&self, query: v1::Query) -> v1::Answer {
        v1::Answer {
            id: query.id,
            result: Some(v1::answer::Result::Error(
                "the engine is not built yet".into(),
            )),
        }
    }
    pub fn stop(&self) {}
}
