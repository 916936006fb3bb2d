use muster_policy::compare::Quantity;
use proptest::prelude::*;

use crate::properties::seeded;

fn amount(text: &str) -> Quantity {
    Quantity::parse(text).unwrap_or_else(|| panic!("{text:?} does not parse"))
}

#[test]
fn amounts_are_exact() {
    for (a, b) in [
        ("1Gi", "1073741824"),
        ("0.5", "500m"),
        (".5Ki", "512"),
        ("1E", "1e18"),
        ("+1.", "1"),
        ("-0", "0Mi"),
    ] {
        assert_eq!(amount(a), amount(b), "{a} and {b}");
    }
    for (a, b) in [
        ("9007199254740993", "9007199254740992"),
        ("1G", "1Gi"),
        ("-1", "1"),
    ] {
        assert_ne!(amount(a), amount(b), "{a} and {b}");
    }
}

#[test]
fn other_text_is_no_quantity() {
    for text in [
        "",
        "m",
        ".",
        "-",
        "1.2.3",
        "1K",
        "1 Gi",
        "1e",
        "1e1.5",
        "1e99999999999",
        "٣",
        &"9".repeat(100),
    ] {
        assert_eq!(Quantity::parse(text), None, "{text:?}");
    }
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn only_the_grammar_of_quantities_parses(text in prop::collection::vec(prop::sample::select(Vec::from_iter("0019..+-eEiKkMmG é".chars())), 0..9)) {
        static GRAMMAR: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGE]i|[mkMGE]|[eE][+-]?[0-9]+)?$").unwrap()
        });
        let text = String::from_iter(text);
        prop_assert_eq!(Quantity::parse(&text).is_some(), GRAMMAR.is_match(&text), "{:?}", text);
    }

    #[test]
    fn every_spelling_of_an_amount_is_equal_and_its_neighbour_is_not(n in any::<u64>().prop_map(u128::from)) {
        let spelled = amount(&format!("{n}Ki"));
        let bytes = n * 1024;
        for text in [format!("{bytes}"), format!("{bytes}000m"), format!("{}.{:03}k", bytes / 1000, bytes % 1000), format!("0{bytes}0e-1")] {
            prop_assert_eq!(amount(&text), spelled);
        }
        prop_assert_ne!(amount(&format!("{bytes}001m")), spelled);
    }
}
