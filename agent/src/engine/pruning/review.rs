//! Counting what each pruning policy would delete, and letting it go or holding it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use muster_policy::eval::{GroupKind, Unit};
use muster_proto::{retry::Backoff, v1};
use tokio::time::Instant;

use super::{doubt::Fate, errands::Errand};
use crate::engine::{
    cluster::{
        Blind,
        object::{Name, ObjectId},
    },
    selection::Selection,
    state::{Alarm, State},
};

/// Lets a burst of changes be counted as one, and keeps reviews out of urgent work's way.
const REVIEW_DELAY: Duration = Duration::from_millis(25);
/// Reviews of a large held set take at most this share of the time.
const REVIEW_SHARE: u32 = 20;
const HOLD_SAMPLE: usize = 20;

/// One policy's pruning.
#[derive(Default)]
pub struct Pruning {
    /// Every kind that it is known to have used.
    pub kinds: BTreeSet<GroupKind>,
    /// The hub's last change may be what loosened objects, so the hub must count them too.
    awaits_hub: bool,
    /// What that change deletes has been counted.
    counted: bool,
    /// That change gave it another selector.
    pub reselected: bool,
    /// Objects that a unit's templates read by name, and that have gone since all was in order.
    pub vanished: BTreeMap<Unit, String>,
    pub held: Option<Held>,
    /// Deletions that have passed the guard.
    released: BTreeSet<ObjectId>,
    /// Why some loose objects are left alone, or what failed.
    pub trouble: Option<String>,
    /// Marks that are on their way to another policy, which is not finished until they have landed.
    pub heirs: BTreeMap<ObjectId, Name>,
    is_clean: bool,
    is_deleting: bool,
    retry: Option<(Instant, Backoff)>,
}

#[derive(PartialEq)]
pub struct Held {
    pub objects: BTreeSet<ObjectId>,
    digest: String,
    pub reasons: Vec<String>,
}

impl Held {
    pub fn to_proto(&self) -> v1::Hold {
        v1::Hold {
            digest: self.digest.clone(),
            count: self.objects.len().try_into().unwrap_or(u32::MAX),
            reasons: self.reasons.clone(),
            sample: self
                .objects
                .iter()
                .take(HOLD_SAMPLE)
                .map(ObjectId::to_proto)
                .collect(),
        }
    }
}

impl Pruning {
    pub fn hub_changed(&mut self) {
        (self.awaits_hub, self.counted, self.is_clean) = (true, false, false);
        self.held = None;
    }

    pub fn uses(&mut self, kind: GroupKind) {
        self.is_clean &= !self.kinds.insert(kind);
    }

    pub fn is_released(&self, object: &ObjectId) -> bool {
        self.released.contains(object)
    }

    /// Made again, it has to pass the guard again.
    pub fn pruned(&mut self, object: &ObjectId) {
        self.released.remove(object);
    }

    pub fn is_counting(&self) -> bool {
        !self.counted
    }

    /// Nothing is left to prune, for sure.
    pub fn is_finished(&self) -> bool {
        self.is_clean
    }
}

/// Reasons to hold deletions that lie in what caused them, whatever their number.
pub fn suspect_causes<'a>(
    doomed: &BTreeSet<ObjectId>,
    vanished: impl Fn(&Unit) -> Option<&'a String>,
    reselection: Option<&Selection>,
) -> Vec<String> {
    let homes = doomed.iter().map(|object| object.spot.namespace.clone());
    let mut units = std::iter::once(Unit::Policy).chain(homes.map(Unit::Namespace));
    let gone = units.find_map(|unit| vanished(&unit));
    let gone = gone.map(|object| format!("a template reads {object}, which is gone"));
    let mistyped = reselection.and_then(Selection::mistyped);
    gone.into_iter().chain(mistyped).collect()
}

#[derive(Default)]
struct Sorted {
    doomed: BTreeSet<ObjectId>,
    passing: Vec<ObjectId>,
    doubt: Option<String>,
}

