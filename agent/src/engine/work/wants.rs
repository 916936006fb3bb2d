//! The objects that a unit wants to exist.
//!
//! A template may declare one only while `lookup` misses it. It wants that one too, or the object
//! would be pruned and made again for ever.

use std::collections::BTreeSet;

use itertools::Itertools;
use muster_policy::eval::{Claim, Expansion, Unit};

use crate::engine::{
    cluster::{
        cache::Read,
        object::{ObjectId, group_kind},
    },
    pruning::ledger::Want,
};

/// Bounds the renders that one change causes.
const TRIALS_PER_KIND: usize = 4;

pub fn all(
    unit: &Unit,
    expansion: &Expansion,
    references: &BTreeSet<Read>,
    latent: &[Want],
) -> BTreeSet<Want> {
    let targets = expansion.targets.iter();
    let wanted = targets.filter(|target| target.claim != Claim::Forbidden);
    let wanted = wanted.map(|target| Want {
        object: ObjectId::of(target),
        declared: target.claim == Claim::Declared,
    });
    let read = references.iter().filter_map(Read::named);
    let read = read.filter(|object| is_within(unit, object)).map(kept);
    wanted.chain(read).chain(latent.iter().cloned()).collect()
}

/// Whether the unit could declare it.
pub fn is_within(unit: &Unit, object: &ObjectId) -> bool {
    match unit {
        Unit::Namespace(own) => *own == object.spot.namespace,
        Unit::Policy => true,
    }
}

/// What the unit would declare if objects that it has `read` were gone.
///
/// `expand_without` also gives the last hidden object that the templates asked for by name.
pub fn latent(
    expansion: &Expansion,
    mut read: BTreeSet<ObjectId>,
    expand_without: impl Fn(&BTreeSet<ObjectId>) -> (Expansion, Option<ObjectId>),
) -> Vec<Want> {
    if read.is_empty() {
        return Vec::new();
    }
    let targets: BTreeSet<_> = expansion.targets.iter().map(ObjectId::of).collect();
    read.retain(|object| !targets.contains(object));
    // One kind at a time, since a template may go through Namespaces to find Secrets missing.
    let kinds = read
        .into_iter()
        .into_grouping_map_by(|object| group_kind(&object.resource));
    let mut wants = Vec::new();
    for mut hidden in kinds.collect::<BTreeSet<_>>().into_values() {
        for _ in 0..TRIALS_PER_KIND {
            let (trial, last_missed) = expand_without(&hidden);
            let declared = trial
                .targets
                .iter()
                .filter(|target| target.claim == Claim::Declared);
            let more: BTreeSet<_> = declared
                .map(ObjectId::of)
                .filter(|id| !targets.contains(id))
                .collect();
            if !more.is_disjoint(&hidden) {
                // One that stays may be what makes the template declare another.
                hidden.retain(|object| !more.contains(object));
                wants.extend(more.into_iter().map(|object| Want {
                    object,
                    declared: true,
                }));
            } else if let Some(needed) = last_missed.filter(|_| !trial.complete) {
                hidden.remove(&needed);
            } else if !trial.complete || trial.volatile && !more.is_empty() {
                // It cannot do without them, or would make others under random names.
                break;
            } else {
                hidden.clear();
            }
            if hidden.is_empty() {
                break;
            }
        }
        // In doubt, they stay.
        wants.extend(hidden.into_iter().map(kept));
    }
    wants
}

fn kept(object: ObjectId) -> Want {
    Want {
        object,
        declared: false,
    }
}
