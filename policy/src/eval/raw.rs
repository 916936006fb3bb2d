//! The entries that `object-templates-raw` renders to.
//!
//! No schema checks them in OCM, so unknown fields and spellings pass here too.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::entry::{Entry, untyped_identity};
use crate::{
    configuration::{ComplianceType, ObjectTemplate},
    selector::LabelSelector,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawEntry {
    compliance_type: Option<String>,
    metadata_compliance_type: Option<String>,
    object_definition: Option<Map<String, Value>>,
    object_selector: Option<LabelSelector>,
    recreate_option: Option<String>,
    record_diff: Option<String>,
}

fn known<T: DeserializeOwned>(spelling: Option<String>) -> Option<T> {
    serde_json::from_value(spelling?.into()).ok()
}

pub(super) fn entries(rendered: Value, sensitive: bool) -> Result<Vec<Entry>, String> {
    let entries: Option<Vec<RawEntry>> =
        serde_path_to_error::deserialize(rendered).map_err(|error| match sensitive {
            true => format!("{} has the wrong type", error.path()),
            false => error.to_string(),
        })?;
    let compliance = |spelling: Option<String>| known(spelling.map(|text| text.to_lowercase()));
    (0..)
        .zip(entries.unwrap_or_default())
        .map(|(index, raw)| {
            let entry = ObjectTemplate {
                compliance_type: compliance(raw.compliance_type)
                    .unwrap_or(ComplianceType::MustHave),
                metadata_compliance_type: compliance(raw.metadata_compliance_type),
                object_definition: raw.object_definition.unwrap_or_default(),
                object_selector: raw.object_selector,
                recreate_option: known(raw.recreate_option),
                record_diff: known(raw.record_diff),
            };
            if let Some(key) = untyped_identity(&entry.object_definition) {
                return Err(format!(
                    "[{index}].objectDefinition.metadata.{key} is not a string"
                ));
            }
            Entry::new(index, entry, false, sensitive).map_err(|error| error.to_string())
        })
        .collect()
}
