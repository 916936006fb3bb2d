//! The model's work that no caller asks for.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::publish::Origin;
use crate::{
    hub::Core,
    index::{Criteria, Index},
    store::Change,
};

/// The least time between two reviews of agents' reports.
const REVIEW_GAP: Duration = Duration::from_millis(10);
const TICK: Duration = Duration::from_secs(1);

/// Acts on edits that others make in the store.
pub async fn follow_store(core: Arc<Core>) {
    loop {
        core.store.changed().await;
        let mut model = core.model.lock().await;
        let changes = core.store.take_changes();
        let approvals = changes.iter().filter_map(|change| match change {
            Change::Approved { policy, digest } if !digest.is_empty() => {
                Some((policy.clone(), digest.clone()))
            }
            _ => None,
        });
        let approvals: Vec<_> = approvals.collect();
        if changes.iter().any(|change| model.is_news(change)) {
            model.next_revision(|_| true).await;
            model.absorb(changes, Origin::Edit);
        }
        for (root, digest) in approvals {
            let criteria = Criteria {
                policies: vec![root.path()],
                ..Criteria::default()
            };
            match model.approve(root.clone(), criteria, digest, false).await {
                Ok(approved) => {
                    tracing::info!(policy = %root, deletions = approved.count, "approved by annotation")
                }
                Err(refusal) => {
                    tracing::info!(policy = %root, "ignored an approval: {}", refusal.message())
                }
            }
        }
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
