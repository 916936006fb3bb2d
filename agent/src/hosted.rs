//! Hosted mode: one process serves every target in a folder, as the folder changes.
//!
//! A target is `NAME/kubeconfig` with `NAME/join-token`, or `NAME.kubeconfig` with
//! `NAME.join-token`, which is what the keys of one mounted Secret look like.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use muster_proto::retry::Backoff;
use sha2::{Digest, Sha256};
use tokio::{sync::watch, task::JoinHandle, time::sleep};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use crate::{
    Agent, ExecAllowList, Join, Source, Target,
    cluster::Confinement,
    disk,
    failure::{LastFailure, describe},
    link::{HubError, SavedSet},
    metrics::Counted,
};

const POLL: Duration = Duration::from_secs(2);
/// The hub counts bad tokens against our address, which all targets share. A new token is tried at once.
const AFTER_REFUSAL: Duration = Duration::from_secs(600);

/// A folder of targets.
#[derive(Clone)]
pub struct Hosted {
    pub folder: PathBuf,
    pub exec: ExecAllowList,
    /// Each target gets a directory in here.
    pub state_dir: PathBuf,
}

/// What the folder says of one target. The kubeconfig's content is the target's own to follow.
#[derive(Clone, Debug, PartialEq)]
struct Entry {
    kubeconfig: PathBuf,
    token: PathBuf,
    token_digest: Option<Vec<u8>>,
}

struct Running {
    entry: Entry,
    stop: CancellationToken,
    task: JoinHandle<()>,
    /// The last scan did not find it. A scan can miss a file while a mount is being updated.
    missed: bool,
}

impl Running {
    async fn stop(self) {
        self.stop.cancel();
        let _ = self.task.await;
    }
}

impl Hosted {
    /// Fails only if the folder cannot be read at the start. A bad target fails alone, and is retried.
    pub async fn run(
        &self,
        agent: &Agent,
        ready: &watch::Sender<bool>,
        stop: &CancellationToken,
    ) -> anyhow::Result<()> {
        let mut running = BTreeMap::new();
        self.adjust(agent, &mut running, self.scan().await?).await;
        ready.send_replace(true);
        let mut failure = LastFailure::default();
        while stop.run_until_cancelled(sleep(POLL)).await.is_some() {
            match self.scan().await {
                Ok(found) => {
                    failure.clear();
                    self.adjust(agent, &mut running, found).await;
                }
                Err(error) => {
                    if let Some(reason) = failure.news(&error) {
                        warn!("keeping the targets as they are: {reason}");
                    }
                }
            }
        }
        futures::future::join_all(running.into_values().map(Running::stop)).await;
        Ok(())
    }

    async fn scan(&self) -> anyhow::Result<BTreeMap<String, Entry>> {
        let folder = self.folder.clone();
        disk::run(move || {
            scan(&folder)
                .with_context(|| format!("cannot read the targets in {}", folder.display()))
        })
        .await
    }

    async fn adjust(
        &self,
        agent: &Agent,
        running: &mut BTreeMap<String, Running>,
        found: BTreeMap<String, Entry>,
    ) {
        let gone: Vec<_> = running
            .extract_if(.., |name, target| {
                let missing = !found.contains_key(name);
                std::mem::replace(&mut target.missed, missing) && missing
            })
            .collect();
        for (name, target) in gone {
            target.stop().await;
            // The identity stays: its token is used up, and the target may come back.
            if let Err(error) = SavedSet::discard(&self.state_dir.join(&name)) {
                warn!(name, "{}", describe(&error));
            }
            info!(name, "target removed; its objects stay");
        }
        for (name, entry) in found {
            if running
                .get(&name)
                .is_some_and(|target| !target.entry.is_outdated_by(&entry))
            {
                continue;
            }
            if let Some(outdated) = running.remove(&name) {
                outdated.stop().await;
            }
            info!(name, "starting target");
            let stop = CancellationToken::new();
            let task = tokio::spawn(keep_running(
                agent.clone(),
                self.target(&name, &entry),
                stop.clone(),
            ));
            running.insert(
                name,
                Running {
                    entry,
                    stop,
                    task,
                    missed: false,
                },
            );
        }
    }

