//! One hub leads at a time. It holds a Lease, and stops before another could take it.
//!
//! Clocks are never compared: a standby times how long the Lease has gone unchanged.

use std::time::Duration;

use anyhow::{Context, anyhow};
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Api, Client, api::PostParams};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::api;

const NAME: &str = "muster-hub";
/// How long a standby waits for a silent leader.
const DURATION: Duration = Duration::from_secs(12);
/// How long a leader goes on without a renewal.
const DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_millis(500);
/// So that one dead connection leaves time to try another.
const ATTEMPT: Duration = Duration::from_secs(4);

pub(super) struct Leadership {
    candidate: Candidate,
    /// Why it ended.
    end: watch::Sender<Option<String>>,
    renewals: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Candidate {
    leases: Api<Lease>,
    identity: String,
}

impl Leadership {
    pub async fn acquire(client: &Client, namespace: &str) -> anyhow::Result<Self> {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.into());
        let candidate = Candidate {
            leases: Api::namespaced(client.clone(), namespace),
            identity: format!("{host}_{:08x}", rand::random::<u32>()),
        };
        let since = candidate
            .campaign()
            .await
            .with_context(|| format!("cannot take the Lease {namespace}/{NAME}"))?;
        info!(identity = candidate.identity, "leading");
        let end = watch::Sender::new(None);
        let renewals = tokio::spawn({
            let (candidate, end) = (candidate.clone(), end.clone());
            async move {
                end.send_replace(Some(candidate.hold(since).await));
            }
        });
        Ok(Self {
            candidate,
            end,
            renewals: AbortOnDropHandle::new(renewals),
        })
    }

    pub async fn lost(&self) -> anyhow::Error {
        let mut end = self.end.subscribe();
        let why = end
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|why| why.clone());
        anyhow!(
            "this hub lost the Lease {NAME}: {}",
            why.unwrap_or_default()
        )
    }

    pub async fn release(&self) {
        self.renewals.abort();
        self.end.send_replace(Some("it gave it up".into()));
        let release = self.candidate.edit_own(|spec| spec.holder_identity = None);
        if !matches!(timeout(ATTEMPT, release).await, Ok(Ok(_))) {
            warn!("could not give up the Lease; it will run out");
        }
    }
}

impl Candidate {
    /// Returns a time no later than the write that won.
    async fn campaign(&self) -> anyhow::Result<Instant> {
        let mut seen = None;
        loop {
            let began = Instant::now();
            match timeout(ATTEMPT, self.try_take(&mut seen)).await {
                Ok(Ok(true)) => return Ok(began),
                Ok(Err(error)) if matches!(api::code(&error), Some(401 | 403 | 404)) => {
                    return Err(api::plain(error));
                }
                Ok(Err(error)) if api::code(&error) != Some(409) => {
                    warn!("cannot read the Lease: {:#}", api::plain(error))
                }
                _ => {}
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// `seen` is another's Lease, and since when it has been like that.
    async fn try_take(&self, seen: &mut Option<(LeaseSpec, Instant)>) -> kube::Result<bool> {
        let found = self.leases.get_opt(NAME).await?;
        let current = found.as_ref().and_then(|lease| lease.spec.clone());
        // If the Lease was deleted, its holder may not have noticed yet.
        if let Some(spec) = current
            .clone()
            .filter(|spec| seen.as_ref().is_none_or(|(old, _)| old != spec))
        {
            if seen.is_none() && spec.holder_identity.is_some() {
                info!(leader = spec.holder_identity, "standing by");
            }
            *seen = Some((spec, Instant::now()));
        }
        let is_held = |(spec, since): &(LeaseSpec, Instant)| {
            let holder = spec.holder_identity.as_deref().unwrap_or_default();
            !holder.is_empty() && holder != self.identity && since.elapsed() < DURATION
        };
        if seen.as_ref().is_some_and(is_held) {
            return Ok(false);
        }
        let mut lease = found.unwrap_or_default();
        lease.metadata.name = Some(NAME.into());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            lease_transitions: Some(
                current
                    .and_then(|spec| spec.lease_transitions)
                    .map_or(0, |count| count + 1),
            ),
            acquire_time: Some(now()),
            renew_time: Some(now()),
            ..LeaseSpec::default()
        });
        match lease.metadata.resource_version {
            Some(_) => {
                self.leases
                    .replace(NAME, &PostParams::default(), &lease)
                    .await?
            }
            None => self.leases.create(&PostParams::default(), &lease).await?,
        };
        Ok(true)
    }

    /// Renews until that fails for too long, and says why.
    async fn hold(&self, mut renewed: Instant) -> String {
        let mut pause = RENEW_EVERY;
        loop {
            sleep(pause).await;
            let (began, deadline) = (Instant::now(), renewed + DEADLINE);
            let renew = self.edit_own(|spec| spec.renew_time = Some(now()));
            let failure = match timeout_at(deadline.min(began + ATTEMPT), renew).await {
                Ok(Ok(true)) => {
                    (renewed, pause) = (began, RENEW_EVERY);
                    continue;
                }
                Ok(Ok(false)) => return "it was deleted, or another hub holds it".into(),
                Ok(Err(error)) => format!("{:#}", api::plain(error)),
                Err(_) => "the API server did not answer".into(),
            };
            pause = POLL_EVERY;
            if Instant::now() + pause >= deadline {
                return failure;
            }
        }
    }

    /// Returns whether the Lease was ours. Its version makes the write fail if it has changed hands since.
    async fn edit_own(&self, edit: impl FnOnce(&mut LeaseSpec)) -> kube::Result<bool> {
        let mut lease = self.leases.get_opt(NAME).await?.unwrap_or_default();
        let Some(spec) = lease
            .spec
            .as_mut()
            .filter(|spec| spec.holder_identity.as_ref() == Some(&self.identity))
        else {
            return Ok(false);
        };
        edit(spec);
        self.leases
            .replace(NAME, &PostParams::default(), &lease)
            .await?;
        Ok(true)
    }
}

fn now() -> MicroTime {
    MicroTime(Timestamp::now())
}
