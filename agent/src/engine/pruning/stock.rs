//! Finding the marks that are on the cluster already: one list for each kind, once.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use muster_policy::eval::GroupKind;
use tokio::time::Instant;

use super::errands::Errand;
use crate::engine::{
    cluster::{Blind, object::Name},
    state::{Alarm, State},
};

const RETRY: Duration = Duration::from_secs(10);

/// A kind, within one namespace in scoped mode.
pub type Aisle = (Name, GroupKind);

enum Progress {
    Listing,
    Listed,
    /// With the time of the next try, unless that is under way.
    Failed(String, Option<Instant>),
}

#[derive(Default)]
pub struct Stock {
    aisles: BTreeMap<Aisle, Progress>,
    /// Kinds that are listed everywhere.
    known: BTreeSet<GroupKind>,
}

impl Stock {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// There may be namespaces to list that were not there before.
    pub fn widen(&mut self) {
        self.known.clear();
    }

    pub fn forget_namespace(&mut self, name: &Name) {
        self.aisles.retain(|(namespace, _), _| namespace != name);
    }

    pub fn namespaces(&self) -> BTreeSet<Name> {
        self.aisles.keys().map(|(name, _)| name.clone()).collect()
    }

    pub fn knows(&self, kinds: &BTreeSet<GroupKind>) -> bool {
        kinds.is_subset(&self.known)
    }
}

impl State {
    /// `Ok` once the ledger has every mark on objects of these kinds. Adds the lists still needed.
    pub fn take_stock(
        &mut self,
        kinds: &BTreeSet<GroupKind>,
        errands: &mut Vec<Errand>,
    ) -> Result<(), Blind> {
        let unknown: Vec<GroupKind> = kinds.difference(&self.stock.known).cloned().collect();
        let outcomes = unknown
            .into_iter()
            .map(|kind| self.take_stock_of(kind, errands));
        worst(outcomes.collect())
    }

    fn take_stock_of(&mut self, kind: GroupKind, errands: &mut Vec<Errand>) -> Result<(), Blind> {
        let found = self.catalog.any_version(&kind);
        // No object outlives its kind.
        if let Some(resource) = found? {
            let namespaces = match resource.namespaced && self.namespaces.is_scoped() {
                true => {
                    self.namespaces.known()?;
                    let all = self.namespaces.iter().filter(|(_, n)| !n.terminating);
                    all.map(|(name, _)| name.clone()).collect()
                }
                false => vec![Name::default()],
            };
            let outcomes = namespaces.into_iter().map(|namespace| {
                let aisle = (namespace, kind.clone());
                let (outcome, is_due) = match self.stock.aisles.get_mut(&aisle) {
                    Some(Progress::Listed) => (Ok(()), false),
                    Some(Progress::Listing) => (Err(Blind::Loading), false),
                    Some(Progress::Failed(why, retry)) => {
                        let is_due = retry.take_if(|at| *at <= Instant::now()).is_some();
                        (Err(Blind::Failed(why.as_str().into())), is_due)
                    }
                    None => {
                        self.stock.aisles.insert(aisle.clone(), Progress::Listing);
                        (Err(Blind::Loading), true)
                    }
                };
                if is_due {
                    errands.push(Errand::List(aisle, resource.clone()));
                }
                outcome
            });
            worst(outcomes.collect())?;
        }
        self.stock.known.insert(kind);
        Ok(())
    }

    pub fn stock_taken(&mut self, aisle: &Aisle, outcome: Result<(), String>) {
        if let Some(progress) = self.stock.aisles.get_mut(aisle) {
            let retry = Instant::now() + RETRY;
            let failed = outcome.is_err();
            *progress = outcome.map_or_else(
                |why| Progress::Failed(why, Some(retry)),
                |()| Progress::Listed,
            );
            if failed {
                self.set_alarm(retry, Alarm::Review);
            }
        }
        self.schedule_review();
        self.signals.progress.notify_waiters();
    }
}

/// Loading comes first: a count is worth waiting for.
fn worst(outcomes: Vec<Result<(), Blind>>) -> Result<(), Blind> {
    match outcomes.contains(&Err(Blind::Loading)) {
        true => Err(Blind::Loading),
        false => outcomes.into_iter().collect(),
    }
}
