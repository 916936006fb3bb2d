//! A copy of the hub's position beside an identity in a Secret. With it, an agent whose pod was
//! replaced can still tell that the hub was restored from a backup.

use std::{convert::Infallible, future, time::Duration};

use anyhow::Context;
use muster_proto::v1::{StorePosition, Update};
use prost::Message;
use tokio::{sync::watch, time::sleep};
use tracing::error;

use crate::{failure::LastFailure, identity::Vault};

const ENTRY: &str = "position.bin";
/// A burst of edits on the hub costs two writes.
const REST: Duration = Duration::from_secs(2);

pub async fn load(vault: &Vault) -> anyhow::Result<Option<StorePosition>> {
    let bytes = vault.get(ENTRY).await?;
    let position = bytes.map(|bytes| StorePosition::decode(&*bytes));
    let corrupt = || format!("{} is corrupt; remove it", vault.place(ENTRY));
    position.transpose().with_context(corrupt)
}

/// Stores the position of each new set.
pub async fn follow(vault: &Vault, mut sets: watch::Receiver<Update>) -> Infallible {
    // A folder has the whole set already.
    if let Vault::Folder(_) = vault {
        return future::pending().await;
    }
    let (mut stored, mut failure) = (sets.borrow().position.clone(), LastFailure::default());
    loop {
        // After a restore the old position stays, so that a new pod is warned too.
        let is_news = |set: &Update| set.position != stored && !set.went_back;
        let Ok(position) = sets.wait_for(is_news).await.map(|set| set.position.clone()) else {
            return future::pending().await;
        };
        match vault
            .put(ENTRY, position.as_ref().map(Message::encode_to_vec))
            .await
        {
            Ok(()) => {
                stored = position;
                failure.clear();
            }
            Err(error) => {
                if let Some(reason) = failure.news(&error) {
                    error!("a new pod would not notice a restored hub: {reason}");
                }
            }
        }
        sleep(REST).await;
    }
}
