//! Which clusters selectors, placements and sets take.

use super::*;

const BARE: Kind = Kind::ConfigurationPolicy;

fn tainted(name: &str, key: &str, effect: &str) -> Arc<Document> {
    document(
        Kind::ManagedCluster,
        name,
        &format!("spec: {{taints: [{{key: {key}, effect: {effect}}}]}}"),
    )
}

#[test]
fn a_bare_policy_follows_its_selector_or_else_its_namespace() {
    let mut placer = fleet();
    let prod = bare("prod", "clusterSelector: {matchLabels: {env: prod}}");
    apply(
        &mut placer,
        [
            prod,
            bare("all", "clusterSelector: {}"),
            bare("lost", ""),
            bare("a/home", ""),
            bare("b/home", ""),
        ],
    );
    assert_eq!(clusters(&placer, BARE, "prod"), "a b");
    assert_eq!(clusters(&placer, BARE, "all"), "a b c");
    let on_a: Vec<_> = placer.placed_on("a").map(|placed| &*placed.id).collect();
    assert_eq!(on_a, ["default/all", "default/prod", "a/home"]);
    assert_nowhere(&placer, BARE, "lost", "no clusterSelector");
    assert_nowhere(&placer, BARE, "b/home", "namespace b is not trusted");
    assert_eq!(
        placer.why("c", &id(BARE, "prod")),
        "not placed: its clusterSelector does not select the cluster: label env=prod is required, but env is \"dev\""
    );
}

#[test]
fn an_untrusted_namespace_reaches_only_sets_that_name_it() {
    let mut placer = fleet();
    apply(
        &mut placer,
        [
            bare("team/p", "clusterSelector: {}"),
            rule("team/r", ""),
            placement("team/p", ""),
        ],
    );
    let reach = |placer: &Placer| {
        [
            clusters(placer, BARE, "team/p"),
            clusters(placer, Kind::PlacementRule, "team/r"),
            clusters(placer, Kind::Placement, "team/p"),
        ]
    };
    assert_nowhere(&placer, BARE, "team/p", "namespace team is not trusted");

    apply(
        &mut placer,
        [set_binding("team/global"), set_binding("team/dev")],
    );
    assert_eq!(reach(&placer), ["", "", ""]);
    assert_nowhere(
        &placer,
        BARE,
        "team/p",
        "global does not name team in its annotation muster.dev/bindable-from",
    );

    let dev = "metadata: {annotations: {muster.dev/bindable-from: 'ops, te*'}}, \
        spec: {clusterSelector: {selectorType: LabelSelector, labelSelector: {matchLabels: {env: dev}}}}";
    apply(&mut placer, [document(Kind::ManagedClusterSet, "dev", dev)]);
    assert_eq!(reach(&placer), ["c", "c", "c"]);
}

#[test]
fn a_placement_that_selects_nothing_says_why() {
    let mut placer = fleet();
    let mut reason = |documents: Vec<Arc<Document>>| {
        apply(&mut placer, documents);
        placer
            .shortfall(&id(Kind::Placement, "p"))
            .map(|shortfall| shortfall.reason.to_string())
    };
    assert_eq!(
        reason(vec![placement("p", "clusterSets: [edge]")]).unwrap(),
        "NoManagedClusterSetBindings"
    );
    assert_eq!(
        reason(vec![set_binding("default")]).unwrap(),
        "NoIntersection"
    );
    assert_eq!(
        reason(vec![
            set_binding("edge"),
            document(Kind::ManagedClusterSet, "edge", "")
        ])
        .unwrap(),
        "AllManagedClusterSetsEmpty"
    );
    assert_eq!(
        reason(vec![cluster(
            "d",
            "cluster.open-cluster-management.io/clusterset: edge"
        )]),
        None
    );
    assert_eq!(
        reason(vec![placement(
            "p",
            &format!("predicates: [{}]", predicate("env: test"))
        )])
        .unwrap(),
        "NoManagedClusterMatched"
    );
    assert_eq!(
        reason(vec![placement("p", "numberOfClusters: 9")]).unwrap(),
        "NotAllDecisionsScheduled"
    );
    assert_eq!(
        clusters(&placer, Kind::ManagedClusterSet, "default"),
        "a b c"
    );
}

