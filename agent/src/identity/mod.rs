//! Who a target is to the hub, and which cluster that name belongs to.

mod enrolment;
mod vault;

use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use muster_proto::{Channel, JoinToken};
use prometheus_client::metrics::counter::Counter;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tracing::{error, info};

pub(crate) use self::{enrolment::Enrolment, vault::Vault};
pub use self::{enrolment::Join, vault::IdentitySecret};
use crate::{
    cluster::Fingerprint,
    failure::describe,
    link::{HubError, Hubs},
};

const ENTRY: &str = "identity.json";
const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    version: u32,
    cluster: String,
    /// The hub's CA, the private key and its certificate, all as PEM.
    ca: String,
    key: String,
    certificate: String,
    renew_at: Timestamp,
    /// Tells the join token that made this identity from a new one.
    token_digest: String,
    /// Unset until the cluster is first reached.
    target: Option<Fingerprint>,
}

impl Identity {
    pub async fn load(vault: &Vault) -> anyhow::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let Some(bytes) = vault.get(ENTRY).await? else {
            return Ok(None);
        };
        let place = vault.place(ENTRY);
        let corrupt = || {
            format!("{place} is corrupt; restore it, or remove it and enrol with a new join token")
        };
        let Header { version } = serde_json::from_slice(&bytes).with_context(corrupt)?;
        ensure!(
            version == VERSION,
            "{place} has format {version}, which needs a newer muster"
        );
        let identity: Self = serde_json::from_slice(&bytes).with_context(corrupt)?;
        enrolment::signing_request(&identity.key).with_context(corrupt)?;
        enrolment::expiry(&identity.certificate).with_context(corrupt)?;
        Ok(Some(identity))
    }

    async fn save(&self, vault: &Vault) -> anyhow::Result<()> {
        vault
            .put(ENTRY, Some(serde_json::to_vec_pretty(self)?))
            .await
    }

    pub fn came_from(&self, token: &JoinToken) -> bool {
        self.token_digest == enrolment::digest(token)
    }

    /// Differs for each enrolment.
    pub fn id(&self) -> &str {
        &self.token_digest
    }
}

/// An identity in use. Changes to it are saved.
pub struct Enrolled {
    identity: Mutex<Identity>,
    vault: Vault,
    write_failures: Counter,
}

impl Enrolled {
    pub fn new(identity: Identity, vault: Vault, write_failures: Counter) -> Self {
        Self {
            identity: Mutex::new(identity),
            vault,
            write_failures,
        }
    }

    pub fn vault(&self) -> &Vault {
        &self.vault
    }

    /// Refuses any cluster but the first that this identity was used with.
    pub async fn confirm_target(&self, seen: Fingerprint) -> anyhow::Result<Fingerprint> {
        let known = self.identity.lock().await.target.clone();
        let fingerprint = known.as_ref().unwrap_or(&seen).follow(&seen)?;
        self.change(|identity| identity.target = Some(fingerprint.clone()))
            .await;
        Ok(fingerprint)
    }

    pub async fn connect(&self, hubs: &Hubs) -> Result<Channel, HubError> {
        let Identity {
            ca,
            certificate,
            key,
            ..
        } = self.identity.lock().await.clone();
        let identity = muster_proto::Identity::from_pem(certificate, key);
        hubs.connect(&ca, Some(identity)).await
    }

    pub async fn has_expired(&self) -> bool {
        let expiry = enrolment::expiry(&self.identity.lock().await.certificate);
        !expiry.is_ok_and(|expiry| Timestamp::now() < expiry)
    }

    pub async fn until_renewal(&self) -> Duration {
        until(self.identity.lock().await.renew_at)
    }

    pub async fn renew(&self, hubs: &Hubs) -> Result<(), HubError> {
        let old = self.identity.lock().await.clone();
        let renewed = enrolment::renew(&old, hubs).await?;
        self.change(|identity| (identity.certificate, identity.renew_at) = renewed)
            .await;
        info!("renewed the certificate");
        Ok(())
    }

    /// A failed save stops nothing: the stored key can still get a certificate after a restart.
    async fn change(&self, change: impl FnOnce(&mut Identity)) {
        let mut identity = self.identity.lock().await;
        let before = identity.clone();
        change(&mut identity);
        if *identity != before
            && let Err(error) = identity.save(&self.vault).await
        {
            self.write_failures.inc();
            error!("{}", describe(&error));
        }
    }
}

fn until(time: Timestamp) -> Duration {
    Timestamp::now()
        .duration_until(time)
        .try_into()
        .unwrap_or_default()
}

/// When to replace a credential that was just issued: with a third of its life left.
pub fn renewal_time(expiry: Timestamp) -> Timestamp {
    // One that is born expired means a wrong clock, and renewing at once would loop.
    let wait = match until(expiry) {
        Duration::ZERO => Duration::from_secs(60),
        life => life / 3 * 2,
    };
    Timestamp::now().checked_add(wait).unwrap_or(expiry)
}
