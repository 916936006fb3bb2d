//! The one task that starts all others. Dropping it stops them.

use std::sync::Arc;

use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tracing::Instrument;

use super::queue::SLOW;
use crate::engine::{
    cluster::{discovery, feeds},
    pruning::errands,
    state::Shared,
};

pub async fn run(shared: Arc<Shared>) {
    let mut tasks = JoinSet::new();
    tasks.spawn(feeds::follow_namespaces(shared.clone()).in_current_span());
    tasks.spawn(discovery::follow(shared.clone()).in_current_span());
    tasks.spawn(shared.lock().guard.saver().in_current_span());
    loop {
        let deadline = start_what_is_due(&shared, &mut tasks);
        tokio::select! {
            () = shared.signals.dispatch.notified() => {}
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
            Some(ended) = tasks.join_next() => {
                // Its unit stays unsettled, so nothing is pruned on the strength of it.
                if let Err(error) = ended {
                    tracing::error!(%error, "a task of the engine failed");
                }
            }
        }
    }
}

/// Gives the time at which to look again, unless called sooner.
fn start_what_is_due(shared: &Arc<Shared>, tasks: &mut JoinSet<()>) -> Option<Instant> {
    let (now, bulk_at_once) = (Instant::now(), shared.api.bulk_at_once());
    let mut state = shared.lock();
    let review = state.ring_alarms(now);
    state.record_verdicts();
    while let Some(id) = state.queue.pop(bulk_at_once, now) {
        if let Some(job) = state.begin(id) {
            tasks.spawn(job.run(shared.clone()).in_current_span());
        }
    }
    for feed in std::mem::take(&mut state.cache.new_feeds) {
        tasks.spawn(feeds::follow_objects(shared.clone(), feed).in_current_span());
    }
    if review {
        for errand in state.review() {
            tasks.spawn(errands::run(shared.clone(), errand).in_current_span());
        }
    }
    let room_opens = state.queue.has_waiting().then_some(now + SLOW);
    state.next_alarm().into_iter().chain(room_opens).min()
}
