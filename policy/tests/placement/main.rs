//! Where policies go, and why.

mod incremental;
mod policies;
mod selection;

use std::sync::Arc;

use muster_policy::{
    document::{Document, DocumentId, Kind},
    load,
    placement::{Affected, Placer, Trusted},
};

/// `path` is NAME or NAMESPACE/NAME, and `fields` the inside of a YAML flow map.
fn document(kind: Kind, path: &str, fields: &str) -> Arc<Document> {
    let id = id(kind, path);
    let mut json = load::value(&format!("{{{fields}}}")).expect(fields);
    json["apiVersion"] = kind.api_version().into();
    json["kind"] = kind.as_str().into();
    json["metadata"]["name"] = id.name.into();
    Arc::new(Document::from_json(json, &id.namespace).expect(fields))
}

fn id(kind: Kind, path: &str) -> DocumentId {
    let (namespace, name) = path.split_once('/').unwrap_or(("default", path));
    DocumentId::new(kind, namespace, name)
}

fn cluster(name: &str, labels: &str) -> Arc<Document> {
    document(
        Kind::ManagedCluster,
        name,
        &format!("metadata: {{labels: {{{labels}}}}}"),
    )
}

fn bare(path: &str, spec: &str) -> Arc<Document> {
    document(
        Kind::ConfigurationPolicy,
        path,
        &format!("spec: {{object-templates: [], {spec}}}"),
    )
}

fn template(name: &str, spec: &str, extra: &str) -> String {
    format!(
        "{{objectDefinition: {{apiVersion: policy.open-cluster-management.io/v1, kind: ConfigurationPolicy, \
         metadata: {{name: {name}}}, spec: {{object-templates: [], {spec}}}}}, {extra}}}"
    )
}

/// With one template, named `main`.
fn policy(path: &str, spec: &str) -> Arc<Document> {
    document(
        Kind::Policy,
        path,
        &format!(
            "spec: {{policy-templates: [{}], {spec}}}",
            template("main", "", "")
        ),
    )
}

fn placement(path: &str, spec: &str) -> Arc<Document> {
    document(Kind::Placement, path, &format!("spec: {{{spec}}}"))
}

fn predicate(labels: &str) -> String {
    format!("{{requiredClusterSelector: {{labelSelector: {{matchLabels: {{{labels}}}}}}}}}")
}

fn rule(path: &str, spec: &str) -> Arc<Document> {
    document(Kind::PlacementRule, path, &format!("spec: {{{spec}}}"))
}

fn set_binding(path: &str) -> Arc<Document> {
    let set = id(Kind::ManagedClusterSetBinding, path).name;
    document(
        Kind::ManagedClusterSetBinding,
        path,
        &format!("spec: {{clusterSet: {set}}}"),
    )
}

/// `placement` and `subject` are KIND NAME.
fn binding(path: &str, placement: &str, subject: &str, extra: &str) -> Arc<Document> {
    let reference = |text: &str| format!("{{kind: {}}}", text.replace(' ', ", name: "));
    let fields = format!(
        "placementRef: {}, subjects: [{}], {extra}",
        reference(placement),
        reference(subject)
    );
    document(Kind::PlacementBinding, path, &fields)
}

/// Clusters `a` and `b` are `env=prod`, and `c` is `env=dev`. Namespaces `default` and `a` are trusted.
fn fleet() -> Placer {
    let mut placer = Placer::new(Trusted::Only(vec![
        "default".parse().unwrap(),
        "a".parse().unwrap(),
    ]));
    apply(
        &mut placer,
        [
            cluster("c", "env: dev"),
            cluster("b", "env: prod"),
            cluster("a", "env: prod"),
        ],
    );
    placer
}

fn apply(placer: &mut Placer, documents: impl IntoIterator<Item = Arc<Document>>) -> Affected {
    for document in documents {
        placer.apply(document);
    }
    placer.settle()
}

fn clusters(placer: &Placer, kind: Kind, path: &str) -> String {
    placer.clusters(&id(kind, path)).join(" ")
}

#[track_caller]
fn assert_nowhere(placer: &Placer, kind: Kind, path: &str, reason: &str) {
    let why = placer.why_none(&id(kind, path)).expect("it has no cluster");
    assert!(why.contains(reason), "{why}");
}
