//! The gRPC services, on one TLS port.

mod access;
mod agents;
mod api;
mod documents;
mod enrolment;
mod plan;
mod queries;
mod questions;
mod redact;
mod wait;

use std::{sync::Arc, time::Duration};

use muster_proto::{
    DESCRIPTORS, MAX_MESSAGE_BYTES,
    v1::{
        agent_service_server::AgentServiceServer, enrolment_service_server::EnrolmentServiceServer,
        hub_service_server::HubServiceServer,
    },
};
use tokio::{net::TcpListener, sync::mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{
    Status,
    service::interceptor::InterceptedService,
    transport::{self, Certificate, Server, ServerTlsConfig, server::TcpIncoming},
};

use crate::{
    hub::Core,
    limits::{ENROLMENT_BYTES, LONGEST_CALL},
    model::Model,
};

/// With a timeout as long, a peer that has gone silent is dropped within 30 s.
const KEEPALIVE: Duration = Duration::from_secs(15);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
struct Service(Arc<Core>);

/// Gives the future that serves until the hub stops.
pub async fn serve(
    core: Arc<Core>,
    listener: TcpListener,
) -> anyhow::Result<impl Future<Output = Result<(), transport::Error>>> {
    // Enrolment and the API need no client certificate; the agent stream checks for one.
    let tls = ServerTlsConfig::new()
        .identity(core.authority.server_identity(&core.options.advertise)?)
        .client_ca_root(Certificate::from_pem(core.authority.pem()))
        .client_auth_optional(true)
        .timeout(HANDSHAKE_TIMEOUT);
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<HubServiceServer<Service>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let service = Service(core.clone());
    let api = HubServiceServer::new(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let router = Server::builder()
        .tls_config(tls)?
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE))
        .add_service(InterceptedService::new(api, service.clone()))
        .add_service(
            AgentServiceServer::new(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES),
        )
        .add_service(
            EnrolmentServiceServer::new(service).max_decoding_message_size(ENROLMENT_BYTES),
        )
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Ok(router.serve_with_incoming_shutdown(incoming, core.stop.clone().cancelled_owned()))
}

impl Service {
    /// Runs a change to its end even if the caller hangs up, so that memory never trails the store.
    async fn change<T: Send + 'static>(
        &self,
        change: impl for<'a> FnOnce(&'a mut Model) -> futures::future::BoxFuture<'a, Result<T, Status>>
        + Send
        + 'static,
    ) -> Result<T, Status> {
        let core = self.0.clone();
        let task = tokio::spawn(async move {
            let mut model = core.model.lock().await;
            if core.stop.is_cancelled() {
                return Err(crate::stopping());
            }
            change(&mut model).await
        });
        task.await
            .map_err(|error| Status::internal(error.to_string()))?
    }
}

type Responses<T> = ReceiverStream<Result<T, Status>>;

/// Where a streaming call puts its responses. It holds one, so a slow peer slows only its own call.
struct Outlet<T>(mpsc::Sender<Result<T, Status>>);

impl<T> Outlet<T> {
    async fn send(&self, response: T) -> Result<(), Status> {
        self.0.send(Ok(response)).await.map_err(|_| hung_up())
    }

    /// Waits until the last response has been taken, so that the next can be made from newer state.
    async fn has_room(&self) -> Result<(), Status> {
        self.0.reserve().await.map(drop).map_err(|_| hung_up())
    }
}

fn hung_up() -> Status {
    Status::cancelled("the caller has gone")
}

/// Runs `produce` until it ends, the peer hangs up, or `ended` gives a reason.
fn respond<T: Send + 'static, F: Future<Output = Result<(), Status>> + Send + 'static>(
    ended: impl Future<Output = Status> + Send + 'static,
    produce: impl FnOnce(Outlet<T>) -> F,
) -> Responses<T> {
    let (sender, receiver) = mpsc::channel(1);
    let producing = produce(Outlet(sender.clone()));
    tokio::spawn(async move {
        let result = tokio::select! {
            biased;
            reason = ended => Err(reason),
            () = sender.closed() => Ok(()),
            result = producing => result,
        };
        if let Err(reason) = result {
            let _ = sender.send(Err(reason)).await;
        }
    });
    ReceiverStream::new(receiver)
}

fn duration(
    given: Option<impl TryInto<Duration>>,
    default: Duration,
    field: &str,
) -> Result<Duration, Status> {
    let Some(given) = given else {
        return Ok(default);
    };
    given
        .try_into()
        .map_err(|_| Status::invalid_argument(format!("the {field} is negative")))
}

fn timeout(given: Option<impl TryInto<Duration>>) -> Result<Duration, Status> {
    Ok(duration(given, Duration::from_secs(30), "timeout")?.min(LONGEST_CALL))
}
