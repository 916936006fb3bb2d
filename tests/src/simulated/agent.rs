//! One simulated agent's connection to the hub.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context;
use muster_proto::v1::agent_service_client::AgentServiceClient;
use muster_proto::v1::enrolment_service_client::EnrolmentServiceClient;
use muster_proto::v1::{self, sync_request::Message as Up, sync_response::Message as Down};
use muster_proto::{Identity, JoinToken, MAX_MESSAGE_BYTES};
use rcgen::{CertificateParams, KeyPair};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Endpoint;

use super::cluster::SimulatedCluster;
use super::{Totals, World};

/// Trades a join token for a cluster's name, and a way to connect as that cluster.
pub async fn enrol(hub: SocketAddr, token: String) -> anyhow::Result<(String, Endpoint)> {
    let (address, token) = (hub.to_string(), token.parse::<JoinToken>()?);
    let key = KeyPair::generate()?;
    let request = v1::EnrolRequest {
        secret: token.secret,
        csr: CertificateParams::default()
            .serialize_request(&key)?
            .pem()?,
    };
    let channel = muster_proto::connect(&address, &token.ca_pem, None).await?;
    let reply = EnrolmentServiceClient::new(channel)
        .enrol(request)
        .await?
        .into_inner();
    let identity = Identity::from_pem(reply.certificate, key.serialize_pem());
    Ok((
        reply.cluster,
        muster_proto::endpoint(&address, token.ca_pem, Some(identity))?,
    ))
}

pub struct SimulatedAgent {
    cluster: SimulatedCluster,
    endpoint: Endpoint,
    instance: String,
    position: Option<v1::StorePosition>,
    world: watch::Receiver<World>,
    totals: Arc<Totals>,
    /// The current stream has delivered its snapshot.
    synced: bool,
}

impl SimulatedAgent {
    pub fn new(
        name: String,
        endpoint: Endpoint,
        world: watch::Receiver<World>,
        totals: Arc<Totals>,
    ) -> Self {
        Self {
            cluster: SimulatedCluster::new(name),
            endpoint,
            instance: rand::random::<u64>().to_string(),
            position: None,
            world,
            totals,
            synced: false,
        }
    }

    pub async fn run(mut self) {
        let mut backoff = muster_proto::retry::Backoff::reconnect();
        let name = self.cluster.name.clone();
        while self
            .world
            .wait_for(|world| (world.online)(&name))
            .await
            .is_ok()
        {
            // Like a real agent, it only tries again. Tests notice that it is not connected.
            let _ = self.stream().await;
            if std::mem::take(&mut self.synced) {
                self.totals.connected.send_modify(|count| *count -= 1);
                backoff.reset();
            }
            tokio::time::sleep(backoff.next()).await;
        }
    }

    async fn stream(&mut self) -> anyhow::Result<()> {
        let (up, requests) = mpsc::unbounded_channel();
        let send = |message| {
            up.send(v1::SyncRequest {
                message: Some(message),
            })
            .ok()
            .context("the stream ended")
        };
        let report = |report: v1::Report| {
            let mut parts = report.into_parts().into_iter();
            parts.try_for_each(|part| send(Up::Report(part)))
        };
        send(Up::Hello(v1::Hello {
            instance: self.instance.clone(),
            agent_version: "simulated".into(),
            position: self.position.clone(),
            held: self.cluster.held(),
        }))?;
        let mut hub = AgentServiceClient::new(self.endpoint.connect().await?)
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        let mut down = hub
            .sync(UnboundedReceiverStream::new(requests))
            .await?
            .into_inner();
        let mut parts = Vec::new();
        loop {
            tokio::select! {
                response = down.message() => match response?.context("the stream ended")?.message {
                    Some(Down::Update(update)) => {
                        let complete = update.complete;
                        parts.push(update);
                        if complete {
                            report(self.apply(std::mem::take(&mut parts)))?;
                        }
                    }
                    Some(Down::Query(query)) => send(Up::Answer(self.cluster.answer(query)))?,
                    Some(Down::Standby(_)) | None => {}
                },
                changed = self.world.changed(), if self.synced => {
                    changed?;
                    let world = self.world.borrow().clone();
                    if !(world.online)(&self.cluster.name) {
                        return Ok(());
                    }
                    report(self.cluster.follow(&world))?;
                }
            }
        }
    }

    fn apply(&mut self, parts: Vec<v1::Update>) -> v1::Report {
        let mut update = v1::Update::default();
        for part in parts {
            update.snapshot |= part.snapshot;
            update.items.extend(part.items);
            update.removed.extend(part.removed);
            update.position = part.position;
        }
        let sent = update.items.iter().filter(|item| item.content.is_some());
        self.totals
            .items_received
            .fetch_add(sent.count() as u64, Relaxed);
        self.position.clone_from(&update.position);
        if !std::mem::replace(&mut self.synced, true) {
            self.totals.connected.send_modify(|count| *count += 1);
        }
        let world = self.world.borrow().clone();
        self.cluster.apply(update, &world)
    }
}