    fn target(&self, name: &str, entry: &Entry) -> Target {
        let folder = entry.kubeconfig.parent().unwrap_or(&self.folder);
        let confinement = Confinement {
            folder: folder.to_owned(),
            shared: folder == self.folder,
            exec: self.exec.clone(),
        };
        Target {
            name: Some(name.to_owned()),
            source: Source::untrusted(entry.kubeconfig.clone(), confinement),
            join: Join::File(entry.token.clone()),
            state_dir: self.state_dir.join(name),
        }
    }
}

impl Entry {
    /// A used token may be taken away without a restart.
    fn is_outdated_by(&self, new: &Self) -> bool {
        self.kubeconfig != new.kubeconfig
            || (new.token_digest.is_some() && self.token_digest != new.token_digest)
    }
}

async fn keep_running(agent: Agent, target: Target, stop: CancellationToken) {
    let _counted = Counted::on(&agent.metrics.targets);
    let ready = watch::Sender::new(false);
    let (mut backoff, mut failure) = (Backoff::new(POLL, 8 * POLL), LastFailure::default());
    while let Err(error) = agent.run_uncounted(&target, &ready, &stop).await {
        if let Some(reason) = failure.news(&error) {
            error!(name = target.name, "cannot start target: {reason}");
        }
        let refused = error.downcast_ref().is_some_and(HubError::is_refusal);
        let pause = if refused {
            AFTER_REFUSAL
        } else {
            backoff.next()
        };
        if stop.run_until_cancelled(sleep(pause)).await.is_none() {
            break;
        }
    }
}

fn scan(folder: &Path) -> anyhow::Result<BTreeMap<String, Entry>> {
    let mut found = BTreeMap::new();
    for child in fs::read_dir(folder)? {
        let file_name = child?.file_name();
        // Hidden names include the `..data` links of a mounted Secret.
        let Some(file_name) = file_name.to_str().filter(|name| !name.starts_with('.')) else {
            continue;
        };
        let path = folder.join(file_name);
        let (name, kubeconfig, token) = match file_name.strip_suffix(".kubeconfig") {
            Some(name) => (name, path.clone(), path.with_extension("join-token")),
            None if path.is_dir() => (file_name, path.join("kubeconfig"), path.join("join-token")),
            None => continue,
        };
        // One that cannot be examined is kept, so that its error is reported.
        if kubeconfig.try_exists().is_ok_and(|exists| !exists) {
            continue;
        }
        let text = disk::read_input(&token).ok();
        let entry = Entry {
            kubeconfig,
            token,
            token_digest: text.map(|text| Sha256::digest(text).to_vec()),
        };
        // With both layouts, the folder wins whatever the order of the listing.
        if name == file_name || !found.contains_key(name) {
            found.insert(name.to_owned(), entry);
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn both_layouts_of_a_mounted_secret_are_found() {
        let folder = tempfile::tempdir().unwrap();
        let data = folder.path().join("..data");
        fs::create_dir_all(data.join("east")).unwrap();
        for file in [
            "east/kubeconfig",
            "eu.west.kubeconfig",
            "eu.west.join-token",
            "README",
        ] {
            fs::write(data.join(file), "text").unwrap();
        }
        for name in [
            "east",
            "eu.west.kubeconfig",
            "eu.west.join-token",
            "README",
            "dangling.kubeconfig",
        ] {
            symlink(Path::new("..data").join(name), folder.path().join(name)).unwrap();
        }
        let found = scan(folder.path()).unwrap();
        assert_eq!(found.keys().collect::<Vec<_>>(), ["east", "eu.west"]);
        assert!(found["east"].token_digest.is_none() && found["eu.west"].token_digest.is_some());
    }
}
