//! Keeps the catalog fresh: often while a kind is missing, seldom otherwise.
//!
//! Asking needs no rights and covers aggregated APIs; a watch on CRDs would do neither.

use std::{sync::Arc, time::Duration};

use muster_proto::retry::Backoff;
use tokio::time::{Instant, sleep};

use super::{
    api::{Api, Failure, within_deadline},
    catalog::Served,
};
use crate::engine::state::Shared;

const SHORTEST_GAP: Duration = Duration::from_millis(100);
const WHILE_LACKING: Duration = Duration::from_secs(8);
const AT_REST: Duration = Duration::from_secs(600);

pub async fn follow(shared: Arc<Shared>) {
    let mut backoff = Backoff::new(SHORTEST_GAP, WHILE_LACKING);
    loop {
        shared.lock().catalog.start_refresh();
        let outcome = discover(&shared.api).await;
        let outcome = outcome.map_err(|failure| format!("cannot discover kinds: {failure}"));
        shared.lock().discovered(outcome);
        let rested = Instant::now() + AT_REST;
        sleep(SHORTEST_GAP).await;
        loop {
            tokio::select! {
                () = sleep(backoff.next()) => {}
                () = shared.signals.discover.notified() => break backoff.reset(),
            }
            if shared.lock().catalog.is_lacking() || Instant::now() >= rested {
                break;
            }
        }
    }
}

/// The kinds, and the server's version.
async fn discover(api: &Api) -> Result<(Served, String), Failure> {
    let client = api.client();
    let (core, groups, version) = tokio::try_join!(
        within_deadline(client.list_core_api_versions_aggregated()),
        within_deadline(client.list_api_groups_aggregated()),
        within_deadline(client.apiserver_version()),
    )?;
    if core.items.is_empty() {
        let why = "the server has no aggregated discovery, which Kubernetes 1.27 brought";
        return Err(Failure::NoReply(why.into()));
    }
    let served = Served::new(core.items.into_iter().chain(groups.items));
    Ok((served, version.git_version))
}
