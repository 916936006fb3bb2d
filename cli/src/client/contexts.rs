//! Saved ways to reach remote hubs.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use muster_proto::files;
use serde::{Deserialize, Serialize};

/// The context that always exists: the hub of the state directory.
pub const LOCAL: &str = "local";
const FILE: &str = "contexts.json";
const VERSION: u32 = 1;

/// Holds paths, not contents, so that a rotated token is picked up.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedHub {
    pub hub: String,
    pub ca: PathBuf,
    pub token_file: PathBuf,
}

impl SavedHub {
    /// Makes one call, so that a mistake shows now.
    pub async fn check(&self) -> anyhow::Result<()> {
        let ca = super::read(&self.ca, "the hub's CA")?;
        let token = super::read(&self.token_file, "the token")?;
        let request = muster_proto::v1::ListClustersRequest {
            page_size: 1,
            ..Default::default()
        };
        super::open(&self.hub, &ca, &token)
            .await?
            .list_clusters(request)
            .await?;
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Contexts {
    version: u32,
    pub current: String,
    pub contexts: BTreeMap<String, SavedHub>,
}

impl Contexts {
    pub fn load(state_dir: &Path) -> anyhow::Result<Self> {
        let file = state_dir.join(FILE);
        let unreadable = || format!("cannot read {}", file.display());
        let saved: Self = match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self {
                version: VERSION,
                current: LOCAL.into(),
                contexts: BTreeMap::new(),
            },
            bytes => {
                serde_json::from_slice(&bytes.with_context(unreadable)?).with_context(unreadable)?
            }
        };
        ensure!(
            saved.version == VERSION,
            "{} is from another version of muster",
            file.display()
        );
        Ok(saved)
    }

    pub fn save(&self, state_dir: &Path) -> anyhow::Result<()> {
        files::create_private_dir(state_dir)?;
        Ok(files::write_private(
            state_dir.join(FILE),
            serde_json::to_vec_pretty(self)?,
        )?)
    }

    /// The named context, or the current one. `None` is the local hub.
    pub fn choose(&self, name: Option<&str>) -> anyhow::Result<Option<SavedHub>> {
        let name = name.unwrap_or(&self.current);
        let saved = self.contexts.get(name).cloned();
        ensure!(
            saved.is_some() || name == LOCAL,
            "there is no context {name:?}: see `muster context list`"
        );
        Ok(saved)
    }
}
