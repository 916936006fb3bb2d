//! Makes one object what its target says, and remembers how that went.

use muster_policy::eval::{self, Finding, Target, Unit, Write};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    decide::{Change, Decision, decide, undecided},
    fight,
    job::Job,
    pacing::{Occasion, Pacing},
};
use crate::engine::{
    cluster::{
        api::{Failure, Mode},
        object::{Arrival, Object, ObjectId, Spot},
        watch::Presence,
    },
    pruning::mark::{Live, Mark, Stamp},
    state::{Shared, wire_state},
};

/// A verdict on one version of an object. It stands until the object or the target changes.
pub struct Seen {
    template: u32,
    spot: Spot,
    fingerprint: u64,
    pub live: Option<Object>,
    /// None in a namespace that turned out to be terminating.
    pub finding: Option<Finding>,
    pacing: Option<Box<Pacing>>,
}

impl Seen {
    pub fn key(&self) -> (u32, Spot) {
        (self.template, self.spot.clone())
    }

    pub fn key_of(target: &Target) -> (u32, Spot) {
        (target.template, ObjectId::of(target).spot)
    }

    pub fn is_paced(&self) -> bool {
        let pacing = self.pacing.as_ref();
        pacing.is_some_and(|pacing| pacing.is_in_debt(Instant::now()))
    }

    pub fn next_try(&self) -> Option<Instant> {
        self.pacing.as_ref()?.next_try
    }
}

pub struct Enforcer<'a> {
    pub shared: &'a Shared,
    pub job: &'a Job,
    /// Our own write must not cause another render, which would differ.
    pub unrepeatable: bool,
}

/// One attempt at one object.
struct Attempt<'a> {
    target: &'a Target,
    id: ObjectId,
    live: Option<Object>,
    pacing: Pacing,
    /// None the first time, which is free.
    occasion: Option<Occasion>,
    is_outdated: bool,
}

/// What a target's templates have to do with its own object.
#[derive(Clone, Copy)]
pub struct Reliance {
    /// A repair may end the target, so each round of a fight would look like the first.
    pub is_fickle: bool,
    /// They looked up another version, so a write could undo what somebody else has just done.
    pub is_outdated: bool,
}

struct Overtaken;

