//! One target's stream to the hub: policies down to the engine, results and answers up.
//!
//! The engine never waits for this. Whatever happens to the stream, it keeps the last complete set.

mod holdings;
mod hubs;
pub mod position;
mod saved;

use std::{convert::Infallible, time::Duration};

use anyhow::anyhow;
use muster_proto::{
    MAX_MESSAGE_BYTES,
    retry::Backoff,
    v1::{
        Hello, Query, SyncRequest, SyncResponse, Update, agent_service_client::AgentServiceClient,
        sync_request::Message as Up, sync_response::Message as Down,
    },
};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tonic::Streaming;
use tracing::{debug, info, warn};

pub(crate) use self::{
    holdings::Holdings,
    hubs::{HubError, Hubs},
    saved::SavedSet,
};
use crate::{
    engine::Engine,
    failure::LastFailure,
    identity::Enrolled,
    metrics::{Counted, Metrics},
};

/// A stream that lasts this long was healthy, so the next attempt comes soon.
const STEADY: Duration = Duration::from_secs(5);
/// How many times longer to wait after a refusal, which the hub counts against our address.
const AFTER_REFUSAL: u32 = 10;
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Link<'a> {
    pub hubs: &'a Hubs,
    pub identity: &'a Enrolled,
    pub engine: &'a Engine,
    pub metrics: &'a Metrics,
    pub holdings: Holdings,
    /// Leads to the disk.
    pub save: watch::Sender<Update>,
    /// Set once the target has policies to enforce, or knows that another agent does.
    pub ready: &'a watch::Sender<bool>,
    /// Kept while the hub is away, since the other agent goes on enforcing too.
    pub standby: Option<Counted>,
}

/// What lives as long as one stream.
struct Session {
    /// Holds one message, so a slow hub gets the newest state from the engine and no backlog.
    up: mpsc::Sender<Up>,
    reporter: JoinSet<()>,
    queries: JoinSet<()>,
}

