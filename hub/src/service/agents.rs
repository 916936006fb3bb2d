//! The stream to each agent. Its certificate, and nothing that it says, decides which cluster it is.

use std::sync::Arc;

use muster_proto::v1::{
    Standby, SyncRequest, SyncResponse, agent_service_server::AgentService,
    sync_request::Message as Up, sync_response::Message as Down,
};
use tonic::{Request, Response, Status, Streaming};

use super::{Outlet, Responses, Service, respond};
use crate::{
    hub::Core, identity::identify, index::Outgoing, limits::AGENT_TIMEOUT, session::Session,
};

#[tonic::async_trait]
impl AgentService for Service {
    type SyncStream = Responses<SyncResponse>;

    async fn sync(
        &self,
        request: Request<Streaming<SyncRequest>>,
    ) -> Result<Response<Self::SyncStream>, Status> {
        let core = self.0.clone();
        let (cluster, key) = request
            .peer_certs()
            .and_then(|chain| identify(chain.first()?))
            .ok_or_else(|| Status::unauthenticated("this call needs a cluster's certificate"))?;
        let stopped = core.stop.clone().cancelled_owned();
        let ended = async move {
            stopped.await;
            crate::stopping()
        };
        core.fleet.read().check_key(&cluster, &key)?;
        let mut requests = request.into_inner();
        Ok(Response::new(respond(ended, |outlet| async move {
            let hello = match tokio::time::timeout(AGENT_TIMEOUT, requests.message()).await {
                Ok(Ok(Some(SyncRequest {
                    message: Some(Up::Hello(hello)),
                }))) if !hello.instance.is_empty() => hello,
                _ => {
                    return Err(Status::invalid_argument(
                        "a stream starts with a Hello that has an instance",
                    ));
                }
            };
            let went_back = hello
                .position
                .as_ref()
                .is_some_and(|position| core.history.has_lost(position));
            if went_back {
                tracing::warn!(
                    cluster,
                    "the agent has seen changes that this store lacks; its prunes need approval"
                );
            }
            let session = Arc::new(Session::new(cluster.into(), hello, went_back, &core.stop));
            core.fleet.write(|index| index.connect(&session, &key))?;
            tracing::debug!(cluster = &*session.cluster, "an agent connected");
            let link = Link { core, session };
            tokio::select! {
                biased;
                reason = link.session.closed() => Err(reason),
                result = link.send(outlet) => result,
                result = link.receive(requests) => result,
            }
        })))
    }
}

/// A session that is in the index until this is dropped.
struct Link {
    core: Arc<Core>,
    session: Arc<Session>,
}

impl Link {
    async fn send(&self, outlet: Outlet<SyncResponse>) -> Result<(), Status> {
        loop {
            self.session.woken().await;
            outlet.has_room().await?;
            for message in self.next_messages() {
                outlet
                    .send(SyncResponse {
                        message: Some(message),
                    })
                    .await?;
            }
        }
    }

    fn next_messages(&self) -> impl Iterator<Item = Down> + use<> {
        // Taken under the index's lock, so that an update never holds half of a change.
        let index = self.core.fleet.read();
        let (session, work) = (&self.session, self.session.take_work());
        let update = match &work.snapshot {
            Some(held) => index.snapshot(
                session,
                held,
                self.core.authority.ownership_key(&session.cluster),
            ),
            None => index.delta(session, &work.keys),
        };
        self.core
            .options
            .metrics
            .updates
            .inc_by(u64::from(update.is_some()));
        let standby = work
            .standby
            .map(|standby| Down::Standby(Standby { standby }));
        let queries = work.queries.into_values().map(Down::Query);
        update
            .into_iter()
            .flat_map(Outgoing::into_parts)
            .map(Down::Update)
            .chain(standby)
            .chain(queries)
    }

    async fn receive(&self, mut requests: Streaming<SyncRequest>) -> Result<(), Status> {
        while let Some(request) = requests.message().await? {
            match request.message {
                Some(Up::Report(report)) => {
                    self.core.options.metrics.reports.inc();
                    self.core
                        .fleet
                        .write(|index| index.report(&self.session, report))?;
                }
                Some(Up::Answer(answer)) => self.session.answered(answer),
                Some(Up::Hello(_)) => {
                    return Err(Status::invalid_argument("a stream has one Hello"));
                }
                // From a newer agent.
                None => {}
            }
            // An agent that floods must not keep a thread from the others.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.session.close(super::hung_up());
        self.core
            .fleet
            .write(|index| index.disconnect(&self.session));
        tracing::debug!(cluster = &*self.session.cluster, "an agent disconnected");
    }
}
