//! All that the engine knows about one target. Nothing here does I/O.

mod hub_updates;
mod namespace_events;
pub mod policy;
mod scheduling;
mod verdicts;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use super::{
    EngineOptions,
    cluster::{
        api::Api,
        cache::Cache,
        catalog::Catalog,
        namespaces::{Namespaces, Scope},
        object::{Name, ObjectId},
    },
    orders::Orders,
    pruning::{guard::Guard, ledger::Ledger, mark::Signer, stock::Stock},
    reports::{facts::Facts, journal::Journal},
    selection::Selection,
    work::queue::{Queue, UnitId},
};
use policy::Policy;
pub use scheduling::{Alarm, Cause};
pub use verdicts::wire_state;

pub struct Shared {
    state: Mutex<State>,
    pub api: Api,
    pub signals: Arc<Signals>,
}

impl Shared {
    pub fn new(client: watch::Receiver<kube::Client>, options: EngineOptions) -> Self {
        let signals = Arc::<Signals>::default();
        Self {
            api: Api::new(client, options.metrics.clone()),
            state: Mutex::new(State::new(options, signals.clone())),
            signals,
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

/// How the state calls for the tasks around it.
#[derive(Default)]
pub struct Signals {
    pub dispatch: Notify,
    pub discover: Notify,
    /// A cache has loaded or a unit has finished. For queries that wait.
    pub progress: Notify,
}

pub struct State {
    pub signals: Arc<Signals>,
    pub standby: bool,

    pub catalog: Catalog,
    pub namespaces: Namespaces,
    pub cache: Cache,
    pub facts: Facts,

    pub orders: Orders,
    scope_roll: Option<String>,
    pub revision: u64,
    /// The orders came from disk and the hub has not confirmed them.
    pub restored: bool,
    pub policies: BTreeMap<Name, Policy>,
    /// Pruning policies that the hub no longer knows, and whose objects stay.
    pub orphans: BTreeSet<Name>,
    pub selections: BTreeMap<String, Selection>,

    pub queue: Queue,
    alarms: BTreeSet<(Instant, Alarm)>,
    /// Policies whose verdict may have changed since the dispatcher last looked.
    touched: BTreeSet<Name>,
    /// Writes in flight from renders that would come out differently if repeated.
    pub unrepeatable_writes: BTreeMap<ObjectId, UnitId>,
    next_waiver_check: Option<Instant>,
    waivers_checked: jiff::Timestamp,

    pub signer: Arc<Signer>,
    pub ledger: Ledger,
    pub stock: Stock,
    pub guard: Guard,
    pub review_is_set: bool,
    pub review_cost: Duration,

    pub journal: Journal,
}

impl State {
    fn new(options: EngineOptions, signals: Arc<Signals>) -> Self {
        let scope = options.scope_roll.as_deref();
        Self {
            signals,
            standby: false,
            catalog: Catalog::default(),
            namespaces: Namespaces::new(
                scope.map_or(Scope::Cluster, |id| Scope::Awaiting(id.into())),
            ),
            cache: Cache::new(scope.is_some()),
            facts: Facts::default(),
            orders: Orders::default(),
            scope_roll: options.scope_roll,
            revision: 0,
            restored: false,
            policies: BTreeMap::new(),
            orphans: BTreeSet::new(),
            selections: BTreeMap::new(),
            queue: Queue::default(),
            alarms: BTreeSet::new(),
            touched: BTreeSet::new(),
            unrepeatable_writes: BTreeMap::new(),
            next_waiver_check: None,
            waivers_checked: jiff::Timestamp::now(),
            signer: Arc::default(),
            ledger: Ledger::default(),
            stock: Stock::default(),
            guard: Guard::open(options.guard, options.state_dir),
            review_is_set: false,
            review_cost: Duration::ZERO,
            journal: Journal::default(),
        }
    }

    pub fn selection_of(&self, policy: &Policy) -> Option<&Selection> {
        self.selections.get(policy.selection.as_ref()?)
    }
}
