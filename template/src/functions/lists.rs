//! Sprig's list functions. None changes its argument. A failure is an error with or without `must`.

use super::{Call, Function as F, Outcome, numbers};
use crate::error::Fault;
use crate::value::Value;

pub(super) const FUNCTIONS: &[F] = &[
    F::variadic("list", 0, |c| Ok(c.arguments.to_vec().into())).also(&["tuple"]),
    F::new("append", 2, |c| {
        Ok([c.list(0)?, &c.arguments[1..]].concat().into())
    })
    .also(&["push", "mustAppend", "mustPush"]),
    F::new("prepend", 2, |c| {
        Ok([&c.arguments[1..], c.list(0)?].concat().into())
    })
    .also(&["mustPrepend"]),
    F::variadic("concat", 0, |c| {
        let lists: Vec<&[Value]> = (0..c.arguments.len())
            .map(|index| c.list(index))
            .collect::<Result<_, _>>()?;
        c.collect(lists.into_iter().flatten().cloned())
    }),
    F::new("first", 1, |c| {
        Ok(c.list(0)?.first().cloned().unwrap_or_default())
    })
    .also(&["mustFirst"]),
    F::new("last", 1, |c| {
        Ok(c.list(0)?.last().cloned().unwrap_or_default())
    })
    .also(&["mustLast"]),
    F::new("rest", 1, |c| {
        Ok(c.list(0)?.iter().skip(1).cloned().collect())
    })
    .also(&["mustRest"]),
    F::new("initial", 1, |c| {
        Ok(c.list(0)?.iter().rev().skip(1).rev().cloned().collect())
    })
    .also(&["mustInitial"]),
    F::new("reverse", 1, |c| {
        Ok(c.list(0)?.iter().rev().cloned().collect())
    })
    .also(&["mustReverse"]),
    F::new("compact", 1, |c| keep(c, |item, _| Ok(item.is_true()))).also(&["mustCompact"]),
    F::new("uniq", 1, unique).also(&["mustUniq"]),
    F::variadic("without", 1, |c| {
        keep(c, |item, _| Ok(!contains(c, &c.arguments[1..], item)?))
    })
    .also(&["mustWithout"]),
    F::new("has", 2, |c| {
        Ok((!c.arguments[1].is_nil() && contains(c, c.list(1)?, &c.arguments[0])?).into())
    })
    .also(&["mustHas"]),
    F::variadic("slice", 1, slice).also(&["mustSlice"]),
    F::new("chunk", 2, |c| match c.count(0)? {
        0 => Err(Fault::usage("the size must not be zero")),
        size => {
            c.budget.elements(c.list(1)?.len())?;
            c.collect(c.list(1)?.chunks(size).map(<[Value]>::to_vec))
        }
    })
    .also(&["mustChunk"]),
];

fn contains(call: &Call, items: &[Value], wanted: &Value) -> Result<bool, Fault> {
    for item in items {
        if item.deep_equal(wanted, call.budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `wanted` gets each item and those kept so far.
fn keep(call: &Call, mut wanted: impl FnMut(&Value, &[Value]) -> Result<bool, Fault>) -> Outcome {
    let items = call.list(0)?;
    call.budget.elements(items.len())?;
    let mut kept = Vec::new();
    for item in items {
        if wanted(item, &kept)? {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn unique(call: &Call) -> Outcome {
    // Lists of names are the long ones, and need not be compared pair by pair.
    let mut names = std::collections::HashSet::new();
    keep(call, |item, kept| match item {
        Value::Str(name) => {
            call.budget.bytes(name.len())?;
            Ok(names.insert(name.clone()))
        }
        _ => Ok(!contains(call, kept, item)?),
    })
}

/// Takes a string too, as Go's own `slice` does.
fn slice(call: &Call) -> Outcome {
    let whole = &call.arguments[0];
    let bound = |index: usize, default: usize| match call.arguments.get(index) {
        Some(value) => {
            Ok::<_, Fault>(usize::try_from(numbers::to_int(call, value)?).unwrap_or(usize::MAX))
        }
        None => Ok(default),
    };
    let range = bound(1, 0)?..bound(2, whole.len().unwrap_or(0))?;
    let part = match whole.bytes() {
        Some(bytes) => bytes.get(range).map(Value::from_bytes),
        None if call.list(0)?.is_empty() => Some(Value::Nil),
        None => call.list(0)?.get(range).map(|items| items.to_vec().into()),
    };
    part.ok_or_else(|| Fault::usage("the range is out of bounds"))
}
