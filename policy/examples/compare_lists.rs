//! Times the comparison of two shuffled lists, at 2,000 items and at four times as many.
//!
//! `cargo run --release -p muster-policy --example compare_lists`

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use muster_policy::compare::{Grade, Rules};
use serde_json::{Value, json};

const ITEMS: usize = 2000;
const RUNS: usize = 5;

/// Gives the declared item and the live one.
type Shape = fn(usize) -> [Value; 2];

const SHAPES: [(&str, Shape); 4] = [
    ("strings", |n| {
        [json!(format!("host-{n}")), json!(format!("host-{n}"))]
    }),
    ("named maps", |n| {
        let name = format!("V{n}");
        [
            json!({"name": name, "value": "a"}),
            json!({"name": name, "value": "a", "default": 1}),
        ]
    }),
    ("partial RBAC rules", |n| {
        let resources = [format!("r{n}")];
        [
            json!({"resources": resources, "verbs": ["get"]}),
            json!({"apiGroups": [""], "resources": resources, "verbs": ["list", "get"]}),
        ]
    }),
    ("no value unique", |n| {
        [
            json!({"a": n % 45 + 1, "b": n / 45 + 1}),
            json!({"a": n % 45 + 1, "b": n / 45 + 1, "c": 1}),
        ]
    }),
];

/// The median time to find, and mend, the one item that is missing.
fn time(shape: Shape, items: usize) -> Duration {
    let declared = json!({"list": Vec::from_iter((0..=items).map(|n| shape(n)[0].take()))});
    let shuffled = (0..items).map(|n| n * 7919 % items).chain([items + 1]);
    let live = json!({"list": Vec::from_iter(shuffled.map(|n| shape(n)[1].take()))});
    let rules = Rules::new("example.com", "Widget", false, false);
    let mut times = [(); RUNS].map(|()| {
        let start = Instant::now();
        assert_eq!(rules.grade(black_box(&declared), &live), Grade::Changed);
        assert_eq!(
            rules.compare(black_box(&declared), &live).differences.len(),
            1
        );
        start.elapsed()
    });
    times.sort();
    times[RUNS / 2]
}

fn main() {
    println!(
        "{:<20}{:>14}{:>14}{:>8}",
        "items",
        ITEMS,
        4 * ITEMS,
        "ratio"
    );
    for (name, shape) in SHAPES {
        let (small, large) = (time(shape, ITEMS), time(shape, 4 * ITEMS));
        println!(
            "{name:<20}{small:>14.1?}{large:>14.1?}{:>8.1}",
            large.div_duration_f64(small)
        );
    }
}