impl State {
    pub fn schedule_review(&mut self) {
        if !std::mem::replace(&mut self.review_is_set, true) {
            let delay = REVIEW_DELAY.max(self.review_cost * REVIEW_SHARE);
            self.set_alarm(Instant::now() + delay, Alarm::Review);
        }
    }

    pub fn learn_kinds(&mut self, id: &Name) {
        if let Some(policy) = self.policies.get_mut(id) {
            for kind in self.orders.kinds_of(id) {
                policy.pruning.uses(kind);
            }
        }
    }

    pub fn review(&mut self) -> Vec<Errand> {
        let started = Instant::now();
        self.review_is_set = false;
        let mut errands = Vec::new();
        let due = self.policies.iter().filter(|(id, policy)| {
            let pruning = &policy.pruning;
            let is_quiet = pruning.is_clean
                && !pruning.awaits_hub
                && pruning.vanished.is_empty()
                && self.ledger.loose(id).next().is_none()
                && self.stock.knows(&pruning.kinds)
                && !self.guard.is_suspicious(id);
            policy.terms.prunes() && !is_quiet && !pruning.is_deleting && !self.standby
        });
        for id in due.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.review_policy(&id, &mut errands);
        }
        self.review_cost = started.elapsed();
        errands
    }

    fn review_policy(&mut self, id: &Name, errands: &mut Vec<Errand>) {
        let kinds = self.policies[id].pruning.kinds.clone();
        let unlisted = match self.take_stock(&kinds, errands) {
            Err(Blind::Loading) => return,
            stock => stock.err().map(|blind| blind.to_string()),
        };
        let policy = &self.policies[id];
        let must_wait = policy
            .pruning
            .retry
            .as_ref()
            .is_some_and(|(at, _)| *at > Instant::now());
        if must_wait || !policy.unsettled.is_empty() {
            return;
        }
        let Some(Sorted {
            mut doomed,
            passing,
            doubt,
        }) = self.sort_loose(id)
        else {
            return;
        };
        let doubt = doubt.or(unlisted);
        let for_sure = doubt.is_none() && self.knows_all_it_wants(&self.policies[id]);
        let may_inherit = self.may_inherit(id);
        let pruning = self.pruning(id);
        pruning.released.retain(|object| doomed.remove(object));
        let held = match doomed.is_empty() {
            true => {
                self.nothing_to_hold(id, for_sure);
                None
            }
            false => self.release_or_hold(id, doomed, for_sure),
        };

        let pruning = self.pruning(id);
        let objects: Vec<ObjectId> = pruning.released.iter().cloned().chain(passing).collect();
        let is_clean = objects.is_empty() && held.is_none() && doubt.is_none() && !may_inherit;
        let failure = pruning
            .trouble
            .clone()
            .filter(|_| pruning.retry.is_some() && !objects.is_empty());
        let trouble = failure.or(doubt.map(|why| format!("not pruning: {why}")));
        let is_news = !pruning.counted
            || (&held, &trouble, is_clean) != (&pruning.held, &pruning.trouble, pruning.is_clean);
        (pruning.held, pruning.trouble, pruning.is_clean) = (held, trouble, is_clean);
        pruning.counted = true;
        if !objects.is_empty() {
            pruning.is_deleting = true;
            errands.push(Errand::Dispose(id.clone(), objects));
        }
        if is_news {
            self.touch(id);
        }
    }

    fn may_inherit(&self, id: &Name) -> bool {
        self.policies.iter().any(|(owner, other)| {
            // A handover that failed may have been called off since.
            let is_pending = |object| {
                other.pruning.is_deleting
                    || other.terms.prunes() && self.ledger.is_loose(owner, object)
            };
            let mut heirs = other.pruning.heirs.iter();
            heirs.any(|(object, heir)| heir == id && is_pending(object))
        })
    }

    /// `None` until the whole set can be told.
    fn sort_loose(&mut self, id: &Name) -> Option<Sorted> {
        let mut sorted = Sorted::default();
        for object in self.ledger.loose(id).cloned().collect::<Vec<_>>() {
            match self.fate(id, &object) {
                Fate::Wait => return None,
                Fate::Delete => sorted.doomed.extend([object]),
                Fate::PassTo(_) => sorted.passing.push(object),
                Fate::Doubt(why) => sorted.doubt = sorted.doubt.or(Some(why)),
                Fate::Forget => self.ledger.set_owner(&object, None),
            }
        }
        Some(sorted)
    }

    /// Unless `for_sure`, what the hub's change deletes may yet come to light.
    fn nothing_to_hold(&mut self, id: &Name, for_sure: bool) {
        if for_sure {
            self.guard.all_clear(id);
            // Orders from disk may lack a kind that a raw policy used, and so hide what is loose.
            let spec = self.policies[id].terms.spec.as_ref();
            let knows_every_kind =
                !self.restored || spec.is_some_and(|spec| spec.declared_kinds().is_some());
            let pruning = self.pruning(id);
            (pruning.awaits_hub, pruning.reselected) = (false, false);
            if knows_every_kind {
                pruning.vanished.clear();
            }
        }
    }

    fn release_or_hold(
        &mut self,
        id: &Name,
        doomed: BTreeSet<ObjectId>,
        for_sure: bool,
    ) -> Option<Held> {
        let policy = &self.policies[id];
        let (pruning, terms) = (&policy.pruning, policy.terms.clone());
        let vanished = |unit: &Unit| pruning.vanished.get(unit);
        let reselection = self.selection_of(policy).filter(|_| pruning.reselected);
        let reasons = suspect_causes(&doomed, vanished, reselection);

        let awaits_hub = pruning.awaits_hub;
        let owned = self
            .ledger
            .owned_by(id)
            .saturating_sub(pruning.released.len() as u32);
        let mut ruling = self.guard.judge(id, &doomed, owned, reasons);
        let release = self.orders.releases.get(&**id).cloned().unwrap_or_default();
        if ruling.reasons.is_empty() {
            ruling.reasons = release.reasons;
        }
        let confirmed = terms.withdrawal.as_ref().is_some_and(|w| w.confirmed);
        // Orders from disk may be older than what was enforced, so they settle nothing.
        let may_go = !(self.restored && awaits_hub);
        if may_go
            && (release.approved == ruling.digest || confirmed && !self.guard.is_suspicious(id))
        {
            self.guard.forget(id);
            // Objects in doubt were not shown, and need an approval of their own.
            if for_sure {
                self.pruning(id).vanished.clear();
            }
        } else if may_go
            && ruling.reasons.is_empty()
            && (!awaits_hub || release.cleared == ruling.digest)
        {
            self.guard.let_through(id, doomed.len() as u32);
        } else {
            return Some(Held {
                objects: doomed,
                digest: ruling.digest,
                reasons: ruling.reasons,
            });
        }
        let pruning = self.pruning(id);
        pruning.released.extend(doomed);
        None
    }

    /// The end of a [`Errand::Dispose`].
    pub fn disposed(&mut self, id: &Name, failure: Option<String>) {
        let Some(policy) = self.policies.get_mut(id) else {
            return;
        };
        let pruning = &mut policy.pruning;
        pruning.is_deleting = false;
        let is_loose = |object: &ObjectId| self.ledger.is_loose(id, object);
        pruning.released.retain(is_loose);
        let earlier = pruning.retry.take().map(|(_, backoff)| backoff);
        if let Some(why) = failure {
            let fresh = || Backoff::new(Duration::from_millis(500), Duration::from_secs(60));
            let mut backoff = earlier.unwrap_or_else(fresh);
            let at = Instant::now() + backoff.next();
            pruning.retry = Some((at, backoff));
            pruning.trouble = Some(why);
            self.set_alarm(at, Alarm::Review);
        } else {
            pruning.heirs.clear();
        }
        self.touch(id);
    }

    fn pruning(&mut self, id: &Name) -> &mut Pruning {
        let policy = self.policies.get_mut(id);
        &mut policy.expect("a review is of a running policy").pruning
    }
}