impl Enforcer<'_> {
    /// `None` if the job was overtaken before it could write.
    pub async fn settle(
        &self,
        target: &Target,
        live: Option<Object>,
        before: Option<Seen>,
        reliance: Reliance,
    ) -> Option<Seen> {
        let fingerprint = target.fingerprint();
        let target = &target.given(before.as_ref().and_then(|seen| seen.finding.as_ref()));
        let mut attempt = Attempt {
            target,
            id: ObjectId::of(target),
            live,
            pacing: Pacing::default(),
            occasion: reliance.is_fickle.then_some(Occasion::NewRender),
            is_outdated: reliance.is_outdated,
        };
        if let Some(mut before) = before {
            let same_target = before.fingerprint == fingerprint;
            let is_due = |at| self.job.news.retry_now || at <= Instant::now();
            let pacing = before.pacing.as_deref();
            let in_fight = pacing.is_some_and(|pacing| pacing.in_fight);
            // In a fight even a dry run for each of the rival's changes would be too much.
            let stands = before.live == attempt.live || in_fight && !attempt.is_plainly_compliant();
            if same_target && stands && !before.next_try().is_some_and(is_due) {
                before.live = attempt.live;
                return Some(before);
            }
            attempt.pacing = before.pacing.map(|pacing| *pacing).unwrap_or_default();
            attempt.occasion = Some(match same_target {
                true => Occasion::Repair,
                false => Occasion::NewRender,
            });
        }
        let finding = self.attempt(&mut attempt).await.ok()?;
        Some(Seen {
            template: target.template,
            spot: attempt.id.spot,
            fingerprint,
            live: attempt.live,
            finding,
            pacing: (!attempt.pacing.is_blank(Instant::now())).then(|| attempt.pacing.into()),
        })
    }

    async fn attempt(&self, attempt: &mut Attempt<'_>) -> Result<Option<Finding>, Overtaken> {
        let (target, id) = (attempt.target, attempt.id.clone());
        let live = attempt.live.as_ref().map(Live::of);
        let owner = live
            .as_ref()
            .and_then(|live| self.job.signer.verify(&id, &live.stamp));
        // Absence says nothing of the owner: another policy's create may be on its way.
        if live.is_some() {
            self.shared.lock().ledger.set_owner(&id, owner.clone());
        }

        let Decision {
            finding,
            change,
            refusal,
        } = match decide(&self.shared.api, target, live.as_ref()).await {
            Ok(decision) => decision,
            Err(failure) => {
                attempt.pacing.failed(&failure, Instant::now());
                return Ok(Some(undecided(target, &failure)));
            }
        };
        let is_going = live
            .as_ref()
            .is_some_and(|live| live.metadata().is_terminating());
        let adopts = live.is_some() && !is_going && self.adopts(target, owner.as_ref());
        let (change, is_only_a_mark) = match (change, &live) {
            (Some(Change::Delete), _) if is_going => {
                return Ok(Some(target.after_write(Write::Delete, Ok(None))));
            }
            (Some(Change::Recreate(_)), _) if is_going => return Ok(Some(finding)),
            (Some(change), _) => (change, false),
            (None, Some(live)) if adopts => (Change::Update(live.value.clone(), Vec::new()), true),
            (None, _) => {
                match refusal {
                    Some(refusal) => attempt.pacing.failed(&refusal, Instant::now()),
                    None => attempt.pacing.succeeded(),
                }
                return Ok(Some(finding));
            }
        };
        if attempt.is_outdated {
            attempt.pacing.conflicted(Instant::now());
            return Ok(Some(finding));
        }
        if attempt.pacing.must_wait(Instant::now()) {
            self.shared.api.metrics.fights.inc();
            let policy = &self.job.id.policy;
            let fight = fight::describe(self.shared, policy, &id, &change, attempt.occasion);
            return Ok(Some(target.violation(fight.await)));
        }
        let stamp = match live.as_ref().filter(|_| !adopts) {
            Some(live) => live.stamp.clone(),
            None => self.job.signer.sign(&id, &self.mark(live.is_none())),
        };
        let mark = self.job.signer.verify(&id, &stamp);
        let claimed = self.announce(&id, mark.as_ref())?;
        let (write, reply) = self.write(attempt, change, live.as_ref(), &stamp).await;
        self.conclude(
            &id,
            mark.filter(|_| write != Write::Delete),
            claimed,
            &reply,
        );
        Ok(match reply {
            Ok(()) if is_only_a_mark => Some(finding),
            Ok(()) => Some(self.verdict_after(attempt, write).await),
            Err(failure) => {
                attempt.pacing.failed(&failure, Instant::now());

                self.verdict_on_failure(target, write, &failure, finding)
            }
        })
    }

    fn adopts(&self, target: &Target, owner: Option<&Mark>) -> bool {
        let policy = &self.job.id.policy;
        self.shared.lock().orders.adopts(policy, target, owner)
    }

    fn mark(&self, created: bool) -> Mark {
        let policy = self.job.id.policy.clone();
        Mark { policy, created }
    }

    /// The last check before a write. An object with no owner gets its mark in the ledger now,
    /// as the reply may be lost. True if it did.
    fn announce(&self, id: &ObjectId, mark: Option<&Mark>) -> Result<bool, Overtaken> {
        let mut state = self.shared.lock();
        let is_waived = state
            .orders
            .waivers_for(&self.job.id.policy)
            .excuse(id.home());
        if !state.is_current(self.job) || is_waived.is_some() {
            return Err(Overtaken);
        }
        let claims = state.ledger.owner(id).is_none();
        if claims {
            state.ledger.set_owner(id, mark.cloned());
        }
        if self.unrepeatable {
            state
                .unrepeatable_writes
                .insert(id.clone(), self.job.id.clone());
        }
        Ok(claims)
    }

    /// Puts in the ledger what the reply proves.
    fn conclude(
        &self,
        id: &ObjectId,
        mark: Option<Mark>,
        claimed: bool,
        reply: &Result<(), Failure>,
    ) {
        let mut state = self.shared.lock();
        if self.unrepeatable {
            state.unrepeatable_writes.remove(id);
        }
        match reply {
            Ok(()) => state.ledger.set_owner(id, mark),
            Err(failure)
                if claimed && !failure.is_passing() && state.ledger.owner(id) == mark.as_ref() =>
            {
                state.ledger.set_owner(id, None);
            }
            Err(_) => {}
        }
    }

    /// Gives the last kind of write that was tried.
    async fn write(
        &self,
        attempt: &mut Attempt<'_>,
        change: Change,
        live: Option<&Live>,
        stamp: &Stamp,
    ) -> (Write, Result<(), Failure>) {
        let (api, id) = (&self.shared.api, attempt.id.clone());
        if let (Change::Delete | Change::Recreate(_), Some(live)) = (&change, live) {
            let reply = api.delete(&id, &live.metadata()).await;
            if let Err(failure) = reply.map(|reply| self.keep(attempt, reply)) {
                return (Write::Delete, Err(failure));
            }
        }
        let (write, reply) = match change {
            Change::Delete => return (Write::Delete, Ok(())),
            Change::Create(object) | Change::Recreate(object) => (
                Write::Create,
                api.create(&id, &stamp.on(object), Mode::Real).await,
            ),
            Change::Update(object, _) => (
                Write::Update,
                api.update(&id, &stamp.on(object), Mode::Real).await,
            ),
        };
        (write, reply.map(|reply| self.keep(attempt, Some(reply))))
    }

    /// A write's reply is its result.
    fn keep(&self, attempt: &mut Attempt<'_>, reply: Option<Value>) {
        let resource = &attempt.id.resource;
        let (value, presence) = match (reply, attempt.live.take()) {
            (Some(reply), _) => (reply, Presence::Present),
            (None, Some(gone)) => (gone.parse(), Presence::Deleted),
            (None, None) => return,
        };
        let arrival = Arrival::new(resource, value);
        let mut state = self.shared.lock();
        state.written(resource, &arrival, presence);
        // If the watch brought it first, one copy will do.
        let cached = state.cache.peek(resource, &arrival.spot);
        drop(state);
        if presence == Presence::Present {
            let same = cached.filter(|cached| *cached == arrival.object);
            attempt.live = same.or(Some(arrival.object));
            attempt.pacing.succeeded();
        }
        if let Some(occasion) = attempt.occasion.take() {
            attempt.pacing.pay(occasion, Instant::now());
        }
    }

    /// If the object is still not right, that is a steady violation: the write is not repeated.
    async fn verdict_after(&self, attempt: &mut Attempt<'_>, write: Write) -> Finding {
        let target = attempt.target;
        attempt.pacing.succeeded();
        let live = attempt.live.as_ref().map(Live::of);
        let written = target.after_write(write, Ok(live.as_ref().map(|live| &live.value)));
        let (state, message) = (wire_state(written.state()), written.message());
        tracing::debug!(policy = &*self.job.id.policy, "{message}");
        if let Some(policy) = self.shared.lock().policies.get_mut(&self.job.id.policy) {
            policy.remember(state, format!("{state}; {message}"));
        }
        if written.state() == eval::State::NonCompliant || write == Write::Delete && live.is_some()
        {
            return written;
        }
        match decide(&self.shared.api, target, live.as_ref()).await {
            Ok(decision) => decision.finding,
            Err(failure) => {
                attempt.pacing.failed(&failure, Instant::now());
                written
            }
        }
    }

    fn verdict_on_failure(
        &self,
        target: &Target,
        write: Write,
        failure: &Failure,
        before: Finding,
    ) -> Option<Finding> {
        let Failure::Refused(error) = failure else {
            return Some(before);
        };
        let mut causes = error.causes.iter();
        let is_terminating = causes.any(|cause| cause.reason == "NamespaceTerminating");
        match error.code {
            _ if is_terminating && self.job.id.unit != Unit::Policy => None,
            // Our cache was behind, and is about to catch up.
            409 => Some(before),
            _ => Some(target.after_write(write, Err(error))),
        }
    }
}

impl Attempt<'_> {
    fn is_plainly_compliant(&self) -> bool {
        let live = self.live.as_ref().map(Live::of);
        matches!(
            self.target.assess(live.as_ref().map(|live| &live.value)),
            eval::Step::Done(_)
        )
    }
}
