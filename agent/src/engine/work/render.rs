//! Expands a unit over the caches, and notes what the result rests on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use muster_policy::eval::{Claim, CompiledPolicy, Expansion, Prune, Unit};

use super::{
    view::{Onlooker, Shown, Version, View},
    wants::{self, Owners},
};
use crate::engine::{
    cluster::{
        cache::Read,
        catalog::KindName,
        object::{Name, Object, ObjectId},
    },
    pruning::{ledger::Want, mark::Stamp},
    state::Shared,
};

/// Objects as they were when their labels or content made them targets.
pub type Basis = BTreeMap<ObjectId, Object>;

/// An expansion, and what it rests on.
pub struct Render {
    pub expansion: Expansion,
    pub basis: Basis,
    /// Declared objects that its templates read by name.
    pub looked_up: BTreeMap<ObjectId, Version>,
    /// What it would declare if that were gone.
    pub latent: Vec<Want>,
}

pub struct Expanded {
    pub render: Render,
    pub reads: BTreeSet<Read>,
    /// For a probe. A running policy notes its own as it asks.
    pub kinds_read: BTreeSet<KindName>,
    /// Something was still loading. The onlooker is woken when it has.
    pub loading: bool,
}

/// Templates run on a thread of their own, so that a slow one holds up nothing else.
pub async fn expand(
    shared: &Arc<Shared>,
    spec: &Arc<CompiledPolicy>,
    unit: &Unit,
    onlooker: Onlooker,
) -> Expanded {
    if !spec.is_templated() {
        return expand_here(shared, spec, unit, onlooker);
    }
    shared.api.metrics.renders.inc();
    let (shared, spec, unit) = (shared.clone(), spec.clone(), unit.clone());
    let render = tokio::task::spawn_blocking(move || expand_here(&shared, &spec, &unit, onlooker));
    match render.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(expanded) => expanded,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn expand_here(
    shared: &Shared,
    spec: &CompiledPolicy,
    unit: &Unit,
    onlooker: Onlooker,
) -> Expanded {
    let view = View::new(shared, unit, onlooker);
    let expansion = spec.expand(unit, &view);
    let Shown {
        mut objects,
        mut by_name,
        stamps,
    } = view.shown.take();
    let (mut basis, mut looked_up) = (Basis::new(), BTreeMap::new());
    for target in expansion.targets.iter().filter(|target| target.enforces()) {
        let id = ObjectId::of(target);
        match target.claim {
            Claim::Declared => looked_up.extend(by_name.remove_entry(&id)),
            // Rendering again after each of our own updates would never end.
            Claim::Matched if expansion.volatile => {}
            Claim::Matched | Claim::Forbidden => basis.extend(objects.remove_entry(&id)),
        }
    }
    let latent = match spec.is_templated() && spec.enforces() && expansion.complete {
        true => wants::latent(&expansion, prunable(shared, spec, stamps), |hidden| {
            view.hide(hidden.keys().cloned().collect(), || {
                spec.expand(unit, &view)
            })
        }),
        false => Vec::new(),
    };
    Expanded {
        render: Render {
            expansion,
            basis,
            looked_up,
            latent,
        },
        reads: view.reads.into_inner(),
        kinds_read: view.kinds_read.into_inner(),
        loading: view.loading.get(),
    }
}

/// The objects that this policy or their owner may prune.
fn prunable(shared: &Shared, spec: &CompiledPolicy, stamps: BTreeMap<ObjectId, Stamp>) -> Owners {
    let signer = shared.lock().signer.clone();
    let prunes = |owner: &Name| {
        let policies = &shared.lock().policies;
        policies.get(owner).is_some_and(|p| p.terms.prunes())
    };
    let with_owner = |(id, stamp)| {
        let owner = signer.verify(&id, &stamp)?.policy;
        (spec.prune() != Prune::None || prunes(&owner)).then_some((id, owner))
    };
    stamps.into_iter().filter_map(with_owner).collect()
}
