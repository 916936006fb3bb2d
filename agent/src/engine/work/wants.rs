//! The objects that a unit wants to exist.
//!
//! A template may declare one only while `lookup` misses it. It wants that one too, or the object
//! would be pruned and made again for ever.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use muster_policy::eval::{Claim, Expansion, Unit};

use crate::engine::{
    cluster::{
        cache::Read,
        object::{Name, ObjectId, group_kind},
    },
    pruning::ledger::Want,
};

/// Bounds the renders that one change causes.
const TRIALS_PER_KIND: usize = 5;

/// Objects, each with the policy that owns it.
pub type Owners = BTreeMap<ObjectId, Name>;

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
    read: Owners,
    expand_without: impl Fn(&Owners) -> (Expansion, Option<ObjectId>),
) -> Vec<Want> {
    if read.is_empty() {
        return Vec::new();
    }
    let targets: BTreeSet<_> = expansion.targets.iter().map(ObjectId::of).collect();
    let others = read.into_iter().filter(|(id, _)| !targets.contains(id));
    // One kind at a time, since a template may go through Namespaces to find Secrets missing.
    let kinds = others.into_grouping_map_by(|(id, _)| group_kind(&id.resource));
    let mut wants = Vec::new();
    for mut hidden in kinds.collect::<Owners>().into_values() {
        for _ in 0..TRIALS_PER_KIND {
            let (trial, last_missed) = expand_without(&hidden);
            let declared = trial.targets.iter().filter(|t| t.claim == Claim::Declared);
            let more = declared
                .map(ObjectId::of)
                .filter(|id| !targets.contains(id));
            let more: BTreeSet<_> = more.collect();
            let owners = more.iter().filter_map(|id| hidden.get(id));
            let owners: BTreeSet<_> = owners.cloned().collect();
            if owners.is_empty() {
                match last_missed {
                    Some(needed) if !trial.complete => drop(hidden.remove(&needed)),
                    // It cannot do without them, or would make others under random names.
                    _ if !trial.complete || trial.volatile && !more.is_empty() => break,
                    _ => hidden.clear(),
                }
            } else if hidden.values().all(|owner| owners.contains(owner)) {
                // One that stays may be what makes the template declare another.
                hidden.retain(|id, _| !more.contains(id));
                let declared = true;
                wants.extend(more.into_iter().map(|object| Want { object, declared }));
            } else {
                // They may be a fallback for another policy's objects, which are not going anywhere.
                hidden.retain(|_, owner| owners.contains(owner));
            }
            if hidden.is_empty() {
                break;
            }
        }
        // In doubt, they stay.
        wants.extend(hidden.into_keys().map(kept));
    }
    wants
}

fn kept(object: ObjectId) -> Want {
    Want {
        object,
        declared: false,
    }
}
