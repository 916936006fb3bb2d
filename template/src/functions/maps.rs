//! Sprig's dictionary functions. `set`, `unset` and the merges change their first argument.

use super::{Call, Function as F, Outcome};
use crate::error::Fault;
use crate::value::{Entries, Map, MapKind, Value};

pub(super) const FUNCTIONS: &[F] = &[
    F::variadic("dict", 0, |c| {
        let entry = |pair: &[Value]| {
            Ok((
                c.text(&pair[0])?.into(),
                pair.get(1).cloned().unwrap_or_else(|| "".into()),
            ))
        };
        new_map(
            c,
            c.arguments
                .chunks(2)
                .map(entry)
                .collect::<Result<_, Fault>>()?,
        )
    }),
    F::new("get", 2, |c| {
        Ok(c.map(0)?.get(c.str(1)?).unwrap_or_else(|| "".into()))
    }),
    F::new("hasKey", 2, |c| {
        Ok(c.map(0)?.get(c.str(1)?).is_some().into())
    }),
    F::new("set", 3, |c| {
        if c.arguments[0].is_nil() {
            return Err(c.mismatch(0, "a map"));
        }
        let map = c.map(0)?;
        c.will_store(&map);
        map.insert(c.str(1)?.into(), c.arguments[2].clone());
        Ok(map.into())
    }),
    F::new("unset", 2, |c| {
        let map = c.map(0)?;
        map.remove(c.str(1)?);
        Ok(map.into())
    }),
    F::variadic("pluck", 1, |c| {
        let key = c.str(0)?;
        c.budget.bytes(key.len().saturating_mul(c.last()))?;
        c.collect(maps_from(c, 1)?.iter().filter_map(|map| map.get(key)))
    }),
    // Sprig's order is random; ours is by key, so that a render is repeatable.
    F::variadic("keys", 0, |c| {
        c.collect(maps_from(c, 0)?.iter().flat_map(|map| {
            map.entries()
                .keys()
                .cloned()
                .map(Value::Str)
                .collect::<Vec<_>>()
        }))
    }),
    F::new("values", 1, |c| {
        c.collect(c.map(0)?.entries().values().cloned())
    }),
    F::variadic("pick", 1, |c| {
        let map = c.map(0)?;
        new_map(
            c,
            c.strs_from(1)?
                .into_iter()
                .filter_map(|key| Some((key.into(), map.get(key)?)))
                .collect(),
        )
    }),
    F::variadic("omit", 1, |c| {
        let mut entries = c.map(0)?.entries().clone();
        for key in c.strs_from(1)? {
            entries.remove(key);
        }
        new_map(c, entries)
    }),
    F::variadic("dig", 3, dig),
    F::variadic("merge", 1, |c| merge(c, false)).also(&["mustMerge"]),
    F::variadic("mergeOverwrite", 1, |c| merge(c, true)).also(&["mustMergeOverwrite"]),
    F::new("deepCopy", 1, |c| deep_copy(c, &c.arguments[0], 0)).also(&["mustDeepCopy"]),
];

fn new_map(call: &Call, entries: Entries) -> Outcome {
    // A tree node has room for several entries.
    call.budget.elements(entries.len() * 2 + 16)?;
    Ok(Map::new(MapKind::Any, entries).into())
}

fn maps_from(call: &Call, start: usize) -> Result<Vec<Map>, Fault> {
    (start..call.arguments.len())
        .map(|index| call.map(index))
        .collect()
}

fn dig(call: &Call) -> Outcome {
    let default = call.last() - 1;
    let mut current = call.arguments[call.last()].clone();
    for index in 0..default {
        let Value::Map(map) = &current else {
            return Err(Fault::Usage(format!(
                "key {} is looked up in {}",
                index + 1,
                current.describe()
            )));
        };
        match map.get(call.str(index)?) {
            Some(found) => current = found,
            None => return Ok(call.arguments[default].clone()),
        }
    }
    Ok(current)
}

fn merge(call: &Call, overwrite: bool) -> Outcome {
    let target = call.map(0)?;
    for source in maps_from(call, 1)? {
        merge_into(call, &target, &source, overwrite, 0)?;
    }
    Ok(target.into())
}

fn merge_into(
    call: &Call,
    target: &Map,
    source: &Map,
    overwrite: bool,
    depth: usize,
) -> Result<(), Fault> {
    call.budget.visit(depth)?;
    call.will_store(target);
    // A copy, since the two may be one map.
    let entries = source.entries().clone();
    call.budget.elements(entries.len() * 2)?;
    for (key, value) in entries {
        call.budget.bytes(key.len())?;
        match (target.get(&key), &value) {
            (Some(Value::Map(inner)), Value::Map(source)) => {
                merge_into(call, &inner, source, overwrite, depth + 1)?
            }
            _ if overwrite => target.insert(key, value),
            (Some(present), _) if present.is_true() => {}
            (_, Value::Nil) => {}
            _ => target.insert(key, value),
        }
    }
    Ok(())
}

fn deep_copy(call: &Call, value: &Value, depth: usize) -> Outcome {
    call.budget.visit(depth)?;
    match value {
        Value::List(list) => list
            .iter()
            .map(|item| deep_copy(call, item, depth + 1))
            .collect(),
        Value::Map(map) => {
            let mut entries = map.entries().clone();
            for value in entries.values_mut() {
                *value = deep_copy(call, value, depth + 1)?;
            }
            new_map(call, entries)
        }
        other => Ok(other.clone()),
    }
}