#[test]
fn predicates_are_alternatives_and_unreported_claims_match_nothing() {
    let mut placer = fleet();
    let not_aws = "{requiredClusterSelector: {claimSelector: {matchExpressions: [{key: platform, operator: NotIn, values: [AWS]}]}}}";
    apply(
        &mut placer,
        [
            set_binding("global"),
            placement(
                "p",
                &format!("predicates: [{not_aws}, {}]", predicate("env: dev")),
            ),
        ],
    );
    assert_eq!(clusters(&placer, Kind::Placement, "p"), "c");
    placer.set_claims("a", [("platform".into(), "AWS".into())].into());
    placer.set_claims("b", [].into());
    apply(&mut placer, [cluster("b", "relabelled: 'yes'")]);
    assert_eq!(clusters(&placer, Kind::Placement, "p"), "b c");
}

#[test]
fn taints_repel_unless_tolerated_but_an_outage_never_does() {
    let mut placer = fleet();
    apply(&mut placer, [set_binding("global"), placement("old", "")]);
    let outage = "cluster.open-cluster-management.io/unreachable";
    apply(
        &mut placer,
        [
            tainted("a", "gpu", "NoSelect"),
            tainted("b", "full", "NoSelectIfNew"),
            tainted("c", outage, "NoSelect"),
        ],
    );
    apply(
        &mut placer,
        [
            placement("new", ""),
            placement("gpu", "tolerations: [{key: gpu, operator: Exists}]"),
            rule("r", ""),
        ],
    );
    assert_eq!(clusters(&placer, Kind::Placement, "old"), "b c");
    assert_eq!(clusters(&placer, Kind::Placement, "new"), "c");
    assert_eq!(clusters(&placer, Kind::Placement, "gpu"), "a c");
    assert_eq!(clusters(&placer, Kind::PlacementRule, "r"), "a b c");
    assert_eq!(placer.picks("b"), [id(Kind::Placement, "old")]);
}

#[test]
fn a_number_of_clusters_is_steady_across_changes_and_restarts() {
    let mut placer = fleet();
    let two = placement(
        "p",
        &format!(
            "numberOfClusters: 2, predicates: [{}]",
            predicate("env: prod")
        ),
    );
    apply(
        &mut placer,
        [set_binding("global"), two, cluster("c", "env: prod")],
    );
    assert_eq!(clusters(&placer, Kind::Placement, "p"), "a b");
    let affected = apply(&mut placer, [cluster("a", "env: dev")]);
    assert_eq!(affected.picks, ["a".into(), "c".into()].into());
    apply(&mut placer, [cluster("a", "env: prod")]);
    assert_eq!(clusters(&placer, Kind::Placement, "p"), "b c");

    let mut restarted = Placer::new(Trusted::All);
    for document in placer.documents() {
        restarted.apply(document.clone());
    }
    for name in ["a", "b", "c"] {
        restarted.restore_picks(name, placer.picks(name));
    }
    let mut moved = restarted.clone();
    restarted.settle();
    assert_eq!(clusters(&restarted, Kind::Placement, "p"), "b c");

    // A stored pick that no longer holds must be cleared, or the next restart brings it back.
    let affected = apply(&mut moved, [cluster("b", "env: dev")]);
    assert_eq!(affected.picks, ["a".into(), "b".into()].into());
}

#[test]
fn a_rule_prefers_its_list_of_clusters_to_its_selector() {
    let mut placer = fleet();
    apply(
        &mut placer,
        [rule(
            "r",
            "clusters: [{name: c}], clusterSelector: {matchLabels: {env: prod}}",
        )],
    );
    assert_eq!(clusters(&placer, Kind::PlacementRule, "r"), "c");
}
