//! What a change would do on this cluster, by the evaluator that would do it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use muster_policy::eval::{self, Finding, Target, Write};
use muster_proto::v1::{self, Action};

use super::{
    future::{self, Future},
    probe::{Probe, Trial},
    results::clip,
};
use crate::engine::{
    cluster::object::{Name, Object, ObjectId},
    orders::Orders,
    pruning::{errands, mark::Live},
    state::{Shared, State, wire_state},
    work::{
        decide::{Change, Decision},
        peek::Peek,
    },
};

const DEADLINE: Duration = Duration::from_secs(120);
const MARK_ONLY: &str = "# Only the ownership mark changes.\n";

/// Equal changes, with the namespaces that they are made in.
#[derive(Default)]
struct Changes(BTreeMap<(Name, Action, [String; 4]), BTreeSet<Name>>);

impl Changes {
    fn add(&mut self, policy: &Name, action: Action, id: &ObjectId, diff: String) {
        let (resource, name) = (&id.resource, id.spot.name.to_string());
        let what = [resource.api_version(), resource.kind.clone(), name, diff];
        let namespaces = self.0.entry((policy.clone(), action, what)).or_default();
        namespaces.insert(id.spot.namespace.clone());
    }

    fn into_proto(self) -> Vec<v1::PlannedChange> {
        let changes = self
            .0
            .into_iter()
            .map(|((policy, action, what), namespaces)| {
                let [api_version, kind, name, diff] = what;
                let namespaces = namespaces.iter().filter(|name| !name.is_empty());
                v1::PlannedChange {
                    policy: policy.to_string(),
                    action: action.into(),
                    object: Some(v1::ObjectRef {
                        api_version,
                        kind,
                        name,
                        namespace: String::new(),
                    }),
                    namespaces: namespaces.map(|name| name.to_string()).collect(),
                    diff,
                }
            });
        changes.collect()
    }
}

pub async fn plan(shared: &Arc<Shared>, query: v1::PlanQuery) -> Result<v1::ClusterPlan, String> {
    let mut planner = Planner {
        probe: Probe::new(shared.clone()),
        orders: shared.lock().orders.clone(),
        futures: BTreeMap::new(),
        changes: Changes::default(),
        created: BTreeSet::new(),
    };
    let planned = tokio::time::timeout(DEADLINE, planner.work_out(&query)).await;
    planned.map_err(|_| "the plan took too long on this cluster")??;
    let state = shared.lock();
    let futures = planner.futures.iter();
    Ok(v1::ClusterPlan {
        policies: futures
            .map(|(id, future)| summary(&state, id, future))
            .collect(),
        changes: planner.changes.into_proto(),
    })
}

struct Planner {
    probe: Probe,
    orders: Orders,
    futures: BTreeMap<Name, Future>,
    changes: Changes,
    /// Of two policies that want one new object, only the first creates it.
    created: BTreeSet<ObjectId>,
}

impl Planner {
    async fn work_out(&mut self, query: &v1::PlanQuery) -> Result<(), String> {
        let changes = self.orders.update(&query.items, &query.removed);
        let mut affected = changes.policies;
        {
            let state = self.probe.shared.lock();
            let running = state.policies.iter().filter(|(id, policy)| {
                let roll = state.selection_of(policy).and_then(|s| s.roll_id.as_ref());
                roll.is_some_and(|roll| changes.rolls.contains(roll))
                    || changes
                        .waivers
                        .iter()
                        .any(|waiver| waiver.covers_policy(id))
            });
            affected.extend(running.map(|(id, _)| id.clone()));
            let removed = state
                .policies
                .keys()
                .filter(|id| !self.orders.policies.contains_key(*id));
            affected.extend(removed.flat_map(|id| state.adopters_of(id)));
        }
        for id in &affected {
            self.take_stock(id).await?;
        }
        for id in &affected {
            let future = self.foresee(id).await;
            self.futures.insert(id.clone(), future);
        }
        for id in &affected {
            self.foresee_pruning(id);
        }
        Ok(())
    }

    /// A policy that does not prune yet has had no reason to find its marks.
    async fn take_stock(&self, id: &Name) -> Result<(), String> {
        if !self
            .orders
            .policies
            .get(id)
            .is_some_and(|terms| terms.prunes())
        {
            return Ok(());
        }
        let kinds = self.orders.kinds_of(id);
        let shared = &self.probe.shared;
        let taken = self.probe.once_loaded(|state| {
            let mut lists = Vec::new();
            let taken = state.take_stock(&kinds, &mut lists);
            for list in lists {
                tokio::spawn(errands::run(shared.clone(), list));
            }
            taken
        });
        taken
            .await
            .map_err(|why| format!("cannot tell what {id} would prune: {why}"))
    }

