//! The brake on mass deletion: which sets of prunes need a person, and what it must remember.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use crate::engine::cluster::object::{Name, ObjectId};

const FILE: &str = "guard.json";
const FORMAT: u32 = 1;
/// Deleting one of these destroys more than itself.
const PRECIOUS: [(&str, &str); 4] = [
    ("", "Namespace"),
    ("", "PersistentVolumeClaim"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("project.openshift.io", "Project"),
];

/// Deletions are held when, within `window`, they pass both `objects` and `percent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuardLimits {
    pub objects: u32,
    /// Of what the policy owns on the cluster.
    pub percent: u32,
    pub window: Duration,
}

impl Default for GuardLimits {
    fn default() -> Self {
        Self {
            objects: 20,
            percent: 25,
            window: Duration::from_secs(600),
        }
    }
}

/// What is remembered about one policy.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Record {
    /// Deletions that were let through without approval: when, and how many.
    recent: Vec<(Timestamp, u32)>,
    /// Set until the policy is seen to have nothing to prune.
    suspicion: Option<String>,
    /// These stand until approval or until nothing is left to delete. Otherwise an undo that is
    /// half done, or the end of the window, would let the rest go.
    reasons: Vec<String>,
    /// Part of the digest, so that an old approval never frees a later hold of the same objects.
    salt: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    version: u32,
    policies: BTreeMap<Name, Record>,
}

pub struct Guard {
    limits: GuardLimits,
    file: Option<PathBuf>,
    stored: watch::Sender<Stored>,
    /// The file was unreadable, so any policy may have had a hold.
    amnesia: Option<BTreeSet<Name>>,
}

/// The guard's view of one set of deletions.
pub struct Ruling {
    pub digest: String,
    /// Why they need approval.
    pub reasons: Vec<String>,
}

impl Guard {
    pub fn open(limits: GuardLimits, folder: Option<PathBuf>) -> Self {
        let file = folder.map(|folder| folder.join(FILE));
        let loaded = file.as_deref().map_or(Ok(BTreeMap::new()), load);
        if let Err(error) = &loaded {
            tracing::error!(?file, %error, "cannot read the deletion guard's state; leftovers will be held");
        }
        Self {
            limits,
            file,
            amnesia: loaded.is_err().then(BTreeSet::new),
            stored: watch::Sender::new(Stored {
                version: FORMAT,
                policies: loaded.unwrap_or_default(),
            }),
        }
    }

    /// Writes each change to disk.
    pub fn saver(&self) -> impl Future<Output = ()> + use<> {
        let (file, mut stored) = (self.file.clone(), self.stored.subscribe());
        stored.mark_changed();
        async move {
            let Some(file) = file else { return };
            while stored.changed().await.is_ok() {
                let (file, stored) = (file.clone(), stored.borrow_and_update().clone());
                let saved = tokio::task::spawn_blocking(move || save(&file, &stored)).await;
                if let Ok(Err(error)) = saved {
                    tracing::error!(%error, "cannot save the deletion guard's state");
                }
            }
        }
    }

    /// Why the deletions would need approval. `owned` includes them.
    pub fn reasons(&self, policy: &str, doomed: &BTreeSet<ObjectId>, owned: u32) -> Vec<String> {
        let GuardLimits {
            objects,
            percent,
            window,
        } = self.limits;
        let stored = self.stored.borrow();
        let record = stored.policies.get(policy);
        let recent = record.into_iter().flat_map(|record| &record.recent);
        let recent = recent.filter(|(at, _)| self.is_recent(*at));
        let earlier: u64 = recent.map(|(_, count)| u64::from(*count)).sum();
        let (count, base) = (earlier + doomed.len() as u64, earlier + u64::from(owned));
        let mut reasons = Vec::new();
        if count > objects.into() && count * 100 > base * u64::from(percent) {
            let window = jiff::SignedDuration::try_from(window).unwrap_or_default();
            reasons.push(format!(
                "{count} of the policy's {base} objects would go within {window:#}, \
                 which is more than {objects} and more than {percent}%"
            ));
        }
        let is_precious =
            |id: &&ObjectId| PRECIOUS.contains(&(&id.resource.group, &id.resource.kind));
        reasons.extend(
            doomed
                .iter()
                .find(is_precious)
                .map(|id| format!("it includes {id}")),
        );
        reasons.extend(record.and_then(|record| record.suspicion.clone()));
        reasons
    }

