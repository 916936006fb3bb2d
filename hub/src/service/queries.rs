//! The streaming calls that read the index.

use std::sync::Arc;

use muster_proto::v1::{StreamResultsResponse, WatchResponse};
use prometheus_client::metrics::gauge::Gauge;
use tonic::Status;

use super::{Outlet, questions::Freshness};
use crate::{
    Name,
    hub::Core,
    index::{Criteria, Detail},
    limits::{AGENT_TIMEOUT, CHUNK_BYTES, WATCH_CLIENTS},
    paging::chunks,
};

/// How many clusters' results are made at a time.
const CLUSTERS_AT_ONCE: usize = 16;

pub async fn stream_results(
    core: Arc<Core>,
    criteria: Criteria,
    detail: Detail,
    outlet: Outlet<StreamResultsResponse>,
) -> Result<(), Status> {
    let answers = core
        .member_answers(&criteria, None, Freshness::Cached, AGENT_TIMEOUT)
        .await?;
    let names: Vec<Name> = core
        .fleet
        .read()
        .scope(&criteria)?
        .clusters()
        .iter()
        .map(|cluster| cluster.name.clone())
        .collect();
    for names in names.chunks(CLUSTERS_AT_ONCE) {
        let messages = {
            let index = core.fleet.read();
            let clusters = names
                .iter()
                .filter_map(|name| index.cluster(name).ok())
                .collect();
            chunks(
                index
                    .scope_over(&criteria, clusters)
                    .with_answers(answers.as_ref())
                    .results(detail),
                CHUNK_BYTES,
            )
        };
        for results in messages {
            outlet.send(StreamResultsResponse { results }).await?;
        }
    }
    Ok(())
}

/// One of the watches that the hub allows.
pub struct Seat(Gauge);

impl Seat {
    pub fn take(core: &Core) -> Result<Self, Status> {
        let seat = Self(core.options.metrics.watch_clients.clone());
        if seat.0.inc() >= WATCH_CLIENTS as i64 {
            return Err(Status::resource_exhausted(format!(
                "the hub allows {WATCH_CLIENTS} watches at a time"
            )));
        }
        Ok(seat)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub async fn watch(
    core: Arc<Core>,
    _seat: Seat,
    criteria: Criteria,
    (mut number, missed): (u64, bool),
    outlet: Outlet<WatchResponse>,
) -> Result<(), Status> {
    let mut changes = core.fleet.subscribe();
    let first = core.fleet.read().events_after(&criteria, &mut number);
    outlet
        .send(WatchResponse {
            missed: missed || first.missed,
            ..first
        })
        .await?;
    loop {
        outlet.has_room().await?;
        let response = core.fleet.read().events_after(&criteria, &mut number);
        if response.missed || !response.events.is_empty() {
            outlet.send(response).await?;
        } else {
            changes.changed().await.map_err(|_| crate::stopping())?;
        }
    }
}