    async fn foresee(&mut self, id: &Name) -> Future {
        let mut future = Future {
            terms: self.orders.policies.get(id).cloned(),
            ..Future::default()
        };
        let Some((terms, spec)) = future
            .terms
            .clone()
            .and_then(|t| Some((t.clone(), t.spec.clone()?)))
        else {
            return future;
        };
        future.unmet = self.probe.shared.lock().first_unmet(&terms.dependencies);
        let selection = self.probe.select(id, &spec, &self.orders).await;
        let Self {
            probe,
            orders,
            changes,
            created,
            ..
        } = self;
        let signer = probe.shared.lock().signer.clone();
        let note = |trial: Trial| {
            for want in trial.wants {
                *future.wants.entry(want.object).or_default() |= want.declared;
            }
            future.kinds_read.extend(trial.kinds_read);
            if !trial.complete {
                future.incomplete.insert(trial.unit.clone());
            } else if !trial.missing.is_empty() {
                future.missing.insert(trial.unit.clone(), trial.missing);
            }
            if future.unmet.is_some() {
                return;
            }
            let mut findings = trial.findings;
            for (target, object, decision) in trial.decisions {
                let object_id = ObjectId::of(&target);
                let adopts = || {
                    object.as_ref().map(Live::of).is_some_and(|live| {
                        let owner = signer.verify(&object_id, &live.stamp);
                        !live.metadata().is_terminating()
                            && orders.adopts(id, &target, owner.as_ref())
                    })
                };
                let (finding, write) = carry_out(&target, object.as_ref(), decision);
                match write.or_else(|| adopts().then(|| (Action::Update, MARK_ONLY.into()))) {
                    Some((Action::Create, _)) if !created.insert(object_id.clone()) => {}
                    Some((action, diff)) => changes.add(id, action, &object_id, diff),
                    None => {}
                }
                findings.push(finding);
            }
            future.tally.set(trial.unit, findings);
        };
        probe
            .try_out(&spec, selection.as_ref(), &orders.waivers_for(id), note)
            .await;
        future.selection = selection;
        future
    }

    fn foresee_pruning(&mut self, id: &Name) {
        let state = self.probe.shared.lock();
        let prunes = future::prunes(&state, &self.orders, &self.futures, id);
        drop(state);
        for object in &prunes.passed_on {
            let diff = MARK_ONLY.into();
            self.changes.add(id, Action::Update, object, diff);
        }
        for object in &prunes.doomed {
            self.changes.add(id, Action::Delete, object, String::new());
        }
        let future = self.futures.entry(id.clone()).or_default();
        (future.held, future.doubt) = (prunes.held, prunes.doubt);
    }
}

/// The verdict if the write succeeds, and the write.
fn carry_out(
    target: &Target,
    live: Option<&Object>,
    decision: Decision,
) -> (Finding, Option<(Action, String)>) {
    let (action, write, after) = match decision.change {
        None => return (decision.finding, None),
        Some(Change::Create(object)) => (Action::Create, Write::Create, Some(object)),
        Some(Change::Update(object, _)) => (Action::Update, Write::Update, Some(object)),
        Some(Change::Recreate(object)) => (Action::Recreate, Write::Create, Some(object)),
        Some(Change::Delete) => (Action::Delete, Write::Delete, None),
    };
    let before = live.map(|object| Live::of(object).value);
    let diff = match &after {
        Some(after) => eval::diff(target, before.as_ref(), Some(after)),
        None => String::new(),
    };
    (
        target.after_write(write, Ok(after.as_ref())),
        Some((action, diff)),
    )
}

fn summary(state: &State, id: &Name, future: &Future) -> v1::PlannedPolicy {
    let running = state
        .policies
        .get(id)
        .filter(|policy| policy.terms.withdrawal.is_none());
    let before = running.map(|policy| state.state_of(policy).unwrap_or(v1::State::Unknown));
    let terms = future
        .terms
        .as_ref()
        .filter(|terms| terms.withdrawal.is_none());
    let after = terms.and_then(|terms| {
        let ruling = terms.ruling(future.unmet.as_deref(), future.selection.as_deref());
        ruling
            .map(|(verdict, why)| (verdict, format!("{verdict}; {why}")))
            .or_else(|| {
                let message = future.tally.message(terms.spec.as_ref()?, &Peek(state));
                Some((wire_state(future.tally.state()), message))
            })
    });
    let (after, mut message) = after.unwrap_or_default();
    if let Some(why) = &future.doubt {
        let rest = (!message.is_empty()).then(|| format!("; {message}"));
        message = format!("not pruning: {why}{}", rest.unwrap_or_default());
    }
    let none = BTreeSet::new();
    let old = running
        .and_then(|policy| state.selection_of(policy))
        .map_or(&none, |s| &s.members);
    let new = match future.selection.as_deref() {
        Some(selection) if selection.blind.is_some() => old,
        selection => selection.map_or(&none, |selection| &selection.members),
    };
    v1::PlannedPolicy {
        policy: id.to_string(),
        before: before.unwrap_or_default().into(),
        after: after.into(),
        message: clip(message),
        entering: new.difference(old).map(|name| name.to_string()).collect(),
        leaving: old.difference(new).map(|name| name.to_string()).collect(),
        held: future.held.clone(),
    }
}
