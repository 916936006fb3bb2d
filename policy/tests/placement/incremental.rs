//! Any sequence of edits ends where a fresh start would, and reports all that it changed.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;

const CLUSTERS: [&str; 3] = ["a", "b", "c"];

/// One of a few small documents, which refer to each other by the names `x0` and `x1`.
fn sample(shape: u8, namespace: &str, [own, other, flag]: [usize; 3]) -> Arc<Document> {
    let (path, env) = (
        format!("{namespace}/x{own}"),
        ["env: prod", "env: dev"][flag],
    );
    let selector = format!("clusterSelector: {{matchLabels: {{{env}}}}}");
    match shape {
        0 | 1 => cluster(CLUSTERS[own + other], env),
        2 => bare(&path, [&selector, ""][other]),
        3 => policy(&path, ["disabled: true", ""][flag.max(other)]),
        4 => policy(
            &path,
            &format!(
                "{selector}, dependencies: [{{kind: Policy, name: x{other}, compliance: Compliant}}]"
            ),
        ),
        5 => placement(&path, &format!("predicates: [{}]", predicate(env))),
        6 => rule(&path, &selector),
        7 => set_binding(&format!("{namespace}/global")),
        8 => document(
            Kind::ManagedClusterSet,
            "global",
            &format!("metadata: {{annotations: {{muster.dev/bindable-from: {namespace}}}}}"),
        ),
        9 => document(
            Kind::PolicySet,
            &path,
            &format!(
                "spec: {{policies: [x{other}], exclusions: [{{policyName: x0, clusterNames: [b]}}]}}"
            ),
        ),
        10 => binding(
            &path,
            &format!("Placement x{flag}"),
            &format!("Policy x{other}"),
            "bindingOverrides: {remediationAction: enforce}",
        ),
        11 => binding(
            &path,
            &format!("PlacementRule x{flag}"),
            &format!("PolicySet x{other}"),
            "",
        ),
        _ => binding(
            &path,
            &format!("PlacementRule x{flag}"),
            &format!("ConfigurationPolicy x{other}"),
            "",
        ),
    }
}

/// All that an agent would be sent, by policy document and cluster.
fn everything(placer: &Placer) -> BTreeMap<(DocumentId, &'static str), String> {
    let mut all = BTreeMap::new();
    for cluster in CLUSTERS {
        for placed in placer.placed_on(cluster) {
            all.insert(
                (placed.root.id.clone(), cluster),
                format!("{} {:?}", placed.json, placed.dependencies),
            );
        }
    }
    all
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]

    #[test]
    fn edits_end_where_a_fresh_start_would(
        edits in prop::collection::vec((0..13u8, prop::bool::weighted(0.3), [0..2usize, 0..2, 0..2], 0..5u8), 1..60),
    ) {
        let mut placer = fleet();
        let mut before = everything(&placer);
        for (shape, untrusted, choices, action) in edits {
            let document = sample(shape, if untrusted { "team" } else { "a" }, choices);
            match action {
                0 => placer.remove(&document.id),
                _ => placer.apply(document),
            };
            if action == 1 {
                continue;
            }
            let affected = placer.settle();
            let after = everything(&placer);
            let mut fresh = Placer::new(placer.trusted().clone());
            apply(&mut fresh, placer.documents().cloned());
            prop_assert_eq!(&after, &everything(&fresh));
            for key @ (root, cluster) in before.keys().chain(after.keys()) {
                let reported = affected.policies.get(root).is_some_and(|clusters| clusters.contains(&(*cluster).into()));
                prop_assert!(reported || before.get(key) == after.get(key), "{key:?} changed silently");
            }
            before = after;
        }
    }
}

#[test]
fn relabelling_one_of_5000_clusters_affects_only_that_cluster() {
    let mut placer = Placer::new(Trusted::All);
    let clusters = (0..5000).map(|index| cluster(&format!("c{index}"), "env: prod"));
    let policies = (0..100).map(|index| {
        bare(
            &format!("p{index}"),
            "clusterSelector: {matchLabels: {env: prod}}",
        )
    });
    apply(&mut placer, clusters.chain(policies));
    let first = |cluster| placer.placed_on(cluster).next().unwrap();
    assert!(
        Arc::ptr_eq(first("c0"), first("c4999")),
        "clusters share what is placed"
    );

    let affected = apply(&mut placer, [cluster("c7", "env: dev")]);
    assert_eq!(affected.policies.len(), 100);
    assert!(
        affected
            .policies
            .values()
            .all(|clusters| *clusters == ["c7".into()])
    );
    assert_eq!(placer.count(&id(Kind::ConfigurationPolicy, "p0")), 4999);
}
