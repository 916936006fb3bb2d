//! What the hub remembers of one pruning policy, and the fleet-wide count of its deletions.
//!
//! A cluster is in the ledger from when the policy is placed there until its agent confirms the
//! withdrawal. So "in the ledger but not placed" *is* a withdrawal, and a restart finds it again.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use muster_policy::placement::Placed;
use muster_proto::{
    keys,
    v1::{GroupKind, Item, Release, Withdrawal, item::Content},
};
use serde::{Deserialize, Serialize};

use super::items::item;
use crate::{Name, identity::Authority, index::PruneReport, limits::KINDS};

/// One edit's prunes need approval when they pass both limits, summed over the fleet.
#[derive(Clone, Copy, Debug)]
pub struct FleetGuard {
    pub objects: u64,
    /// Of the objects that the policy owns.
    pub percent: u64,
}

impl Default for FleetGuard {
    fn default() -> Self {
        Self {
            objects: 200,
            percent: 25,
        }
    }
}

impl FleetGuard {
    /// Why so many deletions need approval, if they do.
    pub fn objection(self, count: u64, owned: u64) -> Option<String> {
        let Self { objects, percent } = self;
        (count > objects && count * 100 > owned.saturating_mul(percent)).then(|| {
            let owned = owned.max(count);
            format!("one change would prune {count} of {owned} objects across the fleet, which is more than {objects} and more than {percent}%")
        })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// Those that may have its objects.
    pub clusters: BTreeSet<Name>,
    /// Those where a person confirmed the withdrawal.
    pub confirmed: BTreeSet<Name>,
    pub adopted_too: bool,
    /// It enforces only through a binding's override.
    #[serde(default)]
    pub overridden: bool,
    /// Groups and kinds.
    kinds: BTreeSet<(String, String)>,
    /// The digest that a person approved, by cluster.
    approved: BTreeMap<Name, String>,
    /// The digest that passed the fleet-wide count, by cluster.
    cleared: BTreeMap<Name, String>,
    /// The clusters whose deletions the count holds, until they are approved or none is left. Each
    /// has its number, which still counts while the cluster is away.
    held: BTreeMap<Name, u32>,
    /// Why they are held.
    #[serde(default)]
    pub objection: Option<String>,
    /// Why a cluster's own guard holds deletions. Its agent may be replaced, and forget.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    reasons: BTreeMap<Name, Vec<String>>,
    /// Deletions released since the last edit, so that clusters which count one by one add up.
    spent: u64,
    /// Items that most clusters share: the release, and the withdrawal by `confirmed`.
    #[serde(skip)]
    release: Option<Arc<Item>>,
    #[serde(skip)]
    withdrawals: [Option<Arc<Item>>; 2],
}

/// What a count changed.
#[derive(Default)]
pub struct Judgement {
    /// Clusters whose release is now another.
    pub released: BTreeSet<Name>,
    pub must_save: bool,
}

impl Ledger {
    /// Notes that the policy is placed on a cluster. True if that is news.
    pub fn place(&mut self, cluster: &Name, adopted_too: bool) -> bool {
        self.clusters.insert(cluster.clone())
            | self.confirmed.remove(cluster)
            | self.set_adopted_too(adopted_too)
    }

    /// Whether a withdrawal prunes while this is the latest version, and if so adopted objects too.
    pub fn withdraws_with(&self, latest: &Placed) -> Option<bool> {
        // Not `prunes()`: it may have enforced only through a binding that is now gone.
        let enforces = latest.enforces() || self.overridden;
        match latest.json["spec"]["pruneObjectBehavior"].as_str() {
            Some("DeleteAll") if enforces => Some(self.adopted_too),
            Some("DeleteIfCreated") if enforces => Some(false),
            _ => None,
        }
    }

    pub fn set_adopted_too(&mut self, adopted_too: bool) -> bool {
        let changed = std::mem::replace(&mut self.adopted_too, adopted_too) != adopted_too;
        if changed {
            self.withdrawals = Default::default();
        }
        changed
    }

    /// True if the cluster was in the ledger.
    pub fn forget(&mut self, cluster: &str) -> bool {
        self.confirmed.remove(cluster);
        self.approved.remove(cluster);
        self.cleared.remove(cluster);
        self.held.remove(cluster);
        self.reasons.remove(cluster);
        self.clusters.remove(cluster)
    }

