//! One reading of a kubeconfig, made into a client.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use http::Uri;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Config};
use tokio::time::timeout;

use super::{Fingerprint, Source, exec, pool::Pool};
use crate::disk::{self, Stamps};

/// For the agent's own single requests, since kube sets no limit.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Credentials {
    pub pool: Arc<Pool>,
    pub server: Uri,
    /// When an exec plugin must run again.
    pub renew_at: Option<Timestamp>,
    pub anonymous: bool,
    expected: Fingerprint,
}

impl Credentials {
    /// Replaces `stamps` with those of the files that it read, or tried to.
    pub async fn load(source: &Source, stamps: &mut Stamps) -> anyhow::Result<Self> {
        let source = source.clone();
        let (config, read) = disk::run(move || {
            let mut stamps = Stamps::default();
            Ok((source.read(&mut stamps), stamps))
        })
        .await?;
        *stamps = read;
        Self::build(config?).await
    }

    async fn build(mut config: Config) -> anyhow::Result<Self> {
        let expires = exec::resolve(&mut config.auth_info).await?;
        // The engine retries, above the rate limit and where it can report the delay.
        config.default_retry = false;
        let user = &config.auth_info;
        Ok(Self {
            server: config.cluster_url.clone(),
            renew_at: expires.map(crate::identity::renewal_time),
            anonymous: user.token.is_none()
                && user.client_certificate_data.is_none()
                && user.password.is_none()
                && user.auth_provider.is_none(),
            expected: Fingerprint::of(&config),
            pool: Pool::new(config)
                .map_err(|error| anyhow!("the kubeconfig's credentials are unusable: {error}"))?,
        })
    }

    /// Proves that the credentials work, and finds out where they lead.
    pub async fn probe(&self, scoped: bool) -> anyhow::Result<Fingerprint> {
        let uid = timeout(REQUEST_TIMEOUT, self.system_uid(scoped))
            .await
            .unwrap_or_else(|_| Err(anyhow!("no answer in {REQUEST_TIMEOUT:?}")))
            .with_context(|| format!("cannot use the API server at {}", self.server))?;
        Ok(Fingerprint {
            uid,
            ..self.expected.clone()
        })
    }

    async fn system_uid(&self, scoped: bool) -> anyhow::Result<Option<String>> {
        if scoped {
            // Asking for kube-system would only put a denial in the audit log.
            self.pool.client.apiserver_version().await?;
            return Ok(None);
        }
        match Api::<Namespace>::all(self.pool.client.clone())
            .get("kube-system")
            .await
        {
            Ok(namespace) => Ok(namespace.metadata.uid),
            Err(kube::Error::Api(status)) if status.code == 403 => Ok(None),
            Err(kube::Error::Api(status)) => {
                // What is not an API server may answer with a whole page.
                let first_line = status.message.lines().next().unwrap_or_default();
                Err(anyhow!("{first_line:.300} ({})", status.code))
            }
            Err(error) => Err(error.into()),
        }
    }
}