    /// Judges all that a policy wants to delete now. `more` are the caller's own reasons.
    pub fn judge(
        &mut self,
        policy: &Name,
        doomed: &BTreeSet<ObjectId>,
        owned: u32,
        more: Vec<String>,
    ) -> Ruling {
        if self
            .amnesia
            .as_ref()
            .is_some_and(|clean| !clean.contains(policy))
        {
            self.suspect(policy, "the guard's own state was unreadable");
        }
        let mut reasons = self.reasons(policy, doomed, owned);
        reasons.extend(more);
        let record = self.edit(policy, |record| {
            if !reasons.is_empty() {
                record.reasons = reasons;
            }
            record.salt.get_or_insert_with(rand::random);
        });
        let mut digest = Sha256::new_with_prefix(record.salt.unwrap_or_default().to_be_bytes());
        for id in doomed {
            digest.update(format!("{}/{id}\n", id.resource.group));
        }
        Ruling {
            digest: hex::encode(&digest.finalize()[..12]),
            reasons: record.reasons,
        }
    }

    pub fn is_suspicious(&self, policy: &str) -> bool {
        let stored = self.stored.borrow();
        stored
            .policies
            .get(policy)
            .is_some_and(|record| record.suspicion.is_some())
    }

    pub fn suspect_old_hub<'a>(&mut self, policies: impl Iterator<Item = &'a Name>) {
        for policy in policies {
            self.suspect(policy, "the hub's store went back in time");
        }
    }

    /// Counts deletions that went ahead by themselves.
    pub fn let_through(&mut self, policy: &Name, count: u32) {
        let now = Timestamp::now();
        let stored = self.stored.borrow().policies.get(policy).cloned();
        let mut recent = stored.unwrap_or_default().recent;
        recent.retain(|(at, _)| self.is_recent(*at));
        recent.push((now, count));
        self.edit(policy, |record| {
            *record = Record {
                recent,
                ..Record::default()
            }
        });
    }

    /// The policy has nothing to prune.
    pub fn all_clear(&mut self, policy: &Name) {
        self.trust(policy);
        self.edit(policy, |record| {
            let recent = std::mem::take(&mut record.recent);
            *record = Record {
                recent,
                ..Record::default()
            };
        });
    }

    /// After an approval, or once the policy has gone.
    pub fn forget(&mut self, policy: &Name) {
        self.trust(policy);
        self.edit(policy, |record| *record = Record::default());
    }

    fn trust(&mut self, policy: &Name) {
        if let Some(clean) = &mut self.amnesia {
            clean.insert(policy.clone());
        }
    }

    fn suspect(&mut self, policy: &Name, why: &str) {
        self.edit(policy, |record| record.suspicion = Some(why.into()));
    }

    fn is_recent(&self, at: Timestamp) -> bool {
        let age = Duration::try_from(Timestamp::now().duration_since(at));
        age.unwrap_or_default() < self.limits.window
    }

    fn edit(&mut self, policy: &Name, change: impl FnOnce(&mut Record)) -> Record {
        let mut record = Record::default();
        self.stored.send_if_modified(|stored| {
            let before = stored.policies.remove(policy).unwrap_or_default();
            record.clone_from(&before);
            change(&mut record);
            if record != Record::default() {
                stored.policies.insert(policy.clone(), record.clone());
            }
            record != before
        });
        record
    }
}

fn load(file: &Path) -> io::Result<BTreeMap<Name, Record>> {
    let bytes = match std::fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
        read => read?,
    };
    match serde_json::from_slice(&bytes)? {
        Stored {
            version: FORMAT,
            policies,
        } => Ok(policies),
        Stored { version, .. } => Err(io::Error::other(format!("format {version} is not known"))),
    }
}

fn save(file: &Path, stored: &Stored) -> io::Result<()> {
    if stored.policies.is_empty() && !file.exists() {
        return Ok(());
    }
    muster_proto::files::write_private(file, serde_json::to_vec(stored)?)
}

#[cfg(test)]
mod tests;
