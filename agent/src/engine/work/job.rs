//! One run of one unit: expand it, then settle each target in order.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use muster_policy::eval::{Claim, CompiledPolicy, Finding, Missing, Target, Unit};
use tokio::time::Instant;

use super::{
    enforce::{Enforcer, Reliance, Seen},
    pacing::{Occasion, Pacing},
    queue::UnitId,
    render::{self, Render},
    view::{Onlooker, Version},
};
use crate::engine::{
    cluster::{
        Blind, Sight,
        cache::{Coverage, Filter, Read, Reader},
        object::{Name, Object, ObjectId},
    },
    orders::Waivers,
    pruning::{ledger::Want, mark::Signer},
    state::{Shared, policy::News},
};

/// What a unit keeps between runs.
#[derive(Default)]
pub struct Memory {
    pub references: Box<[Read]>,
    pub subjects: Box<[Read]>,
    pub wants: Box<[Want]>,
    pub seen: Box<[Seen]>,
    /// Kept where making it again would cost much, or give something else.
    pub render: Option<Box<Render>>,
    /// Paces runs that delete what a selector finds, which may have a new name each time.
    pub sweeps: Option<Box<Pacing>>,
    /// Objects that its templates read by name and did not find.
    pub missing: Box<[Missing]>,
}

pub struct Job {
    pub id: UnitId,
    pub spec: Arc<CompiledPolicy>,
    pub signer: Arc<Signer>,
    pub waivers: Waivers,
    /// A dependency is unmet, so only its wants are worked out.
    pub dormant: bool,
    pub news: News,
    pub memory: Memory,
}

/// What a job hands back.
#[derive(Default)]
pub struct Outcome {
    pub references: BTreeSet<Read>,
    pub subjects: BTreeSet<Read>,
    /// Each subject as the job left it.
    pub left: Vec<(Read, Sight<Object>)>,
    pub seen: Vec<Seen>,
    pub findings: Vec<Finding>,
    /// It stopped for a cache that is loading, or was overtaken, and has no verdict.
    pub unfinished: bool,
    /// No cache will wake it.
    pub overtaken: bool,
    /// An object has changed since its templates looked it up.
    pub outdated: bool,
    pub next_try: Option<Instant>,
    pub failed_in: BTreeSet<Name>,
}

impl Job {
    pub async fn run(mut self, shared: Arc<Shared>) {
        let started = Instant::now();
        let mut outcome = Outcome::default();
        if self.news.revised {
            self.memory.seen = Box::default();
        }
        let outdated = self.news.revised || self.news.references_changed;
        let mut render = match self.memory.render.take().filter(|_| !outdated) {
            Some(kept) => {
                outcome
                    .references
                    .extend(self.memory.references.iter().cloned());
                *kept
            }
            None => {
                let onlooker = Onlooker::Policy(self.id.policy.clone());
                let expanded = render::expand(&shared, &self.spec, &self.id.unit, onlooker).await;
                outcome.references = expanded.reads;
                outcome.unfinished = expanded.loading;
                expanded.render
            }
        };
        let is_whole = !outcome.unfinished;
        if self.dormant {
            outcome.seen = std::mem::take(&mut self.memory.seen).into();
        } else {
            self.settle_targets(&shared, &mut render, &mut outcome)
                .await;
        }
        let worth_keeping = render.expansion.volatile || self.id.unit == Unit::Policy;
        let keep = is_whole && worth_keeping && !outcome.overtaken && !outcome.outdated;
        let id = self.id.clone();
        let mut state = shared.lock();
        state.finish(self, &render, outcome);
        if let Some(unit) = state.unit_mut(&id).filter(|_| keep) {
            unit.memory.render = Some(render.into());
        }
        drop(state);

        let metrics = &shared.api.metrics;
        metrics.evaluations.inc();
        metrics
            .evaluation_seconds
            .observe(started.elapsed().as_secs_f64());
    }

