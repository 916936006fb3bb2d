//! The client for one target cluster, kept working as its credentials and address change.
//!
//! No request of the engine's goes through a client until that client has shown that it leads to
//! the enrolled cluster. Until then, and whenever a new kubeconfig is bad, the last good one stays.

mod credentials;
mod exec;
mod fingerprint;
mod pool;
mod source;
mod switch;
mod untrusted;

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::ensure;
use http::Uri;
use jiff::Timestamp;
use kube::Client;
use muster_proto::retry::Backoff;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tracing::{info, warn};

use self::switch::Switch;
pub(crate) use self::{
    credentials::{Credentials, REQUEST_TIMEOUT},
    fingerprint::Fingerprint,
    switch::Limiter,
    untrusted::Confinement,
};
pub use self::{source::Source, switch::RateLimit, untrusted::ExecAllowList};
use crate::{disk::Stamps, failure::LastFailure, identity::Enrolled};

/// How often the files are checked for changes.
const POLL: Duration = Duration::from_secs(2);

/// Credentials, and where they were found to lead.
pub struct Probed {
    credentials: Credentials,
    seen: anyhow::Result<Fingerprint>,
}

/// What matters about the credentials in use when they are replaced.
struct InUse {
    server: Uri,
    fingerprint: Fingerprint,
    anonymous: bool,
    renew_at: Option<Timestamp>,
}

pub struct Connection {
    source: Source,
    scoped: bool,
    switch: Arc<Switch>,
    clients: watch::Sender<Client>,
    stamps: Stamps,
    in_use: Option<InUse>,
    failure: LastFailure,
    backoff: Backoff,
    /// Set while the latest attempt has failed.
    retry_at: Option<Instant>,
}

impl Connection {
    pub fn new(source: Source, limit: Option<RateLimit>, scoped: bool) -> Self {
        let switch = Switch::new(limit);
        Self {
            source,
            scoped,
            clients: watch::Sender::new(switch.client()),
            switch,
            stamps: Stamps::default(),
            in_use: None,
            failure: LastFailure::default(),
            backoff: Backoff::new(POLL, 8 * POLL),
            retry_at: None,
        }
    }

    /// Changes when open watches should start again. A mere new token does not change it.
    pub fn clients(&self) -> watch::Receiver<Client> {
        self.clients.subscribe()
    }

    /// Fails if the kubeconfig is bad, but not if the cluster is down.
    pub async fn probe(&mut self) -> anyhow::Result<Probed> {
        let credentials = Credentials::load(&self.source, &mut self.stamps).await?;
        self.switch.limiter.turn().await;
        let seen = credentials.probe(self.scoped).await;
        Ok(Probed { credentials, seen })
    }

    /// Puts the credentials to use if they are sound, and plans another attempt if not.
    pub async fn offer(&mut self, probed: anyhow::Result<Probed>, identity: &Enrolled) {
        let Err(error) = self.adopt(probed, identity).await else {
            self.failure.clear();
            self.backoff.reset();
            self.retry_at = None;
            return;
        };
        self.retry_at = Some(Instant::now() + self.backoff.next());
        match self.failure.news(&error) {
            Some(reason) if self.in_use.is_some() => {
                warn!("keeping the last good credentials: {reason}")
            }
            Some(reason) => {
                warn!("{reason}");
                self.switch.set(Err(reason.to_owned()));
            }
            None => {}
        }
    }

    async fn adopt(
        &mut self,
        probed: anyhow::Result<Probed>,
        identity: &Enrolled,
    ) -> anyhow::Result<()> {
        let Probed { credentials, seen } = probed?;
        let before = self.in_use.as_ref();
        // A half-written file can parse, and a server lets anonymous users ask a little.
        ensure!(
            !credentials.anonymous || before.is_none_or(|before| before.anonymous),
            "the kubeconfig has no credentials any more"
        );
        let fingerprint = identity.confirm_target(seen?).await?;
        let same_route = before.is_some_and(|before| {
            before.server == credentials.server && before.fingerprint == fingerprint
        });
        let was_locked_out = self.retry_at.is_some() && self.switch.is_unauthorized();
        self.switch.set(Ok(credentials.pool));
        if !same_route || was_locked_out {
            info!(server = %credentials.server, "reached the cluster");
            self.clients.send_modify(|_| {});
        }
        self.in_use = Some(InUse {
            server: credentials.server,
            fingerprint,
            anonymous: credentials.anonymous,
            renew_at: credentials.renew_at,
        });
        Ok(())
    }

    /// Follows the kubeconfig, its files and its plugin.
    pub async fn maintain(&mut self, identity: &Enrolled) -> Infallible {
        loop {
            sleep(POLL).await;
            if self.stamps.changed() || self.is_due() {
                let probed = self.probe().await;
                self.offer(probed, identity).await;
            }
        }
    }

    fn is_due(&self) -> bool {
        let renew_at = self.in_use.as_ref().and_then(|in_use| in_use.renew_at);
        match self.retry_at {
            Some(time) => time <= Instant::now(),
            None => {
                self.switch.is_unauthorized()
                    || renew_at.is_some_and(|time| time <= Timestamp::now())
            }
        }
    }
}
