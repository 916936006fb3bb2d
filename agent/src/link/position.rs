//! A copy of the hub's position beside an identity in a Secret. With it, an agent whose pod was
//! replaced can still tell that the hub was restored from a backup.

use std::{convert::Infallible, future};

use anyhow::Context;
use muster_proto::v1::{StorePosition, Update};
use prost::Message;
use tokio::sync::watch;
use tracing::error;

use crate::{failure::LastFailure, identity::Vault};

const ENTRY: &str = "position.bin";

pub async fn load(vault: &Vault) -> anyhow::Result<Option<StorePosition>> {
    let bytes = vault.get(ENTRY).await?;
    let position = bytes.map(|bytes| StorePosition::decode(&*bytes));
    let corrupt = || format!("{} is corrupt; remove it", vault.place(ENTRY));
    position.transpose().with_context(corrupt)
}

/// Stores each position that differs from the `stored` one.
pub async fn follow(
    vault: &Vault,
    mut stored: Option<StorePosition>,
    mut sets: watch::Receiver<Update>,
) -> Infallible {
    let mut failure = LastFailure::default();
    loop {
        // Not at once after a restore: the hub has yet to learn of the holds that a new pod would lack.
        let is_news = |set: &Update| set.position != stored && !set.went_back;
        let Ok(Some(position)) = sets.wait_for(is_news).await.map(|set| set.position.clone())
        else {
            return future::pending().await;
        };
        match vault.back_up(ENTRY, position.encode_to_vec()).await {
            Ok(()) => {
                stored = Some(position);
                failure.clear();
            }
            Err(error) => {
                if let Some(reason) = failure.news(&error) {
                    error!("a new pod would not notice a restored hub: {reason}");
                }
            }
        }
    }
}
