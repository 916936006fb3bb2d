//! Seeded, so a failure repeats.

use itertools::Itertools;
use muster_policy::eval::State;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Map, Value, json};

use crate::support::*;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Few keys and values, so that two draws overlap.
fn spec() -> impl Strategy<Value = Value> {
    let scalar = select(vec![
        json!("x"),
        json!("z"),
        json!(""),
        json!(0),
        json!(1),
        json!("1"),
        json!(true),
        json!(false),
        json!(null),
    ]);
    let map = |value: BoxedStrategy<Value>| {
        prop::collection::vec((select(vec!["a", "b", "name", "args"]), value), 0..4)
            .prop_map(Value::from_iter)
    };
    let value = scalar.prop_recursive(3, 24, 4, move |inner| {
        prop_oneof![
            map(inner.clone()),
            prop::collection::vec(inner, 0..4).prop_map(Value::from)
        ]
    });
    (
        value.clone(),
        prop::collection::vec(map(value.boxed()), 0..5),
    )
        .prop_map(|(a, items)| json!({"a": a, "items": items}))
}

fn compliance() -> impl Strategy<Value = &'static str> {
    select(vec!["musthave", "mustonlyhave"])
}

fn widget(spec: &Value) -> Value {
    object("Widget", json!({"spec": spec}))
}

/// Reorders every list whose order means nothing.
fn shuffled(value: &Value, ordered: bool, seed: &mut u64) -> Value {
    match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| (key.clone(), shuffled(value, key == "args", seed)))
            .collect::<Map<_, _>>()
            .into(),
        Value::Array(items) => {
            let mut items: Vec<_> = items
                .iter()
                .map(|item| shuffled(item, true, seed))
                .collect();
            for index in (1..items.len()).filter(|_| !ordered) {
                *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
                items.swap(index, (*seed >> 33) as usize % (index + 1));
            }
            items.into()
        }
        scalar => scalar.clone(),
    }
}

fn flat_items(sizes: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Map<String, Value>>> {
    let field = (select(vec!["a", "b", "c"]), 1..3u8)
        .prop_map(|(key, value)| (key.to_owned(), json!(value)));
    prop::collection::vec(
        prop::collection::vec(field, 0..4).prop_map(Map::from_iter),
        sizes,
    )
}

fn is_part(declared: &Map<String, Value>, live: &Map<String, Value>) -> bool {
    declared
        .iter()
        .all(|(key, value)| live.get(key) == Some(value))
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn enforcing_makes_an_object_compliant_and_enforcing_again_writes_nothing(compliance in compliance(), declared in spec(), live in spec()) {
        let (declared, live) = (widget(&declared), widget(&live));
        let enforced = written(compliance, &declared, &live).unwrap_or(live);
        prop_assert_eq!(written(compliance, &declared, &enforced), None);
        prop_assert_eq!(verdict(&informing(&[entry(compliance, declared)]), &[enforced]).tally.state(), State::Compliant);
    }

    #[test]
    fn shuffling_unordered_lists_changes_nothing_that_is_reported(compliance in compliance(), declared in spec(), live in spec(), mut seed: u64) {
        let report = |declared: &Value, live: &Value| format!("{:?}", verdict(&informing(&[entry(compliance, widget(declared))]), &[widget(live)]));
        let reordered = [&declared, &live].map(|spec| shuffled(spec, false, &mut seed));
        prop_assert_eq!(report(&declared, &live), report(&reordered[0], &reordered[1]));
        prop_assert_eq!(written(compliance, &widget(&live), &widget(&reordered[1])), None);
    }

    #[test]
    fn items_pair_up_exactly_when_some_assignment_exists(declared in flat_items(1..5), live in flat_items(1..6)) {
        let exists = live.iter().permutations(declared.len()).any(|chosen| declared.iter().zip(chosen).all(|(d, l)| is_part(d, l)));
        let write = written("musthave", &widget(&json!({"l": declared})), &widget(&json!({"l": live})));
        prop_assert_eq!(write.is_none(), exists);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn parts_of_the_items_of_a_long_list_pair_up(live in flat_items(30..60), mut seed: u64) {
        let declared = live.iter().enumerate().map(|(n, item)| Value::from_iter(item.clone().into_iter().skip(n % 3)));
        let declared = shuffled(&Value::from_iter(declared), false, &mut seed);
        prop_assert_eq!(written("musthave", &widget(&json!({"l": declared})), &widget(&json!({"l": live}))), None);
    }
}
