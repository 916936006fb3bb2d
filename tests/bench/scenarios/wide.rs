//! Inputs unlike the standard work, each at two sizes. A ratio far above 10 means work that outgrows the job.

use std::time::{Duration, Instant};

use muster_tests::measure::{Figure, Unit};
use muster_tests::*;

use super::Sheet;
use crate::Options;
use crate::subjects::{Muster, usage};
use crate::workload::{self, FIRST, Stage, tenant_policy};

pub const SMALL: &str = "a tenth";
pub const LARGE: &str = "full size";

const TENANTS: usize = 500;

/// Makes the documents for a size. Their objects' names start with the given text.
type Documents = fn(&Stage, &str, usize) -> Vec<Value>;

const INPUTS: [(usize, &str, Documents); 7] = [
    (500, "policies", many_policies),
    (200, "distinct selectors", many_selectors),
    (50, "kinds", many_kinds),
    (900, "KiB in one object", large_object),
    (500, "lookups in a template", heavy_template),
    (TENANTS, "namespaces under mustonlyhave", only_these_fields),
    (TENANTS, SCOPED, scoped_members),
];
const SCOPED: &str = "members in scoped mode";

pub async fn run(options: &Options, figures: &mut Vec<Figure>) {
    let stage = Stage::new(options.size(TENANTS)).await;
    stage.plane.create_all((0..options.size(50)).map(crd)).await;
    stage
        .plane
        .create(config_map("source", json!({"value": "looked up"})))
        .await;
    let sizes = |usual| {
        [
            (SMALL, options.size(usual).div_ceil(10)),
            (LARGE, options.size(usual)),
        ]
    };
    for (index, (usual, input, documents)) in INPUTS.into_iter().enumerate() {
        for (subject, size) in sizes(usual) {
            let documents = documents(&stage, &format!("wide-{index}-{size}"), size);
            let flags: &[&str] = if input == SCOPED {
                &["--scope-roll", "default/members"]
            } else {
                &[]
            };
            let input = format!("{} {input}", options.size(usual));
            through_every_command(
                &stage,
                &input,
                documents,
                flags,
                &mut Sheet::new(subject, figures),
            )
            .await;
        }
    }
    for (subject, size) in sizes(500) {
        let work = format!(
            "{} policies: kubectl create to compliant",
            options.size(500)
        );
        Sheet::new(subject, figures).time(&work, through_kubectl(&stage, size).await);
    }
    for (subject, size) in sizes(5000) {
        let documents = many_policies(&stage, "valid", size).to_text();
        let start = Instant::now();
        muster(&["validate", "-f", "-"])
            .stdin(documents)
            .run()
            .await
            .ok();
        Sheet::new(subject, figures).time(
            &format!("{} documents: validate", options.size(5000)),
            start.elapsed(),
        );
    }
}

async fn through_every_command(
    stage: &Stage,
    input: &str,
    documents: Vec<Value>,
    flags: &[&str],
    sheet: &mut Sheet<'_>,
) {
    let (hub, cluster) = (Hub::start().await, stage.plane.name());
    let muster = Muster {
        agent: hub.agent(cluster, stage.plane.kubeconfig(), flags).await,
        hub,
    };
    let text = documents.to_text();
    let mut time = async |work: &str, commands: &[&[&str]]| {
        let start = Instant::now();
        for args in commands {
            let output = muster.hub.muster(args).stdin(text.as_str()).run().await;
            assert_ne!(output.code, 1, "{output:?}");
            if args[0] == "apply" {
                muster.wait().await;
            }
        }
        sheet.time(&format!("{input}: {work}"), start.elapsed());
    };
    time("plan", &[&["plan", "-f", "-"]]).await;
    time("apply to compliant", &[&["apply", "-f", "-"]]).await;
    let why = ["why", "--cluster", cluster, "--member", &stage.tenants[0]];
    time(
        "status, get, report and why",
        &[&["status"], &["get", "-o", "yaml"], &["report"], &why],
    )
    .await;
    let took = dashboard(&muster.hub, cluster).await;
    sheet.time(&format!("{input}: the dashboard's queries"), took);
    let used = usage(&muster.agent);
    sheet.time(&format!("{input}: agent's CPU"), used.cpu);
    sheet.add(
        &format!("{input}: agent's peak memory"),
        used.peak_mib,
        Unit::Mebibytes,
    );
}

async fn dashboard(hub: &Hub, cluster: &str) -> Duration {
    let ui = hub.muster(&["ui"]).spawn("dashboard");
    ui.wait_for_output("/\n").await;
    let url: http::Uri = ui.stdout().trim().parse().expect("the dashboard's address");
    let (address, start) = (url.authority().expect("a host").as_str(), Instant::now());
    for call in ["matrix", "results", "policies", "findings", "selections"] {
        let path = format!("{}api/{call}?cluster={cluster}", url.path());
        let (code, body) = http_get(address, &path).await.expect("an answer");
        assert_eq!(code, 200, "{body}");
    }
    start.elapsed()
}

