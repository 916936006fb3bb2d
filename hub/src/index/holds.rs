//! What agents say of their prunes, and which deletions wait for a person.

use std::collections::BTreeMap;

use itertools::Itertools;
use muster_policy::document::DocumentId;
use muster_proto::v1::{ClusterHold, Hold, HoldSummary, Phase};

use super::{Index, Purpose, Scope};
use crate::{Name, identity::digest};

/// One cluster's last word on a pruning policy.
#[derive(Clone, Default)]
pub struct PruneReport {
    pub cluster: Name,
    pub connected: bool,
    pub enrolled: bool,
    /// It has not connected since the hub started.
    pub unseen: bool,
    /// It is connected, and has counted what the latest change deletes.
    pub counted: bool,
    pub owned: u32,
    /// It is sure that it has nothing to prune.
    pub clean: bool,
    /// Set only if it is about the latest version.
    pub hold: Option<Hold>,
    /// It has finished the withdrawal that it was sent.
    pub withdrawn: bool,
}

/// The deletions of one policy document that wait for approval, by cluster and policy.
#[derive(Default)]
pub struct Holds(pub Vec<ClusterHold>);

impl Holds {
    fn each(&self) -> impl Iterator<Item = (&ClusterHold, &Hold)> {
        self.0
            .iter()
            .filter_map(|entry| Some((entry, entry.hold.as_ref()?)))
    }

    pub fn count(&self) -> u64 {
        self.each().map(|(_, hold)| u64::from(hold.count)).sum()
    }

    /// Identifies exactly these deletions. Empty if there are none.
    pub fn digest(&self) -> String {
        let mut lines = self
            .each()
            .map(|(entry, hold)| format!("{} {} {}", entry.cluster, entry.policy, hold.digest))
            .sorted();
        if self.0.is_empty() {
            String::new()
        } else {
            digest(lines.join("\n"))[..16].to_owned()
        }
    }

    pub fn summary(&self, root: &DocumentId) -> HoldSummary {
        HoldSummary {
            policy: root.path(),
            clusters: self.0.iter().map(|entry| &entry.cluster).dedup().count() as u32,
            count: self.count(),
            reasons: self
                .each()
                .flat_map(|(_, hold)| &hold.reasons)
                .unique()
                .take(10)
                .cloned()
                .collect(),
            digest: self.digest(),
        }
    }
}

impl<'a> Scope<'a> {
    pub fn holds(&self) -> BTreeMap<&'a DocumentId, Holds> {
        let mut holds = BTreeMap::<_, Holds>::new();
        for &cluster in &self.clusters {
            for slot in self.slots(cluster).filter(|slot| slot.holding) {
                let policy = &self.index.policies[slot.policy];
                if let hold @ Some(_) = slot.awaiting_approval(policy) {
                    let entry = ClusterHold {
                        cluster: cluster.name.to_string(),
                        policy: policy.id.to_string(),
                        hold,
                    };
                    holds.entry(&policy.root).or_default().0.push(entry);
                }
            }
        }
        holds
    }
}

impl Index {
    /// From each cluster on which the policy prunes.
    pub fn prune_reports(&self, id: &str) -> Vec<PruneReport> {
        let Some(no) = self.policies.find(id) else {
            return Vec::new();
        };
        let reports = self.clusters().filter_map(|cluster| {
            let slot = cluster.slot(no).filter(|slot| slot.release().is_some())?;
            let latest = slot
                .seen
                .as_ref()
                .filter(|_| slot.matches && cluster.revision >= slot.needs);
            Some(PruneReport {
                cluster: cluster.name.clone(),
                connected: cluster.is_connected(),
                enrolled: cluster.key.is_some(),
                unseen: cluster.since.is_none(),
                counted: cluster.is_connected() && latest.is_some_and(|seen| !seen.counting),
                owned: slot.seen.as_ref().map_or(0, |seen| seen.owned),
                clean: latest.is_some_and(|seen| seen.clean),
                hold: latest.and_then(|seen| seen.hold.as_deref().cloned()),
                withdrawn: slot.purpose() == Some(Purpose::Withdraw)
                    && latest.is_some_and(|seen| seen.phase == Phase::Withdrawn),
            })
        });
        reports.collect()
    }

    pub fn prunes(&self, root: &DocumentId) -> bool {
        let on = |no| self.clusters().filter_map(move |cluster| cluster.slot(no));
        self.policies
            .of(root)
            .into_iter()
            .flat_map(on)
            .any(|slot| slot.release().is_some())
    }

    pub fn fleet_hold(&self, id: &str) -> Option<&str> {
        self.policies[self.policies.find(id)?].fleet_hold.as_deref()
    }

    /// Says why the fleet-wide count holds a policy's deletions, or that it does not.
    pub fn set_fleet_hold(&mut self, id: &str, reason: Option<String>) {
        if let Some(no) = self.policies.find(id) {
            self.policies[no].fleet_hold = reason;
            self.stale.mark(&self.policies[no].root);
        }
    }
}
