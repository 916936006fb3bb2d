//! One policy as it runs on this cluster.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use muster_policy::eval::{Finding, Interval, Tally, Unit};
use muster_proto::v1;
use tokio::time::Instant;

use crate::engine::{
    cluster::{catalog::KindName, object::Name},
    orders::Terms,
    pruning::review::Pruning,
    work::job::Memory,
};

const HISTORY: usize = 10;

#[derive(Default)]
pub struct Policy {
    pub terms: Arc<Terms>,
    pub selection: Option<String>,
    /// The first dependency that is not met. Until it is, the policy only says what it wants.
    pub unmet: Option<String>,

    /// Boxed, as a tree that is filled in order leaves its nodes half empty.
    pub units: BTreeMap<Unit, Box<UnitState>>,
    /// Queued, running, or waiting for a cache.
    pub unsettled: BTreeSet<Unit>,
    /// Until these have run, the policy has no verdict.
    pub owed: BTreeSet<Unit>,
    pub owed_since: Option<Instant>,
    /// Woken, but kept back by the interval, an unknown selection or standby.
    pub parked: BTreeSet<Unit>,
    /// Rendered with a clock, so due at every interval.
    pub volatile: BTreeSet<Unit>,
    pub interval_is_set: bool,

    pub kinds_read: BTreeSet<KindName>,
    /// Its policy-wide unit goes through the selected namespaces.
    pub lists_selection: bool,
    /// Where its policy-wide unit failed to write, perhaps for lack of the namespace.
    pub awaited_namespaces: BTreeSet<Name>,

    pub tally: Tally,
    pub recorded: Option<v1::State>,
    pub history: VecDeque<v1::Transition>,
    pub pruning: Pruning,
}

#[derive(Default)]
pub struct UnitState {
    /// With the job while one runs.
    pub memory: Memory,
    pub news: News,
    /// Its wants are all that it declares.
    pub complete: bool,
    /// It has a verdict with nothing Unknown in it, so an interval may keep it waiting.
    pub conclusive: bool,
    pub alarm: Option<Instant>,
}

/// What has happened to a unit since it last started.
#[derive(Clone, Copy, Default)]
pub struct News {
    pub revised: bool,
    pub references_changed: bool,
    pub retry_now: bool,
}

impl Policy {
    pub fn interval(&self) -> Interval {
        let spec = self.terms.spec.as_ref();
        spec.map_or(Interval::Watch, |spec| spec.interval(self.tally.state()))
    }

    /// The findings on objects in one namespace.
    pub fn findings_in<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = &'a Finding> {
        let fixed = self.tally.of(&Unit::Policy).iter();
        let own = self.tally.of(&Unit::Namespace(name.clone())).iter();
        own.chain(fixed.filter(move |finding| finding.namespace() == &**name))
    }

    pub fn is_working_on(&self, name: &Name) -> bool {
        self.unsettled.contains(&Unit::Namespace(name.clone())) || self.is_working_on_all()
    }

    /// Whether work is queued that may write to any of its namespaces.
    pub fn is_working_on_all(&self) -> bool {
        let lists_namespaces = || {
            let spec = self.terms.spec.as_ref();
            spec.is_some_and(|spec| spec.is_templated())
                && self.kinds_read.iter().any(|(_, kind)| kind == "Namespace")
        };
        self.unsettled.contains(&Unit::Policy) && (self.lists_selection || lists_namespaces())
    }

    pub fn owe(&mut self, unit: Unit) {
        self.owed_since.get_or_insert_with(Instant::now);
        self.owed.insert(unit);
    }

    /// Makes each unit's next run look at its objects afresh.
    pub fn forget_verdicts(&mut self) {
        for unit in self.units.values_mut() {
            unit.news.revised = true;
        }
    }

    pub fn remember(&mut self, state: v1::State, message: String) {
        self.history.truncate(HISTORY - 1);
        self.history.push_front(v1::Transition {
            time: Some(muster_proto::time::now()),
            state: state.into(),
            message,
        });
    }
}
