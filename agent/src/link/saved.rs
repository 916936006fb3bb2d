//! The last complete set on disk, so that a restart without the hub goes on enforcing.
//!
//! The file is the line `muster-desired VERSION`, a SHA-256 of the rest, and a protobuf `Record`.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail};
use muster_proto::{files::write_private, retry::Backoff, v1::Update};
use prometheus_client::metrics::counter::Counter;
use prost::Message;
use sha2::{Digest, Sha256};
use tokio::{sync::watch, time::timeout};
use tracing::error;

use crate::{disk, failure::LastFailure};

const FILE: &str = "desired.bin";
const MAGIC: &str = "muster-desired ";
const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Message)]
struct Record {
    /// The enrolment that the set was sent to.
    #[prost(string, tag = "1")]
    owner: String,
    #[prost(message, required, tag = "2")]
    update: Update,
}

enum Unreadable {
    Corrupt,
    Version(u32),
}

impl Record {
    fn to_bytes(&self) -> Vec<u8> {
        let body = self.encode_to_vec();
        [
            format!("{MAGIC}{VERSION}\n").as_bytes(),
            &Sha256::digest(&body),
            &body,
        ]
        .concat()
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, Unreadable> {
        let split = || {
            let rest = bytes.strip_prefix(MAGIC.as_bytes())?;
            let end = rest.iter().position(|&byte| byte == b'\n')?;
            Some((
                str::from_utf8(&rest[..end]).ok()?.parse().ok()?,
                &rest[end + 1..],
            ))
        };
        match split().ok_or(Unreadable::Corrupt)? {
            (VERSION, rest) => rest
                .split_first_chunk::<32>()
                .filter(|(sum, body)| Sha256::digest(body)[..] == sum[..])
                .and_then(|(_, body)| Self::decode(body).ok())
                .ok_or(Unreadable::Corrupt),
            (version, _) => Err(Unreadable::Version(version)),
        }
    }
}

/// The set of one enrolment, in one state directory.
#[derive(Clone)]
pub struct SavedSet {
    path: PathBuf,
    owner: String,
}

impl SavedSet {
    pub fn new(state_dir: &Path, owner: &str) -> Self {
        Self {
            path: state_dir.join(FILE),
            owner: owner.to_owned(),
        }
    }

    /// Policies can hold secrets, which should not outlast their target.
    pub fn discard(state_dir: &Path) -> anyhow::Result<()> {
        disk::remove_state(&state_dir.join(FILE))
    }

    /// A corrupt file is set aside: the hub has all that it held, and refusing to start would
    /// leave the cluster unguarded for longer.
    pub fn read(&self) -> anyhow::Result<Option<Update>> {
        let Some(bytes) = disk::read_state(&self.path)? else {
            return Ok(None);
        };
        let shown = self.path.display();
        match Record::from_bytes(&bytes) {
            Ok(Record { owner, mut update }) => {
                // They may have been meant for another cluster. The position still tells whether the hub went back.
                if owner != self.owner {
                    update.items.clear();
                }
                Ok(Some(update))
            }
            Err(Unreadable::Version(version)) => {
                bail!("{shown} has format {version}, which needs a newer muster")
            }
            Err(Unreadable::Corrupt) => {
                let aside = self.path.with_extension("corrupt");
                fs::rename(&self.path, &aside)
                    .with_context(|| format!("{shown} is corrupt and cannot be moved"))?;
                error!(
                    "{shown} is corrupt and was moved to {}; nothing is enforced until the hub sends the policies again",
                    aside.display()
                );
                Ok(None)
            }
        }
    }

    fn write(self, update: Update) -> anyhow::Result<()> {
        let owner = self.owner;
        Ok(write_private(
            self.path,
            Record { owner, update }.to_bytes(),
        )?)
    }

    /// Writes the newest set until its sender is gone. Sets that come during a write are skipped.
    pub async fn follow(self, mut sets: watch::Receiver<Update>, failures: Counter) {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
        let mut failure = LastFailure::default();
        while sets.changed().await.is_ok() {
            loop {
                let (file, update) = (self.clone(), sets.borrow_and_update().clone());
                let Err(error) = disk::run(move || file.write(update)).await else {
                    break;
                };
                failures.inc();
                if let Some(reason) = failure.news(&error) {
                    error!("a restart without the hub would lose the latest policies: {reason}");
                }
                if let Ok(Err(_closed)) = timeout(backoff.next(), sets.changed()).await {
                    return;
                }
            }
            backoff.reset();
            failure.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use muster_proto::v1::{Item, StorePosition};

    use super::*;

    fn saved(folder: &Path) -> (SavedSet, Update) {
        let update = Update {
            items: vec![Item {
                key: "policy/default/a".into(),
                ..Default::default()
            }],
            position: Some(StorePosition::default()),
            ..Default::default()
        };
        let file = SavedSet::new(folder, "first");
        file.clone().write(update.clone()).unwrap();
        (file, update)
    }

    #[test]
    fn only_the_same_enrolment_gets_the_policies_back() {
        let folder = tempfile::tempdir().unwrap();
        let (file, update) = saved(folder.path());
        assert_eq!(file.read().unwrap(), Some(update));
        let other = SavedSet::new(folder.path(), "second")
            .read()
            .unwrap()
            .unwrap();
        assert!(other.items.is_empty() && other.position.is_some());
    }

    #[test]
    fn no_cut_or_altered_file_is_believed() {
        let folder = tempfile::tempdir().unwrap();
        let good = fs::read(saved(folder.path()).0.path).unwrap();
        for index in 0..good.len() {
            let mut altered = good.clone();
            altered[index] ^= 1;
            assert!(Record::from_bytes(&altered).is_err(), "byte {index}");
            assert!(
                Record::from_bytes(&good[..index]).is_err(),
                "length {index}"
            );
        }
    }

    #[test]
    fn a_newer_format_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let (file, _) = saved(folder.path());
        fs::write(&file.path, "muster-desired 2\n").unwrap();
        assert!(file.read().unwrap_err().to_string().contains("format 2"));
        assert!(file.path.exists());
    }
}
