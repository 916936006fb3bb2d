//! Open Cluster Management's functions. They win over sprig's of the same name.

use serde_json::Value as Json;

use super::{Call, Function as F, Outcome, encoding, numbers, strings};
use crate::env::Stage;
use crate::error::Fault;
use crate::value::{Map, MapKind, Origin, Value};
use crate::{Host, yaml};

const CLAIM_VERSION: &str = "cluster.open-cluster-management.io/v1alpha1";
const ROLE_PREFIX: &str = "node-role.kubernetes.io/";
/// The columns by which an `objectDefinition` is indented inside its policy.
const HUB_MARGIN: usize = 8;
const READ_STEPS: usize = 20;

pub(super) const FUNCTIONS: &[F] = &[
    F::variadic("lookup", 4, lookup),
    F::new("fromConfigMap", 3, |c| data_key(c, "ConfigMap")),
    F::new("fromSecret", 3, |c| data_key(c, "Secret")),
    F::new("copyConfigMapData", 2, |c| copy_data(c, "ConfigMap")),
    F::new("copySecretData", 2, |c| copy_data(c, "Secret")),
    F::new("fromClusterClaim", 1, |c| {
        Ok(claim_value(&require(
            c,
            CLAIM_VERSION,
            "ClusterClaim",
            "",
            c.str(0)?,
        )?))
    }),
    F::new("lookupClusterClaim", 1, |c| {
        Ok(claim_value(
            &get(c, CLAIM_VERSION, "ClusterClaim", "", c.str(0)?)?.unwrap_or_default(),
        ))
    }),
    F::variadic("getNodesWithExactRoles", 1, |c| {
        items(c, nodes_with_roles(c)?)
    }),
    F::variadic("hasNodesWithExactRoles", 1, |c| {
        Ok((!nodes_with_roles(c)?.is_empty()).into())
    }),
    F::new("base64enc", 1, encoding::base64_encode),
    F::new("base64dec", 1, encoding::base64_decode),
    F::new("indent", 2, |c| {
        indent(
            c,
            if c.env.stage == Stage::Hub {
                HUB_MARGIN
            } else {
                0
            },
        )
    }),
    // The parser supplies the first argument.
    F::new("autoindent", 2, |c| indent(c, 0)),
    F::new("toInt", 1, |c| {
        Ok(numbers::to_int(c, &c.arguments[0])?.into())
    }),
    F::new("toBool", 1, |c| Ok(is_true(c.str(0)?).into())),
    F::new("toLiteral", 1, |c| match c.str(0)? {
        text if text.contains('\n') => Err(Fault::usage("the value must be one line")),
        text => Ok(text.into()),
    }),
    F::new("toYaml", 1, |c| {
        Ok(yaml::to_yaml(&c.arguments[0].to_json(c.budget)?).into())
    })
    .also(&["toYAML"]),
    F::new("fromYaml", 1, |c| {
        let text = c.str(0)?;
        c.budget.steps(10 + text.len() / 64)?;
        Ok(Value::from_json(
            &yaml::parse(text).map_err(Fault::data)?,
            c.budget,
        )?)
    })
    .also(&["fromYAML"]),
    F::new("protect", 1, |c| {
        if c.env.stage != Stage::Hub {
            return Err(Fault::usage("it works only in hub templates"));
        }
        c.raise_origin(Origin::Secret);
        Ok(c.str(0)?.into())
    }),
    F::variadic("skipObject", 0, |c| match c.arguments.len() {
        2.. => Err(Fault::usage("it takes at most one argument")),
        1 if !c.bool(0)? => Ok("".into()),
        _ => Err(Fault::Skip),
    }),
];

pub(crate) fn is_true(text: &str) -> bool {
    matches!(text, "1" | "t" | "T" | "true" | "True" | "TRUE")
}

fn indent(call: &Call, margin: usize) -> Outcome {
    Ok(
        strings::indent(call.count(0)?.saturating_add(margin), call.str(1)?)?
            .trim()
            .into(),
    )
}

fn host<'a>(call: &Call<'a>) -> Result<&'a dyn Host, Fault> {
    call.budget.steps(READ_STEPS)?;
    call.raise_origin(Origin::LookedUp);
    call.env
        .host()
        .ok_or_else(|| Fault::usage("objects cannot be read here"))
}

fn reference(kind: &str, namespace: &str, name: &str) -> String {
    match (namespace, name) {
        ("", "") => format!("the {kind} objects"),
        (_, "") => format!("the {kind} objects in {namespace}"),
        ("", _) => format!("{kind} {name}"),
        _ => format!("{kind} {namespace}/{name}"),
    }
}

