//! Trading a join token for an identity, and renewing its certificate.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use jiff::Timestamp;
use muster_proto::{
    JoinToken,
    retry::Backoff,
    v1::{EnrolRequest, RenewRequest, enrolment_service_client::EnrolmentServiceClient},
};
use rcgen::{CertificateParams, KeyPair};
use sha2::{Digest, Sha256};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::{Identity, VERSION, Vault, renewal_time};
use crate::{
    cluster::Confinement,
    disk,
    failure::LastFailure,
    link::{HubError, Hubs},
};

/// The key of an enrolment that has begun. With it, one whose reply was lost can be repeated.
const NEXT_KEY: &str = "enrolment.key";
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Where a target's join token is.
#[derive(Clone, Default)]
pub enum Join {
    #[default]
    None,
    Token(JoinToken),
    /// It need not exist once the target is enrolled.
    File(PathBuf),
}

impl Join {
    pub(crate) fn read(
        &self,
        confinement: Option<&Confinement>,
    ) -> anyhow::Result<Option<JoinToken>> {
        let path = match self {
            Self::None => return Ok(None),
            Self::Token(token) => return Ok(Some(token.clone())),
            Self::File(path) if !path.exists() => return Ok(None),
            Self::File(path) => path,
        };
        if let Some(confinement) = confinement {
            confinement.check_place(path)?;
        }
        let text = disk::read_input(path)?;
        let token = (!text.is_empty()).then(|| text.parse()).transpose();
        token.with_context(|| path.display().to_string())
    }
}

pub(super) fn digest(token: &JoinToken) -> String {
    hex::encode(Sha256::digest(&token.secret))
}

/// A join token that has not been used yet, and the key to use it with.
pub struct Enrolment {
    token: JoinToken,
    key: String,
}

impl Enrolment {
    /// Stores the key first, so that a vault that cannot be written does not waste the token.
    pub async fn begin(token: JoinToken, vault: &Vault) -> anyhow::Result<Self> {
        let key = match vault.get(NEXT_KEY).await? {
            Some(stored) => String::from_utf8(stored)
                .ok()
                .filter(|key| KeyPair::from_pem(key).is_ok())
                .with_context(|| format!("{} is corrupt; remove it", vault.place(NEXT_KEY)))?,
            None => {
                let key = KeyPair::generate()?.serialize_pem();
                vault.put(NEXT_KEY, Some(key.clone().into())).await?;
                key
            }
        };
        Ok(Self { token, key })
    }

    /// Tries until a hub accepts the token or refuses it.
    pub async fn redeem(&self, hubs: &Hubs) -> anyhow::Result<Identity> {
        let (mut backoff, mut failure) = (Backoff::reconnect(), LastFailure::default());
        loop {
            match self.attempt(hubs).await {
                Ok(identity) => return Ok(identity),
                Err(HubError::Other(error)) => {
                    hubs.pass_over();
                    if let Some(reason) = failure.news(&error) {
                        warn!("cannot enrol yet: {reason}");
                    }
                }
                Err(refusal) => return Err(refusal).context("cannot enrol with this join token"),
            }
            sleep(backoff.next()).await;
        }
    }

    /// Stores the identity that `redeem` gave.
    pub async fn finish(identity: &Identity, vault: &Vault) -> anyhow::Result<()> {
        identity.save(vault).await?;
        info!(cluster = identity.cluster, "enrolled");
        vault.put(NEXT_KEY, None).await
    }

    async fn attempt(&self, hubs: &Hubs) -> Result<Identity, HubError> {
        let request = EnrolRequest {
            secret: self.token.secret.clone(),
            csr: signing_request(&self.key)?,
        };
        let mut hub = EnrolmentServiceClient::new(hubs.connect(&self.token.ca_pem, None).await?);
        let reply = timeout(CALL_TIMEOUT, hub.enrol(request))
            .await??
            .into_inner();
        Ok(Identity {
            version: VERSION,
            cluster: reply.cluster,
            ca: self.token.ca_pem.clone(),
            key: self.key.clone(),
            renew_at: renewal_time(expiry(&reply.certificate)?),
            certificate: reply.certificate,
            token_digest: digest(&self.token),
            target: None,
        })
    }
}

/// Gets a new certificate for the same key, and the time to renew that one.
pub(super) async fn renew(
    identity: &Identity,
    hubs: &Hubs,
) -> Result<(String, Timestamp), HubError> {
    let request = RenewRequest {
        cluster: identity.cluster.clone(),
        csr: signing_request(&identity.key)?,
    };
    // Without the old certificate, which would fail the handshake once it has expired.
    let mut hub = EnrolmentServiceClient::new(hubs.connect(&identity.ca, None).await?);
    let reply = timeout(CALL_TIMEOUT, hub.renew(request))
        .await??
        .into_inner();
    let renew_at = renewal_time(expiry(&reply.certificate)?);
    Ok((reply.certificate, renew_at))
}

pub(super) fn signing_request(key: &str) -> anyhow::Result<String> {
    let key = KeyPair::from_pem(key)?;
    Ok(CertificateParams::default()
        .serialize_request(&key)?
        .pem()?)
}

pub(super) fn expiry(certificate: &str) -> anyhow::Result<Timestamp> {
    let (_, pem) = x509_parser::pem::parse_x509_pem(certificate.as_bytes())?;
    let seconds = pem.parse_x509()?.validity().not_after.timestamp();
    Ok(Timestamp::from_second(seconds)?)
}