    /// True if any was new.
    pub fn learn(&mut self, kinds: Vec<GroupKind>) -> bool {
        let before = self.kinds.len();
        self.kinds.extend(
            kinds
                .into_iter()
                .take(KINDS.saturating_sub(before))
                .map(|kind| (kind.group, kind.kind)),
        );
        (self.release, self.withdrawals) = Default::default();
        self.kinds.len() > before
    }

    /// An edit on the hub starts a new count. True if there was one.
    pub fn restart_count(&mut self) -> bool {
        let had_one = self.spent > 0 || !self.held.is_empty();
        self.spent = 0;
        self.held.values_mut().for_each(|count| *count = 0);
        had_one
    }

    pub fn approve(&mut self, cluster: Name, digest: String, count: u32) {
        self.held.remove(&cluster);
        self.reasons.remove(&cluster);
        self.approved.insert(cluster, digest);
        self.spent += u64::from(count);
    }

    /// Whether it has releases or counts that later reports must clear away.
    pub fn has_open_count(&self) -> bool {
        !(self.approved.is_empty()
            && self.cleared.is_empty()
            && self.held.is_empty()
            && self.reasons.is_empty())
    }

    /// Counts the deletions that clusters wait with, and clears them unless they are too many.
    /// Nothing is cleared unless the count is `complete`.
    pub fn judge(
        &mut self,
        reports: &[PruneReport],
        complete: bool,
        guard: FleetGuard,
    ) -> Judgement {
        let mut judgement = Judgement::default();
        let before = (self.held.clone(), self.spent);
        let (mut waiting, mut stands) = (Vec::new(), false);
        for report in reports.iter().filter(|report| report.counted) {
            let (cluster, digest) = (
                &report.cluster,
                report.hold.as_ref().map(|hold| &hold.digest),
            );
            // A release is good for one set of deletions, once.
            for releases in [&mut self.approved, &mut self.cleared] {
                if releases.get(cluster) != digest && releases.remove(cluster).is_some() {
                    judgement.released.insert(cluster.clone());
                }
            }
            let was_held = self.held.remove(cluster).is_some();
            let is_released =
                self.approved.contains_key(cluster) || self.cleared.contains_key(cluster);
            if let Some(hold) = report.hold.as_ref().filter(|_| !is_released) {
                waiting.push((cluster, hold));
                stands |= was_held;
                if !hold.reasons.is_empty() && !self.reasons.contains_key(cluster) {
                    self.reasons.insert(cluster.clone(), hold.reasons.clone());
                    judgement.released.insert(cluster.clone());
                }
            } else if report.clean && self.reasons.remove(cluster).is_some() {
                judgement.released.insert(cluster.clone());
            }
        }

        let away: u64 = self.held.values().map(|&count| u64::from(count)).sum();
        let count = self.spent
            + away
            + waiting
                .iter()
                .map(|(_, hold)| u64::from(hold.count))
                .sum::<u64>();
        let owned = self.spent
            + reports
                .iter()
                .map(|report| u64::from(report.owned))
                .sum::<u64>();
        let objection = guard
            .objection(count, owned)
            .filter(|_| complete && !waiting.is_empty());
        if objection.is_some() || stands {
            self.objection = objection.or(self.objection.take());
            self.held.extend(
                waiting
                    .iter()
                    .map(|&(cluster, hold)| (cluster.clone(), hold.count)),
            );
        } else if complete {
            for (cluster, hold) in waiting
                .into_iter()
                .filter(|(cluster, _)| !self.reasons.contains_key(*cluster))
            {
                self.cleared.insert(cluster.clone(), hold.digest.clone());
                self.spent += u64::from(hold.count);
                judgement.released.insert(cluster.clone());
            }
        }
        if self.held.is_empty() {
            self.objection = None;
        }
        if reports
            .iter()
            .all(|report| report.hold.is_none() && (report.counted || !report.enrolled))
        {
            self.spent = 0;
        }
        judgement.must_save =
            !judgement.released.is_empty() || (&self.held, self.spent) != (&before.0, before.1);
        judgement
    }

    fn kinds(&self) -> Vec<GroupKind> {
        self.kinds
            .iter()
            .cloned()
            .map(|(group, kind)| GroupKind { group, kind })
            .collect()
    }

    pub fn release(&mut self, policy: &str, cluster: &str, authority: &Authority) -> Arc<Item> {
        let [approved, cleared] = [&self.approved, &self.cleared]
            .map(|digests| digests.get(cluster).cloned().unwrap_or_default());
        let reasons = self.reasons.get(cluster).cloned().unwrap_or_default();
        let is_plain = approved.is_empty() && cleared.is_empty() && reasons.is_empty();
        if let (true, Some(plain)) = (is_plain, &self.release) {
            return plain.clone();
        }
        let release = Release {
            policy: policy.to_owned(),
            cleared,
            approved,
            reasons,
            kinds: self.kinds(),
        };
        let release = Arc::new(item(
            authority,
            keys::release(policy),
            Content::Release(release),
        ));
        if is_plain {
            self.release = Some(release.clone());
        }
        release
    }

