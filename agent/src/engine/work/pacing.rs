//! When to write one object again: after a failure, and in a fight.

use std::time::Duration;

use muster_proto::retry::Backoff;
use tokio::time::Instant;

use crate::engine::cluster::api::Failure;

/// Each write to an object is paid for with time. Five repairs come on credit, then one a minute.
const CREDIT: Duration = Duration::from_secs(240);
const REPAIR: Duration = Duration::from_secs(60);
/// Cheaper, since inputs change for good reasons too. It still stops templates that feed each other.
const NEW_RENDER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// Somebody else changed the object.
    Repair,
    /// What we want of it changed.
    NewRender,
}

#[derive(Default)]
pub struct Pacing {
    paid_until: Option<Instant>,
    /// With whether the failures were passing ones.
    failures: Option<(bool, Backoff)>,
    pub next_try: Option<Instant>,
    /// Writes are being put off.
    pub in_fight: bool,
}

impl Pacing {
    /// Whether a write must wait. If so, `next_try` says until when.
    pub fn must_wait(&mut self, now: Instant) -> bool {
        let until = self.paid_until.and_then(|paid| paid.checked_sub(CREDIT));
        self.next_try = until.filter(|until| *until > now);
        self.in_fight = self.next_try.is_some();
        self.in_fight
    }

    pub fn pay(&mut self, occasion: Occasion, now: Instant) {
        let price = match occasion {
            Occasion::Repair => REPAIR,
            Occasion::NewRender => NEW_RENDER,
        };
        self.paid_until = Some(self.paid_until.map_or(now, |paid| paid.max(now)) + price);
    }

    pub fn failed(&mut self, failure: &Failure, now: Instant) {
        match failure.code() {
            _ if failure.is_passing() => self.conflicted(now),
            // An invalid object stays invalid until the policy or an admission rule changes.
            Some(400 | 422) => self.back_off(false, (60.0, 600.0), now),
            _ => self.back_off(false, (2.0, 300.0), now),
        }
    }

    /// Something was in the way that will soon have passed.
    pub fn conflicted(&mut self, now: Instant) {
        self.back_off(true, (0.2, 20.0), now);
    }

    fn back_off(&mut self, passing: bool, (first, longest): (f32, f32), now: Instant) {
        self.failures.take_if(|(before, _)| *before != passing);
        let (_, backoff) = self.failures.get_or_insert_with(|| {
            let seconds = Duration::from_secs_f32;
            (passing, Backoff::new(seconds(first), seconds(longest)))
        });
        self.next_try = Some(now + backoff.next());
        self.in_fight = false;
    }

    pub fn succeeded(&mut self) {
        *self = Self {
            paid_until: self.paid_until,
            ..Self::default()
        };
    }

    /// Whether forgetting it would change nothing.
    pub fn is_blank(&self, now: Instant) -> bool {
        self.next_try.is_none() && !self.is_in_debt(now)
    }

    /// Whether earlier writes still count against the next.
    pub fn is_in_debt(&self, now: Instant) -> bool {
        self.paid_until.is_some_and(|paid| paid > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of one attempt a second get through.
    fn writes(pacing: &mut Pacing, start: Instant, seconds: std::ops::Range<u64>) -> usize {
        let times = seconds.map(|second| start + Duration::from_secs(second));
        let allowed = times.filter(|now| {
            let allowed = !pacing.must_wait(*now);
            if allowed {
                pacing.pay(Occasion::Repair, *now);
            }
            allowed
        });
        allowed.count()
    }

    #[test]
    fn a_fight_gets_five_quick_repairs_and_then_one_a_minute() {
        let (mut pacing, start) = (Pacing::default(), Instant::now());
        assert_eq!(writes(&mut pacing, start, 0..30), 5);
        assert_eq!(writes(&mut pacing, start, 30..630), 10);
        assert_eq!(writes(&mut pacing, start, 2000..2030), 5);
    }
}