/// Until every policy's own status on a management cluster says so.
async fn through_kubectl(stage: &Stage, count: usize) -> Duration {
    let management = ControlPlane::start("management").await;
    let hub = Hub::start_on(&management, &[]).await;
    let _agent = hub
        .agent(stage.plane.name(), stage.plane.kubeconfig(), &[])
        .await;
    let documents = many_policies(stage, &format!("kubectl-{count}"), count).to_text();
    let start = Instant::now();
    management
        .kubectl(&["create", "-f", "-"])
        .stdin(documents)
        .run()
        .await
        .ok();
    eventually("every status", async || {
        let policies = management.list("ConfigurationPolicy", "").await;
        policies
            .iter()
            .all(|policy| policy["status"]["compliant"] == "Compliant")
    })
    .await;
    start.elapsed()
}

fn policy_in(namespaces: &[String], name: &str, objects: impl Objects) -> Value {
    policy(
        name,
        json!({"namespaceSelector": {"include": namespaces}}),
        objects,
    )
}

fn many_policies(stage: &Stage, prefix: &str, count: usize) -> Vec<Value> {
    let names = (0..count).map(|number| format!("{prefix}-{number}"));
    names
        .map(|name| {
            policy_in(
                &stage.tenants[..1],
                &name,
                config_map(&name, json!({"a": "1"})),
            )
        })
        .collect()
}

fn many_selectors(stage: &Stage, prefix: &str, count: usize) -> Vec<Value> {
    let selecting = |(number, tenant)| {
        let name = format!("{prefix}-{number}");
        let by_label = json!({"matchLabels": {"kubernetes.io/metadata.name": tenant}});
        policy(
            &name,
            json!({"namespaceSelector": by_label}),
            config_map(&name, json!({"a": "1"})),
        )
    };
    stage
        .tenants
        .iter()
        .take(count)
        .enumerate()
        .map(selecting)
        .collect()
}

fn crd(number: usize) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("thing{number}s.example.com")},
        "spec": {
            "group": "example.com", "scope": "Namespaced",
            "names": {"kind": format!("Thing{number}"), "plural": format!("thing{number}s")},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

fn many_kinds(stage: &Stage, name: &str, count: usize) -> Vec<Value> {
    let thing = |number| json!({"apiVersion": "example.com/v1", "kind": format!("Thing{number}"), "metadata": {"name": name}});
    vec![policy_in(
        &stage.tenants[..1],
        name,
        (0..count).map(thing).collect::<Vec<_>>(),
    )]
}

fn large_object(stage: &Stage, name: &str, kibibytes: usize) -> Vec<Value> {
    let data = (0..kibibytes * 4)
        .map(|number| (format!("key-{number:05}"), "x".repeat(240)))
        .collect();
    vec![policy_in(&stage.tenants[..1], name, config_map(name, data))]
}

fn heavy_template(stage: &Stage, name: &str, lookups: usize) -> Vec<Value> {
    let text = r#"{{ fromConfigMap "default" "source" "value" | upper }} in {{ .ObjectNamespace | sha256sum | trunc 8 }}"#;
    let data = (0..lookups)
        .map(|number| (format!("key-{number}"), text))
        .collect();
    vec![policy_in(
        &stage.tenants[..stage.tenants.len().min(50)],
        name,
        config_map(name, data),
    )]
}

fn named_objects(name: &str) -> Vec<Value> {
    let mut objects = workload::objects(FIRST);
    objects.retain(|object| matches!(baseline::kind(object), "LimitRange" | "ConfigMap"));
    for object in &mut objects {
        object["metadata"]["name"] = name.into();
    }
    objects
}

fn only_these_fields(stage: &Stage, name: &str, count: usize) -> Vec<Value> {
    let mut policy = policy_in(&stage.tenants[..count], name, named_objects(name));
    for entry in policy["spec"]["object-templates"]
        .as_array_mut()
        .expect("entries")
    {
        entry["complianceType"] = "mustonlyhave".into();
    }
    vec![policy]
}

fn scoped_members(stage: &Stage, name: &str, count: usize) -> Vec<Value> {
    let mut policy = tenant_policy(&config_map(name, json!({"a": "1"})));
    policy["spec"]["namespaceSelector"] = json!({"memberRoll": "members"});
    policy["spec"]["pruneObjectBehavior"] = "DeleteIfCreated".into();
    vec![
        roll("members", json!({"members": stage.tenants[..count]})),
        policy,
    ]
}
