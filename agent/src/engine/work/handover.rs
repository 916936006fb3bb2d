//! The start and the end of a job, as changes to the state.

use std::{collections::BTreeSet, sync::Arc};

use muster_policy::eval::{self, Missing, Unit};

use super::{
    job::{Job, Memory, Outcome},
    queue::{Lane, UnitId},
    render::Render,
    wants,
};
use crate::engine::{
    cluster::{
        cache::{Read, Reader},
        object::group_kind,
    },
    pruning::ledger::Want,
    state::{Cause, State},
};

impl State {
    /// Hands a unit that the queue has let through to a job, unless it is gone or may not run.
    pub fn begin(&mut self, id: UnitId) -> Option<Job> {
        let job = self.prepare(&id);
        if job.is_none() {
            self.queue.finish(&id);
            if let Some(policy) = self.policies.get_mut(&id.policy) {
                policy.unsettled.remove(&id.unit);
                if policy.units.contains_key(&id.unit) {
                    policy.parked.insert(id.unit);
                }
            }
        }
        job
    }

    fn prepare(&mut self, id: &UnitId) -> Option<Job> {
        if !self.may_run(id) {
            return None;
        }
        let policy = self.policies.get_mut(&id.policy)?;
        let spec = policy.terms.spec.clone()?;
        let unit = policy.units.get_mut(&id.unit)?;
        Some(Job {
            id: id.clone(),
            spec,
            signer: self.signer.clone(),
            waivers: self.orders.waivers_for(&id.policy),
            dormant: policy.unmet.is_some(),
            news: std::mem::take(&mut unit.news),
            memory: std::mem::take(&mut unit.memory),
        })
    }

    /// Whether the job still does what is wanted. Asked before each write.
    pub fn is_current(&self, job: &Job) -> bool {
        self.policies.get(&job.id.policy).is_some_and(|policy| {
            let spec = policy.terms.spec.as_ref();
            spec.is_some_and(|spec| Arc::ptr_eq(spec, &job.spec))
                && policy.units.contains_key(&job.id.unit)
                && policy.unmet.is_some() == job.dormant
        }) && self.may_run(&job.id)
    }

    pub fn finish(&mut self, job: Job, render: &Render, mut outcome: Outcome) {
        let expansion = &render.expansion;
        let is_current = self.is_current(&job) && !outcome.overtaken;
        let Job {
            id, memory: old, ..
        } = job;
        let complete = expansion.complete && !outcome.unfinished;
        let has_verdict = is_current && !outcome.unfinished;
        let mut missing = expansion.missing.iter().filter(|_| complete);
        let newly_missing = missing.find(|missing| !old.missing.contains(missing));

        let wants = wants::all(&id.unit, expansion, &outcome.references, &render.latent);
        let keep_old = outcome.unfinished;
        let (reference, subject) = (Reader::Reference(id.clone()), Reader::Subject(id.clone()));
        let memory = Memory {
            references: self.swap_reads(&reference, old.references, outcome.references, keep_old),
            subjects: self.swap_reads(&subject, old.subjects, outcome.subjects, keep_old),
            wants: self.swap_wants(&id, old.wants, wants, !complete),
            seen: outcome.seen.into(),
            render: None,
            sweeps: old.sweeps,
            missing: match complete {
                true => expansion.missing.as_slice().into(),
                false => old.missing,
            },
        };
        let moved = outcome
            .left
            .iter()
            .any(|(read, left)| self.cache.get(read) != *left);
        let again = self.queue.finish(&id);
        self.signals.progress.notify_waiters();
        self.touch(&id.policy);

        let Some(policy) = self.policies.get_mut(&id.policy) else {
            return self.release(&id, memory);
        };
        let Some(unit) = policy.units.get_mut(&id.unit) else {
            policy.unsettled.remove(&id.unit);
            return self.release(&id, memory);
        };
        unit.memory = memory;
        // The cache that it stopped for may have loaded since, and its interval kept the call back.
        let was_called = !has_verdict && policy.parked.remove(&id.unit);
        if let Some(Missing { object, .. }) = newly_missing {
            policy
                .pruning
                .vanished
                .insert(id.unit.clone(), object.clone());
        }
        unit.complete = complete;
        let is_known = |finding: &eval::Finding| finding.state() != eval::State::Unknown;
        unit.conclusive = has_verdict && outcome.findings.iter().all(is_known);
        if has_verdict {
            if !again {
                policy.unsettled.remove(&id.unit);
            }
            if !(again && unit.news.references_changed) {
                policy.owed.remove(&id.unit);
            }
            match expansion.volatile {
                true => policy.volatile.insert(id.unit.clone()),
                false => policy.volatile.remove(&id.unit),
            };
            match &id.unit {
                Unit::Policy => {
                    policy.awaited_namespaces = outcome.failed_in;
                    if policy.lists_selection {
                        self.journal.note_rolls();
                    }
                }
                Unit::Namespace(name) => self.journal.note_member(name),
            }
            let before = policy.tally.of(&id.unit);
            for finding in outcome.findings.iter().filter(|new| !before.contains(new)) {
                if let Some(diff) = finding.logged_diff() {
                    tracing::info!(policy = &*id.policy, "{}\n{diff}", finding.message());
                }
            }
            outcome.findings.shrink_to_fit();
            policy.tally.set(id.unit.clone(), outcome.findings);
            self.set_retry(&id, outcome.next_try);
        }
        if !is_current || was_called {
            self.wake(id, Cause::Due, Lane::Bulk);
        } else if moved {
            self.wake(id, Cause::Subject, Lane::Urgent);
        }
    }

    /// Lets go of all that a unit read and wanted.
    pub fn release(&mut self, id: &UnitId, memory: Memory) {
        let (reference, subject) = (Reader::Reference(id.clone()), Reader::Subject(id.clone()));
        self.swap_reads(&reference, memory.references, BTreeSet::new(), false);
        self.swap_reads(&subject, memory.subjects, BTreeSet::new(), false);
        for want in memory.wants {
            self.ledger.unwant(&id.policy, &want);
        }
    }

    fn swap_reads(
        &mut self,
        reader: &Reader,
        old: Box<[Read]>,
        mut new: BTreeSet<Read>,
        keep_old: bool,
    ) -> Box<[Read]> {
        for read in old {
            if keep_old {
                new.insert(read);
            } else if !new.contains(&read) {
                self.cache.close(&read, reader.clone());
            }
        }
        new.into_iter().collect()
    }

    /// An expansion that is not complete can add wants, but never drop one.
    fn swap_wants(
        &mut self,
        id: &UnitId,
        old: Box<[Want]>,
        mut new: BTreeSet<Want>,
        keep_old: bool,
    ) -> Box<[Want]> {
        let old: BTreeSet<Want> = old.into_iter().collect();
        if keep_old {
            new.extend(old.iter().cloned());
        }
        for want in new.difference(&old) {
            self.ledger.want(&id.policy, want);
            if let Some(policy) = self.policies.get_mut(&id.policy).filter(|_| want.declared) {
                policy.pruning.uses(group_kind(&want.object.resource));
            }
        }
        for want in old.difference(&new) {
            self.ledger.unwant(&id.policy, want);
        }
        new.into_iter().collect()
    }
}
