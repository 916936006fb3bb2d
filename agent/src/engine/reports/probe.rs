//! Evaluates a policy that is not running, over the shared caches, and writes nothing.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use muster_policy::eval::{CompiledPolicy, Finding, Missing, Target, Unit};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::engine::{
    cluster::{
        Blind,
        cache::{Filter, Read, Reader},
        catalog::KindName,
        object::{Object, ObjectId},
    },
    orders::{Orders, Waivers},
    pruning::{ledger::Want, mark::Live},
    selection::Selection,
    state::{Shared, State},
    work::{
        decide::{Decision, decide, undecided},
        render::{self, Render},
        view::Onlooker,
        wants,
    },
};

const UNITS_AT_ONCE: usize = 8;
/// Signals cover what a probe waits for, but not when others woke first.
const RECHECK: Duration = Duration::from_millis(100);

/// Keeps the caches that it needs until it is dropped.
pub struct Probe {
    pub shared: Arc<Shared>,
    number: u64,
    reads: Mutex<BTreeSet<Read>>,
}

/// What a unit would do.
pub struct Trial {
    pub unit: Unit,
    pub complete: bool,
    pub wants: BTreeSet<Want>,
    pub kinds_read: BTreeSet<KindName>,
    /// Objects that its templates read by name and did not find.
    pub missing: Vec<Missing>,
    /// Those that come with no decision.
    pub findings: Vec<Finding>,
    pub decisions: Vec<(Target, Option<Object>, Decision)>,
}

impl Probe {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            number: crate::engine::unique_number(),
            reads: Mutex::default(),
        }
    }

    /// Asks until the answer is no longer `Loading`.
    pub async fn once_loaded<T>(
        &self,
        mut ask: impl FnMut(&mut State) -> Result<T, Blind>,
    ) -> Result<T, String> {
        loop {
            let progress = self.shared.signals.progress.notified();
            let answer = ask(&mut self.shared.lock());
            match answer {
                Err(Blind::Loading) => drop(timeout(RECHECK, progress).await),
                answer => return answer.map_err(|blind| blind.to_string()),
            }
        }
    }

    pub async fn select(
        &self,
        policy: &str,
        spec: &CompiledPolicy,
        orders: &Orders,
    ) -> Option<Arc<Selection>> {
        let mut selection = Selection::new(policy, spec.namespace_selector()?);
        // A failure is part of the selection.
        let _ = self
            .once_loaded(|state| {
                selection.refresh(&state.namespaces, orders);
                selection.blind.clone().map_or(Ok(()), Err)
            })
            .await;
        Some(selection.into())
    }

    /// Hands each unit's trial to `each`, in no order.
    pub async fn try_out(
        &self,
        spec: &Arc<CompiledPolicy>,
        selection: Option<&Arc<Selection>>,
        waivers: &Waivers,
        mut each: impl FnMut(Trial),
    ) {
        let mut units = vec![Unit::Policy];
        if let Some(selection) = selection {
            let state = self.shared.lock();
            let active = selection
                .members
                .iter()
                .filter(|name| state.namespaces.is_active(name));
            units.extend(active.cloned().map(Unit::Namespace));
        }
        while !units.is_empty() {
            let progress = self.shared.signals.progress.notified();
            let trials = stream::iter(std::mem::take(&mut units));
            let trials = trials.map(|unit| self.try_unit(spec, selection.cloned(), waivers, unit));
            let mut trials = trials.buffer_unordered(UNITS_AT_ONCE);
            while let Some(trial) = trials.next().await {
                match trial {
                    Ok(trial) => each(trial),
                    Err(unit) => units.push(unit),
                }
                tokio::task::coop::consume_budget().await;
            }
            if !units.is_empty() {
                let _ = timeout(RECHECK, progress).await;
            }
        }
    }

    /// Gives the unit back if a cache that it needs is still loading.
    async fn try_unit(
        &self,
        spec: &Arc<CompiledPolicy>,
        selection: Option<Arc<Selection>>,
        waivers: &Waivers,
        unit: Unit,
    ) -> Result<Trial, Unit> {
        let onlooker = Onlooker::Probe(self.number, selection);
        let expanded = render::expand(&self.shared, spec, &unit, onlooker).await;
        let Render {
            expansion, latent, ..
        } = expanded.render;
        let wants = wants::all(&unit, &expansion, &expanded.reads, &latent);
        self.reads.lock().extend(expanded.reads);
        let sights: Vec<_> = expansion
            .targets
            .iter()
            .map(|target| self.see(target, &unit))
            .collect();
        if expanded.loading || sights.contains(&Err(Blind::Loading)) {
            return Err(unit);
        }
        let mut trial = Trial {
            complete: expansion.complete,
            wants,
            kinds_read: expanded.kinds_read,
            missing: expansion.missing,
            findings: waivers.applied_to(&unit, &expansion.findings).collect(),
            decisions: Vec::new(),
            unit,
        };
        for (target, sight) in expansion.targets.into_iter().zip(sights) {
            let finding = match (waivers.waive(&target), sight) {
                (Some(waived), _) => waived,
                (None, Err(blind)) => target.unknown(blind.to_string()),
                (None, Ok(object)) => {
                    let live = object.as_ref().map(Live::of);
                    match decide(&self.shared.api, &target, live.as_ref()).await {
                        Err(failure) => undecided(&target, &failure),
                        Ok(decision) => {
                            trial.decisions.push((target, object, decision));
                            continue;
                        }
                    }
                }
            };
            trial.findings.push(finding);
        }
        Ok(trial)
    }

    fn see(&self, target: &Target, unit: &Unit) -> Result<Option<Object>, Blind> {
        let mut state = self.shared.lock();
        let wanted = Filter::at(ObjectId::of(target).spot);
        let read = state.open_read(&target.resource, wanted, unit, Reader::Probe(self.number));
        let sight = state.cache.get(&read);
        self.reads.lock().insert(read);
        sight
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        for read in &*self.reads.get_mut() {
            state.cache.close(read, Reader::Probe(self.number));
        }
    }
}