impl Link<'_> {
    pub async fn run(mut self) -> Infallible {
        let instance = hex::encode(rand::random::<[u8; 16]>());
        let (mut backoff, mut failure) = (Backoff::reconnect(), LastFailure::default());
        loop {
            let error = match self.open(&instance).await {
                Ok((session, down)) => {
                    let opened = Instant::now();
                    let Err(error) = self.serve(session, down).await;
                    self.metrics.disconnects.inc();
                    if opened.elapsed() > STEADY {
                        backoff.reset();
                        failure.clear();
                    }
                    error
                }
                Err(error) => error,
            };
            let error = self.recover(error).await;
            let patience = if error.is_refusal() { AFTER_REFUSAL } else { 1 };
            if let Some(reason) = failure.news(&error.into()) {
                warn!("no stream to the hub: {reason}");
            }
            sleep(backoff.next() * patience).await;
        }
    }

    /// Does what the end of a stream calls for, and says what is still wrong.
    async fn recover(&mut self, error: HubError) -> HubError {
        let error = match error {
            HubError::Unauthenticated(reason) => match self.identity.renew(self.hubs).await {
                Ok(()) => anyhow!(reason).into(),
                Err(error) => error,
            },
            other => other,
        };
        match error {
            HubError::Denied(reason) => {
                if self.holdings.forget_items() {
                    self.publish();
                }
                HubError::Denied(format!(
                    "{reason}; policies are stopped and their objects stay"
                ))
            }
            other => {
                self.hubs.pass_over();
                other
            }
        }
    }

    async fn open(
        &mut self,
        instance: &str,
    ) -> Result<(Session, Streaming<SyncResponse>), HubError> {
        // A handshake with an expired certificate fails without saying why.
        if self.identity.has_expired().await {
            self.identity.renew(self.hubs).await?;
        }
        let channel = self.identity.connect(self.hubs).await?;
        let (position, held) = self.holdings.resume();
        let hello = Up::Hello(Hello {
            instance: instance.to_owned(),
            agent_version: env!("CARGO_PKG_VERSION").to_owned(),
            position,
            held,
        });
        let (up, queued) = mpsc::channel(1);
        let requests = tokio_stream::once(hello)
            .chain(ReceiverStream::new(queued))
            .map(|message| SyncRequest {
                message: Some(message),
            });
        let mut hub = AgentServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let down = timeout(OPEN_TIMEOUT, hub.sync(requests))
            .await??
            .into_inner();
        let session = Session {
            up,
            reporter: JoinSet::new(),
            queries: JoinSet::new(),
        };
        Ok((session, down))
    }

    async fn serve(
        &mut self,
        mut session: Session,
        mut down: Streaming<SyncResponse>,
    ) -> Result<Infallible, HubError> {
        let _connected = Counted::on(&self.metrics.connected);
        info!("connected to the hub");
        while let Some(response) = down.message().await? {
            match response.message {
                Some(Down::Update(update)) => self.update(update, &mut session)?,
                Some(Down::Query(query)) => session.answer(query, self.engine),
                Some(Down::Standby(message)) if message.standby => {
                    session.reporter = JoinSet::new();
                    self.stand_by();
                }
                // What a standby holds may be old, so it takes over only with the next update.
                Some(Down::Standby(_)) | None => {}
            }
        }
        Err(anyhow!("the hub ended it").into())
    }

    fn update(&mut self, update: Update, session: &mut Session) -> anyhow::Result<()> {
        let sent = update.items.iter().filter(|item| item.content.is_some());
        debug!(
            snapshot = update.snapshot,
            sent = sent.count(),
            "received an update"
        );
        if !self.holdings.receive(update)? {
            return Ok(());
        }
        self.publish();
        if self.standby.take().is_some() {
            info!("taking over from the other agent");
            self.engine.set_standby(false);
        }
        // Not sooner: a report's revision must be one of this hub's.
        if session.reporter.is_empty() {
            session.report(self.engine);
        }
        Ok(())
    }

    /// The engine comes first. The disk follows in its own time.
    fn publish(&self) {
        self.engine.set_desired(self.holdings.desired());
        self.ready.send_replace(true);
        let update = self.holdings.to_update();
        if *self.save.borrow() != update {
            self.save.send_replace(update);
        }
    }

    fn stand_by(&mut self) {
        self.engine.set_standby(true);
        // They get no more updates, so after a restart without the hub they would fight the other agent's.
        self.save
            .send_if_modified(|saved| !std::mem::take(&mut saved.items).is_empty());
        self.ready.send_replace(true);
        if self.standby.is_none() {
            self.standby = Some(Counted::on(&self.metrics.standby));
            warn!("another agent serves this cluster; standing by");
        }
    }
}

impl Session {
    fn report(&mut self, engine: &Engine) {
        let (up, mut reports) = (self.up.clone(), engine.reports());
        self.reporter
            .spawn(async move { while up.send(Up::Report(reports.next().await)).await.is_ok() {} });
    }

    fn answer(&mut self, query: Query, engine: &Engine) {
        while self.queries.try_join_next().is_some() {}
        let (up, engine) = (self.up.clone(), engine.clone());
        self.queries.spawn(async move {
            // The stream may have ended meanwhile, and the hub has then given up on the query.
            let _ = up.send(Up::Answer(engine.answer(query).await)).await;
        });
    }
}

/// Renews the certificate before it expires, without touching the open stream.
pub async fn keep_certificate(identity: &Enrolled, hubs: &Hubs) -> Infallible {
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
    let mut failure = LastFailure::default();
    loop {
        let wait = identity.until_renewal().await;
        if !wait.is_zero() {
            // Timers stand still while a machine is suspended.
            sleep(wait.min(Duration::from_secs(600))).await;
        } else if let Err(error) = identity.renew(hubs).await {
            if let Some(reason) = failure.news(&error.into()) {
                warn!("cannot renew the certificate yet: {reason}");
            }
            sleep(backoff.next()).await;
        } else {
            backoff.reset();
            failure.clear();
        }
    }
}