    pub fn withdrawal(&mut self, policy: &str, cluster: &str, authority: &Authority) -> Arc<Item> {
        let confirmed = self.confirmed.contains(cluster);
        if let Some(made) = &self.withdrawals[usize::from(confirmed)] {
            return made.clone();
        }
        let withdrawal = Withdrawal {
            policy: policy.to_owned(),
            adopted_too: self.adopted_too,
            kinds: self.kinds(),
            confirmed,
        };
        let withdrawal = Arc::new(item(
            authority,
            keys::policy(policy),
            Content::Withdrawal(withdrawal),
        ));
        self.withdrawals[usize::from(confirmed)]
            .insert(withdrawal)
            .clone()
    }
}

#[cfg(test)]
mod tests {
    use muster_proto::v1::Hold;

    use super::*;

    /// Ten clusters that own 100 objects each. The first `back` have counted `count` deletions.
    fn fleet(back: usize, count: u32) -> Vec<PruneReport> {
        let report = |n: usize| PruneReport {
            cluster: n.to_string().into(),
            enrolled: true,
            counted: n < back,
            owned: if n < back { 100 } else { 0 },
            hold: (n < back && count > 0).then(|| Hold {
                digest: format!("d{count}"),
                count,
                ..Hold::default()
            }),
            ..PruneReport::default()
        };
        (0..10).map(report).collect()
    }

    fn released(ledger: &mut Ledger, reports: &[PruneReport]) -> usize {
        ledger
            .judge(reports, true, FleetGuard::default())
            .released
            .len()
    }

    #[test]
    fn deletions_are_held_only_past_both_limits() {
        assert_eq!(released(&mut Ledger::default(), &fleet(10, 20)), 10);
        assert_eq!(released(&mut Ledger::default(), &fleet(10, 25)), 10);
        assert_eq!(released(&mut Ledger::default(), &fleet(10, 26)), 0);
    }

    #[test]
    fn nothing_is_cleared_before_the_count_is_complete() {
        assert!(
            Ledger::default()
                .judge(&fleet(1, 1), false, FleetGuard::default())
                .released
                .is_empty()
        );
    }

    #[test]
    fn a_hold_survives_a_restart_while_clusters_return_one_by_one() {
        let mut ledger = Ledger::default();
        released(&mut ledger, &fleet(10, 50));
        let mut ledger: Ledger =
            serde_json::from_str(&serde_json::to_string(&ledger).unwrap()).unwrap();
        for back in 1..=10 {
            assert_eq!(released(&mut ledger, &fleet(back, 50)), 0);
            assert!(ledger.objection.is_some());
        }
    }

    #[test]
    fn clusters_that_count_one_by_one_are_stopped_at_the_limit() {
        let mut ledger = Ledger::default();
        let cleared: usize = (1..=10)
            .map(|back| released(&mut ledger, &fleet(back, 50)))
            .sum();
        assert_eq!(cleared, 4);
    }

    #[test]
    fn half_an_undo_does_not_let_the_rest_go() {
        let mut ledger = Ledger::default();
        released(&mut ledger, &fleet(10, 50));
        ledger.restart_count();
        assert_eq!(released(&mut ledger, &fleet(10, 5)), 0);
        released(&mut ledger, &fleet(10, 0));
        assert_eq!(released(&mut ledger, &fleet(10, 5)), 10);
    }

    #[test]
    fn approving_some_clusters_does_not_free_the_rest() {
        let mut ledger = Ledger::default();
        released(&mut ledger, &fleet(10, 50));
        (0..9).for_each(|n| ledger.approve(n.to_string().into(), "d50".into(), 50));
        assert_eq!(released(&mut ledger, &fleet(10, 50)), 0);
    }

    #[test]
    fn an_approval_is_used_up_by_its_deletions() {
        let mut ledger = Ledger::default();
        (0..10).for_each(|n| ledger.approve(n.to_string().into(), "d50".into(), 50));
        released(&mut ledger, &fleet(10, 0));
        assert!(!ledger.has_open_count());
        released(&mut ledger, &fleet(10, 50));
        assert!(ledger.objection.is_some());
    }
}
