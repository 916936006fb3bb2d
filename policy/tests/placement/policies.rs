//! Bindings, sets, overrides and dependencies.

use muster_policy::document::policy::Problem;

use super::*;

const ENFORCE: &str = "bindingOverrides: {remediationAction: enforce}";

fn enforcing(placer: &Placer, cluster: &str) -> Vec<bool> {
    placer
        .placed_on(cluster)
        .map(|placed| placed.enforces())
        .collect()
}

#[test]
fn a_restricted_binding_enforces_only_where_another_places() {
    let mut placer = fleet();
    let templates = [
        template("main", "remediationAction: enforce", ""),
        template("audit", "remediationAction: InformOnly", ""),
    ];
    apply(
        &mut placer,
        [
            document(
                Kind::Policy,
                "p",
                &format!(
                    "spec: {{remediationAction: Inform, policy-templates: [{}]}}",
                    templates.join(",")
                ),
            ),
            rule("ab", "clusters: [{name: a}, {name: b}]"),
            rule("bc", "clusters: [{name: b}, {name: c}]"),
            binding("ordinary", "PlacementRule ab", "Policy p", ""),
        ],
    );
    let affected = apply(
        &mut placer,
        [binding(
            "override",
            "PlacementRule bc",
            "Policy p",
            &format!("{ENFORCE}, subFilter: restricted"),
        )],
    );
    assert_eq!(affected.policies[&id(Kind::Policy, "p")], ["b".into()]);
    assert_eq!(
        ["a", "b", "c"].map(|name| enforcing(&placer, name)),
        [vec![false, false], vec![true, false], vec![]]
    );
}

#[test]
fn a_set_withholds_a_member_only_through_itself() {
    let mut placer = fleet();
    let set =
        "spec: {policies: [p, q, absent], exclusions: [{policyName: p, clusterNames: [a, b]}]}";
    apply(
        &mut placer,
        [
            policy("p", ""),
            policy("q", "disabled: true"),
            document(Kind::PolicySet, "s", set),
            rule("all", ""),
            rule("b", "clusters: [{name: b}]"),
            binding("set", "PlacementRule all", "PolicySet s", ""),
            binding("direct", "PlacementRule b", "Policy p", ""),
        ],
    );
    assert_eq!(clusters(&placer, Kind::Policy, "p"), "b c");
    assert!(
        placer
            .why("a", &id(Kind::Policy, "p"))
            .contains("the set excludes this cluster")
    );
    assert_nowhere(&placer, Kind::Policy, "q", "disabled");
}

#[test]
fn a_binding_reaches_nothing_outside_its_namespace() {
    let mut placer = fleet();
    apply(
        &mut placer,
        [
            rule("all", ""),
            policy("team/p", ""),
            binding("team/b", "PlacementRule all", "Policy p", ""),
        ],
    );
    assert_nowhere(
        &placer,
        Kind::Policy,
        "team/p",
        "PlacementRule all, which does not exist",
    );
}

#[test]
fn replacing_a_binding_in_one_round_affects_no_cluster() {
    let mut placer = fleet();
    apply(
        &mut placer,
        [
            policy("p", ""),
            rule("old", ""),
            binding("old", "PlacementRule old", "Policy p", ""),
        ],
    );
    placer.remove(&id(Kind::PlacementBinding, "old"));
    let affected = apply(
        &mut placer,
        [
            rule("new", ""),
            binding("new", "PlacementRule new", "Policy p", ""),
        ],
    );
    assert_eq!(affected, Affected::default());
}

#[test]
fn dependencies_follow_the_documents_that_they_name() {
    let mut placer = fleet();
    let on =
        |kind: &str, name: &str| format!("{{kind: {kind}, name: {name}, compliance: Compliant}}");
    let extra = format!(
        "extraDependencies: [{}, {}]",
        on("ConfigurationPolicy", "first"),
        on("PolicySet", "s")
    );
    let templates = [template("first", "", ""), template("second", "", &extra)].join(",");
    let spec = format!(
        "spec: {{clusterSelector: {{}}, dependencies: [{}], policy-templates: [{templates}]}}",
        on("Policy", "a.base")
    );
    apply(&mut placer, [document(Kind::Policy, "app", &spec)]);
    let app = id(Kind::Policy, "app");
    let targets = |placer: &Placer| -> Vec<String> {
        placer.placed("a", &app)[1]
            .dependencies
            .iter()
            .map(|dependency| dependency.policies.join(" "))
            .collect()
    };
    assert_eq!(targets(&placer), ["", "default/app/first", ""]);

    let set = document(Kind::PolicySet, "s", "spec: {policies: [member, absent]}");
    let affected = apply(
        &mut placer,
        [policy("a/base", ""), policy("member", ""), set],
    );
    assert_eq!(
        targets(&placer),
        [
            "a/base/main",
            "default/app/first",
            "default/member/main",
            ""
        ]
    );
    assert_eq!(affected.policies[&app].len(), 3);
    assert!(
        apply(&mut placer, [policy("unrelated", "")])
            .policies
            .is_empty()
    );
}

#[test]
fn a_kind_that_is_not_evaluated_leaves_the_rest_running() {
    let mut placer = fleet();
    let other =
        "{objectDefinition: {apiVersion: a/v1, kind: CertificatePolicy, metadata: {name: main}}}";
    let spec = format!(
        "spec: {{clusterSelector: {{}}, policy-templates: [{other}, {}]}}",
        template("main", "", "")
    );
    apply(&mut placer, [document(Kind::Policy, "p", &spec)]);
    let [certificate, configuration] = placer.placed("a", &id(Kind::Policy, "p")) else {
        panic!("two templates");
    };
    assert!(matches!(certificate.problem, Some(Problem::Unsupported(_))));
    assert_ne!(certificate.id, configuration.id);
    assert_eq!(
        (&*configuration.id, &configuration.problem),
        ("default/p/main", &None)
    );
}

#[test]
fn clusters_get_the_same_document_when_only_its_selector_changes() {
    let mut placer = fleet();
    let mut on_a = |selector| {
        apply(&mut placer, [bare("p", selector)]);
        placer.placed_on("a").next().unwrap().json.clone()
    };
    assert_eq!(
        on_a("clusterSelector: {}"),
        on_a("clusterSelector: {matchLabels: {env: prod}}")
    );
}
