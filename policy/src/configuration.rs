//! The ConfigurationPolicy document, as its author writes it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::selector::{LabelSelector, NamespaceSelector};

/// Says which objects a cluster must have, must have exactly, or must not have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ConfigurationPolicy {
    #[serde(default)]
    pub api_version: String,
    #[serde(default)]
    pub kind: String,
    #[serde(default)]
    pub metadata: Map<String, Value>,
    pub spec: Spec,
    /// Present in a policy that was exported from a cluster. It is not read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Value>,
}

/// The objects to check, where to check them, and what to do about a violation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// `inform` (the default) only reports; `enforce` also repairs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remediation_action: Option<RemediationAction>,
    /// How much a violation matters. It is reported, and changes nothing else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    /// What happens to objects that an enforcing policy no longer declares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prune_object_behavior: Option<Prune>,
    /// When to evaluate again, by the last verdict: `watch` (the default), `never` or a duration
    /// such as `1h30m`; a selection change overrides it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evaluation_interval: Option<ByVerdict>,
    /// Go templates that replace the policy's message, by verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom_message: Option<ByVerdict>,
    /// The clusters that get this policy. `{}` is every cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<LabelSelector>,
    /// The namespaces for objects that name none themselves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<NamespaceSelector>,
    /// The objects, in the order in which they take effect.
    #[serde(rename = "object-templates", skip_serializing_if = "Option::is_none")]
    pub object_templates: Option<Vec<ObjectTemplate>>,
    /// A Go template that renders to the YAML of `object-templates`.
    #[serde(
        rename = "object-templates-raw",
        skip_serializing_if = "Option::is_none"
    )]
    pub object_templates_raw: Option<String>,
}

/// One setting for each verdict.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ByVerdict {
    /// Applies while the policy is compliant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compliant: Option<String>,
    /// Applies while it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noncompliant: Option<String>,
}

/// One entry of `object-templates`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ObjectTemplate {
    /// How the object is compared with the definition.
    pub compliance_type: ComplianceType,
    /// How labels and annotations are compared: `musthave` or `mustonlyhave`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata_compliance_type: Option<ComplianceType>,
    /// The object, or the part of it that matters.
    #[schemars(schema_with = "any_object")]
    pub object_definition: Map<String, Value>,
    /// Applies the definition to each object with these labels, if it gives no name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_selector: Option<LabelSelector>,
    /// Whether an object may be deleted and created again in order to change it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recreate_option: Option<RecreateOption>,
    /// Where the difference is recorded. By default it is reported unless it may hold a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_diff: Option<RecordDiff>,
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// An enum with several accepted spellings of each value. The schema lists them all.
macro_rules! spelled {
    ($name:ident { $($variant:ident = $first:literal $(| $other:literal)*),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $name {
            $(#[serde(rename = $first $(, alias = $other)*)] $variant),+
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $first),+ }
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "enum": [$($first $(, $other)*),+]})
            }
        }
    };
}

spelled!(RemediationAction {
    Inform = "inform" | "Inform",
    Enforce = "enforce" | "Enforce",
    InformOnly = "InformOnly" | "informonly" | "informOnly",
});
spelled!(Severity {
    Low = "low" | "Low",
    Medium = "medium" | "Medium",
    High = "high" | "High",
    Critical = "critical" | "Critical",
});
spelled!(Prune {
    None = "None",
    IfCreated = "DeleteIfCreated",
    All = "DeleteAll",
});
spelled!(ComplianceType {
    MustHave = "musthave" | "Musthave" | "MustHave",
    MustOnlyHave = "mustonlyhave" | "Mustonlyhave" | "MustOnlyHave",
    MustNotHave = "mustnothave" | "Mustnothave" | "MustNotHave",
});
spelled!(RecreateOption {
    None = "None",
    IfRequired = "IfRequired",
    Always = "Always",
});
spelled!(RecordDiff {
    InStatus = "InStatus",
    Log = "Log",
    None = "None",
});
