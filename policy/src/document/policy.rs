//! Policy: several templates that are placed together.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Error, Kind, fields, kind::required_text};
use crate::{
    eval::CompiledPolicy,
    selector::{LabelSelector, names},
};

const MAX_TEMPLATES: usize = 1000;

/// The templates, and how they are run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicySpec {
    /// True takes the policy off every cluster.
    #[serde(default)]
    pub disabled: bool,
    /// Replaces each template's own action, except InformOnly.
    pub remediation_action: Option<Remediation>,
    /// The clusters that it goes to, besides those of its bindings. {} is every cluster.
    pub cluster_selector: Option<LabelSelector>,
    /// What runs on each cluster.
    #[serde(rename = "policy-templates")]
    pub templates: Vec<PolicyTemplate>,
    /// States that other policies must have on a cluster before any template runs there.
    #[serde(default)]
    pub dependencies: Vec<DependencySpec>,
    /// Has no effect, since no copy of the policy is stored for each cluster.
    pub copy_policy_metadata: Option<bool>,
    /// How hub templates are rendered.
    #[serde(default)]
    pub hub_template_options: HubTemplateOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("enum" = ["inform", "Inform", "enforce", "Enforce"]))]
pub enum Remediation {
    #[serde(alias = "Inform")]
    Inform,
    #[serde(alias = "Enforce")]
    Enforce,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HubTemplateOptions {
    /// A service account in this namespace. Hub templates then read whatever it may list and watch.
    pub service_account_name: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicyTemplate {
    /// A ConfigurationPolicy. Any other kind is reported as Unknown.
    #[schemars(schema_with = "fields::any_object")]
    pub object_definition: Value,
    /// Dependencies of this template alone.
    #[serde(default)]
    pub extra_dependencies: Vec<DependencySpec>,
    /// Report Compliant, not Pending, while a dependency is unmet.
    #[serde(default)]
    pub ignore_pending: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DependencySpec {
    /// The API version of what it depends on.
    pub api_version: Option<String>,
    /// Policy, PolicySet, or the kind of a template.
    pub kind: String,
    /// Without a namespace, a dotted name of a Policy or PolicySet is read as NAMESPACE.NAME.
    pub name: String,
    /// By default, the namespace of this policy.
    pub namespace: Option<String>,
    /// The state that it must have on the same cluster.
    pub compliance: Compliance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Compliance {
    Compliant,
    NonCompliant,
    Pending,
}

/// Why a template does not run. The rest of its Policy does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// Its verdict is Unknown.
    Unsupported(String),
    /// Its verdict is NonCompliant.
    Invalid(String),
}

impl Problem {
    pub fn message(&self) -> &str {
        let (Problem::Unsupported(message) | Problem::Invalid(message)) = self;
        message
    }
}

impl PolicyTemplate {
    pub fn kind(&self) -> &str {
        self.object_definition["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.object_definition["metadata"]["name"]
            .as_str()
            .unwrap_or_default()
    }

    pub fn is_configuration_policy(&self) -> bool {
        self.kind() == Kind::ConfigurationPolicy.as_str()
    }

    /// InformOnly is never overridden.
    pub fn is_inform_only(&self) -> bool {
        let action = self.object_definition["spec"]["remediationAction"].as_str();
        action.is_some_and(|action| action.eq_ignore_ascii_case("InformOnly"))
    }

    fn check(&self) -> Result<(), Error> {
        let definition = &self.object_definition;
        let api_version = required_text(definition, "apiVersion")?;
        let kind = required_text(definition, "kind")?;
        if required_text(definition, "metadata.name")?.contains('/') || kind.contains('/') {
            return Err(Error::at(
                "metadata.name",
                "a template's name and kind may not contain '/'",
            ));
        }
        if !self.is_configuration_policy() {
            return Ok(());
        }
        let wanted = Kind::ConfigurationPolicy.api_version();
        if api_version != wanted {
            return Err(Error::at(
                "apiVersion",
                format!("a {kind} has apiVersion {wanted}"),
            ));
        }
        match check_configuration_policy(definition)? {
            Some(_) => Err(Error::at(
                "spec.clusterSelector",
                "belongs in the spec of the Policy",
            )),
            None => Ok(()),
        }
    }
}

impl PolicySpec {
    pub(super) fn checked(self) -> Result<Self, Error> {
        if self.templates.len() > MAX_TEMPLATES {
            return Err(Error::at(
                "spec.policy-templates",
                format!("a Policy may have at most {MAX_TEMPLATES} templates"),
            ));
        }
        for (index, template) in self.templates.iter().enumerate() {
            template
                .check()
                .map_err(|error| error.within(&definition_path(index)))?;
        }
        if let Some(account) = self.service_account() {
            names::check_dns_subdomain(account)
                .map_err(|why| Error::at("spec.hubTemplateOptions.serviceAccountName", why))?;
        }
        Ok(self)
    }

    pub fn has_dependencies(&self) -> bool {
        let has_own = |template: &PolicyTemplate| !template.extra_dependencies.is_empty();
        !self.dependencies.is_empty() || self.templates.iter().any(has_own)
    }

    pub fn service_account(&self) -> Option<&str> {
        let name = self.hub_template_options.service_account_name.as_deref();
        name.filter(|name| !name.is_empty())
    }

    pub fn problem(&self, template: &PolicyTemplate) -> Option<Problem> {
        let (kind, name) = (template.kind(), template.name());
        if !template.is_configuration_policy() {
            return Some(Problem::Unsupported(format!(
                "muster does not evaluate the kind {kind}"
            )));
        }
        let is_twin = |other: &&PolicyTemplate| other.kind() == kind && other.name() == name;
        let why = match names::check_dns_subdomain(name) {
            Err(why) => why.to_string(),
            Ok(()) if self.templates.iter().filter(is_twin).count() == 1 => return None,
            Ok(()) => format!("several templates are named {name}, so none of them runs"),
        };
        Some(Problem::Invalid(format!("template-error; {why}")))
    }

    pub(super) fn warnings(&self) -> Vec<Error> {
        let warning = |(index, template)| {
            Some(Error::at(
                definition_path(index),
                self.problem(template)?.message(),
            ))
        };
        self.templates
            .iter()
            .enumerate()
            .filter_map(warning)
            .collect()
    }
}

fn definition_path(index: usize) -> String {
    format!("spec.policy-templates[{index}].objectDefinition")
}

/// Returns its `clusterSelector`.
pub(super) fn check_configuration_policy(json: &Value) -> Result<Option<LabelSelector>, Error> {
    CompiledPolicy::validate(json)?;
    fields::read(json["spec"]["clusterSelector"].clone())
        .map_err(|error| error.within("spec.clusterSelector"))
}
