//! Reaching the hub, and what its refusals mean.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{anyhow, ensure};
use muster_proto::{Channel, ConnectError, Identity};
use tokio::time::error::Elapsed;
use tonic::{Code, Status};

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    /// The hub does not accept this token or certificate, perhaps because it has expired.
    #[error("{0}")]
    Unauthenticated(String),
    /// The cluster was removed, or enrolled again with another key.
    #[error("{0}")]
    Denied(String),
    /// What answers at the address is not the hub that the CA belongs to.
    #[error("{0}")]
    Stranger(String),
    /// Anything that may pass.
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

impl HubError {
    /// Whether asking again would only count as another failed login.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Unauthenticated(_) | Self::Denied(_))
    }
}

impl From<Status> for HubError {
    fn from(status: Status) -> Self {
        let message = status.message().to_owned();
        match status.code() {
            Code::Unauthenticated => Self::Unauthenticated(message),
            Code::PermissionDenied => Self::Denied(message),
            _ => Self::Other(anyhow!(message)),
        }
    }
}

impl From<Elapsed> for HubError {
    fn from(_: Elapsed) -> Self {
        Self::Other(anyhow!("the hub did not answer in time"))
    }
}

/// The addresses of one hub's replicas.
pub struct Hubs {
    addresses: Vec<String>,
    /// The address to try first.
    preferred: AtomicUsize,
}

impl Hubs {
    pub fn new(addresses: &[String]) -> anyhow::Result<Self> {
        ensure!(!addresses.is_empty(), "no hub address was given");
        for address in addresses {
            muster_proto::endpoint(address, "", None)?;
        }
        Ok(Self {
            addresses: addresses.to_vec(),
            preferred: AtomicUsize::new(0),
        })
    }

    /// Connects to the first address that answers.
    pub async fn connect(&self, ca: &str, identity: Option<Identity>) -> Result<Channel, HubError> {
        let count = self.addresses.len();
        let first = self.preferred.load(Ordering::Relaxed) % count;
        let mut index = first;
        loop {
            let error =
                match muster_proto::connect(&self.addresses[index], ca, identity.clone()).await {
                    Ok(channel) => {
                        self.preferred.store(index, Ordering::Relaxed);
                        return Ok(channel);
                    }
                    Err(error) => error,
                };
            index = (index + 1) % count;
            match error {
                _ if index != first => {}
                ConnectError::Untrusted { .. } => {
                    return Err(HubError::Stranger(error.to_string()));
                }
                _ => return Err(HubError::Other(error.into())),
            }
        }
    }

    /// Starts with the next address next time. A replica that does not lead may still answer.
    pub fn pass_over(&self) {
        self.preferred.fetch_add(1, Ordering::Relaxed);
    }
}
