//! The objects that a unit wants to exist.
//!
//! A template may declare one only while `lookup` misses it. It wants that one too, or the object
//! would be pruned and made again for ever.

use std::collections::BTreeSet;

use muster_policy::eval::{Claim, Expansion, Unit};

use crate::engine::{
    cluster::{cache::Read, object::ObjectId},
    pruning::ledger::Want,
};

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

/// Those of the objects `read` that the unit would declare if they were gone.
pub fn latent(
    expansion: &Expansion,
    mut read: BTreeSet<ObjectId>,
    expand_without: impl Fn(&BTreeSet<ObjectId>) -> Expansion,
) -> Vec<Want> {
    for target in &expansion.targets {
        read.remove(&ObjectId::of(target));
    }
    let mut wants = Vec::new();
    // One that stays may be what makes the template declare another.
    while !read.is_empty() {
        let (trial, found) = (expand_without(&read), wants.len());
        let declared = trial.targets.iter().filter(|t| t.claim == Claim::Declared);
        let declared = declared.filter_map(|target| read.take(&ObjectId::of(target)));
        wants.extend(declared.map(|object| Want {
            object,
            declared: true,
        }));
        if wants.len() == found {
            // It cannot do without them, or would make another under a random name.
            if !trial.complete || trial.volatile && !expansion.volatile {
                wants.extend(read.into_iter().map(kept));
            }
            break;
        }
    }
    wants
}

fn kept(object: ObjectId) -> Want {
    Want {
        object,
        declared: false,
    }
}
