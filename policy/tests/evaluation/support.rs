use muster_policy::{
    eval::{ApiError, CompiledPolicy, Expansion, Finding, Snapshot, Step, Target, Unit, Verdict},
    load,
};
use serde_json::{Value, json};

pub fn yaml(text: &str) -> Value {
    let wrapped = format!("value: {text}");
    load::objects("test", wrapped.as_bytes())
        .unwrap()
        .remove(0)
        .value["value"]
        .take()
}

/// An object called `a` in `default`, unless `fields` say otherwise.
pub fn object(kind: &str, mut fields: Value) -> Value {
    let api_version = match kind {
        "Deployment" => "apps/v1",
        "Job" => "batch/v1",
        "NetworkPolicy" => "networking.k8s.io/v1",
        "Role" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "Widget" => "example.com/v1",
        _ => "v1",
    };
    (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
    for (key, default) in [("name", "a"), ("namespace", "default")] {
        if fields["metadata"][key].is_null() {
            fields["metadata"][key] = default.into();
        }
    }
    fields
}

pub fn of(kind: &str, fields: &str) -> Value {
    object(kind, yaml(fields))
}

pub fn entry(compliance: &str, definition: Value) -> Value {
    json!({"complianceType": compliance, "objectDefinition": definition})
}

pub fn document(mut spec: Value, entries: &[Value]) -> Value {
    if spec.get("object-templates-raw").is_none() {
        spec["object-templates"] = entries.into();
    }
    json!({"metadata": {"name": "p"}, "spec": spec})
}

pub fn informing(entries: &[Value]) -> CompiledPolicy {
    compiled("{}", entries)
}

pub fn enforcing(entries: &[Value]) -> CompiledPolicy {
    compiled("{remediationAction: enforce}", entries)
}

pub fn compiled(spec: &str, entries: &[Value]) -> CompiledPolicy {
    CompiledPolicy::from_value(&document(yaml(spec), entries)).unwrap()
}

/// A cluster that also serves Widgets.
pub fn cluster(objects: &[Value]) -> Snapshot {
    let widget = of(
        "Widget",
        "{metadata: {name: unrelated, namespace: elsewhere}}",
    );
    Snapshot::new([objects, &[widget]].concat()).unwrap()
}

pub fn verdict(policy: &CompiledPolicy, objects: &[Value]) -> Verdict {
    cluster(objects).evaluate(policy, None)
}

pub fn expand(policy: &CompiledPolicy, unit: &Unit, objects: &[Value]) -> Expansion {
    policy.expand(unit, &cluster(objects).view(policy, None))
}

pub fn target(policy: &CompiledPolicy) -> Target {
    expand(policy, &Unit::Policy, &[]).targets.remove(0)
}

/// Follows a target's steps to a verdict or a write. `server` answers each dry run; its first
/// argument says whether that is a create.
pub fn follow(
    target: &Target,
    live: &Value,
    mut server: impl FnMut(bool, Value) -> Result<Value, ApiError>,
) -> Step {
    let mut step = target.assess(Some(live));
    loop {
        step = match step {
            Step::DryRun { object, trial } => {
                target.after_dry_run(live, trial, server(false, object).as_ref())
            }
            Step::DryCreate { object, trial } => {
                target.after_dry_create(live, trial, server(true, object).as_ref())
            }
            last => return last,
        }
    }
}

/// What enforcing writes to a server that keeps what it is sent. `None` if it writes nothing.
pub fn written(compliance: &str, definition: &Value, live: &Value) -> Option<Value> {
    let target = target(&enforcing(&[entry(compliance, definition.clone())]));
    match follow(&target, live, |_, object| Ok(object)) {
        Step::Update { object, .. } => Some(object),
        Step::Done(_) => None,
        other => panic!("unexpected {other:?}"),
    }
}

#[track_caller]
pub fn done(step: Step) -> Finding {
    match step {
        Step::Done(finding) => finding,
        other => panic!("expected a verdict, got {other:?}"),
    }
}

pub fn refusal(code: u16, message: &str) -> ApiError {
    ApiError {
        code,
        message: message.to_owned(),
        ..ApiError::default()
    }
}