    async fn settle_targets(
        &mut self,
        shared: &Shared,
        render: &mut Render,
        outcome: &mut Outcome,
    ) {
        let Render {
            expansion,
            basis,
            looked_up,
            ..
        } = render;
        let sweeps = |target: &Target| {
            target.claim == Claim::Forbidden && basis.contains_key(&ObjectId::of(target))
        };
        let sweep_waits = expansion
            .targets
            .iter()
            .any(sweeps)
            .then(|| self.pace_sweep())
            .flatten();
        outcome.next_try = sweep_waits;
        let remembered = std::mem::take(&mut self.memory.seen).into_iter();
        let mut remembered: BTreeMap<_, Seen> = remembered.map(|seen| (seen.key(), seen)).collect();
        let enforcer = Enforcer {
            shared,
            job: self,
            unrepeatable: expansion.volatile && expansion.complete,
        };
        // All reads come first, so that the caches which they need load side by side.
        let reads = self.open_subjects(shared, &expansion.targets);
        outcome.subjects.extend(reads.iter().cloned());
        let referenced = Coverage::of(&outcome.references);
        outcome.wait_for_all(shared, &expansion.targets, &referenced);
        let mut is_put_off = false;
        for (target, read) in expansion.targets.iter().zip(reads) {
            let before = remembered.remove(&Seen::key_of(target));
            let sight = shared.lock().cache.get(&read);
            let seen = match (self.waivers.waive(target), &sight) {
                _ if outcome.unfinished => before,
                (Some(waived), _) => {
                    outcome.findings.push(waived);
                    None
                }
                (None, Err(Blind::Failed(why))) => {
                    outcome.findings.push(target.unknown(why.to_string()));
                    before
                }
                (None, Err(Blind::Loading)) => {
                    outcome.unfinished = true;
                    before
                }
                (None, Ok(Some(live)))
                    if basis
                        .get(&ObjectId::of(target))
                        .is_some_and(|then| then != live) =>
                {
                    (outcome.unfinished, outcome.overtaken) = (true, true);
                    before
                }
                (None, Ok(Some(_))) if sweep_waits.is_some() && sweeps(target) => {
                    let why = "such objects keep coming back, so deletions are slowed";
                    outcome.findings.push(
                        target.violation(format!("fight over {}: {why}", ObjectId::of(target))),
                    );
                    before
                }
                (None, Ok(live)) => {
                    let then = looked_up.get_mut(&ObjectId::of(target));
                    let now = Version::of(live.as_ref());
                    let reliance = Reliance {
                        is_fickle: before.is_none() && referenced.includes(target),
                        is_outdated: is_put_off || then.as_ref().is_some_and(|then| **then != now),
                    };
                    let seen = enforcer
                        .settle(target, live.clone(), before, reliance)
                        .await;
                    if reliance.is_outdated {
                        outcome.outdated = true;
                        // A later write could end the template before this one is made.
                        is_put_off |= seen.as_ref().and_then(Seen::next_try).is_some();
                    } else if let Some((then, seen)) = then.zip(seen.as_ref()) {
                        // Our own write does not outdate the render.
                        *then = Version::of(seen.live.as_ref());
                    }
                    outcome.take(read, seen);
                    continue;
                }
            };
            outcome.seen.extend(seen);
            outcome.left.push((read, sight));
        }
        outcome
            .findings
            .extend(self.waivers.applied_to(&self.id.unit, &expansion.findings));
        let may_return = outcome.unfinished || !expansion.complete;
        let left_over = remembered.into_values();
        (outcome.seen).extend(left_over.filter(|seen| may_return || seen.is_paced()));
    }

    /// Gives the time to wait until, if this run may not delete.
    fn pace_sweep(&mut self) -> Option<Instant> {
        let (pacing, now) = (self.memory.sweeps.get_or_insert_default(), Instant::now());
        if !pacing.must_wait(now) {
            pacing.pay(Occasion::NewRender, now);
        }
        pacing.next_try
    }

    fn open_subjects(&self, shared: &Shared, targets: &[Target]) -> Vec<Read> {
        let mut state = shared.lock();
        let open = targets.iter().map(|target| {
            let wanted = Filter::at(ObjectId::of(target).spot);
            let reader = Reader::Subject(self.id.clone());
            state.open_read(&target.resource, wanted, &self.id.unit, reader)
        });
        open.collect()
    }
}

impl Outcome {
    /// One write can end a template that reads its own objects, so none is made until all can follow.
    fn wait_for_all(&mut self, shared: &Shared, targets: &[Target], read: &Coverage) {
        if self.references.is_empty() {
            return;
        }
        let loading = {
            let cache = &mut shared.lock().cache;
            self.subjects
                .iter()
                .find(|read| cache.get(read) == Err(Blind::Loading))
        };
        if let Some(loading) = loading
            && targets.iter().any(|target| read.includes(target))
        {
            self.unfinished = true;
            // It may load before the job ends, and then wakes nobody.
            self.left.push((loading.clone(), Err(Blind::Loading)));
        }
    }

    /// `None` says that the job was overtaken by a change.
    fn take(&mut self, read: Read, seen: Option<Seen>) {
        let Some(seen) = seen else {
            (self.unfinished, self.overtaken) = (true, true);
            return;
        };
        if let Some(at) = seen.next_try() {
            self.next_try = Some(self.next_try.map_or(at, |other| other.min(at)));
            self.failed_in.insert(read.spot.namespace.clone());
        }
        self.findings.extend(seen.finding.clone());
        self.left.push((read, Ok(seen.live.clone())));
        self.seen.push(seen);
    }
}
