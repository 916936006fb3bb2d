//! Which namespaces selectors, rolls and waivers take.

use muster_policy::{
    roll::Roll,
    selector::{Namespace, NamespaceSelector},
    waiver::Waiver,
};
use serde_json::{Value, json};

const NAMES: [&str; 7] = [
    "ibm-x",
    "kube-system",
    "mesh",
    "openshift-dns",
    "shop",
    "team-a",
    "team-scratch",
];

/// `kube-system` and `shop` are labelled `tenant=true`.
fn namespace(name: &str) -> Namespace {
    let labels = ["kube-system", "shop"]
        .contains(&name)
        .then(|| ("tenant".into(), "true".into()));
    Namespace {
        name: name.into(),
        labels: muster_policy::selector::Labels::from_iter(labels).into(),
        terminating: name == "team-scratch",
    }
}

fn taken(test: impl Fn(&Namespace) -> bool) -> String {
    NAMES
        .into_iter()
        .filter(|name| test(&namespace(name)))
        .collect::<Vec<_>>()
        .join(" ")
}

fn selector(json: Value) -> NamespaceSelector {
    serde_json::from_value(json).unwrap()
}

fn document(api_version: &str, kind: &str, spec: Value) -> Vec<u8> {
    let metadata = json!({"name": "default", "namespace": "mesh"});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
        .to_string()
        .into_bytes()
}

fn roll(spec: Value) -> Roll {
    Roll::from_json(&document("muster.dev/v1alpha1", "MemberRoll", spec)).unwrap()
}

#[test]
fn a_namespace_selector_follows_ocm() {
    let all = NAMES.join(" ");
    for (json, expected) in [
        (json!({}), ""),
        (json!({"include": []}), ""),
        (json!({"exclude": ["shop"]}), ""),
        (json!({"matchLabels": {}}), &all),
        (json!({"matchExpressions": []}), &all),
        (
            json!({"include": ["team-*", "shop"], "exclude": ["*-a"]}),
            "shop team-scratch",
        ),
        (
            json!({"matchLabels": {"tenant": "true"}, "exclude": ["kube-*"]}),
            "shop",
        ),
        (
            json!({"include": ["team-*"], "terminatingInclusion": "Never"}),
            "team-a",
        ),
    ] {
        let parsed = selector(json.clone());
        assert_eq!(
            taken(|namespace| parsed.selects(namespace, None)),
            expected,
            "{json}"
        );
        assert_eq!(selector(json!(parsed)), parsed);
    }
}

#[test]
fn a_roll_takes_system_namespaces_only_by_name() {
    for (spec, expected) in [
        (json!({}), ""),
        (
            json!({"members": ["*"]}),
            "ibm-x mesh shop team-a team-scratch",
        ),
        (
            json!({"members": ["kube-*", "openshift-dns"]}),
            "openshift-dns",
        ),
        (
            json!({"members": ["team-*", "team-scratch"], "exclude": ["*-scratch"]}),
            "team-a",
        ),
        (
            json!({"memberSelectors": [{"matchLabels": {"no": "x"}}, {"matchLabels": {"tenant": "true"}}]}),
            "shop",
        ),
    ] {
        let roll = roll(spec.clone());
        assert_eq!(
            taken(|namespace| roll.contains(namespace)),
            expected,
            "{spec}"
        );
    }
}

#[test]
fn a_mesh_roll_follows_maistra() {
    for (spec, expected) in [
        (json!({}), ""),
        (json!({"members": ["*"]}), "shop team-a team-scratch"),
        (json!({"members": ["mesh", "ibm-x"]}), "ibm-x"),
        (
            json!({"memberSelectors": [{"matchLabels": {"tenant": ""}}]}),
            "team-a team-scratch",
        ),
    ] {
        let roll = Roll::from_json(&document(
            "maistra.io/v1",
            "ServiceMeshMemberRoll",
            spec.clone(),
        ))
        .unwrap();
        assert_eq!(
            taken(|namespace| roll.contains(namespace)),
            expected,
            "{spec}"
        );
    }
}

#[test]
fn a_selector_narrows_its_roll_and_takes_nothing_without_it() {
    let narrowed = selector(json!({"memberRoll": "default", "exclude": ["team-a"]}));
    let (named, globbed) = (
        roll(json!({"members": ["team-a", "shop", "later"]})),
        roll(json!({"members": ["team-*"]})),
    );
    assert_eq!(
        taken(|namespace| narrowed.selects(namespace, Some(&named))),
        "shop"
    );
    assert_eq!(taken(|namespace| narrowed.selects(namespace, None)), "");
    assert_eq!(narrowed.named(Some(&named)).unwrap(), ["later", "shop"]);
    assert_eq!(
        (narrowed.named(Some(&globbed)), narrowed.named(None)),
        (None, None)
    );
    assert_eq!(
        narrowed.explain(&namespace("shop"), Some(&named)),
        "selected: roll default names it"
    );
    assert_eq!(
        narrowed.explain(&namespace("team-a"), Some(&named)),
        "not selected: it matches exclude team-a"
    );
}

#[test]
fn a_waiver_covers_only_its_own_namespaces_policies() {
    let spec = json!({"policies": ["base", "extra/quota"], "namespaces": ["*"], "reason": "r", "expires": "2030-01-01T00:00:00Z"});
    let waiver = Waiver::from_json(&document("muster.dev/v1alpha1", "Waiver", spec)).unwrap();
    for id in ["mesh/base", "mesh/base/any", "mesh/extra/quota"] {
        assert!(waiver.covers_policy(id), "{id}");
    }
    for id in ["other/base", "mesh/extra/base", "mesh/quota"] {
        assert!(!waiver.covers_policy(id), "{id}");
    }
    assert!(waiver.covers_cluster("any") && waiver.covers_namespace("shop"));
    assert!(!waiver.covers_namespace(""));
}
