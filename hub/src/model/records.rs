//! The hub's own records, as they are stored.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use muster_policy::{document::DocumentId, selector::Labels};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::store::{RecordKey, Table};

/// The version of every record's format.
const VERSION: u32 = 1;

pub const AUTHORITY: &str = "authority";
pub const HISTORY: &str = "history";
pub const POSITION: &str = "position";
pub const TOKENS: &str = "tokens";

/// Records to write, or with `None` to remove.
pub type Writes = BTreeMap<RecordKey, Option<String>>;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    data: T,
}

pub fn encode(data: &impl Serialize) -> String {
    serde_json::to_string(&Versioned {
        version: VERSION,
        data,
    })
    .expect("records have only string keys")
}

pub fn decode<T: DeserializeOwned>(key: &RecordKey, json: &str) -> anyhow::Result<T> {
    let read = || {
        let Versioned::<serde_json::Value> { version, data } = serde_json::from_str(json)?;
        ensure!(
            version <= VERSION,
            "a newer muster wrote it (version {version})"
        );
        // serde's message may quote the value, and records hold keys.
        serde_json::from_value(data).ok().context("it is damaged")
    };
    read().with_context(|| {
        format!(
            "cannot read the hub's record {}/{}",
            key.table.as_str(),
            key.name
        )
    })
}

pub fn one(table: Table, name: &str, data: &impl Serialize) -> Writes {
    Writes::from([(table.key(name), Some(encode(data)))])
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterRecord {
    /// The fingerprint of the key that it enrolled with.
    pub key: Option<String>,
    /// The digest of the join token that gave it that key, so that a lost reply can be repeated.
    pub joined_with: Option<String>,
    pub invitation: Option<Invitation>,
    pub kubernetes_version: String,
    /// Stored, like `picks`, because placement depends on them: a restart must not withdraw anything.
    pub claims: Option<Labels>,
    pub picks: Vec<DocumentId>,
}

/// A join token that has not been used.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invitation {
    pub digest: String,
    pub expires: Timestamp,
}