fn get(
    call: &Call,
    api_version: &str,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Result<Option<Json>, Fault> {
    if name.is_empty() {
        return Err(Fault::Usage(format!("the {kind}'s name is empty")));
    }
    let object = host(call)?
        .get(api_version, kind, namespace, name)
        .map_err(|error| Fault::reading(&reference(kind, namespace, name), error))?;
    if object.is_some() {
        call.raise_origin(Origin::of_kind(kind));
    }
    Ok(object)
}

fn require(
    call: &Call,
    api_version: &str,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Result<Json, Fault> {
    get(call, api_version, kind, namespace, name)?
        .ok_or_else(|| Fault::Data(format!("{} not found", reference(kind, namespace, name))))
}

fn list(
    call: &Call,
    api_version: &str,
    kind: &str,
    namespace: &str,
    selector: &str,
) -> Result<Vec<Json>, Fault> {
    let objects = host(call)?
        .list(api_version, kind, namespace, selector)
        .map_err(|error| Fault::reading(&reference(kind, namespace, ""), error))?;
    call.budget.steps(objects.len())?;
    if !objects.is_empty() {
        call.raise_origin(Origin::of_kind(kind));
    }
    Ok(objects)
}

fn items(call: &Call, objects: Vec<Json>) -> Outcome {
    Ok(Map::of(
        MapKind::Any,
        [("items", Value::from_json(&objects.into(), call.budget)?)],
    )
    .into())
}

fn lookup(call: &Call) -> Outcome {
    let (api_version, kind, namespace, name) =
        (call.str(0)?, call.str(1)?, call.str(2)?, call.str(3)?);
    let mut selectors = call.strs_from(4)?;
    selectors.retain(|selector| !selector.is_empty());
    if api_version.is_empty() || kind.is_empty() {
        return Err(Fault::usage("the apiVersion and kind must not be empty"));
    }
    if name.is_empty() {
        return items(
            call,
            list(call, api_version, kind, namespace, &selectors.join(","))?,
        );
    }
    match get(call, api_version, kind, namespace, name)? {
        Some(object) => Ok(Value::from_json(&object, call.budget)?),
        None => Ok(Map::new(MapKind::Absent, Default::default()).into()),
    }
}

/// The ConfigMap or Secret that the first two arguments name. On the hub, no namespace means the
/// policy's own.
fn data_object(call: &Call, kind: &str) -> Result<Json, Fault> {
    let namespace = call.str(0)?;
    if namespace.is_empty() && call.env.stage != Stage::Hub {
        return Err(Fault::Usage(format!("the {kind}'s namespace is empty")));
    }
    require(call, "v1", kind, namespace, call.str(1)?)
}

fn data_key(call: &Call, kind: &str) -> Outcome {
    let key = call.str(2)?;
    if key.is_empty() {
        return Err(Fault::usage("the key is empty"));
    }
    Ok(data_object(call, kind)?["data"][key]
        .as_str()
        .unwrap_or_default()
        .into())
}

fn copy_data(call: &Call, kind: &str) -> Outcome {
    let object = data_object(call, kind)?;
    let Some(data) = object["data"].as_object() else {
        return Ok("null".into());
    };
    // Escaped so that it is JSON and YAML at once.
    let mut out = String::from("{");
    for (index, (key, value)) in data.iter().enumerate() {
        out.push_str(if index == 0 { "\"" } else { ",\"" });
        yaml::escape(key, &mut out);
        out.push_str("\":\"");
        yaml::escape(value.as_str().unwrap_or_default(), &mut out);
        out.push('"');
    }
    Ok((out + "}").into())
}

fn claim_value(claim: &Json) -> Value {
    claim["spec"]["value"].as_str().unwrap_or_default().into()
}

fn nodes_with_roles(call: &Call) -> Result<Vec<Json>, Fault> {
    let roles: Vec<&str> = call
        .strs_from(0)?
        .into_iter()
        .map(str::trim)
        .filter(|role| !role.is_empty())
        .collect();
    if roles.is_empty() {
        return Err(Fault::usage("at least one role is needed"));
    }
    let selector: Vec<String> = roles
        .iter()
        .map(|role| format!("{ROLE_PREFIX}{role}"))
        .collect();
    let mut nodes = list(call, "v1", "Node", "", &selector.join(","))?;
    nodes.retain(|node| {
        let labels = node["metadata"]["labels"].as_object().into_iter().flatten();
        labels
            .filter_map(|(key, _)| key.strip_prefix(ROLE_PREFIX))
            .all(|role| role == "worker" || roles.contains(&role))
    });
    Ok(nodes)
}
