//! The model's work that no caller asks for.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use crate::{hub::Core, index::Index};

/// The least time between two reviews of agents' reports.
const REVIEW_GAP: Duration = Duration::from_millis(10);
const TICK: Duration = Duration::from_secs(1);

/// Acts on edits that others make in the store.
pub async fn follow_store(core: Arc<Core>) {
    loop {
        core.store.changed().await;
        let mut model = core.model.lock().await;
        model.follow(core.store.take_changes()).await;
    }
}

/// Acts on what agents report: claims, kinds, counts of deletions and finished withdrawals.
pub async fn follow_agents(core: Arc<Core>) {
    let mut changes = core.fleet.subscribe();
    loop {
        let mut model = core.model.lock().await;
        let notices = core.fleet.drain(Index::take_notices);
        model.take_facts(notices.facts).await;
        let start = Instant::now();
        for (policy, kinds) in notices.kinds {
            model.learn_kinds(&policy, kinds);
        }
        for policy in notices.prunes {
            model.counting.entry(policy).or_default();
        }
        model.review_prunes();
        let is_timing = model.counting.values().any(Option::is_some);
        drop(model);
        // A review looks at every cluster of a policy, so on a large fleet they come less often.
        sleep(REVIEW_GAP.max(start.elapsed() * 4)).await;
        let _ = timeout(
            if is_timing { TICK } else { Duration::MAX },
            changes.changed(),
        )
        .await;
    }
}

/// Saves the records that memory is ahead on, at about a megabyte a second at most.
pub async fn save_behind(core: Arc<Core>) {
    let mut pause = TICK;
    loop {
        sleep(pause).await;
        pause = match core.model.lock().await.save().await {
            Ok(size) => TICK + Duration::from_micros(size as u64),
            Err(_) => TICK * 10,
        };
    }
}
