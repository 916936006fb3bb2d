//! The CustomResourceDefinitions, generated from the types that read documents and write status.

use muster_policy::{
    configuration,
    document::{Kind, binding, cluster, placement, policy},
    roll, waiver,
};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::status::shapes;

/// The kinds that are custom resources.
pub fn kinds() -> impl Iterator<Item = Kind> {
    Kind::ALL.into_iter().filter(|kind| defines(*kind))
}

pub(super) fn defines(kind: Kind) -> bool {
    !kind.group().is_empty()
}

pub fn name(kind: Kind) -> String {
    format!("{}.{}", kind.plural(), kind.group())
}

/// `None` for a kind that Kubernetes has itself.
pub fn definition(kind: Kind) -> Option<Value> {
    let Parts {
        mut schema,
        status,
        columns,
    } = parts(kind)?;
    for (field, r#type) in [
        ("apiVersion", "string"),
        ("kind", "string"),
        ("metadata", "object"),
    ] {
        schema["properties"][field] = json!({"type": r#type});
    }
    schema["properties"]["status"] = status;
    let common = [
        (
            "Valid",
            "string",
            ".status.conditions[?(@.type==\"Valid\")].status",
        ),
        ("Age", "date", ".metadata.creationTimestamp"),
    ];
    let columns = columns
        .iter()
        .chain(&common)
        .map(|(name, r#type, path)| json!({"name": name, "type": r#type, "jsonPath": path}));
    Some(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name(kind)},
        "spec": {
            "group": kind.group(),
            "scope": if kind.namespaced() { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": kind.as_str(),
                "plural": kind.plural(),
                "singular": kind.as_str().to_lowercase(),
                "shortNames": kind.short_names(),
                "categories": ["muster"],
            },
            "versions": [{
                "name": kind.version(),
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns.collect::<Vec<_>>(),
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    }))
}

/// A name, a type and a JSON path.
type Column = (&'static str, &'static str, &'static str);

struct Parts {
    schema: Value,
    status: Value,
    columns: &'static [Column],
}

const COMPLIANCE: Column = ("Compliance", "string", ".status.compliant");
const POLICY_COLUMNS: &[Column] = &[
    ("Action", "string", ".spec.remediationAction"),
    COMPLIANCE,
    ("Clusters", "string", ".status.compliantClusters"),
    ("Held", "integer", ".status.hold.objects"),
];
const ROLL_COLUMNS: &[Column] = &[
    (
        "Ready",
        "string",
        ".status.annotations.configuredMemberCount",
    ),
    (
        "Status",
        "string",
        ".status.conditions[?(@.type==\"Ready\")].reason",
    ),
];
const PLACEMENT_COLUMNS: &[Column] = &[
    ("Selected", "integer", ".status.numberOfSelectedClusters"),
    (
        "Reason",
        "string",
        ".status.conditions[?(@.type==\"PlacementSatisfied\")].reason",
    ),
];

fn parts(kind: Kind) -> Option<Parts> {
    use shapes::{ClusterStatus, PlacementStatus, PlainStatus, PolicyStatus, RollStatus};
    let mut parts = match kind {
        Kind::ConfigMap | Kind::Secret => return None,
        Kind::ConfigurationPolicy => with_spec::<configuration::Spec, PolicyStatus>(
            "Says which objects a cluster must have, must have exactly, or must not have.",
            POLICY_COLUMNS,
        ),
        Kind::Policy => with_spec::<policy::PolicySpec, PolicyStatus>(
            "ConfigurationPolicies that are placed together.",
            POLICY_COLUMNS,
        ),
        Kind::PolicySet => with_spec::<binding::PolicySetSpec, shapes::PolicySetStatus>(
            "Policies that one binding can name.",
            &[COMPLIANCE],
        ),
        Kind::PlacementBinding => Parts {
            schema: schema::<binding::PlacementBinding>(),
            status: status_schema::<PlainStatus>(),
            columns: &[("Placement", "string", ".placementRef.name")],
        },
        Kind::Placement => with_spec::<placement::PlacementSpec, PlacementStatus>(
            "Selects clusters from bound cluster sets.",
            PLACEMENT_COLUMNS,
        ),
        Kind::PlacementRule => with_spec::<placement::PlacementRuleSpec, PlacementStatus>(
            "Selects clusters by name or label.",
            PLACEMENT_COLUMNS,
        ),
        Kind::ManagedCluster => with_spec::<cluster::ManagedClusterSpec, ClusterStatus>(
            "A cluster that an agent serves. Placement reads its labels.",
            &[
                (
                    "Joined",
                    "string",
                    ".status.conditions[?(@.type==\"ManagedClusterJoined\")].status",
                ),
                (
                    "Available",
                    "string",
                    ".status.conditions[?(@.type==\"ManagedClusterConditionAvailable\")].status",
                ),
                ("Version", "string", ".status.version.kubernetes"),
            ],
        ),
        Kind::ManagedClusterSet => with_spec::<cluster::ClusterSetSpec, PlainStatus>(
            "Clusters that can be opened to a namespace together.",
            &[(
                "Empty",
                "string",
                ".status.conditions[?(@.type==\"ClusterSetEmpty\")].status",
            )],
        ),
        Kind::ManagedClusterSetBinding => with_spec::<cluster::SetBindingSpec, PlainStatus>(
            "Opens a cluster set to the policies of this namespace.",
            &[(
                "Bound",
                "string",
                ".status.conditions[?(@.type==\"Bound\")].status",
            )],
        ),
        Kind::MemberRoll => with_spec::<roll::MemberRollSpec, RollStatus>(
            "A named set of namespaces that policies share.",
            ROLL_COLUMNS,
        ),
        Kind::ServiceMeshMemberRoll => with_spec::<roll::MeshRollSpec, RollStatus>(
            "A service mesh's members, read as the roll named default.",
            ROLL_COLUMNS,
        ),
        Kind::Waiver => with_spec::<waiver::WaiverSpec, PlainStatus>(
            "An exception to policy that expires.",
            &[
                ("Expires", "string", ".spec.expires"),
                ("Reason", "string", ".spec.reason"),
            ],
        ),
    };
    if !matches!(
        kind,
        Kind::ManagedCluster
            | Kind::ManagedClusterSet
            | Kind::ServiceMeshMemberRoll
            | Kind::PlacementBinding
    ) {
        parts.schema["required"] = json!(["spec"]);
    }
    Some(parts)
}

fn with_spec<Spec: JsonSchema, Status: JsonSchema>(
    description: &str,
    columns: &'static [Column],
) -> Parts {
    Parts {
        schema: json!({"description": description, "type": "object", "properties": {"spec": schema::<Spec>()}}),
        status: status_schema::<Status>(),
        columns,
    }
}

fn schema<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12())
}

/// Nothing in it is required, since an invalid document has only conditions.
fn status_schema<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_serialize());
    schema
        .as_object_mut()
        .map(|keywords| keywords.remove("required"));
    schema
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let settings = settings.with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    make_structural(&mut schema);
    schema
}

/// Rewrites a JSON Schema into the subset that an API server takes. Optional fields are just not
/// required, and there are no defaults, so that a document is stored as it was written.
fn make_structural(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    if let Some(Value::Array(mut choices)) = keywords.remove("anyOf") {
        let present: Map<_, _> = choices[0].take().as_object().cloned().unwrap_or_default();
        for (keyword, value) in present {
            keywords.entry(keyword).or_insert(value);
        }
    }
    keywords.retain(|keyword, value| {
        !matches!(keyword.as_str(), "title" | "default" | "uniqueItems") && *value != false
    });
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("type", types @ Value::Array(_)) => *types = types[0].take(),
            ("enum", Value::Array(values)) => values.retain(|value| !value.is_null()),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("format", format)
                if format
                    .as_str()
                    .is_some_and(|format| format.starts_with("uint")) =>
            {
                *format = "int64".into()
            }
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(make_structural),
            ("items", items) => make_structural(items),
            ("additionalProperties", values) => {
                make_structural(values);
                // The server would drop a label without a value, which widens its selector.
                values["nullable"] = true.into();
            }
            _ => {}
        }
    }
}
