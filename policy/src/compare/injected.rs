//! Tells what defaulting and admission added to a live object from what someone else did.

use serde_json::Value;

use super::{
    canonical::{digest, name_of},
    pairing::partners,
    place::Place,
};

/// `declared`, plus whatever `live` has beyond it that `admitted` has too.
pub(super) fn graft(
    declared: Option<&Value>,
    live: &Value,
    admitted: &Value,
    place: Place,
) -> Option<Value> {
    match (
        declared.filter(|declared| !declared.is_null()),
        live,
        admitted,
    ) {
        (None | Some(Value::Object(_)), Value::Object(live), Value::Object(admitted)) => {
            let mut map = declared
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            for (key, live) in live {
                let graft = |admitted| graft(map.get(key), live, admitted, place.field(key));
                if let Some(value) = admitted.get(key).and_then(graft) {
                    map.insert(key.clone(), value);
                }
            }
            Some(Value::Object(map))
        }
        (None | Some(Value::Array(_)), Value::Array(live), Value::Array(admitted)) => {
            let items = declared
                .and_then(Value::as_array)
                .map_or(&[][..], Vec::as_slice);
            if !place.is_ordered_list() {
                Some(graft_list(items, live, admitted, place).into())
            } else if live == admitted && items.iter().all(|item| live.contains(item)) {
                Some(live.clone().into())
            } else {
                declared.cloned()
            }
        }
        // Injectors put times and checksums in their annotations.
        (None, ..) if declared.is_none() && (live == admitted || place.parent == "annotations") => {
            Some(live.clone())
        }
        _ => declared.cloned(),
    }
}

fn graft_list(declared: &[Value], live: &[Value], admitted: &[Value], place: Place) -> Vec<Value> {
    let (in_live, in_admitted) = (
        partners(declared, live, place),
        partners(declared, admitted, place),
    );
    let mut items = declared.to_vec();
    for (item, pair) in items.iter_mut().zip(in_live.iter().zip(&in_admitted)) {
        if let (&Some(l), &Some(a)) = pair
            && let Some(grafted) = graft(Some(item), &live[l], &admitted[a], place.items())
        {
            *item = grafted;
        }
    }
    let mut injected = itertools::Itertools::counts(
        unpaired(admitted, &in_admitted).map(|item| identity(item, place)),
    );
    for item in unpaired(live, &in_live) {
        if let Some(count @ 1..) = injected.get_mut(&identity(item, place)) {
            *count -= 1;
            items.push(item.clone());
        }
    }
    items
}

fn unpaired<'a>(
    items: &'a [Value],
    partners: &[Option<usize>],
) -> impl Iterator<Item = &'a Value> + use<'a> {
    let mut paired = vec![false; items.len()];
    for &index in partners.iter().flatten() {
        paired[index] = true;
    }
    items
        .iter()
        .zip(paired)
        .filter_map(|(item, paired)| (!paired).then_some(item))
}

/// A sidecar is known by its name alone: its injector may have been upgraded since.
fn identity<'a>(item: &'a Value, place: Place) -> Result<&'a str, u64> {
    const TOKEN_VOLUME: &str = "kube-api-access-";
    match name_of(item).filter(|_| place.names_identify()) {
        Some(name) if name.starts_with(TOKEN_VOLUME) => Ok(TOKEN_VOLUME),
        Some(name) => Ok(name),
        None => Err(digest(item)),
    }
}
